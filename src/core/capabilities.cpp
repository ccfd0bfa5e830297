#include "raddle/core/capabilities.h"

#include <algorithm>
#include <array>

namespace raddle {
namespace {

constexpr auto names = std::to_array<std::string_view>({
#define RADDLE_FEATURE(name) #name,
#include "raddle/core/features.def"
});

}  // namespace

std::string_view name(Feature feature) { return names[static_cast<int>(feature)]; }

std::vector<Feature> all_features() {
  std::vector<Feature> features(names.size());
  for (std::size_t number = 0; number < names.size(); ++number) features[number] = static_cast<Feature>(number);
  return features;
}

const MatrixUnit* Capabilities::matrix_unit(Scalar input) const {
  // Tiles have no polyfill for what their scalars need.
  if (input == Scalar::f16 && !(has(Feature::float16) && has(Feature::int16) && has(Feature::storage16)))
    return nullptr;
  if (bit_width(input) == 8 && !(has(Feature::int8) && has(Feature::storage8))) return nullptr;
  const auto found = std::ranges::find(matrix_units, input, &MatrixUnit::input);
  return found != matrix_units.end() && has(Feature::cooperative_matrices) ? &*found : nullptr;
}

}  // namespace raddle
