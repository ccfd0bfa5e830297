// The types of values, shared by every layer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace raddle {

enum class Scalar : std::uint8_t { u1, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };
inline constexpr int scalar_count = 13;

constexpr bool is_float(Scalar s) { return s >= Scalar::f16; }
/// The 16-bit floats, whose arithmetic goes through f32.
constexpr bool is_narrow_float(Scalar s) { return s == Scalar::f16 || s == Scalar::bf16; }
/// True for the 8- to 64-bit integers; u1 is not one.
constexpr bool is_integer(Scalar s) { return s >= Scalar::i8 && s <= Scalar::u64; }
constexpr bool is_signed_integer(Scalar s) { return s >= Scalar::i8 && s <= Scalar::i64; }

constexpr int bit_width(Scalar s) {
  constexpr int widths[scalar_count] = {1, 8, 16, 32, 64, 8, 16, 32, 64, 16, 16, 32, 64};
  return widths[static_cast<int>(s)];
}

/// Bytes in memory, where a u1 takes one.
constexpr int byte_size(Scalar s) { return (bit_width(s) + 7) / 8; }

constexpr std::string_view name(Scalar s) {
  constexpr std::string_view names[scalar_count] = {"u1",  "i8",  "i16", "i32",  "i64", "u8", "u16",
                                                    "u32", "u64", "f16", "bf16", "f32", "f64"};
  return names[static_cast<int>(s)];
}

constexpr Scalar integer_type(int bits, bool is_signed) {
  const int step = bits <= 8 ? 0 : bits <= 16 ? 1 : bits <= 32 ? 2 : 3;
  return static_cast<Scalar>(static_cast<int>(is_signed ? Scalar::i8 : Scalar::u8) + step);
}

/// The integers of the same width.
constexpr Scalar as_signed(Scalar s) { return integer_type(bit_width(s), true); }
constexpr Scalar as_unsigned(Scalar s) { return integer_type(bit_width(s), false); }

/// Float beats integer, wider beats narrower, unsigned beats signed of the same width. f16 and bf16 meet in f32.
constexpr Scalar promote(Scalar a, Scalar b) {
  if (is_narrow_float(a) && is_narrow_float(b) && a != b) return Scalar::f32;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (bit_width(a) != bit_width(b)) return bit_width(a) > bit_width(b) ? a : b;
  return is_signed_integer(a) ? b : a;
}

/// A scalar (rank 0), a vector (rank 1, one column) or a row-major matrix (rank 2).
struct Shape {
  int rank = 0;
  int rows = 1;
  int columns = 1;
  /// A complex number is stored like a vector of its real and imaginary parts.
  bool is_complex = false;

  static constexpr Shape complex() { return {1, 2, 1, true}; }
  static constexpr Shape vector(int length) { return {1, length, 1}; }
  static constexpr Shape matrix(int rows, int columns) { return {2, rows, columns}; }
  [[nodiscard]] constexpr int size() const { return rows * columns; }
  bool operator==(const Shape&) const = default;
};

struct ValueType {
  Scalar scalar = Scalar::f32;
  Shape shape;

  bool operator==(const ValueType&) const = default;
};

/// "f32", "vector(3, f32)" or "matrix(2, 2, f32)".
std::string to_string(const ValueType& type);

/// One scalar in 64 bits: integers extended by their own signedness, floats as their bit pattern.
using Bits = std::uint64_t;

/// Conversions to and from `Bits`, by the language's rules: integers wrap, floats truncate and saturate.
Bits bits_from_integer(Scalar type, std::int64_t value);
Bits bits_from_double(Scalar type, double value);
double bits_to_double(Scalar type, Bits bits);
Bits read_bits(Scalar type, const void* address);
void write_bits(Scalar type, Bits bits, void* address);

}  // namespace raddle
