#include "passes/cpu/independent_turns.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "passes/accumulators.h"
#include "passes/loops.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// Follows a loop's carried values through its body. Each must only be combined, by one operation, with values that
/// depend on none of them; a branch or a select may choose among its partial results.
class ReductionFinder {
 public:
  ReductionFinder(const Function& function, const Op& loop) : function_(function), combiners_(loop.result_count) {
    for (std::size_t slot = 0; slot < loop.result_count; ++slot) slots_[function.carried(loop)[slot].index] = slot;
    function.walk(loop.regions[0], [&](const Op& op) { holds_ &= !op.is_loop() && op.code != Opcode::exit; });
    if (holds_) visit(loop.regions[0]);
    for (std::size_t slot = 0; slot < loop.result_count; ++slot) {
      const Value next = function[loop.regions[0]].yields[slot];
      holds_ &= slot_of(next) == slot && combiners_[slot] &&
                can_reorder(function, *combiners_[slot], function.type(next).scalar);
    }
  }

  [[nodiscard]] std::optional<std::vector<Opcode>> combiners() const {
    if (!holds_) return std::nullopt;
    std::vector<Opcode> all;
    for (const std::optional<Opcode>& combiner : combiners_) {
      if (combiner) all.push_back(*combiner);
    }
    return all;
  }

 private:
  using Slot = std::optional<std::size_t>;

  [[nodiscard]] Slot slot_of(Value value) const {
    const auto found = slots_.find(value.index);
    return found == slots_.end() ? Slot{} : found->second;
  }

  void join(Value result, Value a, Value b) {
    holds_ &= slot_of(a) == slot_of(b);
    if (const Slot slot = slot_of(a)) slots_[result.index] = *slot;
  }

  void visit(RegionId region) {
    for (const OpId id : function_[region].ops) {
      const Op& op = function_[id];
      std::span<const Value> others = function_.operands(op);
      if (op.code == Opcode::if_) {
        for (const RegionId branch : op.owned_regions()) visit(branch);
        for (std::uint32_t k = 0; k < op.result_count; ++k) {
          join(op.result(k), function_[op.regions[0]].yields[k], function_[op.regions[1]].yields[k]);
        }
      } else if (op.code == Opcode::select) {
        join(op.result(), others[1], others[2]);
        others = others.first(1);
      } else if (is_combiner(op.code) || op.code == Opcode::sub) {
        const bool on_right = op.code != Opcode::sub && slot_of(others[1]);
        if (const Slot slot = slot_of(others[on_right ? 1 : 0])) {
          const Opcode combiner = op.code == Opcode::sub ? Opcode::add : op.code;
          holds_ &= combiners_[*slot].value_or(combiner) == combiner;
          combiners_[*slot] = combiner;
          slots_[op.result().index] = *slot;
        }
        others = others.subspan(on_right ? 0 : 1, 1);
      } else {
        const bool is_access = op.code == Opcode::load || op.code == Opcode::store;
        holds_ &= is_access ? function_[op.memory].space != Space::local : is_lanewise(op.code);
      }
      holds_ &= std::ranges::none_of(others, [&](Value operand) { return slot_of(operand).has_value(); });
    }
  }

  const Function& function_;
  std::unordered_map<std::uint32_t, std::size_t> slots_;
  std::vector<std::optional<Opcode>> combiners_;
  bool holds_ = true;
};

using Accesses = std::vector<const Op*>;
using Gap = IndependentTurns::Gap;

/// Finds whether a store of one turn may meet an access of another in the same gang.
class MeetingFinder {
 public:
  MeetingFinder(const Function& function, const Op& loop, int width)
      : function_(function), body_(loop.regions[0]), width_(width) {}

  /// For all the accesses to a class that the loop writes.
  bool keep_apart(const Accesses& accesses) {
    const Op& first = *accesses.front();
    const std::int64_t step = step_along_loop(first);
    const auto is_in_step = [&](const Op* op) { return op->memory == first.memory && step_along_loop(*op) == step; };
    if (step <= 0 || !std::ranges::all_of(accesses, is_in_step)) return false;

    const auto is_beside = [&](const Op* op) { return offset_of(*op) == offset_of(first); };
    const auto [lowest, highest] = std::ranges::minmax(accesses, {}, &Op::immediate);
    if (std::ranges::all_of(accesses, is_beside) && highest->immediate - lowest->immediate < step) return true;

    if (accesses.size() > most_accesses_to_pair || step > longest_step_to_pair) return false;
    return std::ranges::all_of(accesses, [&](const Op* store) {
      const auto misses = [&](const Op* other) { return miss_each_other(*store, *other, step); };
      return store->code == Opcode::load || std::ranges::all_of(accesses, misses);
    });
  }

  std::vector<Gap> gaps;

 private:
  static constexpr std::size_t most_accesses_to_pair = 16;
  /// Keeps a gang's reach far from where offsets wrap.
  static constexpr std::int64_t longest_step_to_pair = 1 << 16;

  /// If only the launch can tell, it adds a gap.
  bool miss_each_other(const Op& a, const Op& b, std::int64_t step) {
    Affine distance = Affine::of(function_, offset_of(a));
    const Affine theirs = Affine::of(function_, offset_of(b));
    for (const auto& [value, coefficient] : theirs.terms) distance.add(value, -coefficient);
    distance.constant += a.immediate - b.immediate - theirs.constant;
    std::erase_if(distance.terms, [](const Affine::Term& term) { return term.coefficient == 0; });

    const std::int64_t reach = step * width_;
    if (distance.terms.empty()) {
      // A 64-bit distance that this changes is far beyond a gang's reach.
      const std::int64_t known = static_cast<std::int32_t>(distance.constant);
      return known == 0 || known % step != 0 || std::abs(known) >= reach;
    }
    const auto moves = [&](const Affine::Term& term) { return is_inside(function_, term.value, body_); };
    if (std::ranges::any_of(distance.terms, moves)) return false;
    Gap gap{std::move(distance), reach};
    if (std::ranges::find(gaps, gap) == gaps.end()) gaps.push_back(std::move(gap));
    return true;
  }

  [[nodiscard]] Value offset_of(const Op& access) const { return function_.subscript(access)[0]; }
  [[nodiscard]] std::int64_t step_along_loop(const Op& access) const {
    return step_of(function_, offset_of(access), function_[body_].arguments[0]);
  }

  const Function& function_;
  RegionId body_;
  int width_;
};

}  // namespace

std::optional<IndependentTurns> find_independent_turns(const Function& task, const Effects& effects, const Op& loop,
                                                       int width) {
  std::optional<std::vector<Opcode>> combiners = ReductionFinder(task, loop).combiners();
  if (!combiners) return std::nullopt;
  std::map<AliasClass, Accesses> written;
  task.walk(loop.regions[0], [&](const Op& op) {
    if (touches_memory(op) && effects.writes(loop.regions[0], effects.class_of(op.memory))) {
      written[effects.class_of(op.memory)].push_back(&op);
    }
  });
  MeetingFinder finder(task, loop, width);
  if (!std::ranges::all_of(written, [&](const auto& entry) { return finder.keep_apart(entry.second); })) {
    return std::nullopt;
  }
  return IndependentTurns{std::move(*combiners), std::move(finder.gaps)};
}

}  // namespace raddle::passes
