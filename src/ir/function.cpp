#include "ir/function.h"

namespace raddle::ir {

std::optional<std::int64_t> Memory::span_bound() const {
  if (layout.is_static()) return layout.span();
  return max_span > 0 ? std::optional(max_span) : std::nullopt;
}

Values Op::results() const {
  Values all(result_count);
  for (std::uint32_t number = 0; number < result_count; ++number) all[number] = result(number);
  return all;
}

Function Function::without_code() const {
  return {.name = name,
          .fast_math = fast_math,
          .slot_count = slot_count,
          .memories = memories,
          .externals = externals,
          .locations = locations};
}

std::map<std::int64_t, const Op*> Function::routines() const {
  std::map<std::int64_t, const Op*> found;
  for (const OpId id : regions[body.index].ops) {
    if (ops[id.index].code == Opcode::routine) found[ops[id.index].immediate] = &ops[id.index];
  }
  return found;
}

bool Function::holds(const Op& op, Opcode code) const {
  bool found = op.code == code;
  for (const RegionId region : op.owned_regions()) walk(region, [&](const Op& inner) { found |= inner.code == code; });
  return found;
}

std::span<const Value> Function::subscript(const Op& op) const {
  switch (op.code) {
    case Opcode::load:
    case Opcode::address_of:
    case Opcode::prefetch:
      return operands(op);
    case Opcode::store_lanes:
    case Opcode::copy_async:
    case Opcode::tile_load:
      return operands(op).subspan(2);
    case Opcode::tile_store:
      return operands(op).subspan(3);
    case Opcode::atomic:
      return operands(op).subspan(info(op.combiner).operand_count - 1);
    default:
      return operands(op).subspan(1);
  }
}

}  // namespace raddle::ir
