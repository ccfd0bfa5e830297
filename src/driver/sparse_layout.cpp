#include "driver/sparse_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "driver/reject.h"
#include "ir/function.h"

namespace raddle::driver {
namespace {

using lib::SparsePlan;
using Kind = SparsePlan::Kind;
using Level = SparsePlan::Level;

constexpr int root = SparsePlan::root;
constexpr int none = SparsePlan::none;
constexpr int max_axes = 64;
constexpr std::int64_t max_number = INT32_MAX;
constexpr std::int64_t default_hash_capacity = 1 << 20;
/// A block that is deactivated and activated again before the task ends takes a second block. A pool has this much
/// for that, besides a share of its own size.
constexpr std::int64_t spare_bytes = 1 << 20;
/// Block 0, the bin, and the margin.
constexpr std::int64_t extra_blocks = 3;

/// Stops just past any number that is allowed.
std::int64_t product(std::int64_t a, std::int64_t b) {
  return std::min(std::min(a, max_number + 1) * std::min(b, max_number + 1), max_number + 1);
}

class Planner {
 public:
  Planner(std::span<const TreeNode> nodes, const PoolLimits& limits)
      : nodes_(nodes), limits_(limits), numbers_(nodes.size(), none) {}

  SparseLayout run() {
    std::vector<bool> is_needed(nodes_.size());
    int axis_count = 0;
    for (std::size_t number = nodes_.size() - 1; number > 0; --number) {
      if (!nodes_[number].is_sparse && !is_needed[number]) continue;
      is_needed[number] = is_needed[nodes_[number].parent] = true;
      for (const int axis : nodes_[number].axes) {
        if (axis >= max_axes) reject(fmt::format("a sparse tree has axes 0 to {}, not {}", max_axes - 1, axis));
        axis_count = std::max(axis_count, axis + 1);
      }
    }
    const std::vector<std::int64_t> ones(axis_count, 1);
    plan_.levels.push_back({.extents = ones, .shape = ones});
    numbers_[0] = root;
    for (std::size_t number = 1; number < nodes_.size(); ++number) {
      if (is_needed[number]) numbers_[number] = add(nodes_[number]);
    }
    for (int level = 0; level < std::ssize(plan_.levels); ++level) size_arrays(level);
    return {std::move(plan_), std::move(numbers_)};
  }

 private:
  int add(const TreeNode& node) {
    int parent = numbers_[node.parent];
    if (node.element) return add_member(node, parent);
    if (node.kind == Kind::list) return add_list(node, parent);
    // Its table is shared by all its parents' cells. To drop their entries at once, it names them by a block.
    if (node.kind == Kind::hash && plan_.is_sparse(parent)) {
      parent = add_level(Kind::pointer, parent, {}, {});
      describe(parent, "parent of the hash", parent, node.capacity);
    }
    const int level = add_level(node.kind, parent, node.axes, node.extents);
    if (plan_.levels[level].has_pool())
      describe(level, node.kind == Kind::hash ? "hash" : "pointer", level, node.capacity);
    return level;
  }

  int add_member(const TreeNode& node, int level) {
    const Level& cells = plan_.levels[level];
    for (std::size_t number = 0; number < cells.axes.size(); ++number) {
      const std::int64_t origin = node.origins[number];
      if (origin < -max_number || origin + cells.shape[cells.axes[number]] > max_number) {
        reject(fmt::format("with an offset of {}, the indices of this sparse field do not fit in an i32", origin));
      }
    }
    const int array = add_array(*node.element, level, level);
    if (cells.pool != root) plan_.arrays[array].margin = cells.per_block;
    return array;
  }

