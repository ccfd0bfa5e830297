// Typed values of the kernel being traced, and the operations on them. Both front ends are thin layers over this, so
// promotion, broadcasting and their error messages live here alone.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "raddle/core/error.h"
#include "raddle/core/opcode.h"
#include "raddle/core/types.h"

namespace raddle::lang {

/// An immutable scalar, vector or matrix, held as one IR value for each component.
class Expr {
 public:
  Expr() = default;
  /// Wraps values of the current trace, in row-major order.
  Expr(ValueType type, std::vector<ir::Value> components);

  [[nodiscard]] const ValueType& type() const { return type_; }
  [[nodiscard]] Scalar scalar() const { return type_.scalar; }
  [[nodiscard]] const Shape& shape() const { return type_.shape; }
  /// Throws if the value belongs to another kernel, or to a block that has ended.
  [[nodiscard]] const std::vector<ir::Value>& components() const;

 private:
  ValueType type_;
  std::uint32_t trace_ = 0;
  std::vector<ir::Value> components_;
};

/// Throws an `Error` at the trace's current location.
[[noreturn]] void fail(ErrorKind kind, const std::string& message);

// Constants. `integer` and `real` convert to the type; a literal has the trace's default type, and must fit in it.
Expr constant(Scalar type, Bits bits);
Expr integer(Scalar type, std::int64_t value);
Expr real(Scalar type, double value);
Expr boolean(bool value);
Expr integer_literal(std::int64_t value);
Expr real_literal(double value);
Scalar default_integer();
Scalar default_float();

/// Any elementwise op of the table, with promotion and with scalars broadcast. Beyond the table: `div` and `rem`
/// truncate and `floor_div` and `floor_mod` floor, on floats too; `pow` takes integers; shifts and powers by an integer
/// keep the left type; functions of reals take integers as the default float, except the trigonometric ones.
Expr apply(Opcode code, std::span<const Expr> operands);
inline Expr apply(Opcode code, std::initializer_list<Expr> operands) {
  return apply(code, std::span(operands.begin(), operands.size()));
}
/// Python's `/`: integers become the default float first.
Expr true_divide(const Expr& a, const Expr& b);
/// A right shift that fills with zeros whatever the sign.
Expr logical_shift_right(const Expr& a, const Expr& count);
/// `a == 0`, for each component.
Expr logical_not(const Expr& a);
/// Both sides are evaluated. A condition holds where it is not zero.
Expr select(const Expr& condition, const Expr& a, const Expr& b);
Expr cast(const Expr& a, Scalar to);
Expr bit_cast(const Expr& a, Scalar to);
/// What a store does: casts, and broadcasts a scalar to the shape.
Expr coerce(const Expr& a, const ValueType& to);

// Forms that evaluate an operand only if it is needed. With vectors both are evaluated, and they work per component.
using Lazy = std::function<Expr()>;
Expr choose(const Expr& condition, const Lazy& then, const Lazy& otherwise);
/// As in Python, these yield one of the operands.
Expr logical_and(const Expr& a, const Lazy& b);
Expr logical_or(const Expr& a, const Lazy& b);

/// Joins the components of `parts`, promoted to one type, into the shape.
Expr compose(Shape shape, std::span<const Expr> parts);
Expr broadcast(const Expr& scalar, Shape shape);
/// The component with this row-major number.
Expr component(const Expr& a, int number);
/// Those components, in that shape: a swizzle, slice, row or reshape.
Expr pick(const Expr& a, std::span<const int> numbers, Shape shape);
/// `v[i]` or `m[i, j]`. Indices may be run-time values, and an integer vector counts as several.
Expr element(const Expr& a, std::span<const Expr> indices);
/// A matrix's row (axis 0) or column (axis 1), as a vector. The index may be a run-time value.
Expr line(const Expr& matrix, int axis, const Expr& index);

/// Folds all components with a binary op: add for a sum, min, max; bit_and and bit_or for "all" and "any" of u1.
Expr reduce(Opcode code, const Expr& a);
Expr transpose(const Expr& matrix);
/// Matrix times matrix or vector, vector times matrix, or the dot product of two vectors.
Expr matmul(const Expr& a, const Expr& b);

}  // namespace raddle::lang
