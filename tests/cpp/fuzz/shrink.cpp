#include "fuzz/shrink.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>

#include "ir/rewriter.h"

namespace raddle::fuzz {
namespace {

using namespace ir;

std::uint32_t number_of(const Function& function, const Op& op) {
  return static_cast<std::uint32_t>(&op - function.ops.data());
}

class Cutter : public Rewriter {
 public:
  Cutter(const Function& function, const Cuts& cuts) : Rewriter(function), cuts_(cuts) {}

 private:
  void rewrite(const Op& op) override {
    const auto cut = cuts_.find(number_of(source, op));
    if (cut == cuts_.end()) return copy(op);
    for (const Value result : op.results()) {
      const Scalar type = source.type(result).scalar;
      bind(result, out.constant(type, bits_from_integer(type, cut->second)));
    }
  }

  const Cuts& cuts_;
};

bool is_variable(const Function& function, const Op& op) {
  return op.memory && function[op.memory].space != Space::argument;
}

/// Adds the ops that compute `pending`. A load ends the search, unless it is a variable's and those are followed.
void add_sources(const Function& function, Values pending, bool follows_variables, std::set<std::uint32_t>& found) {
  while (!pending.empty()) {
    const OpId id = function[pending.back()].op;
    pending.pop_back();
    if (!id) continue;
    const Op& op = function[id];
    const bool is_followed = op.memory && follows_variables && is_variable(function, op);
    if ((op.code == Opcode::load && !is_followed) || !found.insert(id.index).second) continue;
    std::ranges::copy(function.operands(op), std::back_inserter(pending));
    for (const RegionId inner : op.owned_regions())
      std::ranges::copy(function[inner].yields, std::back_inserter(pending));
    for (const Op& other : function.ops) {
      if (is_followed && other.memory == op.memory)
        std::ranges::copy(function.data(other), std::back_inserter(pending));
    }
  }
}

/// Those that end a loop, or go into a subscript. A subscript is made to fit whatever it loads.
std::set<std::uint32_t> steering_ops(const Function& function) {
  Values ends;
  Values subscripts;
  for (const Op& op : function.ops) {
    if (op.memory) std::ranges::copy(function.subscript(op), std::back_inserter(subscripts));
    if (op.is_loop() || op.code == Opcode::parallel)
      std::ranges::copy(function.operands(op), std::back_inserter(subscripts));
    if (op.code == Opcode::exit) ends.push_back(function.operand(op, 0));
  }
  std::set<std::uint32_t> steering;
  add_sources(function, std::move(ends), true, steering);
  add_sources(function, std::move(subscripts), false, steering);
  return steering;
}

/// The ops that may be cut, of those that still have an effect, with the outermost and latest first.
std::vector<std::uint32_t> candidates(const Function& function, const Cuts& cuts) {
  const std::set<std::uint32_t> steering = steering_ops(function);
  std::vector<bool> is_used(function.values.size());
  std::vector<std::uint32_t> found;
  const std::function<void(RegionId)> visit = [&](RegionId region) {
    for (const Value value : function[region].yields) is_used[value.index] = true;
    for (const OpId id : function[region].ops | std::views::reverse) {
      const Op& op = function[id];
      const bool only_computes = op.result_count == 1 && op.code != Opcode::atomic && op.owned_regions().empty();
      if (cuts.contains(id.index) || (only_computes && !is_used[op.result().index])) continue;
      // Variables must be set before they are read.
      const bool sets_variable = is_variable(function, op) && op.code != Opcode::load;
      if (!sets_variable && op.code != Opcode::exit && !steering.contains(id.index)) found.push_back(id.index);
      for (const Value value : function.operands(op)) is_used[value.index] = true;
      for (const RegionId inner : op.owned_regions()) visit(inner);
    }
  };
  visit(Function::body);
  return found;
}

}  // namespace

Function with_cuts(const Function& traced, const Cuts& cuts) { return Cutter(traced, cuts).run(); }

Cuts shrink(const Function& traced, const std::function<bool(const Cuts&)>& shows_fault) {
  Cuts cuts;
  std::set<std::uint32_t> needed;
  // A run of cuts doubles while it succeeds, and halves while it fails.
  for (std::size_t run = 1;;) {
    std::vector<std::uint32_t> left = candidates(traced, cuts);
    std::erase_if(left, [&](std::uint32_t number) { return needed.contains(number); });
    if (left.empty()) return cuts;
    left.resize(std::min(run, left.size()));
    const auto try_as = [&](int result) {
      Cuts more = cuts;
      for (const std::uint32_t number : left) more[number] = result;
      if (!shows_fault(more)) return false;
      cuts = std::move(more);
      return true;
    };
    if (try_as(0) || (left.size() == 1 && traced.ops[left[0]].result_count > 0 && try_as(1))) {
      run = 2 * left.size();
    } else if (left.size() == 1) {
      needed.insert(left[0]);
    } else {
      run = left.size() / 2;
    }
  }
}

}  // namespace raddle::fuzz
