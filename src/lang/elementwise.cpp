// Promotion and broadcasting, and the operators that the op table has only for some types.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "lang/complex_ops.h"
#include "lang/context.h"
#include "raddle/lang/report.h"

namespace raddle::lang {
namespace {

using enum Opcode;

Shape common_shape(std::string_view operation, std::span<const Expr> operands) {
  const Expr* widest = &operands.front();
  for (const Expr& operand : operands) {
    if (operand.shape().rank == 0) continue;
    if (widest->shape().rank == 0) widest = &operand;
    if (operand.shape() != widest->shape()) {
      fail(ErrorKind::type, fmt::format("the operands of `{}` differ in shape: {} and {}", operation,
                                        to_string(widest->type()), to_string(operand.type())));
    }
  }
  return widest->shape();
}

/// Builds each component from the matching components of the operands, a scalar matching them all.
template <class Build>
Expr map_components(std::string_view operation, std::span<const Expr> operands, const Build& build) {
  const Shape shape = common_shape(operation, operands);
  std::array<const ir::Values*, 3> sources{};
  for (std::size_t k = 0; k < operands.size(); ++k) sources.at(k) = &operands[k].components();
  ir::Values components(shape.size());
  for (int number = 0; number < shape.size(); ++number) {
    std::array<ir::Value, 3> scalars;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      scalars[k] = (*sources[k])[operands[k].shape().rank == 0 ? 0 : number];
    }
    components[number] = build(std::span(scalars.data(), operands.size()));
  }
  const Scalar scalar = Context::current().builder.type(components.front()).scalar;
  return {{scalar, shape}, std::move(components)};
}

bool is_trigonometric(Opcode code) {
  return code == sin || code == cos || code == tan || code == asin || code == acos || code == atan || code == tanh;
}

/// The type that the op computes in.
Scalar operating_type(Opcode code, std::span<const Expr> operands) {
  Scalar type = operands.front().scalar();
  for (const Expr& operand : operands) type = promote(type, operand.scalar());
  const bool keeps_left = code == shl || code == shr ? !is_float(type) : code == pow && !is_float(operands[1].scalar());
  if (keeps_left) type = operands.front().scalar();

  const ir::Domain domain =
      code == pow || code == rem || code == floor_div || code == floor_mod ? ir::Domain::number : ir::info(code).domain;
  if (ir::admits(domain, type)) return type;
  if (domain == ir::Domain::real && !is_trigonometric(code)) return default_float();
  if (domain != ir::Domain::real && type == Scalar::u1) return default_integer();
  fail(ErrorKind::type, fmt::format("`{}` takes {}, not {}; cast the operand first", name(code),
                                    domain == ir::Domain::real ? "floats" : "integers", name(type)));
}

ir::Value power_by_squaring(ir::Builder& out, ir::Value base, std::uint64_t exponent) {
  ir::Value product = out.integer(out.type(base), 1);
  while (exponent != 0) {
    if ((exponent & 1) != 0) product = out.apply(mul, {product, base});
    exponent >>= 1;
    if (exponent != 0) base = out.apply(mul, {base, base});
  }
  return product;
}

ir::Value real_power(ir::Builder& out, ir::Value base, ir::Value exponent) {
  const ir::Type type = out.type(base);
  // Each multiplication adds half an ULP, and only short chains stay within the exact mode's bound.
  const ir::Interval by_multiplying = out.function().fast_math ? ir::Interval{-64, 64} : ir::Interval{-1, 3};
  if (const ir::Interval range = out.range(exponent); range.low == range.high && range.within(by_multiplying)) {
    const ir::Value product = power_by_squaring(out, base, std::abs(range.low));
    return range.low < 0 ? out.apply(div, {out.real(type, 1), product}) : product;
  }
  // A large odd exponent may become even as a float, so the sign is settled apart.
  const Scalar bits = as_signed(type.scalar);
  const ir::Value is_negative = out.apply(lt, out.bit_cast(base, bits), 0);
  // Unlike `abs`, a select has a slope at 0.
  const ir::Value size = out.select(is_negative, out.apply(neg, {base}), base);
  const ir::Value magnitude = out.apply(pow, {size, out.convert(exponent, type.scalar)});
  const ir::Value is_odd = out.apply(ne, out.apply(bit_and, exponent, 1), 0);
  return out.select(out.apply(bit_and, {is_odd, is_negative}), out.apply(neg, {magnitude}), magnitude);
}

ir::Value integer_power(ir::Builder& out, ir::Value base, ir::Value exponent) {
  const ir::Type type = out.type(base);
  if (const std::optional<Bits> bits = out.function().constant(exponent)) {
    if (out.range(exponent).high < 0) fail(ErrorKind::type, "an integer cannot be raised to a negative power");
    return power_by_squaring(out, base, *bits);
  }
  const Scalar counter = as_unsigned(out.type(exponent).scalar);
  const ir::Value magnitude = out.convert(out.apply(abs, {exponent}), counter);
  const ir::Value product = out.while_({out.integer(type, 1), base, magnitude}, [&](const ir::Values& carried) {
    const auto [so_far, square, rest] = std::array{carried[0], carried[1], carried[2]};
    out.exit(out.apply(eq, rest, 0), carried);
    const ir::Value is_odd = out.apply(ne, out.apply(bit_and, rest, 1), 0);
    return ir::Values{out.select(is_odd, out.apply(mul, {so_far, square}), so_far), out.apply(mul, {square, square}),
                      out.apply(shr, rest, 1)};
  })[0];
  // A negative power truncates to 0, except for 1 and -1.
  const ir::Value vanishes = out.apply(bit_and, {out.apply(lt, exponent, 0), out.apply(ne, out.apply(abs, {base}), 1)});
  return out.select(vanishes, out.integer(type, 0), product);
}

ir::Value real_division(ir::Builder& out, Opcode code, ir::Value a, ir::Value b) {
  const ir::Value quotient = out.apply(code == rem ? trunc : floor, {out.apply(div, {a, b})});
  if (code == floor_div) return quotient;
  // Adding -0 rounds the product on its own, so that 1 % 0.1 is 0 whether or not the target contracts.
  const ir::Value rest = out.apply(sub, {a, out.apply(fma, {quotient, b, out.real(out.type(a), -0.0)})});
  if (code == rem) return rest;
  // A quotient that was rounded up leaves a speck of the wrong sign, which as an index would be -1.
  const ir::Value zero = out.real(out.type(a), 0);
  return out.select(out.apply(lt, {out.apply(mul, {rest, b}), zero}), zero, rest);
}

}  // namespace

