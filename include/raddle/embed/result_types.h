// The types that `lang` will give, worked out while C++ compiles. Where `lang` would raise, any type serves.
#pragma once

#include <initializer_list>

#include "raddle/core/opcode.h"
#include "raddle/core/types.h"

namespace raddle::embed {

/// After promotion and broadcasting.
constexpr ValueType common(std::initializer_list<ValueType> operands) {
  ValueType result{Scalar::u1, {}};
  for (const ValueType& operand : operands) {
    result = {promote(result.scalar, operand.scalar), operand.shape.rank > 0 ? operand.shape : result.shape};
  }
  return result;
}

constexpr ValueType as_number(ValueType type) {
  return {type.scalar == Scalar::u1 ? Scalar::i32 : type.scalar, type.shape};
}
constexpr ValueType as_real(ValueType type) { return {is_float(type.scalar) ? type.scalar : Scalar::f32, type.shape}; }
/// A complex type as the type of its parts.
constexpr ValueType as_part(ValueType type) { return {type.scalar, type.shape.is_complex ? Shape{} : type.shape}; }
constexpr ValueType as_truth(ValueType type) { return {Scalar::u1, as_part(type).shape}; }
constexpr ValueType reshaped(ValueType type, Shape shape = {}) { return {type.scalar, shape}; }

constexpr ValueType result_of(Opcode code, std::initializer_list<ValueType> operands) {
  const ValueType all = common(operands);
  const ValueType left{operands.begin()->scalar, all.shape};
  switch (code) {
    using enum Opcode;
    case eq:
    case ne:
    case lt:
    case le:
      return as_truth(all);
    case min:
    case max:
    case bit_not:
    case bit_and:
    case bit_or:
    case bit_xor:
      return all;
    case shl:
    case shr:
      return as_number(left);
    case pow:
      return as_number(is_float((operands.end() - 1)->scalar) ? all : left);
    case abs:
      return as_number(as_part(all));
    case neg:
    case add:
    case sub:
    case mul:
    case div:
    case rem:
    case floor_div:
    case floor_mod:
    case popcount:
    case clz:
    case ctz:
    case reverse:
      return as_number(all);
    default:
      return as_real(all);
  }
}

constexpr ValueType product_of(ValueType a, ValueType b) {
  const int rows = a.shape.rank == 2 ? a.shape.rows : 1;
  const int rank = a.shape.rank + b.shape.rank - 2;
  const Shape shape = rank == 2   ? Shape::matrix(rows, b.shape.columns)
                      : rank == 1 ? Shape::vector(rows * b.shape.columns)
                                  : Shape{};
  return reshaped(as_number(common({a, b})), shape);
}

}  // namespace raddle::embed
