#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/implications.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

class Sweeper : public Rewriter {
 public:
  explicit Sweeper(const Function& function)
      : Rewriter(function),
        routines_(function.routines()),
        live_(function.values.size() + function.ops.size() + function.memories.size()) {
    mark(Function::body, nullptr);
  }

 private:
  // Values, ops and memories are the nodes of one graph. A memory is live if what it holds matters.
  [[nodiscard]] std::uint32_t node(const Op& op) const { return source.values.size() + (&op - source.ops.data()); }
  [[nodiscard]] std::uint32_t node(MemoryId memory) const {
    return source.values.size() + source.ops.size() + memory.index;
  }

  /// `values[k]` is live if the op's result k is.
  void feed(std::span<const Value> values, const Op& op) {
    for (std::uint32_t k = 0; k < op.result_count; ++k) live_.add(op.result(k).index, values[k].index);
  }

  /// In a routine, only if something calls it.
  void keep(const Op& op) {
    if (root_ != nullptr) return live_.add(node(*root_), node(op));
    live_.assume(node(op));
  }

  [[nodiscard]] bool has_effect(const Op& op) const {
    if (op.code == Opcode::external) return is_opaque(source, op);
    // A `while` that writes nothing may be waiting for another thread.
    return writes_memory(op) || info(op.code).effect == Effect::orders || op.code == Opcode::while_;
  }

  void mark(RegionId region, const Op* owner) {
    for (const OpId id : source[region].ops) {
      const Op& op = source[id];
      std::span<const Value> operands = source.operands(op);
      if (owner != nullptr && owner->code != Opcode::routine) live_.add(node(op), node(*owner));
      if (op.code == Opcode::call) live_.add(node(op), node(*routines_.at(op.immediate)));
      for (std::uint32_t k = 0; k < op.result_count; ++k) live_.add(op.result(k).index, node(op));
      if (op.code == Opcode::routine) root_ = &op;
      for (const RegionId inner : op.owned_regions()) {
        mark(inner, &op);
        feed(source[inner].yields, op);
      }
      if (op.code == Opcode::routine) {
        for (const Value result : source[op.regions[0]].yields) live_.add(node(op), result.index);
        root_ = nullptr;
      }
      if (op.is_loop()) {
        for (std::uint32_t k = 0; k < op.result_count; ++k) live_.add(source.carried(op)[k].index, op.result(k).index);
        feed(operands.last(op.result_count), op);
        operands = operands.first(operands.size() - op.result_count);
      } else if (op.code == Opcode::exit && owner != nullptr) {
        live_.add(node(*owner), node(op));
        feed(operands.subspan(1), *owner);
        operands = operands.first(1);
      }
      for (const Value operand : operands) live_.add(node(op), operand.index);

      if (touches_memory(op) && op.result_count > 0) live_.add(node(op), node(op.memory));
      if (writes_memory(op) && source[op.memory].space == Space::local) {
        live_.add(node(op.memory), node(op));
      } else if (has_effect(op)) {
        keep(op);
      }
    }
  }

  /// Those of `values` that stand for live results of the op.
  [[nodiscard]] Values kept(std::span<const Value> values, const Op& op) const {
    Values live;
    for (std::uint32_t k = 0; k < op.result_count; ++k) {
      if (live_.holds(op.result(k).index)) live.push_back(values[k]);
    }
    return live;
  }

  Values rewrite_inside(const Op& op, int number) {
    const Op* outer = std::exchange(owner_, &op);
    rewrite_ops(op.regions[number]);
    owner_ = outer;
    return map(kept(source[op.regions[number]].yields, op));
  }

  void rewrite(const Op& op) override {
    if (!live_.holds(node(op))) return;
    const std::span<const Value> operands = source.operands(op);
    if (op.code == Opcode::exit) return out.exit(map(operands[0]), map(kept(operands.subspan(1), *owner_)));
    if (op.code == Opcode::if_) {
      return bind(
          kept(op.results(), op),
          out.if_(map(operands[0]), [&] { return rewrite_inside(op, 0); }, [&] { return rewrite_inside(op, 1); }));
    }
    if (!op.is_loop()) return copy(op);
    const Values results = emit_loop(op, map(kept(operands.last(op.result_count), op)), [&](const Values& carried) {
      bind(kept(source.carried(op), op), carried);
      return rewrite_inside(op, 0);
    });
    bind(kept(op.results(), op), results);
  }

  std::map<std::int64_t, const Op*> routines_;
  Implications live_;
  const Op* root_ = nullptr;  ///< The routine being marked.
  const Op* owner_ = nullptr;
};

}  // namespace

Function remove_dead_code(const Function& function) { return Sweeper(function).run(); }

}  // namespace raddle::passes
