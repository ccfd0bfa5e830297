#include "passes/cpu/lanes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

namespace raddle::passes {

using namespace ir;

namespace {

/// Keeps the distance across a gang far from overflow. No access gains from a longer stride.
constexpr std::int64_t max_stride = 1 << 20;

}  // namespace

Value first_lanes(Builder& out, Value count, int width) {
  const Value limit = out.convert(out.apply(Opcode::min, count, width), Scalar::i32);
  return out.apply(Opcode::lt, {out.pure(Opcode::iota, {Scalar::i32, width}), limit});
}

Lanes Gang::plain(Value value) {
  if (out_.type(value).is_vector()) return {.all = value};
  return {value, value, 0, out_.boolean(true)};
}

Lanes Gang::strided(Value first, std::int64_t stride) {
  if (stride == 0) return plain(first);
  const Value steps = out_.apply(Opcode::mul, out_.pure(Opcode::iota, {out_.type(first).scalar, width_}), stride);
  return {out_.apply(Opcode::add, {first, steps}), first, stride, out_.boolean(true)};
}

Value Gang::load_all(MemoryId memory) {
  const Value zero = out_.integer(Scalar::i32, 0);
  return width_ == 1 ? out_.load(memory, {&zero, 1}) : out_.load_lanes(memory, all_on(), zero);
}

void Gang::store_all(MemoryId memory, Value value) {
  const Value zero = out_.integer(Scalar::i32, 0);
  if (width_ == 1) return out_.store(memory, {&zero, 1}, value);
  out_.store_lanes(memory, all_on(), zero, spread(value));
}

MemoryId Gang::spill(Value value) {
  const MemoryId memory = out_.add_memory(Space::local, out_.type(value).scalar, width_);
  store_all(memory, value);
  return memory;
}

void Gang::for_each_lane(Value mask, bool unrolled, const std::function<void(Value)>& body) {
  using enum Opcode;
  if (!is_true(mask)) {
    out_.while_({out_.pure(mask_bits, Scalar::u64, {&mask, 1})}, [&](const Values& left) {
      const Value others = out_.apply(bit_and, {left[0], out_.apply(sub, left[0], 1)});
      body(out_.convert(out_.apply(ctz, {left[0]}), Scalar::i32));
      out_.exit(out_.apply(eq, others, 0), {others});
      return Values{others};
    });
  } else if (unrolled) {
    for (int lane = 0; lane < width_; ++lane) body(out_.integer(Scalar::i32, lane));
  } else {
    out_.for_(out_.integer(Scalar::i32, 0), out_.integer(Scalar::i32, width_), body);
  }
}

Value Gang::emit(Opcode code, Scalar result, Values operands) {
  if (code == Opcode::convert) return out_.convert(operands[0], result);
  if (code == Opcode::bit_cast) return out_.bit_cast(operands[0], result);
  return out_.apply(code, operands);
}

Lanes Gang::apply(Opcode code, Scalar result, std::span<const Lanes> operands) {
  Values all;
  Values firsts;
  for (const Lanes& operand : operands) {
    all.push_back(operand.all);
    if (operand.first) firsts.push_back(operand.first);
  }
  Lanes lanes = plain(emit(code, result, all));
  if (is_uniform(lanes) || firsts.size() < operands.size() || is_float(result)) return lanes;

  Lanes pattern{lanes.all, emit(code, result, firsts), 0, out_.boolean(true)};
  for (const Lanes& operand : operands) require(pattern.guard, operand.guard);
  const bool is_narrow = bit_width(result) < 32;
  if (!find_pattern(code, operands, pattern) || std::abs(pattern.stride) > (is_narrow ? 0 : max_stride) ||
      out_.function().constant(pattern.guard) == 0) {
    return lanes;
  }
  return is_true(pattern.guard) ? strided(pattern.first, pattern.stride) : pattern;
}

bool Gang::find_pattern(Opcode code, std::span<const Lanes> operands, Lanes& result) {
  using enum Opcode;
  if (std::ranges::all_of(operands, [](const Lanes& operand) { return operand.stride == 0; })) return true;
  const Lanes& a = operands[code == select ? 1 : 0];
  const Lanes& b = operands.back();
  const Scalar type = out_.type(a.first).scalar;
  const std::optional<Bits> bits = out_.function().constant(b.first);
  const Interval right = b.stride == 0 ? out_.range(b.first) : Interval{};
  // Of two operands with different strides, we bet on the one that moves.
  const bool bets_on_a = a.stride != 0;

  switch (code) {
    case neg:
      result.stride = -a.stride;
      return true;
    case add:
    case sub:
      result.stride = code == add ? a.stride + b.stride : a.stride - b.stride;
      return true;
    case mul:
      result.stride = bits && right.within({-max_stride, max_stride}) ? a.stride * right.low : 0;
      return result.stride != 0;
    case shl:
      result.stride = bits && right.within({0, 20}) ? a.stride * (1 << right.low) : 0;
      return result.stride != 0;
    case convert:
    case bit_cast:
      if (out_.type(result.first).scalar == Scalar::u1) return false;
      if (bit_width(out_.type(result.first).scalar) > bit_width(type)) last(a, result.guard);
      result.stride = a.stride;
      return true;
    case lt:
    case le:
      require_equal_ends(code, a, b, result);
      return true;
    case div:
    case floor_div:
    case shr:
      if (b.stride != 0 || (bits && (code == shr ? 1 << std::min<Bits>(*bits, 8) : right.low) < width_)) return false;
      require(result.guard, out_.apply(le, {out_.integer(type, 0), b.first}));
      require_equal_ends(code, a, b, result);
      return true;
    case min:
    case max: {
      result.stride = bets_on_a ? a.stride : b.stride;
      // Even at one stride, the other operand may win once either wraps.
      const std::array lasts{last(a, result.guard), last(b, result.guard)};
      if (a.stride != b.stride) {
        const Lanes& winner = bets_on_a ? a : b;
        const Value end = out_.apply(code, lasts);
        require(result.guard, out_.apply(eq, {result.first, winner.first}));
        require(result.guard, out_.apply(eq, {end, last(winner, result.guard)}));
        result.first = winner.first;
      }
      return true;
    }
    case select:
      result.stride = bets_on_a ? a.stride : b.stride;
      if (a.stride != b.stride) require(result.guard, out_.apply(eq, operands[0].first, bets_on_a ? 1 : 0));
      return true;
    case rem:
    case floor_mod:
    case bit_and: {
      if (a.stride < 0 || b.stride != 0 || (code == bit_and && !(bits && std::has_single_bit(*bits + 1)))) return false;
      if (right.is_known() && right.high < a.stride * (width_ - 1)) return false;
      // Within one period the remainder moves with the dividend.
      result.stride = a.stride;
      last(a, result.guard);
      if (code == rem) require(result.guard, out_.apply(le, {out_.integer(type, 0), a.first}));
      require(result.guard, out_.apply(lt, {out_.integer(type, 0), b.first}));
      Value guard = result.guard;
      const Value fits = out_.apply(code == bit_and ? le : lt, {last(result, guard), b.first});
      result.guard = out_.apply(bit_and, {guard, fits});
      return true;
    }
    default:
      return false;
  }
}

Value Gang::last(const Lanes& lanes, Value& guard) {
  const Value value = out_.apply(Opcode::add, lanes.first, lanes.stride * (width_ - 1));
  const Interval range = out_.range(lanes.first);
  const Interval limits = Interval::of(out_.type(value).scalar);
  const std::int64_t distance = lanes.stride * (width_ - 1);
  const std::int64_t lowest = is_signed_integer(out_.type(value).scalar) ? limits.low : 0;
  if (distance > 0 && range.high > limits.high - distance) require(guard, out_.apply(Opcode::lt, {lanes.first, value}));
  if (distance < 0 && range.low < lowest - distance) require(guard, out_.apply(Opcode::lt, {value, lanes.first}));
  return value;
}

void Gang::require_equal_ends(Opcode code, const Lanes& a, const Lanes& b, Lanes& result) {
  const Value end = out_.apply(code, {last(a, result.guard), last(b, result.guard)});
  require(result.guard, out_.apply(Opcode::eq, {result.first, end}));
}

}  // namespace raddle::passes
