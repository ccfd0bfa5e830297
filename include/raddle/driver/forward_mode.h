// Forward mode over a sequence of launches.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <span>

#include "raddle/driver/derivatives.h"

namespace raddle {

/// While one lives, this thread's launches, fills, copies and writes on the device also update the duals of what they
/// write. A tape inside it differentiates its backward pass too: see `hessian_times`.
class ForwardMode {
 public:
  /// Zeroes every dual on the device, if asked, and sets the parameter's to `seed`, a number for each of its scalars.
  ForwardMode(const View& parameter, std::span<const double> seed, bool clear_duals = true);
  template <class Field>
    requires requires(const Field& field) { View(field.view()); }
  ForwardMode(const Field& parameter, std::span<const double> seed, bool clear_duals = true)
      : ForwardMode(parameter.view(), seed, clear_duals) {}
  /// Uses the duals as they are.
  explicit ForwardMode(const Device& device);
  ~ForwardMode();
  ForwardMode(const ForwardMode&) = delete;
  ForwardMode& operator=(const ForwardMode&) = delete;

 private:
  class State;
  std::shared_ptr<State> state_;
};

/// The Hessian of the loss that `body` computes, by the parameter, times `direction`: a number for each of its scalars.
/// Gradients are left as by a tape, and each has a dual, which is its own derivative along the direction. The result is
/// the parameter's.
View hessian_times(const View& loss, const View& parameter, std::span<const double> direction,
                   const std::function<void()>& body);
template <class Loss, class Field>
  requires requires(const Field& field) { Field(field.view()); }
Field hessian_times(const Loss& loss, const Field& parameter, std::span<const double> direction,
                    const std::function<void()>& body) {
  return Field(hessian_times(loss.view(), parameter.view(), direction, body));
}

}  // namespace raddle
