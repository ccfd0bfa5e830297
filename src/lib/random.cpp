#include "raddle/lib/random.h"

#include <array>
#include <cmath>
#include <numbers>

#include "lib/arithmetic.h"
#include "lib/random.h"

namespace raddle::lib {
namespace {

using Block = std::array<Expr, 2>;

/// Threefry-2x32 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), with 13 rounds. It needs only
/// additions, rotations and xors of 32 bits, which every SIMD instruction set does at full speed.
Block threefry(const Block& key, const Block& counter) {
  constexpr int rounds = 13;
  constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr std::uint32_t parity = 0x1bd11bda;
  const std::array<Expr, 3> schedule = {key[0], key[1], key[0] ^ key[1] ^ parity};
  Expr a = counter[0] + key[0];
  Expr b = counter[1] + key[1];
  for (int round = 0; round < rounds; ++round) {
    const int rotation = rotations[round % rotations.size()];
    a = a + b;
    b = ((b << rotation) | (b >> (32 - rotation))) ^ a;
    if (round % 4 != 3) continue;
    const int injection = (round + 1) / 4;
    a = a + schedule[injection % 3];
    b = b + (schedule[(injection + 1) % 3] + injection);
  }
  return {a, b};
}

/// 64 fresh bits.
Block block_of(const lang::Draw& draw) {
  const auto low = [](const Expr& wide) { return lang::cast(wide, Scalar::u32); };
  // The counter has no room for the top of the iteration, so that picks another key. Ranges usually show it to be
  // zero, and then all lanes share one key schedule.
  const Expr key = draw.key + ((draw.iteration >> 32) * 0xd1342543de82ef95);
  return threefry({low(key), low(key >> 32)}, {low(draw.iteration), draw.count});
}

/// The top bits of a word as a fraction. SIMD converts signed integers best.
Expr fraction(const Expr& word, int bits, Scalar type) {
  return lang::cast(lang::cast(word >> (32 - bits), Scalar::i32), type) * std::ldexp(1.0, -bits);
}

Expr box_muller(const Expr& above_zero, const Expr& turn) {
  const Expr radius = sqrt(log(above_zero) * -2.0);
  return radius * cos(turn * (2 * std::numbers::pi));
}

}  // namespace

Expr random_of(const lang::Draw& draw, Scalar type) {
  const auto [first, second] = block_of(draw);
  switch (type) {
    case Scalar::f16:
      return lang::cast(fraction(second, 11, Scalar::f32), type);
    case Scalar::bf16:
      return lang::cast(fraction(second, 8, Scalar::f32), type);
    case Scalar::f32:
      return fraction(second, 24, type);
    case Scalar::f64: {
      const Expr coarse = fraction(second, 26, type);
      return fma(fraction(first, 27, type), 0x1p-26, coarse);
    }
    case Scalar::i64:
    case Scalar::u64: {
      const Expr high = lang::cast(second, type) << 32;
      return high | lang::cast(first, type);
    }
    default:
      return lang::cast(second >> (32 - bit_width(type)), type);
  }
}

Expr randn_of(const lang::Draw& draw, Scalar type) {
  if (type == Scalar::f64) {
    const Expr above_zero = 1.0 - random_of(draw, type);
    return box_muller(above_zero, random_of({draw.key, draw.iteration, draw.count + 1}, type));
  }
  const auto [first, second] = block_of(draw);
  const Expr above_zero = fraction(second, 31, Scalar::f32) + 0x1p-32;
  return lang::cast(box_muller(above_zero, fraction(first, 24, Scalar::f32)), type);
}

Expr random(Scalar type) { return random_of(lang::next_draw(), type); }

Expr randn(Scalar type) {
  if (!is_float(type)) lang::fail(ErrorKind::type, "randn needs a float type, but got " + std::string(name(type)));
  const lang::Draw draw = lang::next_draw();
  if (type == Scalar::f64) lang::next_draw();  // It takes two.
  return randn_of(draw, type);
}

}  // namespace raddle::lib
