// Loops over ranges.
#include <fmt/core.h>

#include "lang/context.h"

namespace raddle::lang {
namespace {

using enum Opcode;

/// i32, unless a bound is a 64-bit integer or a constant that may not fit.
Scalar index_type(const ir::Builder& out, std::span<const Expr> bounds) {
  for (const Expr& bound : bounds) {
    if (bound.shape().rank != 0) {
      fail(ErrorKind::type, fmt::format("a loop's bound must be a scalar, not {}", to_string(bound.type())));
    }
  }
  for (const Expr& bound : bounds) {
    const ir::Value value = Context::unwrap(bound);
    const bool may_be_wide = bit_width(bound.scalar()) == 64 || out.function().constant(value);
    if (is_integer(bound.scalar()) && may_be_wide && !out.range(value).within(ir::Interval::of(Scalar::i32))) {
      return Scalar::i64;
    }
  }
  return Scalar::i32;
}

void check(const LoopConfig& config) {
  if (config.block_size < 0 || config.block_size > 1024) {
    fail(ErrorKind::argument, fmt::format("a block has from 1 to 1024 threads, not {}", config.block_size));
  }
  if (config.max_threads < 0) {
    fail(ErrorKind::argument, fmt::format("a loop cannot run on {} threads", config.max_threads));
  }
  if (config.serial && config.concurrent) fail(ErrorKind::argument, "a serial loop cannot be concurrent");
  if (config.lanes < 0 || config.lanes > 64 || (config.lanes & (config.lanes - 1)) != 0) {
    fail(ErrorKind::argument, fmt::format("a loop has 1, 2, 4, 8, 16, 32 or 64 lanes, not {}", config.lanes));
  }
}

}  // namespace

std::vector<Expr> begin_for(std::span<const Range> ranges, const LoopConfig& config) {
  check(config);
  Context& context = Context::current();
  ir::Builder& out = context.builder;
  std::vector<Expr> given;
  for (const Range& range : ranges) given.insert(given.end(), {range.begin, range.end});
  // With no axes there is one cell.
  if (ranges.empty()) given = {integer(Scalar::i32, 0), integer(Scalar::i32, 1)};
  const Scalar type = index_type(out, given);
  ir::Values bounds;
  for (const Expr& bound : given) bounds.push_back(out.convert(Context::unwrap(bound), type));

  const bool is_parallel = can_be_parallel() && !config.serial;
  if (is_parallel) {
    ++context.parallel_loop_count;
    if (!config.name.empty()) out.location = out.function().locations->labelled(out.location, config.name);
    const ir::LoopHints hints{config.block_size, config.max_threads, config.lanes, config.concurrent};
    context.open({.kind = Frame::Kind::parallel, .operands = bounds, .hints = hints});
  }
  std::vector<Expr> indices;
  for (std::size_t axis = 0; axis < bounds.size(); axis += 2) {
    if (!is_parallel) {
      context.open(
          {.kind = Frame::Kind::loop, .operands = {bounds[axis], bounds[axis + 1]}, .continues_nest = axis > 0});
    }
    // The passes will give it a range. With one now, a short loop's index would fold to a constant, and a subscript
    // that is out of range only where it never runs would be refused.
    const ir::Value index = out.add_argument(type);
    context.frames.back().indices.push_back(index);
    indices.push_back(context.wrap(index));
  }
  indices.resize(ranges.size());
  return indices;
}

Expr begin_for(const Range& range, const Expr& step, const LoopConfig& config) {
  const Context& context = Context::current();
  ir::Builder& out = context.builder;
  const Scalar type = index_type(out, std::array{range.begin, range.end, step});
  const ir::Value begin = Context::unwrap(cast(range.begin, type));
  const ir::Value end = Context::unwrap(cast(range.end, type));
  const ir::Value stride = Context::unwrap(cast(step, type));
  if (out.function().constant(stride) == 1) return begin_for({&range, 1}, config).front();

  // Unsigned, because the distance between two signed bounds may not fit their type.
  const Scalar magnitude = as_unsigned(type);
  const ir::Value falls = out.apply(lt, stride, 0);
  const ir::Value low = out.select(falls, end, begin);
  const ir::Value high = out.select(falls, begin, end);
  const ir::Value distance = out.convert(out.apply(sub, {high, low}), magnitude);
  const ir::Value last =
      out.apply(div, {out.apply(sub, distance, 1), out.convert(out.apply(abs, {stride}), magnitude)});
  const ir::Value runs = out.apply(bit_and, {out.apply(lt, {low, high}), out.apply(ne, stride, 0)});
  const ir::Value count = out.select(runs, out.apply(add, last, 1), out.integer(magnitude, 0));

  // Counting from the lowest value leaves room for any count.
  const bool fits = out.range(count).within({0, ir::Interval::of(type).high});
  const ir::Value first = out.integer(type, fits ? 0 : ir::Interval::of(type).low);
  const Range turns{context.wrap(first), context.wrap(out.apply(add, {first, out.convert(count, type)}))};
  const ir::Value turn =
      out.apply(sub, {out.convert(Context::unwrap(begin_for({&turns, 1}, config).front()), type), first});
  return context.wrap(out.apply(add, {begin, out.apply(mul, {turn, stride})}));
}

}  // namespace raddle::lang
