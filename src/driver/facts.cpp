#include "driver/facts.h"

#include <algorithm>

#include "passes/effects.h"

namespace raddle::driver {
namespace {

/// The widest access that a GPU thread makes. CPU code is the same at any alignment, so it is not compiled for each.
constexpr int useful_alignment = 16;

}  // namespace

void find_uses(Program::State& program) {
  const ir::Function& kernel = program.kernel;
  std::vector<bool> written(kernel.memories.size());
  std::vector<bool> scattered_to(kernel.memories.size());
  std::vector<bool> from_memory(kernel.values.size());
  const auto any_from_memory = [&](std::span<const ir::Value> values) {
    return std::ranges::any_of(values, [&](ir::Value value) { return from_memory[value.index]; });
  };
  kernel.walk(ir::Function::body, [&](const ir::Op& op) {
    if (passes::writes_memory(op)) written[op.memory.index] = true;
    if (op.result_count == 1) from_memory[op.first_result] = op.memory || any_from_memory(kernel.operands(op));
    if (op.code == Opcode::atomic && any_from_memory(kernel.subscript(op))) scattered_to[op.memory.index] = true;
  });
  for (ArrayUse& array : program.arrays) {
    array.written = written[array.memory.index];
    array.is_scattered_to = array.is_dynamic && scattered_to[array.memory.index];
  }
}

void find_facts(std::span<const View::State* const> views, std::size_t first, std::span<Facts> facts) {
  for (std::size_t i = first; i < views.size(); ++i) {
    const View::State& view = *views[i];
    const bool is_contiguous = view.contiguous && view.low != view.high;  // Compiled code then counts on a cell.
    facts[i] = {static_cast<std::uint32_t>(i), is_contiguous, view.compact, view.address % useful_alignment == 0};
    for (std::size_t j = 0; j < i; ++j) {
      if (!may_overlap(view, *views[j])) continue;
      const auto [kept, dropped] = std::minmax({facts[i].alias_group, facts[j].alias_group});
      for (Facts& other : facts.first(i + 1)) {
        if (other.alias_group == dropped) other.alias_group = kept;
      }
    }
  }
}

std::int32_t size_class(const View::State& view) {
  const auto span = static_cast<std::int64_t>(view.high - view.low) / byte_size(view.element.scalar);
  for (const std::int32_t bound : {1 << 10, 1 << 12, 1 << 16, 1 << 18, 1 << 19, 1 << 20, 1 << 21, 1 << 22}) {
    if (view.contiguous && span <= bound) return bound;
  }
  return 0;
}

ir::Function specialise(const Program::State& program, std::span<const Facts> facts) {
  return with_facts(program.kernel, program, facts);
}

ir::Function with_facts(ir::Function kernel, const Program::State& program, std::span<const Facts> facts) {
  // What is not an array is a result, which overlaps nothing.
  auto unused_group = static_cast<std::uint32_t>(program.arrays.size());
  for (ir::Memory& memory : kernel.memories) {
    if (memory.space == ir::Space::argument) memory.alias_group = unused_group++;
  }
  for (std::size_t i = 0; i < program.arrays.size(); ++i) {
    ir::Memory& memory = kernel.memories[program.arrays[i].memory.index];
    memory.alias_group = facts[i].alias_group;
    memory.contiguous = facts[i].contiguous;
    memory.compact = facts[i].compact;
    memory.max_span = facts[i].max_span;
    memory.alignment = facts[i].aligned ? useful_alignment : 0;
  }
  return kernel;
}

}  // namespace raddle::driver
