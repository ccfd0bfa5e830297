// What a device must do: hold memory and run compiled kernels. Work takes effect in the order it is asked for, from
// any thread. Buffers and executables must not outlive their back end.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "raddle/core/capabilities.h"
#include "runtime/compiled_kernel.h"

namespace raddle::runtime {

/// In the device's memory.
using Address = std::uint64_t;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
/// For memory that the host can reach.
inline std::byte* host_pointer(Address address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

template <class Work>
double seconds_taken(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class Buffer {
 public:
  Buffer(Address address, std::size_t size, std::function<void()> release)
      : address_(address), size_(size), release_(std::move(release)) {}
  ~Buffer() { release_(); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] Address address() const { return address_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  Address address_;
  std::size_t size_;
  std::function<void()> release_;
};

class Executable {
 public:
  virtual ~Executable() = default;
  /// `slots` has room for the frame's address after the kernel's own. May return before the kernel has run.
  virtual void launch(std::span<Bits> slots) const = 0;
  /// Runs its tasks one at a time, waits, and returns the seconds that each took.
  [[nodiscard]] virtual std::vector<double> time(std::span<Bits> slots) const = 0;
};

struct Fill {
  Address to = 0;
  std::uint32_t word = 0;
  std::size_t words = 0;
};

/// A launch with its arguments, or else a fill.
struct Command {
  std::shared_ptr<const Executable> code;
  std::vector<Bits> slots;
  /// Takes a new key for random numbers each time that it runs.
  std::optional<std::uint32_t> key_slot;
  Fill fill;
};

// The next three take only their own back end's objects, exactly as it made them.

/// The moment at which the device reaches a point in its work.
class Event {
 public:
  virtual ~Event() = default;
  [[nodiscard]] virtual bool is_done() const = 0;
  virtual void synchronise() const = 0;
  /// Both must be done.
  [[nodiscard]] virtual double seconds_since(const Event& earlier) const = 0;
};

/// Work that may overlap with that of other streams, but not with what the back end is asked for directly.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void launch(const Executable& code, std::span<Bits> slots) = 0;
  virtual void fill(const Fill& fill) = 0;
  virtual void wait_for(const Event& event) = 0;
};

/// Commands that the device takes all at once.
class Graph {
 public:
  virtual ~Graph() = default;
  /// Takes a key for each command with a `key_slot`. The stream may be null.
  virtual void launch(Stream* stream, std::span<const Bits> keys) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Capabilities capabilities() const { return {}; }
  /// Whether an `Address` is a host pointer. If so, all work is done by the time its call returns.
  [[nodiscard]] virtual bool shares_host_memory() const = 0;

  /// Zeroed and 64-byte aligned. Within reason, `margin` more bytes on each side can be read, and are zero too.
  [[nodiscard]] std::unique_ptr<Buffer> allocate(std::size_t bytes, std::size_t margin) {
    const std::shared_ptr<const Buffer> memory = reserve(bytes, margin);
    allocated_bytes_ += bytes;
    return std::make_unique<Buffer>(memory->address(), bytes, [this, memory] { allocated_bytes_ -= memory->size(); });
  }
  [[nodiscard]] std::size_t allocated_bytes() const { return allocated_bytes_; }
  /// `from` may be reused as soon as this returns.
  virtual void upload(Address to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, Address from, std::size_t bytes) = 0;
  virtual void fill(Address to, std::uint32_t word, std::size_t words) = 0;
  /// The two ranges do not overlap.
  virtual void copy(Address to, Address from, std::size_t bytes) = 0;

  [[nodiscard]] virtual std::unique_ptr<Executable> load(CompiledKernel kernel) = 0;
  virtual void synchronise() = 0;

  // A back end that would gain nothing from a stream or a graph makes none, and is given the work directly.

  [[nodiscard]] virtual std::unique_ptr<Stream> make_stream() { return nullptr; }
  [[nodiscard]] virtual std::unique_ptr<Graph> make_graph(std::span<const Command> /*commands*/) { return nullptr; }
  /// The end of the stream's work so far, or of all work if it is null. By default the host waits, and reads its clock.
  [[nodiscard]] virtual std::unique_ptr<Event> mark(Stream* stream);

  // Sharing with other libraries. A back end that finishes its work before it returns needs none of this.

  /// Our later work waits for what is now in another library's stream. The host does not.
  virtual void wait_for(void* /*stream*/) {}
  /// The stream's later work waits for ours so far.
  virtual void make_wait(void* /*stream*/) {}
  /// Keeps a share of the owner until our work so far is done, and `release_finished` is next called.
  virtual void keep_while_busy(const std::shared_ptr<const void>& /*owner*/) {}
  /// This and `keep_while_busy` run other libraries' code, which may take locks, so call them holding none of ours.
  virtual void release_finished() {}

 private:
  [[nodiscard]] virtual std::unique_ptr<Buffer> reserve(std::size_t bytes, std::size_t margin) = 0;

  std::atomic<std::size_t> allocated_bytes_ = 0;
};

}  // namespace raddle::runtime
