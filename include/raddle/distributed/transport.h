// All that Raddle needs of a message-passing library. `mpi.h` has one over MPI.
#pragma once

#include <cstddef>
#include <span>

namespace raddle {

/// Messages from one rank to another arrive in the order that they were sent in. None is longer than `max_bytes`.
class Transport {
 public:
  static constexpr std::size_t max_bytes = std::size_t{1} << 30;

  Transport() = default;
  virtual ~Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  // These only start a message, and its memory stays valid until `wait` returns.
  virtual void send(int to, std::span<const std::byte> message) = 0;
  virtual void receive(int from, std::span<std::byte> message) = 0;
  /// For every message started so far. Throws if one was longer than its receiver expected.
  virtual void wait() = 0;

  /// Every rank gives as many bytes, and gets those of all, in order of rank.
  virtual void all_gather(std::span<const std::byte> own, std::span<std::byte> all) = 0;
};

}  // namespace raddle
