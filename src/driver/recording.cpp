#include <algorithm>
#include <utility>

#include "driver/device_state.h"
#include "driver/observer.h"
#include "driver/route.h"
#include "runtime/interrupt.h"
#include "runtime/small_array.h"

namespace raddle {
namespace {

Bits take(const Recording::State::Key& key, Device::State& device) {
  if (!key.is_new) return key.latest->load(std::memory_order_relaxed);
  const Bits drawn = device.next_random_key();
  key.latest->store(drawn, std::memory_order_relaxed);
  return drawn;
}

void run_one_by_one(const Recording::State& recording, Device::State& device) {
  auto key = recording.keys.begin();
  for (std::size_t number = 0; number < recording.commands.size(); ++number) {
    runtime::check_interrupt();
    const runtime::Command& command = recording.commands[number];
    if (!command.code) {
      device.backend->fill(command.fill.to, command.fill.word, command.fill.words);
      continue;
    }
    runtime::SmallArray<Bits, 256> slots(command.slots.size());
    std::ranges::copy(command.slots, slots.span().begin());
    if (command.key_slot) slots[*command.key_slot] = take(*key++, device);
    const auto launch = [&] { command.code->launch(slots.span()); };
    recording.reports[number] ? device.log.record(launch) : launch();
    if (device.options.debug) device.log.deliver();
  }
}

void run_as_graph(const Recording::State& recording, Device::State& device, runtime::Stream* stream) {
  runtime::check_interrupt();
  runtime::SmallArray<Bits, 256> keys(recording.keys.size());
  for (std::size_t number = 0; const auto& key : recording.keys) keys[number++] = take(key, device);
  const auto launch = [&] { recording.graph->launch(stream, keys.span()); };
  recording.has_reports ? device.log.record(launch) : launch();
}

}  // namespace

void Recording::State::add(runtime::Command command, bool may_report) {
  commands.push_back(std::move(command));
  reports.push_back(may_report);
  has_reports = has_reports || may_report;
}

void Recording::replay() const {
  if (!state_) throw Error(ErrorKind::argument, "the recording is empty: it was never made, or was moved from");
  if (Trace::is_active()) throw Error(ErrorKind::syntax, "a kernel cannot replay a recording");
  const State& recording = *state_;
  Device::State& device = recording.device.state();
  if (driver::is_observed(recording.device)) {
    throw Error(ErrorKind::argument, "a recording cannot be differentiated; make its calls instead of replaying it");
  }
  const auto [outer, stream] = driver::Route::of(device);
  if (outer == nullptr) {
    device.before_write(nullptr);
    return recording.graph ? run_as_graph(recording, device, stream) : run_one_by_one(recording, device);
  }
  outer->buffers.insert(recording.buffers.begin(), recording.buffers.end());
  outer->keys.insert(outer->keys.end(), recording.keys.begin(), recording.keys.end());
  for (std::size_t number = 0; number < recording.commands.size(); ++number) {
    outer->add(recording.commands[number], recording.reports[number]);
  }
}

Recorder::Recorder(const Device& device)
    : scope_(driver::Scope::open({}, std::make_shared<Recording::State>(Recording::State{device}))) {}

Recorder::~Recorder() { scope_->close(); }

Recording Recorder::finish() {
  if (!scope_->is_open) throw Error(ErrorKind::argument, "this recording has already ended");
  scope_->close();
  Recording::State& recording = *scope_->recording;
  const Device::State& device = recording.device.state();
  // The profiler and the debugger both stop after each launch.
  if (!recording.commands.empty() && !device.options.profile && !device.options.debug) {
    recording.graph = device.backend->make_graph(recording.commands);
  }
  return Recording(scope_->recording);
}

}  // namespace raddle
