// Each subgroup leaves its total in shared memory, and every thread then reads them all.
#include "lang/blocks.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"

namespace raddle::lib {

using namespace lang;
using namespace lang::notation;

SubgroupTotals share_totals(Opcode combiner, const Expr& total, const Expr& has_it) {
  constexpr int longest_unrolled = 32;
  const Group subgroup = Group::subgroup();
  const int count = (block_size() + subgroup.size() - 1) / subgroup.size();
  const Expr nothing = neutral(combiner, total.type());
  const ArrayRef slots = shared_scratch("totals", total.type(), count);
  if (!is_converged()) {
    // A subgroup that is absent leaves no total.
    when(has_it, [&] { unroll(count, 8, [&](const Expr& number) { at(slots, {number}).store(nothing); }); });
    block_barrier();
  }
  when(has_it, [&] { at(slots, {subgroup.index()}).store(total); });
  block_barrier();
  const Place earlier = declare(nothing);
  const Place all = declare(nothing);
  unroll(count, longest_unrolled, [&](const Expr& number) {
    earlier.store(select(equal(number, subgroup.index()), all.load(), earlier.load()));
    all.store(apply(combiner, {all.load(), at(slots, {number}).load()}));
  });
  block_barrier();
  return {earlier.load(), all.load()};
}

Expr block_reduce(Opcode combiner, const Expr& value) {
  const Group subgroup = Group::subgroup();
  const Expr total = subgroup.reduce(combiner, value);
  return share_totals(combiner, total, subgroup.elect()).all;
}

Expr block_count_if(const Expr& condition) {
  const Group subgroup = Group::subgroup();
  const Expr count = cast(apply(Opcode::popcount, {subgroup.ballot(condition)}), Scalar::i32);
  return share_totals(Opcode::add, count, subgroup.elect()).all;
}

Expr block_any(const Expr& condition) { return block_count_if(condition) > 0; }
Expr block_all(const Expr& condition) { return equal(block_count_if(logical_not(condition)), 0); }

BlockScan block_scan(Opcode combiner, const Expr& value) {
  const Group subgroup = Group::subgroup();
  const Expr inclusive = subgroup.inclusive_scan(combiner, value);
  const Expr exclusive = subgroup.previous(inclusive, neutral(combiner, value.type()));
  const Expr is_last = equal(subgroup.members() >> subgroup.lane(), 1);
  const auto [earlier, all] = share_totals(combiner, inclusive, is_last);
  return {apply(combiner, {earlier, inclusive}), apply(combiner, {earlier, exclusive}), all};
}

}  // namespace raddle::lib
