// The ops by which threads work together, from IR text straight to a Vulkan device.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstring>
#include <numeric>
#include <spirv/unified1/spirv.hpp11>

#include "driver/device_state.h"
#include "driver/view_state.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "passes/passes.h"
#include "support/back_ends.h"
#include "support/fails_with.h"
#include "support/spirv_val.h"

namespace raddle::test {
namespace {

using Numbers = std::vector<double>;

runtime::CompiledKernel compile(codegen::Compiler& compiler, const std::string& text, int block_size) {
  const ir::Function task = passes::legalise(ir::from_text(text), compiler.target());
  ir::verify(task);
  const runtime::LaunchShape one_block{
      .parallel = true, .block_size = block_size, .iterations = {{{runtime::Formula::Code::constant, block_size}}}};
  runtime::CompiledKernel kernel = compiler.compile({.tasks = {{task, one_block}}, .frame_slot = task.slot_count});
  EXPECT_TRUE(is_valid_spirv(kernel.tasks.at(0).code));
  return kernel;
}

/// Runs one block. Each argument has the slot of its own number. Returns what the last then holds.
Numbers run(const Device& device, const std::string& text, int block_size, const std::vector<Numbers>& arguments) {
  const std::vector<ir::Memory> memories = ir::from_text(text).memories;
  std::vector<View> views;
  std::vector<Bits> slots(arguments.size() + 1);
  std::vector<std::byte> bytes;
  for (std::size_t slot = 0; slot < arguments.size(); ++slot) {
    const Scalar type = memories[slot].scalar;
    bytes.resize(arguments[slot].size() * byte_size(type));
    for (std::size_t k = 0; k < arguments[slot].size(); ++k) {
      write_bits(type, bits_from_double(type, arguments[slot][k]), &bytes[k * byte_size(type)]);
    }
    views.push_back(View::allocate(device, {type}, std::array<std::int64_t, 1>{std::ssize(arguments[slot])}));
    views.back().copy_from(bytes.data());
    slots[slot] = views.back().state().address;
  }
  device.state().backend->load(compile(*device.state().compiler, text, block_size))->launch(slots);
  views.back().copy_to(bytes.data());
  const Scalar type = views.back().element_type().scalar;
  Numbers results;
  for (std::size_t at = 0; at < bytes.size(); at += byte_size(type)) {
    results.push_back(bits_to_double(type, read_bits(type, &bytes[at])));
  }
  return results;
}

Numbers tabulate(int count, const std::function<double(int)>& entry) {
  Numbers numbers(count);
  for (int k = 0; k < count; ++k) numbers[k] = entry(k);
  return numbers;
}

class Spirv : public BackEndTest {};

TEST_P(Spirv, ThreadsPassVectorsThroughSharedMemory) {
  for (const Scalar type : {Scalar::i8, Scalar::f16, Scalar::f32, Scalar::i64}) {
    constexpr int threads = 64;
    const int lanes = 16 / byte_size(type);
    const int size = threads * lanes;
    const std::string text = fmt::format(R"(function reverse {{
      @in = argument {0}[{1}] slot=0 align=16
      @out = argument {0}[{1}] slot=1 group=1 align=16
      @padding = shared u8[3]
      @staged = shared {0}[{1}]
      store @padding[1], 1:u8
      %thread = thread_index
      %own = mul %thread, {2}
      %vector = load_lanes @in[%own], 1:u1x{2}
      store_lanes @staged[%own], %vector, 1:u1x{2}
      barrier #0
      %other = sub {3}, %own
      %swapped = load_lanes @staged[%other], 1:u1x{2}
      store_lanes @out[%own], %swapped, 1:u1x{2}
      %last = load @staged[%other]+1
      store @out[%own], %last
    }})",
                                         name(type), size, lanes, size - lanes);
    const Numbers values = tabulate(size, [](int k) { return (k % 251) - 125; });
    const auto source = [&](int k) { return values[size - lanes - (k / lanes * lanes) + std::max(k % lanes, 1)]; };
    EXPECT_EQ(run(exact_device(), text, threads, {values, Numbers(size)}), tabulate(size, source)) << name(type);
  }
}

TEST_P(Spirv, LanesShuffleAndVote) {
  const Device device = exact_device();
  const int lanes = device.capabilities().subgroup_size;
  for (const Scalar type : {Scalar::i8, Scalar::f16, Scalar::f64}) {
    const std::string text = fmt::format(R"(function exchange {{
      @in = argument {0}[128] slot=0
      @out = argument f64[384] slot=1 group=1
      %thread = thread_index
      %own = load @in[%thread]
      %next = add %thread, 1
      %lane = rem %next, {1}
      %rotated = subgroup_shuffle %own, %lane
      %paired = subgroup_xor %own #2
      %is_first = eq %lane, 1
      %votes = subgroup_ballot %is_first
      subgroup_wait
      fence #2
      %a:f64 = convert %rotated
      %b:f64 = convert %paired
      %c:f64 = convert %votes
      store @out[%thread], %a
      store @out[%thread]+128, %b
      store @out[%thread]+256, %c
    }})",
                                         name(type), lanes);
    const auto wanted = [&](int k) {
      return k < 128 ? -((k / lanes * lanes) + ((k + 1) % lanes)) : k < 256 ? -((k - 128) ^ 2) : 1;
    };
    EXPECT_EQ(run(device, text, 128, {tabulate(128, std::negate()), Numbers(384)}), tabulate(384, wanted))
        << name(type);
  }
}

