#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "driver/device_state.h"

namespace raddle {
namespace {

using driver::Profile;

constexpr double milliseconds = 1e3;

class Timed final : public runtime::Executable {
 public:
  Timed(Profile::Code code, Profile& profile, std::size_t first_task)
      : code_(std::move(code)), profile_(profile), first_task_(first_task) {}

  void launch(std::span<Bits> slots) const override {
    const std::vector<double> times = code_->time(slots);
    const std::scoped_lock lock(profile_.mutex);
    for (std::size_t task = first_task_; const double seconds : times) profile_.runs.push_back({task++, seconds});
  }
  [[nodiscard]] std::vector<double> time(std::span<Bits> slots) const override { return code_->time(slots); }

 private:
  Profile::Code code_;
  Profile& profile_;
  std::size_t first_task_;
};

std::string label_of(const std::string& kernel, const passes::Task& task) {
  std::string label = kernel + (task.shape.parallel ? ", loop" : ", serial code");
  if (!task.location) return label;
  const ir::Locations& locations = *task.function.locations;
  const std::string& name = locations.text(locations[task.location].label);
  if (task.shape.parallel && !name.empty()) label += fmt::format(" '{}'", name);
  const SourceLocation where = locations.chain(task.location).front();
  return fmt::format("{} at {}:{}", label, std::filesystem::path(where.file).filename().string(), where.line);
}

/// Calls `visit(task, seconds)` for each run.
template <class Visit>
void for_each_run(const Device& device, const Visit& visit) {
  if (!device.options().profile) {
    throw Error(ErrorKind::argument, "this device does not time its kernels; make it with the profiler on");
  }
  Profile& profile = device.state().profile;
  const std::scoped_lock lock(profile.mutex);
  for (const auto& [task, seconds] : profile.runs) visit(profile.tasks[task], seconds);
}

std::string table_of(std::vector<std::pair<std::string, Timing>> rows, std::string_view heading) {
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.total; });
  double total = 0;
  for (const auto& row : rows) total += row.second.total;
  std::string text = fmt::format(" share    total ms    count     min ms    mean ms     max ms  {}\n", heading);
  for (const auto& [label, timing] : rows) {
    text += fmt::format("{:5.1f}% {:11.3f} {:8} {:10.3f} {:10.3f} {:10.3f}  {}\n",
                        total > 0 ? 100 * timing.total / total : 0, timing.total * milliseconds, timing.count,
                        timing.min * milliseconds, timing.mean() * milliseconds, timing.max * milliseconds, label);
  }
  return text + fmt::format("{:18.3f}  in all\n", total * milliseconds);
}

}  // namespace

void Timing::add(double seconds) {
  min = count++ == 0 ? seconds : std::min(min, seconds);
  max = std::max(max, seconds);
  total += seconds;
}

Profile::Code Profile::timed(Code code, const std::string& kernel, const std::vector<passes::Task>& scheduled) {
  const std::scoped_lock lock(mutex);
  const std::size_t first = tasks.size();
  for (const passes::Task& task : scheduled)
    tasks.push_back({kernel, label_of(kernel, task), &task == &scheduled.back()});
  return std::make_shared<Timed>(std::move(code), *this, first);
}

Profile::Clock::time_point Profile::finish(Timing CompileTimes::* step, Clock::time_point start) {
  const Clock::time_point end = Clock::now();
  const std::scoped_lock lock(mutex);
  (compile_times.*step).add(std::chrono::duration<double>(end - start).count());
  return end;
}

Timing Profiler::kernel(std::string_view name) const {
  Timing timing;
  double launch = 0;
  for_each_run(device_, [&](const Profile::Task& task, double seconds) {
    if (task.kernel != name) return;
    launch += seconds;
    if (task.is_last) timing.add(std::exchange(launch, 0));
  });
  return timing;
}

double Profiler::total_seconds() const {
  double total = 0;
  for_each_run(device_, [&](const Profile::Task& /*task*/, double seconds) { total += seconds; });
  return total;
}

std::string Profiler::table() const {
  std::map<std::string, Timing> rows;
  for_each_run(device_, [&](const Profile::Task& task, double seconds) { rows[task.label].add(seconds); });
  return table_of({rows.begin(), rows.end()}, "task on " + device_.name());
}

std::string Profiler::timeline() const {
  std::string text = fmt::format("   start ms    time ms  task on {}\n", device_.name());
  double start = 0;
  for_each_run(device_, [&](const Profile::Task& task, double seconds) {
    text += fmt::format("{:11.3f} {:10.3f}  {}\n", start * milliseconds, seconds * milliseconds, task.label);
    start += seconds;
  });
  return text;
}

void Profiler::clear() const {
  const std::scoped_lock lock(device_.state().profile.mutex);
  device_.state().profile.runs.clear();
}

CompileTimes Profiler::compile_times() const {
  const std::scoped_lock lock(device_.state().profile.mutex);
  return device_.state().profile.compile_times;
}

std::string Profiler::compile_table() const {
  const auto [tracing, passes, code_generation, disk_cache_hits, loading] = compile_times();
  return table_of({{"tracing", tracing},
                   {"passes", passes},
                   {"code generation", code_generation},
                   {"reading the disk cache", disk_cache_hits},
                   {"loading", loading}},
                  "step of compiling");
}

void Profiler::clear_compile_times() const {
  const std::scoped_lock lock(device_.state().profile.mutex);
  device_.state().profile.compile_times = {};
}

std::int64_t Profiler::allocated_bytes() const {
  return static_cast<std::int64_t>(device_.state().backend->allocated_bytes());
}

}  // namespace raddle
