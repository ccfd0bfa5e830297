// Hardware moves a tile only to and from aligned shared memory. Any other access is staged through a scratch tile
// there, where ordinary loads and stores convert, transpose and check bounds.
#include <algorithm>
#include <vector>

#include "lang/blocks.h"
#include "lang/context.h"
#include "lang/notation.h"
#include "lang/tile_window.h"
#include "lib/matrix_cells.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;
using Role = CooperativeMatrix::Role;

ir::Tile tile_of(Role role, const MatrixUnit& unit) {
  const auto tile = [](ir::Tile::Role as, int rows, int columns) {
    return ir::Tile{as, static_cast<std::uint8_t>(rows), static_cast<std::uint8_t>(columns)};
  };
  if (role == Role::left) return tile(ir::Tile::Role::left, unit.rows, unit.depth);
  if (role == Role::right) return tile(ir::Tile::Role::right, unit.depth, unit.columns);
  return tile(ir::Tile::Role::sum, unit.rows, unit.columns);
}

using Run = std::vector<Place>;

void move(const Run& to, const Run& from) {
  std::vector<Expr> values;
  for (const Place& cell : from) values.push_back(cast(cell.load(), to[0].type().scalar));
  for (auto value = values.begin(); const Place& cell : to) cell.store(*value++);
}

class InTiles final : public CooperativeMatrix::Cells {
 public:
  InTiles(const CooperativeMatrix& matrix, ir::Tile tile)
      : type_(matrix.scalar(), tile), down_(matrix.rows() / tile.rows), across_(matrix.columns() / tile.columns) {
    for (int number = 0; number < down_ * across_; ++number) {
      tiles_.push_back(out().add_memory({.scalar = type_.scalar, .tile = tile}));
    }
  }

  void fill(const Expr& value) const override {
    const ir::Value scalar = Context::unwrap(value);
    const ir::Value tile = out().emit(Opcode::tile_fill, {&type_, 1}, {&scalar, 1}).result();
    for (const ir::MemoryId memory : tiles_) out().store(memory, {}, tile);
  }

  void load(const MatrixWindow& from) const override {
    transfer(
        from, [&](ir::MemoryId memory, const TileWindow& window) { out().store(memory, {}, window.load()); },
        [&](ir::MemoryId memory, const Expr& top, const Expr& left) {
          for_each_run(from, top, left, [&](const Run& staged, const Run& outside) { move(staged, outside); });
          subgroup_barrier();
          out().store(memory, {}, scratch_window().load());
          subgroup_barrier();
        });
  }

  void store(const MatrixWindow& to) const override {
    subgroup_barrier();
    transfer(
        to, [&](ir::MemoryId memory, const TileWindow& window) { window.store(out().load(memory, {})); },
        [&](ir::MemoryId memory, const Expr& top, const Expr& left) {
          scratch_window().store(out().load(memory, {}));
          subgroup_barrier();
          for_each_run(to, top, left, [&](const Run& staged, const Run& outside) { move(outside, staged); });
          subgroup_barrier();
        });
    subgroup_barrier();
  }

  void add_product(const Cells& left_cells, const Cells& right_cells) const override {
    const auto& left = static_cast<const InTiles&>(left_cells);
    const auto& right = static_cast<const InTiles&>(right_cells);
    for (int k = 0; k < left.across_; ++k) {
      for (int i = 0; i < down_; ++i) {
        for (int j = 0; j < across_; ++j) {
          const std::array operands{out().load(left.tile(i, k), {}), out().load(right.tile(k, j), {}),
                                    out().load(tile(i, j), {})};
          out().store(tile(i, j), {}, out().emit(Opcode::tile_multiply, {&type_, 1}, operands).result());
        }
      }
    }
  }

 private:
  static ir::Builder& out() { return Context::current().builder; }
  [[nodiscard]] ir::MemoryId tile(int i, int j) const { return tiles_[(i * across_) + j]; }

  /// Moves each tile in one of the two ways.
  template <class Directly, class Staged>
  void transfer(const MatrixWindow& cells, const Directly& directly, const Staged& staged) const {
    const auto for_each_tile = [&](const auto& visit) {
      for (int i = 0; i < down_; ++i) {
        for (int j = 0; j < across_; ++j) {
          visit(tile(i, j), int32(std::int64_t{i} * type_.tile.rows), int32(std::int64_t{j} * type_.tile.columns));
        }
      }
    };
    const auto window_at = [&](const Expr& top, const Expr& left) {
      const int row_axis = cells.transposed ? 1 : 0;
      return TileWindow::of(cells.at(top, left), cells.array.stride(row_axis), cells.array.stride(1 - row_axis), type_);
    };
    const std::optional<TileWindow> first = cells.array.is_unchecked() ? window_at(int32(0), int32(0)) : std::nullopt;
    if (!first) return for_each_tile(staged);
    const auto direct = [&](ir::MemoryId memory, const Expr& top, const Expr& left) {
      directly(memory, window_at(top, left).value_or(*first));
    };
    when(first->is_aligned(), [&] { for_each_tile(direct); }, [&] { for_each_tile(staged); });
  }

  [[nodiscard]] int cell_count() const { return type_.tile.rows * type_.tile.columns; }
  /// The depth runs along the scratch tile, which suits any type.
  [[nodiscard]] bool is_staged_by_columns() const { return type_.tile.role == ir::Tile::Role::right; }

  [[nodiscard]] Place scratch(const Expr& number) const {
    const Group subgroup = Group::subgroup();
    const std::int64_t size = std::int64_t{block_size() / subgroup.size()} * cell_count();
    return at(shared_scratch("tiles", {type_.scalar, {}}, size), {subgroup.index() * cell_count() + number});
  }

  [[nodiscard]] TileWindow scratch_window() const {
    const bool by_columns = is_staged_by_columns();
    return TileWindow::of(scratch(int32(0)), by_columns ? 1 : type_.tile.columns, by_columns ? type_.tile.rows : 1,
                          type_)
        .value();  // NOLINT(bugprone-unchecked-optional-access): it is laid out to suit.
  }

  /// Each lane takes a few neighbours along a line of the scratch tile, so that it can move them at once.
  template <class Visit>
  void for_each_run(const MatrixWindow& cells, const Expr& top, const Expr& left, const Visit& visit) const {
    const Group subgroup = Group::subgroup();
    const bool by_columns = is_staged_by_columns();
    const int line = by_columns ? type_.tile.rows : type_.tile.columns;
    const int length = std::min({cell_count() / subgroup.size(), line, 8});
    repeat(int32(cell_count() / subgroup.size() / length), [&](const Expr& turn) {
      const Expr number = turn * subgroup.size() + subgroup.lane();
      const Expr across = number / (line / length);
      Run staged;
      Run outside;
      for (int k = 0; k < length; ++k) {
        const Expr along = number % (line / length) * length + k;
        staged.push_back(scratch(number * length + k));
        outside.push_back(cells.at(top + (by_columns ? along : across), left + (by_columns ? across : along)));
      }
      visit(staged, outside);
    });
  }

  ir::Type type_;
  int down_;
  int across_;
  std::vector<ir::MemoryId> tiles_;  ///< Local variables, row by row.
};

}  // namespace

SharedCells hold_in_tiles(const CooperativeMatrix& matrix, Role role, const MatrixUnit& unit) {
  return std::make_shared<InTiles>(matrix, tile_of(role, unit));
}

}  // namespace raddle::lib
