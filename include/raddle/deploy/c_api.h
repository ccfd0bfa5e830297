// Running saved kernels from C. This needs only `libraddle_runtime`; the manual is `docs/deploying.md`.
#pragma once

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum raddle_status {
  RADDLE_OK = 0,
  RADDLE_BAD_ARGUMENT = 1,  ///< Also a file that is missing, cut, damaged or too new.
  RADDLE_DEVICE_ERROR = 2,  ///< A device that is missing, unsuitable, full or failing.
  RADDLE_CHECK_FAILED = 3,  ///< An assertion or a check of bounds, in the kernel.
  RADDLE_INTERNAL_ERROR = 4,
} raddle_status;

/// For `raddle_operand.scalar`.
enum {
  RADDLE_BOOL,
  RADDLE_I8,
  RADDLE_I16,
  RADDLE_I32,
  RADDLE_I64,
  RADDLE_U8,
  RADDLE_U16,
  RADDLE_U32,
  RADDLE_U64,
  RADDLE_F16,
  RADDLE_BF16,
  RADDLE_F32,
  RADDLE_F64,
};

/// For `raddle_operand.flags`.
enum {
  RADDLE_WRITABLE = 1,
  /// An array in CUDA's memory, with no work pending on it. A GPU copies any other in, and out again.
  RADDLE_ON_GPU = 2,
};

/// The caller's memory for a value, an array or a result. A vector adds an axis, and a matrix two.
typedef struct raddle_operand {
  int32_t scalar;
  const void* data;
  uint32_t flags;
  int32_t rank;
  const int64_t* extents;
  const int64_t* byte_strides;  ///< Null for row-major.
} raddle_operand;

/// All zeros are the defaults.
typedef struct raddle_options {
  const char* target;  ///< A target's name, or "cpu", "cuda" or "vulkan"; by default the fastest that can run.
  const char* gpu;     ///< Part of a Vulkan device's name.
  int32_t threads;
  uint64_t random_seed;
  /// Takes what kernels print, in place of the standard output. The text has no terminator.
  void (*on_print)(void* context, const char* text, size_t length);
  void* context;
} raddle_options;

typedef struct raddle_module raddle_module;

/// A module is machine code, so trust it as you would a shared library. `options` may be null.
raddle_status raddle_open(const char* path, const raddle_options* options, raddle_module** module);
raddle_status raddle_open_bytes(const void* bytes, size_t size, const raddle_options* options, raddle_module** module);
void raddle_close(raddle_module* module);

/// The name of the target that was chosen. It lasts as long as the module.
const char* raddle_target(const raddle_module* module);

/// Takes an operand for each of the kernel's parameters, then one for each result. When it returns, those are written.
/// Any thread may call.
raddle_status raddle_launch(const raddle_module* module, const char* kernel, const raddle_operand* operands,
                            size_t count);

/// Explains this thread's latest failure. It lasts until the next.
const char* raddle_error(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, performance-enum-size)
