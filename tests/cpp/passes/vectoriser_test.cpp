// What kind of code the vectoriser picks. That the code is right is for the random kernels to show.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ir/text.h"
#include "ir/verifier.h"
#include "passes/cpu/gang_shape.h"
#include "passes/passes.h"
#include "passes/pipeline.h"

namespace raddle::passes {
namespace {

using enum Opcode;

struct Census {
  int width = 1;
  int gathers = 0;
  int guarded_gathers = 0;  ///< In the `else` of a branch.
  int masked_gathers = 0;
  int vector_loads = 0;
  int scatters = 0;
  int shuffles = 0;
  int branches = 0;
  int prefetches = 0;
  int extracts = 0;
  int atomics = 0;
  int atomics_in_loops = 0;
  int divisions_in_gangs = 0;

  void count(const ir::Function& code, ir::RegionId region, bool in_loop, bool in_else) {
    for (const ir::OpId id : code[region].ops) {
      const ir::Op& op = code[id];
      if (op.code == load_lanes || op.code == store_lanes) {
        const bool by_lane = code.type(code.subscript(op)[0]).is_vector();
        width = std::max<int>(width, code.type(code.operand(op, 0)).lanes);
        if (op.code == load_lanes) ++(by_lane ? (in_else ? guarded_gathers : gathers) : vector_loads);
        if (op.code == load_lanes && by_lane && !code.constant(code.operand(op, 0))) ++masked_gathers;
        if (op.code == store_lanes && by_lane) ++scatters;
      }
      if (op.code == shuffle) ++shuffles;
      if (op.code == prefetch) ++prefetches;
      if (op.code == extract) ++extracts;
      if (op.code == if_) ++branches;
      if (op.code == atomic) ++(in_loop ? atomics_in_loops : atomics);
      if ((op.code == div || op.code == rem) && code.type(op.result()).is_vector()) ++divisions_in_gangs;
      if (op.regions[0]) count(code, op.regions[0], in_loop || op.is_loop(), in_else);
      if (op.regions[1]) count(code, op.regions[1], in_loop, true);
    }
  }
};

Census vectorised(const std::string& body, int vector_bytes = 32) {
  const Target target{.workers = 4, .vector_bytes = vector_bytes, .has_fast_gather = vector_bytes == 64};
  const auto check = [](std::string_view /*pass*/, const ir::Function& code) { ir::verify(code); };
  Census census;
  for (const Task& task : lower(ir::from_text("function f {\n" + body + "\n}"), target, check).tasks) {
    census.count(task.function, ir::Function::body, false, false);
  }
  return census;
}

TEST(Vectoriser, WalksRowsWithPlainVectorAccesses) {
  const Census code = vectorised(R"(
    @a = argument f32[100, 100] slot=0
    @b = argument f32[100, 100] slot=1 group=1
    parallel %i in 0 to 100, %j in 0 to 99 {
      %right = add %j, 1
      %v = load @a[%i, %right]
      store @b[%i, %j], %v
    })");
  EXPECT_EQ(code.width, 16);
  EXPECT_EQ(code.vector_loads, 2) << "one for full gangs, one for the tail";
  EXPECT_EQ(code.gathers + code.guarded_gathers + code.scatters + code.divisions_in_gangs, 0);
}

TEST(Vectoriser, ShufflesArraysOfSmallVectors) {
  const Census code = vectorised(R"(
    @a = argument f32[64, 3] slot=0
    parallel %i in 0 to 64 {
      %x = load @a[%i, 0]
      %y = load @a[%i, 1]
      %z = load @a[%i, 2]
      store @a[%i, 0], %y
      store @a[%i, 1], %z
      store @a[%i, 2], %x
    })");
  EXPECT_EQ(code.vector_loads, 3);
  EXPECT_EQ(code.gathers + code.scatters, 0);
}

TEST(Vectoriser, LeavesVectorsInterleavedIfEachComponentIsTreatedAlike) {
  const auto shuffles = [](const std::string& new_x, const std::string& new_y) {
    return vectorised(R"(
      @a = argument f32[64, 2] slot=0
      @b = argument f32[64, 2] slot=1 group=1
      parallel %i in 0 to 64 {
        %x = load @a[%i, 0]
        %y = load @a[%i, 1]
        %scaled_x = mul %x, $2:f32
        %scaled_y = mul %y, $2:f32
        %sum_x = add %x, %scaled_x
        %sum_y = add %y, %scaled_y
        store @b[%i, 0], )" +
                      new_x + R"(
        store @b[%i, 1], )" +
                      new_y + "\n}")
        .shuffles;
  };
  EXPECT_EQ(shuffles("%x", "%y"), 0);
  EXPECT_EQ(shuffles("%sum_x", "%sum_y"), 0);
  EXPECT_GT(shuffles("%y", "%x"), 0);
  EXPECT_GT(shuffles("%sum_x", "%scaled_y"), 0);
}

TEST(Vectoriser, TakesTwoVectorsIfALongBodySpendsItsTimeInAShortLoop) {
  const auto width = [](const std::string& turns) {
    std::string text = R"(
      @a = argument f32[64] slot=0
      parallel %i in 0 to 64 {
        %v0 = load @a[%i]
    )";
    for (int k = 0; k < 100; ++k) text += fmt::format("%v{} = mul %v{}, %v0\n", k + 1, k);
    return vectorised(text + "%last = for %k in 0 to " + turns + R"( with %v = %v100 {
          %next = mul %v, %v
          yield %next
        }
        store @a[%i], %last
      })",
                      64)
        .width;
  };
  EXPECT_EQ(width("1000"), 32);
  EXPECT_EQ(width("10"), 16);
}

