// The passes that every target shares. Each takes time linear in the function's size; `pipeline.cpp` orders them.
#pragma once

#include <optional>
#include <vector>

#include "ir/function.h"
#include "passes/target.h"

namespace raddle::passes {

/// Where a dynamic layout gives an extent, that replaces the parameter which would pass it.
ir::Function fold_extents(const ir::Function& kernel);

/// The builder keeps every variable in memory, which makes tracing simple. This turns them into SSA values, except
/// large arrays with run-time subscripts and the variables that a parallel loop shares and writes.
ir::Function promote_locals(const ir::Function& function);
/// The same, but every memory keeps its number, even if it is no longer used.
ir::Function promote_locals_in_place(const ir::Function& function);

/// Consecutive parallel loops over one range become one, if each iteration of the later needs only the same iteration
/// of the earlier. That saves a pass over memory, and a launch or a barrier.
ir::Function fuse_loops(const ir::Function& function);
/// Such a loop keeps a task of its own.
inline bool is_named(const ir::Function& function, const ir::Op& loop) {
  return loop.location && (*function.locations)[loop.location].label != 0;
}

/// Unrolls a short inner loop along a row, as in `y[i, k]`, so that the row is treated as a vector would be: its cells
/// are loaded together, and can be kept in registers. A parallel loop's last axes are such loops too, if they are too
/// short to fill the CPU's lanes, or if a GPU could then sum in registers. Gives nothing if there is no such loop.
std::optional<ir::Function> unroll_rows(const ir::Function& kernel, const Target& target);

/// `y[i] += ...` in an inner loop becomes a sum in a variable, and one update after the loop.
ir::Function sink_atomics(const ir::Function& function);

/// Every `+=` on an array is atomic in the language, but few need to be. An update of a cell that no other iteration
/// writes becomes a plain load and store; one that nothing reads until the loop ends becomes `accumulate`.
ir::Function classify_atomics(const ir::Function& function, const Target& target);

/// A cell that every turn of a `for` loop stores, as in `x[i] += dt * f(x[i])`, is kept in a variable until the loop
/// ends. So is an iteration's own cell that any inner loop reads and may store. Gives nothing if there is none.
std::optional<ir::Function> carry_cells(const ir::Function& function);

/// A turn of a `for` loop that loads what the last one stored, as in `x[i, j] = f(x[i, j - 1])`, takes it from a
/// variable instead. Gives nothing if there is none.
std::optional<ir::Function> carry_recurrences(const ir::Function& function);

/// Turns subscripts into offsets, in a canonical form: neighbouring cells share one base and differ by a constant
/// displacement, and the terms that vary least are summed first, where hoisting can reach them.
ir::Function lower_layouts(const ir::Function& function);

/// Reuses a value that was loaded or stored before, where nothing that may alias it has been written since.
ir::Function forward_memory(const ir::Function& function);

/// A branch costs more than a few wasted instructions, above all on SIMD lanes. Cheap `if`s become selects.
ir::Function flatten_branches(const ir::Function& function, const Target& target);

/// `sqrt(x) < c`, as in a test of a length, becomes a test of `x` that has the same answer for every `x`, unless the
/// root has another use. So it follows the passes that find equal values. Gives nothing if there is no such test.
std::optional<ir::Function> compare_squares(const ir::Function& function);

/// Moves pure ops, and loads of memory that the loop leaves alone, out of loops.
ir::Function hoist_invariants(const ir::Function& function);

/// Drops ops, results and carried values that no write depends on.
ir::Function remove_dead_code(const ir::Function& function);

/// Inlines library routines for the ops that the target lacks, and computes on f16 through f32.
ir::Function legalise(const ir::Function& function, const Target& target);
/// The same, but leaves floored division, whose effect on subscripts the vectoriser understands.
ir::Function legalise_reals(const ir::Function& function, const Target& target);

struct SplitKernel {
  /// Each is serial, or is a prologue of pure ops and loads followed by one `parallel` op.
  std::vector<ir::Function> tasks;
  std::int64_t frame_bytes = 0;
};

/// Cuts a kernel at its parallel loops. A value that crosses a cut is computed again if it can be, and otherwise
/// passes through the frame. Frame memories get their addresses here.
SplitKernel split_tasks(const ir::Function& kernel);

}  // namespace raddle::passes
