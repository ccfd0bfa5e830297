#include "codegen/bench.h"

#include <cmath>
#include <limits>

#include "driver/device_state.h"
#include "driver/view_state.h"
#include "ir/verifier.h"
#include "passes/passes.h"
#include "support/back_ends.h"
#include "support/ptxas.h"
#include "support/subnormals.h"

namespace raddle::test {

std::vector<Emitter> scalar_emitters() {
  return {{"host"},
          {"cuda", Arch::cuda},
          {"ptxas", Arch::cpu, "", 1, true},
          {"vulkan", Arch::vulkan},
          {"vulkan_polyfills", Arch::vulkan, "", 1, false, replaceable_features()}};
}

std::vector<Emitter> vector_emitters() {
  return {{"host", Arch::cpu, "", 16}, {"haswell", Arch::cpu, "haswell", 16}, {"sse2", Arch::cpu, "x86-64", 4}};
}

std::vector<Emitter> lane_moving_emitters() {
  std::vector<Emitter> emitters = vector_emitters();
  emitters.push_back({"vulkan", Arch::vulkan, "", 8});
  emitters.push_back({"vulkan_polyfills", Arch::vulkan, "", 4, false, replaceable_features()});
  return emitters;
}

std::vector<Bits> awkward_values(Scalar type) {
  if (type == Scalar::u1) return {0, 1};
  std::vector<Bits> values;
  if (is_integer(type)) {
    const std::uint64_t top = std::uint64_t{1} << (bit_width(type) - 1);
    for (const std::uint64_t magnitude : {0UL, 1UL, 2UL, 7UL, 33UL, 100UL, top - 1, top, (top / 3) + 1, 0x1001001UL}) {
      values.push_back(bits_from_integer(type, static_cast<std::int64_t>(magnitude)));
      values.push_back(bits_from_integer(type, static_cast<std::int64_t>(-magnitude)));
    }
    return values;
  }
  const double infinity = std::numeric_limits<double>::infinity();
  // The third rounds differently to f16 directly and through f32.
  for (const double magnitude : {0.0, 0.5, 1 + 0x1p-11 + 0x1p-30, 1.0, 2.5, 3.7, 128.0, 255.5, 65520.0, 0x1p30 + 0.25,
                                 0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1p-20, 0x1p-140, 3e38, infinity}) {
    values.push_back(bits_from_double(type, magnitude));
    values.push_back(bits_from_double(type, -magnitude));
  }
  values.push_back(bits_from_double(type, std::numeric_limits<double>::quiet_NaN()));
  return values;
}

void EmitterTest::SetUp() {
  const Emitter& emitter = GetParam();
  if (emitter.arch == Arch::vulkan) use_installed_vulkan();
  bool can_run = emitter.is_dry_run ? has_ptxas() : Device::is_available(emitter.arch);
#ifdef __x86_64__
  if (emitter.cpu_model == "haswell") can_run = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  if (!emitter.cpu_model.empty()) can_run = false;
#endif
  if (!can_run) GTEST_SKIP() << "this machine cannot run " << emitter.name;
}

Bench::Bench(Emitter emitter, std::size_t rows, bool fast_math)
    : emitter_(std::move(emitter)),
      device_(emitter_.arch, {.cpu_model = emitter_.cpu_model, .verify_ir = true, .without = emitter_.without}),
      rows_(rows),
      padded_rows_(runtime::round_up(rows, emitter_.lanes)),
      function_{.name = "bench", .fast_math = fast_math} {
  out.simplifies = false;
  out.open_region();
  const ir::Value gang = out.add_index(out.integer(Scalar::i32, 0), out.integer(Scalar::i32, padded_rows_));
  row = out.apply(Opcode::mul, gang, emitter_.lanes);
}

ir::MemoryId Bench::memory(Scalar type, const std::vector<Bits>& contents) {
  const std::array size{static_cast<std::int64_t>(padded_rows_)};
  std::vector<std::byte> bytes(padded_rows_ * byte_size(type));
  for (std::size_t i = 0; i < contents.size(); ++i) write_bits(type, contents[i], &bytes[i * byte_size(type)]);
  views_.push_back(View::allocate(device_, {type}, size));
  views_.back().copy_from(bytes.data());
  const std::uint32_t slot = function_.slot_count++;
  return out.add_memory({.space = ir::Space::argument,
                         .scalar = type,
                         .layout = Layout::row_major(size),
                         .slot = slot,
                         .alias_group = slot});
}

ir::Value Bench::load(ir::MemoryId memory) {
  return emitter_.lanes == 1 ? out.load(memory, {&row, 1})
                             : out.load_lanes(memory, out.boolean(true, emitter_.lanes), row);
}

ir::Value Bench::input(Scalar type, const std::vector<Bits>& column) { return load(memory(type, column)); }

void Bench::expect(std::string label, ir::Value value, Meaning meaning, Judge judge) {
  const ir::MemoryId column = memory(out.type(value).scalar, {});
  if (emitter_.lanes == 1) {
    out.store(column, {&row, 1}, value);
  } else {
    out.store_lanes(column, out.boolean(true, emitter_.lanes), row, value);
  }
  expectations_.push_back({std::move(label), column, std::move(meaning), std::move(judge)});
}

void Bench::run() {
  const ir::RegionId body = out.close_region();
  const std::array bounds{out.integer(Scalar::i32, 0), out.integer(Scalar::i32, padded_rows_ / emitter_.lanes)};
  out.emit(Opcode::for_, {}, bounds, {.regions = {body}});
  ir::verify(function_);
  const ir::Function task =
      emitter_.arch == Arch::vulkan ? passes::legalise(function_, device_.state().compiler->target()) : function_;
  ir::verify(task);
  const passes::Lowered lowered{.tasks = {{task}}, .frame_slot = function_.slot_count};
  if (emitter_.is_dry_run) {
    for (const int capability : {60, 90}) {
      EXPECT_TRUE(assembles(codegen::make_cuda_compiler(capability, true)->assembly(lowered).front()));
    }
    return;
  }
  std::vector<Bits> slots(views_.size() + 1);
  for (std::size_t slot = 0; slot < views_.size(); ++slot) slots[slot] = views_[slot].state().address;
  runtime::CompiledKernel compiled = device_.state().compiler->compile(lowered);
  device_.state().compiler->link(compiled);
  device_.state().backend->load(std::move(compiled))->launch(slots);
  for (const Expectation& expectation : expectations_) check(expectation);
}

void Bench::check(const Expectation& expectation) const {
  const Scalar type = function_[expectation.memory].scalar;
  std::vector<std::byte> bytes(padded_rows_ * byte_size(type));
  views_[expectation.memory.index].copy_to(bytes.data());
  const auto is_nan = [&](Bits bits) { return is_float(type) && std::isnan(bits_to_double(type, bits)); };
  const auto is_right = [&](std::size_t number, Bits actual) {
    const Bits wanted = expectation.meaning(number);
    return wanted == actual || (is_nan(wanted) && is_nan(actual)) ||
           (expectation.judge && expectation.judge(number, wanted, actual));
  };
  const bool may_flush =
      !keeps_subnormals(device_.capabilities()) || (function_.fast_math && emitter_.arch == Arch::vulkan);
  const auto is_right_when_flushed = [&](std::size_t number, Bits actual) {
    const FlushingSubnormals flushing;
    return is_right(number, actual);
  };
  for (std::size_t number = 0; number < rows_; ++number) {
    const Bits actual = read_bits(type, &bytes[number * byte_size(type)]);
    ASSERT_TRUE(is_right(number, actual) || (may_flush && is_right_when_flushed(number, actual)))
        << expectation.label << ", row " << number << ": wanted " << std::hex << expectation.meaning(number) << ", got "
        << actual;
  }
}

}  // namespace raddle::test
