#include "raddle/driver/forward_mode.h"

#include <algorithm>

#include "driver/annex.h"
#include "driver/copy_program.h"
#include "driver/derived.h"
#include "driver/reals.h"
#include "raddle/driver/tape.h"

namespace raddle {
namespace {

using driver::Invocation;
using driver::may_overlap;
using driver::Region;

class Dualiser : public driver::Observer {
 public:
  using Observer::Observer;

  /// The parameter, until a launch has used it. Writing it before then gives it its value, and keeps its seed.
  View fresh_parameter;

 private:
  void launch(const Invocation& invocation, std::span<Bits> results) override {
    const auto is_parameter = [&](const View& array) { return may_overlap(array.state(), fresh_parameter.state()); };
    if (fresh_parameter && std::ranges::any_of(invocation.arrays, is_parameter)) fresh_parameter = {};
    const driver::DerivedProgram& tangent = tangent_of(invocation);
    gaps_.see(invocation, tangent);
    if (!tangent.program) return submit(invocation, results);
    submit_with_twins({*tangent.program, invocation.slots, invocation.arrays}, tangent, invocation.arrays,
                      Derivative::dual, results);
  }

  void write(const Region& region, const std::function<void()>& work) override {
    work();
    if (region.is_empty() || (fresh_parameter && region.may_overlap(Region(fresh_parameter)))) return;
    if (const View dual = find_derivative(region.whole(), Derivative::dual)) driver::zero(region.within(dual).part());
  }

  void assign(const View& to, const View& from) override {
    const View source = find_derivative(from, Derivative::dual);
    const View target = find_derivative(to, Derivative::dual);
    if ((!source || !target) && gaps_.is_varied(from) && !may_overlap(to.state(), from.state())) {
      return launch(driver::copy_invocation(to, from), {});
    }
    if (!source || !target) return write(Region(to), [&] { to.assign(from); });
    if (fresh_parameter && may_overlap(from.state(), fresh_parameter.state())) fresh_parameter = {};
    to.assign(from);
    target.assign(source);
  }

  driver::GapFinder gaps_{Derivative::dual, false};
};

std::shared_ptr<Dualiser> make_dualiser(const Device& device) {
  if (driver::is_in_forward_mode(device)) throw Error(ErrorKind::argument, "forward mode is already on");
  return std::make_shared<Dualiser>(device);
}

}  // namespace

bool driver::is_in_forward_mode(const Device& device) { return find_observer<Dualiser>(device) != nullptr; }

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
  dualiser->fresh_parameter = parameter;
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
