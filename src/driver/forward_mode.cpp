#include "raddle/driver/forward_mode.h"

#include <algorithm>
#include <utility>

#include "driver/annex.h"
#include "driver/copy_program.h"
#include "driver/derived.h"
#include "driver/device_of.h"
#include "driver/reals.h"
#include "driver/unlowered.h"
#include "driver/virtual_views.h"
#include "raddle/driver/tape.h"

namespace raddle {
namespace {

using driver::Invocation;
using driver::may_overlap;
using driver::Region;

bool has_dual(const View& view) { return driver::has_derivative(view, Derivative::dual); }

class Dualiser : public driver::Observer {
 public:
  using Observer::Observer;

  /// Writing its cells before a launch has used them gives them their values, and keeps their seed.
  View parameter;

  void run_replaced(const std::function<void()>& steps) {
    if (std::exchange(is_replaced_, true)) return steps();
    has_left_ = false;
    try {
      steps();
    } catch (...) {
      is_replaced_ = false;
      throw;
    }
    is_replaced_ = false;
  }

 private:
  [[nodiscard]] bool follows(const View& view) const override { return gaps_.is_varied(view); }
  [[nodiscard]] bool is_parameter(const View& view) const {
    return parameter && may_overlap(view.state(), parameter.state());
  }

  /// Call it before a write that should have a dual.
  void refuse_return_from_host() const {
    if (!is_replaced_ || !has_left_) return;
    throw Error(ErrorKind::argument,
                "forward mode cannot follow a value through the host, and a replaced gradient does not give its dual; "
                "write the step and its gradient as kernels, or take differences of gradients");
  }

  /// Whether it is the host's way of giving the parameter its values. If not, this notes what it uses of that.
  bool sets_parameter(const Invocation& invocation) {
    const auto is_near = [&](const View& array) {
      return is_parameter(array) || (parameter && driver::share_tree(array.state(), parameter.state()));
    };
    if (std::ranges::none_of(invocation.arrays, is_near)) return false;
    const driver::Errand errand = errand_of(invocation, gaps_, Derivative::dual);
    const std::vector<driver::Use> uses = uses_of(invocation);
    const auto is_late = [&](const driver::Use& use) { return use.writes && used_.may_overlap(use.region); };
    if (errand == driver::Errand::write_constants && std::ranges::none_of(uses, is_late)) return true;
    for (const driver::Use& use : uses) {
      if (errand == driver::Errand::none && is_near(use.region.whole())) used_.add(use.region);
    }
    return false;
  }

  void launch(const Invocation& invocation, std::span<Bits> results) override {
    if (sets_parameter(invocation)) return submit(invocation, results);
    const driver::DerivedProgram& tangent = tangent_of(invocation);
    if (tangent.program) refuse_return_from_host();
    gaps_.see(invocation, tangent);
    for (const View& array : invocation.arrays) {
      const bool is_shown = !results.empty() || (driver::is_foreign(array) && !has_dual(array));
      has_left_ |= is_replaced_ && is_shown && follows(array);
    }
    if (!tangent.program) return submit(invocation, results);
    submit_with_twins({*tangent.program, invocation.slots, invocation.arrays}, tangent, invocation.arrays,
                      Derivative::dual, results);
  }

  void read(const Region& region) override { has_left_ |= is_replaced_ && follows(region.whole()); }

  void write(const Region& region, const std::function<void()>& work) override {
    const View& view = region.whole();
    if (has_dual(view) || driver::is_gradient(view) || driver::has_derivative(view, Derivative::gradient)) {
      refuse_return_from_host();
    }
    work();
    if (region.is_empty() || (is_parameter(view) && !used_.may_overlap(region))) return;
    if (const View dual = find_derivative(view, Derivative::dual)) driver::zero(region.within(dual).part());
  }

  void assign(const View& to, const View& from) override {
    const View source = find_derivative(from, Derivative::dual);
    const View target = find_derivative(to, Derivative::dual);
    if ((!source || !target) && gaps_.is_varied(from) && !may_overlap(to.state(), from.state())) {
      return launch(driver::copy_invocation(to, from), {});
    }
    if (!source || !target) return write(Region(to), [&] { to.assign(from); });
    if (is_parameter(from)) used_.add(Region(from));
    if (is_parameter(to)) used_.add(Region(to));
    to.assign(from);
    target.assign(source);
  }

  driver::GapFinder gaps_{Derivative::dual, false};
  driver::Cover used_;  ///< Of the parameter.
  bool is_replaced_ = false;
  bool has_left_ = false;  ///< Whether the host has seen a value with a dual, in this replaced step.
};

std::shared_ptr<Dualiser> make_dualiser(const Device& device) {
  if (driver::is_in_forward_mode(device)) throw Error(ErrorKind::argument, "forward mode is already on");
  return std::make_shared<Dualiser>(device);
}

}  // namespace

bool driver::is_in_forward_mode(const Device& device) { return find_observer<Dualiser>(device) != nullptr; }

void driver::run_replaced(const Device& device, const std::function<void()>& steps) {
  const std::shared_ptr<Dualiser> dualiser = find_observer<Dualiser>(device);
  dualiser ? dualiser->run_replaced(steps) : steps();
}

class ForwardMode::State {
 public:
  explicit State(const std::shared_ptr<Dualiser>& dualiser) : dualiser_(dualiser), scope_(dualiser) {}

 private:
  std::shared_ptr<Dualiser> dualiser_;
  driver::ObserverScope scope_;
};

ForwardMode::ForwardMode(const View& parameter, std::span<const double> seed, bool clear_duals) {
  const std::shared_ptr<Dualiser> dualiser = make_dualiser(driver::device_of(parameter));
  const View dual = derivative(parameter, Derivative::dual);
  if (clear_duals) clear_derivatives(dualiser->device, Derivative::dual);
  driver::write_reals(dual, seed);
  dualiser->parameter = parameter;
  state_ = std::make_shared<State>(dualiser);
}

ForwardMode::ForwardMode(const Device& device) : state_(std::make_shared<State>(make_dualiser(device))) {}

ForwardMode::~ForwardMode() = default;

View hessian_times(const View& loss, const View& parameter, std::span<const double> direction,
                   const std::function<void()>& body) {
  const View gradient = derivative(parameter, Derivative::gradient);
  for (const View& view : {parameter, gradient}) add_derivative(view, Derivative::dual);
  const ForwardMode forward(parameter, direction);
  differentiate(loss, body);
  return derivative(gradient, Derivative::dual);
}

}  // namespace raddle
