// Checking a launch's arguments, and sending it on its way.
#include <fmt/format.h>

#include <algorithm>

#include "driver/derived.h"
#include "driver/facts.h"
#include "driver/loans.h"
#include "driver/observer.h"
#include "driver/program_state.h"
#include "driver/route.h"
#include "driver/unlowered.h"
#include "driver/variants.h"
#include "driver/virtual_views.h"
#include "ir/text.h"
#include "raddle/driver/derivatives.h"
#include "runtime/interrupt.h"
#include "runtime/small_array.h"

namespace raddle {
namespace {

using driver::ArrayUse;
using driver::Binding;
using driver::Facts;

[[noreturn]] void reject(const Program::State& program, const Binding& binding, std::string_view problem) {
  throw Error(ErrorKind::argument,
              fmt::format("argument {} of kernel '{}' {}", binding.parameter, program.kernel.name, problem));
}

void check(const Program::State& program, const Binding& binding, const ArrayUse& use, const View::State& view) {
  const auto fail = [&](std::string_view problem) { reject(program, binding, problem); };
  if (!view.is_borrowed() && view.device != program.device) fail("belongs to a different device");
  if (view.sparse || view.quantised) fail("is sparse or quantised, so the kernel must be traced for that very field");
  if (view.element != use.element) {
    fail(fmt::format("must hold {}, not {}", to_string(use.element), to_string(view.element)));
  }
  if (view.rank() != use.rank) fail(fmt::format("must have rank {}, not {}", use.rank, view.rank()));
  if (use.written && !view.writable) fail("is read-only, but the kernel writes it");
  if (!use.is_dynamic) {
    if (view.layout != program.kernel[use.memory].layout)
      fail("must have the shape and layout that it was traced with");
    return;
  }
  if (!view.is_plain) fail("has offsets or blocks, so it must be passed as a field rather than as an array");
  if (view.needs_wide_indices && !use.wide_indices) fail("is too long for the 32-bit indices that it was traced with");
}

/// One launch's arguments, checked and laid out in slots.
class Launch {
 public:
  Launch(Program::State& program, std::span<const Argument> arguments, bool for_gpu)
      : program_(program),
        for_gpu_(for_gpu),
        slots_(program.initial_slots.size()),
        views_(program.arrays.size()),
        facts_(program.arrays.size()) {
    if (arguments.size() != program.bindings.size()) {
      throw Error(ErrorKind::argument, fmt::format("kernel '{}' takes {} arguments, not {}", program.kernel.name,
                                                   program.bindings.size(), arguments.size()));
    }
    std::ranges::copy(program.initial_slots, slots_.span().begin());
    std::ranges::copy(program.capture_facts, facts_.span().begin());
    std::size_t array = 0;
    for (const View& capture : program.captures) views_[array++] = &capture.state();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Binding& binding = program.bindings[i];
      const View* view = arguments[i].view;
      if (binding.is_array != (view != nullptr && *view)) {
        reject(program, binding, binding.is_array ? "must be an array or a field" : "must be a value, not an array");
      }
      if (binding.is_array) {
        check(program, binding, program.arrays[array], view->state());
        place(array++, view->state());
      } else {
        slots_[binding.slot] = arguments[i].bits;
      }
    }
    for (const std::size_t original : program.gradient_parameters) {
      gradients_.push_back(derivative(View(std::make_shared<View::State>(*views_[original])), Derivative::gradient));
      place(array++, gradients_.back().state());
    }
    find_facts(program.captures.size());
  }

  explicit Launch(const driver::Invocation& invocation, bool for_gpu)
      : program_(invocation.program.state()),
        for_gpu_(for_gpu),
        has_random_key_(true),
        slots_(program_.kernel.slot_count + 1),
        views_(program_.arrays.size()),
        facts_(program_.arrays.size()) {
    std::ranges::fill(slots_.span(), 0);
    std::ranges::copy(invocation.slots, slots_.span().begin());
    for (std::size_t array = 0; array < invocation.arrays.size(); ++array)
      place(array, invocation.arrays[array].state());
    find_facts(0);
  }

  /// The same launch, to keep. It takes the arguments that this was made from.
  driver::Invocation keep(const Program& program, std::span<const Argument> arguments, Bits random_key) {
    if (program_.random_slot) slots_[*program_.random_slot] = random_key;
    driver::Invocation invocation{program_.unlowered.value_or(program)};
    const Program::State& kept = invocation.program.state();
    invocation.slots.assign(slots_.span().begin(), slots_.span().begin() + kept.kernel.slot_count);
    std::ranges::transform(kept.captures, std::back_inserter(invocation.arrays), driver::owned);
    for (const Argument& argument : arguments) {
      if (argument.view != nullptr && *argument.view) invocation.arrays.push_back(*argument.view);
    }
    invocation.arrays.insert(invocation.arrays.end(), gradients_.begin(), gradients_.end());
    return invocation;
  }

