// Statements of the kernel being traced. Each `begin_x` is matched by an `end_x`. If an exception passes through,
// the trace is abandoned, so nothing needs closing.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "raddle/lang/place.h"

namespace raddle::lang {

// Where the ops and errors that follow come from.
void set_location(std::string_view file, int line, int column = 0);
/// Until `leave_call`, locations are recorded as reached through the current one.
void enter_call();
void leave_call();

/// The condition is a scalar, and holds if it is not zero.
void begin_if(const Expr& condition);
void begin_else();
void end_if();

/// Repeats until a break. Follow it with the code of the condition, then `loop_while`.
void begin_loop();
void loop_while(const Expr& condition);

struct Range {
  Expr begin;
  Expr end;
};

struct LoopConfig {
  bool serial = false;
  int block_size = 0;   ///< Threads in a GPU block; 0 lets the compiler choose.
  int max_threads = 0;  ///< CPU threads; 0 for all.
  std::string name;     ///< For the profiler and for remarks.
  int lanes = 0;        ///< Iterations that a CPU thread runs at once, a power of two; 0 lets the compiler choose.
  /// It need not wait for the parallel loop before it. It still does, unless the two are known to be independent.
  bool concurrent = false;
};

/// One flat loop over every combination of the ranges, last fastest, giving an index for each. It is parallel if
/// `can_be_parallel()` and the configuration is not serial. Indices are i32 unless a bound is a 64-bit integer.
std::vector<Expr> begin_for(std::span<const Range> ranges, const LoopConfig& config = {});
/// The same over begin, begin + step... short of end. The step may be negative; a step of 0 makes no turns.
Expr begin_for(const Range& range, const Expr& step, const LoopConfig& config = {});
/// Ends a `begin_loop` or `begin_for`.
void end_loop();
/// Whether no run-time `if` or loop is open, nor an early exit pending.
bool can_be_parallel();

/// These act on the innermost run-time loop. Breaking out of a parallel loop is an error.
void break_loop();
void continue_loop();

/// A stretch of code that can be left early: an inlined function, an unrolled loop or one turn of it. It is not a
/// scope, and costs nothing, unless `leave_block` is used on it.
int begin_block();
/// Skips to the end of an open block. Leaving a parallel loop this way is an error.
void leave_block(int block);
void end_block();
/// Whether the code being traced runs whenever the open block does: no run-time `if`, loop or early exit lies between.
bool is_unconditional_in(int block);

/// The number of the thread that runs this code: a worker on the CPU, a thread of the grid on a GPU. Which iterations
/// each one gets is the compiler's choice.
Expr global_thread_index();

/// What a counter-based generator hashes. No two draws in a process have the same three parts.
struct Draw {
  Expr key;        ///< u64: differs for each launch and each parallel loop.
  Expr iteration;  ///< u64: the flat number of the iteration of the parallel loop.
  Expr count;      ///< u32: how many draws this iteration has made.
};
Draw next_draw();

}  // namespace raddle::lang
