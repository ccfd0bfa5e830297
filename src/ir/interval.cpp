#include "ir/interval.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace raddle::ir {
namespace {

using Wide = __int128;

/// Bounds before wrapping, wide enough for any u64 and for the product of two i64.
struct Exact {
  Wide low;
  Wide high;
};

Exact exact(Interval range, Scalar type) {
  if (type == Scalar::u64 && !range.is_known()) return {0, ~std::uint64_t{0}};
  return {range.low, range.high};
}

Exact hull(std::initializer_list<Wide> corners) { return {std::min(corners), std::max(corners)}; }
Wide floor_divide(Wide a, Wide b) { return (a / b) - (a % b < 0 ? 1 : 0); }
Wide all_ones_up_to(Wide value) { return (Wide{1} << std::bit_width(static_cast<std::uint64_t>(value))) - 1; }

std::optional<Exact> product(Exact a, Exact b) {
  constexpr Wide limit = std::numeric_limits<std::int64_t>::max();
  if (a.high > limit || b.high > limit) return std::nullopt;
  return hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
}

std::optional<Exact> quotient(Opcode code, Exact a, Exact b) {
  if (b.low < 0) return std::nullopt;
  if (b.low == 0) return hull({0, a.low, a.high});
  if (code == Opcode::div) return hull({a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high});
  return hull({floor_divide(a.low, b.low), floor_divide(a.low, b.high), floor_divide(a.high, b.low),
               floor_divide(a.high, b.high)});
}

std::optional<Exact> remainder(Opcode code, Exact a, Exact b) {
  if (b.low < 0) return std::nullopt;
  const Wide largest = std::max<Wide>(b.high - 1, 0);
  if (a.low >= 0) return Exact{0, std::min(a.high, largest)};
  return Exact{code == Opcode::rem ? -largest : 0, largest};
}

std::optional<Exact> unwrapped(Opcode code, int width, Exact a, Exact b) {
  const bool shift_is_plain = b.low >= 0 && b.high < width;
  switch (code) {
    case Opcode::neg:
      return Exact{-a.high, -a.low};
    case Opcode::abs:
      return Exact{std::max<Wide>({0, a.low, -a.high}), std::max(a.high, -a.low)};
    case Opcode::add:
      return Exact{a.low + b.low, a.high + b.high};
    case Opcode::sub:
      return Exact{a.low - b.high, a.high - b.low};
    case Opcode::mul:
      return product(a, b);
    case Opcode::div:
    case Opcode::floor_div:
      return quotient(code, a, b);
    case Opcode::rem:
    case Opcode::floor_mod:
      return remainder(code, a, b);
    case Opcode::min:
      return Exact{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Opcode::max:
      return Exact{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Opcode::bit_and:
      if (a.low < 0 && b.low < 0) return std::nullopt;
      return Exact{0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
    case Opcode::bit_or:
    case Opcode::bit_xor:
      if (a.low < 0 || b.low < 0) return std::nullopt;
      return Exact{0, all_ones_up_to(std::max(a.high, b.high))};
    case Opcode::shl:
      if (!shift_is_plain) return std::nullopt;
      return product(a, {Wide{1} << b.low, Wide{1} << b.high});
    case Opcode::shr:
      if (!shift_is_plain) return hull({0, a.low, a.high});
      return hull({a.low >> b.low, a.low >> b.high, a.high >> b.low, a.high >> b.high});
    case Opcode::popcount:
    case Opcode::clz:
    case Opcode::ctz:
      return Exact{0, width};
    default:
      return std::nullopt;
  }
}

Interval truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

}  // namespace

Interval Interval::of(Scalar type) {
  if (is_float(type) || bit_width(type) == 64) return {};
  const std::int64_t count = std::int64_t{1} << bit_width(type);
  return is_signed_integer(type) ? Interval{-count / 2, (count / 2) - 1} : Interval{0, count - 1};
}

Interval Interval::of_constant(Scalar type, Bits value) {
  const auto number = static_cast<std::int64_t>(value);
  return is_float(type) ? Interval{} : Interval{number, number}.wrapped_to(type);
}

Interval Interval::join(Interval other) const { return {std::min(low, other.low), std::max(high, other.high)}; }

Interval Interval::wrapped_to(Scalar type) const {
  const bool fits = type == Scalar::u64 ? low >= 0 : !is_float(type) && within(of(type));
  return fits ? *this : of(type);
}

Interval infer_range(Opcode code, Scalar type, std::span<const Interval> operands) {
  const Exact a = exact(operands.front(), type);
  const Exact b = exact(operands.back(), type);
  const bool apart = a.high < b.low || b.high < a.low;
  const bool same = a.low == b.high && a.high == b.low;
  switch (code) {
    case Opcode::eq:
      return truth(same, apart);
    case Opcode::ne:
      return truth(apart, same);
    case Opcode::lt:
      return is_float(type) ? truth(false, false) : truth(a.high < b.low, a.low >= b.high);
    case Opcode::le:
      return is_float(type) ? truth(false, false) : truth(a.high <= b.low, a.low > b.high);
    default:
      break;
  }
  if (is_float(type)) return {};
  const std::optional<Exact> result = unwrapped(code, bit_width(type), a, b);
  if (!result || result->low < Interval{}.low || result->high > Interval{}.high) return Interval::of(type);
  return Interval{static_cast<std::int64_t>(result->low), static_cast<std::int64_t>(result->high)}.wrapped_to(type);
}

}  // namespace raddle::ir