TEST(Vectoriser, PairsNarrowVectorsUnlessTheBodyScatters) {
  const auto width = [](const std::string& use, int vector_bytes) {
    const std::string start = R"(
      @a = argument f32[4096] slot=0
      @b = argument f32[4096] slot=1 group=1
      parallel %i in 0 to 4096 {
        %v = load @a[%i]
        %once = exp %v
        %twice = sin %once
        %place:i32 = convert %v
    )";
    return vectorised(start + use + "\n}", vector_bytes).width;
  };
  EXPECT_EQ(width("store @b[%i], %twice", 32), 16);
  EXPECT_EQ(width("store @b[%i], %twice", 64), 16);
  EXPECT_EQ(width("%old = atomic.max @b[%place], %twice\nstore @a[%i], %old", 32), 8);
  const std::string list = R"(
    %end = for %k in 0 to 2 with %next = %place {
      store @b[%next], %twice
      %after = add %next, %place
      yield %after
    })";
  EXPECT_EQ(width(list, 32), 8);
}

TEST(Vectoriser, RunsATranspositionInBandsAsTallAsACacheLine) {
  const auto band_height = [](const std::string& type, const std::string& from, const std::string& to) {
    const ir::Function task = lower_layouts(ir::from_text(fmt::format(R"(function f {{
      @a = argument {0}[100, 100] slot=0
      @b = argument {0}[100, 100] slot=1 group=1
      parallel %i in 0 to 100, %j in 0 to 100 {{
        %v = load @a[{1}]
        store @b[{2}], %v
      }}
    }})",
                                                                      type, from, to)));
    return choose_gang_shape(task, task[task[ir::Function::body].ops.back()], {}).band_height;
  };
  EXPECT_EQ(band_height("f32", "%i, %j", "%j, %i"), 16);
  EXPECT_EQ(band_height("f64", "%j, %i", "%i, %j"), 8);
  EXPECT_EQ(band_height("f32", "%i, %j", "%i, %j"), 1);
  EXPECT_EQ(band_height("f32", "0, %i", "%i, %j"), 1);
}

TEST(Vectoriser, PrefetchesOnceForEachSweepThroughALargeArray) {
  const auto prefetches = [](int size) {
    const Census code = vectorised(fmt::format(R"(
      @a = argument f32[{0}] slot=0
      @b = argument f32[{0}] slot=1 group=1
      parallel %i in 1 to {0} {{
        %left = sub %i, 1
        %x = load @a[%left]
        %y = load @a[%i]
        %sum = add %x, %y
        store @b[%i], %sum
      }})",
                                               size));
    return code.prefetches;
  };
  EXPECT_EQ(prefetches(1 << 20), 2);
  EXPECT_EQ(prefetches(1 << 10), 0);
}

TEST(Vectoriser, PrefetchesForASumOnlyIfItsTermsAreLong) {
  const auto prefetches = [](int factors) {
    std::string text = R"(
      @a = argument f32[1048576] slot=0
      @sum = argument f32[1] slot=1 group=1
      parallel %i in 0 to 1048576 {
        %v0 = load @a[%i]
    )";
    for (int k = 0; k < factors; ++k) text += fmt::format("%v{} = mul %v{}, %v0\n", k + 1, k);
    return vectorised(text + fmt::format("%old = atomic.add @sum[0], %v{}\n}}", factors), 64).prefetches;
  };
  EXPECT_EQ(prefetches(1), 0);
  EXPECT_GT(prefetches(30), 0);
}

