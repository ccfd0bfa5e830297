// Tiles, as the matrices of SPV_KHR_cooperative_matrix.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/spirv/memories.h"
#include "passes/gpu/merge_accesses.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;
namespace matrix = cooperative_matrix;

/// A scalar as a component, whose type is exact and has a sign.
Id component(Emission& out, ir::Value value) {
  const Scalar scalar = out.source.type(value).scalar;
  if (out.type(scalar) == out.exact_type(scalar)) return out[value];
  if (scalar == Scalar::f16) {
    return out.emit(OpFConvert, out.exact_type(scalar), {convert(out, out[value], scalar, Scalar::f32)});
  }
  return out.emit(OpBitcast, out.exact_type(scalar), {out[value]});
}

/// Between the tile that is computed on and the one that is in memory.
Id retype(Emission& out, const ir::Op& op, Id tile, ir::Type from, ir::Type to) {
  if (from == to) return tile;
  if (is_float(from.scalar) != is_float(to.scalar) || from.scalar == Scalar::bf16 || to.scalar == Scalar::bf16) {
    out.fail(op, fmt::format("Vulkan cannot convert a tile of {} to {}", name(from.scalar), name(to.scalar)));
  }
  if (is_float(to.scalar)) return out.emit(OpFConvert, out.type(to), {tile});
  return out.emit(bit_width(from.scalar) == bit_width(to.scalar) ? OpBitcast : OpSConvert, out.type(to), {tile});
}

/// The operands that end a load or a store. The op's stride is its operand `first`.
Words layout_operands(Emission& out, const Memories& memories, const ir::Op& op, std::uint32_t first) {
  const ir::Value stride = out.source.operand(op, first);
  const bool is_column_major = out.source.constant(out.source.operand(op, first + 1)) == 1;
  // Vulkan requires the start of a tile to be aligned to its rows, or to 16 bytes if they are longer.
  const ir::Tile tile = out.source.type(first == 0 ? op.result() : out.source.operand(op, 0)).tile;
  const int line_bytes = (is_column_major ? tile.rows : tile.columns) * byte_size(out.source[op.memory].scalar);
  return joined({out.word(is_column_major ? matrix::Order::column_major : matrix::Order::row_major),
                 convert(out, out[stride], out.source.type(stride).scalar, Scalar::u32)},
                memories.access_operands(op, std::min(line_bytes, passes::widest_access)));
}

Id multiply(Emission& out, const ir::Op& op) {
  const auto is_signed = [&](int operand) {
    return is_signed_integer(out.source.type(out.source.operand(op, operand)).scalar);
  };
  Words operands = joined({}, out.lanes(out.source.operands(op).first(3)));
  const int signs = (is_signed(0) ? matrix::signed_a : 0) | (is_signed(1) ? matrix::signed_b : 0) |
                    (is_signed(2) ? matrix::signed_c | matrix::signed_result : 0);
  if (signs != 0) operands.emplace_back(signs);
  return out.emit(matrix::multiply_add, out.type(out.source.type(op.result())), operands);
}

}  // namespace

Id tile_type(Emission& emission, ir::Type type) {
  using Role = ir::Tile::Role;
  emission.module.require(matrix::capability, matrix::extension);
  const matrix::Use use = type.tile.role == Role::left    ? matrix::Use::a
                          : type.tile.role == Role::right ? matrix::Use::b
                                                          : matrix::Use::accumulator;
  return emission.module.type(matrix::type,
                              {emission.exact_type(type.scalar), emission.word(spv::Scope::Subgroup),
                               emission.word(type.tile.rows), emission.word(type.tile.columns), emission.word(use)});
}

void emit_tile_op(Emission& emission, Memories& memories, const ir::Op& op) {
  const ir::Function& source = emission.source;
  if (op.code == Opcode::tile_multiply) return emission.define(op.result(), multiply(emission, op));
  const ir::Type held = source.type(op.code == Opcode::tile_store ? source.operand(op, 0) : op.result());
  if (op.code == Opcode::tile_fill) {
    const Id value = component(emission, source.operand(op, 0));
    return emission.define(op.result(), emission.emit(OpCompositeConstruct, emission.type(held), {value}));
  }
  const ir::Type stored(source[op.memory].scalar, held.tile);
  const Id pointer = memories.pointer(op, memories.element(op.memory));
  if (op.code == Opcode::tile_store) {
    const Id tile = retype(emission, op, emission.operand(op, 0), held, stored);
    return emission.code.add(matrix::store, joined({pointer, tile}, layout_operands(emission, memories, op, 1)));
  }
  const Words operands = joined({pointer}, layout_operands(emission, memories, op, 0));
  const Id tile = emission.emit(matrix::load, emission.type(stored), operands);
  emission.define(op.result(), retype(emission, op, tile, stored, held));
}

}  // namespace raddle::codegen::spirv