/// Three times the product of a row-major tile and a column-major one, plus 5.
std::string tile_product(const MatrixUnit& unit, Scalar sum, Scalar stored) {
  return fmt::format(R"(function product {{
    @a = argument {0}[4096] slot=0 align=16
    @b = argument {0}[4096] slot=1 group=1 align=16
    @out = argument {5}[4096] slot=2 group=2 align=16
    @staged = shared {0}[4096]
    for %k in 0 to 4096 {{
      %cell = load @b[%k]
      store @staged[%k], %cell
    }}
    barrier #0
    %left:left<{2}, {4}, {0}> = tile_load @a[0], 64, false
    %right:right<{4}, {3}, {0}> = tile_load @staged[0]+64, 64, true
    %five:{1} = convert 5
    %start:sum<{2}, {3}, {1}> = tile_fill %five
    %total = for %turn in 0 to 3 with %so_far = %start {{
      %more = tile_multiply %left, %right, %so_far
      yield %more
    }}
    tile_store @out[0], %total, 64, false
  }})",
                     name(unit.input), name(sum), unit.rows, unit.columns, unit.depth, name(stored));
}

TEST_P(Spirv, TilesMultiply) {
  const Device device = exact_device();
  if (device.capabilities().matrix_unit(Scalar::f16) == nullptr) GTEST_SKIP() << "the device has no matrix unit";
  using enum Scalar;
  for (const auto& [input, sum, stored] : {std::array{f16, f32, f32}, {f16, f32, f16}, {i8, i32, i32}}) {
    const MatrixUnit* unit = device.capabilities().matrix_unit(input);
    if (unit == nullptr) continue;
    const Numbers a = tabulate(4096, [](int k) { return (k % 7) - 3; });
    const Numbers b = tabulate(4096, [](int k) { return (k % 5) - 2; });
    const auto wanted = [&](int k) {
      const double* row = &a[k / 64 * 64];
      if (k / 64 >= unit->rows || k % 64 >= unit->columns) return 0.0;
      return 5 + (3 * std::inner_product(row, row + unit->depth, &b[((k % 64) + 1) * 64], 0.0));
    };
    const int subgroup = device.capabilities().subgroup_size;
    EXPECT_EQ(run(device, tile_product(*unit, sum, stored), subgroup, {a, b, Numbers(4096)}), tabulate(4096, wanted));
  }
}

INSTANTIATE_TEST_SUITE_P(, Spirv, testing::ValuesIn(vulkan_back_ends()), testing::PrintToStringParamName());

TEST(SpirvLimits, TilesOfOtherShapesAreValid) {
  const auto compiler = codegen::make_spirv_compiler({});
  compile(*compiler, tile_product({Scalar::f16, 16, 16, 16}, Scalar::f32, Scalar::f16), 32);
  compile(*compiler, tile_product({Scalar::i8, 16, 16, 32}, Scalar::i32, Scalar::i32), 32);
  EXPECT_THAT([&] { compile(*compiler, tile_product({Scalar::f16, 16, 16, 16}, Scalar::f32, Scalar::bf16), 32); },
              fails_with("Vulkan cannot convert a tile of f32 to bf16"));
}

TEST(SpirvLimits, MemoriesMustFit) {
  const auto compiler = codegen::make_spirv_compiler({.shared_bytes = 16 << 10});
  const auto storing = [&](const char* memory) {
    return compile(*compiler, fmt::format("function large {{\n @0 = {}\n store @0[0], 1\n}}", memory), 1);
  };
  storing("shared i32[4096]");
  EXPECT_THAT([&] { storing("shared i32[4097]"); },
              fails_with("need more than the 16384 bytes that this device gives"));
  EXPECT_THAT([&] { storing("local i32[200000]"); }, fails_with("the local arrays of kernel 'large' need more than"));
}

TEST(SpirvLimits, TilesCannotShareAnArrayWithPolyfilledAtomics) {
  const std::string text = R"(function mixed {
    @sums = shared f32[256]
    %old = atomic.max @sums[0], 1.0
    %tile:sum<16, 16, f32> = tile_load @sums[0], 16, false
  })";
  EXPECT_THAT([&] { compile(*codegen::make_spirv_compiler({}), text, 32); }, fails_with("cannot load or store tiles"));
}

int count_instructions(const std::string& module, spv::Op op) {
  constexpr std::size_t header_words = 5;
  std::vector<std::uint32_t> words(module.size() / sizeof(std::uint32_t));
  std::memcpy(words.data(), module.data(), module.size());
  int count = 0;
  for (std::size_t at = header_words; at < words.size(); at += words[at] >> spv::WordCountShift)
    count += static_cast<spv::Op>(words[at] & spv::OpCodeMask) == op ? 1 : 0;
  return count;
}

// NVIDIA's driver can misread one that was narrowed from its slot.
TEST(SpirvCompiler, AnArgumentOf32BitsIsLoadedAsThat) {
  const auto conversions = [](const char* value) {
    const std::string text = fmt::format("function f {{\n @0 = shared i32[1]\n {}\n store @0[0], %n\n}}", value);
    return count_instructions(compile(*codegen::make_spirv_compiler({}), text, 1).tasks[0].code, spv::Op::OpUConvert);
  };
  EXPECT_EQ(conversions("%n = bit_not $0:i32"), 0);
  EXPECT_EQ(conversions("%n:i32 = convert $0:i64"), 1);
}

TEST(SpirvCompiler, ItsIdentityCoversTheCapabilities) {
  Capabilities lacking;
  lacking.remove(Feature::int8);
  const std::string usual = codegen::make_spirv_compiler({})->identity();
  for (const Capabilities& other : {lacking, {.subgroup_size = 64}, {.matrix_units = {{Scalar::f16, 8, 8, 8}}}}) {
    EXPECT_NE(codegen::make_spirv_compiler(other)->identity(), usual);
  }
}

}  // namespace
}  // namespace raddle::test
