#include "runtime/log_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <tuple>
#include <utility>

namespace raddle::runtime {
namespace {

bool are_alike(const Message& a, const Message& b) {
  const auto of_place = [](const SourceLocation& place) { return std::tie(place.line, place.column, place.file); };
  const auto of_part = [](const Message::Part& part) { return std::tie(part.text, part.type, part.format); };
  return a.kind == b.kind && std::ranges::equal(a.locations, b.locations, {}, of_place, of_place) &&
         std::ranges::equal(a.parts, b.parts, {}, of_part, of_part);
}

}  // namespace

LogReader::~LogReader() {
  try {
    deliver();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "a kernel failed after the last synchronisation: %s\n", error.what());
  }
}

LogReader::Registration LogReader::add(const std::vector<Message>& messages) {
  const std::unique_lock held = lock();
  const ForkDelay delay;
  if (!log_) log_ = backend_->allocate(Log::size * sizeof(Bits), 0);
  // Numbers last as long as the device, so a kernel that is traced again must not take more.
  const std::uint64_t first = std::ranges::search(messages_, messages, are_alike).begin() - messages_.begin();
  if (first == messages_.size()) messages_.insert(messages_.end(), messages.begin(), messages.end());
  return {log_->address(), first};
}

void LogReader::record(const std::function<void()>& launch) {
  std::string text;
  {
    const std::unique_lock held = lock();
    launch();
    if (backend_->shares_host_memory()) text = drain();
    is_pending_ = !backend_->shares_host_memory() || failure_;
  }
  if (!text.empty()) print_(text);
}

void LogReader::deliver() {
  if (!is_pending_) return;
  std::unique_lock held = lock();
  if (!is_pending_) return;
  std::string text;
  try {
    text = drain();
  } catch (const Error&) {
    is_pending_ = false;  // A device that is lost must not fail every synchronisation from now on.
    throw;
  }
  std::optional<Error> failure;
  if (const ForkDelay delay; failure_) failure.swap(failure_);
  is_pending_ = false;
  held.unlock();
  if (!text.empty()) print_(text);
  if (failure) throw Error(*failure);
}

std::unique_lock<LongMutex> LogReader::lock() {
  std::unique_lock held(mutex_);
  // What a child finds in the log is from a launch of its parent's that was under way.
  const bool has_forked = std::exchange(generation_, fork_generation()) != fork_generation();
  if (!has_forked || !log_) return held;
  if (backend_->shares_host_memory()) {
    clear();
  } else {
    is_pending_ = false;
  }
  return held;
}

void LogReader::clear() {
  const std::array<Bits, Log::failure> header{};
  backend_->upload(log_->address(), header.data(), sizeof header);
}

std::string LogReader::drain() {
  const auto read = [&](std::int64_t first, std::size_t count) {
    std::vector<Bits> words(count);
    if (count > 0) backend_->download(words.data(), log_->address() + (first * sizeof(Bits)), count * sizeof(Bits));
    return words;
  };
  const std::vector<Bits> header = read(0, Log::failure);
  if (header[Log::printed] == 0 && header[Log::failed] == 0) return {};
  const ForkDelay delay;
  clear();

  if (header[Log::failed] != 0 && !failure_) {
    const std::vector<Bits> record = read(Log::failure, Log::prints - Log::failure);
    const Message& message = messages_.at(record[0]);
    failure_.emplace(message.kind, message.render(std::span(record).subspan(1)), message.locations);
  }

  constexpr Bits capacity = Log::size - Log::prints;
  if (header[Log::printed] > capacity && !failure_) {
    failure_.emplace(ErrorKind::device, fmt::format("kernels printed more than {} values between two synchronisations, "
                                                    "and the rest were dropped; print less in each launch",
                                                    capacity));
  }
  const std::vector<Bits> words = read(Log::prints, std::min(header[Log::printed], capacity));
  std::string text;
  for (std::span<const Bits> rest = words; !rest.empty();) {
    const Message& message = messages_.at(rest[0]);
    if (rest.size() <= message.word_count()) break;
    text += message.render(rest.subspan(1));
    rest = rest.subspan(1 + message.word_count());
  }
  return text;
}

}  // namespace raddle::runtime
