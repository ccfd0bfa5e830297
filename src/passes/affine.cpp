#include "passes/affine.h"

#include "passes/loops.h"

namespace raddle::passes {
namespace {

using namespace ir;

constexpr int max_depth = 5;

void expand(const Function& function, Value value, std::uint64_t scale, int depth, Affine& sum) {
  if (const std::optional<Bits> bits = function.constant(value)) {
    sum.constant += *bits * scale;
    return;
  }
  if (!function[value].op || depth == max_depth) return sum.add(value, scale);
  const Op& op = function[function[value].op];
  const auto operand = [&](std::uint32_t number, std::uint64_t factor) {
    expand(function, function.operand(op, number), scale * factor, depth + 1, sum);
  };
  const std::optional<Bits> right = op.operand_count == 2 ? function.constant(function.operand(op, 1)) : std::nullopt;
  constexpr std::uint64_t minus_one = -1;
  if (op.code == Opcode::add || op.code == Opcode::sub) {
    operand(0, 1);
    operand(1, op.code == Opcode::add ? 1 : minus_one);
  } else if (op.code == Opcode::neg) {
    operand(0, minus_one);
  } else if (op.code == Opcode::mul && right) {
    operand(0, *right);
  } else if (op.code == Opcode::shl && right) {
    operand(0, std::uint64_t{1} << (*right % bit_width(function.type(value).scalar)));
  } else {
    sum.add(value, scale);
  }
}

}  // namespace

Affine Affine::of(const Function& function, Value value) {
  Affine sum;
  expand(function, value, 1, 0, sum);
  return sum;
}

void Affine::add(Value value, std::uint64_t coefficient) {
  for (Term& term : terms) {
    if (term.value == value) {
      term.coefficient += coefficient;
      return;
    }
  }
  terms.push_back({value, coefficient});
}

std::optional<std::uint64_t> Affine::step_along(const Function& function, Value index) const {
  std::uint64_t step = 0;
  for (const auto& [value, coefficient] : terms) {
    if (value == index) {
      step = coefficient;
    } else if (is_inside(function, value, function[index].region)) {
      return std::nullopt;
    }
  }
  return step;
}

Value Affine::emit(Builder& out, Type type, const ValueMap& map) const {
  Value sum = out.integer(type, 0);
  for (const auto& [value, coefficient] : terms) {
    sum = out.apply(Opcode::add, {sum, out.apply(Opcode::mul, map(value), static_cast<std::int64_t>(coefficient))});
  }
  return out.apply(Opcode::add, sum, static_cast<std::int64_t>(constant));
}

bool is_index(const Function& function, Value term, Value index) {
  const Op* conversion = function.match(term, Opcode::convert);
  return (conversion != nullptr ? function.operand(*conversion, 0) : term) == index;
}

std::int64_t step_of(const Function& function, Value offset, Value index) {
  Affine sum;
  for (const auto& [value, coefficient] : Affine::of(function, offset).terms)
    sum.add(is_index(function, value, index) ? index : value, coefficient);
  return static_cast<std::int32_t>(sum.step_along(function, index).value_or(0));
}

}  // namespace raddle::passes
