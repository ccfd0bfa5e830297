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

/// One axis of a parallel loop.
struct LoopAxis {
  ir::Value begin;
  ir::Value end;
  ir::Value extent;  ///< As an i64, and never negative.
};

/// From the loop's operands.
inline std::vector<LoopAxis> axes_of(ir::Builder& out, const ir::Values& bounds) {
  std::vector<LoopAxis> axes;
  for (std::size_t bound = 0; bound < bounds.size(); bound += 2) {
    // The first `max` keeps a reversed range from wrapping, and the second tells range analysis the result.
    const ir::Value begin = out.convert(bounds[bound], Scalar::i64);
    const ir::Value end = out.apply(Opcode::max, {out.convert(bounds[bound + 1], Scalar::i64), begin});
    axes.push_back({bounds[bound], bounds[bound + 1], out.apply(Opcode::max, out.apply(Opcode::sub, {end, begin}), 0)});
  }
  return axes;
}

inline ir::Value product_of_extents(ir::Builder& out, std::span<const LoopAxis> axes) {
  ir::Value product = out.integer(Scalar::i64, 1);
  for (const LoopAxis& axis : axes) product = out.apply(Opcode::mul, {product, axis.extent});
  return product;
}

}  // namespace raddle::passes