  Bits draw_random_key() {
    if (!program_.random_slot) return 0;
    const Bits key = program_.device.state().next_random_key();
    program_.random_key.store(key, std::memory_order_relaxed);
    return key;
  }

  void run(std::span<Bits> result_memory) {
    Device::State& device = program_.device.state();
    const driver::Route route = driver::Route::of(device);
    if (route.recording != nullptr) return record(*route.recording);
    for (std::size_t i = 0; i < program_.arrays.size(); ++i) {
      if (program_.arrays[i].written) device.before_write(views_[i]);
    }
    if (device.options.autotune) tune();
    const runtime::Executable& code = *variants().choose().code;
    runtime::check_interrupt();
    if (program_.reports) {
      device.log.record([&] { start(device, route.stream, code, result_memory); });
    } else {
      start(device, route.stream, code, result_memory);
    }
    if (borrows_ || !result_memory.empty() || device.options.debug) device.log.deliver();
  }

  bool tune() { return variants().tune(slots_.span()); }

  driver::Variants variants() { return {program_, views_.span(), facts_.span()}; }

 private:
  void record(Recording::State& recording) {
    const Device::State& device = program_.device.state();
    if (!program_.result_types.empty()) {
      driver::refuse_in_recording(device, "hold a kernel that returns a value; store the value in a field");
    }
    if (borrows_) driver::refuse_in_recording(device, "keep an array of the host's; copy it to one of Raddle's first");
    const Device::State::Code& code = variants().choose().code;
    for (const View::State* view : views_.span()) recording.buffers.insert(view->buffer);
    recording.add({code, {slots_.span().begin(), slots_.span().end()}}, program_.reports);
  }

  void start(Device::State& device, runtime::Stream* stream, const runtime::Executable& code,
             std::span<Bits> result_memory) {
    if (program_.random_slot && !has_random_key_) slots_[*program_.random_slot] = draw_random_key();
    if (!result_memory.empty()) slots_[program_.result_slot] = runtime::address_of(result_memory.data());
    if (!for_gpu_ || (!borrows_ && result_memory.empty())) {
      return stream != nullptr ? stream->launch(code, slots_.span()) : code.launch(slots_.span());
    }

    std::vector<driver::Loan> loans;
    for (std::size_t i = 0; i < program_.arrays.size(); ++i) {
      const ArrayUse& use = program_.arrays[i];
      if (views_[i]->is_borrowed()) loans.push_back({views_[i], program_.kernel[use.memory].slot, use.written});
    }
    View results;
    if (!result_memory.empty()) {
      results = View::borrow(result_memory.data(), {Scalar::u64}, std::array{std::ssize(result_memory)},
                             std::array<std::int64_t, 1>{sizeof(Bits)}, true);
      loans.push_back({&results.state(), program_.result_slot, true});
    }
    driver::launch_with_loans(device, code, slots_.span(), std::move(loans));
  }

  void place(std::size_t array, const View::State& view) {
    const ArrayUse& use = program_.arrays[array];
    const std::uint32_t slot = program_.kernel[use.memory].slot;
    views_[array] = &view;
    borrows_ = borrows_ || view.is_borrowed();
    slots_[slot] = view.address;
    if (use.is_dynamic) std::ranges::copy(view.digit_slots, &slots_[slot + 1]);
  }

  void find_facts(std::size_t first) {
    driver::find_facts(views_.span(), first, facts_.span());
    for (std::size_t i = 0; i < program_.arrays.size(); ++i) {
      facts_[i].aligned = facts_[i].aligned && for_gpu_;
      if (program_.arrays[i].is_scattered_to) facts_[i].max_span = driver::size_class(*views_[i]);
      if (program_.arrays[i].is_dynamic) facts_[i].short_extents = driver::short_extents(*views_[i]);
    }
  }

