// The state of the trace that this thread is building.
#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"
#include "lang/frame.h"
#include "raddle/lang/control.h"

namespace raddle::lang {

struct Defaults {
  Scalar integer = Scalar::i32;
  Scalar real = Scalar::f32;
};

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

  /// Pushes the frame, and opens its region unless it is a block.
  Frame& open(Frame frame);
  /// The frame of a block from `begin_block`. Throws if it has ended.
  Frame& block(int number);
  /// The parallel loop being traced, if any.
  Frame* parallel_loop();

  /// A memory for a local declared in the open region at `depth`.
  ir::MemoryId add_local(const ValueType& type, int depth);
  /// The same, set to zero ahead of the statement being traced at that depth.
  ir::MemoryId add_zeroed_local(const ValueType& type, int depth);
  ir::Value random_key();

  ir::Builder& builder;
  const Defaults defaults;
  /// Tells this trace's values from any other's.
  const std::uint32_t serial;
  /// The first is the kernel's body.
  std::vector<Frame> frames;
  std::vector<ir::LocationId> callers;
  std::uint32_t parallel_loop_count = 0;

 private:
  ArrayRef add_argument(const ValueType& element, Layout layout, Scalar extent_type);

  Context* outer_;
  std::optional<std::uint32_t> random_slot_;
};

}  // namespace raddle::lang