TEST(Vectoriser, PrefetchesTheNextRowsOfALargeTable) {
  const auto prefetches = [](int rows, const std::string& turns, const std::string& column, int vector_bytes) {
    return vectorised(fmt::format(R"(
      @table = argument f32[{0}, 60] slot=0
      @counts = argument i32[{0}] slot=1 group=1
      @sums = argument f32[{0}] slot=2 group=2
      parallel %i in 0 to {0} {{
        %count = load @counts[%i]
        %sum = for %k in 0 to {1} with %so_far = 0.0:f32 {{
          %scrambled = bit_xor %k, 5
          %cell = load @table[%i, {2}]
          %next = add %so_far, %cell
          %root = sqrt %next
          yield %root
        }}
        store @sums[%i], %sum
      }})",
                                  rows, turns, column),
                      vector_bytes)
        .prefetches;
  };
  for (const int vector_bytes : {32, 64}) {
    for (const std::string turns : {"%count", "48"}) {
      EXPECT_GT(prefetches(1 << 16, turns, "%k", vector_bytes), 0) << turns;
      EXPECT_EQ(prefetches(1 << 10, turns, "%k", vector_bytes), 0) << turns;
      EXPECT_EQ(prefetches(1 << 16, turns, "%scrambled", vector_bytes), 0) << turns;
    }
  }
}

TEST(Vectoriser, QueuesAScatterOnlyIfItsOffsetsComeFromFloats) {
  const auto extracts = [](const std::string& type) {
    return vectorised(fmt::format(R"(
      @samples = argument {}[65536] slot=0
      @bins = argument i32[256] slot=1 group=1
      parallel %i in 0 to 65536 {{
        %sample = load @samples[%i]
        %bin:i32 = convert %sample
        %old = atomic.add @bins[%bin], 1
      }})",
                                  type))
        .extracts;
  };
  EXPECT_EQ(extracts("f32"), 0);
  EXPECT_EQ(extracts("u8"), 8);
}

TEST(Vectoriser, MasksAGatherOnlyIfThereIsAnInstructionForIt) {
  const auto masked_gathers = [](const std::string& type, int vector_bytes) {
    const std::string body = fmt::format(R"(
      @places = argument i32[1001] slot=0
      @table = argument {0}[100] slot=1 group=1
      @found = argument {0}[1001] slot=2 group=2
      parallel %i in 0 to 1001 lanes=16 {{
        %place = load @places[%i]
        %entry = load @table[%place]
        store @found[%i], %entry
      }})",
                                         type);
    return vectorised(body, vector_bytes).masked_gathers;
  };
  EXPECT_EQ(masked_gathers("f32", 64), 1);
  EXPECT_EQ(masked_gathers("f32", 32), 0);
  EXPECT_EQ(masked_gathers("u8", 64), 0);
  EXPECT_EQ(masked_gathers("i16", 64), 0);
}

TEST(Vectoriser, RunsAlongARowThatItStoresIfTheTurnsKeepApart) {
  const auto scatters = [](const std::string& read) {
    return vectorised(fmt::format(R"(
      @a = argument f32[100, 1000] slot=0
      @b = argument f32[100, 1000] slot=1 group=1
      parallel %i in 0 to 100 {{
        for %j in 1 to 1000 {{
          %left = add %j, -1
          %v = load {}
          %w = sqrt %v
          store @b[%i, %j], %w
        }}
      }})",
                                  read))
        .scatters;
  };
  EXPECT_EQ(scatters("@a[%i, %left]"), 0);
  EXPECT_EQ(scatters("@b[%i, %j]"), 0);
  EXPECT_GT(scatters("@b[%i, %left]"), 0);
}

TEST(Vectoriser, DoesNotBranchRoundAFewPureOps) {
  const auto branches = [](const std::string& code) {
    return vectorised(R"(
      @a = argument f32[64] slot=0
      parallel %i in 0 to 64 {
        %x = load @a[%i]
        %negative = lt %x, 0.0
        %y = if %negative {
          store @a[0], %x
          yield %x
        } else {
          %other = )" +
                      code + R"( %x
          yield %other
        }
        store @a[%i], %y
      })")
        .branches;
  };
  EXPECT_EQ(branches("floor"), 1);
  EXPECT_EQ(branches("exp"), 2);
}

TEST(Vectoriser, GathersOnlyAtTheEdgeOfAClampedOrWrappedStencil) {
  for (const std::string edge : {"max %left, 0", "floor_mod %left, 64", "floor_mod %left, 48"}) {
    const Census code = vectorised(R"(
      @a = argument f32[64] slot=0
      @b = argument f32[64] slot=1 group=1
      parallel %i in 0 to 64 {
        %left = sub %i, 1
        %k = )" + edge + R"(
        %v = load @a[%k]
        store @b[%i], %v
      })");
    EXPECT_EQ(code.vector_loads, 1) << edge;
    EXPECT_EQ(code.guarded_gathers, 1) << edge;
    EXPECT_EQ(code.gathers, 0) << edge;
  }
}

