#include "passes/cpu/independent_turns.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "passes/accumulators.h"
#include "passes/affine.h"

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

/// Whether, in each array that the loop stores to, each turn has a stretch to itself.
bool turns_keep_apart(const Function& function, const Effects& effects, const Op& loop) {
  std::map<AliasClass, std::vector<const Op*>> written;
  function.walk(loop.regions[0], [&](const Op& op) {
    if (touches_memory(op) && effects.writes(loop.regions[0], effects.class_of(op.memory))) {
      written[effects.class_of(op.memory)].push_back(&op);
    }
  });
  return std::ranges::all_of(written, [&](const auto& entry) {
    const Op& first = *entry.second.front();
    const Value offset = function.subscript(first)[0];
    const auto is_beside = [&](const Op* op) {
      return op->memory == first.memory && function.subscript(*op)[0] == offset;
    };
    const auto [lowest, highest] = std::ranges::minmax(entry.second, {}, &Op::immediate);
    return std::ranges::all_of(entry.second, is_beside) &&
           highest->immediate - lowest->immediate < step_of(function, offset, function[loop.regions[0]].arguments[0]);
  });
}

}  // namespace

std::optional<std::vector<Opcode>> find_independent_turns(const Function& task, const Effects& effects,
                                                          const Op& loop) {
  std::optional<std::vector<Opcode>> combiners = ReductionFinder(task, loop).combiners();
  return combiners && turns_keep_apart(task, effects, loop) ? combiners : std::nullopt;
}

}  // namespace raddle::passes
