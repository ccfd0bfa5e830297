#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "driver/device_state.h"
#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

Type type_for(Number::Kind kind, const Device& device) { return result_type(Scalar::u1, kind, default_float(device)); }

/// For working out values that are then rounded to `type`.
Type precise(Type type, const Device& device) {
  return device.capabilities().has(Feature::float64) ? Type(Scalar::f64, type.is_complex) : widened(type);
}

/// Each element's column less its row.
Tensor diagonals(const Device& device, std::int64_t rows, std::int64_t columns) {
  return iota(device, {columns}, Scalar::i64) - iota(device, {rows, 1}, Scalar::i64);
}

Tensor diagonals_of(const Tensor& x) {
  if (x.rank() < 2) reject(fmt::format("a matrix needs two axes, but the shape is {}", to_string(x.shape())));
  return diagonals(x.device(), x.shape()[x.rank() - 2], x.shape().back());
}

Tensor draw(Op op, const Device& device, const Sizes& shape, Type type) {
  const Tensor counter = iota(device, shape, Scalar::u64);
  return derive(Node::Kind::map, op, type, shape,
                {full(device, shape, device.state().next_random_key(), Scalar::u64), counter});
}

/// The top half of the 128-bit product of u64s.
Tensor high_product(const Tensor& a, Bits b) {
  const auto top = [](const Tensor& x) { return bitwise_right_shift(x, 32); };
  const Tensor low = a & UINT32_MAX;
  const Tensor high = top(a);
  const Tensor middle = (high * (b & UINT32_MAX)) + top(low * (b & UINT32_MAX));
  return (high * (b >> 32)) + top(middle) + top((low * (b >> 32)) + (middle & UINT32_MAX));
}

/// Each u64 below the bound is equally likely, to within one part in 2^32.
Tensor draw_below(Bits bound, const Device& device, const Sizes& shape) {
  const Tensor word = draw(Op::uniform, device, shape, Scalar::u64);
  if (bound <= Bits{1} << 32) return word % bound;
  // The whole part of the bound times a fraction of 128 bits.
  const Tensor rest = high_product(draw(Op::uniform, device, shape, Scalar::u64), bound);
  return high_product(word, bound) + astype((word * bound) + rest < rest, Scalar::u64);
}

Type real_float(Type type, std::string_view name) {
  if (is_float(type.scalar) && !type.is_complex) return type;
  reject(fmt::format("`{}` makes real floats, not {}", name, to_string(type)), ErrorKind::type);
}

}  // namespace

Tensor full(const Device& device, const Sizes& shape, const Number& value, std::optional<Type> type) {
  check_shape(shape);
  NodePtr node = make_leaf(device, Node::Kind::constant, type.value_or(type_for(value.kind, device)), count_of(shape));
  node->value = element_of(value, node->type);
  return Graph::tensor(std::move(node), shape);
}

Tensor arange(const Device& device, const Number& start, const Number& stop, const Number& step,
              std::optional<Type> type) {
  const Number::Kind kind = std::max({start.kind, stop.kind, step.kind, Number::Kind::integer});
  if (kind == Number::Kind::complex) reject("`arange` takes real numbers", ErrorKind::type);
  const bool is_whole = kind == Number::Kind::integer;
  const long double span = stop.real - start.real;
  const long double steps =
      std::ceil(is_whole ? span / step.real : static_cast<double>(span) / static_cast<double>(step.real));
  if (!std::isfinite(steps) || steps > 0x1p60L) {
    reject(fmt::format("cannot count from {} to {} in steps of {}", start.real, stop.real, step.real));
  }
  const auto count = static_cast<std::int64_t>(std::max(steps, 0.0L));
  const Type result = type.value_or(type_for(kind, device));
  if (is_whole && count > 0) {
    for (const long double end : {start.real, start.real + ((count - 1) * step.real)}) element_of({kind, end}, result);
  }
  const Tensor places = iota(device, {count}, Scalar::i64);
  if (!is_whole) return astype((astype(places, precise(Scalar::f32, device)) * step) + start, result);
  return astype(astype(places * step, start.real > INT64_MAX ? Scalar::u64 : Scalar::i64) + start, result);
}

Tensor linspace(const Device& device, const Number& start, const Number& stop, std::int64_t count, bool has_endpoint,
                std::optional<Type> type) {
  const Number::Kind kind = std::max({start.kind, stop.kind, Number::Kind::real});
  const Type natural = type_for(kind, device);
  const std::int64_t steps = std::max<std::int64_t>(has_endpoint ? count - 1 : count, 1);
  const Number step(kind, (stop.real - start.real) / steps, (stop.imaginary - start.imaginary) / steps);
  const Tensor places = iota(device, {count}, Scalar::i64);
  const Tensor points = where(places == steps, stop, (astype(places, precise(natural, device)) * step) + start);
  return astype(type && is_integer(type->scalar) ? floor(points) : points, type.value_or(natural));
}

Tensor eye(const Device& device, std::int64_t rows, std::int64_t columns, std::int64_t diagonal, Type type) {
  return astype(diagonals(device, rows, columns) == diagonal, type);
}

Tensor tril(const Tensor& x, std::int64_t diagonal) { return where(diagonals_of(x) <= diagonal, x, false); }
Tensor triu(const Tensor& x, std::int64_t diagonal) { return where(diagonals_of(x) >= diagonal, x, false); }

Tensor rand(const Device& device, const Sizes& shape, Type type) {
  return draw(Op::uniform, device, shape, real_float(type, "rand"));
}

Tensor randn(const Device& device, const Sizes& shape, Type type) {
  return draw(Op::normal, device, shape, real_float(type, "randn"));
}

Tensor randint(const Device& device, const Sizes& shape, std::int64_t low, std::int64_t high, Type type) {
  if (!is_integer(type.scalar)) reject("`randint` makes integers, not " + to_string(type), ErrorKind::type);
  if (low >= high) reject(fmt::format("no integer is at least {} and less than {}", low, high));
  for (const std::int64_t end : {low, high - 1}) element_of(end, type);
  const Tensor rise = draw_below(static_cast<Bits>(high) - static_cast<Bits>(low), device, shape);
  return astype(rise + static_cast<Bits>(low), type);
}

}  // namespace raddle::tensor
