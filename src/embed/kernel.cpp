#include "raddle/embed/kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <forward_list>
#include <mutex>

#include "driver/view_state.h"
#include "runtime/fork.h"
#include "runtime/small_array.h"

namespace raddle::embed {
namespace {

bool is_captured(const Passed& argument) { return argument.kind == Passed::Kind::field && argument.view->is_virtual(); }

/// What a trace assumed of one argument, beyond its C++ type.
struct Assumption {
  Layout layout;
  bool wide_indices = false;
  /// A sparse or quantised field is captured, so the trace serves it alone.
  View captured;

  static Assumption of(const Passed& argument) {
    if (is_captured(argument)) return {.captured = *argument.view};
    if (argument.kind == Passed::Kind::field) return {.layout = argument.view->layout()};
    return {.wide_indices = argument.view != nullptr && needs_wide_indices(*argument.view)};
  }

  [[nodiscard]] bool holds_for(const Passed& argument) const {
    if (captured || is_captured(argument))
      return captured && driver::same_cells(captured.state(), argument.view->state());
    return argument.kind == Passed::Kind::field ? layout == argument.view->layout()
                                                : wide_indices == of(argument).wide_indices;
  }
};

const Device& device_of(std::span<const Passed> arguments) {
  for (const Passed& argument : arguments) {
    if (argument.view == nullptr) continue;
    if (const std::optional<Device>& device = argument.view->state().device) return *device;
  }
  throw Error(
      ErrorKind::argument,
      "no argument is a field, so this kernel must be told its device: Kernel(device, body) or kernel.on(device)");
}

/// The arguments as the driver takes them, a value giving one for each component.
class Flattened {
 public:
  explicit Flattened(std::span<const Passed> arguments) : flat_(count(arguments)) {
    std::size_t next = 0;
    for (const Passed& argument : arguments) {
      if (is_captured(argument)) continue;
      if (argument.view != nullptr) {
        flat_[next++] = {.view = argument.view};
        continue;
      }
      const auto [scalar, shape] = argument.type;
      for (std::ptrdiff_t number = 0; number < shape.size(); ++number) {
        flat_[next++] = {
            read_bits(scalar, static_cast<const std::byte*>(argument.packed) + (number * byte_size(scalar)))};
      }
    }
  }

  std::span<const raddle::Argument> span() { return flat_.span(); }

 private:
  static std::size_t count(std::span<const Passed> arguments) {
    std::size_t total = 0;
    for (const Passed& argument : arguments) {
      if (!is_captured(argument)) total += argument.view != nullptr ? 1 : argument.type.shape.size();
    }
    return total;
  }

  runtime::SmallArray<raddle::Argument, 32> flat_;
};

void launch_program(const Program& program, std::span<const Passed> arguments, std::span<void* const> results) {
  std::size_t count = 0;
  for (const ValueType& type : program.result_types()) count += type.shape.size();
  runtime::SmallArray<Bits, 32> components(count);
  program.launch(Flattened(arguments).span(), components.span());

  std::size_t next = 0;
  for (std::size_t result = 0; result < results.size(); ++result) {
    const auto [scalar, shape] = program.result_types()[result];
    for (std::ptrdiff_t number = 0; number < shape.size(); ++number) {
      write_bits(scalar, components[next++], static_cast<std::byte*>(results[result]) + (number * byte_size(scalar)));
    }
  }
}

}  // namespace

struct UntypedKernel::Traces {
  struct Entry {
    Device device;
    std::vector<Assumption> assumptions;
    Program program;
  };

  Tracer tracer;
  std::span<const ValueType> result_types;
  Where where;
  runtime::LongMutex mutex;
  std::forward_list<Entry> entries;
};

UntypedKernel::UntypedKernel(Tracer tracer, std::span<const ValueType> result_types, const Where& where)
    : traces_(new Traces{std::move(tracer), result_types, where}) {}

UntypedKernel UntypedKernel::on(const Device& device) const {
  UntypedKernel bound = *this;
  bound.device_ = device;
  return bound;
}

const Program& UntypedKernel::program_for(std::span<const Passed> arguments) const {
  if (Trace::is_active()) throw Error(ErrorKind::syntax, "a kernel cannot launch a kernel; call a function instead");
  const Device& device = device_ ? *device_ : device_of(arguments);
  const std::scoped_lock lock(traces_->mutex);
  for (const Traces::Entry& entry : traces_->entries) {
    if (entry.device == device && std::ranges::equal(entry.assumptions, arguments, &Assumption::holds_for))
      return entry.program;
  }

  const std::string_view path = traces_->where.file_name();
  Trace trace(device, fmt::format("{}:{}", path.substr(path.find_last_of('/') + 1), traces_->where.line()));
  mark(traces_->where);
  trace_body(
      traces_->result_types, [&](int /*block*/, const ValueType& type) { return trace.add_result(type); },
      [&] { return traces_->tracer(trace, arguments); });
  std::vector<Assumption> assumptions(arguments.size());
  std::ranges::transform(arguments, assumptions.begin(), Assumption::of);
  return traces_->entries.emplace_front(Traces::Entry{device, std::move(assumptions), trace.finish()}).program;
}

void UntypedKernel::launch(std::span<const Passed> arguments, std::span<void* const> results,
                           const Where& where) const {
  try {
    launch_program(program_for(arguments), arguments, results);
  } catch (const Error& error) {
    if (!error.locations().empty()) throw;
    throw Error(error.kind(), error.message(),
                {{where.file_name(), static_cast<int>(where.line()), static_cast<int>(where.column())}});
  }
}

void UntypedKernel::launch_adjoint(std::span<const Passed> arguments) const {
  program_for(arguments).launch_adjoint(Flattened(arguments).span());
}

bool UntypedKernel::tune(std::span<const Passed> arguments) const {
  return program_for(arguments).tune(Flattened(arguments).span());
}

std::string UntypedKernel::ir(std::span<const Passed> arguments) const { return program_for(arguments).ir(); }

std::string UntypedKernel::assembly(std::span<const Passed> arguments) const {
  return program_for(arguments).assembly(Flattened(arguments).span());
}

std::string UntypedKernel::remarks(std::span<const Passed> arguments) const {
  return program_for(arguments).remarks(Flattened(arguments).span());
}

KernelInstance UntypedKernel::instance(std::span<const Passed> arguments) const {
  KernelInstance instance{program_for(arguments)};
  for (const Passed& argument : arguments) {
    if (argument.view != nullptr && !is_captured(argument)) instance.arrays.push_back(*argument.view);
  }
  return instance;
}

View borrow(const void* cells, const ValueType& element, std::size_t count, bool writable, std::int64_t byte_stride) {
  const std::int64_t size = byte_size(element.scalar);
  const auto [rank, rows, columns, is_complex] = element.shape;
  const std::array<std::int64_t, 3> extents = {static_cast<std::int64_t>(count), rows, columns};
  const std::array<std::int64_t, 3> strides = {byte_stride != 0 ? byte_stride : size * rows * columns, size * columns,
                                               size};
  return View::borrow(const_cast<void*>(cells), element, std::span(extents).first(rank + 1),
                      std::span(strides).first(rank + 1), writable);
}

}  // namespace raddle::embed
