#include "passes/staging_plan.h"

#include <algorithm>
#include <string_view>

#include "passes/affine.h"
#include "passes/blocks/block_ops.h"
#include "passes/effects.h"
#include "passes/target.h"

namespace raddle::passes {
namespace {

using namespace ir;
using Anchor = Box::Axis::Anchor;
using Accesses = std::vector<const Op*>;

constexpr int usual_threads = 256;
constexpr int most_threads_in_a_group = 512;
constexpr int fewest_cells_in_a_group = 16;
/// An axis this short, such as that of a vector's components, does not move with the tile.
constexpr std::int64_t short_axis = 16;
/// A term that may be larger is no offset from a cell.
constexpr std::int64_t near = 32;
/// For aligning an array, and for what later passes add.
constexpr std::int64_t padding = 64;

class Planner {
 public:
  Planner(const Function& function, const Op& loop, const StagingFacts& facts)
      : function_(function),
        loop_(loop),
        facts_(facts),
        uses_(count_uses(function)),
        bytes_left_(Target{.device = facts.device}.staging_bytes()) {
    function.walk(loop.regions[0], [&](const Op& op) {
      has_calls_ |= op.code == Opcode::call || is_opaque(function, op);
      if (touches_memory(op)) accesses_[op.memory.index].push_back(&op);
      if (touches_memory(op) && facts.groups.contains(op.memory.index)) plan_.visit = op.memory;
      // A bounds check yields an atomic's result whether or not it is wanted.
      for (std::uint32_t k = 0; op.code == Opcode::if_ && k < op.result_count; ++k) {
        if (uses_[op.result(k).index] > 0) continue;
        for (const RegionId branch : op.owned_regions()) --uses_[function[branch].yields[k].index];
      }
    });
  }

  StagingPlan run(const StagingHints& hints, Remarks& refusals) {
    const std::string_view obstacle = choose_tile(hints);
    for (const auto& [memory, patches] : hints.arrays) {
      const auto used = accesses_.find(memory);
      if (used == accesses_.end()) continue;
      const std::string_view refusal = obstacle.empty() ? add_box(used->second, patches) : obstacle;
      if (!refusal.empty()) refusals.push_back({used->second.front()->location, std::string(refusal)});
    }
    if (obstacle.empty() && plan_.patches) add_scatters(hints);
    return std::move(plan_);
  }

 private:
  /// `dynamic` unless the bounds are constants.
  [[nodiscard]] std::int64_t loop_extent(std::size_t axis) const {
    const Value begin = function_.operand(loop_, 2 * axis);
    const Value end = function_.operand(loop_, (2 * axis) + 1);
    return function_.constant(begin) && function_.constant(end) ? function_[end].range.low - function_[begin].range.low
                                                                : dynamic;
  }

  /// This and `add_box` return what stands in their way, if anything does.
  std::string_view choose_tile(const StagingHints& hints) {
    if (runs_in_blocks(function_, loop_)) return "the loop makes its own use of blocks of threads";
    if (has_calls_) return "the loop calls code that may touch any array";
    if (function_.type(function_.operand(loop_, 0)) != Scalar::i32) return "the loop has 64-bit indices";
    const int wanted = LoopHints::unpack(loop_.immediate).block_size;
    const int usual = plan_.visit ? most_threads_in_a_group : usual_threads;
    plan_.threads = std::min(wanted > 0 ? wanted : usual, facts_.device.max_block_size);
    plan_.patches = hints.patches;
    if (plan_.patches) return {};

    std::int64_t cells = 1;
    if (plan_.visit) {
      plan_.tile = facts_.groups.at(plan_.visit.index);
      for (const std::int64_t extent : plan_.tile) cells *= extent;
      while (cells % plan_.threads != 0) --plan_.threads;
      return cells < fewest_cells_in_a_group ? "the loop's level has too few cells in a block" : "";
    }
    plan_.tile.assign(loop_.operand_count / 2, 1);
    for (std::int64_t before = 0; std::exchange(before, cells) < cells;) {
      for (std::size_t axis = plan_.tile.size(); axis-- > 0 && 2 * cells <= plan_.threads;) {
        if (loop_extent(axis) != dynamic && plan_.tile[axis] >= loop_extent(axis)) continue;
        plan_.tile[axis] *= 2;
        cells *= 2;
      }
    }
    plan_.threads = static_cast<int>(cells);
    return {};
  }

  /// Only if they are all of the loop's atomics, since staging slows any others.
  void add_scatters(const StagingHints& hints) {
    std::map<std::uint32_t, Patches> targets;
    for (const auto& [memory, accesses] : accesses_) {
      for (const Op* op : accesses) {
        if (op->code != Opcode::atomic) continue;
        const std::span<const Value> subscript = function_.subscript(*op);
        const Op* const source = subscript.empty() ? nullptr : function_.match(subscript[0], Opcode::load);
        if (source == nullptr || !hints.vertex_tables.contains(source->memory.index)) return;
        targets.emplace(memory, hints.vertex_tables.at(source->memory.index));
      }
    }
    for (const auto& [memory, patches] : targets) {
      if (!hints.arrays.contains(memory)) add_box(accesses_.at(memory), patches);
    }
  }

  /// Whether the two may be made in either order, with nobody the wiser.
  [[nodiscard]] bool commute(const Op& a, const Op& b) const {
    if (a.code == Opcode::load) return b.code == Opcode::load;
    return a.code == Opcode::atomic && b.code == Opcode::atomic && is_combiner(a.combiner) &&
           a.combiner == b.combiner && uses_[b.result().index] == 0;
  }

