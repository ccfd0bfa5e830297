// Tracing a kernel once, and launching it many times.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "raddle/driver/view.h"
#include "raddle/lang/place.h"

namespace raddle {

/// One component of a value parameter, or one array.
struct Argument {
  Bits bits = 0;
  const View* view = nullptr;
};

/// A traced kernel. The first launch with each set of facts about its arrays (which overlap, which are contiguous,
/// aligned and small) compiles it. Copies share the machine code, and any thread may launch.
class Program {
 public:
  Program() = default;

  /// Arguments come in the order of the trace's parameters. If the kernel has results, this waits for it and writes
  /// their components to `results`; it also waits if an argument is borrowed host memory.
  void launch(std::span<const Argument> arguments, std::span<Bits> results = {}) const;
  /// Runs it backwards from the arrays' present values, which stay as they are: moves the gradients of what it writes
  /// to those of what it reads. Its random numbers are those of the latest launch.
  void launch_adjoint(std::span<const Argument> arguments) const;
  /// Finds each parallel loop's fastest block size, or its fastest numbers of lanes and threads, for later launches
  /// with arrays of about these sizes. Trials run on copies, so nothing else changes. Returns whether any were needed:
  /// the choice is kept in the disk cache.
  bool tune(std::span<const Argument> arguments) const;  // NOLINT(modernize-use-nodiscard)

  [[nodiscard]] const std::vector<ValueType>& result_types() const;
  /// The IR as traced, in its text form.
  [[nodiscard]] std::string ir() const;
  /// The assembly or PTX that these arguments would run.
  [[nodiscard]] std::string assembly(std::span<const Argument> arguments) const;
  /// What the compiler made of each loop for these arguments, and which accesses are slow: `file:line: remark` lines.
  [[nodiscard]] std::string remarks(std::span<const Argument> arguments) const;
  /// The PTX module of each task, as a GPU of this compute capability (90 for an H100) would run them. Works on any
  /// device, and needs no GPU.
  [[nodiscard]] std::vector<std::string> ptx(std::span<const Argument> arguments, int compute_capability) const;

  struct State;
  explicit Program(std::shared_ptr<State> state) : state_(std::move(state)) {}
  [[nodiscard]] State& state() const;

 private:
  std::shared_ptr<State> state_;
};

/// While one lives, the functions of `lang` on this thread build its kernel. Dropping it abandons the kernel.
class Trace {
 public:
  Trace(const Device& device, std::string name);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// Throws if no kernel is being traced on this thread.
  static Trace& current();
  static bool is_active();

  lang::Expr value_parameter(const ValueType& type);
  /// Takes any array with the example's element type and rank, if `needs_wide_indices` says the same of both.
  lang::ArrayRef array_parameter(const View& example);
  /// Takes any view with the example's element type and layout, which become constants in the code.
  lang::ArrayRef field_parameter(const View& example);
  /// The gradient of whatever is passed for an `array_parameter`.
  lang::ArrayRef gradient_parameter(const lang::ArrayRef& array);
  /// A view that every launch uses, and that the program keeps alive. Its layout is constant in the code.
  lang::ArrayRef capture(const View& view);
  /// Where to store the next of the kernel's results. Zero if nothing is stored.
  lang::Place add_result(const ValueType& type);

  /// Ends the trace.
  Program finish();

 private:
  struct State;
  State& state();

  std::unique_ptr<State> state_;
};

/// Whether an axis is too long for i32 indices.
bool needs_wide_indices(const View& view);

}  // namespace raddle
