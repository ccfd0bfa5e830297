#include "passes/repeats.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ir/flat_map.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// A pure op, with each operand named by the first value that is computed like it, visible or not.
struct Expression {
  Opcode code;
  Opcode combiner;
  Type type;
  std::int64_t immediate;
  std::array<std::uint32_t, 3> operands{};
  bool operator==(const Expression&) const = default;
};

struct ExpressionHash {
  std::size_t operator()(const Expression& expression) const noexcept {
    constexpr std::size_t prime = 1000003;
    auto hash = (expression.immediate * prime) + static_cast<std::size_t>(expression.code);
    for (const std::uint32_t operand : expression.operands) hash = (hash * prime) + operand;
    return hash;
  }
};

class RepeatFinder {
 public:
  explicit RepeatFinder(const Function& function)
      : function_(function), names_(function.values.size()), places_(function.regions.size()) {
    std::iota(names_.begin(), names_.end(), 0);
  }

  std::vector<RegionId> run() {
    visit(Function::body, Function::body);
    std::vector<RegionId> regions(function_.ops.size());
    for (const auto& [earlier, later] : std::views::reverse(repeats_)) {
      regions[earlier.index] = regions[later.index] ? regions[later.index] : region_of(later);
    }
    return regions;
  }

 private:
  struct Place {
    std::uint32_t order = 0;
    RegionId loop;  ///< The nearest region that is not a branch.
  };

  struct Occurrences {
    Value first;
    std::vector<OpId> unrepeated;  ///< In order.
  };

  [[nodiscard]] RegionId region_of(OpId id) const { return function_[function_[id].result()].region; }

  void visit(RegionId region, RegionId loop) {
    places_[region.index] = {regions_entered_++, loop};
    for (const OpId id : function_[region].ops) {
      const Op& op = function_[id];
      for (const RegionId inner : op.owned_regions()) visit(inner, op.code == Opcode::if_ ? loop : inner);
      if (info(op.code).effect == Effect::pure) record(id, region, region != loop);
    }
  }

  void record(OpId id, RegionId region, bool is_in_branch) {
    const Op& op = function_[id];
    Expression expression{op.code, op.combiner, function_.type(op.result()), op.immediate};
    std::ranges::transform(function_.operands(op), expression.operands.begin(),
                           [&](Value operand) { return names_[operand.index]; });
    if (info(op.code).is(OpInfo::commutes)) std::ranges::sort(std::span(expression.operands).first(2));
    if (!is_in_branch && seen_.find(expression) == nullptr) return;

    auto& [first, unrepeated] = seen_[expression];
    if (!first) first = op.result();
    names_[op.result().index] = first.index;
    const Place& here = places_[region.index];
    for (; !unrepeated.empty(); unrepeated.pop_back()) {
      // A region that was entered after this one is inside it.
      const Place& there = places_[region_of(unrepeated.back()).index];
      if (there.order <= here.order) break;
      if (there.loop == here.loop) repeats_.emplace_back(unrepeated.back(), id);
    }
    if (is_in_branch) unrepeated.push_back(id);
  }

  const Function& function_;
  std::vector<std::uint32_t> names_;  ///< By value.
  std::vector<Place> places_;         ///< By region.
  std::uint32_t regions_entered_ = 0;
  FlatMap<Expression, Occurrences, ExpressionHash> seen_;
  std::vector<std::pair<OpId, OpId>> repeats_;  ///< An op, and the one that repeats it.
};

}  // namespace

std::vector<RegionId> find_repeats(const Function& function) { return RepeatFinder(function).run(); }

}  // namespace raddle::passes
