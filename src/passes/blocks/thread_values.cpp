#include "passes/blocks/thread_values.h"

namespace raddle::passes {

using namespace ir;

const std::optional<ThreadValues::Column>& ThreadValues::find(Value value, int depth) {
  constexpr int max_depth = 32;
  if (const auto found = known_.find(value.index); found != known_.end()) return found->second;
  const OpId op = function_[value].op;
  std::optional<Column> column = op && depth < max_depth ? compute(function_[op], depth) : std::nullopt;
  return known_[value.index] = std::move(column);
}

std::optional<ThreadValues::Column> ThreadValues::compute(const Op& op, int depth) {
  if (op.code == Opcode::constant) return Column(threads_, op.immediate);
  if (!is_lanewise(op.code)) return std::nullopt;
  std::vector<const Column*> operands;
  for (const Value operand : function_.operands(op)) {
    const std::optional<Column>& column = find(operand, depth + 1);
    if (!column) return std::nullopt;
    operands.push_back(&*column);
  }
  const Scalar from = function_.type(function_.operand(op, 0)).scalar;
  const Scalar to = function_.type(op.result()).scalar;
  Column results(threads_);
  for (std::size_t thread = 0; thread < threads_; ++thread) {
    std::array<Bits, 3> bits{};
    for (std::size_t k = 0; k < operands.size(); ++k) bits[k] = (*operands[k])[thread];
    results[thread] = op.code == Opcode::select     ? bits[bits[0] != 0 ? 1 : 2]
                      : op.code == Opcode::convert  ? evaluate_convert(from, to, bits[0])
                      : op.code == Opcode::bit_cast ? evaluate_bit_cast(to, bits[0])
                                                    : evaluate(op.code, from, std::span(bits).first(operands.size()));
  }
  return results;
}

}  // namespace raddle::passes
