// The choices that the GPU scheduler makes for speed alone, which no answer shows.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "ir/text.h"
#include "passes/pipeline.h"

namespace raddle::passes {
namespace {

/// A loop whose body leaves `%v{steps}`, after that many multiplications, and then does `ending`.
Task scheduled(int iterations, int steps, const std::string& ending) {
  std::string body = "%v0 = load @x[%i]\n";
  for (int k = 0; k < steps; ++k) body += fmt::format("%v{} = mul %v{}, %v0\n", k + 1, k);
  const std::string text = fmt::format(
      "function f {{\n@x = argument f32[{0}] slot=0\n@y = argument f32[{0}, 3] slot=1 group=1\n"
      "parallel %i in 0 to {0} {{\n{1}{2}}}\n}}",
      iterations, body, fmt::format(fmt::runtime(ending), fmt::format("%v{}", steps)));
  return std::move(lower(ir::from_text(text), {.kind = Target::Kind::gpu}).tasks.at(0));
}

constexpr int many = 1 << 20;

TEST(GpuSchedule, AThreadRunsSeveralBriefIterationsIfThereAreEnough) {
  const auto each = [](int iterations, int steps) {
    return scheduled(iterations, steps, "store @x[%i], {0}\n").shape.iterations_per_thread;
  };
  EXPECT_EQ(each(many, 150), 4);
  EXPECT_EQ(each(many, 2000), 1);
  EXPECT_EQ(each(1000, 150), 1);
}

TEST(GpuSchedule, StoresOfVectorsAreStagedUnlessOtherWorkHidesThem) {
  const auto is_staged = [](int steps) {
    const Task task = scheduled(many, steps, "store @y[%i, 0], {0}\nstore @y[%i, 1], {0}\nstore @y[%i, 2], {0}\n");
    return std::ranges::count(task.function.memories, ir::Space::shared, &ir::Memory::space) > 0;
  };
  EXPECT_TRUE(is_staged(10));
  EXPECT_FALSE(is_staged(1000));
}

TEST(GpuSchedule, SpilledArraysTakeRoomOnlyForTheThreadsThatRun) {
  constexpr std::int64_t array_bytes = 4096 * sizeof(float);
  const auto threads_with_room = [](const char* opening, const char* closing) {
    const std::string text = fmt::format(R"(function f {{
      @x = argument f32[1024] slot=0
      @table = local f32[4096]
      {}
        store @table[$1:i32], $3:f32
        %entry = load @table[$2:i32]
        atomic.add.device @x[0], %entry
      {}
    }})",
                                         opening, closing);
    return lower(ir::from_text(text), {.kind = Target::Kind::gpu, .private_bytes = 1024}).frame_bytes / array_bytes;
  };
  EXPECT_EQ(threads_with_room("", ""), 1);
  EXPECT_EQ(threads_with_room("parallel %i in 0 to 1024 {", "}"), 1024);
}

std::int64_t count_in(const std::string& text, Opcode code) {
  const Task task = std::move(lower(ir::from_text(text), {.kind = Target::Kind::gpu}).tasks.at(0));
  return std::ranges::count(task.function.ops, code, &ir::Op::code);
}

TEST(GpuSchedule, AChoiceBetweenSeparateUpdatesStaysABranch) {
  const auto selects = [](const char* yields) {
    return count_in(fmt::format(R"(function f {{
      @x = argument i32[4] slot=0
      %a, %b, %c, %d = if $1:u1 {{
        %e = add $2:i32, 1
        %f = add $3:i32, 1
        yield %e, %f, $4:i32, $5:i32
      }} else {{
        %g = add $4:i32, 1
        %h = add $5:i32, 1
        yield {}
      }}
      store @x[0], %a
      store @x[1], %b
      store @x[2], %c
      store @x[3], %d
    }})",
                                yields),
                    Opcode::select);
  };
  EXPECT_EQ(selects("$2:i32, $3:i32, %g, %h"), 0);
  EXPECT_EQ(selects("%g, %h, %g, %h"), 4);
}

// The root is approximate there, so a test of its square could pass when the root itself is 1.
TEST(GpuSchedule, ARootThatIsTakenAgainIsStillTheOneTested) {
  const std::string text = R"(function f {
    @x = argument f32[2] slot=0
    %x = load @x[0]
    %root = sqrt %x
    %is_inside = lt %root, 1.0
    if %is_inside {
      %again = load @x[0]
      %same = sqrt %again
      store @x[1], %same
    }
  })";
  EXPECT_EQ(count_in(text, Opcode::le), 0);
  EXPECT_EQ(count_in(text, Opcode::sqrt), 1);
}

TEST(GpuSchedule, ThreadsFormPatchesWhereTheirLoopsEndUnevenly) {
  const auto has_patches = [](int columns, const char* turns) {
    const std::string text = fmt::format(R"(function f {{
      @x = argument f32[30, {0}] slot=0
      parallel %i in 0 to 30, %j in 0 to {0} {{
        %last = for %k in 0 to {1} with %v = $1:f32 {{
          %next = mul %v, %v
          yield %next
        }}
        store @x[%i, %j], %last
      }}
    }})",
                                         columns, turns);
    return count_in(text, Opcode::select) > 0;  // For the rows after the last whole strip.
  };
  EXPECT_TRUE(has_patches(64, "%j"));
  EXPECT_FALSE(has_patches(64, "%i"));
  EXPECT_FALSE(has_patches(60, "%j"));
}

}  // namespace
}  // namespace raddle::passes
