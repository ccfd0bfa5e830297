// The level below the parallel loop. A loop that uses any of this runs in blocks of threads: consecutive iterations,
// `LoopConfig::block_size` of them, or else `default_block_size`. `lib/collectives.h` builds on it.
#pragma once

#include <cstdint>
#include <span>

#include "raddle/core/capabilities.h"
#include "raddle/lang/control.h"

namespace raddle::lang {

inline constexpr int default_block_size = 128;

/// Of the device that the kernel is being traced for.
const Capabilities& capabilities();

/// Vectors with a component for each axis.
struct LaunchPosition {
  Expr block;
  Expr thread;
};

/// A parallel loop over a grid of blocks of threads, each with one to three axes, last fastest. `end_loop` ends it.
LaunchPosition begin_launch(std::span<const Expr> grid, std::span<const int> block, LoopConfig config = {});

int block_size();
/// Fewer than `block_size` in the last block of a loop that does not fill it.
Expr live_threads();
// Each counts along all the axes, last fastest.
Expr thread_index();
Expr block_index();
Expr block_count();

/// One array for each block. What it holds at first is undefined.
ArrayRef shared_array(const ValueType& element, std::span<const std::int64_t> shape);

/// Waits for the block's threads, and lets each see what the others have written. It is an error if the code shows
/// that some will not come.
void block_barrier();
/// Threads of the scope that see one of our later writes, by an atomic and then a fence, see our earlier ones too.
void fence(Scope scope);

enum class Order : std::uint8_t { relaxed, acquire, release, acquire_release };

/// `Place::atomic`, with a stated scope and order. `code` may also be `keep`, with no operand, to load, or
/// `replace_if`, with the new value and then the expected one.
Expr ordered_atomic(const Place& place, Opcode code, std::span<const Expr> operands, Scope scope, Order order);

// The members of these are the lanes of the subgroup that control flow brings to them.
void subgroup_barrier();
/// The value of the member in that lane, modulo the subgroup's size.
Expr subgroup_shuffle(const Expr& value, const Expr& lane);
/// A u64 with a bit for each member whose condition holds.
Expr subgroup_ballot(const Expr& condition);

}  // namespace raddle::lang
