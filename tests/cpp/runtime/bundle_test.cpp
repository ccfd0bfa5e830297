#include "runtime/cuda/bundle.h"

#include <gmock/gmock.h>

#include "codegen/compiler.h"
#include "ir/text.h"
#include "support/ptxas.h"

namespace raddle::runtime::cuda {
namespace {

using testing::ElementsAre;

/// It reverses an array through that many scalars of shared memory.
CompiledTask task_sharing(int scalars) {
  const ir::Function kernel = ir::from_text(R"(
    function reverse {
      @far = argument f32[32] slot=0
      @near = shared f32[)" + std::to_string(scalars) +
                                            R"(] group=1
      parallel %b in 0 to 1, %t in 0 to 32 block_size=32 cooperative=1 {
        %mine = load @far[%t]
        store @near[%t], %mine
        barrier #0
        %other = sub 31, %t
        %theirs = load @near[%other]
        store @far[%t], %theirs
      }
    })");
  const auto compiler = codegen::make_cuda_compiler(90, true);
  passes::Target target = compiler->target();
  target.device.shared_bytes = 1 << 17;
  return compiler->compile(passes::lower(kernel, target)).tasks.at(0);
}

TEST(Bundle, GivesEachEntryItsOwnName) {
  const Bundle bundle = bundle_first(std::vector{task_sharing(32), task_sharing(64), task_sharing(32)});
  EXPECT_THAT(bundle.symbols, ElementsAre("raddle_task", "raddle_task_1", "raddle_task_2"));
  if (test::has_ptxas()) {
    EXPECT_TRUE(test::assembles(bundle.ptx));
  }
}

TEST(Bundle, LeavesAloneATaskThatDeclaresMore) {
  const CompiledTask plain = task_sharing(32);
  const CompiledTask with_dynamic_memory = task_sharing(20000);
  EXPECT_EQ(bundle_first(std::vector{plain, with_dynamic_memory, plain}).ptx, plain.code);
  EXPECT_EQ(bundle_first(std::vector{with_dynamic_memory, with_dynamic_memory}).ptx, with_dynamic_memory.code);
}

TEST(Bundle, IsOfBoundedSize) { EXPECT_EQ(bundle_first(std::vector(100, task_sharing(32))).symbols.size(), 16); }

}  // namespace
}  // namespace raddle::runtime::cuda