  std::string_view add_box(const Accesses& accesses, const std::optional<Patches>& patches) {
    const Op& first = *accesses.front();
    for (const auto& [memory, others] : accesses_) {
      if (memory != first.memory.index && !facts_.may_overlap(first.memory, MemoryId{memory})) continue;
      if (std::ranges::all_of(others, [&](const Op* other) { return commute(first, *other); })) continue;
      return "the loop must only read it, or only update it in one way and ignore the results";
    }
    // The cache holds a patch as well, and spares each read the test of where its element lies.
    if (patches && plan_.patches && first.code == Opcode::load) return {};
    const Memory& memory = function_[first.memory];
    Box box{first.memory};
    if (first.code == Opcode::atomic) {
      if (bit_width(memory.scalar) < 32) return "its scalars have fewer than 32 bits";
      box.combiner = first.combiner;
      box.marks_updates = facts_.sparse.contains(first.memory.index);
    }
    const std::int64_t entry_bytes = byte_size(memory.scalar) + (box.marks_updates ? 4 : 0);
    for (std::size_t axis = 0; axis < memory.layout.axes.size(); ++axis) {
      const auto is_narrow = [&](const Op* op) {
        return function_.type(function_.subscript(*op)[axis]) == Scalar::i32;
      };
      if (!std::ranges::all_of(accesses, is_narrow)) return "it has 64-bit indices";
      const bool by_patch = axis == 0 && patches && plan_.patches && patches->count == plan_.patches->count;
      if (by_patch) box.patch_offsets = patches->offsets;
      box.axes.push_back(by_patch ? Box::Axis{Anchor::patch, 0, patches->longest} : choose_axis(accesses, axis));
      const std::int64_t extent = box.axes.back().extent;
      if (extent < 1) return "the loop's indices do not tell which part of it a block of threads uses";
      box.size *= std::min(extent, bytes_left_ + 1);
      if (box.size * entry_bytes > bytes_left_ - padding) return "there is too little shared memory for it";
    }
    bytes_left_ -= (box.size * entry_bytes) + padding;
    plan_.boxes.push_back(std::move(box));
    return {};
  }

  // An index that cannot be told, such as that of a node by a particle in the loop's block, is taken to lie within a
  // cell of the part of the array that is in the same place as the tile.
  [[nodiscard]] Box::Axis choose_axis(const Accesses& accesses, std::size_t axis) const {
    const Layout::Axis& whole = function_[accesses.front()->memory].layout.axes[axis];
    std::optional<Interval> fixed;
    std::optional<Interval> moving;
    bool follows_loop = false;
    for (const Op* op : accesses) {
      const Reach reach = Reach::of(function_, loop_, *op, axis);
      const Interval offsets = reach.is_vague ? Interval{reach.offsets.low - 1, reach.offsets.high + 1} : reach.offsets;
      std::optional<Interval>& hull = reach.follows_loop || reach.is_vague ? moving : fixed;
      hull = offsets.join(hull.value_or(offsets));
      follows_loop |= reach.follows_loop;
    }
    if (fixed && !moving) return {Anchor::none, fixed->low, fixed->high - fixed->low + 1};
    const std::int64_t extent = whole.extent();
    if (!moving || axis >= plan_.tile.size() || (extent != dynamic && extent <= short_axis)) {
      return {Anchor::none, whole.origin, extent};
    }
    const bool scales = !follows_loop && extent != dynamic && loop_extent(axis) > 0;
    const std::int64_t scale = scales ? std::max<std::int64_t>(extent / loop_extent(axis), 1) : 1;
    return {Anchor::tile, moving->low, (plan_.tile[axis] * scale) + moving->high - moving->low, scale};
  }

  const Function& function_;
  const Op& loop_;
  const StagingFacts& facts_;
  std::vector<std::uint32_t> uses_;
  std::int64_t bytes_left_;
  std::map<std::uint32_t, Accesses> accesses_;
  bool has_calls_ = false;
  StagingPlan plan_;
};

}  // namespace

Reach Reach::of(const Function& function, const Op& loop, const Op& access, std::size_t axis) {
  const Affine form = Affine::of(function, function.subscript(access)[axis]);
  const Values& indices = function[loop.regions[0]].arguments;
  const std::int64_t constant = static_cast<std::int32_t>(form.constant);
  Reach reach{{constant, constant}};
  for (const Affine::Term& term : form.terms) {
    const std::int64_t factor = static_cast<std::int32_t>(term.coefficient);
    const Interval range = function[term.value].range;
    if (axis < indices.size() && term.value == indices[axis] && factor == 1) {
      reach.follows_loop = true;
    } else if (range.within({-near, near}) && std::ranges::count(indices, term.value) == 0) {
      reach.offsets.low += std::min(factor * range.low, factor * range.high);
      reach.offsets.high += std::max(factor * range.low, factor * range.high);
    } else {
      reach.is_vague = true;
    }
  }
  return reach;
}

bool Box::Axis::is_sure_to_hold(const Reach& reach) const {
  if (reach.is_vague || anchor == Anchor::patch) return false;
  if (anchor == Anchor::tile) return reach.follows_loop;
  return !reach.follows_loop && reach.offsets.within({low, low + extent - 1});
}

StagingPlan plan_staging(const Function& function, const Op& loop, const StagingHints& hints, const StagingFacts& facts,
                         Remarks& refusals) {
  return Planner(function, loop, facts).run(hints, refusals);
}

}  // namespace raddle::passes
