#include <fmt/core.h>

#include <algorithm>

#include "codegen/compiler.h"
#include "fuzz/random_kernel.h"
#include "fuzz/shrink.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "support/back_ends.h"
#include "support/spirv_val.h"
#include "support/subnormals.h"

namespace raddle::fuzz {
namespace {

std::string first_difference(const Contents& found, const Contents& expected) {
  for (std::size_t part = 0; part < expected.size(); ++part) {
    const auto [left, right] = std::ranges::mismatch(found[part], expected[part]);
    if (right == expected[part].end()) continue;
    return fmt::format("scalar {} of {} is {:#x}, not {:#x}", right - expected[part].begin(),
                       part + 1 == expected.size() ? "the results" : fmt::format("allocation {}", part), *left, *right);
  }
  return "";
}

ir::Function essence(const ir::Function& traced, const Cuts& cuts) {
  return passes::remove_dead_code(passes::promote_locals_in_place(with_cuts(traced, cuts)));
}

RandomKernel cut_kernel(const Device& device, std::uint64_t seed, const Cuts& cuts) {
  return {device, seed, Flavour::exact,
          [&](const ir::Function& traced) { return cuts.empty() ? traced : with_cuts(traced, cuts); }};
}

bool essence_meets_subnormal(const Device& interpreter, std::uint64_t seed, const Cuts& cuts) {
  const RandomKernel kernel(interpreter, seed, Flavour::exact,
                            [&](const ir::Function& traced) { return essence(traced, cuts); });
  return test::meets_subnormal([&] { std::ignore = kernel.run([](Scalar /*type*/, Bits bits) { return bits; }); });
}

/// No fault, but a line in the log, so that a sweep can count the kernels that it could not check.
std::string excuse(std::uint64_t seed) {
  fmt::print("seed {} depends on subnormals\n", seed);
  return "";
}

Contents run_flushing(const RandomKernel& kernel) {
  const test::FlushingSubnormals flushing;
  return kernel.run();
}

/// A device that does not promise to keep subnormals may take them for zero, in some ops and not in others.
class Fuzz : public test::BackEndTest {
 protected:
  static bool may_flush() { return !test::keeps_subnormals(exact_device().capabilities()); }

