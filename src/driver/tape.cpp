// Without checkpointing a tape is one reel. With it, the tape only lists its steps, in segments, and keeps the memory
// that each segment starts from. Going backwards, it makes a reel of one segment at a time by running it again. The
// k-th segment has 2k steps, so after n steps there are about sqrt(n) checkpoints, and a reel has at most 2 sqrt(n).
#include "raddle/driver/tape.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>

#include "driver/annex.h"
#include "driver/copy_program.h"
#include "driver/cut_finder.h"
#include "driver/device_of.h"
#include "driver/program_state.h"
#include "driver/reals.h"
#include "driver/reel.h"
#include "driver/reject.h"
#include "driver/replacement.h"
#include "driver/segment.h"
#include "driver/unlowered.h"
#include "driver/validation.h"

namespace raddle {
namespace {

using driver::Arena;
using driver::Errand;
using driver::Invocation;
using driver::Journal;
using driver::Reel;
using driver::Region;
using driver::reject;
using driver::Role;
using driver::Run;
using driver::Segment;

/// Tells a tape from other observers, where `Tape::State` cannot be named.
class TapeObserver : public driver::Observer {
 public:
  using Observer::Observer;
};

}  // namespace

class Tape::State : public TapeObserver {
 public:
  State(const Device& device, View loss, TapeOptions options)
      : TapeObserver(device),
        loss_(std::move(loss)),
        options_(std::move(options)),
        has_segments_(options_.checkpointing || !options_.check.empty()),
        is_differentiated_(driver::is_in_forward_mode(device)),
        arena_(device, options_.max_bytes) {
    if (driver::find_observer<State>(device))
      reject("a tape is already recording; for second derivatives use forward mode");
    driver::refuse_in_recording(device.state(), "be differentiated");
    if (options_.max_bytes < 0) reject("the size of a tape cannot be negative");
    if (loss_ && driver::scalar_count_of(loss_) != 1) reject("a tape's loss must be a single scalar");
    if (!options_.check.empty() && (!loss_ || !options_.clear_gradients)) {
      reject("to check gradients, a tape needs a loss and must clear them first");
    }
    for (const View& checked : options_.check) {
      if (checked.state().quantised) reject("finite differences cannot check the gradient of a quantised field");
      derivative(checked, Derivative::gradient);
    }
    if (loss_) derivative(loss_, Derivative::gradient);
    if (options_.clear_gradients) clear_derivatives(device, Derivative::gradient);
    if (loss_) driver::zero(loss_);
  }

  void replace(const std::function<void()>& forward, std::function<void()> backward) {
    if (role_ != Role::differentiated) return forward();
    role_ = backward ? Role::replaced : Role::skipped;
    try {
      forward();
    } catch (...) {
      role_ = Role::differentiated;
      throw;
    }
    role_ = Role::differentiated;
    if (!backward) return;
    const driver::Replacement& replacement =
        replacements_.emplace_back(driver::Replacement{std::move(backward), std::exchange(replacing_, {})});
    const auto call = [this, &replacement] {
      stale_.add(replacement.written_later);
      replacement.run_backward(device, touched_, stale_, arena_);
    };
    if (!has_segments_) return reel_.call(call, replacement.used);
    open_segment().steps.emplace_back(Segment::Call{call, &replacement.used});
  }

  [[nodiscard]] bool follows(const View& view) const override {
    return role_ == Role::differentiated && gaps_.is_varied(view);
  }

  void stop() {
    if (!scope->is_open()) return;
    scope->close();
    for (const Region& region : (has_segments_ ? touched_ : reel_.needed()).regions()) {
      if (!driver::is_foreign(region.whole())) at_stop_.save(region.part(), arena_);
    }
    can_repeat_ = true;
  }

  void backward() {
    if (!scope->is_open() && !can_repeat_)
      reject("this tape has already run backwards; to run it again, stop it first");
    scope->close();
    if (driver::find_observer<State>(device)) reject("a tape cannot run backwards while another is recording");
    if (is_differentiated_ != driver::is_in_forward_mode(device)) {
      reject("forward mode must be on for all of a tape, or for none of it");
    }
    if (loss_) driver::write_reals(derivative(loss_, Derivative::gradient), std::array{1.0});
    Journal present;
    try {
      at_stop_.save_again(present, arena_);
      at_stop_.restore();
      unwind(present);
    } catch (...) {
      present.restore();
      throw;
    }
    present.restore();
  }

