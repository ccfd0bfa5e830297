// How a tree with sparse levels lies in memory: as ordinary flat arrays.
//
// Every cell of every level has a number. A cell of a pointer or hash level is a block of that level's pool, and its
// number is the block's. Any other cell's number is its parent's, times the cells in each parent, plus its position
// there. So each field is one array, indexed by the numbers of its level, and a block is one stretch of each array.
//
// Block 0 is never written, so a read follows an empty entry with no branch. Writes that must be dropped go to the bin,
// a block after the last, which is never read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "raddle/core/layout.h"
#include "raddle/core/types.h"

namespace raddle::lib {

struct SparsePlan {
  static constexpr int root = 0;
  static constexpr int none = -1;

  /// A user's dynamic level is a `pointer` to chunks, and under it a `list`, which is dense but has a length. If
  /// its lists are small in all, each is one chunk of a `dense` level.
  enum class Kind : std::uint8_t { dense, bitmasked, list, pointer, hash };

  struct Level {
    Kind kind = Kind::dense;
    int parent = root;
    std::vector<int> split;  ///< The axes that it splits, last fastest.
    std::vector<int> axes;   ///< Those that it or an ancestor splits, in rising order.
    // For every axis of the tree.
    std::vector<std::int64_t> extents;
    std::vector<std::int64_t> shape;

    std::int64_t cells = 1;      ///< In each cell of the parent. A hash level has too many to count.
    int pool = root;             ///< The nearest pointer or hash level, perhaps this one; the root if there is none.
    std::int64_t per_block = 1;  ///< Its cells in each block of that pool.
    /// The array of a bitmasked level's flags, a list's lengths, or a pointer or hash level's entries.
    int marks = none;

    // The rest is for a level with a pool of its own.
    std::string description;
    std::int64_t capacity = 0;
    /// Every block, those in use first, each less its position and 1. So zeros are the first order.
    int order = none;
    int next_order = none;
    int in_use = none;
    int tallies = none;  ///< Of the blocks that a collection keeps and frees.
    int homes = none;    ///< One more than the index of each block's entry; 0 if it has none.
    int keys = none;     ///< Of a hash level's blocks. No word of a key is 0.

    [[nodiscard]] bool has_pool() const { return kind == Kind::pointer || kind == Kind::hash; }
    [[nodiscard]] std::int64_t bin() const { return capacity + 1; }
  };

  struct Array {
    ValueType element;
    int level = none;       ///< Whose cells it describes; none for a pool's own bookkeeping.
    int pool = root;        ///< Whose blocks it is part of.
    std::int64_t rows = 1;  ///< In each of those blocks.
    /// Rows before block 0, so that a gang may load a whole vector and discard what lies outside the block.
    std::int64_t margin = 0;
    std::int64_t length = 0;
  };

  std::vector<Level> levels;  ///< Each after its parent.
  std::vector<Array> arrays;

  /// Whether `level` is `ancestor` or lies under it.
  [[nodiscard]] bool is_within(int level, int ancestor) const {
    while (level > ancestor) level = levels[level].parent;
    return level == ancestor;
  }
  /// Whether the level, or an ancestor that is within `top`, is sparse.
  [[nodiscard]] bool is_sparse(int level, int top = root) const {
    for (; is_within(level, top) && level != root; level = levels[level].parent) {
      if (levels[level].kind != Kind::dense) return true;
    }
    return false;
  }
  /// The level whose cells each have one of these lists.
  [[nodiscard]] int owner(int list) const { return levels[levels[list].parent].parent; }
};

}  // namespace raddle::lib
