#include <gmock/gmock.h>

#include <set>
#include <vector>

#include "raddle/core/error.h"
#include "runtime/cpu/backend.h"
#include "runtime/cuda/backend.h"

namespace raddle::runtime {
namespace {

class Memory : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda" && !cuda::is_available()) GTEST_SKIP() << "this machine has no GPU";
    backend = GetParam() == "cuda" ? cuda::make_backend() : cpu::make_backend(1);
  }

  std::vector<std::uint32_t> words_at(Address address, std::size_t count) {
    std::vector<std::uint32_t> words(count, 1);
    backend->download(words.data(), address, count * sizeof(std::uint32_t));
    return words;
  }

  std::unique_ptr<Backend> backend;
};

TEST_P(Memory, IsAlignedAndZeroedWithItsMarginsEvenWhenReused) {
  constexpr std::size_t margin = 8192;
  for (const std::size_t bytes : {4, 4, 100000, 100000, 3 << 20, 3 << 20}) {
    const auto buffer = backend->allocate(bytes, margin);
    EXPECT_EQ(buffer->address() % 64, 0U);
    EXPECT_THAT(words_at(buffer->address() - margin, (bytes + (2 * margin)) / 4), testing::Each(0));
    backend->fill(buffer->address(), 0xdeadbeef, bytes / 4);
  }
}

TEST_P(Memory, FillsAndUploadsTouchOnlyTheirOwnWords) {
  const auto buffer = backend->allocate(24, 0);
  const std::uint32_t word = 7;
  backend->fill(buffer->address() + 4, 0x01020304, 2);
  backend->fill(buffer->address() + 12, 0xabababab, 1);
  backend->upload(buffer->address() + 16, &word, sizeof word);
  EXPECT_THAT(words_at(buffer->address(), 6), testing::ElementsAre(0, 0x01020304, 0x01020304, 0xabababab, 7, 0));
}

TEST_P(Memory, RunningOutIsAnErrorThatLeavesTheDeviceUsable) {
  EXPECT_THAT([&] { return backend->allocate(std::size_t{1} << 56, 0); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("out of memory")));
  EXPECT_THAT(words_at(backend->allocate(4, 0)->address(), 1), testing::ElementsAre(0));
}

INSTANTIATE_TEST_SUITE_P(, Memory, testing::Values("cpu", "cuda"), [](const auto& info) { return info.param; });

TEST(CpuMemory, ArraysOfOneSizeStartInDifferentCacheSets) {
  const auto backend = cpu::make_backend(1);
  std::set<Address> offsets_in_page;
  for (int array = 0; array < 16; ++array) offsets_in_page.insert(backend->allocate(4 << 20, 0)->address() % 4096);
  EXPECT_EQ(offsets_in_page.size(), 16U);
}

TEST(CudaDriver, ItsAbsenceIsAnErrorThatSaysWhy) {
  if (cuda::is_available()) GTEST_SKIP() << "this machine has a GPU";
  EXPECT_THAT(cuda::make_backend, testing::ThrowsMessage<Error>(testing::HasSubstr("there is no CUDA device: ")));
}

}  // namespace
}  // namespace raddle::runtime
