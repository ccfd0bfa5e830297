#include "ir/verifier.h"

#include <gmock/gmock.h>

#include "ir/builder.h"
#include "ir/text.h"

namespace raddle::ir {
namespace {

std::string complaint(const Function& function) {
  try {
    verify(function);
  } catch (const Error& error) {
    return error.message();
  }
  return "";
}

TEST(Verifier, RejectsEachBrokenRule) {
  const std::pair<std::string, std::string> cases[] = {
      {"%a = add 1, 2.0", "expected (i32, i32) -> (i32)"},
      {"%a:i32 = lt 1, 2", "expected (i32, i32) -> (u1)"},
      {"%a = sqrt 1", "not defined on this type"},
      {"%a = add true, true", "not defined on this type"},
      {"%a = select true, 1:i32x4, 2:i32x4", "expected (u1x4, i32x4, i32x4)"},
      {"%a:f64 = bit_cast 1", "the widths differ"},
      {"%a:f32x4 = convert 1", "expected (i32x4)"},
      {"%a = neg $5:i32", "reads past the last slot"},
      {"store @grid[0], 1.0", "wrong number of operands"},
      {"store @grid[0, 0]+1, 1.0", "needs a flat memory"},
      {"store @row[0], 1", "the value does not suit the memory"},
      {"store @row[0.0], 1.0", "subscripts must be integers"},
      {"%a = load_lanes @row[0:i32x2], true:u1x4", "wrong number of lanes"},
      {"%a = load_lanes @row[0], 1:i32x4", "the mask must be u1"},
      {"atomic.bit_or @row[0], 1.0", "cannot combine"},
      {"atomic.sub @row[0], 1.0", "cannot combine"},
      {"if 1 {}", "expected (u1)"},
      {"%a = if true { yield 1 } else { yield 1.0 }", "yields the wrong types"},
      {"for %i in 0 to 3:i64 {}", "the bounds must be signed integers of one type"},
      {"%a = for %i in 0 to 3 with %b = 0 {}", "yields the wrong types"},
      {"exit true", "must stand directly in"},
      {"while { if true { exit true } }", "must stand directly in"},
      {"parallel %i in 0 to 3 { exit true }", "must stand directly in"},
      {"while { exit true, 1 }", "expected (u1) -> ()"},
      {"if true { parallel %i in 0 to 3 {} }", "top level"},
      {"%a = extract 0:i32x4 #4", "no such lane"},
      {"%a = shuffle 0:i32x2, 0:i32x2 [0, 4]", "no such lane"},
  };
  for (const auto& [body, message] : cases) {
    const std::string text = "function f slots=1 {\n@row = local f32[4]\n@grid = local f32[4, 4]\n" + body + "\n}";
    EXPECT_THAT(complaint(from_text(text)), testing::HasSubstr(message)) << body;
  }
}

TEST(Verifier, RejectsAValueThatEscapesItsRegion) {
  Function function;
  Builder out(function);
  Value escaped;
  out.for_(out.integer(Scalar::i32, 0), out.integer(Scalar::i32, 4), [&](Value index) { escaped = index; });
  EXPECT_EQ(complaint(function), "");
  out.apply(Opcode::neg, {escaped});
  EXPECT_THAT(complaint(function), testing::HasSubstr("not visible"));
}

TEST(Verifier, RejectsAUseBeforeTheDefinition) {
  Function function = from_text("function f {\n%a = neg 1\n%b = neg %a\n}");
  std::swap(function.regions[0].ops[0], function.regions[0].ops[1]);
  EXPECT_THAT(complaint(function), testing::HasSubstr("not visible"));
}

}  // namespace
}  // namespace raddle::ir
