// The meaning of elementwise ops on constants: the vocabulary of the op table's last two columns.
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <limits>

#include "ir/ops.h"
#include "raddle/core/error.h"

namespace raddle::ir {
namespace {

/// An integer of a given type, on which everything wraps and nothing is undefined.
class Wrapping {
 public:
  Wrapping(Scalar type, Bits bits)
      : type_(type), bits_(type == Scalar::u1 ? bits & 1 : bits_from_integer(type, static_cast<std::int64_t>(bits))) {}

  [[nodiscard]] Bits bits() const { return bits_; }

  Wrapping operator-() const { return like(-bits_); }
  Wrapping operator~() const { return like(~bits_); }
  Wrapping operator+(Wrapping b) const { return like(bits_ + b.bits_); }
  Wrapping operator-(Wrapping b) const { return like(bits_ - b.bits_); }
  Wrapping operator*(Wrapping b) const { return like(bits_ * b.bits_); }
  Wrapping operator&(Wrapping b) const { return like(bits_ & b.bits_); }
  Wrapping operator|(Wrapping b) const { return like(bits_ | b.bits_); }
  Wrapping operator^(Wrapping b) const { return like(bits_ ^ b.bits_); }
  bool operator==(const Wrapping&) const = default;
  bool operator<(Wrapping b) const { return is_signed_integer(type_) ? value() < b.value() : bits_ < b.bits_; }

  [[nodiscard]] Wrapping abs() const { return is_negative() ? -*this : *this; }
  [[nodiscard]] Wrapping div(Wrapping b) const {
    if (b.bits_ == 0) return b;
    const Wrapping magnitude = like(this->magnitude() / b.magnitude());
    return is_negative() != b.is_negative() ? -magnitude : magnitude;
  }
  [[nodiscard]] Wrapping rem(Wrapping b) const { return b.bits_ == 0 ? b : *this - div(b) * b; }
  [[nodiscard]] Wrapping floor_div(Wrapping b) const { return rounded_up(b) ? div(b) - like(1) : div(b); }
  [[nodiscard]] Wrapping floor_mod(Wrapping b) const { return rounded_up(b) ? rem(b) + b : rem(b); }

  [[nodiscard]] Wrapping shl(Wrapping b) const { return like(bits_ << b.count()); }
  [[nodiscard]] Wrapping shr(Wrapping b) const {
    return like(is_negative() ? static_cast<Bits>(value() >> b.count()) : bits_ >> b.count());
  }
  [[nodiscard]] Wrapping popcount() const { return like(std::popcount(at_top())); }
  [[nodiscard]] Wrapping clz() const { return like(bits_ == 0 ? bit_width(type_) : std::countl_zero(at_top())); }
  [[nodiscard]] Wrapping ctz() const { return like(bits_ == 0 ? bit_width(type_) : std::countr_zero(bits_)); }
  [[nodiscard]] Wrapping reverse() const {
    Bits reversed = 0;
    for (int bit = 0; bit < bit_width(type_); ++bit) reversed = (reversed << 1) | ((bits_ >> bit) & 1);
    return like(reversed);
  }

 private:
  [[nodiscard]] Wrapping like(Bits bits) const { return {type_, bits}; }
  [[nodiscard]] std::int64_t value() const { return static_cast<std::int64_t>(bits_); }
  [[nodiscard]] bool is_negative() const { return is_signed_integer(type_) && value() < 0; }
  [[nodiscard]] Bits magnitude() const { return is_negative() ? -bits_ : bits_; }
  [[nodiscard]] bool rounded_up(Wrapping b) const { return rem(b).bits_ != 0 && is_negative() != b.is_negative(); }
  [[nodiscard]] Bits count() const { return bits_ % bit_width(type_); }
  [[nodiscard]] Bits at_top() const { return bits_ << (64 - bit_width(type_)); }

  Scalar type_;
  Bits bits_;
};

struct Undefined {};
constexpr Undefined none;

// Unlike the C library's fmin and fmax, these commute on zeros and ignore a signalling NaN too.
double minimum(double x, double y) { return y < x || std::isnan(x) || (x == y && std::signbit(y)) ? y : x; }
double maximum(double x, double y) { return -minimum(-x, -y); }

bool same_bits(double x, double y) { return std::bit_cast<Bits>(x) == std::bit_cast<Bits>(y); }

Bits to_bits(Scalar /*type*/, bool value) { return value ? 1 : 0; }
Bits to_bits(Scalar /*type*/, Wrapping value) { return value.bits(); }
Bits to_bits(Scalar type, double value) { return bits_from_double(type, value); }
[[noreturn]] Bits to_bits(Scalar type, Undefined /*value*/) {
  throw Error(ErrorKind::internal, fmt::format("an op was evaluated outside its domain, on {}", name(type)));
}

// NOLINTBEGIN(bugprone-branch-clone): many rows of the table have `none` in a column.
Bits evaluate_integers(Opcode code, Scalar type, Wrapping a, Wrapping b, Wrapping c) {
  switch (code) {
#define RADDLE_ELEMENTWISE(name, operands, domain, traits, cost, on_integers, on_floats) \
  case Opcode::name:                                                                     \
    return to_bits(type, on_integers);
#include "raddle/core/ops.def"
    default:
      return to_bits(type, none);
  }
}

Bits evaluate_floats(Opcode code, Scalar type, double x, double y, double z) {
  // Rounding a double result again is harmless for the basic operations, but not for this one.
  const auto fused = [type](double a, double b, double c) -> double {
    if (type == Scalar::f64) return std::fma(a, b, c);
    return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
  };
  switch (code) {
#define RADDLE_ELEMENTWISE(name, operands, domain, traits, cost, on_integers, on_floats) \
  case Opcode::name:                                                                     \
    return to_bits(type, on_floats);
#include "raddle/core/ops.def"
    default:
      return to_bits(type, none);
  }
}
// NOLINTEND(bugprone-branch-clone)

}  // namespace

Bits evaluate(Opcode code, Scalar type, std::span<const Bits> operands) {
  const auto operand = [&](std::size_t number) { return number < operands.size() ? operands[number] : 0; };
  if (!is_float(type)) return evaluate_integers(code, type, {type, operand(0)}, {type, operand(1)}, {type, operand(2)});
  const auto real = [&](std::size_t number) { return bits_to_double(type, operand(number)); };
  return evaluate_floats(code, type, real(0), real(1), real(2));
}

Bits evaluate_convert(Scalar from, Scalar to, Bits value) {
  if (from == to) return value;
  if (is_float(from)) return bits_from_double(to, bits_to_double(from, value));
  if (from == Scalar::u64 && is_float(to)) {
    return bits_from_double(to, to == Scalar::f64 ? static_cast<double>(value) : static_cast<float>(value));
  }
  return bits_from_integer(to, static_cast<std::int64_t>(value));
}

Bits evaluate_bit_cast(Scalar to, Bits value) { return read_bits(to, &value); }

Bits identity(Opcode combiner, Scalar type) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  switch (combiner) {
    case Opcode::add:
      return bits_from_double(type, -0.0);
    case Opcode::mul:
      return bits_from_integer(type, 1);
    case Opcode::min:
      return bits_from_double(type, is_float(type) ? nan : infinity);
    case Opcode::max:
      return bits_from_double(type, is_float(type) ? nan : -infinity);
    case Opcode::bit_and:
      return bits_from_integer(type, -1);
    default:
      return 0;
  }
}

}  // namespace raddle::ir
