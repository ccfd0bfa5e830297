// The levels of a tree whose cells take memory and time only where they are active. `docs/sparse.md` has the rules.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "raddle/driver/tree.h"
#include "raddle/lang/control.h"

namespace raddle {
namespace driver {
struct SparseTree;
}

/// A level of an allocated `LayoutTree`: a sparse one, or one above or below that. Its indices start at 0, whatever the
/// offsets of its fields. Those of a list leave out the list's own axis.
class SparseLevel {
 public:
  using Indices = std::span<const lang::Expr>;
  using HostIndices = std::span<const std::int64_t>;

  /// Where a sparse field is placed.
  explicit SparseLevel(const View& field);
  /// Another level of that field's tree.
  SparseLevel(const View& field, LayoutTree::Level level);

  [[nodiscard]] SparseLevel parent() const;
  [[nodiscard]] std::vector<std::int64_t> extents() const;
  /// Which of its axes a dynamic level's lists lie along. Throws for any other level.
  [[nodiscard]] int list_axis() const;

  // In a kernel.

  /// A loop over the active cells, which `lang::end_loop` ends. `origins` are added to the indices. A parallel loop
  /// takes time only for the blocks in use; a serial one tests every index, in order.
  [[nodiscard]] std::vector<lang::Expr> begin_for(HostIndices origins = {}, const lang::LoopConfig& config = {}) const;
  [[nodiscard]] lang::Expr is_active(Indices cell) const;
  /// Activates its ancestors too.
  void activate(Indices cell) const;
  /// Deactivates all that lies under it too. For a dynamic level, it empties a list.
  void deactivate(Indices cell) const;
  [[nodiscard]] lang::Expr length(Indices list) const;
  /// Adds a cell to the list, stores each value in its field there, and gives the cell's index.
  lang::Expr append(Indices list, std::span<const View> fields,  // NOLINT(modernize-use-nodiscard): often a statement.
                    std::span<const lang::Expr> values) const;

  // The same, from the host. `cells` has each field's value, as packed components.

  [[nodiscard]] bool is_active(HostIndices cell) const;
  void activate(HostIndices cell) const;
  void deactivate(HostIndices cell) const;
  [[nodiscard]] int length(HostIndices list) const;
  int append(HostIndices list, std::span<const View> fields,  // NOLINT(modernize-use-nodiscard): likewise.
             std::span<const void* const> cells) const;
  [[nodiscard]] std::int64_t active_cells() const;

  /// Of the nearest pointer, hash or dynamic level at or above this one.
  struct Pool {
    std::int64_t blocks = 0;  ///< In use.
    std::int64_t capacity = 0;
    std::int64_t block_bytes = 0;
  };
  [[nodiscard]] Pool pool() const;

  /// Every cell of this level, if it is sparse, and of the sparse levels under it. From the host, or outside any loop
  /// or branch of a kernel.
  void deactivate_all() const;

 private:
  SparseLevel(std::shared_ptr<driver::SparseTree> tree, LayoutTree::Level level);

  struct Parts;
  [[nodiscard]] Parts parts() const;

  std::shared_ptr<driver::SparseTree> tree_;
  LayoutTree::Level level_;
};

/// A loop over the cells of a sparse or quantised field, or those that are active, which `lang::end_loop` ends.
std::vector<lang::Expr> begin_for_virtual(const View& field, const lang::LoopConfig& config = {});

/// Throughout the kernel being traced, a write to an inactive cell of the field is dropped.
void no_activate(const View& field);

/// The index, in cells of the shape `to`, of what has that index in the shape `from`. Axes that only one has are kept.
lang::Expr rescale_index(std::span<const std::int64_t> from, std::span<const std::int64_t> to,
                         SparseLevel::Indices index);

}  // namespace raddle
