#include "passes/gpu/tiles.h"

#include <bit>

namespace raddle::passes {

using namespace ir;
using enum Opcode;

namespace {

/// A row of a patch still fills a sector, if its cells are words.
constexpr std::int64_t patch_columns = 8;
constexpr std::int64_t patch_rows = 4;

}  // namespace

Tiles::Tiles(Builder& out, const Values& bounds) : out_(out), axes_(axes_of(out, bounds)) {}

void Tiles::set_height(int height) {
  height_ = height;
  Value& rows = axes_[tall_axis()].extent;
  rows = out_.apply(shr, out_.apply(add, rows, height - 1), std::countr_zero(static_cast<unsigned>(height)));
}

bool Tiles::can_form_patches() const {
  const std::optional<Bits> tiles = out_.function().constant(count());
  return tiles && columns() > patch_columns && columns() % patch_columns == 0 && *tiles / columns() >= patch_rows;
}

/// Patches lie side by side in strips. Any rows after the last whole strip keep their order.
Value Tiles::number_in_rows(Value number_in_patches) {
  const std::int64_t strip_size = patch_rows * columns();
  const Value in_strip = out_.apply(rem, number_in_patches, strip_size);
  const Value row = out_.apply(rem, out_.apply(div, in_strip, patch_columns), patch_rows);
  const Value patch = out_.apply(div, in_strip, patch_rows * patch_columns);
  const Value column =
      out_.apply(add, {out_.apply(mul, patch, patch_columns), out_.apply(rem, in_strip, patch_columns)});
  const Value strip_start = out_.apply(sub, {number_in_patches, in_strip});
  const Value moved = out_.apply(add, {strip_start, out_.apply(add, {out_.apply(mul, row, columns()), column})});
  const std::int64_t tiles = out_.range(count()).low;
  if (tiles % strip_size == 0) return moved;
  return out_.select(out_.apply(lt, number_in_patches, tiles / strip_size * strip_size), moved, number_in_patches);
}

Value Tiles::count() const { return product_of_extents(out_, axes_); }

Values Tiles::indices(Value number) {
  if (has_patches_) number = number_in_rows(number);
  Values indices(axes_.size());
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    Value position = number;
    if (axis > 0) {
      const Value extent = out_.convert(axes_[axis].extent, out_.type(number).scalar);
      number = out_.apply(div, {number, extent});
      position = out_.apply(sub, {position, out_.apply(mul, {number, extent})});
    }
    const Value begin = axes_[axis].begin;
    position = out_.convert(position, out_.type(begin).scalar);
    if (axis == tall_axis() && axes_.size() > 1) position = out_.apply(mul, position, height_);
    indices[axis] = out_.apply(add, {begin, position});
  }
  return indices;
}

void Tiles::run(Value number, const RunTogether& run_together) {
  const Values first = indices(number);
  if (height_ == 1) return run_together({first});
  const std::size_t tall = tall_axis();
  const LoopAxis& axis = axes_[tall];
  const Scalar type = out_.type(axis.begin).scalar;
  const Value step = axes_.size() > 1 ? out_.integer(type, 1) : out_.convert(axis.extent, type);
  const auto row = [&](Value k) {
    Values moved = first;
    moved[tall] = out_.apply(add, {first[tall], out_.apply(mul, {step, k})});
    return moved;
  };
  const auto all_together = [&] {
    std::vector<Values> rows(height_);
    for (int k = 0; k < height_; ++k) rows[k] = row(out_.integer(type, k));
    run_together(rows);
    return Values{};
  };
  // Unsigned, since the distance between two signed bounds may not fit their type.
  const auto unsigned_of = [&](Value value) { return out_.convert(value, as_unsigned(type)); };
  const Value room = unsigned_of(out_.apply(sub, {axis.end, first[tall]}));
  const auto holds_row = [&](Value k) { return out_.apply(lt, {unsigned_of(out_.apply(mul, {step, k})), room}); };
  const auto one_by_one = [&] {
    out_.for_(out_.integer(type, 0), out_.integer(type, height_ - 1),
              [&](Value k) { out_.if_(holds_row(k), [&] { run_together({row(k)}); }); });
    return Values{};
  };
  const Value spare = out_.apply(rem, unsigned_of(out_.apply(sub, {axis.end, axis.begin})), height_);
  const bool all_are_whole = out_.function().constant(spare) == 0;
  out_.if_(all_are_whole ? out_.boolean(true) : holds_row(out_.integer(type, height_ - 1)), all_together, one_by_one);
}

}  // namespace raddle::passes
