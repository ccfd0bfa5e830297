#include "raddle/driver/module_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "driver/annex.h"
#include "driver/facts.h"
#include "driver/module_target.h"
#include "driver/program_state.h"
#include "driver/reject.h"
#include "driver/replace_file.h"
#include "driver/route.h"

namespace raddle {
namespace {

using deploy::Image;
using driver::reject;

static_assert(deploy::packed_limit <= ir::compact_limit);

/// A field that a kernel captured, or was given for a field parameter.
struct BoundField {
  std::uint32_t slot;
  View view;
};

/// One kernel, divided into what the module holds and what its caller will pass.
class SavedKernel {
 public:
  SavedKernel(const std::string& name, const KernelInstance& instance)
      : description{name, instance.program.state().kernel.slot_count}, program_(instance.program.state()) {
    refuse_what_needs_the_driver();
    check_examples(instance.arrays);
    views_ = program_.captures;
    views_.insert(views_.end(), instance.arrays.begin(), instance.arrays.end());
    describe_arguments();
    if (!program_.result_types.empty()) description.results = {program_.result_slot, program_.result_types};
    description.random_slot = program_.random_slot;
    if (program_.reports) describe_reports();
  }

  /// For packed arrays: first with scatter targets as small as the examples', then of any size. Last, for any arrays.
  [[nodiscard]] std::vector<Image::Variant> compile(const driver::ModuleTarget& target) const {
    const std::vector<std::int64_t> unbounded(description.parameters.size());
    std::vector<std::int64_t> bounded = unbounded;
    for (const auto& [array, parameter] : passed_) {
      if (program_.arrays[array].is_scattered_to) bounded[parameter] = driver::size_class(views_[array].state());
    }
    std::vector<Image::Variant> variants;
    if (bounded != unbounded) variants.push_back({true, bounded});
    if (!passed_.empty()) variants.push_back({true, unbounded});
    variants.push_back({false, unbounded});
    const bool is_gpu = target.description().kind != Image::Target::Kind::cpu;
    for (Image::Variant& variant : variants) {
      variant.code = target.compile(driver::specialise(program_, facts_for(variant, is_gpu)));
    }
    return variants;
  }

  Image::Kernel description;
  std::vector<BoundField> fields;

 private:
  /// An array parameter's positions in `program_.arrays` and in the description.
  struct Passed {
    std::size_t array;
    std::size_t parameter;
  };

  void refuse_what_needs_the_driver() const {
    const ir::Function& kernel = program_.kernel;
    if (program_.virtual_use) {
      reject("a module cannot hold a sparse or quantised field", kernel.locations->chain(*program_.virtual_use));
    }
    if (!program_.gradient_parameters.empty()) {
      reject("a module cannot find an array's gradient; pass that as an array of its own");
    }
    const auto call = std::ranges::find(kernel.ops, Opcode::external, &ir::Op::code);
    if (call != kernel.ops.end()) reject("a module cannot call external code", kernel.locations->chain(call->location));
  }

  void check_examples(std::span<const View> arrays) const {
    if (program_.captures.size() + arrays.size() != program_.arrays.size()) {
      reject("it needs an example of each array and field that it takes");
    }
    std::vector<Argument> arguments;
    arguments.reserve(program_.bindings.size());
    auto next = arrays.begin();
    for (const driver::Binding& binding : program_.bindings) {
      arguments.push_back({.view = binding.is_array ? &*next++ : nullptr});
    }
    driver::check_arguments(program_, arguments);
  }

  void describe_arguments() {
    std::size_t array = 0;
    const auto bind_field = [&] {
      if (views_[array].state().is_borrowed()) reject("a module cannot keep a borrowed field; pass it as an array");
      fields.push_back({program_.kernel[program_.arrays[array].memory].slot, views_[array]});
    };
    for (; array < program_.captures.size(); ++array) bind_field();
    for (int latest = 0; const driver::Binding& binding : program_.bindings) {
      if (std::exchange(latest, binding.parameter) == binding.parameter) continue;
      if (!binding.is_array) {
        description.parameters.push_back({binding.type, binding.slot});
        continue;
      }
      if (const driver::ArrayUse& use = program_.arrays[array]; use.is_dynamic) {
        passed_.push_back({array, description.parameters.size()});
        description.parameters.push_back({use.element, binding.slot, true, use.rank, use.written, use.wide_indices});
      } else {
        bind_field();
      }
      ++array;
    }
  }

  void describe_reports() {
    description.reports = {program_.log_slot, program_.first_message_slot, program_.messages};
    // The folders of the machine that saved it are nothing to its users.
    for (runtime::Message& message : description.reports->messages) {
      for (SourceLocation& location : message.locations)
        location.file = std::filesystem::path(location.file).filename();
    }
  }

