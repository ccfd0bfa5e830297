#include "autodiff/rules.h"
#include "autodiff/transforms.h"
#include "ir/rewriter.h"

namespace raddle::autodiff {
namespace {

using namespace ir;

class Tangent : public Rewriter {
 public:
  Tangent(const Function& function, const Activity& activity, std::vector<Twin>& twins)
      : Rewriter(function),
        activity_(activity),
        duals_(add_twins(out, activity, twins)),
        tangents_(function.values.size()) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::if_) return rewrite_if(op);
    if (op.is_loop()) return rewrite_loop(op);
    if (op.code == Opcode::exit) {
      return out.exit(map(source.operand(op, 0)), with_tangents(source.operands(op).subspan(1), *loop_));
    }
    if (op.code == Opcode::coefficient) return bind(op.result(), map(source.operand(op, 0)));
    copy(op);
    if (activity_.reaches_twin(op)) return access_dual(op);
    if (is_lanewise(op.code) && activity_.is_active(op.result())) apply_chain_rule(op);
  }

  Value tangent(Value value) {
    return tangents_[value.index] ? tangents_[value.index] : out.constant(source.type(value), 0);
  }

  void apply_chain_rule(const Op& op) {
    const Application applied{op.code, map(source.operands(op)), map(op.result())};
    Value sum;
    for (std::uint32_t k = 0; k < op.operand_count; ++k) {
      const Value factor = tangents_[source.operand(op, k).index];
      if (!factor || !depends_on(source, op, k)) continue;
      const Value term = out.convert(times_slope(out, applied, k, factor), source.type(op.result()).scalar);
      sum = sum ? out.apply(Opcode::add, {sum, term}) : term;
    }
    tangents_[op.first_result] = sum;
  }

  void access_dual(const Op& op) {
    const MemoryId dual = duals_[op.memory.index];
    const Values cell = map(source.subscript(op));
    if (op.code == Opcode::load && activity_.is_active(op.result())) tangents_[op.first_result] = out.load(dual, cell);
    if (op.code == Opcode::store) out.store(dual, cell, tangent(source.operand(op, 0)));
    if (op.code == Opcode::atomic && op.combiner == Opcode::add && tangents_[source.operand(op, 0).index]) {
      out.atomic(Opcode::add, dual, cell, tangent(source.operand(op, 0)));
    }
    if (op.code == Opcode::atomic && op.combiner == Opcode::replace) {
      const Type type = source.type(op.result());
      Values operands{tangent(source.operand(op, 0))};
      operands.insert(operands.end(), cell.begin(), cell.end());
      const Attributes exchange{.memory = dual, .combiner = Opcode::replace, .relaxed = Scope::device};
      const Value taken = out.emit(Opcode::atomic, {&type, 1}, operands, exchange).result();
      if (activity_.is_active(op.result())) tangents_[op.first_result] = taken;
    }
  }

  /// The values that become the op's results, and then a tangent for each result that is active.
  Values with_tangents(std::span<const Value> values, const Op& op) {
    Values all = map(values);
    for (std::uint32_t k = 0; k < op.result_count; ++k) {
      if (activity_.is_active(op.result(k))) all.push_back(tangent(values[k]));
    }
    return all;
  }

  void bind_with_tangents(std::span<const Value> values, const Values& all) {
    bind(values, all);
    std::size_t next = values.size();
    for (const Value value : values) {
      if (activity_.is_active(value)) tangents_[value.index] = all[next++];
    }
  }

  Values rewrite_inside(const Op& op, int number) {
    rewrite_ops(op.regions[number]);
    return with_tangents(source[op.regions[number]].yields, op);
  }

  void rewrite_if(const Op& op) {
    const auto branch = [&](int number) { return [&, number] { return rewrite_inside(op, number); }; };
    bind_with_tangents(op.results(), out.if_(map(source.operand(op, 0)), branch(0), branch(1)));
  }

  void rewrite_loop(const Op& op) {
    const Op* outer = std::exchange(loop_, &op);
    const Values initial = with_tangents(source.operands(op).last(op.result_count), op);
    bind_with_tangents(op.results(), emit_loop(op, initial, [&](const Values& carried) {
                         bind_with_tangents(source.carried(op), carried);
                         return rewrite_inside(op, 0);
                       }));
    loop_ = outer;
  }

  const Activity& activity_;
  std::vector<MemoryId> duals_;
  Values tangents_;  ///< None stands for 0.
  const Op* loop_ = nullptr;
};

}  // namespace

Function make_tangent(const Function& function, const Activity& activity, std::vector<Twin>& twins) {
  return Tangent(function, activity, twins).run();
}

}  // namespace raddle::autodiff
