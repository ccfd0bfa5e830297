// A program is compiled for what each launch finds out about its arrays, and may be tuned for their size.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "driver/program_state.h"

namespace raddle::driver {

/// The code that serves one launch of a program.
class Variants {
 public:
  /// There is a view and its facts for each of the program's arrays. They must outlive this.
  Variants(Program::State& program, std::span<const View::State* const> views, std::span<const Facts> facts)
      : program_(program), views_(views), facts_(facts) {}

  /// The tuned one if there is one, or else the plain one, which is compiled the first time.
  [[nodiscard]] const Variant& choose();
  /// Adds the tuned one if it is missing, and returns whether that took trials.
  bool tune(std::span<const Bits> slots);

  // For people, of the code that `choose` gives.
  [[nodiscard]] std::vector<std::string> assembly(codegen::Compiler& compiler) const;
  [[nodiscard]] std::string remarks() const;

 private:
  /// One tuning serves arrays whose bytes, in all, lie between the same powers of four.
  [[nodiscard]] int tuned_size() const;
  [[nodiscard]] const Variant* find(std::optional<int> size) const;
  [[nodiscard]] const Variant* find_tuned() const;
  /// The caller holds `compile_mutex`.
  const Variant& add(const ir::Function& kernel, std::optional<int> size, Tuning tuning);

  [[nodiscard]] ir::Function untuned_kernel() const;
  [[nodiscard]] ir::Function chosen_kernel() const;
  [[nodiscard]] passes::Lowered lower(const ir::Function& kernel) const;

  Program::State& program_;
  std::span<const View::State* const> views_;
  std::span<const Facts> facts_;
};

}  // namespace raddle::driver
