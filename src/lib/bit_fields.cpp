#include "lib/bit_fields.h"

#include <algorithm>
#include <cmath>

#include "lang/notation.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;
using Kind = Quantised::Kind;
using Member = Packing::Member;

// Of an f32.
constexpr int fraction_bits = 23;
constexpr int bias = 127;

Expr extract(const Expr& word, int offset, int bits, bool is_signed = false) {
  if (!is_signed) return (word >> offset) & ones(bits);
  const int width = bit_width(word.scalar());
  return cast(word << (width - offset - bits), as_signed(word.scalar())) >> (width - bits);
}

Expr digits_of(const Member& member, const Expr& word) {
  return extract(word, member.offset, member.type.bits, member.type.is_signed);
}

Expr insert(const Expr& word, int offset, int bits, const Expr& digits) {
  return (word & ~(static_cast<Bits>(ones(bits)) << offset)) | ((cast(digits, word.scalar()) & ones(bits)) << offset);
}

int magnitude_bits(const Quantised& type) { return type.is_signed ? type.bits - 1 : type.bits; }

/// An integer with room for any digits of the type, and for twice that.
Expr nearest_integer(const Quantised& type, const Expr& steps) {
  return cast(apply(Opcode::round, {steps}), type.bits < 30 ? Scalar::i32 : Scalar::i64);
}

Expr saturated(const Quantised& type, const Expr& digits) {
  const std::int64_t most = ones(magnitude_bits(type));
  return max(min(digits, most), type.is_signed ? -most - 1 : 0);
}

// A stored exponent of 1 stands for this biased exponent of an f32.
int lowest_exponent(const Quantised& type) { return bias + 2 - (1 << (type.exponent_bits - 1)); }
int highest_exponent(const Quantised& type) { return std::min(bias + (1 << (type.exponent_bits - 1)), 2 * bias); }

Expr power_of_two(const Expr& biased) { return bit_cast(biased << fraction_bits, Scalar::f32); }

/// The bits of its magnitude, with half of the last of `kept` bits of fraction added; 0 if the type has nothing near.
Expr rounded_magnitude(const Quantised& type, const Expr& value, int kept) {
  const Expr counts = type.is_signed ? equal(value, value) : value > 0.0;
  const Expr bits = bit_cast(value, Scalar::i32) & INT32_MAX;
  return where(counts, bits + ((1 << (fraction_bits - kept)) / 2), 0);
}

Expr unpack_float(const Member& member, const Expr& word) {
  const Quantised& type = member.type;
  const int kept = magnitude_bits(type);
  const Expr exponent = cast(extract(word, member.exponent_offset, type.exponent_bits), Scalar::i32);
  if (member.shares_exponent) {
    const Expr fraction = cast(digits_of(member, word), Scalar::f32) * std::ldexp(1.0, 1 - kept);
    return fraction * power_of_two(exponent + lowest_exponent(type));
  }
  const Expr digits = cast(extract(word, member.offset, type.bits), Scalar::i32);
  const Expr magnitude =
      ((exponent + (lowest_exponent(type) - 1)) << fraction_bits) | ((digits & ones(kept)) << (fraction_bits - kept));
  return bit_cast(where(exponent > 0, magnitude | ((digits >> kept) << 31), 0), Scalar::f32);
}

Expr pack_float(const Member& member, const Expr& word, const Expr& value) {
  const Quantised& type = member.type;
  const int kept = magnitude_bits(type);
  const Expr magnitude = min(rounded_magnitude(type, value, kept), ((highest_exponent(type) + 1) << fraction_bits) - 1);
  const Expr exponent = max((magnitude >> fraction_bits) - (lowest_exponent(type) - 1), 0);
  const Expr sign = cast(bit_cast(value, Scalar::i32) < 0, Scalar::i32) << kept;
  const Expr digits = ((magnitude >> (fraction_bits - kept)) & ones(kept)) | sign;
  return insert(insert(word, member.offset, type.bits, digits), member.exponent_offset, type.exponent_bits, exponent);
}

/// These have no hidden bit: the largest fills its digits, and the others start with zeros.
Expr pack_sharing(const Packing& packing, const Member& model, Expr word, const std::map<int, Expr>& values) {
  std::map<int, Expr> all;
  Expr largest = integer(Scalar::i32, 0);
  for (int number = 0; number < std::ssize(packing.members()); ++number) {
    const Member& member = packing.members()[number];
    if (!member.shares_exponent || member.exponent_offset != model.exponent_offset) continue;
    all[number] = values.contains(number) ? values.at(number) : unpack_float(member, word);
    largest = max(largest, rounded_magnitude(member.type, all[number], magnitude_bits(member.type) - 1));
  }
  // Its reciprocal must be normal too.
  const int lowest = lowest_exponent(model.type);
  const Expr exponent =
      max(min(largest >> fraction_bits, std::min(highest_exponent(model.type), (2 * bias) - 1)), lowest);
  for (const auto& [number, value] : all) {
    const Member& member = packing.members()[number];
    const Expr fraction = min(max(value * power_of_two((2 * bias) - exponent), -2.0), 2.0);
    const Expr steps = where(equal(value, value), fraction, 0.0) * std::ldexp(1.0, magnitude_bits(member.type) - 1);
    const Expr digits = max(nearest_integer(member.type, steps), -ones(magnitude_bits(member.type)));
    word = insert(word, member.offset, member.type.bits, saturated(member.type, digits));
  }
  return insert(word, model.exponent_offset, model.type.exponent_bits, exponent - lowest);
}

}  // namespace

Expr unpack(const Packing& packing, int member, const Expr& word) {
  const Member& field = packing.members()[member];
  if (field.type.kind == Kind::floating) return unpack_float(field, word);
  const Expr digits = cast(digits_of(field, word), field.type.compute);
  return field.type.kind == Kind::fixed ? digits * field.type.step : digits;
}

Expr pack(const Packing& packing, const Expr& word, const std::map<int, Expr>& values) {
  Expr packed = word;
  int last_exponent = -1;
  for (const auto& [number, value] : values) {
    const Member& member = packing.members()[number];
    const Quantised& type = member.type;
    if (type.kind == Kind::integer) {
      packed = insert(packed, member.offset, type.bits, value);
    } else if (type.kind == Kind::fixed) {
      packed = insert(packed, member.offset, type.bits, saturated(type, nearest_integer(type, value / type.step)));
    } else if (!member.shares_exponent) {
      packed = pack_float(member, packed, value);
    } else if (member.exponent_offset != last_exponent) {
      packed = pack_sharing(packing, member, packed, values);
      last_exponent = member.exponent_offset;
    }
  }
  return packed;
}

Expr add_to_fixed(const Packing& packing, int member, const Expr& word, const Expr& amount) {
  const auto& [type, offset, exponent_offset, shares_exponent] = packing.members()[member];
  const Expr steps = max(min(nearest_integer(type, amount / type.step), ones(type.bits)), -ones(type.bits));
  const Expr old = cast(extract(word, offset, type.bits, type.is_signed), steps.scalar());
  return insert(word, offset, type.bits, saturated(type, old + steps));
}

}  // namespace raddle::lib
