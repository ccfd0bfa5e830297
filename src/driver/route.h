// Where this thread's work for a device goes: straight to its back end, to a stream, or into a recording.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "raddle/driver/recording.h"
#include "raddle/driver/stream.h"
#include "runtime/backend.h"

namespace raddle {

struct Stream::State {
  Device device;
  /// Null where the work goes straight to the back end.
  std::unique_ptr<runtime::Stream> queue;
};

struct Recording::State {
  /// The random numbers of a command. A kernel draws a new key, and its adjoint takes the latest that it drew.
  struct Key {
    std::shared_ptr<std::atomic<Bits>> latest;
    bool is_new;
  };

  void add(runtime::Command command, bool may_report = false);

  Device device;
  std::unordered_set<std::shared_ptr<const runtime::Buffer>> buffers;
  std::vector<runtime::Command> commands;
  std::vector<bool> reports;  ///< Whether each may write the device's log.
  bool has_reports = false;
  std::vector<Key> keys;                  ///< For each command that has a `key_slot`.
  std::unique_ptr<runtime::Graph> graph;  ///< Null where the commands are run one by one.
};

namespace driver {

class Observer;

/// A `StreamScope`, a `Recorder`, a `Tape` or a `ForwardMode`. Python may end them in any order, and on any thread.
struct Scope {
  static std::shared_ptr<Scope> open(std::optional<Stream> stream, std::shared_ptr<Recording::State> recording);
  void close();

  std::optional<Stream> stream;
  std::shared_ptr<Recording::State> recording;
  std::weak_ptr<Observer> observer;
  std::atomic<bool> is_open = true;
};

/// While one lives, this thread's work goes straight to its back end, past every scope that is now open.
class Bypass {
 public:
  Bypass();
  ~Bypass();
  Bypass(const Bypass&) = delete;
  Bypass& operator=(const Bypass&) = delete;

 private:
  std::vector<std::shared_ptr<Scope>> hidden_;
};

struct Route {
  static Route of(const Device::State& device);

  /// If there is one, the stream plays no part.
  Recording::State* recording = nullptr;
  runtime::Stream* stream = nullptr;
};

/// This thread's open observers, innermost last.
std::vector<std::shared_ptr<Observer>> open_observers();
std::vector<std::shared_ptr<Observer>> observers_of(const Device::State& device);

/// Throws if this thread is recording for the device. `action` completes "a recording cannot...".
void refuse_in_recording(const Device::State& device, std::string_view action);

}  // namespace driver
}  // namespace raddle
