// Which values need a derivative: those that depend on a differentiable array, and that another depends on.
#pragma once

#include <string>

#include "autodiff/autodiff.h"
#include "passes/implications.h"

namespace raddle::autodiff {

[[noreturn]] void refuse(const ir::Function& function, const ir::Op& op, const std::string& message);

class Activity {
 public:
  Activity(const ir::Function& function, const Arrays& arrays);

  [[nodiscard]] const StandIns& stand_ins() const { return arrays_.stand_ins; }

  [[nodiscard]] bool is_active(ir::Value value) const { return holds(value.index, function_.type(value).scalar); }
  [[nodiscard]] bool is_active(ir::MemoryId memory) const { return holds(node(memory), function_[memory].scalar); }
  /// Whether it is active, or is the activity of differentiable cells that the function deactivates.
  [[nodiscard]] bool needs_twin(ir::MemoryId memory) const {
    return is_active(memory) || deactivated_.contains(memory.index);
  }
  /// Whether a `select`, a minimum or a maximum gives it, or they or a branch may discard it or something made from it.
  [[nodiscard]] bool may_be_unchosen(ir::Value value) const { return unchosen_.holds(value.index); }
  /// Whether the op bears on the twin of its memory.
  [[nodiscard]] bool reaches_twin(const ir::Op& op) const;
  /// Whether the function writes a differentiable array.
  [[nodiscard]] bool has_outputs() const { return has_outputs_; }
  /// The first of each kind, for each array.
  [[nodiscard]] std::vector<Gap> gaps() const;
  /// Throws if a derivative would have to pass through an op that has none in either mode.
  void check(bool is_adjoint = false) const;

 private:
  [[nodiscard]] std::uint32_t node(ir::MemoryId memory) const { return function_.values.size() + memory.index; }
  [[nodiscard]] bool holds(std::uint32_t node, Scalar type) const {
    return is_float(type) && varied_.holds(node) && useful_.holds(node);
  }
  /// Whether derivatives stop at the memory.
  [[nodiscard]] bool is_constant(ir::MemoryId memory) const;
  void flow(std::uint32_t from, std::uint32_t to, bool is_through_array = false);
  void flow(std::span<const ir::Value> values, const ir::Op& to_results_of);
  void connect(ir::RegionId region, const ir::Op* owner);
  void connect_memory(const ir::Op& op);
  std::set<std::uint32_t> find_skippable(ir::RegionId region);
  /// To a result, or to one of the kernel's arrays.
  [[nodiscard]] bool passes_on_derivatives(const ir::Op& op) const;
  [[nodiscard]] std::vector<Slot> sources_of(ir::MemoryId memory) const;
  void check_write(const ir::Op& op) const;
  void check_frozen(const ir::Op& mark) const;

  const ir::Function& function_;
  const Arrays& arrays_;
  passes::Implications varied_;
  passes::Implications useful_;
  /// From what is written to what it was made from, through constant arrays too. Nothing is assumed.
  passes::Implications sources_;
  /// The same way, through loops and variables, but not through the kernel's arrays.
  passes::Implications unchosen_;
  std::set<std::uint32_t> deactivated_;
  bool has_outputs_ = false;
};

}  // namespace raddle::autodiff