  /// Fields keep their alignment and their overlaps when they are loaded, and no caller's array can overlap them.
  [[nodiscard]] std::vector<driver::Facts> facts_for(const Image::Variant& variant, bool is_gpu) const {
    std::vector<const View::State*> states(fields.size());
    std::ranges::transform(fields, states.begin(), [](const BoundField& field) { return &field.view.state(); });
    std::vector<driver::Facts> facts(fields.size());
    driver::find_facts(states, 0, facts);
    const bool is_packed = variant.needs_packed_arrays;
    for (const auto& [array, parameter] : passed_) {
      const auto group = static_cast<std::uint32_t>(is_packed ? facts.size() : fields.size());
      facts.insert(facts.begin() + static_cast<std::ptrdiff_t>(array),
                   {group, is_packed, is_packed, is_packed, static_cast<std::int32_t>(variant.max_spans[parameter])});
    }
    for (driver::Facts& each : facts) each.aligned = each.aligned && is_gpu;
    return facts;
  }

  Program::State& program_;
  std::vector<View> views_;  ///< For each of `program_.arrays`.
  std::vector<Passed> passed_;
};

}  // namespace

struct ModuleBuilder::State {
  /// Gives the image a memory for each set of fields whose addresses overlap, so kernels share what they did before.
  void add_fields(Image& whole) const {
    struct Use {
      Image::Kernel* kernel;
      std::uint32_t slot;
      const View::State* view;
    };
    std::vector<Use> uses;
    for (std::size_t kernel = 0; kernel < fields.size(); ++kernel) {
      for (const auto& [slot, view] : fields[kernel]) uses.push_back({&whole.kernels[kernel], slot, &view.state()});
    }
    std::ranges::sort(uses, {}, [](const Use& use) { return use.view->low; });

    for (auto use = uses.begin(); use != uses.end();) {
      const runtime::Address low = use->view->low;
      const runtime::Address start = low - (low % deploy::packed_alignment);
      runtime::Address high = low;
      Image::Memory memory;
      do {
        const View::State& view = *use->view;
        high = std::max(high, view.high);
        if (view.annex) memory.margin = std::max(memory.margin, view.annex->margin.value_or(0));
        use->kernel->captures.push_back({use->slot, static_cast<std::uint32_t>(whole.memories.size()),
                                         static_cast<std::int64_t>(view.address - start)});
        ++use;
      } while (use != uses.end() && use->view->low < high);
      memory.size = static_cast<std::int64_t>(high - start);
      memory.contents.resize(high - start);
      if (high > low) device.state().backend->download(&memory.contents[low - start], low, high - low);
      memory.contents.resize(memory.contents.find_last_not_of('\0') + 1);
      whole.memories.push_back(std::move(memory));
    }
  }

  Device device;
  std::vector<driver::ModuleTarget> targets;
  Image image;                                  ///< With no fields yet.
  std::vector<std::vector<BoundField>> fields;  ///< For each kernel.
};

ModuleBuilder::ModuleBuilder(const Device& device, const std::vector<std::string>& targets, int max_threads)
    : state_(new State{device}) {
  if (targets.empty()) reject("a module needs at least one target");
  if (max_threads < 1 || max_threads > 1024)
    reject(fmt::format("max_threads must be from 1 to 1024, not {}", max_threads));
  for (const std::string& name : targets) {
    if (std::ranges::count(targets, name) > 1) reject(fmt::format("the target '{}' is named twice", name));
    state_->image.targets.push_back(state_->targets.emplace_back(device, name, max_threads).description());
  }
}

ModuleBuilder::~ModuleBuilder() = default;

void ModuleBuilder::add(const std::string& name, const KernelInstance& kernel) {
  Image& image = state_->image;
  std::string context;
  try {
    if (name.empty() || name.find('\0') != std::string::npos) reject("its name is empty, or has a null character");
    if (std::ranges::count(image.kernels, name, &Image::Kernel::name) > 0) reject("the module has one of that name");
    if (kernel.program.state().device != state_->device) reject("it was traced for a different device");
    SavedKernel saved(name, kernel);
    std::vector<std::vector<Image::Variant>> code;
    for (const driver::ModuleTarget& target : state_->targets) {
      context = " for " + target.description().name;
      code.push_back(saved.compile(target));
    }
    for (std::size_t target = 0; target < code.size(); ++target) {
      image.targets[target].variants.push_back(std::move(code[target]));
    }
    image.kernels.push_back(std::move(saved.description));
    state_->fields.push_back(std::move(saved.fields));
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("cannot save kernel '{}'{}: {}", name, context, error.message()),
                error.locations());
  }
}

std::string ModuleBuilder::bytes() const {
  driver::refuse_in_recording(state_->device.state(), "save a module; save it after the replay");
  state_->device.synchronise();
  Image whole = state_->image;
  state_->add_fields(whole);
  return deploy::encode(whole);
}

void ModuleBuilder::save(const std::string& path) const {
  const std::string contents = bytes();
  driver::replace_file(path, [&](std::ostream& file) { file << contents; });
}

}  // namespace raddle
