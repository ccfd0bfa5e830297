// CUDA's own `activemask` says only which lanes happen to be together. So the mask is worked out from the structure:
// a ballot at each branch or exit that may part the lanes.
#include "ir/rewriter.h"
#include "passes/blocks/block_divergence.h"
#include "passes/gpu/blocks.h"

namespace raddle::passes {
namespace {

using namespace ir;
using enum Opcode;

class MemberNamer : public Rewriter {
 public:
  MemberNamer(const Function& task, const Op& loop, const Target& target)
      : Rewriter(task),
        names_members_(target.names_members),
        holds_members_(task, has_members),
        divergence_(block_divergence(task, loop)),
        members_(out.constant(Scalar::u64, ~Bits{0} >> (64 - target.device.subgroup_size))) {}

 private:
  void rewrite(const Op& op) override {
    if (has_members(op)) return rewrite_member_op(op);
    if (op.code == exit) return rewrite_exit(op);
    if (op.is_loop()) return rewrite_loop(op);
    if (op.code == if_ && holds_members_(op)) return rewrite_if(op);
    copy(op);
  }

  void rewrite_member_op(const Op& op) {
    Values operands = map(source.operands(op));
    if (op.code == subgroup_ballot) return bind(op.result(), ballot(operands[0]));
    if (names_members_) operands.push_back(out.convert(members_, Scalar::u32));
    const Type result = op.result_count > 0 ? source.type(op.result()) : Type{};
    bind(op.results(), out.emit(op.code, {&result, op.result_count}, operands).results());
  }

  Value ballot(Value condition) {
    if (members_ && out.function().constant(condition) == 1) return members_;
    Values operands{condition};
    if (names_members_) operands.push_back(out.convert(members_, Scalar::u32));
    const Type mask = Scalar::u64;
    return out.emit(subgroup_ballot, {&mask, 1}, operands).result();
  }

  /// None if nothing needs to know.
  Value those_with(Value condition) { return names_members_ ? ballot(condition) : Value{}; }

  void rewrite_if(const Op& op) {
    const Value condition = map(source.operand(op, 0));
    if (out.function().constant(condition) || !divergence_.varies(source.operand(op, 0))) return copy(op);
    const Value outer = members_;
    const Value taken = those_with(condition);
    const auto branch = [&](int number) {
      members_ = taken && number == 1 ? out.apply(bit_xor, {outer, taken}) : taken;
      return rewrite_region(op.regions[number]);
    };
    bind(op.results(), out.if_(condition, [&] { return branch(0); }, [&] { return branch(1); }));
    members_ = outer;
  }

  // A loop that lanes leave at different times carries its members, last.
  void rewrite_loop(const Op& op) {
    const bool parts = holds_members_(op) && divergence_.diverges(op);
    const bool outer_carries = std::exchange(carries_members_, parts && names_members_);
    const Value outer = members_;
    if (carries_members_) {
      const Values operands = map(source.operands(op));
      Values initial(operands.end() - op.result_count, operands.end());
      initial.push_back(op.code == for_ ? ballot(out.apply(lt, {operands[0], operands[1]})) : members_);
      bind(op.results(), emit_loop(op, initial, [&](const Values& carried) {
             bind(source.carried(op), carried);
             members_ = carried.back();
             Values next = rewrite_region(op.regions[0]);
             if (op.code == for_) {
               const Value index = map(source[op.regions[0]].arguments[0]);
               members_ = ballot(out.apply(lt, {out.apply(add, index, 1), operands[1]}));
             }
             next.push_back(members_);
             return next;
           }));
    } else {
      if (parts) members_ = {};
      copy(op);
    }
    members_ = outer;
    carries_members_ = outer_carries;
  }

  void rewrite_exit(const Op& op) {
    if (!carries_members_) return copy(op);
    const Value leaves = map(source.operand(op, 0));
    members_ = ballot(out.apply(bit_not, {leaves}));
    Values results = map(source.operands(op).subspan(1));
    results.push_back(members_);
    out.exit(leaves, results);
  }

  bool names_members_;
  Holders holds_members_;
  Divergence divergence_;
  Value members_;  ///< None where they are not known, on a target that need not be told.
  bool carries_members_ = false;
};

}  // namespace

Function name_members(const Function& task, const Target& target) {
  return MemberNamer(task, *block_loop(task), target).run();
}

}  // namespace raddle::passes
