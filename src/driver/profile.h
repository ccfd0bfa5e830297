// What a device records for `Profiler`.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "passes/pipeline.h"
#include "raddle/driver/profiler.h"
#include "runtime/backend.h"
#include "runtime/fork.h"

namespace raddle::driver {

struct Profile {
  using Clock = std::chrono::steady_clock;
  using Code = std::shared_ptr<const runtime::Executable>;

  struct Task {
    std::string kernel;
    std::string label;
    bool is_last = false;
  };
  struct Run {
    std::size_t task;
    double seconds;
  };

  /// The same code, which now records its runs here.
  Code timed(Code code, const std::string& kernel, const std::vector<passes::Task>& scheduled);
  /// Records a step of compiling that began at `start`, and returns when it ended.
  Clock::time_point finish(Timing CompileTimes::* step, Clock::time_point start);

  runtime::BriefMutex mutex;
  std::vector<Task> tasks;
  /// Those of one launch are together.
  std::vector<Run> runs;
  CompileTimes compile_times;
};

}  // namespace raddle::driver
