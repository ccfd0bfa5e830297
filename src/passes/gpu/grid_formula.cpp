#include "passes/gpu/grid_formula.h"

#include <optional>

namespace raddle::passes {
namespace {

using Code = runtime::Formula::Code;

std::optional<Code> binary_code(Opcode code) {
  if (code == Opcode::add) return Code::add;
  if (code == Opcode::sub) return Code::sub;
  if (code == Opcode::mul) return Code::mul;
  if (code == Opcode::min) return Code::min;
  if (code == Opcode::max) return Code::max;
  if (code == Opcode::shr) return Code::shr;
  return std::nullopt;
}

/// Ignores wrapping: an estimate that is wrong costs only time.
bool append(const ir::Function& function, ir::Value value, int& budget, runtime::Formula& formula) {
  const Scalar type = function.type(value).scalar;
  if (--budget < 0 || !function[value].op || !is_integer(type)) return false;
  const ir::Op& op = function[function[value].op];
  if (op.code == Opcode::constant) {
    formula.steps.push_back({Code::constant, op.immediate});
    return true;
  }
  if (op.code == Opcode::param && bit_width(type) >= 32) {
    formula.steps.push_back({bit_width(type) == 32 ? Code::slot_i32 : Code::slot_i64, op.immediate});
    return true;
  }
  const auto operand = [&](std::uint32_t number) {
    return append(function, function.operand(op, number), budget, formula);
  };
  if (op.code == Opcode::convert) return operand(0);
  const std::optional<Code> code = binary_code(op.code);
  if (!code || !operand(0) || !operand(1)) return false;
  formula.steps.push_back({*code});
  return true;
}

}  // namespace

runtime::Formula grid_formula(const ir::Function& function, ir::Value count) {
  runtime::Formula formula;
  int budget = runtime::Formula::max_steps;
  if (append(function, count, budget, formula)) return formula;
  // A bound from memory may still be known to be small.
  constexpr std::int64_t small = 1 << 16;
  const std::int64_t most = function[count].range.high;
  return most <= small ? runtime::Formula{{{Code::constant, most}}} : runtime::Formula{};
}

}  // namespace raddle::passes
