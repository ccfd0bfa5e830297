// The plan that a trace leaves for its launches.
#pragma once

#include <array>
#include <atomic>
#include <forward_list>
#include <optional>
#include <vector>

#include "driver/device_state.h"
#include "driver/tuning.h"
#include "driver/view_state.h"
#include "raddle/driver/program.h"

namespace raddle {
namespace driver {

/// For each axis of an array, its extent, or 0 if only the launch is to know that.
using ShortExtents = std::array<std::uint8_t, 8>;

/// What a launch finds out about a view, and compiles for: see `ir::Memory`.
struct Facts {
  std::uint32_t alias_group;
  bool contiguous;
  bool compact;
  bool aligned;
  std::int32_t max_span;
  ShortExtents short_extents;
  bool operator==(const Facts&) const = default;
};

/// An array or field that the kernel captures or takes.
struct ArrayUse {
  ir::MemoryId memory;
  ValueType element;
  int rank = 0;
  bool is_dynamic = false;
  bool wide_indices = false;
  bool written = false;
  /// Whether atomics go to it by subscripts read from memory. Then a small one is worth compiling for.
  bool is_scattered_to = false;
};

/// Where one `Argument` goes.
struct Binding {
  std::uint32_t slot = 0;
  int parameter = 0;  ///< Counting from 1, for messages.
  bool is_array = false;
  ValueType type;  ///< Of the whole value that it is a component of.
};

/// The kernel compiled for one set of facts.
struct Variant {
  std::vector<Facts> facts;
  std::optional<int> tuned_size;  ///< The class of sizes that it serves, if it is tuned.
  Tuning tuning;
  Device::State::Code code;
  const Variant* older = nullptr;
};

/// The bytes that a result takes among the others.
inline std::size_t result_bytes(const ValueType& type) {
  return runtime::round_up(static_cast<std::size_t>(type.shape.size()) * byte_size(type.scalar), sizeof(Bits));
}

/// Throws what a launch would, if the arguments do not suit the program.
void check_arguments(Program::State& program, std::span<const Argument> arguments);

struct Derivatives;

/// For whom a kernel on sparse or quantised fields runs.
enum class Purpose : std::uint8_t { user, host, snapshot };

}  // namespace driver

struct Program::State {
  explicit State(Device device) : device(std::move(device)) {}

  Device device;
  ir::Function kernel;
  /// The same, with its `block_local` arrays staged. Launches run it unless an array parameter overlaps another array;
  /// autodiff never sees it.
  std::optional<ir::Function> staged;
  std::vector<driver::Binding> bindings;
  /// The captures, then the parameters, then the gradients of those that `gradient_parameters` numbers.
  std::vector<driver::ArrayUse> arrays;
  std::vector<std::size_t> gradient_parameters;
  std::vector<View> captures;
  std::vector<driver::Facts> capture_facts;
  /// Holds the addresses of the captures, and has room for the frame's.
  std::vector<Bits> initial_slots;
  std::optional<std::uint32_t> random_slot;
  bool reports = false;  ///< Whether it may write the device's log.
  std::uint32_t log_slot = 0;
  std::uint32_t first_message_slot = 0;
  std::vector<runtime::Message> messages;
  /// Of its first use of a sparse or quantised field.
  std::optional<ir::LocationId> virtual_use;
  /// If it has one, the same kernel as it was traced: see `unlowered.h`.
  std::optional<Program> unlowered;

  // Of a program like that.
  bool is_unlowered = false;
  driver::Purpose purpose = driver::Purpose::user;
  std::vector<std::size_t> deactivated;  ///< The captures through which it deactivates.

  /// The results lie one after another, at the address in one slot.
  std::vector<ValueType> result_types;
  std::uint32_t result_slot = 0;
  std::size_t result_bytes = 0;
  std::size_t result_components = 0;

  /// Variants are only ever added, so a launch searches them with no lock.
  std::atomic<const driver::Variant*> newest_variant = nullptr;
  std::atomic<bool> has_tuned_variant = false;
  runtime::LongMutex compile_mutex;
  std::forward_list<driver::Variant> variants;

  /// Made under `compile_mutex`, when the program is first differentiated.
  std::shared_ptr<driver::Derivatives> derivatives;
  /// Of the latest launch, whose random numbers `launch_adjoint` draws again.
  std::atomic<Bits> random_key = 0;
};

}  // namespace raddle
