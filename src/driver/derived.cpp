#include "driver/derived.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "driver/annex.h"
#include "driver/derivatives_state.h"
#include "driver/facts.h"
#include "driver/program_state.h"
#include "driver/unlowered.h"
#include "runtime/cpu/stack.h"

namespace raddle::driver {

using autodiff::Slot;

namespace {

/// Fills in all but the program, whose arrays it returns.
std::vector<Slot> describe(DerivedProgram& described, const Program::State& original, const autodiff::Derived& derived,
                           std::vector<Slot> slots) {
  const auto array_in = [&](Slot slot) { return std::ranges::find(slots, slot) - slots.begin(); };
  for (const auto& [slot, writes, location, sources] : derived.gaps) {
    if (std::cmp_greater_equal(array_in(slot), original.arrays.size())) continue;
    DerivedProgram::Gap& gap = described.gaps.emplace_back();
    gap.array = array_in(slot);
    gap.writes = writes;
    gap.locations = original.kernel.locations->chain(location);
    for (const Slot source : sources) {
      if (std::cmp_less(array_in(source), original.arrays.size())) gap.sources.push_back(array_in(source));
    }
  }
  for (const autodiff::Twin& twin : derived.twins) {
    described.twins.push_back(array_in(twin.original));
    slots.push_back(twin.slot);
  }
  return slots;
}

Derivatives::Key key_of(const Invocation& invocation, Derivative kind) {
  const Program::State& program = invocation.program.state();
  Derivatives::Key key{std::vector<Facts>(invocation.arrays.size())};
  std::vector<const View::State*> views;
  views.reserve(invocation.arrays.size());
  for (const View& view : invocation.arrays) {
    if (has_derivative(view, kind)) key.differentiable.insert(program.kernel[program.arrays[views.size()].memory].slot);
    views.push_back(&view.state());
  }
  find_facts(views, 0, key.facts);
  for (Facts& facts : key.facts) facts.aligned = false;
  return key;
}

/// `add(entries, key, kernel)` makes the entry if there is none.
template <class Entry, class Add>
const Entry& find_or_add(const Invocation& invocation, Derivative kind,
                         std::list<std::pair<Derivatives::Key, Entry>> Derivatives::* member, const Add& add) {
  Program::State& program = invocation.program.state();
  Derivatives& derivatives = derivatives_of(program);
  const Derivatives::Key key = key_of(invocation, kind);
  const std::scoped_lock lock(derivatives.mutex);
  auto& entries = derivatives.*member;
  for (const auto& [known, entry] : entries) {
    if (known == key) return entry;
  }
  runtime::cpu::with_stack(ample_stack, [&] {
    const runtime::ForkDelay delay;
    add(entries, key, specialise(program, key.facts));
  });
  return entries.back().second;
}

/// A rehearsal would append other cells.
void refuse_appending(const Invocation& invocation) {
  const ir::Function& kernel = invocation.program.state().kernel;
  const autodiff::StandIns stand_ins = stand_ins_of(invocation);
  kernel.walk(ir::Function::body, [&](const ir::Op& op) {
    if (op.code != Opcode::atomic || !stand_ins.is(autodiff::StandIn::Kind::switches, kernel, op)) return;
    throw Error(ErrorKind::syntax, "only a tape can differentiate `append`, since it must note where each cell went",
                kernel.locations->chain(op.location));
  });
}

}  // namespace

const DerivedProgram& tangent_of(const Invocation& invocation) {
  const Program::State& original = invocation.program.state();
  const auto add = [&](auto& entries, const Derivatives::Key& key, const ir::Function& kernel) {
    const bool is_adjoint = derivatives_of(invocation.program.state()).is_adjoint;
    autodiff::Derived derived =
        autodiff::differentiate_forwards(kernel, {key.differentiable, stand_ins_of(invocation)}, is_adjoint);
    DerivedProgram& tangent = entries.emplace_back(std::piecewise_construct, std::tie(key), std::tuple()).second;
    const std::vector<Slot> slots = describe(tangent, original, derived, array_slots(original));
    if (derived.function) tangent.program = make_program(original, std::move(*derived.function), ".dual", slots);
  };
  return find_or_add(invocation, Derivative::dual, &Derivatives::tangents, add);
}

const Adjoint& Adjoint::of(const Invocation& invocation) {
  const auto add = [&](auto& entries, const Derivatives::Key& key, const ir::Function& kernel) {
    const autodiff::Reversed reversed =
        autodiff::differentiate_backwards(kernel, {key.differentiable, stand_ins_of(invocation)});
    entries.emplace_back(std::piecewise_construct, std::tie(key), std::tie(invocation.program.state(), reversed));
  };
  return find_or_add(invocation, Derivative::gradient, &Derivatives::adjoints, add);
}

Adjoint::Adjoint(const Program::State& original, const autodiff::Reversed& reversed)
    : original_arrays_(original.arrays.size()) {
  std::vector<Slot> slots = array_slots(original);
  const std::optional<ir::Function>& code = reversed.adjoint.function;
  if (code) needs_.emplace(*code, slots);
  if (const std::optional<autodiff::Notes>& notes = reversed.notes) {
    slots.insert(slots.end(), notes->variables.begin(), notes->variables.end());
    slots.insert(slots.end(), notes->logs.begin(), notes->logs.end());
    slots.push_back(notes->demand);
    recorder_ = make_program(original, notes->recorder, "", slots);
    rehearser_ = make_program(original, notes->rehearser, "", slots);
    logs_.emplace(notes->recorder, notes->logs);
    const Program::State& recorder = recorder_->state();
    extent_count_ = recorder.kernel[recorder.arrays.back().memory].layout.span();
    latest_extents_.resize(extent_count_);
  }
  slots = describe(*this, original, reversed.adjoint, std::move(slots));
  if (!code) return;
  program = make_program(original, *code, ".grad", slots, false);
  derivatives_of(program->state()).is_adjoint = true;
}

std::vector<Use> Adjoint::needs(const Invocation& original) const {
  return needs_ ? regions_of(*needs_, original) : std::vector<Use>{};
}

std::optional<std::vector<std::int32_t>> Adjoint::log_extents(const Invocation& original) const {
  // Beyond this, a bound more likely comes from a type than from the loop.
  constexpr std::int64_t most_cells = std::int64_t{1} << 30;
  std::vector<std::int32_t> extents;
  for (const autodiff::Footprint::Use& log : logs_->evaluate(original.slots)) {
    std::int64_t cells = 1;
    for (const ir::Interval range : log.box) {
      if (!range.within({0, most_cells})) return std::nullopt;
      cells *= range.high + 1;
      if (cells > most_cells) return std::nullopt;
      extents.push_back(static_cast<std::int32_t>(range.high + 1));
    }
  }
  return extents.size() == extent_count_ ? std::optional(std::move(extents)) : std::nullopt;
}

void Adjoint::add_notes(Invocation& invocation, std::span<const std::int32_t> extents, Arena& arena) const {
  const Program::State& recorder = invocation.program.state();
  for (const ArrayUse& use : std::span(recorder.arrays).subspan(original_arrays_)) {
    const ir::Memory& memory = recorder.kernel[use.memory];
    Layout layout = memory.layout;
    if (use.is_dynamic) {
      const std::size_t rank = layout.axes.size();
      layout = Layout::row_major(std::vector<std::int64_t>(extents.begin(), extents.begin() + std::ssize(layout.axes)));
      extents = extents.subspan(rank);
    }
    invocation.arrays.push_back(arena.allocate({memory.scalar}, std::move(layout)));
  }
}

Invocation Adjoint::record(const Invocation& original, Arena& arena, std::span<Bits> results, Run run) const {
  bool repeats = run != Run::first;
  if (!recorder_) {
    submit(repeats ? silenced(original) : original, results);
    return {program.value_or(Program()), original.slots, original.arrays};
  }
  // If only the run itself can tell how long the logs must be, guess; and if that was too little, undo it and try
  // again.
  const std::optional<std::vector<std::int32_t>> known = log_extents(original);
  Journal before;
  if (!known) save_writes(original, before, arena);
  std::vector<std::int32_t> extents = known ? *known : (std::scoped_lock(mutex_), latest_extents_);
  for (;; repeats = true) {
    Invocation attempt{run == Run::rehearsal ? rehearser_ : *recorder_, original.slots, original.arrays};
    add_notes(attempt, extents, arena);
    submit(repeats ? silenced(attempt) : attempt, results);
    attempt.program = program.value_or(Program());
    if (known) return attempt;
    std::vector<std::int32_t> needed(extent_count_);
    attempt.arrays.back().copy_to(needed.data());
    {
      const std::scoped_lock lock(mutex_);
      latest_extents_ = needed;
      // What is active tends to spread.
      if (original.program.state().is_unlowered) {
        for (std::int32_t& extent : latest_extents_) extent += std::min(extent / 8, INT32_MAX - extent);
      }
    }
    if (std::ranges::equal(needed, extents, std::less_equal())) return attempt;
    std::ranges::transform(needed, extents, extents.begin(), std::ranges::max);
    before.restore();
    std::ranges::fill(results, 0);
  }
}

void submit_with_twins(Invocation invocation, const DerivedProgram& derived, std::span<const View> originals,
                       Derivative kind, std::span<Bits> results) {
  for (const std::size_t array : derived.twins) invocation.arrays.push_back(derivative(originals[array], kind));
  submit(invocation, results);
}

void launch_adjoint(const Invocation& invocation) {
  const Device& device = invocation.program.state().device;
  const Adjoint& adjoint = Adjoint::of(invocation);
  GapFinder(Derivative::gradient, false).see(invocation, adjoint);
  if (!adjoint.program) return;
  if (!adjoint.takes_notes()) {
    return submit_with_twins({*adjoint.program, invocation.slots, invocation.arrays}, adjoint, invocation.arrays,
                             Derivative::gradient);
  }
  refuse_appending(invocation);
  refuse_in_recording(device.state(), "hold the adjoint of a kernel that overwrites what it reads");
  Arena arena(device);
  Journal before;
  save_writes(invocation, before, arena);
  try {
    submit_with_twins(adjoint.record(invocation, arena, {}, Run::rehearsal), adjoint, invocation.arrays,
                      Derivative::gradient);
  } catch (...) {
    before.restore();
    throw;
  }
  before.restore();
}

bool GapFinder::is_varied(const View& array) const {
  const auto overlaps = [&](const Write& write) { return may_overlap(write.array.state(), array.state()); };
  return has_derivative(array, kind_) || std::ranges::any_of(writes_, overlaps);
}

void GapFinder::see(const Invocation& invocation, const DerivedProgram& derived) {
  for (const DerivedProgram::Gap& gap : derived.gaps) {
    const View& array = invocation.arrays[gap.array];
    const auto is_same = [&](const Write& write) { return same_cells(write.array.state(), array.state()); };
    const auto varies = [&](std::size_t source) { return is_varied(invocation.arrays[source]); };
    if (std::ranges::none_of(writes_, is_same) && std::ranges::any_of(gap.sources, varies)) {
      writes_.push_back({array, invocation.program, &gap});
    }
  }
  for (const DerivedProgram::Gap& read : derived.gaps) {
    for (const Write& write : writes_) {
      if (read.writes || !may_overlap(write.array.state(), invocation.arrays[read.array].state())) continue;
      if (!is_strict_ && write.gap->is_reported.exchange(true)) continue;
      const std::string message = fmt::format(
          "a derivative stops at {} that is written here and read later, because it has no {}; give it one, or use "
          "stop_grad if that is meant",
          describe(write.array), kind_ == Derivative::gradient ? "gradient" : "dual");
      if (is_strict_) throw Error(ErrorKind::assertion, message, write.gap->locations);
      invocation.program.state().device.options().on_warning(message, write.gap->locations);
    }
  }
}

}  // namespace raddle::driver
