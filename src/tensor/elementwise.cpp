// Promotion and broadcasting.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

enum class Domain : std::uint8_t { any, number, ordered, real, integer, bits, truth, floating, real_floating };
enum class Result : std::uint8_t { same, boolean, part };

struct Signature {
  Op op;
  std::string_view name;
  Domain domain;
  Result result;
};

const Tensor& first_tensor(const Operand& a, const Operand& b, std::string_view name) {
  if (a.tensor() == nullptr && b.tensor() == nullptr) {
    reject(fmt::format("`{}` needs a tensor among its operands", name), ErrorKind::type);
  }
  return a.tensor() != nullptr ? *a.tensor() : *b.tensor();
}

Type common_type(const Operand& a, const Operand& b, const Device& device) {
  if (a.tensor() != nullptr && b.tensor() != nullptr) return result_type(a.tensor()->type(), b.tensor()->type());
  const auto with = [&](Type type, const Operand& other) {
    return other.tensor() != nullptr ? type : result_type(type, other.number().kind, default_float(device));
  };
  const Tensor* const tensor = a.tensor() != nullptr ? a.tensor() : b.tensor();
  return with(with(tensor != nullptr ? tensor->type() : Scalar::u1, a), b);
}

Sizes common_shape(const Sizes& shape, const Operand& other) {
  return other.tensor() != nullptr ? broadcast_shapes(shape, other.tensor()->shape()) : shape;
}

Type operating_type(const Signature& signature, Type type, const Device& device) {
  const auto require = [&](bool holds, std::string_view wanted) {
    if (!holds) reject(fmt::format("`{}` takes {}, not {}", signature.name, wanted, to_string(type)), ErrorKind::type);
    return type;
  };
  const Type floating = is_float(type.scalar) ? type : default_float(device);
  switch (signature.domain) {
    case Domain::any:
      break;
    case Domain::number:
      return require(type != Scalar::u1, "numbers");
    case Domain::ordered:
      return require(!type.is_complex, "real numbers");
    case Domain::real:
      return require(!type.is_complex && type != Scalar::u1, "real numbers");
    case Domain::integer:
      return require(is_integer(type.scalar), "integers");
    case Domain::bits:
      return require(!is_float(type.scalar), "integers or bools");
    case Domain::truth:
      return Scalar::u1;
    case Domain::real_floating:
      require(!type.is_complex, "real numbers");
      return floating;
    case Domain::floating:
      return floating;
  }
  return type;
}

/// As `fitted`, but it makes no variable that it can do without.
NodePtr node_for(const Operand& operand, const Node& neighbour, Type type, const Sizes& shape) {
  const Tensor* const tensor = operand.tensor();
  if (tensor == nullptr) return make_constant(neighbour, type, count_of(shape), element_of(operand.number(), type));
  if (tensor->type() == type && tensor->shape() == shape) return Graph::node(*tensor);
  return Graph::node(broadcast_to(astype(*tensor, type), shape));
}

/// An exponent that is known is seldom meant to change, and these are many times quicker than `pow`.
std::optional<Tensor> small_power(const Tensor& x, const Number& exponent) {
  if (exponent.kind == Number::Kind::complex) return std::nullopt;
  const long double power = exponent.real;
  if (power < 0 && !is_float(x.type().scalar)) reject("an integer cannot be raised to a negative power");
  if (power == 1) return copy(x);
  if (power == 2) return square(x);
  if (power == 3) return square(x) * x;
  if (power == 4) return square(square(x));
  if (power == 0.5) return sqrt(x);
  if (power == -0.5) return rsqrt(x);
  if (power == -1) return reciprocal(x);
  return std::nullopt;
}

Tensor apply(const Signature& signature, const Operand& a, const Operand& b, int arity) {
  const Tensor& model = first_tensor(a, b, signature.name);
  const Device& device = model.device();
  const Type type = operating_type(signature, common_type(a, b, device), device);
  Sizes shape = common_shape(model.shape(), b);
  const Op op = signature.op;
  if (op == Op::pow && b.tensor() == nullptr) {
    if (std::optional<Tensor> power = small_power(astype(model, type), b.number())) return *power;
  }
  if (cost_of(op) == 0 || type.is_complex || (arity == 1 && !is_float(type.scalar))) {
    const Tensor first = fitted(a, model, type, shape);
    if (auto composed = compose(op, first, arity == 1 ? first : fitted(b, model, type, shape))) return *composed;
  }
  const Type result = signature.result == Result::same   ? type
                      : signature.result == Result::part ? type.scalar
                                                         : Scalar::u1;
  const Variable& variable = Graph::variable(model);
  const Lock lock(variable.engine.mutex);
  std::vector<NodePtr> operands;
  operands.reserve(arity);
  operands.push_back(node_for(a, *variable.node(), type, shape));
  if (arity == 2) operands.push_back(node_for(b, *variable.node(), type, shape));
  NodePtr node = make_node(Node::Kind::map, op, result, count_of(shape), std::move(operands));
  return Graph::tensor(std::move(node), std::move(shape));
}

}  // namespace

