#pragma once

#include <functional>
#include <vector>

#include "passes/formulae.h"

namespace raddle::passes {

/// Cuts a loop's box of iterations into tiles, one for a thread, numbered so that neighbouring threads have
/// neighbouring cells. A tile is one iteration, or `height` of them that are to run in lockstep: cells of consecutive
/// rows, which have neighbours in common, or with only one axis, cells far apart.
class Tiles {
 public:
  using RunTogether = std::function<void(const std::vector<ir::Values>& indices)>;

  Tiles(ir::Builder& out, const ir::Values& bounds);
  /// The axis along which a tile's iterations differ.
  [[nodiscard]] std::size_t tall_axis() const { return axes_.size() > 1 ? axes_.size() - 2 : 0; }
  /// A bound on the number of indices along that axis.
  [[nodiscard]] std::int64_t most_rows() const { return out_.range(axes_[tall_axis()].extent).high; }

  /// To a power of two.
  void set_height(int height);
  /// Whether the box's size is known, and patches can cover its rows.
  [[nodiscard]] bool can_form_patches() const;
  /// Gives each 32 neighbouring threads a patch of a few short rows, whose cells are more alike than one long row's.
  void form_patches() { has_patches_ = true; }
  /// As an i64.
  [[nodiscard]] ir::Value count() const;

  /// The first iteration of the tile.
  ir::Values indices(ir::Value number);
  /// Emits the tile's iterations.
  void run(ir::Value number, const RunTogether& run_together);

 private:
  /// In tiles, if that is constant.
  [[nodiscard]] std::int64_t columns() const { return out_.range(axes_.back().extent).low; }
  ir::Value number_in_rows(ir::Value number_in_patches);

  ir::Builder& out_;
  std::vector<LoopAxis> axes_;  ///< With extents in tiles.
  int height_ = 1;
  bool has_patches_ = false;
};

}  // namespace raddle::passes
