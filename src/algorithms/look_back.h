// The decoupled look-back of Merrill and Garland: a tile publishes its own total at once, and later the total through
// it, so the next need wait only for the former. The device must have `forward_progress`.
#pragma once

#include "algorithms/library_kernel.h"
#include "algorithms/scratch.h"

namespace raddle::algorithms {

/// A total and its state must fit in one atomic word.
inline bool can_look_back(const ValueType& element) {
  return element.shape.rank == 0 && bit_width(element.scalar) == 32;
}

/// Where that many tiles publish, cleared for one launch.
View look_back_board(Scratch& scratch, std::int64_t tiles);

// For every thread of a block.

/// The block's tile. They are given out in order, so every earlier one belongs to a block that has started.
lang::Expr take_ticket(const Cells& board);
/// Publishes the tile's total, and gives that of all earlier tiles.
lang::Expr look_back(const Cells& board, const lang::Expr& tile, Opcode combiner, const lang::Expr& total);

}  // namespace raddle::algorithms
