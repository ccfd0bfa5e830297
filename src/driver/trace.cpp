#include <algorithm>
#include <map>
#include <set>

#include "core/components.h"
#include "driver/block_locals.h"
#include "driver/facts.h"
#include "driver/program_state.h"
#include "driver/quantised_part.h"
#include "driver/sparse_tree.h"
#include "driver/unlowered.h"
#include "lang/context.h"
#include "passes/blocks/block_ops.h"
#include "passes/blocks/blocks.h"
#include "passes/passes.h"

namespace raddle {
namespace {

thread_local Trace* innermost_trace = nullptr;

/// An unrolled loop would say the same thing on each turn.
WarningHandler without_repeats(const WarningHandler& handler) {
  return [&handler, given = std::set<std::string>()](const std::string& message,
                                                     const std::vector<SourceLocation>& locations) mutable {
    const SourceLocation where = locations.empty() ? SourceLocation{} : locations.front();
    if (given.insert(where.file + std::to_string(where.line) + message).second) handler(message, locations);
  };
}

lang::Settings settings_of(const Device& device) {
  const DeviceOptions& options = device.options();
  return {options.default_integer,
          options.default_float,
          options.bounds,
          options.debug,
          without_repeats(options.on_warning),
          options.max_call_depth,
          device.capabilities()};
}

void add_missing_arguments(ir::Function& to, const ir::Function& from) {
  to.memories.insert(to.memories.end(), from.memories.begin() + std::ssize(to.memories), from.memories.end());
  to.slot_count = from.slot_count;
}

}  // namespace

struct Trace::State {
  State(const Device& device, Trace* outer)
      : program(std::make_shared<Program::State>(device)),
        builder(program->kernel),
        context(builder, settings_of(device)),
        outer(outer),
        block_locals(device) {}

  lang::ArrayRef add_array_parameter(const lang::ArrayRef& array, const View::State& example, bool is_dynamic) {
    program->bindings.push_back({program->kernel[array.memory()].slot, ++parameters, true});
    program->arrays.push_back(
        {array.memory(), example.element, example.rank(), is_dynamic, example.needs_wide_indices});
    return array;
  }

  [[nodiscard]] std::optional<driver::Traced> before_lowering() const {
    if (sparse.views().empty() && quantised.views().empty()) return std::nullopt;
    driver::Traced traced{program->kernel, {}, context.reports().has_value()};
    for (std::size_t i = 0; i < captured.size(); ++i)
      traced.captures.emplace_back(program->captures[i], captured[i].memory());
    for (const auto* views : {&sparse.views(), &quantised.views()}) {
      for (const auto& [view, reference] : *views) traced.captures.emplace_back(view, reference.memory());
    }
    return traced;
  }

  std::optional<ir::LocationId> lower_sparse_fields() {
    return sparse.lower(context, [&](const View& array, const lang::ArrayRef& reference) {
      program->captures.push_back(array);
      captured.push_back(reference);
    });
  }

  [[nodiscard]] std::optional<ir::Function> stage_arrays() const {
    std::map<std::uint32_t, View> views;
    for (std::size_t i = 0; i < captured.size(); ++i) views[captured[i].memory().index] = program->captures[i];
    for (const auto& [view, reference] : sparse.views()) views[reference.memory().index] = view;
    return block_locals.stage(context, views);
  }

  void lower_virtual_fields() {
    const std::optional<ir::LocationId> quantised_use = quantised.lower(context);
    ir::Function& kernel = program->kernel;
    std::optional<ir::Function>& staged = program->staged = stage_arrays();
    if (staged) add_missing_arguments(kernel, *staged);
    program->virtual_use = lower_sparse_fields();
    if (quantised_use) program->virtual_use = quantised_use;
    if (!staged) return;
    // Lowering works on the trace's own function. The two must end up taking the same arguments.
    add_missing_arguments(*staged, kernel);
    std::swap(kernel, *staged);
    lower_sparse_fields();
    std::swap(kernel, *staged);
    add_missing_arguments(kernel, *staged);
  }

  void plan_captures() {
    program->initial_slots.resize(program->kernel.slot_count + 1);
    std::vector<driver::ArrayUse> uses;
    std::vector<const View::State*> views;
    for (std::size_t i = 0; i < captured.size(); ++i) {
      views.push_back(&program->captures[i].state());
      uses.push_back({captured[i].memory()});
      program->initial_slots[program->kernel[captured[i].memory()].slot] = views[i]->address;
    }
    program->arrays.insert(program->arrays.begin(), uses.begin(), uses.end());
    program->capture_facts.resize(views.size());
    driver::find_facts(views, 0, program->capture_facts);
  }

  void plan_gradients() const {
    std::vector<driver::ArrayUse>& arrays = program->arrays;
    for (const auto& [original, gradient] : gradients) {
      const auto found = std::ranges::find(arrays, ir::MemoryId{original}, &driver::ArrayUse::memory);
      program->gradient_parameters.push_back(found - arrays.begin());
      driver::ArrayUse use = *found;
      use.memory = gradient.memory();
      arrays.push_back(use);
    }
  }

  void plan_reports() const {
    const std::optional<lang::Reports>& reports = context.reports();
    if (!reports) return;
    const auto [log, first_number] = program->device.state().log.add(reports->messages);
    program->initial_slots[reports->log_slot] = log;
    program->initial_slots[reports->first_number_slot] = first_number;
    program->reports = true;
    program->log_slot = reports->log_slot;
    program->first_message_slot = reports->first_number_slot;
    program->messages = reports->messages;
  }

