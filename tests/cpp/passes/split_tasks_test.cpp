#include <gmock/gmock.h>

#include "ir/text.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using testing::HasSubstr;

SplitKernel split(const std::string& body) {
  return split_tasks(ir::from_text(
      "function f {\n@a = argument i32[100] slot=0\n@n = argument i32[1] slot=1 group=1\n" + body + "\n}"));
}

TEST(SplitTasks, RecomputesWhatCannotHaveChangedInsteadOfRunningASerialTask) {
  const SplitKernel kernel = split(R"(
    %n = load @n[0]
    %end = add %n, $2:i32
    parallel %i in 0 to %end { store @a[%i], 1 }
    parallel %j in 0 to %end { store @a[%j], 2 })");
  ASSERT_EQ(kernel.tasks.size(), 2);
  EXPECT_EQ(kernel.frame_bytes, 0);
  EXPECT_THAT(ir::to_text(kernel.tasks[1]), HasSubstr("load"));
}

TEST(SplitTasks, PassesThroughTheFrameWhatALaterLoopOverwrites) {
  const SplitKernel kernel = split(R"(
    %first = load @a[0]
    parallel %i in 0 to 100 {
      %v = add %i, %first
      store @a[%i], %v
    })");
  ASSERT_EQ(kernel.tasks.size(), 2);
  EXPECT_EQ(kernel.frame_bytes, 4);
  EXPECT_THAT(ir::to_text(kernel.tasks[0]), HasSubstr("frame"));
  EXPECT_THAT(ir::to_text(kernel.tasks[1]), HasSubstr("frame"));
}

}  // namespace
}  // namespace raddle::passes
