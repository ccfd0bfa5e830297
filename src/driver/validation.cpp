#include "driver/validation.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <random>

#include "driver/annex.h"
#include "driver/derivatives_state.h"
#include "driver/reals.h"
#include "driver/reel.h"
#include "driver/virtual_views.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::driver {
namespace {

/// A watch has a stamp for every index, active or not.
bool can_watch(const View& array) {
  constexpr double most_sparse_cells = 1 << 22;
  if (!array.is_virtual()) return true;
  const autodiff::StandIn stand_in = stand_in_of(array);
  return stand_in.is_field() && (stand_in.trees.empty() || Region(array).cell_count() <= most_sparse_cells);
}

const Derivatives::Watcher& watcher_of(const Invocation& invocation) {
  Program::State& program = invocation.program.state();
  Derivatives& derivatives = derivatives_of(program);
  const std::scoped_lock lock(derivatives.mutex);
  if (derivatives.watcher) return *derivatives.watcher;
  std::vector<autodiff::Slot> slots = array_slots(program);
  std::vector<autodiff::Watch> watches;
  std::vector<autodiff::Slot> watched = slots;
  for (std::size_t array = 0; array < slots.size(); ++array) {
    if (!can_watch(invocation.arrays[array])) watched[array] = program.kernel.slot_count;
  }
  ir::Function code = autodiff::watch_for_races(program.kernel, watched, watches);
  for (const autodiff::Watch& watch : watches) slots.push_back(watch.slot);
  return derivatives.watcher.emplace(make_program(program, std::move(code), ".races", slots), std::move(watches));
}

}  // namespace

void check_for_races(const Invocation& invocation, Arena& arena) {
  const auto& [program, watches] = watcher_of(invocation);
  if (watches.empty()) return;
  Invocation rehearsal{program, invocation.slots, invocation.arrays};
  for (const autodiff::Watch& watch : watches) {
    std::vector<std::int64_t> extents;
    for (const Layout::Axis& axis : invocation.arrays[watch.array].layout().axes) extents.push_back(axis.extent());
    extents.push_back(sizeof(autodiff::Visitors) / sizeof(std::uint32_t));
    zero(rehearsal.arrays.emplace_back(arena.allocate({Scalar::u32}, Layout::row_major(extents))));
  }
  Journal before;
  save_writes(invocation, before, arena);
  submit(silenced(rehearsal));
  before.restore();

  for (std::size_t number = invocation.arrays.size(); const autodiff::Watch& watch : watches) {
    const View& stamps = rehearsal.arrays[number++];
    std::vector<autodiff::Visitors> cells(stamps.cell_count() * sizeof(std::uint32_t) / sizeof(autodiff::Visitors));
    stamps.copy_to(cells.data());
    if (std::ranges::none_of(cells, &autodiff::Visitors::have_raced)) continue;
    throw Error(ErrorKind::assertion,
                fmt::format("iterations race: one writes a cell of {} here that another reads, updates or sets "
                            "differently, so there is no one gradient; sum with +=, write to another field, or split "
                            "the loop",
                            describe(invocation.arrays[watch.array])),
                program.state().kernel.locations->chain(watch.location));
  }
}

void check_repeatable(const Invocation& invocation) {
  Program::State& program = invocation.program.state();
  for (std::size_t number = 0; number < invocation.arrays.size(); ++number) {
    const View& array = invocation.arrays[number];
    if (is_transient(array) && (program.arrays[number].written || has_derivative(array, Derivative::gradient))) {
      throw Error(ErrorKind::argument,
                  "a tape that runs its steps again cannot have them write gradients, nor write or differentiate the "
                  "host's arrays; use Raddle's own");
    }
  }
  Derivatives& derivatives = derivatives_of(program);
  const std::scoped_lock lock(derivatives.mutex);
  if (derivatives.is_repeatable) return;
  const ir::Function kernel = passes::remove_dead_code(passes::promote_locals(program.kernel));
  const passes::Effects effects(kernel);
  const auto check = [&](const ir::Op& op) {
    if (op.code != Opcode::atomic || kernel[op.memory].space == ir::Space::local || !effects.is_used(op.result()))
      return;
    if (program.reports && kernel[op.memory].space == ir::Space::argument && kernel[op.memory].slot == program.log_slot)
      return;
    throw Error(ErrorKind::syntax,
                "a tape that runs its steps again cannot use the result of an atomic, which may differ the second time",
                kernel.locations->chain(op.location));
  };
  kernel.walk(ir::Function::body, [&](const ir::Op& op) {
    if (op.code == Opcode::parallel) kernel.walk(op.regions[0], check);
  });
  derivatives.is_repeatable = true;
}

void check_gradient(const View& view, const std::function<double()>& loss) {
  const std::vector<double> values = read_reals(view);
  const std::vector<double> gradient = read_reals(derivative(view, Derivative::gradient));
  const bool is_exact = view.element_type().scalar == Scalar::f64;
  const double tolerance = is_exact ? 1e-4 : 2e-2;
  std::vector<double> is_active(values.size(), 1);
  if (view.is_sparse()) {
    write_reals(view, is_active);
    is_active = read_reals(view);
  }
  std::mt19937_64 engine(values.size());
  for (int trial = 0; trial < 3; ++trial) {
    std::vector<double> direction;
    double slope = 0;
    double size = 0;
    for (const double component : gradient) {
      direction.push_back(is_active[direction.size()] * (std::ldexp(static_cast<double>(engine()), -63) - 1));
      slope += component * direction.back();
      size += std::abs(component * direction.back());
    }
    const auto loss_at = [&](double step) {
      std::vector<double> moved = values;
      for (std::size_t k = 0; k < moved.size(); ++k) moved[k] += step * direction[k];
      write_reals(view, moved);
      return loss();
    };
    // Too long a step meets curvature and kinks, and too short a one rounding, so any that agrees will do.
    double difference = 0;
    const auto agrees = [&](double step) {
      const double ahead = loss_at(step);
      difference = (ahead - loss_at(-step)) / (2 * step);
      return std::abs(difference - slope) <= tolerance * size;
    };
    const bool passes =
        std::ranges::any_of(is_exact ? std::array{1e-8, 1e-3, 1e-6} : std::array{1e-4, 1e-2, 1e-3}, agrees);
    write_reals(view, values);
    if (passes) continue;
    throw Error(ErrorKind::assertion,
                fmt::format("the gradient of {} gives a slope of {:g} where finite differences give {:g}",
                            describe(view), slope, difference));
  }
}

}  // namespace raddle::driver
