// A host value as the driver has it: `Bits` for each component.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "raddle/embed/host_types.h"

namespace raddle::embed {

template <class T>
std::vector<Bits> to_components(const T& value) {
  std::vector<Bits> components(type_of<T>.shape.size());
  const auto* next = reinterpret_cast<const std::byte*>(&value);
  for (Bits& bits : components) {
    bits = read_bits(type_of<T>.scalar, next);
    next += byte_size(type_of<T>.scalar);
  }
  return components;
}

template <class T>
T from_components(std::span<const Bits> components) {
  T value{};
  auto* next = reinterpret_cast<std::byte*>(&value);
  for (const Bits bits : components) {
    write_bits(type_of<T>.scalar, bits, next);
    next += byte_size(type_of<T>.scalar);
  }
  return value;
}

}  // namespace raddle::embed
