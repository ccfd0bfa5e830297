// Everything here is made of two ops, shuffle and ballot.
#include <fmt/core.h>

#include <cmath>

#include "ir/ops.h"
#include "lang/blocks.h"
#include "lang/notation.h"
#include "lib/combiners.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;

constexpr int warp_size = 32;

int native_size() { return capabilities().subgroup_size; }

Expr lowest(const Expr& mask) { return cast(apply(Opcode::ctz, {mask}), Scalar::i32); }
/// -1 if there is none.
Expr highest(const Expr& mask) { return bit_width(mask.scalar()) - 1 - cast(apply(Opcode::clz, {mask}), Scalar::i32); }

Expr as_lane(const Expr& number) {
  if (!is_integer(number.scalar()) || number.shape().rank > 0) {
    fail(ErrorKind::type, fmt::format("a lane is named by an integer, not {}", to_string(number.type())));
  }
  return cast(number, Scalar::i32);
}

/// A block may end inside its last warp.
int whole_warps() { return (block_size() + warp_size - 1) / warp_size; }

Expr shuffle_through_memory(const Expr& value, const Expr& thread) {
  const ArrayRef slots = shared_scratch("warp", value.type(), std::int64_t{whole_warps()} * warp_size);
  at(slots, {thread_index()}).store(value);
  partial_barrier();
  Expr received = at(slots, {thread}).load();
  partial_barrier();
  return received;
}

Expr ballot_through_memory(const Expr& condition, const Group& warp) {
  const ArrayRef words = shared_scratch("ballot", {Scalar::u32, {}}, whole_warps());
  const Place word = at(words, {warp.index()}).relaxed(Scope::block);
  word.atomic(Opcode::bit_and, integer(Scalar::u32, 0));
  partial_barrier();
  word.atomic(Opcode::bit_or, cast(cast(condition, Scalar::u1), Scalar::u32) << warp.lane());
  partial_barrier();
  Expr mask = word.load();
  partial_barrier();
  return mask;
}

}  // namespace

Expr neutral(Opcode combiner, const ValueType& type) {
  const Scalar scalar = type.scalar;
  if (const auto objection = objection_to(combiner, type)) fail(ErrorKind::type, *objection);
  if (!is_float(scalar)) return coerce(constant(scalar, ir::identity(combiner, scalar)), type);
  const double start = combiner == Opcode::min ? HUGE_VAL : combiner == Opcode::max ? -HUGE_VAL : 1;
  return coerce(real(scalar, combiner == Opcode::add ? 0 : start), type);
}

Group Group::subgroup() { return Group(native_size()); }
Group Group::warp() { return Group(warp_size); }

Group Group::among(const Expr& mask) const {
  Group part = *this;
  part.mask_ = cast(mask, mask_type());
  return part;
}

Expr Group::lane() const { return thread_index() % size_; }
Expr Group::index() const { return thread_index() / size_; }
void Group::barrier() const { size_ > native_size() ? partial_barrier() : subgroup_barrier(); }

Expr Group::ballot(const Expr& condition) const {
  if (condition.shape().rank > 0) {
    fail(ErrorKind::type, fmt::format("a vote takes a scalar, not {}", to_string(condition.type())));
  }
  Expr mask = size_ > native_size() ? ballot_through_memory(condition, *this) : subgroup_ballot(condition);
  if (size_ < native_size()) mask = mask >> (thread_index() & (native_size() - size_));
  mask = cast(mask, mask_type());
  return mask_ ? mask & *mask_ : mask;
}

Expr Group::members() const { return ballot(boolean(true)); }
Expr Group::lanes_below() const { return (integer(mask_type(), 1) << lane()) - 1; }

Expr Group::match(const Expr& value, int bits) const {
  const Expr word = is_float(value.scalar()) ? bit_cast(value, as_unsigned(value.scalar()))
                                             : cast(value, as_unsigned(value.scalar()));
  const Place peers = declare(members());
  unroll(bits > 0 ? bits : bit_width(value.scalar()), 12, [&](const Expr& bit) {
    const Expr is_set = unequal(word & (like(word, 1) << bit), 0);
    const Expr mask = ballot(is_set);
    peers.store(peers.load() & where(is_set, mask, ~mask));
  });
  return peers.load();
}

