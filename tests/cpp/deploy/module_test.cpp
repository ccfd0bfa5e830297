// Saving from C++, and running from C++ and C. `tests/python/test_deploy.py` covers what kernels may do.
#include <gmock/gmock.h>

#include "raddle/deploy/c_api.h"
#include "raddle/raddle.h"

#ifdef __x86_64__
namespace raddle {
namespace {

using deploy::Operand;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Module, RunsAKernelWrittenInCppAfterItsDeviceIsGone) {
  std::string bytes;
  {
    const Device device(Arch::cpu);
    const Field<float> weights(device, {3});
    const Kernel weigh(device, [](Field<float> by, Array<float> x, Value<float> offset) {
      Var total = 0.F;
      parallel_for(x.size(), [&](Value<int> i) {
        x[i] = (x[i] * by[i]) + offset;
        total += x[i];
      });
      return Value<float>(total);
    });
    ModuleBuilder builder(device, {"x86-64-v2"});
    builder.add("weigh", weigh.instance(weights, weights, 0.F));
    weights.fill(2.F);
    bytes = builder.bytes();
  }
  const deploy::Kernel weigh = deploy::Module::from_bytes(bytes).kernel("weigh");
  std::vector<float> x{1, 2, 3};
  float total = 0;
  weigh(x, 1.F, total);
  EXPECT_THAT(x, ElementsAre(3, 5, 7));
  EXPECT_EQ(total, 15);
  weigh(Operand::of(&x[2], {2}, {-8}), 0.F, total);
  EXPECT_THAT(x, ElementsAre(6, 5, 14));
  EXPECT_THAT([&] { weigh(x, 1.0, total); }, testing::ThrowsMessage<Error>(HasSubstr("must hold f32, not f64")));
  EXPECT_THAT([&] { weigh(x, 1.F, std::as_const(total)); },
              testing::ThrowsMessage<Error>(HasSubstr("result 1 of kernel 'weigh' is read-only")));
}

TEST(Module, TellsCWhatWentWrong) {
  std::string printed;
  const raddle_options options{.target = "cpu",
                               .on_print = [](void* to, const char* text,
                                              size_t length) { static_cast<std::string*>(to)->append(text, length); },
                               .context = &printed};
  raddle_module* module = nullptr;
  EXPECT_EQ(raddle_open(".", &options, &module), RADDLE_BAD_ARGUMENT);
  EXPECT_STREQ(raddle_error(), "cannot load '.': Is a directory");
  EXPECT_EQ(raddle_open_bytes("text", 4, nullptr, &module), RADDLE_BAD_ARGUMENT);
  ASSERT_EQ(raddle_open("version1.raddle", &options, &module), RADDLE_OK) << raddle_error();

  std::array<std::int32_t, 2> cells{5, 0};
  const std::int64_t extent = 2;
  const std::int32_t limit = 2;
  const raddle_operand array{RADDLE_I32, cells.data(), RADDLE_WRITABLE, 1, &extent};
  const auto launch = [&](const raddle_operand& first) {
    const std::array operands{first, raddle_operand{RADDLE_I32, &limit}};
    return raddle_launch(module, "report", operands.data(), operands.size());
  };
  EXPECT_EQ(launch(array), RADDLE_CHECK_FAILED);
  EXPECT_THAT(raddle_error(), HasSubstr("at test_deploy.py:"));
  EXPECT_EQ(printed, "005 of [1.500000, 2.000000]\n");

  const std::int64_t negative = -1;
  const std::int64_t odd = 3;
  const std::int64_t huge = std::numeric_limits<std::int64_t>::min();
  const std::pair<raddle_operand, const char*> mistakes[] = {
      {{99, cells.data(), RADDLE_WRITABLE, 1, &extent}, "unknown scalar type"},
      {{RADDLE_I32, cells.data(), 8, 1, &extent}, "unknown flags"},
      {{RADDLE_I32, cells.data(), RADDLE_WRITABLE, 1}, "needs an extent"},
      {{RADDLE_I32, nullptr, RADDLE_WRITABLE, 1, &extent}, "has a null address"},
      {{RADDLE_I32, cells.data(), RADDLE_WRITABLE, 1, &negative}, "an extent of -1"},
      {{RADDLE_I32, cells.data(), RADDLE_WRITABLE, 1, &extent, &odd}, "must be aligned to 4 bytes"},
      {{RADDLE_I32, cells.data(), RADDLE_WRITABLE, 1, &extent, &huge}, "larger than any memory"},
      {{RADDLE_I32, cells.data(), RADDLE_WRITABLE | RADDLE_ON_GPU, 1, &extent}, "is in CUDA's memory"},
  };
  for (const auto& [operand, message] : mistakes) {
    EXPECT_EQ(launch(operand), RADDLE_BAD_ARGUMENT) << message;
    EXPECT_THAT(raddle_error(), HasSubstr(message));
  }
  EXPECT_EQ(raddle_launch(module, "report", &array, 1), RADDLE_BAD_ARGUMENT);
  EXPECT_EQ(raddle_launch(nullptr, "report", &array, 1), RADDLE_BAD_ARGUMENT);
  raddle_close(module);
}

}  // namespace
}  // namespace raddle
#endif
