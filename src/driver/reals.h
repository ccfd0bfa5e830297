// A view of floats as doubles, one for each scalar in row-major order.
#pragma once

#include <fmt/core.h>

#include <span>
#include <vector>

#include "raddle/core/error.h"
#include "raddle/driver/view.h"

namespace raddle::driver {

inline std::size_t scalar_count_of(const View& view) { return view.cell_count() * view.element_type().shape.size(); }

inline std::vector<double> read_reals(const View& view) {
  const Scalar type = view.element_type().scalar;
  std::vector<double> reals(scalar_count_of(view));
  std::vector<std::byte> bytes(reals.size() * byte_size(type));
  view.copy_to(bytes.data());
  for (std::size_t k = 0; k < reals.size(); ++k) {
    reals[k] = bits_to_double(type, read_bits(type, &bytes[k * byte_size(type)]));
  }
  return reals;
}

inline void write_reals(const View& view, std::span<const double> reals) {
  if (reals.size() != scalar_count_of(view)) {
    throw Error(ErrorKind::argument,
                fmt::format("the field has {} scalars, but {} were given", scalar_count_of(view), reals.size()));
  }
  const Scalar type = view.element_type().scalar;
  std::vector<std::byte> bytes(reals.size() * byte_size(type));
  for (std::size_t k = 0; k < reals.size(); ++k) {
    write_bits(type, bits_from_double(type, reals[k]), &bytes[k * byte_size(type)]);
  }
  view.copy_from(bytes.data());
}

}  // namespace raddle::driver