  Program::State& program_;
  bool for_gpu_;
  bool has_random_key_ = false;
  bool borrows_ = false;
  std::vector<View> gradients_;
  runtime::SmallArray<Bits, 256> slots_;
  runtime::SmallArray<const View::State*, 64> views_;
  runtime::SmallArray<Facts, 64> facts_;
};

bool is_on_gpu(const Program::State& program) { return program.device.state().is_gpu(); }

/// The recording that this thread's launches go to, if there is one and the program draws random numbers.
Recording::State* recording_of_draws(const Program::State& program) {
  return program.random_slot ? driver::Route::of(program.device.state()).recording : nullptr;
}

/// Has each replay give a key to the last command, which is the program's or its adjoint's.
void add_key(Recording::State& recording, const std::shared_ptr<Program::State>& program, bool is_new) {
  recording.commands.back().key_slot = program->random_slot;
  recording.keys.push_back({{program, &program->random_key}, is_new});
}

}  // namespace

void driver::check_arguments(Program::State& program, std::span<const Argument> arguments) {
  const Launch checked(program, arguments, false);
}

void driver::submit(const Invocation& invocation, std::span<Bits> results) {
  const Program::State& program = invocation.program.state();
  std::vector<Bits> unwanted(results.empty() ? program.result_bytes / sizeof(Bits) : 0);
  if (results.empty()) results = unwanted;
  if (const Observing observer(program.device); observer) return observer->launch(invocation, results);
  if (program.is_unlowered) return submit(lowered(invocation), results);
  Launch(invocation, is_on_gpu(program)).run(results);
}

Program::State& Program::state() const {
  if (!state_) throw Error(ErrorKind::argument, "the program is empty: it was never traced, or was moved from");
  return *state_;
}

void Program::launch(std::span<const Argument> arguments, std::span<Bits> results) const {
  State& program = state();
  if (results.size() != program.result_components) {
    throw Error(ErrorKind::argument, fmt::format("kernel '{}' returns {} scalars, not {}", program.kernel.name,
                                                 program.result_components, results.size()));
  }
  runtime::SmallArray<Bits, 32> result_memory(program.result_bytes / sizeof(Bits));
  std::ranges::fill(result_memory.span(), 0);
  Launch launch(program, arguments, is_on_gpu(program));
  driver::refuse_followers_elsewhere(program.device, arguments);
  Recording::State* const recording = recording_of_draws(program);
  const bool drops_gradients = program.unlowered && driver::drops_gradients(program);
  if (drops_gradients || driver::is_observed(program.device)) {
    driver::Invocation kept = launch.keep(*this, arguments, recording != nullptr ? 0 : launch.draw_random_key());
    if (drops_gradients) kept = driver::dropping_gradients(std::move(kept));
    driver::submit(kept, result_memory.span());
  } else {
    launch.run(result_memory.span());
  }
  if (recording != nullptr) add_key(*recording, state_, true);

  const std::byte* start = std::as_bytes(result_memory.span()).data();
  auto result = results.begin();
  for (const ValueType& type : program.result_types) {
    for (std::ptrdiff_t component = 0; component < type.shape.size(); ++component) {
      *result++ = read_bits(type.scalar, start + (component * byte_size(type.scalar)));
    }
    start += driver::result_bytes(type);
  }
}

void Program::launch_adjoint(std::span<const Argument> arguments) const {
  Recording::State* const recording = recording_of_draws(state());
  const std::size_t earlier = recording != nullptr ? recording->commands.size() : 0;
  driver::launch_adjoint(Launch(state(), arguments, is_on_gpu(state())).keep(*this, arguments, state().random_key));
  if (recording != nullptr && recording->commands.size() > earlier) add_key(*recording, state_, false);
}

bool Program::tune(std::span<const Argument> arguments) const {
  driver::refuse_in_recording(state().device.state(), "tune a kernel; tune it first");
  return Launch(state(), arguments, is_on_gpu(state())).tune();
}

const std::vector<ValueType>& Program::result_types() const { return state().result_types; }

std::string Program::ir() const { return ir::to_text(state().kernel); }

std::string Program::assembly(std::span<const Argument> arguments) const {
  codegen::Compiler* compiler = state().device.state().compiler.get();
  if (compiler == nullptr) throw Error(ErrorKind::device, "the interpreter runs no assembly");
  return fmt::to_string(fmt::join(Launch(state(), arguments, is_on_gpu(state())).variants().assembly(*compiler), "\n"));
}

std::string Program::remarks(std::span<const Argument> arguments) const {
  return Launch(state(), arguments, is_on_gpu(state())).variants().remarks();
}

std::vector<std::string> Program::ptx(std::span<const Argument> arguments, int compute_capability) const {
  const bool verify = state().device.options().verify_ir;
  return Launch(state(), arguments, true).variants().assembly(*codegen::make_cuda_compiler(compute_capability, verify));
}

}  // namespace raddle