  static std::string difference(std::uint64_t seed, const Cuts& cuts = {}) {
    const DeviceOptions options{.fast_math = false, .random_seed = seed, .threads = 1 + static_cast<int>(seed % 3)};
    const auto on = [&](const Device& device) { return cut_kernel(device, seed, cuts); };
    const auto interpreted = [&] { return on(Device(Arch::interpreter, options)); };
    const auto compiled = [&] { return on(GetParam().open(options)); };
    const Contents expected = interpreted().run();
    std::string found = first_difference(compiled().run(), expected);
    if (found.empty() || !may_flush()) return found;
    if (run_flushing(interpreted()) != expected) return cuts.empty() ? excuse(seed) : "";
    return first_difference(compiled().run(with_subnormals_as_zero), interpreted().run(with_subnormals_as_zero));
  }
};

TEST_P(Fuzz, AgreesWithTheInterpreter) {
  for_each_seed(GetParam().arch == Arch::vulkan ? 60 : 150, [&](std::uint64_t seed) -> std::string {
    if (difference(seed).empty()) return "";
    // Cuts go by the numbers of ops, which `fast_math` changes.
    const Device interpreter(Arch::interpreter, {.fast_math = false, .random_seed = seed});
    const ir::Function traced = RandomKernel(interpreter, seed).traced();
    const Cuts cuts = shrink(traced, [&](const Cuts& tried) { return !difference(seed, tried).empty(); });
    // To flush in some ops alone can give an answer that flushing in all or in none does not.
    if (may_flush() && essence_meets_subnormal(interpreter, seed, cuts)) return excuse(seed);
    return fmt::format("{}, once shrunk to\n{}", difference(seed, cuts), ir::to_text(essence(traced, cuts)));
  });
}

// Each was once compiled wrongly by NVIDIA's Vulkan driver, in a way that takes a whole kernel to show.
TEST_P(Fuzz, AgreesWhereADriverErred) {
  for (const std::uint64_t seed : {600024, 603203, 727021, 1092539}) EXPECT_EQ(difference(seed), "") << seed;
}

RADDLE_TEST_ON(Fuzz, test::compiling_back_ends());

TEST(RandomKernels, CompileForAGpuUnderFastMath) {
  const Device device(Arch::interpreter, {.verify_ir = true});
  for_each_seed(40, [&](std::uint64_t seed) {
    const RandomKernel kernel(device, seed);
    return kernel.program().ptx(kernel.arguments(), 90).empty() ? "no tasks" : "";
  });
}

TEST(RandomKernels, MakeValidSpirvForAnyDevice) {
  const Device interpreter(Arch::interpreter);
  for_each_seed(40, [&](std::uint64_t seed) {
    Dice dice(seed);
    Capabilities device{.subgroup_size = dice.pick({4, 8, 32, 64}),
                        .max_block_size = dice.pick({128, 1024}),
                        .shared_bytes = 16 << 10,
                        .argument_bytes = dice.pick({32, 128})};
    for (const Feature feature : all_features()) {
      if (feature != Feature::float64 && feature != Feature::int64_atomics && dice.one_in(2)) device.remove(feature);
    }
    ir::Function kernel = ir::from_text(RandomKernel(interpreter, seed).program().ir());
    kernel.fast_math = dice.one_in(2);
    for (ir::Memory& memory : kernel.memories) memory.alignment = dice.pick({0, 16});
    const auto compiler = codegen::make_spirv_compiler(device);
    const auto verify = [](std::string_view /*pass*/, const ir::Function& result) { ir::verify(result); };
    const runtime::CompiledKernel compiled = compiler->compile(passes::lower(kernel, compiler->target(), verify));
    const auto is_valid = [](const runtime::CompiledTask& task) -> bool { return test::is_valid_spirv(task.code); };
    return std::ranges::all_of(compiled.tasks, is_valid) ? "" : "invalid SPIR-V";
  });
}

bool stores(const ir::Function& kernel) { return std::ranges::count(kernel.ops, Opcode::store, &ir::Op::code) > 0; }

TEST(RandomKernels, ShrinkToLittleThatStillRuns) {
  const Device device(Arch::interpreter);
  const auto lines = [](const ir::Function& kernel) { return std::ranges::count(ir::to_text(kernel), '\n'); };
  std::int64_t before = 0;
  std::int64_t after = 0;
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const ir::Function traced = RandomKernel(device, seed).traced();
    const Cuts cuts = shrink(traced, [&](const Cuts& tried) {
      std::ignore = cut_kernel(device, seed, tried).run();
      return stores(essence(traced, tried));
    });
    EXPECT_TRUE(stores(essence(traced, cuts)));
    before += lines(essence(traced, {}));
    after += lines(essence(traced, cuts));
  }
  EXPECT_LT(3 * after, before);
}

// Or a real fault would often be excused.
TEST(RandomKernels, SeldomMeetSubnormalsOnceShrunk) {
  const Device device(Arch::interpreter, {.fast_math = false});
  int whole = 0;
  int shrunk = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const ir::Function traced = RandomKernel(device, seed).traced();
    const Cuts cuts = shrink(traced, [&](const Cuts& tried) { return stores(essence(traced, tried)); });
    whole += essence_meets_subnormal(device, seed, {}) ? 1 : 0;
    shrunk += essence_meets_subnormal(device, seed, cuts) ? 1 : 0;
  }
  EXPECT_GE(whole, 10);
  EXPECT_LE(shrunk, 2);
}

TEST(RandomKernels, OftenHaveLoopsToFuse) {
  const Device device(Arch::interpreter);
  const auto loops = [](const ir::Function& kernel) {
    return std::ranges::count(kernel.ops, Opcode::parallel, &ir::Op::code);
  };
  int fused = 0;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    ir::Function kernel = ir::from_text(RandomKernel(device, seed).program().ir());
    for (std::uint32_t group = 0; ir::Memory& memory : kernel.memories) {
      memory.alias_group = group++;
      memory.contiguous = true;
    }
    kernel = passes::remove_dead_code(passes::promote_locals(kernel));
    fused += loops(passes::fuse_loops(kernel)) < loops(kernel) ? 1 : 0;
  }
  EXPECT_GE(fused, 6);
}

TEST(RandomKernels, RoundTripAsTextAfterEveryPass) {
  const Device device(Arch::interpreter);
  for_each_seed(60, [&](std::uint64_t seed) {
    std::string fault;
    const auto round_trip = [&](std::string_view pass, const std::string& text) {
      const ir::Function parsed = ir::from_text(text);
      ir::verify(parsed);
      if (ir::to_text(parsed) != text) fault = fmt::format("the text changed after {}", pass);
    };
    const std::string traced = RandomKernel(device, seed).program().ir();
    round_trip("tracing", traced);
    passes::lower(ir::from_text(traced), {.workers = 2},
                  [&](std::string_view pass, const ir::Function& result) { round_trip(pass, ir::to_text(result)); });
    return fault;
  });
}

}  // namespace
}  // namespace raddle::fuzz
