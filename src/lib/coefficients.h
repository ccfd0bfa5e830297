// The constants of the maths library, for one float type.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace raddle::lib {

struct Coefficients {
  /// Constant term first. In what follows it is P, and z is x^2.
  using Polynomial = std::vector<double>;

  Polynomial exp;         ///< exp(x) = 1 + x + z P(x), for |x| <= ln(2)/2.
  Polynomial log;         ///< log(1 + x) = x + z P(x), for 1 + x within a factor sqrt(2) of 1. Only f32 has it.
  Polynomial atanh;       ///< atanh(x) = x + x z P(z), for |x| <= 3 - sqrt(8).
  Polynomial atanh_tail;  ///< atanh(x) = x + x z / 3 + x z^2 P(z) there, to ten more bits or so.
  Polynomial sin;         ///< sin(x) = x + x z P(z), for |x| <= pi/4.
  Polynomial cos;         ///< cos(x) = 1 + z P(z) there.
  Polynomial wide_sin;    ///< The same two for |x| <= pi/2.
  Polynomial wide_cos;
  Polynomial tan;       ///< tan(x) = x + x z P(z), for |x| <= pi/4.
  Polynomial asin;      ///< Likewise, for |x| <= 1/2.
  Polynomial atan;      ///< Likewise, for |x| <= 1.
  Polynomial tanh;      ///< Likewise, for |x| <= 5/8.
  Polynomial erf;       ///< erf(x) = x + x P(z), for |x| <= 1.
  Polynomial log_erfc;  ///< erf(x) = 1 - exp(P(x - 1)), from 1 until that rounds to 1.

  // Each is the sum of its pieces. The first piece of ln2 is short, so that its product with an exponent is exact.
  std::array<double, 2> ln2;
  std::array<double, 2> third;
  std::array<double, 3> half_pi;
  /// The binary fraction of 2/pi, in words as wide as the type.
  std::vector<std::uint64_t> two_over_pi;
};

const Coefficients& f32_coefficients();
const Coefficients& f64_coefficients();

}  // namespace raddle::lib
