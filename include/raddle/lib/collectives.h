// What the threads of a subgroup or a block work out together. Values may be vectors or matrices. A combiner is add,
// mul, min, max, bit_and, bit_or or bit_xor; floats are combined in an unspecified grouping.
#pragma once

#include <optional>

#include "raddle/lang/simt.h"

namespace raddle::lib {

/// Consecutive threads of a block. The members of an operation are those that control flow brings to it.
class Group {
 public:
  /// The device's own.
  static Group subgroup();
  /// 32 threads on any device. Where subgroups are smaller, it works through shared memory.
  static Group warp();
  /// The same threads, of which only those in the mask count as members.
  [[nodiscard]] Group among(const lang::Expr& mask) const;

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] lang::Expr lane() const;
  /// Which of the block's groups this is.
  [[nodiscard]] lang::Expr index() const;
  void barrier() const;

  // A mask has a bit for each lane. It is a u32, or a u64 if there are more than 32.
  [[nodiscard]] lang::Expr ballot(const lang::Expr& condition) const;
  [[nodiscard]] lang::Expr members() const;
  [[nodiscard]] lang::Expr lanes_below() const;
  /// The members whose scalar has the same bits as ours; or, if `bits` is not 0, the same lowest ones.
  [[nodiscard]] lang::Expr match(const lang::Expr& value, int bits = 0) const;

  /// True in the lowest member.
  [[nodiscard]] lang::Expr elect() const;
  [[nodiscard]] lang::Expr any(const lang::Expr& condition) const;
  [[nodiscard]] lang::Expr all(const lang::Expr& condition) const;
  [[nodiscard]] lang::Expr all_equal(const lang::Expr& value) const;

  // What comes from a lane that is not a member is unspecified.
  /// The lane is taken modulo the size.
  [[nodiscard]] lang::Expr shuffle(const lang::Expr& value, const lang::Expr& lane) const;
  /// From that far below or above. A lane with none there keeps its own.
  [[nodiscard]] lang::Expr shuffle_up(const lang::Expr& value, const lang::Expr& distance) const;
  [[nodiscard]] lang::Expr shuffle_down(const lang::Expr& value, const lang::Expr& distance) const;
  [[nodiscard]] lang::Expr shuffle_xor(const lang::Expr& value, const lang::Expr& bits) const;
  [[nodiscard]] lang::Expr broadcast_first(const lang::Expr& value) const;

  [[nodiscard]] lang::Expr reduce(Opcode combiner, const lang::Expr& value) const;
  [[nodiscard]] lang::Expr inclusive_scan(Opcode combiner, const lang::Expr& value) const;
  [[nodiscard]] lang::Expr exclusive_scan(Opcode combiner, const lang::Expr& value) const;
  /// The value of the next member below, or `otherwise` in the lowest.
  [[nodiscard]] lang::Expr previous(const lang::Expr& value, const lang::Expr& otherwise) const;

 private:
  explicit Group(int size) : size_(size) {}

  [[nodiscard]] Scalar mask_type() const { return size_ > 32 ? Scalar::u64 : Scalar::u32; }
  /// The faster form serves when every lane is a member.
  [[nodiscard]] lang::Expr by_membership(const lang::Expr& value, const lang::Lazy& with_all,
                                         const std::function<lang::Expr(const lang::Expr& members)>& with_some) const;
  [[nodiscard]] lang::Expr scan_among(const lang::Expr& members, Opcode combiner, lang::Expr value) const;

  int size_;
  std::optional<lang::Expr> mask_;
};

/// The value that a scan starts from: 0 for a sum, and infinity for a float minimum.
lang::Expr neutral(Opcode combiner, const ValueType& type);

// Each of these is also a block barrier.

lang::Expr block_reduce(Opcode combiner, const lang::Expr& value);
/// How many threads' conditions hold.
lang::Expr block_count_if(const lang::Expr& condition);
lang::Expr block_any(const lang::Expr& condition);
lang::Expr block_all(const lang::Expr& condition);

struct SubgroupTotals {
  lang::Expr earlier;  ///< Of the subgroups before ours.
  lang::Expr all;
};
/// Combines a value from each subgroup: that of its one lane which `has_it`.
SubgroupTotals share_totals(Opcode combiner, const lang::Expr& total, const lang::Expr& has_it);

struct BlockScan {
  lang::Expr inclusive;
  lang::Expr exclusive;
  lang::Expr total;
};
BlockScan block_scan(Opcode combiner, const lang::Expr& value);

}  // namespace raddle::lib
