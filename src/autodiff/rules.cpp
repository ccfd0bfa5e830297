#include "autodiff/rules.h"

#include <algorithm>
#include <numbers>

namespace raddle::autodiff {
namespace {

using namespace ir;
using enum Opcode;

/// A float with operators. No operator below has two compound operands, whose order C++ leaves open.
struct Real {
  Builder* out;
  Value value;

  [[nodiscard]] Real like(double number) const { return {out, out->real(out->type(value), number)}; }
  [[nodiscard]] Real operator()(Opcode code) const { return {out, out->apply(code, {value})}; }
  [[nodiscard]] Real operator()(Opcode code, Real other) const { return {out, out->apply(code, {value, other.value})}; }
  [[nodiscard]] Real choose(Real yes, Real no) const { return {out, out->select(value, yes.value, no.value)}; }

  Real operator-() const { return (*this)(neg); }
  Real operator+(Real other) const { return (*this)(add, other); }
  Real operator-(Real other) const { return (*this)(sub, other); }
  Real operator*(Real other) const { return (*this)(mul, other); }
  Real operator/(Real other) const { return (*this)(div, other); }
};

bool has_poles(Opcode code) {
  constexpr std::array with_poles{div, sqrt, rsqrt, exp, expm1, log, log1p, pow, asin, acos, atan2};
  return std::ranges::find(with_poles, code) != with_poles.end();
}

bool is_linear(Opcode code) { return code == add || code == sub || code == neg || code == abs || chooses(code); }

Real apply_rule(Builder& out, const Application& op, std::uint32_t operand, Real d) {
  const Real x{&out, op.operands[0]};
  const Real y{&out, op.operands[op.operands.size() > 1 ? 1 : 0]};
  const Real result{&out, op.result};
  const Real zero = d.like(0);
  const Real one = d.like(1);
  const bool is_first = operand == 0;
  switch (op.code) {
    case add:
      return d;
    case sub:
      return is_first ? d : -d;
    case neg:
      return -d;
    case mul:
    case fma:
      return operand == 2 ? d : d * (is_first ? y : x);
    case div:
      return is_first ? d / y : -(d / y * result);
    case abs: {
      const Real falling = -d;
      const Real rising = zero(lt, x).choose(d, zero);
      return x(lt, zero).choose(falling, rising);
    }
    case min:
    case max:
      return result(eq, y).choose(is_first ? zero : d, is_first ? d : zero);
    case select:
      return x.choose(operand == 1 ? d : zero, operand == 1 ? zero : d);
    case sqrt:
      return d * d.like(0.5) / result;
    case rsqrt:
      return d * d.like(-0.5) * result * result * result;
    case exp:
      return d * result;
    case expm1:
      return d * x(exp);
    case log:
      return d / x;
    case log1p:
      return d / (x + one);
    case pow: {
      const Real slope = is_first ? y * x(pow, y - one) : result * x(log);
      const Real guarded = (is_first ? y : result)(eq, zero).choose(zero, slope);
      // Away from the pole, a slope that is 0 because y is still has a derivative by y.
      return d * (is_first ? d.like(1e-18)(lt, x(abs)).choose(slope, guarded) : guarded);
    }
    case sin:
      return d * x(cos);
    case cos:
      return -(d * x(sin));
    case tan:
      return d * (result * result + one);
    case asin:
    case acos: {
      const Real below = one - x;
      const Real rate = d * (below * (one + x))(rsqrt);
      return op.code == asin ? rate : -rate;
    }
    case atan:
      return d / (x * x + one);
    case atan2: {
      const Real square = x * x;
      const Real rate = d / (square + y * y);
      return is_first ? rate * y : -(rate * x);
    }
    case tanh:
      return d * (one - result * result);
    case erf:
      return d * ((-(x * x))(exp)*d.like(2 * std::numbers::inv_sqrtpi));
    default:
      throw Error(ErrorKind::internal, "`" + std::string(name(op.code)) + "` has no derivative");
  }
}

}  // namespace

bool depends_on(const Function& function, const Op& op, std::uint32_t operand) {
  switch (op.code) {
    case floor:
    case ceil:
    case trunc:
    case rint:
    case round:
    case coefficient:
      return false;
    case derive_as:
    case select:
      return operand > 0;
    case convert:
      return is_float(function.type(op.result()).scalar) == is_float(function.type(function.operand(op, 0)).scalar);
    default:
      return !info(op.code).is(OpInfo::compares);
  }
}

Value times_slope(Builder& out, const Application& op, std::uint32_t operand, Value factor, bool may_be_unchosen) {
  if (op.code == convert || op.code == derive_as) return factor;
  const Real d{&out, factor};
  const Real product = apply_rule(out, op, operand, d);
  if (!has_poles(op.code) && (!may_be_unchosen || is_linear(op.code))) return product.value;
  // A factor that is 0 may still be changing, so second derivatives must not see this.
  return d(eq, d.like(0)).choose(d, product)(derive_as, product).value;
}

}  // namespace raddle::autodiff
