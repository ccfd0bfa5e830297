#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <random>

#include "raddle/core/types.h"

namespace raddle::fuzz {

enum class Flavour : std::uint8_t {
  exact,   ///< Any type and any value, but results that do not depend on the order of iterations, even in a last bit.
  smooth,  ///< Every float is an f64 of modest size, with no ties among inputs, so that finite differences mean
           ///< something.
};

/// The generator's choices. The standard's distributions differ between libraries, so this uses none.
class Dice {
 public:
  explicit Dice(std::uint64_t seed, Flavour flavour = Flavour::exact) : engine_(seed), flavour_(flavour) {}

  [[nodiscard]] bool is_smooth() const { return flavour_ == Flavour::smooth; }
  /// From -1 to 1.
  double real() { return std::ldexp(static_cast<double>(engine_()), -63) - 1; }

  int below(std::size_t count) { return static_cast<int>(engine_() % count); }
  /// Inclusive.
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  template <class List>
  List::value_type pick_from(const List& options) {
    return options[below(options.size())];
  }

  Scalar scalar() {
    if (is_smooth()) return one_in(5) ? pick({Scalar::i32, Scalar::u8, Scalar::u1}) : Scalar::f64;
    return one_in(2) ? pick({Scalar::i32, Scalar::f32}) : static_cast<Scalar>(below(scalar_count));
  }
  Scalar integer_type() { return one_in(2) ? Scalar::i32 : static_cast<Scalar>(between(1, 8)); }
  Shape shape() {
    return one_in(3)
               ? pick({Shape::vector(2), Shape::vector(3), Shape::vector(4), Shape::matrix(2, 2), Shape::matrix(2, 3)})
               : Shape{};
  }

  /// Mostly small, sometimes at the edge of the type.
  Bits bits(Scalar type) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (is_smooth() && is_float(type)) return bits_from_double(type, real());
    const int kind = is_smooth() ? 2 : below(10);
    if (kind == 0) {
      const Bits any = engine_();
      return type == Scalar::u1 ? any & 1 : read_bits(type, &any);
    }
    if (kind == 1)
      return bits_from_double(type, pick({infinity, -infinity, std::nan(""), -0.0, 0x1p31, 0x1p-140, 255.0}));
    if (is_float(type)) return bits_from_double(type, between(-30, 30) / (kind < 6 ? 2.0 : 7.0));
    return bits_from_integer(type, type == Scalar::u1 ? below(2) : kind < 7 ? between(-2, 8) : between(-70, 70));
  }

 private:
  std::mt19937_64 engine_;
  Flavour flavour_;
};

}  // namespace raddle::fuzz
