#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "driver/reject.h"
#include "raddle/distributed/ranks.h"

namespace raddle {
namespace distributed {

/// Bytes for or from another rank.
struct Message {
  int rank = 0;
  std::vector<std::byte> bytes;
};

struct Messages {
  std::vector<Message> outgoing;
  std::vector<Message> incoming;
};

using driver::reject;

/// The same on every machine.
std::uint32_t checksum(std::string_view text);

}  // namespace distributed

struct Ranks::State {
  explicit State(std::unique_ptr<Transport> transport);
  ~State();

  /// Starts a collective call. Runs `prepare`, which does this rank's share and describes the call. Throws on every
  /// rank if that throws on any, or if the descriptions differ, so that none is left waiting.
  void agree(const std::function<std::string()>& prepare) const;
  /// `Ranks::reduce`, once the ranks have agreed.
  [[nodiscard]] std::vector<Bits> combine(Scalar scalar, std::span<const Bits> own, Opcode combiner) const;

  /// Starts them, and keeps them until `wait`, since their owner may drop them first.
  void post(const std::shared_ptr<distributed::Messages>& messages);
  void wait();

  const std::unique_ptr<Transport> transport;
  const int rank = transport->rank();
  const int size = transport->size();
  int local_rank = 0;
  int local_size = 0;

 private:
  std::vector<std::shared_ptr<distributed::Messages>> in_flight_;
};

}  // namespace raddle
