// For a longer run: RADDLE_FUZZ_FIRST=1000 RADDLE_FUZZ_COUNT=20000 fuzz_tests
// RADDLE_FUZZ_MOST_OPS passes over longer kernels, which take most of the time. They do not count.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "fuzz/generator.h"
#include "lang/context.h"

namespace raddle::fuzz {

using Contents = std::vector<std::vector<Bits>>;
using Edit = std::function<ir::Function(const ir::Function& traced)>;

class RandomKernel {
 public:
  RandomKernel(const Device& device, std::uint64_t seed, Flavour flavour = Flavour::exact, const Edit& edit = {})
      : dice_(seed, flavour), trace_(device, fmt::format("seed_{}", seed)), arena_(device, trace_, dice_) {
    Generator(arena_, dice_).kernel();
    ir::Function& kernel = lang::Context::current().builder.function();
    traced_ = kernel;
    if (edit) kernel = edit(traced_);
    program_ = trace_.finish();
  }

  /// Before any edit.
  [[nodiscard]] const ir::Function& traced() const { return traced_; }
  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const std::vector<Argument>& arguments() const { return arena_.arguments(); }
  [[nodiscard]] const std::vector<View>& allocations() const { return arena_.owned(); }

  /// Each allocation after a launch, and then the results.
  [[nodiscard]] Contents run(Canonical canonical = with_nans_alike) const {
    std::vector<Scalar> types;
    for (const ValueType& type : program_.result_types()) types.insert(types.end(), type.shape.size(), type.scalar);
    std::vector<Bits> results(types.size());
    program_.launch(arguments(), results);
    std::ranges::transform(types, results, results.begin(), canonical);
    Contents contents = arena_.contents(canonical);
    contents.push_back(results);
    return contents;
  }

 private:
  Dice dice_;
  Trace trace_;
  Arena arena_;
  ir::Function traced_;
  Program program_;
};

inline std::uint64_t setting(const char* variable, std::uint64_t otherwise) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return text != nullptr ? std::stoull(text) : otherwise;
}

/// `check` describes what is wrong with a seed's kernel, if anything is. The kernel is printed, unless that takes
/// several lines.
inline void for_each_seed(std::uint64_t default_count, const std::function<std::string(std::uint64_t)>& check,
                          Flavour flavour = Flavour::exact) {
  const std::uint64_t first = setting("RADDLE_FUZZ_FIRST", 0);
  const std::uint64_t count = setting("RADDLE_FUZZ_COUNT", default_count);
  const std::uint64_t most_ops = setting("RADDLE_FUZZ_MOST_OPS", 0);
  const Device interpreter(Arch::interpreter);
  for (std::uint64_t seed = first, left = count; left > 0; ++seed) {
    if (most_ops != 0 && RandomKernel(interpreter, seed, flavour).traced().ops.size() > most_ops) continue;
    --left;
    if (count != default_count) fmt::print(stderr, "seed {}\r", seed);  // A crash leaves its seed on the screen.
    std::string fault;
    try {
      fault = check(seed);
    } catch (const Error& error) {
      fault = error.what();
    }
    if (fault.empty()) continue;
    ADD_FAILURE() << "seed " << seed << ": " << fault;
    if (fault.find('\n') != std::string::npos) continue;
    EXPECT_NO_THROW(fmt::print("{}", RandomKernel(interpreter, seed, flavour).program().ir()));
  }
}

}  // namespace raddle::fuzz
