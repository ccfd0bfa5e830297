#include "lang/tile_window.h"

#include <algorithm>

#include "lang/context.h"

namespace raddle::lang {
namespace {

/// In cells: 16 bytes, or a line of the tile if that is shorter.
int alignment(ir::Type tile, bool by_columns) {
  return std::min<int>(16 / byte_size(tile.scalar), by_columns ? tile.tile.rows : tile.tile.columns);
}

}  // namespace

std::optional<TileWindow> TileWindow::of(const Place& first, std::optional<std::int64_t> row_stride,
                                         std::optional<std::int64_t> column_stride, ir::Type tile) {
  using Role = ir::Tile::Role;
  const Context& context = Context::current();
  const ir::Memory& memory = context.builder.function()[first.memory_];
  const bool by_columns = column_stride != 1;
  const std::int64_t stride = (by_columns ? column_stride : row_stride).value_or(0);
  const bool is_dense = (by_columns ? row_stride : column_stride) == 1;
  // Tensor cores transpose only 16-bit numbers as they load.
  const bool runs_along_depth = by_columns == (tile.tile.role == Role::right);
  const bool suits_role = tile.tile.role == Role::sum || runs_along_depth || is_narrow_float(tile.scalar);
  if (memory.space != ir::Space::shared || memory.scalar != tile.scalar || !is_dense || !suits_role || stride <= 0 ||
      stride % alignment(tile, by_columns) != 0) {
    return std::nullopt;
  }
  return TileWindow(first, stride, by_columns, tile);
}

Expr TileWindow::is_aligned() const {
  const Context& context = Context::current();
  ir::Builder& out = context.builder;
  const ir::Values& subscript = first_.cell_.components();
  ir::Value offset = out.integer(Scalar::i32, 0);
  for (std::size_t axis = 0; axis < subscript.size(); ++axis) {
    const std::int64_t stride = out.function()[first_.memory_].layout.axes[axis].digits[0].stride;
    offset = out.apply(Opcode::add, {offset, out.apply(Opcode::mul, subscript[axis], stride)});
  }
  const ir::Value past = out.apply(Opcode::bit_and, offset, alignment(tile_, by_columns_) - 1);
  return context.wrap(out.apply(Opcode::eq, past, 0));
}

ir::Values TileWindow::with_position(ir::Values operands) const {
  ir::Builder& out = Context::current().builder;
  operands.insert(operands.end(), {out.integer(Scalar::i32, stride_), out.boolean(by_columns_)});
  operands.insert(operands.end(), first_.cell_.components().begin(), first_.cell_.components().end());
  return operands;
}

ir::Value TileWindow::load() const {
  ir::Builder& out = Context::current().builder;
  return out.emit(Opcode::tile_load, {&tile_, 1}, with_position({}), {.memory = first_.memory_}).result();
}

void TileWindow::store(ir::Value tile) const {
  Context::current().builder.emit(Opcode::tile_store, {}, with_position({tile}), {.memory = first_.memory_});
}

}  // namespace raddle::lang
