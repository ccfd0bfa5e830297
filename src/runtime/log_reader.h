#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "runtime/backend.h"
#include "runtime/fork.h"
#include "runtime/log.h"

namespace raddle::runtime {

/// The host's side of a device's log: see `runtime/log.h`.
class LogReader {
 public:
  using Printer = std::function<void(std::string_view)>;

  LogReader(const std::unique_ptr<Backend>& backend, Printer print) : backend_(backend), print_(std::move(print)) {}

  /// Passes on what is left, so that nothing is lost at the end of a program.
  ~LogReader();
  LogReader(const LogReader&) = delete;
  LogReader& operator=(const LogReader&) = delete;

  struct Registration {
    Address log;
    std::uint64_t first_number;
  };
  Registration add(const std::vector<Message>& messages);

  /// Runs a launch that may write the log. If the launch has ended when it returns, its prints appear at once.
  void record(const std::function<void()>& launch);
  /// Waits for such launches, passes on their prints, and throws the first failure among them.
  void deliver();

 private:
  /// Empties the log into `failure_` and the result. The caller holds the lock.
  std::string drain();
  void clear();
  std::unique_lock<LongMutex> lock();

  const std::unique_ptr<Backend>& backend_;
  Printer print_;
  std::atomic<bool> is_pending_ = false;
  LongMutex mutex_;
  std::uint32_t generation_ = fork_generation();
  std::unique_ptr<Buffer> log_;
  std::deque<Message> messages_;
  std::optional<Error> failure_;
};

}  // namespace raddle::runtime
