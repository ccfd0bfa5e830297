#include "driver/invocation.h"

#include <algorithm>
#include <mutex>

#include "driver/derivatives_state.h"
#include "driver/facts.h"
#include "driver/program_state.h"
#include "driver/virtual_views.h"
#include "ir/rewriter.h"

namespace raddle::driver {

using autodiff::Slot;

namespace {

class Silencer : public ir::Rewriter {
 public:
  Silencer(const ir::Function& kernel, Slot log) : Rewriter(kernel), log_(log) {}

 private:
  void rewrite(const ir::Op& op) override {
    if (!op.memory || source[op.memory].space != ir::Space::argument || source[op.memory].slot != log_) return copy(op);
    for (const ir::Value result : op.results()) bind(result, out.constant(source.type(result), 0));
  }

  Slot log_;
};

}  // namespace

Derivatives& derivatives_of(Program::State& program) {
  const std::scoped_lock lock(program.compile_mutex);
  if (!program.derivatives) program.derivatives = std::make_shared<Derivatives>();
  return *program.derivatives;
}

std::vector<Slot> array_slots(const Program::State& program) {
  std::vector<Slot> slots;
  slots.reserve(program.arrays.size());
  for (const ArrayUse& use : program.arrays) slots.push_back(program.kernel[use.memory].slot);
  return slots;
}

Program make_program(const Program::State& original, ir::Function code, std::string_view suffix,
                     const std::vector<Slot>& slots, bool has_effects) {
  auto program = std::make_shared<Program::State>(original.device);
  program->kernel = std::move(code);
  program->kernel.name += suffix;
  const std::vector<ir::Memory>& memories = program->kernel.memories;
  for (const Slot slot : slots) {
    const auto memory = std::ranges::find_if(
        memories, [&](const ir::Memory& one) { return one.space == ir::Space::argument && one.slot == slot; });
    program->arrays.push_back(
        {.memory = {static_cast<std::uint32_t>(memory - memories.begin())}, .is_dynamic = !memory->layout.is_static()});
  }
  find_uses(*program);
  program->is_unlowered = original.is_unlowered;
  program->virtual_use = original.virtual_use;
  if (has_effects) {
    program->reports = original.reports;
    program->log_slot = original.log_slot;
    program->result_slot = original.result_slot;
    program->result_bytes = original.result_bytes;
  }
  return Program(std::move(program));
}

std::vector<Use> regions_of(const autodiff::Footprint& footprint, const Invocation& invocation) {
  std::vector<Use> uses;
  for (auto& [array, writes, box] : footprint.evaluate(invocation.slots)) {
    Region region(invocation.arrays[array], std::move(box));
    if (region.is_empty()) continue;
    const bool changes = writes && !is_inert(region.whole());
    for (Region& stored : region.stored()) uses.push_back({std::move(stored), changes});
  }
  return uses;
}

std::vector<Use> uses_of(const Invocation& invocation) {
  Program::State& program = invocation.program.state();
  Derivatives& derivatives = derivatives_of(program);
  const std::scoped_lock lock(derivatives.mutex);
  if (!derivatives.footprint) derivatives.footprint.emplace(program.kernel, array_slots(program));
  return regions_of(*derivatives.footprint, invocation);
}

Invocation silenced(Invocation invocation) {
  Program::State& program = invocation.program.state();
  if (!program.reports) return invocation;
  Derivatives& derivatives = derivatives_of(program);
  const std::scoped_lock lock(derivatives.mutex);
  if (!derivatives.silent) {
    derivatives.silent =
        make_program(program, Silencer(program.kernel, program.log_slot).run(), "", array_slots(program));
    derivatives.silent->state().reports = false;
  }
  return {*derivatives.silent, std::move(invocation.slots), std::move(invocation.arrays)};
}

void save_writes(const Invocation& invocation, Journal& journal, Arena& arena) {
  for (const auto& [region, writes] : uses_of(invocation)) {
    if (writes) journal.save(region.part(), arena);
  }
}

}  // namespace raddle::driver
