#include "passes/divergence.h"

namespace raddle::passes {

using namespace ir;

Divergence::Divergence(const Function& function, std::span<const GangBody> bodies, Sources also_varies)
    : function_(function),
      also_varies_(std::move(also_varies)),
      graph_(function.values.size() + function.regions.size()) {
  for (const auto& [region, lane_axis] : bodies) {
    const Region& body = function[region];
    graph_.assume(body.arguments[lane_axis].index);
    for (const Value carried : std::span(body.arguments).last(body.yields.size())) graph_.assume(carried.index);
    visit(region, nullptr);
  }
}

Divergence::Divergence(const Function& function, RegionId region, Sources sources)
    : Divergence(function, std::span<const GangBody>(), std::move(sources)) {
  visit(region, nullptr);
}

void Divergence::flow(std::span<const Value> from, std::span<const Value> to) {
  for (std::size_t k = 0; k < to.size(); ++k) graph_.add(from[k].index, to[k].index);
}

void Divergence::visit(RegionId region, const Op* loop) {
  for (const OpId id : function_[region].ops) {
    const Op& op = function_[id];
    const std::span<const Value> operands = function_.operands(op);
    const Values results = op.results();
    if (also_varies_ && also_varies_(op)) {
      for (const Value result : results) graph_.assume(result.index);
    }
    if (op.is_loop()) {
      // A carried value can stay uniform in a loop that diverges: the lanes still on have all made the same turns.
      const Region& body = function_[op.regions[0]];
      flow(operands.last(op.result_count), function_.carried(op));
      flow(body.yields, function_.carried(op));
      flow(function_.carried(op), results);
      for (const Value bound : operands.first(op.operand_count - op.result_count)) graph_.add(bound.index, node(op));
      if (op.code == Opcode::for_) graph_.add(operands[0].index, body.arguments[0].index);
      for (const Value result : results) graph_.add(node(op), result.index);
      visit(op.regions[0], &op);
    } else if (op.code == Opcode::exit && loop != nullptr) {
      graph_.add(operands[0].index, node(*loop));
      flow(operands.subspan(1), function_.carried(*loop));
    } else if (op.code == Opcode::atomic || op.code == Opcode::external || op.code == Opcode::call ||
               (op.code == Opcode::load && function_[op.memory].space == Space::local)) {
      for (const Value result : results) graph_.assume(result.index);
    } else if (op.code == Opcode::subgroup_shuffle) {
      graph_.add(operands[1].index, op.first_result);
    } else if (op.code != Opcode::subgroup_ballot) {
      for (const Value operand : operands) {
        for (const Value result : results) graph_.add(operand.index, result.index);
      }
      for (const RegionId branch : op.owned_regions()) {
        flow(function_[branch].yields, results);
        visit(branch, nullptr);
      }
    }
  }
}

}  // namespace raddle::passes
