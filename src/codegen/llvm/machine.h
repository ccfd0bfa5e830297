#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "passes/pipeline.h"

namespace llvm {
class TargetMachine;
}  // namespace llvm

namespace raddle::codegen {

/// The instruction sets that the emitter tells apart.
enum class Isa : std::uint8_t { generic, sse, avx, avx512, ptx };

constexpr int vector_bytes(Isa isa) { return isa == Isa::avx512 ? 64 : isa == Isa::avx ? 32 : 16; }

/// A task's entry point has this name.
inline constexpr const char* task_symbol = "raddle_task";

struct TaskCode {
  std::string bytes;
  std::vector<std::uint32_t> parameter_slots;  ///< Of a GPU task.
  std::int64_t local_bytes = 0;
  std::int64_t dynamic_shared_bytes = 0;
  bool has_parts = false;  ///< See `outline.h`.
};

/// LLVM's optimiser and code generator, set up for one processor. Any thread may call.
class Machine {
 public:
  struct Processor {
    std::string triple;
    std::string model;
    std::string features;

    /// `model` is empty for the host's own.
    static Processor host(const std::string& model);
    static Processor gpu(int compute_capability);
  };
  enum class Output : std::uint8_t { object, assembly };

  Machine(Processor processor, bool verify);
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  [[nodiscard]] const Processor& processor() const { return processor_; }
  [[nodiscard]] Isa isa() const { return isa_; }
  [[nodiscard]] Output loadable_output() const { return isa_ == Isa::ptx ? Output::assembly : Output::object; }
  /// `feature` is one of LLVM's, with its sign: "+avx2".
  [[nodiscard]] bool has(const char* feature);
  /// Large tasks are compiled side by side.
  std::vector<TaskCode> compile(const std::vector<passes::Task>& tasks, Output output);

 private:
  /// LLVM's own is slow to make and serves one thread at a time, so idle ones are kept.
  std::shared_ptr<llvm::TargetMachine> lease();
  TaskCode compile(const passes::Task& task, Output output);
  struct Job;
  TaskCode run(Job& job, const passes::Task& task, Output output) const;

  Processor processor_;
  bool verify_;
  Isa isa_ = Isa::generic;
  std::mutex mutex_;
  std::vector<std::unique_ptr<llvm::TargetMachine>> idle_;
};

}  // namespace raddle::codegen
