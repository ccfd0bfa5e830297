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

// LLVM takes quadratic time to find that they cannot merge.
TEST(Limits, LlvmComparesOnlyAFewUnrelatedAddressesAtATime) {
  const auto is_cut = [](int loads, bool are_related) {
    ir::Function function{.name = "gathers", .slot_count = 1};
    ir::Builder out(function);
    const ir::MemoryId cells = out.add_memory(ir::Space::argument, Scalar::i32, 1000);
    const ir::Value first = out.pure(Opcode::thread_index, Scalar::i32);
    ir::Value last = first;
    for (int k = 0; k < loads; ++k)
      last = out.apply(Opcode::bit_xor, {last, out.load(cells, {are_related ? &first : &last, 1}, k)});
    out.store(cells, {&first, 1}, last);
    const std::string ptx = make_cuda_compiler(90, true)->assembly({.tasks = {{function}}, .frame_slot = 1}).at(0);
    return ptx.find("begin inline asm") != std::string::npos;
  };
  EXPECT_FALSE(is_cut(30, false));
  EXPECT_TRUE(is_cut(40, false));
  EXPECT_FALSE(is_cut(200, true));
}

TEST(Limits, AGpuNewerThanLlvmGetsOlderPtxAndAVeryOldOneIsRefused) {
  EXPECT_THAT(make_cuda_compiler(99, true)->assembly(storing(1, 1)).at(0), testing::HasSubstr(".target sm_90"));
  EXPECT_THAT([] { return make_cuda_compiler(52, true); }, fails_with("the GPU is too old"));
}

}  // namespace
}  // namespace raddle::codegen
