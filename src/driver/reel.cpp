#include "driver/reel.h"

#include <algorithm>
#include <ranges>

#include "driver/annex.h"
#include "driver/program_state.h"

namespace raddle::driver {
namespace {

/// For an array of which an adjoint wants only the extents.
View stand_in(const View::State& view, Arena& arena) {
  Layout layout = view.layout;
  for (Layout::Axis& axis : layout.axes) {
    for (Layout::Digit& digit : axis.digits) digit.stride = 0;
  }
  return arena.allocate(view.element, std::move(layout));
}

}  // namespace

bool is_transient(const View& view) { return view.state().is_borrowed() || is_gradient(view); }

void detach(Invocation& invocation, std::size_t array, Arena& arena) {
  if (invocation.arrays[array].is_sparse()) {
    const Program::State& program = invocation.program.state();
    throw Error(ErrorKind::syntax, "a kernel under a tape cannot read the gradient of a sparse field; copy it first",
                program.kernel.locations->chain(program.virtual_use.value_or(ir::LocationId{})));
  }
  invocation.arrays[array] = arena.copy(invocation.arrays[array], !invocation.program.state().arrays[array].is_dynamic);
}

void Reel::protect(const Region& region) {
  if (!needed_.may_overlap(region)) return;
  Journal overwritten;
  overwritten.save(region.part(), arena_);
  steps_.emplace_back(std::move(overwritten));
  needed_.remove(region);
}

void Reel::launch(const Invocation& invocation, const std::vector<Use>& uses, Role role, std::span<Bits> results,
                  Run run) {
  const Adjoint* adjoint = role == Role::differentiated ? &Adjoint::of(invocation) : nullptr;
  for (const auto& [region, writes] : uses) {
    if (writes) protect(region);
  }
  if (adjoint == nullptr || !adjoint->program)
    return submit(run == Run::first ? invocation : silenced(invocation), results);

  Invocation backward = adjoint->record(invocation, arena_, results, run);
  const std::vector<Use> needs = adjoint->needs(invocation);
  for (const Use& need : needs) {
    if (!is_transient(need.region.whole())) needed_.add(need.region);
  }
  for (std::size_t array = 0; array < invocation.arrays.size(); ++array) {
    const View::State& view = invocation.arrays[array].state();
    const auto reads_it = [&](const Use& need) { return &need.region.whole().state() == &view; };
    if (std::ranges::any_of(needs, reads_it)) {
      if (is_transient(invocation.arrays[array])) detach(backward, array, arena_);
    } else if (view.is_borrowed()) {
      backward.arrays[array] = stand_in(view, arena_);
    }
  }
  steps_.emplace_back(Launch{adjoint, invocation, std::move(backward)});
}

void Reel::write(const Region& region, bool cuts) {
  protect(region);
  if (cuts) steps_.emplace_back(region.part());
}

void Reel::call(std::function<void()> backward, const Cover& needs) {
  needed_.add(needs);
  steps_.emplace_back(std::move(backward));
}

void Reel::unwind(Journal* present) const {
  for (const Step& step : std::views::reverse(steps_)) {
    if (const auto* launch = std::get_if<Launch>(&step)) {
      submit_with_twins(launch->invocation, *launch->adjoint, launch->original.arrays, Derivative::gradient);
    } else if (const auto* overwritten = std::get_if<Journal>(&step)) {
      if (present != nullptr) overwritten->save_again(*present, arena_);
      overwritten->restore();
    } else if (const auto* cut = std::get_if<View>(&step)) {
      zero(derivative(*cut, Derivative::gradient));
    } else {
      std::get<std::function<void()>>(step)();
    }
  }
}

}  // namespace raddle::driver
