// A pass never edits a function: it copies it through a `Builder`, replacing what it wants to on the way. So there are
// no use lists to keep, each pass is one walk, and every pass folds and numbers values for free.
#pragma once

#include "ir/builder.h"

namespace raddle::ir {

class Rewriter {
 public:
  explicit Rewriter(const Function& source);
  virtual ~Rewriter() = default;
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;

  /// Rewrites the whole body and gives up the new function.
  Function run();

 protected:
  /// Emits whatever stands for `op`, and binds its results. The default is `copy`.
  virtual void rewrite(const Op& op) { copy(op); }
  /// Rewrites a region's ops at the insertion point. Its arguments are already bound.
  void rewrite_ops(RegionId region);
  /// The same, and returns its yields.
  virtual Values rewrite_region(RegionId region);
  /// Emits a `for` or `while` like `loop`, with its index bound, that carries other values.
  Values emit_loop(const Op& loop, const Values& initial, const Builder::WhileBody& body);

  /// Emits the same op on the mapped operands, rewriting any regions it holds.
  void copy(const Op& op);

  /// The new value for an old one. Leaves are made on demand.
  Value map(Value old);
  Values map(std::span<const Value> old);
  void bind(Value old, Value replacement) { replacements_[old.index] = replacement; }
  void bind(std::span<const Value> old, std::span<const Value> replacements);
  /// Gives up the new function.
  Function finish() { return std::move(result_); }
  /// Begins another, from `empty`, in time that does not depend on the size of the source.
  void restart(Function empty);

  const Function& source;

 private:
  Function result_;
  Values replacements_;
  Values mapped_leaves_;

 protected:
  Builder out;
};

}  // namespace raddle::ir
