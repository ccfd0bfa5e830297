#include "driver/unlowered.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "driver/annex.h"
#include "driver/derivatives_state.h"
#include "driver/quantised_part.h"
#include "driver/sparse_tree.h"
#include "driver/virtual_views.h"
#include "passes/lower_quantised.h"
#include "runtime/cpu/stack.h"

namespace raddle::driver {
namespace {

using autodiff::Slot;

/// A quantised view holds the programs that capture it.
View without_programs(const View& view) {
  if (!view.state().quantised) return view;
  auto bare = std::make_shared<View::State>(view.state());
  bare->quantised = std::make_shared<const QuantisedPart>(bare->quantised->components);
  return View(std::move(bare));
}

autodiff::StandIns find_stand_ins(const Program::State& program, std::span<const View> arrays) {
  autodiff::StandIns stand_ins;
  for (std::size_t number = 0; number < arrays.size(); ++number) {
    if (!arrays[number].is_virtual()) continue;
    stand_ins.by_slot[program.kernel[program.arrays[number].memory].slot] = stand_in_of(arrays[number]);
  }
  return stand_ins;
}

/// Its arrays are the invocation's real ones, and then its captures.
class Lowering {
 public:
  explicit Lowering(const Invocation& invocation)
      : original_(invocation.program.state()),
        kernel_(original_.kernel),
        builder_(kernel_),
        context_(builder_, {.device = original_.device.capabilities()}) {
    SparseCaptures::Views sparse;
    for (std::size_t number = 0; const View& view : invocation.arrays) {
      const ArrayUse& use = original_.arrays[number++];
      const ir::MemoryId memory = use.memory;
      // A twin starts with its original's layout, and a quantised field's has no strides.
      if (!use.is_dynamic) kernel_.memories[memory.index].layout = view.layout();
      if (!view.is_virtual()) slots_.push_back(kernel_[memory].slot);
      if (view.is_sparse())
        sparse.emplace_back(view, lang::ArrayRef(memory, view.element_type(), view.rank(), Scalar::i32));
    }
    sparse_ = SparseCaptures(std::move(sparse));
    for (std::size_t number = 0; const View& view : invocation.arrays) {
      const ir::MemoryId memory = original_.arrays[number++].memory;
      if (view.state().quantised) add_quantised(*view.state().quantised, memory);
    }
  }

  Program finish() {
    if (quantised_.word_loop || !quantised_.components.empty()) kernel_ = passes::lower_quantised(kernel_, quantised_);
    sparse_.lower(context_, [&](const View& array, const lang::ArrayRef& reference) {
      captures_.emplace_back(array, reference.memory());
    });
    for (const auto& [view, memory] : captures_) slots_.push_back(kernel_[memory].slot);
    Program lowered = make_program(original_, kernel_, "", slots_);
    Program::State& program = lowered.state();
    program.is_unlowered = false;
    program.random_slot = original_.random_slot;
    for (const auto& [view, memory] : captures_) program.captures.push_back(view);
    program.initial_slots.resize(kernel_.slot_count);
    if (const std::optional<lang::Reports>& reports = context_.reports()) {
      const auto [log, first_number] = program.device.state().log.add(reports->messages);
      program.initial_slots[reports->log_slot] = log;
      program.initial_slots[reports->first_number_slot] = first_number;
      program.reports = true;
    }
    return lowered;
  }

 private:
  void add_quantised(const QuantisedPart& part, ir::MemoryId memory) {
    if (part.components.empty()) quantised_.word_loop = memory;
    for (const auto& [words, packing, member, cells] : part.components) {
      quantised_.components[memory.index].push_back({add_words(words), words.is_sparse(), packing, member, cells});
    }
  }

  ir::MemoryId add_words(const View& words) {
    if (words.is_sparse()) return sparse_.add(words, context_).memory();
    for (const auto& [known, memory] : captures_) {
      if (same_cells(known.state(), words.state())) return memory;
    }
    return captures_.emplace_back(words, context_.add_field(words.element_type(), words.layout()).memory()).second;
  }

