#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "raddle/core/capabilities.h"
#include "raddle/core/checks.h"
#include "raddle/core/types.h"

namespace raddle {

enum class Arch : std::uint8_t {
  cpu,
  cuda,
  /// Runs kernels as traced, with no passes, one op at a time. It is the oracle for the others, and very slow.
  interpreter,
  vulkan,
};

/// Machine code is kept on disk, so that later runs need not generate it again.
struct CacheOptions {
  bool enabled = true;
  /// Empty for `raddle` in the user's cache folder, `$XDG_CACHE_HOME` or `~/.cache`.
  std::string folder;
  /// Past this, the entries that have gone unused for longest are deleted.
  std::int64_t max_bytes = std::int64_t{256} << 20;
};

struct DeviceOptions {
  bool fast_math = true;
  Scalar default_integer = Scalar::i32;
  Scalar default_float = Scalar::f32;
  std::uint64_t random_seed = 0;
  /// CPU threads; 0 for as many as the process may use.
  int threads = 0;
  /// An LLVM processor name to compile for instead of the host's, such as "haswell". The host must be able to run it.
  std::string cpu_model;
  /// Verify the IR after every pass.
  bool verify_ir = false;
  /// Print each task's final IR to the standard error.
  bool print_ir = false;
  /// Of every subscript, unless a kernel or an access says otherwise.
  Bounds bounds = Bounds::unchecked;
  /// Check bounds, assertions and integer division, and throw from the launch that failed.
  bool debug = false;
  /// How deep recursive calls may nest; 0 for 1,000 on the CPU and 64 on a GPU, where every thread has a stack.
  int max_call_depth = 0;
  /// Takes what kernels print; by default it goes to the standard output.
  std::function<void(std::string_view)> on_print;
  /// By default warnings go to the standard error.
  WarningHandler on_warning;
  CacheOptions cache;
  /// Time every task: see `profiler.h`. Each launch then waits for its kernel.
  bool profile = false;
  /// Tune each kernel at its first launch with arrays of each size: see `Program::tune`.
  bool autotune = false;
  /// Which GPU: its number, or on Vulkan part of its name. Empty for the default. A process uses only one CUDA GPU.
  std::string gpu;
  /// Compile as if the device lacked these, to see how a program fares on one that does.
  std::vector<Feature> without;
};

/// A processor, its memory and the kernels compiled for it. Copies share one device.
class Device {
 public:
  /// Throws if the machine has no such device.
  explicit Device(Arch arch, const DeviceOptions& options = {});
  /// CUDA if there is a GPU, otherwise the CPU.
  static Device best(const DeviceOptions& options = {});
  static bool is_available(Arch arch);

  [[nodiscard]] Arch arch() const;
  [[nodiscard]] const DeviceOptions& options() const;
  /// For people: the processor's model.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] const Capabilities& capabilities() const;
  /// Waits for every launch so far, in every stream, and throws if a check in one of them failed. Reading a view or a
  /// kernel's result does the same.
  void synchronise() const;

  bool operator==(const Device&) const = default;

  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace raddle
