#pragma once

#include <memory>
#include <span>
#include <vector>

#include "driver/program_state.h"

namespace raddle::driver {

/// A launch that can be run again and again and leave no trace: whatever it may write is a fresh copy each time.
class Rehearsal {
 public:
  /// There is a view and its facts for each of the program's arrays. They must outlive this.
  Rehearsal(const Program::State& program, std::span<const View::State* const> views, std::span<const Facts> facts,
            std::span<const Bits> slots);

  /// The seconds that each task takes.
  std::vector<double> time(const runtime::Executable& code);

 private:
  runtime::Address allocate(std::size_t bytes);
  void copy_arrays(const Program::State& program, std::span<const View::State* const> views,
                   std::span<const Facts> facts);
  void divert_results_and_log(const Program::State& program);

  Device::State& device_;
  std::vector<Bits> slots_;
  std::vector<std::unique_ptr<runtime::Buffer>> buffers_;
  runtime::Command refresh_;
};

}  // namespace raddle::driver
