// What a module file holds. `docs/deploying.md` gives its layout and the calling convention of its code. Every later
// release must run version 1 files, so a change to either needs a new version, with the old one still read.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "raddle/core/capabilities.h"
#include "runtime/compiled_kernel.h"
#include "runtime/log.h"

namespace raddle::deploy {

inline constexpr std::int64_t format_version = 1;

/// As files and the C API number them.
inline constexpr std::array numbered_scalars{Scalar::u1,   Scalar::i8,  Scalar::i16, Scalar::i32, Scalar::i64,
                                             Scalar::u8,   Scalar::u16, Scalar::u32, Scalar::u64, Scalar::f16,
                                             Scalar::bf16, Scalar::f32, Scalar::f64};

/// A packed array spans fewer scalars than this.
inline constexpr std::int64_t packed_limit = std::int64_t{1} << 30;
/// On a GPU, it starts at a multiple of this.
inline constexpr int packed_alignment = 16;
/// Vulkan code counts on no more push constants than every device has.
inline constexpr int vulkan_argument_bytes = 128;

/// The contents of a file. Kernels, and the memories and parameters in them, are referred to by position.
struct Image {
  /// Holds fields that the kernels captured.
  struct Memory {
    std::int64_t size = 0;
    std::int64_t margin = 0;  ///< Zeros that can be read on each side.
    std::string contents;     ///< Zeros follow.
  };

  struct Parameter {
    ValueType type;
    /// A value has a slot for each component. An array has one for its address, then an extent and a stride for each
    /// of its own axes and its element's.
    std::uint32_t slot = 0;
    bool is_array = false;
    int rank = 0;
    bool is_written = false;
    bool has_wide_indices = false;
  };

  struct Capture {
    std::uint32_t slot = 0;
    std::uint32_t memory = 0;
    std::int64_t offset = 0;
  };

  struct Results {
    std::uint32_t slot = 0;
    std::vector<ValueType> types;
  };

  struct Reports {
    std::uint32_t log_slot = 0;
    std::uint32_t first_message_slot = 0;
    std::vector<runtime::Message> messages;
  };

  struct Kernel {
    std::string name;
    std::uint32_t slot_count = 0;  ///< One more follows, for the frame.
    std::vector<Parameter> parameters;
    std::vector<Capture> captures;
    std::optional<Results> results;
    std::optional<std::uint32_t> random_slot;
    std::optional<Reports> reports;
  };

  /// A kernel's code for arrays that meet some conditions.
  struct Variant {
    /// Whether each array must be row-major with no gaps, not empty, aligned and within `packed_limit`, and two may
    /// overlap only if neither is written.
    bool needs_packed_arrays = false;
    /// For each parameter, the most scalars that it may span; 0 for no limit.
    std::vector<std::int64_t> max_spans;
    runtime::CompiledKernel code;
  };

  struct Target {
    enum class Kind : std::uint8_t { cpu, cuda, vulkan };

    std::string name;
    Kind kind = Kind::cpu;
    /// The x86-64 level, the compute capability, or the size of a subgroup.
    int level = 0;
    /// The most threads that may run a CPU task, or the most that a Vulkan block has.
    int threads = 0;
    /// What Vulkan code may use.
    int shared_bytes = 0;
    std::vector<Feature> features;
    /// For each kernel. A launch takes the first that suits it, and the last suits any.
    std::vector<std::vector<Variant>> variants;
  };

  std::vector<Memory> memories;
  std::vector<Kernel> kernels;
  std::vector<Target> targets;
};

/// The features that a file can name.
std::span<const Feature> vulkan_features();

/// Throws if the image is past one of the format's limits.
std::string encode(const Image& image);
/// Throws unless the bytes are a whole module, with every number in range.
Image decode(std::string_view bytes);

}  // namespace raddle::deploy
