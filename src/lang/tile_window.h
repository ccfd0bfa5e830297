#pragma once

#include <optional>

#include "ir/function.h"
#include "raddle/lang/place.h"

namespace raddle::lang {

/// Cells of a shared array that hardware can move a tile to or from, if their first is aligned.
class TileWindow {
 public:
  /// The strides are between the tile's rows and between its columns. None if hardware cannot move such a tile there.
  static std::optional<TileWindow> of(const Place& first, std::optional<std::int64_t> row_stride,
                                      std::optional<std::int64_t> column_stride, ir::Type tile);

  /// Usually folds to a constant, once variables are values.
  [[nodiscard]] Expr is_aligned() const;
  [[nodiscard]] ir::Value load() const;
  void store(ir::Value tile) const;

 private:
  TileWindow(Place first, std::int64_t stride, bool by_columns, ir::Type tile)
      : first_(std::move(first)), stride_(stride), by_columns_(by_columns), tile_(tile) {}
  [[nodiscard]] ir::Values with_position(ir::Values operands) const;

  Place first_;
  std::int64_t stride_;
  bool by_columns_;
  ir::Type tile_;
};

}  // namespace raddle::lang
