#pragma once

#include <array>
#include <concepts>
#include <span>

#include "raddle/embed/field.h"

namespace raddle {

/// Puts scalar keys in rising order, with NaN last, and moves the cells of each of `values` alike. Equal keys keep
/// their order. All have one axis, of the same length.
void parallel_sort(const View& keys, std::span<const View> values = {});

template <std::derived_from<embed::UntypedField>... Values>
void parallel_sort(const embed::UntypedField& keys, const Values&... values) {
  parallel_sort(keys.view(), std::array<View, sizeof...(Values)>{values.view()...});
}

}  // namespace raddle
