#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "codegen/compiler.h"
#include "driver/disk_cache.h"
#include "driver/profile.h"
#include "raddle/driver/program.h"
#include "runtime/backend.h"
#include "runtime/fork.h"
#include "runtime/log_reader.h"
#include "runtime/random_keys.h"

namespace raddle {
namespace driver {
struct Annex;

/// Compiling, differentiating and interpreting all recurse, as deep as the kernel does.
inline constexpr std::size_t ample_stack = std::size_t{6} << 20;

/// Work that has been put off, and must be done before the cells that it reads are overwritten.
class DeferredWork {
 public:
  virtual ~DeferredWork() = default;
  /// Null stands for any cells.
  virtual void before_write(const View::State* cells) = 0;
};

}  // namespace driver

struct Device::State {
  using Code = std::shared_ptr<const runtime::Executable>;

  State(Arch arch, DeviceOptions wanted);

  /// Compiles the kernel, unless a twin's code is still in use or is on disk.
  Code code_for(const ir::Function& kernel);
  [[nodiscard]] passes::Lowered lower(const ir::Function& kernel, const passes::Target& target) const;
  /// Runs the passes and the compiler, which may be for another machine.
  runtime::CompiledKernel generate(const ir::Function& kernel, codegen::Compiler& generator);
  [[nodiscard]] bool is_gpu() const { return !backend->shares_host_memory(); }
  Bits next_random_key() { return random_keys_.next(); }

  const Arch arch;
  const DeviceOptions options;
  std::unique_ptr<runtime::Backend> backend;
  const Capabilities capabilities;              ///< Less those that the options switch off.
  std::unique_ptr<codegen::Compiler> compiler;  ///< Null for the interpreter.

  runtime::LogReader log;
  driver::Profile profile;
  std::optional<driver::DiskCache> disk_cache;

  /// Guards `scratch` and `copiers`, which serve transfers between the host and a GPU.
  runtime::LongMutex transfer_mutex;
  std::unique_ptr<runtime::Buffer> scratch;
  std::map<std::pair<Scalar, std::size_t>, Code> copiers;  ///< By scalar and number of axes.

  /// A handle that does not keep the device alive, for what the device itself owns.
  static Device unowned(Device device) {
    device.state_ = {std::shared_ptr<State>(), device.state_.get()};
    return device;
  }
  /// The kernels of `src/algorithms`, traced once for each device.
  runtime::BriefMutex library_mutex;
  std::unordered_map<std::string, Program> library;
  std::vector<View> library_scratch;

  /// The tensors' engine, made under `library_mutex`. It is the `watcher` while it shares memory with kernels.
  std::unique_ptr<driver::DeferredWork> tensors;
  std::atomic<driver::DeferredWork*> watcher = nullptr;
  void before_write(const View::State* cells) const {
    if (driver::DeferredWork* const work = watcher.load(std::memory_order_acquire)) work->before_write(cells);
  }

  /// Of the buffers that have derivatives. `annex.cpp` guards it.
  std::vector<std::weak_ptr<driver::Annex>> annexes;

 private:
  runtime::CompiledKernel compile(const ir::Function& kernel, const std::string& fingerprint);

  runtime::RandomKeys random_keys_{options.random_seed};
  runtime::BriefMutex cache_mutex_;
  std::unordered_map<std::string, std::weak_ptr<const runtime::Executable>> cache_;  ///< By fingerprint.
};

}  // namespace raddle