  const Program::State& original_;
  ir::Function kernel_;
  ir::Builder builder_;
  lang::Context context_;
  SparseCaptures sparse_;
  passes::QuantisedFields quantised_;
  std::vector<Slot> slots_;
  std::vector<std::pair<View, ir::MemoryId>> captures_;
};

}  // namespace

Program make_unlowered(const Program::State& lowered, Traced traced) {
  std::set<std::uint32_t> used;
  traced.kernel.walk(ir::Function::body, [&](const ir::Op& op) { used.insert(op.memory.index); });
  std::vector<View> captures;
  std::vector<Slot> slots;
  for (const auto& [view, memory] : traced.captures) {
    if (!used.contains(memory.index)) continue;
    captures.push_back(without_programs(view));
    slots.push_back(traced.kernel[memory].slot);
  }
  for (const ArrayUse& use : std::span(lowered.arrays).subspan(lowered.captures.size())) {
    slots.push_back(traced.kernel[use.memory].slot);
  }
  Program unlowered = make_program(lowered, std::move(traced.kernel), "", slots);
  Program::State& program = unlowered.state();
  program.is_unlowered = true;
  program.reports = traced.reports;
  program.random_slot = lowered.random_slot;
  program.captures = std::move(captures);

  const autodiff::StandIns stand_ins = find_stand_ins(program, program.captures);
  std::set<std::size_t> deactivated;
  program.kernel.walk(ir::Function::body, [&](const ir::Op& op) {
    if (!stand_ins.deactivates(program.kernel, op)) return;
    deactivated.insert(std::ranges::find(slots, program.kernel[op.memory].slot) - slots.begin());
  });
  program.deactivated.assign(deactivated.begin(), deactivated.end());
  return unlowered;
}

void disown_trees(const Program& program) {
  const std::optional<Program>& unlowered = program.state().unlowered;
  if (!unlowered) return;
  for (View& view : unlowered->state().captures) view = View(std::make_shared<View::State>(unowned(view.state())));
}

autodiff::StandIns stand_ins_of(const Invocation& invocation) {
  return find_stand_ins(invocation.program.state(), invocation.arrays);
}

// A program's virtual arrays are captured, or are the derivatives of those, so they are the same at every launch.
Invocation lowered(const Invocation& invocation) {
  Derivatives& derivatives = derivatives_of(invocation.program.state());
  const std::scoped_lock lock(derivatives.mutex);
  if (!derivatives.lowered) {
    runtime::cpu::with_stack(ample_stack, [&] {
      const runtime::ForkDelay delay;
      derivatives.lowered = Lowering(invocation).finish();
    });
  }
  const Program program = derivatives.lowered.value_or(Program());
  Invocation real{program, program.state().initial_slots};
  std::ranges::copy(invocation.slots, real.slots.begin());
  std::ranges::remove_copy_if(invocation.arrays, std::back_inserter(real.arrays), &View::is_virtual);
  std::ranges::copy(program.state().captures, std::back_inserter(real.arrays));
  return real;
}

bool drops_gradients(const Program::State& lowered) {
  if (!lowered.unlowered) return false;
  const Program::State& program = lowered.unlowered->state();
  const auto has_gradient = [&](std::size_t level) {
    return has_derivative(program.captures[level], Derivative::gradient);
  };
  return program.purpose != Purpose::snapshot && std::ranges::any_of(program.deactivated, has_gradient) &&
         !is_on_tape(program.device);
}

Invocation dropping_gradients(Invocation invocation) {
  Program::State& original = invocation.program.state();
  std::vector<Slot> slots = array_slots(original);
  autodiff::Arrays arrays;
  for (const std::size_t level : original.deactivated) {
    if (has_derivative(invocation.arrays[level], Derivative::gradient)) arrays.differentiable.insert(slots[level]);
  }
  Derivatives& derivatives = derivatives_of(original);
  const std::scoped_lock lock(derivatives.mutex);
  // Gradients are only ever added, so only the latest can serve.
  if (derivatives.deactivators.empty() || derivatives.deactivators.back().first != arrays.differentiable) {
    arrays.stand_ins = stand_ins_of(invocation);
    std::vector<autodiff::Twin> twins;
    ir::Function code = autodiff::deactivate_twins(original.kernel, arrays, twins);
    DerivedProgram& derived =
        derivatives.deactivators.emplace_back(std::piecewise_construct, std::tie(arrays.differentiable), std::tuple())
            .second;
    for (const autodiff::Twin& twin : twins) {
      derived.twins.push_back(std::ranges::find(slots, twin.original) - slots.begin());
      slots.push_back(twin.slot);
    }
    derived.program = make_program(original, std::move(code), "", slots);
    derived.program->state().random_slot = original.random_slot;
    derived.program->state().purpose = original.purpose;
  }
  const DerivedProgram& derived = derivatives.deactivators.back().second;
  for (const std::size_t level : derived.twins) {
    invocation.arrays.push_back(derivative(invocation.arrays[level], Derivative::gradient));
  }
  return {derived.program.value_or(Program()), std::move(invocation.slots), std::move(invocation.arrays)};
}

Errand errand_of(const Invocation& invocation, const GapFinder& gaps, Derivative kind) {
  const Program::State& program = invocation.program.state();
  if (program.purpose != Purpose::host) return Errand::none;
  bool writes = false;
  bool has_varied_source = false;
  for (std::size_t number = 0; const View& array : invocation.arrays) {
    const bool is_written = program.arrays[number++].written;
    if (is_inert(array) || is_gradient(array)) continue;
    writes |= is_written && (array.is_virtual() || has_derivative(array, kind));
    has_varied_source |= !is_written && gaps.is_varied(array);
  }
  return !writes ? Errand::read : has_varied_source ? Errand::none : Errand::write_constants;
}

}  // namespace raddle::driver
