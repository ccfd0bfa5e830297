// The state of the trace that this thread is building.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "lang/frame.h"
#include "lang/log.h"
#include "raddle/core/capabilities.h"
#include "raddle/lang/control.h"

namespace raddle::lang {

struct Settings {
  Scalar integer = Scalar::i32;
  Scalar real = Scalar::f32;
  Bounds bounds = Bounds::unchecked;
  bool debug = false;
  WarningHandler on_warning;
  int max_call_depth = 64;
  Capabilities device;
};

struct Routine {
  std::int64_t number = 0;
  std::vector<ValueType> parameters;
  std::vector<ValueType> results;
};

/// While one lives, the functions of `lang` on this thread append to its builder. Contexts nest.
class Context {
 public:
  explicit Context(ir::Builder& builder, Settings settings = {});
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
  /// The same, for a sparse or quantised field: see `ir::Memory::stand_in`.
  ArrayRef add_stand_in(const ValueType& element, const Layout& layout);
  /// An array whose extents and strides arrive with its address: see `ir::Memory::slot`.
  ArrayRef add_array(const ValueType& element, int rank, Scalar extent_type = Scalar::i32);
  /// The slot that each launch fills with a fresh 64-bit key, if the kernel draws random numbers.
  [[nodiscard]] std::optional<std::uint32_t> random_slot() const { return random_slot_; }
  /// Present if the kernel prints or checks anything.
  [[nodiscard]] const std::optional<Reports>& reports() const { return reports_; }
  /// For a pass that keeps the memories and slots of the other's function, and adds checks of its own.
  void take_reports(Context& other) { reports_ = std::exchange(other.reports_, {}); }
  /// Checks that every construct has been ended.
  void finish() const;

  /// A scalar for one of the builder's values, and back.
  [[nodiscard]] Expr wrap(ir::Value value) const;
  [[nodiscard]] static ir::Value unwrap(const Expr& scalar);

  /// A `call` or an `external` on the `hidden` operands and then the arguments' components.
  [[nodiscard]] std::vector<Expr> emit_call(Opcode code, std::int64_t callee, ir::Values hidden,
                                            std::span<const Expr> arguments,
                                            std::span<const ValueType> result_types) const;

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
  Reports& open_log();
  /// Throws for a value or a variable that the code being traced cannot see.
  [[noreturn]] void reject_out_of_scope(const char* complaint) const;
  /// Whether any check has failed since the log was last read.
  ir::Value has_failed();

  ir::Builder& builder;
  Settings settings;
  /// Tells this trace's values from any other's.
  const std::uint32_t serial;
  /// The first is the body of the kernel, or of the routine being traced.
  std::vector<Frame> frames;
  std::vector<ir::LocationId> callers;
  /// A function is traced anew for each bounds mode that it is called in.
  std::map<std::pair<const void*, Bounds>, Routine> routines;
  std::uint32_t parallel_loop_count = 0;
  /// The body of the parallel loop that each shared memory belongs to.
  std::map<std::uint32_t, ir::RegionId> owners;
  /// For each memory that `stop_gradient` was given, the region where that holds.
  std::map<std::uint32_t, ir::RegionId> stopped;

 private:
  ArrayRef add_argument(const ValueType& element, Layout layout, Scalar extent_type);

  Context* outer_;
  std::optional<std::uint32_t> random_slot_;
  std::optional<Reports> reports_;
};

}  // namespace raddle::lang