Expr apply(Opcode code, std::span<const Expr> operands) {
  const ir::OpInfo& op = ir::info(code);
  if (!op.is(ir::OpInfo::elementwise)) fail(ErrorKind::internal, fmt::format("`{}` is not elementwise", op.name));
  if (std::ssize(operands) != op.operand_count) {
    fail(ErrorKind::type, fmt::format("`{}` takes {} operands, not {}", op.name, op.operand_count, operands.size()));
  }
  if (std::ranges::any_of(operands, is_complex)) return apply_to_complex(code, operands);
  if ((code == min || code == max) && promote(operands[0].scalar(), operands[1].scalar()) == Scalar::u1) {
    code = code == min ? bit_and : bit_or;
  }
  const Scalar type = operating_type(code, operands);
  const bool divides = code == div || code == rem || code == floor_div || code == floor_mod;
  if (divides && is_integer(type) && is_debugging()) {
    check(lang::reduce(bit_and, cast(operands[1], Scalar::u1)), ErrorKind::assertion,
          std::array{Piece{"integer division of ", operands[0]}, Piece{" by ", operands[1]}});
  }
  ir::Builder& out = Context::current().builder;
  return map_components(op.name, operands, [&](std::span<ir::Value> scalars) {
    scalars[0] = out.convert(scalars[0], type);
    if (code == pow && !is_float(operands[1].scalar())) {
      const ir::Value exponent = out.convert(scalars[1], promote(operands[1].scalar(), Scalar::i8));
      return is_float(type) ? real_power(out, scalars[0], exponent) : integer_power(out, scalars[0], exponent);
    }
    for (ir::Value& scalar : scalars.subspan(1)) scalar = out.convert(scalar, type);
    if (is_float(type) && op.domain == ir::Domain::integer) return real_division(out, code, scalars[0], scalars[1]);
    return out.apply(code, scalars);
  });
}

Expr true_divide(const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return apply(div, {a, b});
  const auto as_real = [](const Expr& x) { return is_float(x.scalar()) ? x : cast(x, default_float()); };
  return apply(div, {as_real(a), as_real(b)});
}

Expr logical_shift_right(const Expr& a, const Expr& count) {
  if (!is_signed_integer(a.scalar())) return apply(shr, {a, count});
  return cast(apply(shr, {cast(a, as_unsigned(a.scalar())), count}), a.scalar());
}

Expr logical_not(const Expr& a) { return apply(eq, {a, integer(a.scalar(), 0)}); }

Expr select(const Expr& condition, const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return select_complex(condition, a, b);
  const Scalar type = promote(a.scalar(), b.scalar());
  ir::Builder& out = Context::current().builder;
  return map_components("select", std::array{cast(condition, Scalar::u1), cast(a, type), cast(b, type)},
                        [&](std::span<ir::Value> scalars) { return out.apply(Opcode::select, scalars); });
}

}  // namespace raddle::lang
