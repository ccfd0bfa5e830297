#include "ir/fold.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace raddle::ir {
namespace {

using enum Opcode;

/// The operands of a matched op, copied out so that building more ops cannot move them.
struct Match {
  Value a;
  Value b;
  Value c;
  explicit operator bool() const { return static_cast<bool>(a); }
};

class Folder {
 public:
  Folder(Builder& builder, Type type) : out_(builder), function_(builder.function()), type_(type) {}

  Value constants(Opcode code, std::span<const Value> operands) {
    std::array<Bits, 3> bits{};
    for (std::size_t number = 0; number < operands.size(); ++number) {
      const std::optional<Bits> value = function_.constant(operands[number]);
      if (!value) return {};
      bits[number] = *value;
    }
    const Scalar from = out_.type(operands[0]).scalar;
    if (code == convert) return out_.constant(type_, evaluate_convert(from, type_.scalar, bits[0]));
    if (code == bit_cast) return out_.constant(type_, evaluate_bit_cast(type_.scalar, bits[0]));
    return out_.constant(type_, evaluate(code, from, {bits.data(), operands.size()}));
  }

  Value unary(Opcode code, Value a) {
    const bool is_involution = code == neg || code == bit_not;
    if (const Match inner = match(a, code); inner && is_involution) return inner.a;
    if (code == abs && (match(a, abs) || out_.range(a).is_non_negative())) return a;
    if (code != bit_not) return {};
    if (const Match inner = match(a, eq)) return out_.apply(ne, {inner.a, inner.b});
    if (const Match inner = match(a, ne)) return out_.apply(eq, {inner.a, inner.b});
    if (const Match inner = match(a, lt); inner && !is_real(inner.a)) return out_.apply(le, {inner.b, inner.a});
    if (const Match inner = match(a, le); inner && !is_real(inner.a)) return out_.apply(lt, {inner.b, inner.a});
    return {};
  }

  Value integers(Opcode code, Value a, Value b) {
    if (a == b) {
      if (code == sub || code == bit_xor || code == ne || code == lt) return out_.integer(type_, 0);
      if (code == eq || code == le) return out_.integer(type_, 1);
      if (code == bit_and || code == bit_or || code == min || code == max) return a;
    }
    if (const Value simpler = by_range(code, a, b)) return simpler;
    if (const std::optional<Bits> mask = function_.constant(b);
        code == bit_and && mask && std::cmp_less_equal(std::bit_width(*mask), low_zeros(function_, a))) {
      return out_.integer(type_, 0);
    }
    if (const std::optional<Bits> bits = function_.constant(b)) return by_integer(code, a, b, *bits);
    if (const Match sum = match(a, add); sum && code == sub && (sum.a == b || sum.b == b)) {
      return sum.a == b ? sum.b : sum.a;
    }
    return {};
  }

  Value reals(Opcode code, Value a, Value b) {
    if (const std::optional<Bits> bits = function_.constant(b)) {
      return by_real(code, a, bits_to_double(out_.type(b).scalar, *bits));
    }
    if (code == add || code == sub) {
      if (const Match negated = match(b, neg)) return out_.apply(code == add ? sub : add, {a, negated.a});
      if (const Match negated = match(a, neg); negated && code == add) return out_.apply(sub, {b, negated.a});
    }
    return {};
  }

  Value selection(Value condition, Value a, Value b) {
    if (const std::optional<Bits> holds = function_.constant(condition)) return *holds != 0 ? a : b;
    if (a == b) return a;
    if (const Match opposite = match(condition, bit_not)) return out_.select(opposite.a, b, a);
    if (const Match inner = match(a, select); inner && inner.a == condition) return out_.select(condition, inner.b, b);
    if (const Match inner = match(b, select); inner && inner.a == condition) return out_.select(condition, a, inner.c);
    if (type_.scalar != Scalar::u1) return {};
    if (is(b, 0) || b == condition) return out_.apply(bit_and, {condition, a});
    if (is(a, 1) || a == condition) return out_.apply(bit_or, {condition, b});
    if (is(a, 0)) return out_.apply(bit_and, {out_.apply(bit_not, {condition}), b});
    if (is(b, 1)) return out_.apply(bit_or, {out_.apply(bit_not, {condition}), a});
    return {};
  }

