// Arithmetic that several passes emit.
#pragma once

#include "ir/builder.h"

namespace raddle::passes {

/// The u64 address of a scalar of a flat memory that comes in a slot.
inline ir::Value address_in(ir::Builder& out, const ir::Memory& memory, ir::Value offset, std::int64_t displacement) {
  const ir::Value scalars = out.convert(out.apply(Opcode::add, offset, displacement), Scalar::u64);
  const ir::Value start = out.apply(Opcode::add, out.param(Scalar::u64, memory.slot), memory.byte_offset);
  return out.apply(Opcode::add, {start, out.apply(Opcode::mul, scalars, byte_size(memory.scalar))});
}

/// How many turns a loop with these bounds makes, as an i64.
inline ir::Value extent_between(ir::Builder& out, ir::Value begin, ir::Value end) {
  // The difference of a reversed range's bounds may not fit in 64 bits.
  if (out.type(end) == Scalar::i64) end = out.apply(Opcode::max, {end, begin});
  const ir::Value wide_end = out.convert(end, Scalar::i64);
  return out.apply(Opcode::max, out.apply(Opcode::sub, {wide_end, out.convert(begin, Scalar::i64)}), 0);
}

/// One axis of a parallel loop.
struct LoopAxis {
  ir::Value begin;
  ir::Value end;
  ir::Value extent;  ///< As an i64, and never negative.
};

/// From the loop's operands.
inline std::vector<LoopAxis> axes_of(ir::Builder& out, const ir::Values& bounds) {
  std::vector<LoopAxis> axes;
  for (std::size_t bound = 0; bound < bounds.size(); bound += 2)
    axes.push_back({bounds[bound], bounds[bound + 1], extent_between(out, bounds[bound], bounds[bound + 1])});
  return axes;
}

inline ir::Value product_of_extents(ir::Builder& out, std::span<const LoopAxis> axes) {
  ir::Value product = out.integer(Scalar::i64, 1);
  for (const LoopAxis& axis : axes) product = out.apply(Opcode::mul, {product, axis.extent});
  return product;
}

}  // namespace raddle::passes
