#include "autodiff/footprint.h"

#include <algorithm>
#include <unordered_map>

#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::autodiff {

using namespace ir;

/// Copies out the integer ops that subscripts depend on.
class Footprint::Slicer {
 public:
  Slicer(const Function& function, std::vector<Step>& steps) : function_(function), steps_(steps) {
    function.walk(Function::body, [&](const Op& op) {
      const std::uint32_t axes = op.code == Opcode::parallel ? op.operand_count / 2 : op.code == Opcode::for_ ? 1 : 0;
      for (std::uint32_t axis = 0; axis < axes; ++axis) {
        bounds_[function[op.regions[0]].arguments[axis].index] = {function.operand(op, 2 * axis),
                                                                  function.operand(op, (2 * axis) + 1)};
      }
    });
  }

  std::uint32_t step_for(Value value, int depth = 0) {
    if (const auto known = numbers_.find(value.index); known != numbers_.end()) return known->second;
    Step step{.type = function_.type(value).scalar, .bound = function_[value].range};
    constexpr int max_depth = 200;
    const auto [code, operands] = depth < max_depth ? definition(value) : Definition{};
    step.code = code;
    for (std::size_t k = 0; k < 2 && operands[k]; ++k) step.operands[k] = step_for(operands[k], depth + 1);
    if (code == Opcode::param) step.operands[0] = function_[function_[value].op].immediate;
    steps_.push_back(step);
    return numbers_[value.index] = steps_.size() - 1;
  }

 private:
  struct Definition {
    Opcode code = Opcode::constant;  ///< Then all that is known is its static range.
    std::array<Value, 2> operands;
  };

  [[nodiscard]] Definition definition(Value value) const {
    if (bounds_.contains(value.index)) return {Opcode::for_, bounds_.at(value.index)};
    if (!function_[value].op || !is_integer(function_.type(value).scalar)) return {};
    const Op& op = function_[function_[value].op];
    const std::span<const Value> operands = function_.operands(op);
    if (op.code == Opcode::param) return {op.code, {}};
    if (op.code == Opcode::select) return {op.code, {operands[1], operands[2]}};
    if (op.code == Opcode::if_) {
      const auto yield = [&](int side) { return function_[op.regions[side]].yields[value.index - op.first_result]; };
      return {Opcode::select, {yield(0), yield(1)}};
    }
    const bool is_integer_op = info(op.code).is(OpInfo::elementwise) ||
                               (op.code == Opcode::convert && is_integer(function_.type(operands[0]).scalar));
    return is_integer_op ? Definition{op.code, {operands.front(), operands.back()}} : Definition{};
  }

  const Function& function_;
  std::vector<Step>& steps_;
  std::unordered_map<std::uint32_t, std::array<Value, 2>> bounds_;
  std::unordered_map<std::uint32_t, std::uint32_t> numbers_;
};

Footprint::Footprint(const Function& kernel, std::span<const Slot> arrays) {
  const Function function = passes::promote_locals(kernel);
  Slicer slicer(function, steps_);
  function.walk(Function::body, [&](const Op& op) {
    if (!passes::touches_memory(op) || function[op.memory].space != Space::argument) return;
    const auto array = std::ranges::find(arrays, function[op.memory].slot);
    if (array == arrays.end()) return;
    const std::span<const Value> subscript = function.subscript(op);
    auto& axes = subscripts_[{array - arrays.begin(), passes::writes_memory(op)}];
    axes.resize(subscript.size());
    // The other ops reach cells beyond the one that they name.
    const bool is_exact = op.code == Opcode::load || op.code == Opcode::store || op.code == Opcode::atomic;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (!is_exact) steps_.emplace_back();
      axes[axis].insert(is_exact ? slicer.step_for(subscript[axis]) : steps_.size() - 1);
    }
  });
}

std::vector<Footprint::Use> Footprint::evaluate(std::span<const Bits> slots) const {
  std::vector<Interval> ranges;
  ranges.reserve(steps_.size());
  const auto range_of = [&](const Step& step) {
    if (step.code == Opcode::constant) return step.bound;
    if (step.code == Opcode::param) {
      return Interval::of_constant(step.type, read_bits(step.type, &slots[step.operands[0]]));
    }
    const std::array operands{ranges[step.operands[0]], ranges[step.operands[1]]};
    const auto [a, b] = operands;
    if (step.code == Opcode::for_) return Interval{a.low, b.high > a.low ? b.high - 1 : a.low};
    if (step.code == Opcode::select) return a.join(b);
    return step.code == Opcode::convert ? a.wrapped_to(step.type) : infer_range(step.code, step.type, operands);
  };
  for (const Step& step : steps_) ranges.push_back(range_of(step));

  std::vector<Use> uses;
  uses.reserve(subscripts_.size());
  for (const auto& [key, axes] : subscripts_) {
    Use& use = uses.emplace_back(Use{key.first, key.second, Box(axes.size())});
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      use.box[axis] = ranges[*axes[axis].begin()];
      for (const std::uint32_t step : axes[axis]) use.box[axis] = use.box[axis].join(ranges[step]);
    }
  }
  return uses;
}

}  // namespace raddle::autodiff
