#pragma once

#include <map>
#include <vector>

#include "interp/storage.h"

namespace raddle::interp {

/// One thread's values and local memories, and the running of ops on them.
class Thread {
 public:
  Thread(const ir::Function& function, std::span<const Bits> slots, bool frame_is_placed);

  /// Returns the `exit` that cut the region short, if one did.
  const ir::Op* run(ir::RegionId region);
  void execute(const ir::Op& op);

  std::span<Bits> lanes(ir::Value value) {
    return {&registers_[first_lanes_[value.index]], function_.type(value).lanes};
  }
  std::span<Bits> operand(const ir::Op& op, std::uint32_t number) { return lanes(function_.operand(op, number)); }
  std::int64_t integer(const ir::Op& op, std::uint32_t number) {
    return static_cast<std::int64_t>(operand(op, number)[0]);
  }
  /// All at once, since a loop's yields may permute its arguments.
  void assign(std::span<const ir::Value> targets, std::span<const ir::Value> sources);

  Storage storage;

 private:
  [[nodiscard]] Scalar scalar_type(ir::Value value) const { return function_.type(value).scalar; }
  void check_range(const ir::Op& op, ir::Value value);
  Bits compute(const ir::Op& op, std::size_t lane);
  std::byte* address(const ir::Op& op, std::size_t lane);
  void access(const ir::Op& op);
  void run_loop(const ir::Op& op);
  void run_call(const ir::Op& op);
  void run_axis(const ir::Op& op, std::uint32_t axis);

  const ir::Function& function_;
  std::map<std::int64_t, const ir::Op*> routines_;
  std::vector<Bits> registers_;
  std::vector<std::size_t> first_lanes_;
  std::vector<Bits> in_transit_;
  std::vector<std::int64_t> subscript_;
  std::int64_t claimed_ = 0;
};

/// Runs a parallel loop whose iterations are threads of blocks, each of which starts as a copy of `parent`.
void run_blocks(const ir::Function& function, const ir::Op& loop, const Thread& parent);

}  // namespace raddle::interp
