#include "ir/function.h"

namespace raddle::ir {

Values Op::results() const {
  Values all(result_count);
  for (std::uint32_t number = 0; number < result_count; ++number) all[number] = result(number);
  return all;
}

Function Function::without_code() const {
  return {.name = name, .fast_math = fast_math, .slot_count = slot_count, .memories = memories, .locations = locations};
}

std::span<const Value> Function::subscript(const Op& op) const {
  switch (op.code) {
    case Opcode::load:
      return operands(op);
    case Opcode::store_lanes:
      return operands(op).subspan(2);
    default:
      return operands(op).subspan(1);
  }
}

}  // namespace raddle::ir
