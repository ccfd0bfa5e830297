#include "driver/facts.h"

#include <algorithm>

#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::driver {
namespace {

/// The widest access that a GPU thread makes. CPU code is the same at any alignment, so it is not compiled for each.
constexpr int useful_alignment = 16;
constexpr int most_short_axes = 2;
/// As long as the rows that `unroll_rows` takes.
constexpr std::int64_t longest_short_axis = 8;
/// Fewer would not repay a compile for each shape.
constexpr std::int64_t fewest_short_rows = 256;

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

ShortExtents short_extents(const View::State& view) {
  ShortExtents extents{};
  if (view.rank() < 2 || view.rank() > std::ssize(extents) || !view.is_plain) return {};
  const auto extent = [&](int axis) { return view.layout.axes[axis].digits[0].extent; };
  int axis = view.rank() - 1;
  for (; axis > 0 && axis >= view.rank() - most_short_axes && extent(axis) <= longest_short_axis; --axis) {
    extents[axis] = static_cast<std::uint8_t>(extent(axis));
  }
  std::int64_t rows = 1;
  for (; axis >= 0 && rows < fewest_short_rows; --axis) rows *= std::min(extent(axis), fewest_short_rows);
  return rows >= fewest_short_rows ? extents : ShortExtents{};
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
  bool has_new_extents = false;
  for (std::size_t i = 0; i < program.arrays.size(); ++i) {
    ir::Memory& memory = kernel.memories[program.arrays[i].memory.index];
    memory.alias_group = facts[i].alias_group;
    memory.contiguous = facts[i].contiguous;
    memory.compact = facts[i].compact;
    memory.max_span = facts[i].max_span;
    memory.alignment = facts[i].aligned ? useful_alignment : 0;
    for (std::size_t axis = 0; axis < facts[i].short_extents.size(); ++axis) {
      if (facts[i].short_extents[axis] == 0) continue;
      memory.layout.axes[axis].digits[0].extent = facts[i].short_extents[axis];
      has_new_extents = true;
    }
  }
  return has_new_extents ? passes::fold_extents(kernel) : std::move(kernel);
}

}  // namespace raddle::driver
