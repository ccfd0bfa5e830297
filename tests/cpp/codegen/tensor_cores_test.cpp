// What only a GPU can run is at least assembled here.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "codegen/compiler.h"
#include "ir/text.h"
#include "support/ptxas.h"

namespace raddle::codegen {
namespace {

using testing::HasSubstr;

/// Squares a tile that it copies to shared memory, where its rows are that far apart.
std::string ptx_of_product(int stride) {
  const ir::Function kernel = ir::from_text(fmt::format(R"(
    function square {{
      @far = argument f16[256] slot=0 align=16
      @near = shared f16[{1}] group=1 align=16
      @sums = shared f32[256] group=2 align=16
      parallel %b in 0 to 1, %t in 0 to 32 block_size=32 cooperative=1 {{
        %i = mul %t, 8
        %next = add %i, 1
        begin_copy
        %u = load @far[%i]
        %v = load @far[%next]
        store @near[%i], %u
        store @near[%next], %v
        end_copy
        wait_for_copies #0
        barrier #0
        %left:left<16, 16, f16> = tile_load @near[0], {0}, false
        %right:right<16, 16, f16> = tile_load @near[0], {0}, false
        %zero:sum<16, 16, f32> = tile_fill 0.0
        %sum = tile_multiply %left, %right, %zero
        tile_store @sums[0], %sum, 16, false
        %first = load @sums[%t]
        %half:f16 = convert %first
        store @far[%t], %half
      }}
    }})",
                                                        stride, 16 * stride));
  const auto compiler = make_cuda_compiler(90, true);
  return compiler->assembly(passes::lower(kernel, compiler->target())).at(0);
}

TEST(TensorCores, TilesAndCopiesUseTheirInstructions) {
  const std::string ptx = ptx_of_product(64);
  for (const char* instruction : {"cp.async.ca", "cp.async.wait_group", "ldmatrix", ".trans", "mma.sync"}) {
    EXPECT_THAT(ptx, HasSubstr(instruction));
  }
  if (test::has_ptxas()) {
    EXPECT_TRUE(test::assembles(ptx));
  }
}

TEST(TensorCores, RowsAreSwizzledUnlessTheyArePadded) {
  EXPECT_THAT(ptx_of_product(64), HasSubstr("xor.b"));
  EXPECT_THAT(ptx_of_product(72), testing::Not(HasSubstr("xor.b")));
}

}  // namespace
}  // namespace raddle::codegen
