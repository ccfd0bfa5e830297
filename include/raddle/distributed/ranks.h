// Processes that work on one problem. The manual is `docs/devices.md`.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "raddle/core/opcode.h"
#include "raddle/distributed/transport.h"
#include "raddle/embed/components.h"

namespace raddle {

/// Calls marked collective must be made by every rank, in the same order. Copies share one transport, and one thread at
/// a time may use it.
class Ranks {
 public:
  /// This process alone, which needs no MPI.
  Ranks();
  /// Collective.
  explicit Ranks(std::unique_ptr<Transport> transport);

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  /// The same among the ranks on this machine, for sharing out its GPUs and cores.
  [[nodiscard]] int local_rank() const;
  [[nodiscard]] int local_size() const;

  /// Collective.
  void barrier() const;
  /// Takes the place of any collective call that this rank cannot make. It throws here, and so does that call
  /// elsewhere.
  void fail(const std::string& problem) const;
  /// Collective. Each component of every rank's value, combined in order of rank, so that all get the same bits.
  [[nodiscard]] std::vector<Bits> reduce(const ValueType& type, std::span<const Bits> components,
                                         Opcode combiner) const;
  template <class T>
  [[nodiscard]] T reduce(const T& value, Opcode combiner = Opcode::add) const {
    return embed::from_components<T>(reduce(embed::type_of<T>, embed::to_components(value), combiner));
  }

  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace raddle
