#include <gmock/gmock.h>

#include "codegen/compiler.h"
#include "ir/builder.h"
#include "support/fails_with.h"

namespace raddle::codegen {
namespace {

/// A kernel that stores each of its parameters in a local array.
passes::Lowered storing(std::uint32_t parameters, std::int64_t local_scalars) {
  ir::Function function{.name = "large", .slot_count = parameters};
  ir::Builder out(function);
  const ir::MemoryId local = out.add_memory(ir::Space::local, Scalar::i32, local_scalars);
  for (std::uint32_t slot = 0; slot < parameters; ++slot) {
    const ir::Value value = out.param(Scalar::i32, slot);
    out.store(local, {&value, 1}, value);
  }
  return {.tasks = {{function}}, .frame_slot = parameters};
}

using test::fails_with;

TEST(Limits, LocalArraysMustFitAThread) {
  EXPECT_THAT([] { return make_cpu_compiler("", 1, true)->compile(storing(1, 1 << 21)); },
              fails_with("the local arrays of kernel 'large' need more than"));
  EXPECT_THAT([] { return make_cuda_compiler(90, true)->compile(storing(1, 1 << 17)); },
              fails_with("the local arrays of kernel 'large' need more than"));
}

TEST(Limits, CudaPassesFourKilobytesOfArguments) {
  EXPECT_EQ(make_cuda_compiler(90, true)->compile(storing(512, 1)).tasks.at(0).parameter_slots.size(), 512U);
  EXPECT_THAT([] { return make_cuda_compiler(90, true)->compile(storing(513, 1)); }, fails_with("uses 513 arguments"));
}

TEST(Limits, AGpuNewerThanLlvmGetsOlderPtxAndAVeryOldOneIsRefused) {
  EXPECT_THAT(make_cuda_compiler(99, true)->assembly(storing(1, 1)).at(0), testing::HasSubstr(".target sm_90"));
  EXPECT_THAT([] { return make_cuda_compiler(52, true); }, fails_with("the GPU is too old"));
}

}  // namespace
}  // namespace raddle::codegen