Expr Group::elect() const { return equal(lane(), lowest(members())); }
Expr Group::any(const Expr& condition) const { return unequal(ballot(condition), 0); }
Expr Group::all(const Expr& condition) const { return equal(ballot(logical_not(condition)), 0); }

Expr Group::all_equal(const Expr& value) const {
  return all(lang::reduce(Opcode::bit_and, equal(value, broadcast_first(value))));
}

Expr Group::shuffle(const Expr& value, const Expr& lane) const {
  if (size_ == native_size()) return subgroup_shuffle(value, lane);
  const Expr thread = (thread_index() & -size_) + (as_lane(lane) & (size_ - 1));
  return size_ < native_size() ? subgroup_shuffle(value, thread) : shuffle_through_memory(value, thread);
}

Expr Group::shuffle_up(const Expr& value, const Expr& distance) const {
  const Expr from = lane() - as_lane(distance);
  return shuffle(value, where(from >= 0, from, lane()));
}

Expr Group::shuffle_down(const Expr& value, const Expr& distance) const {
  const Expr from = lane() + as_lane(distance);
  return shuffle(value, where(from < size_, from, lane()));
}

Expr Group::shuffle_xor(const Expr& value, const Expr& bits) const { return shuffle(value, lane() ^ as_lane(bits)); }
Expr Group::broadcast_first(const Expr& value) const { return shuffle(value, lowest(members())); }

Expr Group::previous(const Expr& value, const Expr& otherwise) const {
  return by_membership(
      value, [&] { return select(lane() > 0, shuffle(value, lane() - 1), otherwise); },
      [&](const Expr& members) {
        const Expr below = highest(members & lanes_below());
        return select(below >= 0, shuffle(value, below), otherwise);
      });
}

// The passes usually know the members, and keep only one branch.
Expr Group::by_membership(const Expr& value, const Lazy& with_all,
                          const std::function<Expr(const Expr&)>& with_some) const {
  const Expr present = members();
  const Place result = declare(value);
  when(
      equal(present, constant(mask_type(), ~Bits{0} >> (64 - size_))), [&] { result.store(with_all()); },
      [&] { result.store(with_some(present)); });
  return result.load();
}

// Pointer jumping: after each step a lane has covered twice as many members, and links to the one before those.
Expr Group::scan_among(const Expr& members, Opcode combiner, Expr value) const {
  Expr link = highest(members & lanes_below());
  for (int covered = 1; covered < size_; covered *= 2) {
    const Expr from = where(link >= 0, link, lane());
    value = select(link >= 0, apply(combiner, {shuffle(value, from), value}), value);
    if (2 * covered < size_) link = shuffle(link, from);
  }
  return value;
}

Expr Group::reduce(Opcode combiner, const Expr& value) const {
  neutral(combiner, value.type());
  return by_membership(
      value,
      [&] {
        Expr total = value;
        for (int bit = size_ / 2; bit > 0; bit /= 2) total = apply(combiner, {total, shuffle_xor(total, int32(bit))});
        return total;
      },
      [&](const Expr& members) { return shuffle(scan_among(members, combiner, value), highest(members)); });
}

Expr Group::inclusive_scan(Opcode combiner, const Expr& value) const {
  neutral(combiner, value.type());
  return by_membership(
      value,
      [&] {
        Expr sum = value;
        for (int distance = 1; distance < size_; distance *= 2) {
          sum = select(lane() >= distance, apply(combiner, {shuffle(sum, lane() - distance), sum}), sum);
        }
        return sum;
      },
      [&](const Expr& members) { return scan_among(members, combiner, value); });
}

Expr Group::exclusive_scan(Opcode combiner, const Expr& value) const {
  return previous(inclusive_scan(combiner, value), neutral(combiner, value.type()));
}

}  // namespace raddle::lib
