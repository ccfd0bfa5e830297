#include "raddle/core/quantised.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "raddle/core/error.h"

namespace raddle {
namespace {

[[noreturn]] void reject(const std::string& message) { throw Error(ErrorKind::argument, message); }

void check_bits(std::string_view what, int bits, int least, int most) {
  if (bits < least || bits > most) reject(fmt::format("{} has from {} to {} bits, not {}", what, least, most, bits));
}

}  // namespace

Quantised Quantised::integer(int bits, bool is_signed, std::optional<Scalar> compute) {
  const Scalar type = compute.value_or(integer_type(std::max(bits, 32), is_signed));
  if (!is_integer(type)) reject(fmt::format("a quantised integer cannot be computed in {}", name(type)));
  check_bits(fmt::format("a quantised integer that is computed in {}", name(type)), bits, 1, bit_width(type));
  return {Kind::integer, bits, is_signed, type};
}

Quantised Quantised::fixed(int bits, double step, bool is_signed, Scalar compute) {
  if (compute != Scalar::f32 && compute != Scalar::f64) {
    reject(fmt::format("a fixed-point number is computed in f32 or f64, not {}", name(compute)));
  }
  check_bits("a fixed-point number", bits, 1, 53);
  if (step <= 0 || !std::isnormal(bits_to_double(compute, bits_from_double(compute, step)))) {
    reject(fmt::format("a fixed-point number cannot have a step of {}", step));
  }
  return {Kind::fixed, bits, is_signed, compute, step};
}

Quantised Quantised::floating(int exponent_bits, int bits, bool is_signed) {
  check_bits("a quantised float's exponent", exponent_bits, 2, 8);
  check_bits("a quantised float's fraction", bits, is_signed ? 2 : 1, is_signed ? 24 : 23);
  return {Kind::floating, bits, is_signed, Scalar::f32, 1, exponent_bits};
}

Packing::Packing(int word_bits) : word_(integer_type(word_bits, false)) {
  if (bit_width(word_) != word_bits) reject(fmt::format("a word has 8, 16, 32 or 64 bits, not {}", word_bits));
}

void Packing::check_room(int bits) const {
  if (used_bits_ + bits <= bit_width(word_)) return;
  reject(fmt::format("{} bits do not fit in a word of {}", used_bits_ + bits, bit_width(word_)));
}

int Packing::add(const Quantised& type) {
  check_room(type.bits + type.exponent_bits);
  members_.push_back({type, used_bits_, used_bits_ + type.bits});
  used_bits_ += type.bits + type.exponent_bits;
  return static_cast<int>(members_.size()) - 1;
}

int Packing::add_sharing_exponent(std::span<const Quantised> types) {
  int bits = 0;
  for (const Quantised& type : types) {
    if (type.kind != Quantised::Kind::floating || type.exponent_bits != types.front().exponent_bits) {
      reject("only quantised floats with exponents of one size can share an exponent");
    }
    bits += type.bits;
  }
  const auto first = static_cast<int>(members_.size());
  if (types.empty()) return first;
  check_room(bits + types.front().exponent_bits);
  const int exponent_offset = std::exchange(used_bits_, used_bits_ + types.front().exponent_bits);
  for (const Quantised& type : types) {
    members_.push_back({type, std::exchange(used_bits_, used_bits_ + type.bits), exponent_offset, true});
  }
  return first;
}

}  // namespace raddle
