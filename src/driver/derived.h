// The programs that autodiff makes from a program, each made once for each way that its arrays overlap and have
// derivatives.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "autodiff/footprint.h"
#include "driver/observer.h"
#include "driver/snapshots.h"
#include "raddle/driver/derivatives.h"
#include "runtime/fork.h"

namespace raddle::driver {

/// A tangent or an adjoint. It takes the original's arrays, then any notes, then the derivatives.
struct DerivedProgram {
  struct Gap {
    std::size_t array = 0;
    bool writes = false;
    std::vector<SourceLocation> locations;
    std::vector<std::size_t> sources;
    mutable std::atomic<bool> is_reported = false;
  };

  std::optional<Program> program;  ///< Absent if there is nothing to do.
  std::vector<std::size_t> twins;  ///< The arrays whose derivatives it takes.
  std::deque<Gap> gaps;
};

const DerivedProgram& tangent_of(const Invocation& invocation);

/// Why a launch is being made.
enum class Run : std::uint8_t {
  first,
  again,      ///< From the same memory. It has already had its say.
  rehearsal,  ///< Only for its notes, from memory that it may already have written.
};

class Adjoint : public DerivedProgram {
 public:
  static const Adjoint& of(const Invocation& invocation);

  Adjoint(const Program::State& original, const autodiff::Reversed& reversed);

  /// Makes the original's launch, and returns the adjoint's, with notes but without gradients.
  Invocation record(const Invocation& original, Arena& arena, std::span<Bits> results, Run run) const;
  /// The cells that the adjoint reads, among the original's.
  [[nodiscard]] std::vector<Use> needs(const Invocation& original) const;
  [[nodiscard]] bool takes_notes() const { return recorder_.has_value(); }

 private:
  /// The extents of each log in turn, if the launch's scalars tell.
  [[nodiscard]] std::optional<std::vector<std::int32_t>> log_extents(const Invocation& original) const;
  void add_notes(Invocation& invocation, std::span<const std::int32_t> extents, Arena& arena) const;

  std::optional<Program> recorder_;
  Program rehearser_;
  std::size_t original_arrays_;
  std::optional<autodiff::Footprint> needs_;
  std::optional<autodiff::Footprint> logs_;
  std::size_t extent_count_ = 0;
  mutable runtime::BriefMutex mutex_;
  mutable std::vector<std::int32_t> latest_extents_;
};

/// Adds the derivatives of the `original` arrays that the program takes, and launches it.
void submit_with_twins(Invocation invocation, const DerivedProgram& derived, std::span<const View> originals,
                       Derivative kind, std::span<Bits> results = {});

/// `Program::launch_adjoint`.
void launch_adjoint(const Invocation& invocation);

/// Notices a derivative that is written to an array with no place for it, and later wanted from there.
class GapFinder {
 public:
  /// If it is strict, that is an error rather than a warning.
  GapFinder(Derivative kind, bool is_strict) : kind_(kind), is_strict_(is_strict) {}
  void see(const Invocation& invocation, const DerivedProgram& derived);
  /// Whether what the array holds has a derivative, or would if there were a place for it.
  [[nodiscard]] bool is_varied(const View& array) const;

 private:
  struct Write {
    View array;
    Program holder;  ///< Keeps the gap alive.
    const DerivedProgram::Gap* gap;
  };

  Derivative kind_;
  bool is_strict_;
  std::vector<Write> writes_;
};

}  // namespace raddle::driver
