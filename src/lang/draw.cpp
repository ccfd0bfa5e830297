// A random number is a hash of where and when it is drawn, so it does not depend on the schedule or the back end.
#include "lang/context.h"

namespace raddle::lang {

Draw next_draw() {
  using enum Opcode;
  Context& context = Context::current();
  ir::Builder& out = context.builder;
  Frame* loop = context.parallel_loop();
  Frame& owner = loop != nullptr ? *loop : context.frames.front();

  constexpr std::uint64_t odd_stride = 0x9e3779b97f4a7c15;
  const std::uint64_t loop_number = loop != nullptr ? context.parallel_loop_count : 0;
  const ir::Value key = out.apply(add, {context.random_key(), out.constant(Scalar::u64, loop_number * odd_stride)});

  ir::Value iteration = out.integer(Scalar::i64, 0);
  for (std::size_t axis = 0; axis < owner.indices.size(); ++axis) {
    const ir::Value begin = out.convert(owner.operands[2 * axis], Scalar::i64);
    const ir::Value extent = out.apply(sub, {out.convert(owner.operands[(2 * axis) + 1], Scalar::i64), begin});
    const ir::Value position = out.apply(sub, {out.convert(owner.indices[axis], Scalar::i64), begin});
    iteration = out.apply(add, {out.apply(mul, {iteration, extent}), position});
  }

  if (!owner.draws) owner.draws = context.add_zeroed_local({Scalar::u32, {}}, owner.depth);
  const ir::Value count = out.load(owner.draws, {});
  out.store(owner.draws, {}, out.apply(add, count, 1));
  return {context.wrap(key), context.wrap(out.convert(iteration, Scalar::u64)), context.wrap(count)};
}

}  // namespace raddle::lang
