// The memory and arguments of one random kernel.
#pragma once

#include <deque>
#include <vector>

#include "fuzz/dice.h"
#include "raddle/driver/program.h"

namespace raddle::fuzz {

/// Gives the same bits for scalars that count as equal.
using Canonical = Bits (*)(Scalar, Bits);
/// The language does not say which NaN an op gives.
Bits with_nans_alike(Scalar type, Bits bits);
Bits with_subnormals_as_zero(Scalar type, Bits bits);

/// Cells that the kernel may reach under several names, some of which show only one component.
struct Storage {
  std::vector<lang::ArrayRef> names;
  std::vector<std::int64_t> origins;
  std::vector<std::int64_t> extents;
  /// It only ever holds small whole numbers, so a float sum is exact in any order.
  bool holds_counts = false;
};

class Arena {
 public:
  Arena(Device device, Trace& trace, Dice& dice) : device_(std::move(device)), trace_(trace), dice_(dice) {}

  /// Random cells at least this large, in a random layout, captured or passed. Interleaving makes several at once.
  std::vector<Storage> allocate(std::vector<std::int64_t> extents);
  lang::Expr parameter(Scalar type, Bits bits);

  [[nodiscard]] const std::vector<Argument>& arguments() const { return arguments_; }
  [[nodiscard]] const std::vector<View>& owned() const { return owned_; }
  /// Every scalar of each allocation, gaps in borrowed memory too.
  [[nodiscard]] std::vector<std::vector<Bits>> contents(Canonical canonical) const;

 private:
  struct Borrowed {
    Scalar scalar;
    std::vector<std::byte> bytes;
  };

  bool should_hold_counts(Scalar type) { return is_float(type) && !dice_.is_smooth() && dice_.one_in(3); }
  std::vector<std::byte> random_bytes(Scalar type, std::int64_t count, bool counts);
  Storage borrow(const std::vector<std::int64_t>& extents);
  Storage adopt(const View& view, bool is_plain);
  lang::ArrayRef name(const View& view, bool is_plain, bool is_borrowed);

  Device device_;
  Trace& trace_;
  Dice& dice_;
  std::vector<View> owned_;
  std::deque<Borrowed> borrowed_;
  std::deque<View> passed_;
  std::vector<Argument> arguments_;
};

}  // namespace raddle::fuzz
