#pragma once

#include <memory>
#include <span>
#include <vector>

#include "deploy/format.h"
#include "raddle/deploy/module.h"
#include "runtime/backend.h"

namespace raddle::deploy {

/// One launch's operands, checked against the kernel and laid out in its slots.
class Call {
 public:
  Call(const Image::Kernel& kernel, Image::Target::Kind kind, std::span<const Operand> operands,
       std::vector<Bits> initial_slots);

  [[nodiscard]] bool suits(const Image::Variant& variant) const;
  /// Waits, unless the launch touches none of the caller's memory. On a GPU, `scratch` grows to hold copies of that.
  void run(runtime::Backend& backend, const runtime::Executable& code, std::unique_ptr<runtime::Buffer>& scratch);
  void give_results() const;

  std::vector<Bits> slots;

 private:
  /// Memory that the kernel is given the address of.
  struct Array {
    const Operand* operand;
    std::uint32_t slot;
    bool is_written;
    runtime::Address low;  ///< Every scalar lies in [low, high).
    runtime::Address high;
    bool is_row_major;
  };

  [[noreturn]] void reject(std::size_t position, std::string_view problem) const;
  Array check(std::size_t position, const Image::Parameter& parameter) const;  // NOLINT(modernize-use-nodiscard)
  void add_array(std::size_t position, const Image::Parameter& parameter);
  void add_results(const Image::Results& results);
  void run_with_copies(runtime::Backend& backend, const runtime::Executable& code,
                       std::unique_ptr<runtime::Buffer>& scratch);

  const Image::Kernel& kernel_;
  Image::Target::Kind kind_;
  std::span<const Operand> operands_;
  std::vector<Array> arrays_;  ///< The parameters' in order, and then that of the results.
  bool is_packed_ = true;
  std::vector<Bits> result_words_;
  Operand result_memory_;
};

}  // namespace raddle::deploy
