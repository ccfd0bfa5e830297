#include "passes/plan_slices.h"

#include <algorithm>
#include <bit>

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

/// Past this, slices cost more than they save.
constexpr std::int64_t largest_number = 255;

class Planner {
 public:
  Planner(const Function& function, const Op& loop, const QuantisedFields& fields,
          const std::vector<std::uint32_t>& uses)
      : function_(function),
        fields_(fields),
        uses_(uses),
        index_(function[loop.regions[0]].arguments[0]),
        cells_(function[function.operand(loop, 1)].range.high) {
    plan.varying[index_.index] = SlicePlan::index;
  }

  /// Both sides of every branch will run, so what is in one must be safe to run regardless.
  bool admits(RegionId region, bool is_in_branch) {
    return std::ranges::all_of(function_[region].ops, [&](OpId id) { return admits(function_[id], is_in_branch); });
  }

  SlicePlan plan;

 private:
  [[nodiscard]] bool varies(Value value) const { return plan.varying.contains(value.index); }
  [[nodiscard]] bool is_index(Value value) const {
    return varies(value) && plan.varying.at(value.index) == SlicePlan::index;
  }
  [[nodiscard]] bool any_varies(std::span<const Value> values) const {
    return std::ranges::any_of(values, [&](Value value) { return varies(value); });
  }

  /// Negative if it cannot be sliced.
  [[nodiscard]] std::int64_t most(Value value) const {
    if (varies(value)) return plan.varying.at(value.index);
    const Interval range = function_[value].range;
    return !is_float(function_.type(value).scalar) && range.within({0, largest_number}) ? range.high : -1;
  }

  bool give(Value result, std::int64_t largest) {
    const Scalar type = function_.type(result).scalar;
    plan.varying[result.index] = largest;
    return !is_float(type) && largest >= 0 && largest <= std::min(largest_number, Interval::of(type).high);
  }

  bool admits_choice(Value result, Value condition, Value a, Value b) {
    if (!any_varies(std::array{condition, a, b})) return true;
    return std::min(most(a), most(b)) >= 0 && give(result, std::max(most(a), most(b)));
  }

  bool admits(const Op& op, bool is_in_branch) {
    const std::span<const Value> operands = function_.operands(op);
    if (op.memory && op.memory == fields_.word_loop) return true;
    if (const std::vector<QuantisedComponent>* components = fields_.find(op)) {
      return (op.code == load && !any_varies(operands)) ||
             (components->size() == 1 && admits_cell(op, components->front()));
    }
    if (op.code == if_) {
      bool holds = admits(op.regions[0], true) && admits(op.regions[1], true);
      for (std::uint32_t k = 0; holds && k < op.result_count; ++k) {
        holds = admits_choice(op.result(k), operands[0], function_[op.regions[0]].yields[k],
                              function_[op.regions[1]].yields[k]);
      }
      return holds;
    }
    if (op.code == load) return !is_in_branch && !any_varies(operands);
    if (op.code == atomic) {
      return op.combiner == add && uses_[op.result().index] == 0 && most(operands[0]) >= 0 &&
             !any_varies(operands.subspan(1));
    }
    if (info(op.code).effect != Effect::pure) return false;
    return !any_varies(operands) || admits_arithmetic(op, operands);
  }

  bool admits_cell(const Op& op, const QuantisedComponent& field) {
    const Quantised& type = field.packing.members()[field.member].type;
    if (type.kind != Quantised::Kind::integer || type.is_signed || field.packing.used_bits() != 1) return false;
    const std::span<const Value> subscript = function_.subscript(op);
    int indexed = 0;
    for (std::size_t axis = 0; axis < field.cells.size(); ++axis) {
      if (field.cells[axis] == 1 && !varies(subscript[axis])) continue;
      const Affine rest = SplitIndex::of(function_, op, axis, field.cells[axis]).rest;
      if (field.cells[axis] != cells_ || !is_index(subscript[axis]) || (op.code == store && rest.constant != 0) ||
          rest.terms != std::vector<Affine::Term>{{index_, 1}}) {
        return false;
      }
      ++indexed;
    }
    if (indexed != 1) return false;
    return op.code == load ? give(op.result(), 1) : op.code == store && !is_index(function_.operand(op, 0));
  }

  bool admits_arithmetic(const Op& op, std::span<const Value> operands) {
    const Value a = operands.front();
    const Value b = operands.back();
    if (op.code == select) return admits_choice(op.result(), a, operands[1], b);
    if (op.code == convert) return give(op.result(), most(a));
    if (op.code == bit_not) return function_.type(a).scalar == Scalar::u1 && give(op.result(), 1);
    if (operands.size() != 2) return false;
    const bool compares = info(op.code).is(OpInfo::compares);
    if (is_index(a) || is_index(b)) {
      if (varies(a) && varies(b)) return false;
      if (compares) return give(op.result(), 1);
      plan.varying[op.result().index] = SlicePlan::index;
      return op.code == add || (op.code == sub && is_index(a));
    }
    const auto [smaller, larger] = std::minmax({most(a), most(b)});
    if (smaller < 0) return false;
    const auto filled = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(larger) + 1)) - 1;
    return give(op.result(), compares                                  ? 1
                             : op.code == add                          ? smaller + larger
                             : op.code == mul                          ? smaller * larger
                             : op.code == min || op.code == bit_and    ? smaller
                             : op.code == max                          ? larger
                             : op.code == bit_or || op.code == bit_xor ? filled
                                                                       : -1);
  }

  const Function& function_;
  const QuantisedFields& fields_;
  const std::vector<std::uint32_t>& uses_;
  Value index_;
  std::int64_t cells_;
};

}  // namespace

std::optional<SlicePlan> plan_slices(const Function& function, const Op& loop, const QuantisedFields& fields,
                                     const std::vector<std::uint32_t>& uses) {
  Planner planner(function, loop, fields, uses);
  if (loop.result_count > 0 || !planner.admits(loop.regions[0], false)) return std::nullopt;
  return std::move(planner.plan);
}

}  // namespace raddle::passes
