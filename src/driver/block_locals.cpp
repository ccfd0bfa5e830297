#include "driver/block_locals.h"

#include <algorithm>
#include <utility>

#include "driver/device_state.h"
#include "driver/sparse_tree.h"
#include "passes/stage_arrays.h"
#include "raddle/driver/block_local.h"

namespace raddle::driver {
namespace {

using Role = passes::SparseMeaning::Role;

thread_local BlockLocals* innermost = nullptr;

bool share_cells(const View::State& a, const View::State& b) {
  if (!a.sparse || !b.sparse) return !a.sparse && !b.sparse && may_overlap(a, b);
  const passes::SparseMeaning& ours = a.sparse->meaning;
  const passes::SparseMeaning& theirs = b.sparse->meaning;
  return ours.plan == theirs.plan && ours.role == Role::field && theirs.role == Role::field &&
         std::ranges::find_first_of(ours.members, theirs.members) != ours.members.end();
}

/// Updates of a sparse field activate its cells, and deactivating those zeroes it.
bool governs(const View::State& level, const View::State& field) {
  if (!level.sparse || !field.sparse || level.sparse->tree != field.sparse->tree) return false;
  return level.sparse->meaning.role == Role::activity || level.sparse->meaning.role == Role::lengths;
}

std::vector<std::int64_t> group_extents(const lib::SparsePlan::Level& level) {
  std::vector<std::int64_t> extents;
  extents.reserve(level.axes.size());
  for (const int axis : level.axes) extents.push_back(level.has_pool() ? 1 : level.extents[axis]);
  return extents;
}

}  // namespace

BlockLocals::BlockLocals(const Device& device)
    : outer_(std::exchange(innermost, this)), is_on_gpu_(device.state().is_gpu()) {}

BlockLocals::~BlockLocals() {
  if (innermost == this) innermost = outer_;
}

BlockLocals* BlockLocals::current() {
  Trace::current();  // It throws outside a kernel.
  return innermost->is_on_gpu_ ? innermost : nullptr;
}

passes::StagingHints& BlockLocals::hints() {
  lang::Context& trace = lang::Context::current();
  return loops_[trace.parallel_loop_count - (trace.parallel_loop() != nullptr ? 1 : 0)];
}

std::optional<ir::Function> BlockLocals::stage(const lang::Context& trace,
                                               const std::map<std::uint32_t, View>& captures) const {
  std::map<std::uint32_t, passes::StagingHints> hints = loops_;
  std::erase_if(hints,
                [](const auto& loop) { return loop.second.arrays.empty() && loop.second.vertex_tables.empty(); });
  if (hints.empty()) return std::nullopt;

  passes::StagingFacts facts{trace.settings.device, [&](ir::MemoryId staged, ir::MemoryId other) {
                               if (!captures.contains(staged.index) || !captures.contains(other.index)) return false;
                               const View::State& ours = captures.at(staged.index).state();
                               const View::State& theirs = captures.at(other.index).state();
                               return share_cells(ours, theirs) || governs(theirs, ours);
                             }};
  for (const auto& [memory, view] : captures) {
    if (const auto& part = view.state().sparse) {
      const passes::SparseMeaning& meaning = part->meaning;
      facts.sparse.insert(memory);
      if (meaning.role == Role::visit) facts.groups[memory] = group_extents(meaning.plan->levels[meaning.level]);
    }
    // Taichi's programs name a component, and then use the whole vector.
    for (auto& [number, loop] : hints) {
      for (const auto& [named, patches] : loops_.at(number).arrays) {
        if (captures.contains(named) && share_cells(captures.at(named).state(), view.state())) {
          loop.arrays.try_emplace(memory, patches);
        }
      }
    }
  }

  const ir::Function& kernel = trace.builder.function();
  passes::Remarks refusals;
  std::optional<ir::Function> staged = passes::stage_arrays(kernel, hints, facts, refusals);
  for (const auto& [location, reason] : refusals) {
    trace.settings.on_warning("this array is not staged in shared memory: " + reason,
                              kernel.locations->chain(location));
  }
  return staged;
}

}  // namespace raddle::driver

void raddle::block_local(const lang::ArrayRef& array) {
  if (driver::BlockLocals* locals = driver::BlockLocals::current())
    locals->hints().arrays.try_emplace(array.memory().index);
}
