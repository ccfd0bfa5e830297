// How a launch hands its arguments to a task: the SPIR-V emitter and the runtime both follow this.
#pragma once

#include <cstddef>
#include <cstdint>

#include "raddle/core/capabilities.h"

namespace raddle::runtime::vulkan {

/// The push constants start with this. A grid too long for one dispatch is launched in pieces.
struct Grid {
  std::uint32_t first_block = 0;
  std::uint32_t block_count = 0;  ///< Of the whole grid.
};

/// The most that `Capabilities::argument_bytes` can be.
constexpr std::uint32_t max_pushed_bytes = 256;

/// Then comes a u64 for each of the task's `parameter_slots`; or, if they do not fit, the address of those.
inline bool pushes_parameters(std::size_t count, const Capabilities& device) {
  return sizeof(Grid) + (count * sizeof(std::uint64_t)) <= static_cast<std::size_t>(device.argument_bytes);
}

/// A driver without `unbounded_loops` gives each thread 65,535 turns for all its loops, and then runs each loop once.
/// So a task ends with one more loop, of `turns` turns, and says here if that was cut short.
struct LoopProbe {
  /// The specialisation constant that holds its address.
  static constexpr std::uint32_t constant_id = 0;

  std::uint32_t turns = 8;  ///< More than a driver peels off.
  std::uint32_t was_cut_short = 0;
};

}  // namespace raddle::runtime::vulkan
