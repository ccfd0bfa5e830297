#include <fmt/core.h>

#include "ir/rewriter.h"
#include "passes/blocks/block_ops.h"
#include "passes/gpu/blocks.h"
#include "passes/gpu/grid_formula.h"
#include "passes/gpu/spill_locals.h"
#include "passes/gpu/tiles.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

class BlockScheduler : public Rewriter {
 public:
  BlockScheduler(const Function& task, const Target& target)
      : Rewriter(task), must_stride_(must_spill_locals(task, target)) {}

  runtime::LaunchShape shape{.parallel = true};

 private:
  void rewrite(const Op& op) override {
    if (op.code != parallel) return copy(op);
    shape.block_size = LoopHints::unpack(op.immediate).block_size;
    Tiles blocks(out, map(source.operands(op).first(op.operand_count - 2)));
    const Value count = blocks.count();
    shape.iterations = grid_formula(out.function(), out.apply(mul, count, shape.block_size));

    const Values& indices = source[op.regions[0]].arguments;
    const Value thread = out.apply(min, out.pure(thread_index, Scalar::i32), shape.block_size - 1);
    bind(indices.back(), out.convert(thread, source.type(indices.back()).scalar));
    const auto run_block = [&](Value number) {
      bind(std::span(indices).first(indices.size() - 1), blocks.indices(number));
      rewrite_ops(op.regions[0]);
    };

    const std::int64_t most = out.range(count).high;
    const Scalar counter = most <= std::int64_t{1} << 31 ? Scalar::u32 : Scalar::u64;
    const Value first = out.convert(out.pure(block_index, Scalar::i32), counter);
    const bool has_one_each = !must_stride_ && out.function().constant(count) && most > 0 &&
                              most <= runtime::LaunchShape::max_grid_threads / 2 / shape.block_size;
    if (has_one_each) return run_block(out.apply(min, first, most - 1));
    const Value end = out.convert(count, counter);
    out.if_(out.apply(lt, {first, end}), [&] {
      out.while_({first}, [&](const Values& number) {
        run_block(number[0]);
        const Value next = out.apply(add, {number[0], out.convert(out.pure(block_count, Scalar::i32), counter)});
        out.exit(out.apply(le, {end, next}), {next});
        // The next block takes over this one's shared memory.
        out.emit(barrier, {}, {});
        return Values{next};
      });
    });
  }

  bool must_stride_;
};

}  // namespace

Task schedule_gpu_blocks(const Function& task, const Target& target) {
  BlockScheduler scheduler(task, target);
  Function function = scheduler.run();
  const Remark remark{block_loop(task)->location, fmt::format("blocks of {} threads", scheduler.shape.block_size)};
  return {std::move(function), std::move(scheduler.shape), {remark}};
}

}  // namespace raddle::passes