#define RADDLE_TENSOR_UNARY(name, domain, result, cost) \
  Tensor name(const Tensor& x) { return apply({Op::name, #name, Domain::domain, Result::result}, x, x, 1); }
#define RADDLE_TENSOR_BINARY(name, domain, result, cost)                      \
  Tensor name(const Operand& a, const Operand& b) {                           \
    return apply({Op::name, #name, Domain::domain, Result::result}, a, b, 2); \
  }
#include "raddle/tensor/operations.def"

Tensor astype(const Tensor& x, Type type) {
  if (x.type() == type) return x;
  if (x.type().is_complex && !type.is_complex && type != Scalar::u1) {
    reject(fmt::format("cannot convert {} to {}; take its real part or its abs", to_string(x.type()), to_string(type)),
           ErrorKind::type);
  }
  return derive(Node::Kind::map, Op::cast, type, x.shape(), {x});
}

Tensor copy(const Tensor& x) {
  const Lock lock(Graph::variable(x).engine.mutex);
  if (!Graph::variable(x).is_shared) return Graph::tensor(Graph::node(x), x.shape());
  // Another library may be about to write it.
  Tensor result = derive(Node::Kind::map, Op::cast, x.type(), x.shape(), {x});
  realise({result});
  return result;
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const Type type = common_type(a, b, condition.device());
  Sizes shape = common_shape(common_shape(condition.shape(), a), b);
  const Variable& variable = Graph::variable(condition);
  const Lock lock(variable.engine.mutex);
  const auto node = [&](const Operand& operand, Type to) { return node_for(operand, *variable.node(), to, shape); };
  NodePtr chosen = make_node(Node::Kind::map, Op::select, type, count_of(shape),
                             {node(condition, Scalar::u1), node(a, type), node(b, type)});
  return Graph::tensor(std::move(chosen), std::move(shape));
}

Tensor make_complex(const Operand& real, const Operand& imaginary) {
  const Tensor& model = first_tensor(real, imaginary, "make_complex");
  const Signature signature{Op::complex, "make_complex", Domain::real_floating, Result::same};
  const Type part = widened(operating_type(signature, common_type(real, imaginary, model.device()), model.device()));
  const Sizes shape = common_shape(model.shape(), imaginary);
  return derive(Node::Kind::map, Op::complex, {part.scalar, true}, shape,
                {fitted(real, model, part, shape), fitted(imaginary, model, part, shape)});
}

Tensor clip(const Tensor& x, const std::optional<Operand>& low, const std::optional<Operand>& high) {
  const Scalar scalar = x.type().scalar;
  const auto bounded = [&](const Tensor& y, const std::optional<Operand>& bound, auto extreme) {
    if (!bound) return y;
    if (!is_integer(scalar)) return astype(extreme(y, *bound), x.type());
    // A bound that no such integer can pass is no mistake, and must not wrap round.
    const long double end = std::ldexp(1.0L, bit_width(scalar) - (is_signed_integer(scalar) ? 1 : 0));
    const Number least(Number::Kind::integer, is_signed_integer(scalar) ? -end : 0);
    const Number most(Number::Kind::integer, end - 1);
    if (bound->tensor() == nullptr) {
      return extreme(y, Number(Number::Kind::integer, std::clamp(bound->number().real, least.real, most.real)));
    }
    // A float may not hold the integers that it leaves alone.
    if (is_float(bound->tensor()->type().scalar)) return extreme(y, astype(*bound->tensor(), x.type()));
    const Tensor wide = extreme(y, *bound);
    return astype(wide.type() == x.type() ? wide : minimum(maximum(wide, least), most), x.type());
  };
  return low || high ? bounded(bounded(x, low, maximum), high, minimum) : copy(x);
}

}  // namespace raddle::tensor
