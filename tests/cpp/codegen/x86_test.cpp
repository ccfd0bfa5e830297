// Instructions that LLVM would not choose by itself.
#include <gmock/gmock.h>

#include "codegen/compiler.h"
#include "ir/text.h"

namespace raddle::codegen {
namespace {

using testing::HasSubstr;

TEST(X86, LanesOfI32LeaveAVectorInPairs) {
#ifndef __x86_64__
  GTEST_SKIP() << "this build has no x86 target";
#endif
  const ir::Function kernel = ir::from_text(R"(
    function count {
      @keys = argument i32[65536] slot=0
      @bins = argument i32[256] slot=1 group=1
      parallel %i in 0 to 65536 {
        %key = load @keys[%i]
        %square = mul %key, %key
        %bin = bit_and %square, 255
        %old = atomic.add @bins[%bin], 1
      }
    })");
  const auto compiler = make_cpu_compiler("x86-64-v3", 1, true);
  const std::string code = compiler->assembly(passes::lower(kernel, compiler->target())).at(0);
  EXPECT_THAT(code, HasSubstr("vpextrq"));
  EXPECT_THAT(code, testing::Not(HasSubstr("vpextrd")));
}

}  // namespace
}  // namespace raddle::codegen