  [[nodiscard]] std::int64_t bytes() const { return arena_.bytes(); }

  std::optional<driver::ObserverScope> scope;

 private:
  void unwind(Journal& present) {
    stale_ = {};
    reel_.unwind(&present);
    for (const Segment& segment : std::views::reverse(segments_)) {
      segment.start.save_again(present, arena_);
      segment.start.restore();
      Reel reel(arena_);
      segment.run_again(&reel);
      reel.unwind(nullptr);
      segment.start.restore();
    }
    if (options_.check.empty()) return;
    for (const Segment& segment : segments_) segment.write_starting_values();
    for (const View& checked : options_.check) {
      present.save(checked, arena_);
      driver::check_gradient(checked, [&] { return loss_again(); });
    }
  }

  /// From the start, and back to it.
  double loss_again() {
    Journal start;
    for (const Segment& segment : segments_) segment.start.save_again(start, arena_);
    for (const Segment& segment : segments_) segment.run_again(nullptr);
    const double loss = driver::read_reals(loss_).front();
    start.restore();
    return loss;
  }

  Segment& open_segment() {
    if (segments_.empty() || segments_.back().steps.size() >= 2 * segments_.size()) segments_.emplace_back();
    return segments_.back();
  }

  /// A step whose derivative matters reads the cells, or `writes` them.
  void note_use(const Region& region, bool writes) {
    if (driver::is_transient(region.whole())) return;
    touched_.add(region);
    if (role_ == Role::replaced) replacing_.add(region);
    if (!writes) return;
    computed_.add(region);
    note_overwrite(region);
  }

  void note_overwrite(const Region& region) {
    if (!replacements_.empty()) replacements_.back().written_later.add(region);
  }

  void launch(const Invocation& invocation, std::span<Bits> results) override {
    for (const View& array : invocation.arrays) add_duals(array);
    const std::vector<driver::Use> uses = uses_of(invocation);
    const Errand errand = errand_of(invocation, gaps_, Derivative::gradient);
    if (role_ == Role::differentiated) {
      const driver::Adjoint& adjoint = driver::Adjoint::of(invocation);
      gaps_.see(invocation, adjoint);
      if (options_.validation && adjoint.program && errand == Errand::none) driver::check_for_races(invocation, arena_);
    }
    if (errand == Errand::read) {
      for (const driver::Use& use : uses) read(use.region);
      return submit(invocation, results);
    }
    if (errand == Errand::write_constants && role_ != Role::replaced) return write_by_kernel(invocation, uses, results);
    for (const auto& [region, writes] : uses) note_use(region, writes);
    cuts_.see_launch();
    record({invocation, role_, false}, uses, results);
  }

  /// As `write`. The adjoint of such a launch zeroes the gradients.
  void write_by_kernel(const Invocation& invocation, const std::vector<driver::Use>& uses, std::span<Bits> results) {
    bool starts = true;
    bool can_come_first = true;
    for (const auto& [region, writes] : uses) {
      can_come_first &= !computed_.may_overlap(region);
      if (!writes) continue;
      note_overwrite(region);
      if (!touched_.may_overlap(region)) continue;
      starts = false;
      const bool cuts = is_float(region.whole().element_type().scalar) &&
                        driver::has_derivative(region.whole(), Derivative::gradient);
      if (cuts && role_ == Role::differentiated) cuts_.see_cut(region, touched_, computed_);
    }
    record({invocation, starts ? Role::skipped : Role::differentiated, starts && can_come_first}, uses, results);
  }

  void record(Segment::Launch step, const std::vector<driver::Use>& uses, std::span<Bits> results) {
    const Invocation invocation = step.invocation;
    if (!has_segments_) return reel_.launch(invocation, uses, step.role, results, Run::first);

    driver::check_repeatable(invocation);
    Segment& segment = open_segment();
    for (const auto& [region, writes] : uses) {
      if (writes) segment.start.save(region.part(), arena_);
    }
    for (std::size_t array = 0; array < invocation.arrays.size(); ++array) {
      if (driver::is_transient(invocation.arrays[array])) detach(step.invocation, array, arena_);
    }
    submit(invocation, results);
    segment.steps.emplace_back(std::move(step));
  }