  std::shared_ptr<Program::State> program;
  ir::Builder builder;
  lang::Context context;
  Trace* outer;
  driver::Profile::Clock::time_point start = driver::Profile::Clock::now();
  int parameters = 0;
  std::vector<lang::ArrayRef> captured;
  driver::SparseCaptures sparse;
  driver::QuantisedCaptures quantised;
  driver::BlockLocals block_locals;
  std::map<std::uint32_t, lang::ArrayRef> gradients;  ///< By the memory of their parameters.
};

Trace::Trace(const Device& device, std::string name) : state_(std::make_unique<State>(device, innermost_trace)) {
  state_->program->kernel.name = std::move(name);
  state_->program->kernel.fast_math = device.options().fast_math;
  innermost_trace = this;
}

Trace::~Trace() {
  if (state_ && innermost_trace == this) innermost_trace = state_->outer;
}

Trace& Trace::current() {
  if (!is_active()) throw Error(ErrorKind::syntax, "this can be used only inside a kernel");
  return *innermost_trace;
}

bool Trace::is_active() { return innermost_trace != nullptr; }

Trace::State& Trace::state() {
  if (innermost_trace != this) throw Error(ErrorKind::syntax, "this trace has ended, or is not the current one");
  return *state_;
}

lang::Expr Trace::value_parameter(const ValueType& type) {
  State& trace = state();
  const std::uint32_t first = trace.program->kernel.slot_count;
  lang::Expr value = trace.context.add_parameter(type);
  ++trace.parameters;
  for (std::uint32_t slot = first; slot < trace.program->kernel.slot_count; ++slot) {
    trace.program->bindings.push_back({slot, trace.parameters, false, type});
  }
  return value;
}

lang::ArrayRef Trace::array_parameter(const View& example) {
  const View::State& view = example.state();
  driver::refuse_virtual(view, "be passed as an array");
  const Scalar index_type = view.needs_wide_indices ? Scalar::i64 : Scalar::i32;
  return state().add_array_parameter(state().context.add_array(view.element, view.rank(), index_type), view, true);
}

lang::ArrayRef Trace::field_parameter(const View& example) {
  const View::State& view = example.state();
  driver::refuse_virtual(view, "be used here; copy it to a plain one");
  return state().add_array_parameter(state().context.add_field(view.element, view.layout), view, false);
}

lang::ArrayRef Trace::gradient_parameter(const lang::ArrayRef& array) {
  State& trace = state();
  const std::vector<driver::ArrayUse>& arrays = trace.program->arrays;
  const auto use = std::ranges::find(arrays, array.memory(), &driver::ArrayUse::memory);
  if (use == arrays.end() || !use->is_dynamic) lang::fail(ErrorKind::type, "this is not an array parameter");
  const auto [entry, is_new] = trace.gradients.try_emplace(array.memory().index);
  const Scalar index_type = use->wide_indices ? Scalar::i64 : Scalar::i32;
  if (is_new) entry->second = trace.context.add_array(use->element, use->rank, index_type);
  return entry->second;
}

lang::ArrayRef Trace::capture(const View& view) {
  State& trace = state();
  const View::State& cells = view.state();
  if (cells.is_borrowed())
    lang::fail(ErrorKind::argument, "a kernel cannot keep a borrowed array: pass it as an argument");
  if (cells.device != trace.program->device) {
    lang::fail(ErrorKind::argument, "this field belongs to a different device from the kernel that uses it");
  }
  if (cells.sparse) return trace.sparse.add(view, trace.context);
  if (cells.quantised) return trace.quantised.add(view, trace.context);
  std::vector<View>& captures = trace.program->captures;
  const auto known =
      std::ranges::find_if(captures, [&](const View& other) { return driver::same_cells(other.state(), cells); });
  if (known != captures.end()) return trace.captured[known - captures.begin()];
  captures.push_back(view);
  return trace.captured.emplace_back(trace.context.add_field(cells.element, cells.layout));
}

lang::Place Trace::add_result(const ValueType& type) {
  Program::State& program = *state().program;
  Layout layout;
  add_component_axis(layout, type.shape);
  const lang::ArrayRef cell = state().context.add_field(type, layout);
  ir::Memory& memory = program.kernel.memories[cell.memory().index];
  if (program.result_types.empty()) program.result_slot = memory.slot;
  memory.slot = program.result_slot;
  memory.byte_offset = static_cast<std::int64_t>(program.result_bytes);
  program.result_types.push_back(type);
  program.result_bytes += driver::result_bytes(type);
  program.result_components += type.shape.size();
  return cell.at({});
}

Program Trace::finish() {
  State& trace = state();
  trace.context.finish();
  std::optional<driver::Traced> traced = trace.before_lowering();
  trace.lower_virtual_fields();
  if (const ir::Function& kernel = trace.program->kernel; passes::has_blocks(kernel)) {
    passes::check_barriers(passes::promote_locals(kernel), trace.context.settings.device.subgroup_size);
  }
  trace.program->random_slot = trace.context.random_slot();
  trace.plan_captures();
  trace.plan_reports();
  trace.plan_gradients();
  driver::find_uses(*trace.program);
  if (traced) trace.program->unlowered = driver::make_unlowered(*trace.program, std::move(*traced));
  for (std::size_t i = 0; i < trace.captured.size(); ++i) {
    if (trace.program->arrays[i].written && !trace.program->captures[i].is_writable()) {
      lang::fail(ErrorKind::argument, "the kernel writes an array that is read-only");
    }
  }
  trace.program->device.state().profile.finish(&CompileTimes::tracing, trace.start);
  Program program(trace.program);
  innermost_trace = trace.outer;
  state_.reset();
  return program;
}

}  // namespace raddle