  /// Lists with all their cells in place need no lookup, but take time and memory for the empty ones.
  [[nodiscard]] bool is_cheap_whole(const TreeNode& list, const Level& owner) const {
    std::int64_t cell_bytes = 0;
    for (const int child : list.children) {
      const std::optional<ValueType>& element = nodes_[child].element;
      if (!element) return false;
      cell_bytes += std::int64_t{element->shape.size()} * byte_size(element->scalar);
    }
    return list.capacity == 0 && owner.pool == root &&
           product(product(owner.per_block, list.extents[0]), cell_bytes) <= limits_.whole_list_bytes;
  }

  int add_list(const TreeNode& node, int parent) {
    const std::int64_t length = node.extents[0];
    if (length > max_number / 2) reject(fmt::format("a list holds fewer than 2^30 cells, not {}", length));
    if (is_cheap_whole(node, plan_.levels[parent])) {
      return add_level(Kind::list, add_level(Kind::dense, parent, node.axes, {1}), node.axes, {length});
    }
    // This balances the table of chunks against the last chunk's empty part.
    const std::int64_t usual = std::max(32, 1 << (std::bit_width(static_cast<std::uint64_t>(length)) / 2));
    const std::int64_t chunk = std::min(node.chunk > 0 ? node.chunk : usual, length);
    const int chunks = add_level(Kind::pointer, parent, node.axes, {(length + chunk - 1) / chunk});
    const int list = add_level(Kind::list, chunks, node.axes, {chunk});
    plan_.levels[list].shape[node.axes[0]] = length;
    describe(chunks, "dynamic", list, node.capacity);
    return list;
  }

  int add_level(Kind kind, int parent, const std::vector<int>& split, const std::vector<std::int64_t>& extents) {
    const auto number = static_cast<int>(plan_.levels.size());
    const Level& above = plan_.levels[parent];
    Level level{kind, parent, split, above.axes, plan_.levels[root].extents, above.shape};
    for (std::size_t k = 0; k < split.size(); ++k) {
      const int axis = split[k];
      level.extents[axis] = extents[k];
      level.shape[axis] = product(level.shape[axis], extents[k]);
      level.cells = product(level.cells, extents[k]);
      if (level.shape[axis] > max_number) reject("an axis of a sparse tree must have fewer than 2^31 cells");
      if (level.shape[axis] == 0) reject("an axis of a sparse tree cannot have an extent of 0");
      if (std::ranges::count(level.axes, axis) == 0)
        level.axes.insert(std::ranges::lower_bound(level.axes, axis), axis);
    }
    level.pool = level.has_pool() ? number : above.pool;
    level.per_block = level.has_pool() ? 1 : product(above.per_block, level.cells);
    const auto key_words = static_cast<int>(level.axes.size()) + (above.pool != root ? 1 : 0);
    Level& added = plan_.levels.emplace_back(std::move(level));
    if (kind == Kind::bitmasked) added.marks = add_array({Scalar::u8}, number, number);
    if (kind == Kind::list) added.marks = add_array({Scalar::i32}, number, plan_.owner(number));
    if (kind == Kind::pointer) added.marks = add_array({Scalar::i32}, number, parent, added.cells);
    if (kind == Kind::hash) added.keys = add_array({Scalar::i32, Shape::vector(key_words)}, number, number);
    if (added.has_pool()) added.homes = add_array({Scalar::i32}, number, number);
    return number;
  }

  void describe(int pool, std::string_view kind, int shown, std::int64_t capacity) {
    std::vector<std::int64_t> shape;
    for (const int axis : plan_.levels[shown].axes) shape.push_back(plan_.levels[shown].shape[axis]);
    plan_.levels[pool].description = fmt::format("the {} level of shape ({})", kind, fmt::join(shape, ", "));
    plan_.levels[pool].capacity = capacity;
    if (shown != pool) chunked_.push_back(pool);
  }

  /// With that many rows for each cell of `holder`.
  int add_array(const ValueType& element, int level, int holder, std::int64_t rows = 1) {
    const Level& cells = plan_.levels[holder];
    plan_.arrays.push_back({element, level, cells.pool, product(cells.per_block, rows)});
    return static_cast<int>(plan_.arrays.size()) - 1;
  }

