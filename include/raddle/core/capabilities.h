// What a device can do. Kernels may read it as they are traced, and `legalise` makes up for much that is missing.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "raddle/core/types.h"

namespace raddle {

enum class Feature : std::uint8_t {
#define RADDLE_FEATURE(name) name,
#include "raddle/core/features.def"
};

std::string_view name(Feature feature);
std::vector<Feature> all_features();

/// The hardware multiplies a `rows` by `depth` tile of `input` with a `depth` by `columns` one, and adds the product
/// to a tile of f32, or of i32 if the input is an integer. An input of f32 is rounded to tf32.
struct MatrixUnit {
  Scalar input = Scalar::f16;
  int rows = 0;
  int columns = 0;
  int depth = 0;
  bool operator==(const MatrixUnit&) const = default;
};

struct Capabilities {
  int subgroup_size = 32;
  int max_block_size = 1024;
  /// The most shared memory that a block may have.
  int shared_bytes = 48 * 1024;
  /// Multiprocessors or CPU threads; 0 if the device does not say.
  int processors = 0;
  /// Bytes of a task's arguments that travel with its launch; on Vulkan more go through a buffer.
  int argument_bytes = 4096;
  std::vector<MatrixUnit> matrix_units;
  std::uint64_t missing = 0;  ///< A bit for each `Feature`.

  [[nodiscard]] bool has(Feature feature) const { return ((missing >> static_cast<int>(feature)) & 1) == 0; }
  void remove(Feature feature) { missing |= std::uint64_t{1} << static_cast<int>(feature); }
  /// Null if products of this type run as ordinary code.
  [[nodiscard]] const MatrixUnit* matrix_unit(Scalar input) const;
  bool operator==(const Capabilities&) const = default;
};

}  // namespace raddle
