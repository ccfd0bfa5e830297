// A stretch of a tape, with all that its backward pass needs.
//
// An adjoint expects memory as its launch left it. So the reel remembers which cells the adjoints so far will read,
// copies those that a later step is about to overwrite, and puts them back on its way to the start. A program with a
// time axis overwrites none.
#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "driver/derived.h"

namespace raddle::driver {

/// What a launch is to the backward pass.
enum class Role : std::uint8_t {
  differentiated,
  replaced,  ///< The user's own gradient stands for it.
  skipped,
};

class Reel {
 public:
  explicit Reel(Arena& arena) : arena_(arena) {}

  /// Makes the launch, whose `uses` are given.
  void launch(const Invocation& invocation, const std::vector<Use>& uses, Role role, std::span<Bits> results, Run run);
  /// Call it before the host writes the cells. If it `cuts`, their gradient is zeroed on the way back.
  void write(const Region& region, bool cuts);
  /// Adds a backward step of the user's, which `needs` those cells as they are now.
  void call(std::function<void()> backward, const Cover& needs);

  [[nodiscard]] const Cover& needed() const { return needed_; }
  /// Runs the backward pass. Whatever it puts back is first saved in `present`, unless that is null.
  void unwind(Journal* present) const;

 private:
  struct Launch {
    const Adjoint* adjoint;
    Invocation original;
    Invocation invocation;
  };
  /// A `View` is one whose gradient is to be zeroed.
  using Step = std::variant<Launch, Journal, View, std::function<void()>>;

  void protect(const Region& region);

  Arena& arena_;
  std::vector<Step> steps_;
  Cover needed_;
};

/// Whether the tape cannot rely on the cells once the launch is over: the host's, or gradients, which it will change.
bool is_transient(const View& view);
/// Replaces a launch's array with a copy.
void detach(Invocation& invocation, std::size_t array, Arena& arena);

}  // namespace raddle::driver
