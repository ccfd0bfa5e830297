#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "raddle/core/capabilities.h"
#include "raddle/core/opcode.h"
#include "raddle/core/types.h"

namespace raddle::passes {

/// What the passes need to know of the machine.
struct Target {
  enum class Kind : std::uint8_t { cpu, gpu };
  Kind kind = Kind::cpu;

  /// Library ops (`exp`, `rsqrt`...) that the emitter maps to hardware approximations under `fast_math`.
  std::vector<std::pair<Opcode, Scalar>> approximations;

  // CPU.
  int workers = 1;
  int vector_bytes = 32;  ///< 0 keeps loops scalar.
  int vector_registers = 16;
  bool has_fast_gather = false;
  /// A loop that writes more than this would find none of it still in the cache.
  std::int64_t cache_bytes = std::int64_t{32} << 20;

  Capabilities device;
  /// Whether subgroup ops must be told their members, and `subgroup_mask` can name lanes that came together.
  bool names_members = true;
  /// If not 0, a GPU thread's local arrays beyond this many bytes must go in the frame.
  std::int64_t private_bytes = 0;

  /// The shared memory that the GPU scheduler may take for itself.
  [[nodiscard]] int staging_bytes() const { return std::min(device.shared_bytes, 48 * 1024); }
};

}  // namespace raddle::passes
