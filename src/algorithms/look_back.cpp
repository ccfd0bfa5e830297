#include "algorithms/look_back.h"

#include "lang/blocks.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"

namespace raddle::algorithms {
namespace {

using lang::Expr;
using lang::Place;
using namespace lang::notation;
using lib::when;

/// The top half of a tile's word. The first word of the board counts the tickets.
enum State : std::uint8_t { unpublished, own_total, running_total };

Expr word(State state, const Expr& total) {
  return lang::cast(lang::bit_cast(total, Scalar::u32), Scalar::u64) | (std::int64_t{state} << 32);
}

Place word_of(const Cells& board, const Expr& tile) { return board.at({tile + 1}).relaxed(Scope::device); }

/// What the first subgroup computes, for all. A block does this once for each purpose.
Expr from_first_subgroup(std::string_view purpose, Scalar type, const lang::Lazy& compute) {
  const Place cell = lib::at(lang::shared_scratch(purpose, {type, {}}, 1), {lib::int32(0)});
  when(equal(lib::Group::subgroup().index(), 0), [&] {
    const Expr value = compute();
    when(equal(lang::thread_index(), 0), [&] { cell.store(value); });
  });
  lang::block_barrier();
  return cell.load();
}

/// Each lane watches one earlier tile, the nearest first.
Expr total_before(const Cells& board, const Expr& tile, Opcode combiner, const ValueType& element) {
  const lib::Group lanes = lib::Group::subgroup();
  const Expr nothing = lib::neutral(combiner, element);
  const Place sum = lang::declare(nothing);
  const Place watched = lang::declare(tile - 1 - lanes.lane());
  lang::begin_loop();
  const Place seen = lang::declare(word(running_total, nothing));
  when(watched.load() >= 0, [&] { seen.store(word_of(board, watched.load()).atomic_load()); });
  const Expr state = seen.load() >> 32;
  // Lanes past the nearest running total do not matter.
  const Expr finished = lanes.ballot(equal(state, int{running_total}));
  const Expr matters = equal(finished & lanes.lanes_below(), 0);
  when(lanes.any(matters & equal(state, int{unpublished})), lang::continue_loop);
  const Expr total = lang::bit_cast(lang::cast(seen.load(), Scalar::u32), element.scalar);
  sum.store(lang::apply(combiner, {lanes.reduce(combiner, where(matters, total, nothing)), sum.load()}));
  when(unequal(finished, 0), lang::break_loop);
  watched.store(watched.load() - lanes.size());
  lang::end_loop();
  return sum.load();
}

}  // namespace

View look_back_board(Scratch& scratch, std::int64_t tiles) {
  View board = scratch.take({Scalar::u64, {}}, tiles + 1).slice(0, tiles + 1);
  const std::uint64_t zero = 0;
  board.fill(&zero);
  return board;
}

Expr take_ticket(const Cells& board) {
  return from_first_subgroup("ticket", Scalar::u64, [&] {
    const Place ticket = lang::declare(lang::integer(Scalar::u64, 0));
    when(equal(lang::thread_index(), 0),
         [&] { ticket.store(word_of(board, lib::int32(-1)).atomic(Opcode::add, like(ticket.load(), 1))); });
    return ticket.load();
  });
}

Expr look_back(const Cells& board, const Expr& tile, Opcode combiner, const Expr& total) {
  const auto publish = [&](State state, const Expr& value) {
    when(equal(lang::thread_index(), 0), [&] { word_of(board, tile).atomic(Opcode::replace, word(state, value)); });
  };
  return from_first_subgroup("look back", total.scalar(), [&] {
    publish(own_total, total);
    Expr before = total_before(board, tile, combiner, total.type());
    publish(running_total, lang::apply(combiner, {before, total}));
    return before;
  });
}

}  // namespace raddle::algorithms