  Value exchange(Opcode code, std::span<const Value> operands) {
    if (code != replace_if) return operands[code == keep ? 0 : 1];
    const Scalar bits = is_float(type_.scalar) ? as_unsigned(type_.scalar) : type_.scalar;
    const Value matches = out_.apply(eq, {out_.bit_cast(operands[0], bits), out_.bit_cast(operands[2], bits)});
    return out_.select(matches, operands[1], operands[0]);
  }

  Value conversion(Opcode code, Value a) {
    const Scalar from = out_.type(a).scalar;
    if (from == type_.scalar) return a;
    if (code == convert && type_.scalar == Scalar::u1) return out_.apply(ne, a, 0);
    const Match inner = match(a, code);
    if (!inner) return {};
    if (code == bit_cast) return out_.bit_cast(inner.a, type_.scalar);
    const Scalar first = out_.type(inner.a).scalar;
    const Interval range = out_.range(inner.a);
    const bool kept_integer = range.is_known() && is_integer(from) && range.wrapped_to(from) == range;
    const bool kept_real = is_float(first) && is_float(from) && bit_width(from) > bit_width(first);
    return kept_integer || kept_real ? out_.convert(inner.a, type_.scalar) : Value{};
  }

  Value lanes(Opcode code, std::span<const Value> operands, const Attributes& attributes) {
    const Value a = operands[0];
    const std::optional<Bits> bits = function_.constant(a);
    switch (code) {
      case splat:
      case extract:
        if (out_.type(a) == type_) return a;
        return bits ? out_.constant(type_, *bits) : code == extract ? match(a, splat).a : Value{};
      case reduce:
        if (out_.type(a) == type_) return a;
        return bits && type_.scalar == Scalar::u1 && attributes.combiner != bit_xor ? out_.constant(type_, *bits)
                                                                                    : Value{};
      case mask_bits:
        return bits ? out_.constant(type_, *bits * (~Bits{0} >> (64 - out_.type(a).lanes))) : Value{};
      case shuffle:
        return bits && a == operands[1] ? out_.constant(type_, *bits) : Value{};
      default:
        return {};
    }
  }

 private:
  [[nodiscard]] Match match(Value value, Opcode code) const {
    const Op* op = function_.match(value, code);
    if (op == nullptr) return {};
    const auto operand = [&](std::uint32_t n) { return n < op->operand_count ? function_.operand(*op, n) : Value{}; };
    return {operand(0), operand(1), operand(2)};
  }
  [[nodiscard]] bool is(Value value, std::int64_t number) const {
    return function_.constant(value) == bits_from_integer(out_.type(value).scalar, number);
  }
  [[nodiscard]] bool is_real(Value value) const { return is_float(out_.type(value).scalar); }

  Value by_range(Opcode code, Value a, Value b) {
    const Interval left = out_.range(a);
    const Interval right = out_.range(b);
    const bool never_negative = !is_signed_integer(type_.scalar) || (left.is_non_negative() && right.is_non_negative());
    if (code == floor_div && never_negative) return out_.apply(div, {a, b});
    if (code == floor_mod && never_negative) return out_.apply(rem, {a, b});
    if (!left.is_known() || !right.is_known()) return {};
    if (code == min || code == max) {
      if (left.high <= right.low) return code == min ? a : b;
      if (right.high <= left.low) return code == min ? b : a;
    }
    return code == rem && left.is_non_negative() && left.high < right.low ? a : Value{};
  }

  Value by_integer(Opcode code, Value a, Value b, Bits bits) {
    const Scalar scalar = out_.type(a).scalar;
    if (is_combiner(code)) {
      if (bits == identity(code, scalar)) return a;
      if ((code == mul || code == bit_and) && bits == 0) return b;
      if (code == bit_or && is(b, -1)) return b;
      if (code == bit_xor && is(b, -1)) return out_.apply(bit_not, {a});
      if (const Match inner = match(a, code); inner && function_.constant(inner.b)) {
        return out_.apply(code, {inner.a, out_.apply(code, {inner.b, b})});
      }
    }
    const Interval range = out_.range(a);
    const bool can_shift = code == floor_div || code == floor_mod || !is_signed_integer(scalar) || range.low >= 0;
    const bool is_power_of_two = std::has_single_bit(bits) && out_.range(b).low > 0;
    switch (code) {
      case sub:
        return out_.apply(add, {a, out_.apply(neg, {b})});
      case shl:
      case shr:
        return bits % bit_width(scalar) == 0 ? a : Value{};
      case div:
      case floor_div:
        if (bits == 1) return a;
        return is_power_of_two && can_shift ? out_.apply(shr, a, std::countr_zero(bits)) : Value{};
      case rem:
      case floor_mod:
        return is_power_of_two && can_shift ? out_.apply(bit_and, {a, out_.constant(type_, bits - 1)}) : Value{};
      case bit_and:
        return std::has_single_bit(bits + 1) && range.within({0, out_.range(b).low}) ? a : Value{};
      case eq:
      case ne:
        return truth_test(a, bits, code == eq);
      default:
        return {};
    }
  }

