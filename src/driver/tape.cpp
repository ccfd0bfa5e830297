// Without checkpointing a tape is one reel. With it, the tape only lists its steps, in segments, and keeps the memory
// that each segment starts from. Going backwards, it makes a reel of one segment at a time by running it again. The
// k-th segment has 2k steps, so after n steps there are about sqrt(n) checkpoints, and a reel has at most 2 sqrt(n).
#include "raddle/driver/tape.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "driver/annex.h"
#include "driver/copy_program.h"
#include "driver/program_state.h"
#include "driver/reals.h"
#include "driver/reel.h"
#include "driver/validation.h"

namespace raddle {
namespace {

using driver::Arena;
using driver::Invocation;
using driver::Journal;
using driver::Reel;
using driver::Region;
using driver::Role;
using driver::Run;

[[noreturn]] void reject(const std::string& message) { throw Error(ErrorKind::argument, message); }

struct Segment {
  struct Launch {
    Invocation invocation;
    Role role;
  };
  struct Write {
    Region region;
    View contents;
    bool cuts;
  };
  using Call = std::function<void()>;

  /// If there is no reel, it only has the same effect on memory.
  void run_again(Reel* reel) const {
    for (const auto& step : steps) {
      if (const auto* launch = std::get_if<Launch>(&step); launch != nullptr && reel != nullptr) {
        reel->launch(launch->invocation, uses_of(launch->invocation), launch->role, {}, Run::again);
      } else if (launch != nullptr) {
        submit(silenced(launch->invocation));
      } else if (const auto* write = std::get_if<Write>(&step)) {
        if (reel != nullptr) reel->write(write->region, write->cuts);
        write->region.part().assign(write->contents);
      } else if (reel != nullptr) {
        reel->call(std::get<Call>(step));
      }
    }
  }

  Journal start;
  std::vector<std::variant<Launch, Write, Call>> steps;
};

/// A gradient of the user's own may run the forward steps again, over cells that earlier steps still need.
class Guard : public driver::Observer {
 public:
  Guard(const Device& device, const driver::Cover& guarded, Arena& arena)
      : Observer(device), guarded_(guarded), arena_(arena) {}

  Journal overwritten;

 private:
  void save(const Region& region) {
    if (guarded_.may_overlap(region)) overwritten.save(region.part(), arena_);
  }
  void launch(const Invocation& invocation, std::span<Bits> results) override {
    for (const auto& [region, writes] : uses_of(invocation)) {
      if (writes) save(region);
    }
    submit(invocation, results);
  }
  void write(const Region& region, const std::function<void()>& work) override {
    save(region);
    work();
  }
  void assign(const View& to, const View& from) override {
    write(Region(to), [&] { to.assign(from); });
  }

  const driver::Cover& guarded_;
  Arena& arena_;
};

}  // namespace

class Tape::State : public driver::Observer {
 public:
  State(const Device& device, View loss, TapeOptions options)
      : Observer(device),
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
    for (const View& checked : options_.check) derivative(checked, Derivative::gradient);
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
    Segment::Call guarded = [this, backward = std::move(backward)] { call_guarded(backward); };
    has_segments_ ? void(open_segment(false).steps.emplace_back(std::move(guarded))) : reel_.call(std::move(guarded));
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
    reel_.unwind(&present);
    for (const Segment& segment : std::views::reverse(segments_)) {
      segment.start.save_again(present, arena_);
      segment.start.restore();
      Reel reel(arena_);
      segment.run_again(&reel);
      reel.unwind(nullptr);
      segment.start.restore();
    }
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

  void call_guarded(const std::function<void()>& backward) {
    const auto guard = std::make_shared<Guard>(device, touched_, arena_);
    {
      const driver::ObserverScope guarding(guard);
      backward();
    }
    guard->overwritten.restore();
  }

  /// A segment cannot end among launches that the user's gradient stands for.
  Segment& open_segment(bool may_end_one) {
    const bool is_full = !segments_.empty() && segments_.back().steps.size() >= 2 * segments_.size();
    if (segments_.empty() || (may_end_one && is_full && !is_amid_replaced_)) segments_.emplace_back();
    is_amid_replaced_ = role_ == Role::replaced;
    return segments_.back();
  }

  void launch(const Invocation& invocation, std::span<Bits> results) override {
    for (const View& array : invocation.arrays) add_duals(array);
    const std::vector<driver::Use> uses = uses_of(invocation);
    if (role_ == Role::differentiated) {
      const driver::Adjoint& adjoint = driver::Adjoint::of(invocation);
      gaps_.see(invocation, adjoint);
      if (options_.validation && adjoint.program) driver::check_for_races(invocation, arena_);
    }
    for (const driver::Use& use : uses) {
      if (!driver::is_transient(use.region.whole())) touched_.add(use.region);
    }
    if (!has_segments_) return reel_.launch(invocation, uses, role_, results, Run::first);

    driver::check_repeatable(invocation);
    Segment& segment = open_segment(true);
    for (const auto& [region, writes] : uses) {
      if (writes) segment.start.save(region.part(), arena_);
    }
    Invocation kept = invocation;
    for (std::size_t array = 0; array < kept.arrays.size(); ++array) {
      if (driver::is_transient(kept.arrays[array])) detach(kept, array, arena_);
    }
    submit(invocation, results);
    segment.steps.emplace_back(Segment::Launch{std::move(kept), role_});
  }

  /// For second derivatives, whatever has a gradient needs a dual, and so does that gradient.
  void add_duals(const View& array) const {
    if (!is_differentiated_) return;
    if (const View gradient = find_derivative(array, Derivative::gradient)) {
      for (const View& view : {array, gradient}) add_derivative(view, Derivative::dual);
    }
  }

  void write(const Region& region, const std::function<void()>& work) override {
    if (region.is_empty() || driver::is_gradient(region.whole())) return work();
    // Until a launch has used a cell, the host is only giving it its starting value, whose gradient is wanted.
    const bool cuts = role_ == Role::differentiated && touched_.may_overlap(region) &&
                      driver::has_derivative(region.whole(), Derivative::gradient);
    if (!has_segments_) {
      reel_.write(region, cuts);
      return work();
    }
    Segment& segment = open_segment(true);
    segment.start.save(region.part(), arena_);
    work();
    segment.steps.emplace_back(Segment::Write{region, arena_.copy(region.part()), cuts});
  }

  void assign(const View& to, const View& from) override {
    if (driver::is_gradient(to) || !gaps_.is_varied(from)) {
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
  bool is_amid_replaced_ = false;
  bool can_repeat_ = false;
  Arena arena_;
  Reel reel_{arena_};
  std::vector<Segment> segments_;
  driver::Cover touched_;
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

void with_gradient(const Device& device, const std::function<void()>& forward, std::function<void()> backward) {
  const std::shared_ptr<Tape::State> tape = driver::find_observer<Tape::State>(device);
  tape ? tape->replace(forward, std::move(backward)) : forward();
}

}  // namespace raddle
