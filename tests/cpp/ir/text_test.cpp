#include "ir/text.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/verifier.h"

namespace raddle::ir {
namespace {

void expect_round_trip(std::string_view text, TextOptions options = {}) {
  const Function function = from_text(text);
  verify(function);
  EXPECT_EQ(to_text(function, options), text);
}

TEST(Text, RoundTripsControlFlow) {
  expect_round_trip(R"(function walk ieee {
  @0 = argument f32[?, ?] slot=1
  parallel %0 in 0 to $0:i32, %1 in -1 to 4 block_size=64 max_threads=2 {
    %2, %3 = for %4 in 0 to %0 with %5 = 0.0, %6 = 1:u8 {
      %7 = lt %5, 2.5
      exit %7, %5, %6
      %8 = if %7 {
        yield %5
      } else {
        %9:f32 = convert %4
        yield %9
      }
      yield %8, %6
    }
    while {
      if true {
        store @0[%0, %1], %2
      }
      exit true
    }
  }
}
)");
}

TEST(Text, RoundTripsMemoriesAndVectors) {
  expect_round_trip(R"(function "two words" slots=9 {
  @0 = argument i32[2:64 * 4:1 from -3, 3:4] slot=2 offset=16 group=1 align=64 contiguous compact
  @1 = frame f32[64] slot=8 per_worker
  @2 = local u1[]
  %0 = atomic.max @0[1, 2], 7
  %1 = load @2[]
  %2:i32x4 = iota
  %3 = load_lanes @1[%2]+4, true:u1x4
  %4 = shuffle %3, 0.0:f32x4 [0, 4, -1]
  %5 = extract %4 #1
  %6 = reduce.add %3
  store_lanes @1[8]-2, %3, true:u1x4
  accumulate.add @1[0], %6
  %7, %8 = claim 100:i64, 8:i64
  %9 = worker_index
}
)");
}

TEST(Text, RoundTripsLocations) {
  expect_round_trip(R"(function f {
  %0 = neg $0:i32 at "inner \"a\".py":3:4 at "outer.py":10:0
  barrier at "outer.py":11:0
}
)",
                    {.locations = true});
}

TEST(Text, KeepsEveryBitOfAConstant) {
  for (int number = 0; number < scalar_count; ++number) {
    const auto type = static_cast<Scalar>(number);
    std::vector<Bits> patterns = {0, ~Bits{0}, bits_from_double(type, 1e30), bits_from_double(type, -1e300)};
    for (Bits state = 1; patterns.size() < 200; state = (state * 6364136223846793005) + 1) patterns.push_back(state);
    for (int bit = 0; bit < bit_width(type); ++bit) patterns.push_back(Bits{1} << bit);
    for (const Bits pattern : patterns) {
      const Bits bits = evaluate_bit_cast(type, pattern);
      Function function;
      Builder out(function);
      out.store(out.add_memory({.scalar = type}), {}, out.constant(type, bits));
      const Function parsed = from_text(to_text(function));
      const Value stored = parsed.operand(parsed[parsed[Function::body].ops[0]], 0);
      ASSERT_EQ(parsed.type(stored), Type(type)) << to_text(function);
      ASSERT_EQ(parsed.constant(stored), bits) << to_text(function);
    }
  }
}

TEST(Text, TakesNamesAndCommentsAndDropsUnusedMemories) {
  EXPECT_EQ(to_text(from_text(R"(
    // Counts.
    function f {
      @unused = local f32[1]
      @total = local i32[1]

      if true { atomic.add @total[0], 1 }  // The result needs no name.
    })")),
            "function f {\n  @0 = local i32[1]\n  if true {\n    %0 = atomic.add @0[0], 1\n  }\n}\n");
}

TEST(Text, SaysWhereBadTextIs) {
  const struct {
    std::string body, message;
    int column;
  } cases[] = {
      {"%a = frob 1", "unknown op `frob`", 6},
      {"%a = add 1", "`add` takes 2 operands", 10},
      {"%a = neg %b", "%b is not visible here", 11},
      {"%a = convert 1", "%a needs a type", 14},
      {"%a:f33 = convert 1", "unknown type `f33`", 4},
      {"%a = neg 300:u8", "300 does not fit in u8", 14},
      {"%a = neg 1x", "`1x` is not a valid number", 10},
      {"%a = neg 1 2", "expected the end of the line", 12},
      {"%a = load @m[0]", "@m is not defined", 12},
      {"@m = heap f32[1]", "expected argument, frame, local or shared", 6},
      {"@m = local f32[1] fast", "unknown fact `fast`", 19},
      {"for %i in 0 until 3 {}", "expected `to`", 13},
      {"for %i in 0 to 3 { %i = neg 1 }", "%i is defined twice", 21},
      {"parallel %i in 0 to 3 block_size=65536 {}", "a hint is out of range", 34},
      {std::string("barrier\0", 8), "the text has a null character", 1},
      {"barrier at \"x", "this string does not end", 12},
  };
  for (const auto& [body, message, column] : cases) {
    try {
      from_text("function f {\n" + body + "\n}");
      ADD_FAILURE() << body;
    } catch (const Error& error) {
      EXPECT_EQ(error.message(), message);
      EXPECT_EQ(error.locations().at(0).line, 2) << body;
      EXPECT_EQ(error.locations().at(0).column, column) << body;
    }
  }
}

}  // namespace
}  // namespace raddle::ir
