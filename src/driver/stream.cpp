#include "driver/device_state.h"
#include "driver/route.h"

namespace raddle {

struct Event::State {
  Device device;
  std::unique_ptr<runtime::Event> mark;
};

namespace {

constexpr std::string_view holding_events = "hold events; use them around its replay";

Event mark(const Device& device, runtime::Stream* stream) {
  driver::refuse_in_recording(device.state(), holding_events);
  return Event(std::make_shared<const Event::State>(Event::State{device, device.state().backend->mark(stream)}));
}

const runtime::Event& mark_of(const Event& event, const Device& device) {
  if (event.state().device != device) throw Error(ErrorKind::argument, "the event belongs to a different device");
  return *event.state().mark;
}

}  // namespace

const Event::State& Event::state() const {
  if (!state_) throw Error(ErrorKind::argument, "the event was moved from");
  return *state_;
}

bool Event::is_done() const { return state().mark->is_done(); }
void Event::synchronise() const { state().mark->synchronise(); }

double Event::seconds_since(const Event& earlier) const {
  const runtime::Event& start = mark_of(earlier, state().device);
  start.synchronise();
  synchronise();
  return state().mark->seconds_since(start);
}

// The profiler waits for each launch, so nothing would overlap.
Stream::Stream(const Device& device)
    : state_(std::make_shared<const State>(
          State{device, device.options().profile ? nullptr : device.state().backend->make_stream()})) {}

const Stream::State& Stream::state() const {
  if (!state_) throw Error(ErrorKind::argument, "the stream was moved from");
  return *state_;
}

Event Stream::record_event() const { return mark(state().device, state().queue.get()); }

void Stream::wait_for(const Event& event) const {
  const auto& [device, queue] = state();
  const runtime::Event& awaited = mark_of(event, device);
  driver::refuse_in_recording(device.state(), holding_events);
  if (queue) queue->wait_for(awaited);
}

void Stream::synchronise() const { state().device.state().backend->mark(state().queue.get())->synchronise(); }

StreamScope::StreamScope(const Stream& stream) {
  static_cast<void>(stream.state());  // Throws now, rather than at each launch.
  scope_ = driver::Scope::open(stream, nullptr);
}

StreamScope::~StreamScope() { scope_->close(); }

Event record_event(const Device& device) { return mark(device, driver::Route::of(device.state()).stream); }

}  // namespace raddle
