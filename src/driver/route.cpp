#include "driver/route.h"

#include <fmt/core.h>

#include "driver/observer.h"
#include "raddle/core/error.h"

namespace raddle::driver {
namespace {

/// Innermost last.
thread_local std::vector<std::shared_ptr<Scope>> scopes;

}  // namespace

std::shared_ptr<Scope> Scope::open(std::optional<Stream> stream, std::shared_ptr<Recording::State> recording) {
  auto scope = std::make_shared<Scope>();
  scope->stream = std::move(stream);
  scope->recording = std::move(recording);
  return scopes.emplace_back(std::move(scope));
}

void Scope::close() {
  is_open = false;
  std::erase_if(scopes, [](const std::shared_ptr<Scope>& scope) { return !scope->is_open; });
}

Bypass::Bypass() { hidden_.swap(scopes); }
Bypass::~Bypass() { hidden_.swap(scopes); }

Route Route::of(const Device::State& device) {
  Route route;
  for (const std::shared_ptr<Scope>& scope : scopes) {
    if (!scope->is_open) continue;
    if (scope->recording && &scope->recording->device.state() == &device) route.recording = scope->recording.get();
    if (scope->stream && &scope->stream->state().device.state() == &device) {
      route.stream = scope->stream->state().queue.get();
    }
  }
  return route;
}

std::vector<std::shared_ptr<Observer>> open_observers() {
  std::vector<std::shared_ptr<Observer>> found;
  for (const std::shared_ptr<Scope>& scope : scopes) {
    std::shared_ptr<Observer> observer = scope->observer.lock();
    if (scope->is_open && observer) found.push_back(std::move(observer));
  }
  return found;
}

std::vector<std::shared_ptr<Observer>> observers_of(const Device::State& device) {
  std::vector<std::shared_ptr<Observer>> found = open_observers();
  std::erase_if(found, [&](const std::shared_ptr<Observer>& observer) { return &observer->device.state() != &device; });
  return found;
}

void refuse_in_recording(const Device::State& device, std::string_view action) {
  if (Route::of(device).recording != nullptr)
    throw Error(ErrorKind::device, fmt::format("a recording cannot {}", action));
}

}  // namespace raddle::driver
