#include <algorithm>

#include "autodiff/order.h"
#include "autodiff/transforms.h"
#include "ir/rewriter.h"
#include "passes/passes.h"

namespace raddle::autodiff {
namespace {

using namespace ir;

constexpr const char* entangled =
    "an atomic minimum or maximum that depends on another write of its loop; move it to a loop of its own";

class Splitter : public Rewriter {
 public:
  Splitter(const Function& function, const Activity& activity)
      : Rewriter(function),
        activity_(activity),
        order_(function, activity.stand_ins()),
        unknown_(out.add_memory({.scalar = Scalar::u64})) {}

  Function split() {
    Function function = passes::remove_dead_code(run());
    function.walk(Function::body, [&](const Op& op) {
      if (op.memory == unknown_) refuse(function, op, entangled);
    });
    return function;
  }

 private:
  [[nodiscard]] bool is_extremum(const Op& op) const {
    const bool compares = op.combiner == Opcode::min || op.combiner == Opcode::max;
    return op.code == Opcode::atomic && compares && activity_.is_active(op.memory);
  }
  [[nodiscard]] bool is_shared(const Op& op) const {
    return op.memory && source[op.memory].space != Space::local &&
           !activity_.stand_ins().is(StandIn::Kind::visit, source, op);
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::parallel) search(op);
    if (writes_.empty()) return is_extremum(op) ? store_if_winner(op) : copy(op);
    const auto precedes = [&](const Op* write) { return order_.may_follow(*write, op); };
    const bool is_sure =
        op.code == Opcode::load && std::ranges::none_of(writes_, precedes) && !order_.is_restructured(op);
    if (!is_shared(op) || is_extremum(op) || is_sure) return copy(op);
    // The search makes no other write, so it must not depend on one.
    for (const Value result : op.results())
      bind(result, out.convert(out.load(unknown_, {}), source.type(result).scalar));
  }

  /// Emits the first of the two loops, if there are to be two.
  void search(const Op& loop) {
    std::vector<const Op*> accesses;
    source.walk(loop.regions[0], [&](const Op& op) {
      if (is_shared(op)) accesses.push_back(&op);
    });
    bool has_extrema = false;
    for (const Op* op : accesses) {
      if (!is_extremum(*op)) continue;
      has_extrema = true;
      check_stand_in(loop, *op);
      const auto disturbs = [&](const Op* other) {
        const bool is_alike = is_extremum(*other) && other->combiner == op->combiner;
        return !is_alike && (order_.may_follow(*op, *other) || order_.may_follow(*other, *op));
      };
      if (uses_[op->first_result] > 0 || std::ranges::any_of(accesses, disturbs)) {
        refuse(source, *op, "an atomic minimum or maximum whose result or cell is used in the same loop");
      }
    }
    if (!has_extrema) return;
    out.function().fast_math = false;  // Both loops must work out the very same values.
    std::ranges::copy_if(accesses, std::back_inserter(writes_),
                         [](const Op* op) { return passes::writes_memory(*op); });
    copy(loop);
    writes_.clear();
  }

  /// The second loop must visit the same cells as the first, and find the winner's value there.
  void check_stand_in(const Op& loop, const Op& extremum) const {
    const StandIns& stand_ins = activity_.stand_ins();
    const StandIn* target = stand_ins.find(source, extremum);
    const Op* visit = stand_ins.visit_in(source, loop);
    if (target == nullptr) return;
    if (target->kind == StandIn::Kind::quantised) {
      refuse(source, extremum, "an atomic minimum or maximum of a quantised cell that iterations share");
    }
    if (visit != nullptr && target->shares_tree(*stand_ins.find(source, *visit))) {
      refuse(source, extremum, "a shared atomic minimum or maximum in the sparse tree that its loop visits");
    }
  }

  void store_if_winner(const Op& op) {
    const Values cell = map(source.subscript(op));
    const Value value = map(source.operand(op, 0));
    out.if_(out.apply(Opcode::eq, {value, out.load(op.memory, cell)}), [&] { out.store(op.memory, cell, value); });
  }

  const Activity& activity_;
  Order order_;
  std::vector<std::uint32_t> uses_ = passes::count_uses(source);
  MemoryId unknown_;
  std::vector<const Op*> writes_;  ///< Of the loop, while its search is being emitted.
};

}  // namespace

Function split_extrema(const Function& function, const Activity& activity) {
  return Splitter(function, activity).split();
}

}  // namespace raddle::autodiff
