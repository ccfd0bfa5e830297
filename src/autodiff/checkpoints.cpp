#include "autodiff/checkpoints.h"

#include <algorithm>
#include <bit>

namespace raddle::autodiff {
namespace {

using namespace ir;
using enum Opcode;

constexpr std::uint64_t most_kept_whole = 64;
constexpr std::int64_t digit_bits = 4;
constexpr std::int64_t radix = 1 << digit_bits;

}  // namespace

Checkpoints::Checkpoints(Builder& out, const Values& state, std::uint64_t most_turns)
    : out_(out), keeps_all_(most_turns <= most_kept_whole) {
  const auto digits = (static_cast<std::int64_t>(std::bit_width(most_turns - 1)) + digit_bits - 1) / digit_bits;
  const std::int64_t size =
      keeps_all_ ? std::max<std::int64_t>(static_cast<std::int64_t>(most_turns), 1) : digits * radix;
  // At the top level, other tasks may come between the loop and its reversal.
  const Space space = out.depth() == 0 ? Space::frame : Space::local;
  for (const Value value : state) memories_.push_back(out.add_memory(space, out.type(value).scalar, size));
}

/// Those of the whole digits that end the number.
Value Checkpoints::zero_bits(Value turn) const { return out_.apply(bit_and, out_.apply(ctz, {turn}), -digit_bits); }

Value Checkpoints::place(Value turn) const {
  if (keeps_all_) return out_.convert(turn, Scalar::i32);
  const Value shift = zero_bits(turn);
  const Value digit = out_.apply(bit_and, out_.apply(shr, {turn, shift}), radix - 1);
  const Value place = out_.apply(add, {out_.apply(mul, shift, radix / digit_bits), digit});
  return out_.convert(out_.select(out_.apply(eq, turn, 0), turn, place), Scalar::i32);
}

void Checkpoints::save(Value turn, const Values& state) const {
  const Value at = place(turn);
  for (std::size_t k = 0; k < state.size(); ++k) out_.store(memories_[k], {&at, 1}, state[k]);
}

Values Checkpoints::load(Value turn) const {
  const Value at = place(turn);
  Values state;
  for (const MemoryId memory : memories_) state.push_back(out_.load(memory, {&at, 1}));
  return state;
}

Values Checkpoints::recall(Value turn, Value is_last, const Advance& advance) const {
  if (keeps_all_ || memories_.empty()) return load(turn);
  const Value next = out_.apply(add, turn, 1);
  const Value ends_stretch = out_.apply(eq, out_.apply(bit_and, next, radix - 1), 0);
  out_.if_(out_.apply(bit_and, {ends_stretch, out_.apply(bit_not, {is_last})}), [&] {
    const Value length = out_.apply(shl, {out_.integer(out_.type(turn), 1), zero_bits(next)});
    const Value start = out_.apply(sub, {next, length});
    out_.for_(start, turn, load(start), [&](Value again, const Values& state) {
      const Values after = advance(again, state);
      save(out_.apply(add, again, 1), after);
      return after;
    });
  });
  return load(turn);
}

}  // namespace raddle::autodiff
