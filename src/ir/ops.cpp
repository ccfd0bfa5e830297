#include "ir/ops.h"

namespace raddle {

std::string_view name(Opcode code) { return ir::info(code).name; }

namespace ir {
namespace {

using enum OpInfo::Trait;

constexpr std::string_view text_name(std::string_view identifier) {
  return identifier.ends_with('_') ? identifier.substr(0, identifier.size() - 1) : identifier;
}

constexpr OpInfo table[] = {
#define RADDLE_ELEMENTWISE(name, operands, domain, traits, cost, ...) \
  {#name, operands, Domain::domain, Effect::pure, elementwise | (traits), cost},
#define RADDLE_OP(name, effect, attributes, cost) {text_name(#name), 0, Domain::any, Effect::effect, attributes, cost},
#include "raddle/core/ops.def"
};

}  // namespace

std::span<const OpInfo> op_table() { return table; }

std::optional<Opcode> find_opcode(std::string_view name) {
  for (const OpInfo& row : table) {
    if (row.name == name) return static_cast<Opcode>(&row - table);
  }
  return std::nullopt;
}

bool admits(Domain domain, Scalar type) {
  switch (domain) {
    case Domain::number:
      return type != Scalar::u1;
    case Domain::integer:
      return is_integer(type);
    case Domain::bits:
      return !is_float(type);
    case Domain::real:
      return is_float(type);
    case Domain::any:
      break;
  }
  return true;
}

bool is_lanewise(Opcode code) {
  return info(code).is(elementwise) || code == Opcode::select || code == Opcode::convert || code == Opcode::bit_cast;
}

bool is_combiner(Opcode code) {
  using enum Opcode;
  return code == add || code == mul || code == min || code == max || code == bit_and || code == bit_or ||
         code == bit_xor;
}

}  // namespace ir
}  // namespace raddle
