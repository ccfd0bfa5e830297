#include "interp/interpreter.h"

#include <gmock/gmock.h>

#include <bit>

#include "ir/text.h"
#include "ir/verifier.h"

namespace raddle::interp {
namespace {

using testing::ElementsAre;

ir::Function parsed(const std::string& body) {
  ir::Function function = ir::from_text("function f {\n" + body + "\n}");
  ir::verify(function);
  return function;
}

/// Runs the code on `@out`, four zeros.
std::array<int, 4> output_of(const std::string& body) {
  std::array<int, 4> out{};
  run(parsed("@out = argument i32[4] slot=0\n" + body), std::array{std::bit_cast<Bits>(out.data())});
  return out;
}

TEST(Interpreter, CarriesValuesAllAtOnceAndReturnsTheInitialOnesAfterNoTurns) {
  EXPECT_THAT(output_of(R"(
    %a, %b = for %i in 0 to 3 with %x = 1, %y = 2 { yield %y, %x }
    %c = for %i in 3 to 3 with %x = 7 { yield 8 }
    store @out[0], %a
    store @out[1], %b
    store @out[2], %c)"),
              ElementsAre(2, 1, 7, 0));
}

TEST(Interpreter, LeavesALoopAtItsExit) {
  EXPECT_THAT(output_of(R"(
    %last = while with %n = 1 {
      %next = mul %n, 3
      %done = lt 50, %next
      exit %done, %next
      atomic.add @out[1], 1
      yield %next
    }
    store @out[0], %last)"),
              ElementsAre(81, 3, 0, 0));
}

TEST(Interpreter, FollowsBlockedAndDynamicLayouts) {
  std::array<int, 8> blocked{};
  std::array<int, 4> source = {1, 2, 3, 4};
  const auto backwards = static_cast<Bits>(-1);
  run(parsed(R"(
    @to = argument i32[2:1 * 2:4 from -1] slot=0 offset=4
    @from = argument i32[?] slot=1
    parallel %i in 0 to $2:i32 {
      %v = load @from[%i]
      %j = sub %i, 1
      store @to[%j], %v
    })"),
      std::array<Bits, 4>{std::bit_cast<Bits>(blocked.data()), std::bit_cast<Bits>(&source[3]), 4, backwards});
  EXPECT_THAT(blocked, ElementsAre(0, 4, 2, 0, 0, 3, 1, 0));
}

TEST(Interpreter, RunsVectorsAndSkipsLanesThatAreOff) {
  EXPECT_THAT(output_of(R"(
    %lane:i32x8 = iota
    %on = lt %lane, 3:i32x8
    %backwards = shuffle %lane, %lane [7, 6, 5, 4, 3, 2, 1, 0]
    store_lanes @out[0]+1, %backwards, %on
    %gathered = load_lanes @out[%lane], %on
    %sum = reduce.add %gathered
    %bits = mask_bits %on
    %low:i32 = convert %bits
    %both = mul %sum, %low
    store @out[0], %both)"),
              ElementsAre(13 * 7, 7, 6, 5));
}

TEST(Interpreter, RunsTasksThatShareAFrame) {
  passes::Lowered lowered{.frame_bytes = 16, .frame_slot = 1};
  lowered.tasks.push_back({parsed(R"(
    @pieces = frame i64[1] slot=1 offset=8
    store @pieces[0], 0:i64
    while {
      %begin, %end = claim 10:i64, 4:i64
      %empty = eq %begin, %end
      exit %empty
      atomic.add @pieces[0], %end
    })")});
  lowered.tasks.push_back({parsed(R"(
    @out = argument i64[1] slot=0
    @pieces = frame i64[2] slot=1
    %total = load @pieces[1]
    store @out[0], %total)")});
  std::int64_t total = 0;
  run(lowered, std::array{std::bit_cast<Bits>(&total)});
  EXPECT_EQ(total, 4 + 8 + 10);
}

TEST(Interpreter, RaisesAtASubscriptOutOfRange) {
  try {
    output_of("store @out[4], 1 at \"user.py\":12:0");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.message(), "index 4 is outside [0, 4) on axis 0");
    EXPECT_EQ(error.locations().at(0).line, 12);
  }
}

TEST(Interpreter, RaisesAtAWrongRangeAGpuOpOrTooFewSlots) {
  ir::Function function = parsed("%a = neg $0:i32");
  EXPECT_THROW(run(function, {}), Error);
  function.values.back().range = {0, 5};
  EXPECT_NO_THROW(run(function, std::array<Bits, 1>{0}));
  EXPECT_THROW(run(function, std::array<Bits, 1>{1}), Error);
  EXPECT_THROW(output_of("barrier"), Error);
}

}  // namespace
}  // namespace raddle::interp
