#include "raddle/core/types.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstring>

namespace raddle {
namespace {

Bits saturate(Scalar type, double value) {
  if (std::isnan(value)) return 0;
  const bool is_signed = is_signed_integer(type);
  const int magnitude_bits = bit_width(type) - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, magnitude_bits);
  const Bits highest = ~Bits{0} >> (64 - magnitude_bits);
  if (value >= limit) return highest;
  if (!is_signed) return value > 0 ? static_cast<Bits>(value) : 0;
  return value <= -limit ? ~highest : static_cast<Bits>(static_cast<std::int64_t>(value));
}

/// The top half of an f32, rounded to nearest even. Rounding a NaN could make it infinite.
Bits round_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (std::isnan(value)) return (bits >> 16) | 0x40;
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

}  // namespace

std::string to_string(const ValueType& type) {
  const auto [rank, rows, columns, is_complex] = type.shape;
  if (is_complex) return fmt::format("complex{}", 2 * bit_width(type.scalar));
  if (rank == 0) return std::string(name(type.scalar));
  if (rank == 1) return fmt::format("vector({}, {})", rows, name(type.scalar));
  return fmt::format("matrix({}, {}, {})", rows, columns, name(type.scalar));
}

Bits bits_from_integer(Scalar type, std::int64_t value) {
  if (type == Scalar::u1) return value != 0 ? 1 : 0;
  if (type == Scalar::f64) return bits_from_double(type, static_cast<double>(value));
  if (is_float(type)) return bits_from_double(type, static_cast<float>(value));
  const int spare = 64 - bit_width(type);
  const Bits high = static_cast<Bits>(value) << spare;
  return is_signed_integer(type) ? static_cast<Bits>(static_cast<std::int64_t>(high) >> spare) : high >> spare;
}

Bits bits_from_double(Scalar type, double value) {
  switch (type) {
    case Scalar::u1:
      return value != 0 ? 1 : 0;
    case Scalar::f16:
      return std::bit_cast<std::uint16_t>(static_cast<_Float16>(static_cast<float>(value)));
    case Scalar::bf16:
      return round_to_bf16(static_cast<float>(value));
    case Scalar::f32:
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case Scalar::f64:
      return std::bit_cast<Bits>(value);
    default:
      return saturate(type, value);
  }
}

double bits_to_double(Scalar type, Bits bits) {
  switch (type) {
    case Scalar::f16:
      return static_cast<double>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits)));
    case Scalar::bf16:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
    case Scalar::f32:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case Scalar::f64:
      return std::bit_cast<double>(bits);
    default:
      return is_signed_integer(type) ? static_cast<double>(static_cast<std::int64_t>(bits)) : static_cast<double>(bits);
  }
}

static_assert(std::endian::native == std::endian::little, "a scalar is the low bytes of its Bits");

Bits read_bits(Scalar type, const void* address) {
  Bits bits = 0;
  std::memcpy(&bits, address, byte_size(type));
  return is_float(type) ? bits : bits_from_integer(type, static_cast<std::int64_t>(bits));
}

void write_bits(Scalar type, Bits bits, void* address) { std::memcpy(address, &bits, byte_size(type)); }

}  // namespace raddle