TEST(Vectoriser, LoadsEachLanesVectorWholeRatherThanGatherItsComponents) {
  const Census code = vectorised(R"(
    @cells = argument f32[100, 3] slot=0
    @index = argument i32[64] slot=1 group=1
    @sums = argument f32[64] slot=2 group=2
    parallel %i in 0 to 64 {
      %k = load @index[%i]
      %x = load @cells[%k, 0]
      %z = load @cells[%k, 2]
      %sum = add %x, %z
      %long = exp %sum
      store @sums[%i], %long
    })");
  EXPECT_EQ(code.gathers, 0);
  EXPECT_EQ(code.vector_loads, 1 + 16);
}

TEST(Vectoriser, ReducesWithOneAtomicForEachWorker) {
  const Census code = vectorised(R"(
    @a = argument f32[1000] slot=0
    @total = argument f32[] slot=1 group=1
    parallel %i in 0 to 1000 {
      %v = load @a[%i]
      atomic.add @total[], %v
    })");
  EXPECT_EQ(code.width, 16);
  EXPECT_EQ(code.atomics, 1);
  EXPECT_EQ(code.atomics_in_loops, 0);
}

TEST(Vectoriser, CountsIntoAHistogramWithNoAtomics) {
  const Census code = vectorised(R"(
    @a = argument i32[1000000] slot=0
    @bins = argument i32[256] slot=1 group=1
    parallel %i in 0 to 1000000 {
      %bin = load @a[%i]
      atomic.add @bins[%bin], 1
    })");
  EXPECT_EQ(code.atomics + code.atomics_in_loops, 0);
}

TEST(Vectoriser, LaysLanesAlongAnEarlierAxisWhenTheLastIsShort) {
  EXPECT_EQ(vectorised(R"(
    @a = argument f32[1000, 2] slot=0
    parallel %i in 0 to 1000, %j in 0 to 2 {
      store @a[%i, %j], 1.0
    })")
                .width,
            16);
}

TEST(Vectoriser, LaysLanesAlongTheRowOfAMatrixTimesAVector) {
  const Census code = vectorised(R"(
    @a = argument f32[64, 64] slot=0
    @y = argument f32[64] slot=1 group=1
    parallel %i in 0 to 64 {
      for %j in 0 to 64 {
        %v = load @a[%i, %j]
        atomic.add @y[%i], %v
      }
    })");
  EXPECT_EQ(code.vector_loads, 1);
  EXPECT_EQ(code.gathers + code.atomics_in_loops, 0);
}

TEST(Vectoriser, KeepsTheRowsOfASparseMatrixScalar) {
  const Census code = vectorised(R"(
    @start = argument i32[65] slot=0
    @column = argument i32[1000] slot=1
    @y = argument f32[64] slot=2 group=1
    @x = argument f32[64] slot=3
    parallel %i in 0 to 64 {
      %next = add %i, 1
      %begin = load @start[%i]
      %end = load @start[%next]
      for %k in %begin to %end {
        %j = load @column[%k]
        %v = load @x[%j]
        atomic.add @y[%i], %v
      }
    })");
  EXPECT_EQ(code.width, 1);
}

TEST(Vectoriser, TakesAWhileOnlyIfItEndsOnItsOwnCell) {
  const auto width = [](const std::string& watched) {
    return vectorised(fmt::format(R"(
      @times = argument f32[1001] slot=0
      parallel %i in 0 to 1000 {{
        %next = add %i, 1
        while {{
          %time = load @times[{}]
          %is_late = lt 1.0, %time
          exit %is_late
          %later = add %time, 0.1
          store @times[%i], %later
        }}
      }})",
                                  watched))
        .width;
  };
  EXPECT_GT(width("%i"), 1);
  EXPECT_EQ(width("%next"), 1);
}

TEST(Vectoriser, NarrowsAGangWhoseLanesLieWholePagesApart) {
  const auto width = [](int side) {
    return vectorised(fmt::format(R"(
      @a = argument f32[{0}, {0}] slot=0
      @b = argument f32[{0}, {0}] slot=1 group=1
      parallel %i in 0 to {0}, %j in 0 to {0} {{
        %v = load @a[%i, %j]
        %w = sqrt %v
        store @b[%j, %i], %w
      }})",
                                  side),
                      64)
        .width;
  };
  EXPECT_EQ(width(1000), 16);
  EXPECT_EQ(width(1024), 8);
}

TEST(Vectoriser, KeepsASpinLockScalar) {
  EXPECT_EQ(vectorised(R"(
    @a = argument f32[1000] slot=0
    @lock = argument i32[] slot=1 group=1
    parallel %i in 0 to 1000 {
      while {
        %held = atomic.bit_or @lock[], 1
        %taken = eq %held, 0
        exit %taken
      }
      %e = exp $2:f32
      store @a[%i], %e
      atomic.bit_and @lock[], 0
    })")
                .width,
            1);
}

}  // namespace
}  // namespace raddle::passes
