// One hint is varied at a time. Each value is tried on all the loops at once, and each loop keeps the one that suited
// it, so the number of compiles does not grow with the number of loops. The whole kernel's time has the last word.
#include "driver/tuning.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "driver/rehearsal.h"
#include "passes/effects.h"
#include "runtime/interrupt.h"

namespace raddle::driver {
namespace {

using ir::LoopHints;

/// A smaller gain may be noise.
constexpr double worthwhile_ratio = 0.97;
constexpr int least_runs = 3;
constexpr int most_runs = 50;
constexpr double seconds_for_each_candidate = 0.02;

struct Knob {
  std::int32_t LoopHints::* hint;
  std::vector<int> values;
};

std::vector<Knob> knobs_of(const passes::Target& target) {
  if (target.kind == passes::Target::Kind::gpu) return {{&LoopHints::block_size, {64, 128, 256, 512, 1024}}};
  const int native = target.vector_bytes / 4;
  std::vector threads{1, target.workers / 4, target.workers / 2};
  std::erase(threads, target.workers);
  return {{&LoopHints::lanes, {1, native / 2, native, 2 * native, 4 * native}}, {&LoopHints::max_threads, threads}};
}

std::vector<ir::OpId> parallel_loops(const ir::Function& kernel) {
  std::vector<ir::OpId> loops = kernel[ir::Function::body].ops;
  std::erase_if(loops, [&](ir::OpId id) { return kernel[id].code != Opcode::parallel; });
  return loops;
}

class Search {
 public:
  Search(Device::State& device, const ir::Function& kernel, Rehearsal& rehearsal)
      : device_(device), kernel_(kernel), rehearsal_(rehearsal), loops_(parallel_loops(kernel)) {
    for (const ir::OpId loop : loops_) best_.push_back(kernel[loop].immediate);
  }

  Tuning run() {
    for (const Knob& knob : knobs_of(device_.compiler->target())) turn(knob);
    return best_;
  }

 private:
  struct Times {
    double total = 0;
    std::vector<double> loops;
  };

  void turn(const Knob& knob) {
    const Tuning start = best_;
    Tuning mixed = start;
    std::vector<double> fastest = times_of(start).loops;
    for (const int value : knob.values) {
      Tuning candidate = start;
      for (std::int64_t& packed : candidate) {
        LoopHints hints = LoopHints::unpack(packed);
        if (hints.*knob.hint == 0) hints.*knob.hint = value;
        packed = hints.pack();
      }
      const Times& times = times_of(candidate);
      for (std::size_t loop = 0; loop < loops_.size(); ++loop) {
        if (times.loops[loop] >= worthwhile_ratio * fastest[loop]) continue;
        fastest[loop] = times.loops[loop];
        mixed[loop] = candidate[loop];
      }
      consider(candidate);
    }
    consider(mixed);
  }

  void consider(const Tuning& candidate) {
    if (times_of(candidate).total < worthwhile_ratio * times_of(best_).total) best_ = candidate;
  }

  const Times& times_of(const Tuning& tuning) {
    if (const auto known = measured_.find(tuning); known != measured_.end()) return known->second;
    const ir::Function kernel = tuned(kernel_, tuning);
    const std::vector<passes::Task> tasks = device_.lower(kernel, device_.compiler->target()).tasks;
    const std::vector<double> seconds = least_times(*device_.code_for(kernel), tasks.size());
    // Passes add and drop tasks, so a loop is known by where it stands in the source.
    std::map<std::uint32_t, double> by_location;
    for (std::size_t task = 0; task < tasks.size(); ++task) by_location[tasks[task].location.index] += seconds[task];
    Times times{.total = std::accumulate(seconds.begin(), seconds.end(), 0.0)};
    for (const ir::OpId loop : loops_) times.loops.push_back(by_location[kernel[loop].location.index]);
    return measured_[tuning] = std::move(times);
  }

  std::vector<double> least_times(const runtime::Executable& code, std::size_t tasks) {
    std::vector least(tasks, std::numeric_limits<double>::infinity());
    double spent = 0;
    for (int runs = 0; runs < least_runs || (runs < most_runs && spent < seconds_for_each_candidate); ++runs) {
      runtime::check_interrupt();
      spent += runtime::seconds_taken(
          [&] { std::ranges::transform(least, rehearsal_.time(code), least.begin(), std::ranges::min); });
    }
    return least;
  }

  Device::State& device_;
  const ir::Function& kernel_;
  Rehearsal& rehearsal_;
  std::vector<ir::OpId> loops_;
  Tuning best_;
  std::map<Tuning, Times> measured_;
};

}  // namespace

bool can_tune(const ir::Function& kernel) {
  bool is_contained = true;
  kernel.walk(ir::Function::body, [&](const ir::Op& op) { is_contained &= !passes::is_opaque(kernel, op); });
  return is_contained && !parallel_loops(kernel).empty();
}

Tuning find_fastest(Device::State& device, const ir::Function& kernel, Rehearsal& rehearsal) {
  return Search(device, kernel, rehearsal).run();
}

ir::Function tuned(ir::Function kernel, const Tuning& tuning) {
  const std::vector<ir::OpId> loops = parallel_loops(kernel);
  for (std::size_t loop = 0; loop < tuning.size(); ++loop) kernel.ops[loops[loop].index].immediate = tuning[loop];
  return kernel;
}

passes::Remarks explain(const ir::Function& kernel, const Tuning& tuning) {
  passes::Remarks remarks;
  for (const ir::OpId id : parallel_loops(kernel)) {
    const ir::Op& loop = kernel[id];
    if (tuning.empty()) {
      remarks.push_back({loop.location, can_tune(kernel)
                                            ? "not tuned: the kernel uses a sparse or quantised field"
                                            : "not tuned: the kernel calls external code that is not pure"});
      continue;
    }
    const LoopHints given = LoopHints::unpack(loop.immediate);
    const LoopHints chosen = LoopHints::unpack(tuning[remarks.size()]);
    std::string changes;
    if (chosen.block_size != given.block_size) changes += fmt::format(", block size {}", chosen.block_size);
    if (chosen.lanes != given.lanes) changes += fmt::format(", width {}", chosen.lanes);
    if (chosen.max_threads != given.max_threads) changes += fmt::format(", thread limit {}", chosen.max_threads);
    remarks.push_back({loop.location, "tuned: " + (changes.empty() ? "no change" : changes.substr(2))});
  }
  return remarks;
}

}  // namespace raddle::driver