  /// `a == bits` or its opposite, where `a` is a u1 or was converted from one.
  Value truth_test(Value a, Bits bits, bool equal) {
    if (const Match widened = match(a, convert); widened && out_.type(widened.a) == type_) a = widened.a;
    if (out_.type(a) != type_ || bits > 1) return {};
    return (bits == 1) == equal ? a : out_.apply(bit_not, {a});
  }

  /// Nothing here may hide a NaN or an infinity, even under `fast_math`: `a * 0` stays.
  Value by_real(Opcode code, Value a, double b) {
    switch (code) {
      case add:
        return b == 0 && (std::signbit(b) || function_.fast_math) ? a : Value{};
      case sub:
        return out_.apply(add, {a, out_.real(type_, -b)});
      case mul:
        return b == 1 ? a : b == -1 ? out_.apply(neg, {a}) : Value{};
      case div:
        return has_reciprocal(b) ? out_.apply(mul, {a, out_.real(type_, 1 / b)}) : Value{};
      case pow:
        if (b == 1) return a;
        if (b == 2) return out_.apply(mul, {a, a});
        if (b != 0.5 || !function_.fast_math) return {};
        return out_.apply(
            sqrt, {out_.select(out_.apply(eq, {a, out_.real(type_, -HUGE_VAL)}), out_.real(type_, HUGE_VAL), a)});
      default:
        return {};
    }
  }

  [[nodiscard]] bool has_reciprocal(double divisor) const {
    int exponent = 0;
    const bool is_exact = std::abs(std::frexp(divisor, &exponent)) == 0.5;
    const bool stays_normal = !is_narrow_float(type_.scalar) && std::isnormal(divisor) && std::abs(exponent) < 120;
    return stays_normal && (is_exact || function_.fast_math);
  }

  Builder& out_;
  const Function& function_;
  Type type_;
};

}  // namespace

int low_zeros(const Function& function, Value value, int effort) {
  const int width = bit_width(function.type(value).scalar);
  if (const std::optional<Bits> bits = function.constant(value)) return std::min(std::countr_zero(*bits), width);
  if (!function[value].op || effort == 0) return 0;
  const Op& op = function[function[value].op];
  const auto operand = [&](std::uint32_t number) {
    return low_zeros(function, function.operand(op, number), effort - 1);
  };
  switch (op.code) {
    case add:
    case sub:
    case min:
    case max: {
      const int right = operand(1);
      return right == 0 ? 0 : std::min(operand(0), right);
    }
    case mul:
      return std::min(operand(0) + operand(1), width);
    case shl:
      return std::min(operand(0) + static_cast<int>(function.constant(function.operand(op, 1)).value_or(0) % width),
                      width);
    case convert:
      return is_integer(function.type(function.operand(op, 0)).scalar) ? std::min(operand(0), width) : 0;
    default:
      return 0;
  }
}

Value fold(Builder& builder, Opcode code, Type result, std::span<const Value> operands, const Attributes& attributes) {
  if (operands.empty()) return {};
  Folder folder(builder, result);
  if (!is_lanewise(code)) return folder.lanes(code, operands, attributes);
  if (code == select) return folder.selection(operands[0], operands[1], operands[2]);
  if (is_exchange(code)) return folder.exchange(code, operands);
  if (const Value value = folder.constants(code, operands)) return value;
  if (code == convert || code == bit_cast) return folder.conversion(code, operands[0]);
  if (operands.size() == 1) return folder.unary(code, operands[0]);
  if (operands.size() > 2) return {};
  return is_float(builder.type(operands[0]).scalar) ? folder.reals(code, operands[0], operands[1])
                                                    : folder.integers(code, operands[0], operands[1]);
}

}  // namespace raddle::ir
