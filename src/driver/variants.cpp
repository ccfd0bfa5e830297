#include "driver/variants.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>

#include "driver/choices.h"
#include "driver/facts.h"
#include "driver/fingerprint.h"
#include "driver/rehearsal.h"

namespace raddle::driver {
namespace {

/// By file and line, with how many times each thing is said there.
std::string to_text(const passes::Remarks& remarks, const ir::Locations& locations) {
  std::map<std::pair<std::string, int>, std::vector<std::pair<std::string, int>>> lines;
  for (const auto& [location, text] : remarks) {
    const SourceLocation where = location ? locations.chain(location).front() : SourceLocation{};
    auto& said = lines[{where.file, where.line}];
    const auto known = std::ranges::find(said, text, &std::pair<std::string, int>::first);
    ++(known != said.end() ? *known : said.emplace_back(text, 0)).second;
  }
  std::string all;
  for (const auto& [where, said] : lines) {
    for (const auto& [text, count] : said) {
      all +=
          fmt::format("{}:{}: {}{}\n", where.first, where.second, text, count > 1 ? fmt::format(" (x{})", count) : "");
    }
  }
  return all;
}

}  // namespace

const Variant& Variants::choose() {
  if (const Variant* known = find_tuned()) return *known;
  if (const Variant* known = find({})) return *known;
  const std::scoped_lock lock(program_.compile_mutex);
  if (const Variant* known = find({})) return *known;
  return add(untuned_kernel(), {}, {});
}

bool Variants::tune(std::span<const Bits> slots) {
  Device::State& device = program_.device.state();
  if (!device.compiler || find_tuned() != nullptr) return false;
  const std::scoped_lock lock(program_.compile_mutex);
  if (find_tuned() != nullptr) return false;
  const ir::Function kernel = untuned_kernel();
  bool needs_trials = false;
  const auto trials = [&] {
    needs_trials = true;
    Rehearsal rehearsal(program_, views_, facts_, slots);
    return find_fastest(device, kernel, rehearsal);
  };
  Tuning tuning;
  // Trials would copy whole pools.
  if (!program_.virtual_use && can_tune(kernel)) {
    tuning = remembered(device, fmt::format("hints {} {}", tuned_size(), fingerprint(kernel)), trials);
  }
  add(tuned(kernel, tuning), tuned_size(), tuning);
  program_.has_tuned_variant = true;
  return needs_trials;
}

std::vector<std::string> Variants::assembly(codegen::Compiler& compiler) const {
  return compiler.assembly(program_.device.state().lower(chosen_kernel(), compiler.target()));
}

std::string Variants::remarks() const {
  passes::Remarks all;
  for (const passes::Task& task : lower(chosen_kernel()).tasks)
    all.insert(all.end(), task.remarks.begin(), task.remarks.end());
  if (const Variant* variant = find_tuned()) {
    std::ranges::move(explain(program_.kernel, variant->tuning), std::back_inserter(all));
  }
  return to_text(all, *program_.kernel.locations);
}

int Variants::tuned_size() const {
  std::uint64_t bytes = 0;
  for (const View::State* view : views_) bytes += view->high - view->low;
  return static_cast<int>(std::bit_width(bytes) + 1) / 2;
}

const Variant* Variants::find(std::optional<int> size) const {
  const Variant* variant = program_.newest_variant.load(std::memory_order_acquire);
  while (variant != nullptr && (variant->tuned_size != size || !std::ranges::equal(variant->facts, facts_))) {
    variant = variant->older;
  }
  return variant;
}

const Variant* Variants::find_tuned() const { return program_.has_tuned_variant ? find(tuned_size()) : nullptr; }

const Variant& Variants::add(const ir::Function& kernel, std::optional<int> size, Tuning tuning) {
  Device::State& device = program_.device.state();
  Device::State::Code code = device.code_for(kernel);
  // Twins share code, but not names or lines.
  if (device.options.profile) code = device.profile.timed(code, program_.kernel.name, lower(kernel).tasks);
  program_.variants.push_front(
      {{facts_.begin(), facts_.end()}, size, std::move(tuning), code, program_.newest_variant});
  program_.newest_variant = &program_.variants.front();
  return program_.variants.front();
}

ir::Function Variants::untuned_kernel() const {
  bool is_staged = program_.staged.has_value();
  for (std::size_t i = program_.captures.size(); i < program_.arrays.size(); ++i) {
    is_staged = is_staged && facts_[i].alias_group == i;
  }
  return with_facts(is_staged ? *program_.staged : program_.kernel, program_, facts_);
}

ir::Function Variants::chosen_kernel() const {
  const Variant* variant = find_tuned();
  return variant != nullptr ? tuned(untuned_kernel(), variant->tuning) : untuned_kernel();
}

passes::Lowered Variants::lower(const ir::Function& kernel) const {
  const Device::State& device = program_.device.state();
  return device.compiler ? device.lower(kernel, device.compiler->target()) : passes::Lowered{{{}}};
}

}  // namespace raddle::driver