  /// For second derivatives, whatever has a gradient needs a dual, and so does that gradient.
  void add_duals(const View& array) const {
    if (!is_differentiated_ || !is_float(array.element_type().scalar)) return;
    if (const View gradient = find_derivative(array, Derivative::gradient)) {
      if (array.state().quantised) {
        reject(fmt::format("a second derivative cannot pass through {}, which is quantised", driver::describe(array)));
      }
      for (const View& view : {array, gradient}) add_derivative(view, Derivative::dual);
    }
  }

  void read(const Region& region) override {
    if (role_ == Role::replaced) note_use(region, false);
    if (role_ == Role::replaced && !options_.check.empty() && gaps_.is_varied(region.whole())) {
      reject("a gradient check cannot repeat a replaced step that reads on the host; take the differences yourself");
    }
    if (role_ == Role::differentiated && touched_.may_overlap(region)) cuts_.see_read(region);
  }

  void write(const Region& region, const std::function<void()>& work) override {
    if (region.is_empty() || driver::is_gradient(region.whole())) return work();
    // Until a launch has used a cell, the host is only giving it its starting value, whose gradient is wanted.
    const bool starts = role_ != Role::replaced && !touched_.may_overlap(region);
    const bool cuts =
        role_ != Role::replaced && !starts && driver::has_derivative(region.whole(), Derivative::gradient);
    if (cuts && role_ == Role::differentiated) cuts_.see_cut(region, touched_, computed_);
    role_ == Role::replaced ? note_use(region, true) : note_overwrite(region);
    if (!has_segments_) {
      reel_.write(region, cuts);
      return work();
    }
    Segment& segment = open_segment();
    segment.start.save(region.part(), arena_);
    work();
    segment.steps.emplace_back(Segment::Write{region, arena_.copy(region.part()), cuts, starts});
  }

  void assign(const View& to, const View& from) override {
    if (driver::is_gradient(to) || !gaps_.is_varied(from)) {
      if (role_ == Role::replaced) note_use(Region(from), false);
      return write(Region(to), [&] { to.assign(from); });
    }
    if (!driver::may_overlap(to.state(), from.state())) return launch(driver::copy_invocation(to, from), {});
    const View spare = View::allocate(device, from.element_type(), from.extents());
    add_derivative(spare, Derivative::gradient);
    assign(spare, from);
    assign(to, spare);
  }

  View loss_;
  TapeOptions options_;
  bool has_segments_;
  bool is_differentiated_;
  Role role_ = Role::differentiated;
  bool can_repeat_ = false;
  Arena arena_;
  Reel reel_{arena_};
  std::vector<Segment> segments_;
  driver::Cover touched_;
  driver::Cover computed_;
  std::deque<driver::Replacement> replacements_;
  driver::Cover replacing_;  ///< What the steps of the next replacement have used so far.
  driver::Cover stale_;      ///< On the way back, what the steps that have been undone wrote.
  driver::CutFinder cuts_;
  Journal at_stop_;
  driver::GapFinder gaps_{Derivative::gradient, options_.validation};
};

Tape::Tape(const View& loss, TapeOptions options)
    : state_(std::make_shared<State>(driver::device_of(loss), loss, std::move(options))) {
  state_->scope.emplace(state_);
}

Tape::Tape(const Device& device, TapeOptions options)
    : state_(std::make_shared<State>(device, View(), std::move(options))) {
  state_->scope.emplace(state_);
}

Tape::~Tape() = default;

void Tape::backward() { state_->backward(); }
void Tape::stop() { state_->stop(); }
std::int64_t Tape::bytes() const { return state_->bytes(); }

bool driver::is_on_tape(const Device& device) { return find_observer<TapeObserver>(device) != nullptr; }

void with_gradient(const Device& device, const std::function<void()>& forward, std::function<void()> backward) {
  const std::shared_ptr<Tape::State> tape = driver::find_observer<Tape::State>(device);
  const bool is_replaced = static_cast<bool>(backward);
  const auto steps = [&] { is_replaced ? driver::run_replaced(device, forward) : forward(); };
  tape ? tape->replace(steps, std::move(backward)) : steps();
}

}  // namespace raddle
