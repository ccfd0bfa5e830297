#include "ir/rewriter.h"
#include "passes/blocks/block_ops.h"
#include "passes/blocks/blocks.h"
#include "passes/formulae.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

class BlockFormer : public Rewriter {
 public:
  BlockFormer(const Function& kernel, int subgroup_size) : Rewriter(kernel), subgroup_size_(subgroup_size) {}

 private:
  /// All i32.
  struct Position {
    Value thread;
    Value live_threads;
    Value block;
    Value block_count;
    int block_size = 0;
  };

  void rewrite(const Op& op) override {
    if (runs_in_blocks(source, op)) return form(op);
    if (!position_.thread) return copy(op);
    switch (op.code) {
      case thread_index:
        return bind(op.result(), position_.thread);
      case live_threads:
        return bind(op.result(), position_.live_threads);
      case block_index:
        return bind(op.result(), position_.block);
      case block_count:
        return bind(op.result(), position_.block_count);
      case together:
        return;
      case global_thread:
        return bind(op.result(),
                    out.apply(add, {out.apply(mul, position_.block, position_.block_size), position_.thread}));
      default:
        copy(op);
    }
  }

  Value wide(Value value) { return out.convert(value, Scalar::i64); }
  Value narrow(Value value) { return out.convert(value, Scalar::i32); }

  void form(const Op& loop) {
    LoopHints hints = LoopHints::unpack(loop.immediate);
    const bool was_cooperative = std::exchange(hints.cooperative, true);
    const int size = hints.block_size;
    hints.block_size = (size + subgroup_size_ - 1) / subgroup_size_ * subgroup_size_;

    const Values old_bounds = map(source.operands(loop));
    Values extents;
    Value count = out.integer(Scalar::i64, 1);
    for (std::size_t bound = 0; bound < old_bounds.size(); bound += 2) {
      extents.push_back(extent_between(out, old_bounds[bound], old_bounds[bound + 1]));
      count = out.apply(mul, {count, extents.back()});
    }
    const Value blocks = out.apply(div, out.apply(add, count, size - 1), size);
    const bool is_even = was_cooperative || out.function().constant(out.apply(rem, count, size)) == 0;

    Values bounds = old_bounds;
    if (!was_cooperative) {
      const Scalar type = out.range(blocks).within(Interval::of(Scalar::i32)) ? Scalar::i32 : Scalar::i64;
      bounds = {out.integer(type, 0), out.convert(blocks, type), out.integer(type, 0), {}};
    }
    bounds.back() = out.integer(out.type(bounds[0]), hints.block_size);

    out.parallel(bounds, hints, [&](const Values& indices) {
      Value block = wide(indices[0]);
      for (std::size_t axis = 1; axis + 1 < indices.size(); ++axis) {
        block = out.apply(add, {out.apply(mul, {block, extents[axis]}), wide(indices[axis])});
      }
      const Value left = out.apply(sub, {count, out.apply(mul, block, size)});
      const Value live = is_even ? out.integer(Scalar::i32, size) : narrow(out.apply(min, left, size));
      position_ = {narrow(indices.back()), live, narrow(block), narrow(blocks), size};
      const Values& old_indices = source[loop.regions[0]].arguments;
      bind(old_indices, was_cooperative ? indices : decode(indices[0], old_bounds, extents, count));
      out.if_(out.apply(lt, {position_.thread, live}), [&] { rewrite_ops(loop.regions[0]); });
    });
    position_ = {};
  }

  /// The indices of this thread's iteration.
  Values decode(Value block, const Values& bounds, const Values& extents, Value count) {
    const Scalar type = out.type(bounds[0]).scalar;
    // One axis needs no division, so there the number may wrap.
    const bool is_short = out.range(count).within({0, compact_limit});
    const Scalar counter = extents.size() == 1 ? type : is_short ? Scalar::i32 : Scalar::i64;
    Value number = out.apply(add, {out.apply(mul, out.convert(block, counter), position_.block_size),
                                   out.convert(position_.thread, counter)});
    Values indices(extents.size());
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      const Value extent = out.convert(extents[axis], counter);
      const Value position = axis > 0 ? out.apply(rem, {number, extent}) : number;
      indices[axis] = out.apply(add, {bounds[2 * axis], out.convert(position, type)});
      number = out.apply(div, {number, extent});
    }
    return indices;
  }

  int subgroup_size_;
  Position position_;
};

}  // namespace

Function form_blocks(const Function& kernel, const Target& target) {
  return BlockFormer(kernel, target.device.subgroup_size).run();
}

}  // namespace raddle::passes
