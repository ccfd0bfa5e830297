// The state of the trace that this thread is building.
#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"
#include "raddle/lang/control.h"

namespace raddle::lang {

struct Defaults {
  Scalar integer = Scalar::i32;
  Scalar real = Scalar::f32;
};

/// An open construct. `control.cpp` explains how they turn jumps into structured control flow.
struct Frame;

/// While one lives, the functions of `lang` on this thread append to its builder. Contexts nest.
class Context {
 public:
  explicit Context(ir::Builder& builder, Defaults defaults = {});
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Throws if no kernel is being traced on this thread.
  static Context& current();
  static bool is_active();

  /// A value passed in one slot for each component.
  Expr add_parameter(const ValueType& type);
  /// An array whose layout is fixed in the code. It takes one slot, for the address.
  ArrayRef add_field(const ValueType& element, const Layout& layout);
  /// An array whose extents and strides arrive with its address: see `ir::Memory::slot`.
  ArrayRef add_array(const ValueType& element, int rank, Scalar extent_type = Scalar::i32);
  /// The slot that each launch fills with a fresh 64-bit key, if the kernel draws random numbers.
  [[nodiscard]] std::optional<std::uint32_t> random_slot() const { return random_slot_; }
  /// Checks that every construct has been ended.
  void finish();

  /// A scalar for one of the builder's values, and back.
  [[nodiscard]] Expr wrap(ir::Value value) const;
  [[nodiscard]] static ir::Value unwrap(const Expr& scalar);

  ir::Builder& builder;
  const Defaults defaults;
  /// Tells this trace's values from any other's.
  const std::uint32_t serial;

 private:
  friend struct Control;

  Context* outer_;
  std::vector<Frame> frames_;
  std::vector<ir::LocationId> callers_;
  std::optional<std::uint32_t> random_slot_;
  std::uint32_t parallel_loops_ = 0;
};

}  // namespace raddle::lang
