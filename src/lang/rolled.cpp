#include "lang/rolled.h"

#include <algorithm>
#include <utility>

#include "lang/context.h"

namespace raddle::lang {
namespace {

/// Bounds our own recursion.
constexpr int deepest_recipe = 200;

ir::Builder& builder() { return Context::current().builder; }

bool may_overlap(ir::MemoryId a, ir::MemoryId b) {
  const ir::Function& function = builder().function();
  return a == b || (function[a].space == ir::Space::argument && function[b].space == ir::Space::argument);
}

}  // namespace

std::optional<Rolled::Grid> Rolled::grid_of(const ir::Values& values) {
  const ir::Function& function = builder().function();
  std::vector<std::int64_t> offsets;
  for (const ir::Value value : values) {
    const std::optional<Bits> bits = function.constant(value);
    if (!bits || function.type(value) != Scalar::i32) return std::nullopt;
    offsets.push_back(static_cast<std::int64_t>(*bits - function.constant(values[0]).value_or(0)));
  }
  Grid grid{.width = 1, .along = offsets[1]};
  while (grid.width < std::ssize(offsets) && offsets[grid.width] == grid.width * grid.along) ++grid.width;
  grid.down = grid.width < std::ssize(offsets) ? offsets[grid.width] : 0;
  for (std::int64_t k = 0; k < std::ssize(offsets); ++k) {
    if (offsets[k] != (k % grid.width * grid.along) + (k / grid.width * grid.down)) return std::nullopt;
  }
  return grid;
}

std::optional<Rolled> Rolled::of(const ir::Values& values) {
  Rolled rolled;
  if (std::ssize(values) <= most_unrolled || !rolled.add(values, 0) || !rolled.is_current()) return std::nullopt;
  return rolled;
}

std::optional<std::size_t> Rolled::add(const ir::Values& values, int depth) {
  for (auto [known, end] = by_last_value_.equal_range(values.back().index); known != end; ++known) {
    if (steps_[known->second].values == values) return known->second;
  }
  const bool is_uniform = std::ranges::count(values, values[0]) == std::ssize(values);
  Step step{.values = values, .grid = is_uniform ? std::nullopt : grid_of(values)};
  if (!is_uniform && !step.grid) {
    const ir::Function& function = builder().function();
    if (!function[values[0]].op || depth > deepest_recipe) return std::nullopt;
    const ir::Op& model = step.op.emplace(function[function[values[0]].op]);
    if (model.code != Opcode::load && !ir::is_lanewise(model.code)) return std::nullopt;

    std::vector<ir::Values> columns(model.operand_count);
    for (const ir::Value value : values) {
      const ir::Op* op = function.match(value, model.code);
      if (op == nullptr || op->memory != model.memory || function.type(value) != function.type(values[0])) {
        return std::nullopt;
      }
      // In a loop entered since, a write that is yet to be traced could run first.
      if (op->memory && function[value].region != builder().region_at(builder().depth())) return std::nullopt;
      for (std::uint32_t k = 0; k < model.operand_count; ++k) columns[k].push_back(function.operand(*op, k));
    }
    for (const ir::Values& column : columns) {
      const std::optional<std::size_t> operand = add(column, depth + 1);
      if (!operand) return std::nullopt;
      step.operands.push_back(*operand);
    }
  }
  by_last_value_.emplace(values.back().index, steps_.size());
  steps_.push_back(std::move(step));
  return steps_.size() - 1;
}

bool Rolled::is_current() const {
  const ir::Function& function = builder().function();
  for (const Step& step : steps_) {
    if (!step.op || !step.op->memory) continue;
    const ir::Value earliest = std::ranges::min(step.values, {}, [](ir::Value value) { return value.index; });
    const ir::Space space = function[step.op->memory].space;
    // Past a barrier, another thread may already have made a write that is yet to be traced.
    const bool is_shared =
        space == ir::Space::argument || (space != ir::Space::local && Context::current().parallel_loop() != nullptr);
    for (const ir::Op& later : std::span(function.ops).subspan(function[earliest].op.index)) {
      const ir::Effect effect = ir::info(later.code).effect;
      if (effect == ir::Effect::orders && is_shared) return false;
      if (later.memory && effect != ir::Effect::reads && may_overlap(later.memory, step.op->memory)) return false;
    }
  }
  return true;
}

ir::Value Rolled::at(ir::Value number) const {
  ir::Builder& out = builder();
  ir::Values built;
  for (const Step& step : steps_) {
    ir::Values operands;
    for (const std::size_t operand : step.operands) operands.push_back(built[operand]);
    const ir::Value first = step.values[0];
    if (step.grid) {
      const auto [width, along, down] = *step.grid;
      const ir::Value across = out.apply(Opcode::mul, out.apply(Opcode::rem, number, width), along);
      const ir::Value below = out.apply(Opcode::mul, out.apply(Opcode::div, number, width), down);
      built.push_back(out.apply(Opcode::add, {out.apply(Opcode::add, {across, below}), first}));
    } else if (!step.op) {
      built.push_back(first);
    } else if (step.op->memory) {
      built.push_back(out.load(step.op->memory, operands));
    } else {
      built.push_back(out.pure(step.op->code, out.type(first), operands));
    }
  }
  return built.back();
}

bool Rolled::survives_stores(ir::MemoryId memory, const ir::Values& cell, const ir::Values& numbers) const {
  return std::ranges::all_of(steps_, [&](const Step& step) {
    if (!step.op || !step.op->memory || !may_overlap(step.op->memory, memory)) return true;
    if (step.op->memory != memory) return false;
    if (steps_[step.operands.back()].values != numbers) return false;
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      const Step& index = steps_[step.operands[axis]];
      if (index.op || index.grid || index.values[0] != cell[axis]) return false;
    }
    return true;
  });
}

}  // namespace raddle::lang
