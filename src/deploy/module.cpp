#include "raddle/deploy/module.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <exception>
#include <system_error>
#include <utility>

#include "deploy/call.h"
#include "deploy/targets.h"
#include "runtime/interrupt.h"
#include "runtime/log_reader.h"
#include "runtime/random_keys.h"

namespace raddle::deploy {
namespace {

std::string read_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string bytes;
  std::array<char, 16384> piece{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    bytes.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) throw Error(ErrorKind::argument, std::generic_category().message(errno));
  return bytes;
}

Module open(const std::string& path, const LoadOptions& options) {
  try {
    return Module::from_bytes(read_file(path), options);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("cannot load '{}': {}", path, error.message()));
  }
}

void print_to_standard_output(std::string_view text) {
  fmt::print("{}", text);
  std::fflush(stdout);
}

}  // namespace

struct Module::State {
  struct Loaded {
    std::vector<Bits> initial_slots;
    std::vector<std::unique_ptr<runtime::Executable>> variants;
  };

  State(Image contents, const LoadOptions& options)
      : image(std::move(contents)),
        choice(choose_target(image.targets, options)),
        print(options.on_print ? options.on_print : print_to_standard_output),
        log(choice.backend, [this](std::string_view text) { printed += text; }),
        random_keys(options.random_seed) {
    for (Image::Memory& memory : image.memories) {
      const runtime::Address start =
          memories.emplace_back(choice.backend->allocate(memory.size, memory.margin))->address();
      const std::string bytes = std::move(memory.contents);
      if (!bytes.empty()) choice.backend->upload(start, bytes.data(), bytes.size());
    }
    for (std::size_t number = 0; number < image.kernels.size(); ++number) load(number);
    for (Image::Target& target : image.targets) {
      if (&target != choice.target) target.variants.clear();
    }
  }

  void load(std::size_t number) {
    const Image::Kernel& kernel = image.kernels[number];
    auto& [slots, variants] = kernels.emplace_back();
    slots.resize(kernel.slot_count + 1);
    for (const auto& [slot, memory, offset] : kernel.captures) slots[slot] = memories[memory]->address() + offset;
    if (kernel.reports) {
      const auto [address, first_number] = log.add(kernel.reports->messages);
      slots[kernel.reports->log_slot] = address;
      slots[kernel.reports->first_message_slot] = first_number;
    }
    for (Image::Variant& variant : choice.target->variants[number]) {
      variants.push_back(load_code(choice, std::move(variant.code)));
    }
  }

  void launch(std::size_t number, std::span<const Operand> operands) {
    runtime::check_interrupt();
    const Image::Kernel& kernel = image.kernels[number];
    Call call(kernel, choice.target->kind, operands, kernels[number].initial_slots);
    std::size_t variant = 0;
    while (!call.suits(choice.target->variants[number][variant])) ++variant;
    if (kernel.random_slot) call.slots[*kernel.random_slot] = random_keys.next();
    const auto run = [&] { call.run(*choice.backend, *kernels[number].variants[variant], scratch); };
    if (kernel.reports) {
      run_and_report(run);
    } else if (choice.backend->shares_host_memory()) {
      run();
    } else {
      const std::scoped_lock lock(mutex);
      run();
    }
    call.give_results();
  }

  /// Prints and failures reach the thread that launched, and the user's printer runs with no lock held.
  void run_and_report(const std::function<void()>& run) {
    std::unique_lock lock(mutex);
    std::exception_ptr failure;
    try {
      log.record(run);
      log.deliver();
    } catch (...) {
      failure = std::current_exception();
    }
    const std::string text = std::exchange(printed, {});
    lock.unlock();
    if (!text.empty()) print(text);
    if (failure) std::rethrow_exception(failure);
  }

  Image image;
  Choice choice;
  std::function<void(std::string_view)> print;
  std::vector<std::unique_ptr<runtime::Buffer>> memories;
  std::vector<Loaded> kernels;

  runtime::LongMutex mutex;  ///< Guards the next three.
  std::unique_ptr<runtime::Buffer> scratch;
  std::string printed;
  runtime::LogReader log;

  runtime::RandomKeys random_keys;
};

Module::Module(const std::string& path, const LoadOptions& options) : Module(open(path, options)) {}

Module Module::from_bytes(std::string_view bytes, const LoadOptions& options) {
  if (options.threads < 0) throw Error(ErrorKind::argument, "the number of threads cannot be negative");
  return Module(std::make_shared<State>(decode(bytes), options));
}

const std::string& Module::target() const { return state_->choice.target->name; }

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names(state_->image.kernels.size());
  std::ranges::transform(state_->image.kernels, names.begin(), &Image::Kernel::name);
  return names;
}

Kernel Module::kernel(std::string_view name) const {
  const std::vector<Image::Kernel>& kernels = state_->image.kernels;
  const auto found = std::ranges::find(kernels, name, &Image::Kernel::name);
  if (found == kernels.end()) {
    throw Error(ErrorKind::argument,
                fmt::format("the module has no kernel '{}'; it has {}", name, fmt::join(kernel_names(), ", ")));
  }
  return {*this, static_cast<std::size_t>(found - kernels.begin())};
}

const std::string& Kernel::name() const { return module_.state_->image.kernels[number_].name; }

std::vector<Kernel::Parameter> Kernel::parameters() const {
  std::vector<Parameter> all;
  for (const Image::Parameter& each : module_.state_->image.kernels[number_].parameters) {
    all.push_back({each.type, each.is_array, each.rank, each.is_written});
  }
  return all;
}

std::vector<ValueType> Kernel::result_types() const {
  return module_.state_->image.kernels[number_].results.value_or(Image::Results{}).types;
}

void Kernel::launch(std::span<const Operand> operands) const { module_.state_->launch(number_, operands); }

}  // namespace raddle::deploy