  int add_bookkeeping(std::int64_t length) {
    plan_.arrays.push_back({.element = {Scalar::i32}, .pool = none, .length = length});
    return static_cast<int>(plan_.arrays.size()) - 1;
  }

  std::int64_t default_capacity(int pool) {
    const Level& level = plan_.levels[pool];
    const Level& above = plan_.levels[level.parent];
    const std::int64_t most = product(product(most_active_[above.pool], above.per_block), level.cells);
    const std::int64_t bytes = block_bytes(plan_, pool);
    // Emptying a list and filling it again in one iteration is common.
    const std::int64_t spare = (std::ranges::count(chunked_, pool) > 0 ? most : most / 8) + (spare_bytes / bytes) + 1;
    std::int64_t capacity = std::min(most + spare, limits_.bytes / bytes);
    if (level.kind == Kind::hash) capacity = std::min(capacity, default_hash_capacity);
    for (const SparsePlan::Array& array : plan_.arrays) {
      if (array.pool != pool) continue;
      const std::int64_t compact = (ir::compact_limit - 1) / (array.rows * array.element.shape.size());
      capacity = std::min(capacity, compact - extra_blocks - limits_.idle_blocks);
    }
    capacity = std::max<std::int64_t>(capacity, 1);
    most_active_[pool] = std::min(most, capacity);
    return capacity;
  }

  void size_arrays(int pool) {
    Level& level = plan_.levels[pool];
    if (pool != root && !level.has_pool()) return;
    most_active_[pool] = pool == root ? 1 : level.capacity;
    if (pool != root) {
      level.capacity =
          std::min(level.capacity > 0 ? level.capacity : default_capacity(pool), max_number) + limits_.idle_blocks;
    }
    const std::int64_t blocks = pool == root ? 1 : level.bin() + 1;
    const bool is_hash = level.kind == Kind::hash;
    bool fits = !is_hash || level.capacity <= max_number / 8;
    for (const Level& other : plan_.levels)
      fits = fits && (other.pool != pool || product(blocks, other.per_block) <= max_number);
    for (SparsePlan::Array& array : plan_.arrays) {
      if (array.pool != pool) continue;
      array.length = product(blocks, array.rows);
      fits = fits && array.length + array.margin <= max_number;
    }
    if (!fits && pool == root) {
      reject("this tree has 2^31 cells or more above its first blocks; add a pointer level, or use a hash level");
    }
    if (!fits)
      reject(fmt::format("{} would have 2^31 cells or more; lower its capacity, or use smaller blocks",
                         level.description));
    if (pool == root) return;

    level.order = add_bookkeeping(level.capacity);
    level.next_order = add_bookkeeping(level.capacity);
    level.in_use = add_bookkeeping(1);
    level.tallies = add_bookkeeping(2);
    const auto half_full = std::bit_ceil(static_cast<std::uint64_t>(2 * level.capacity));
    if (is_hash) level.marks = add_bookkeeping(static_cast<std::int64_t>(half_full));
  }

  std::span<const TreeNode> nodes_;
  PoolLimits limits_;
  SparsePlan plan_;
  std::vector<int> numbers_;
  std::vector<int> chunked_;                 ///< The pools of lists.
  std::map<int, std::int64_t> most_active_;  ///< Blocks, by pool.
};

}  // namespace

SparseLayout lay_out_sparse(std::span<const TreeNode> nodes, const PoolLimits& limits) {
  return Planner(nodes, limits).run();
}

std::int64_t block_bytes(const SparsePlan& plan, int pool) {
  std::int64_t bytes = 0;
  for (const SparsePlan::Array& array : plan.arrays) {
    if (array.pool == pool) bytes += array.rows * array.element.shape.size() * byte_size(array.element.scalar);
  }
  return bytes;
}

}  // namespace raddle::driver
