#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ir/text.h"
#include "ir/verifier.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

/// How many of `count` arrays keep storage of their own, if each is used in turn by `use`, in which `{0}` is its number
/// and `{1}` the next.
std::ptrdiff_t arrays_left(int count, const std::string& use, const std::string& around = "{}",
                           const std::string& space = "local") {
  std::string memories = "@out = argument i32[100] slot=0\n";
  std::string body;
  for (int k = 0; k < count; ++k) {
    memories += fmt::format("@a{} = {} i32[100]\n", k, space);
    body += fmt::format(fmt::runtime(use), k, (k + 1) % count);
  }
  const ir::Function promoted = promote_locals(ir::from_text(fmt::format(
      "function f {{\n{}parallel %i in 0 to 100 {{\n{}}}\n}}", memories, fmt::format(fmt::runtime(around), body))));
  ir::verify(promoted);
  return std::ssize(promoted.memories) - 1;
}

constexpr const char* briefly = "store @a{0}[%i], 1\n%v{0} = load @a{0}[%i]\nstore @out[%i], %v{0}\n";

TEST(LocalStorage, IsSharedOnlyAmongManyArrays) {
  EXPECT_EQ(arrays_left(20, briefly), 1);
  EXPECT_EQ(arrays_left(5, briefly), 5);
}

TEST(LocalStorage, IsNotSharedWhileBothArraysLive) {
  // The first lives throughout, and each of the others overlaps the next.
  EXPECT_EQ(arrays_left(20, "store @a{1}[%i], 1\n%v{0} = load @a{0}[%i]\nstore @out[%i], %v{0}\n"), 3);
}

TEST(LocalStorage, IsNotSharedWithinALoop) { EXPECT_EQ(arrays_left(20, briefly, "for %k in 0 to 9 {{\n{}}}\n"), 20); }

TEST(LocalStorage, IsNotSharedIfOtherIterationsSeeIt) { EXPECT_EQ(arrays_left(20, briefly, "{}", "frame"), 20); }

}  // namespace
}  // namespace raddle::passes
