// Values, constants and conversions.
#include "raddle/lang/expr.h"

#include <fmt/core.h>

#include "lang/complex_ops.h"
#include "lang/context.h"

namespace raddle::lang {

Expr::Expr(ValueType type, std::vector<ir::Value> components)
    : type_(type), trace_(Context::current().serial), components_(std::move(components)) {}

const std::vector<ir::Value>& Expr::components() const {
  const Context& context = Context::current();
  if (trace_ != context.serial) {
    fail(ErrorKind::syntax, trace_ == 0 ? "this value was never set"
                                        : "this value was computed in another kernel; pass it through a field or an "
                                          "argument");
  }
  for (const ir::Value component : components_) {
    if (!context.builder.is_visible(component)) {
      context.reject_out_of_scope(
          "this value was computed in a block that has ended; store it in a variable declared before the block");
    }
  }
  return components_;
}

Expr constant(Scalar type, Bits bits) {
  const Context& context = Context::current();
  return context.wrap(context.builder.constant(type, read_bits(type, &bits)));
}

Expr integer(Scalar type, std::int64_t value) { return constant(type, bits_from_integer(type, value)); }
Expr real(Scalar type, double value) { return constant(type, bits_from_double(type, value)); }
Expr boolean(bool value) { return constant(Scalar::u1, value ? 1 : 0); }

Expr integer_literal(std::int64_t value) {
  const Scalar type = default_integer();
  if (!ir::Interval{value, value}.within(ir::Interval::of(type))) {
    fail(ErrorKind::type,
         fmt::format("the integer {} does not fit in {}; give it a wider type, such as i64", value, name(type)));
  }
  return integer(type, value);
}

Expr real_literal(double value) { return real(default_float(), value); }
Scalar default_integer() { return Context::current().settings.integer; }
Scalar default_float() { return Context::current().settings.real; }

Expr cast(const Expr& a, Scalar to) {
  if (is_complex(a)) {
    fail(ErrorKind::type,
         fmt::format("cannot convert {} to {}; take its real part or its `abs`", to_string(a.type()), name(to)));
  }
  ir::Values components = a.components();
  if (a.scalar() != to) {
    ir::Builder& builder = Context::current().builder;
    for (ir::Value& component : components) component = builder.convert(component, to);
  }
  return {{to, a.shape()}, std::move(components)};
}

Expr bit_cast(const Expr& a, Scalar to) {
  require_real(a, "`bit_cast`");
  if (bit_width(a.scalar()) != bit_width(to)) {
    fail(ErrorKind::type, fmt::format("cannot reinterpret {} as {}: their widths differ", name(a.scalar()), name(to)));
  }
  ir::Builder& builder = Context::current().builder;
  ir::Values components = a.components();
  for (ir::Value& component : components) component = builder.bit_cast(component, to);
  return {{to, a.shape()}, std::move(components)};
}

Expr coerce(const Expr& a, const ValueType& to) {
  if (to.shape.is_complex && (is_complex(a) || a.shape().rank == 0)) {
    return make_complex(cast(real_part(a), to.scalar), cast(imaginary_part(a), to.scalar));
  }
  if (a.shape() == to.shape || (is_complex(a) && to.shape.rank == 0)) return cast(a, to.scalar);
  if (a.shape().rank != 0) {
    fail(ErrorKind::type, fmt::format("cannot convert {} to {}", to_string(a.type()), to_string(to)));
  }
  return broadcast(cast(a, to.scalar), to.shape);
}

}  // namespace raddle::lang
