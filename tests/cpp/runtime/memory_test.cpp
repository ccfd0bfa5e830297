#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include "raddle/core/error.h"
#include "raddle/driver/device.h"
#include "runtime/cpu/backend.h"
#include "runtime/cuda/backend.h"
#include "runtime/vulkan/backend.h"
#include "support/vulkan_tools.h"

namespace raddle::runtime {
namespace {

class Memory : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam().starts_with("vulkan")) {
      test::use_installed_vulkan();
      if (!Device::is_available(Arch::vulkan)) GTEST_SKIP() << "this machine has no Vulkan device";
      backend = vulkan::make_backend({.validate = GetParam() == "vulkan"});
      return;
    }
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

TEST_P(Memory, TransfersOfAnySizeAndAlignmentArrive) {
  std::vector<std::uint8_t> pattern(21 << 20);
  for (std::size_t i = 0; i < pattern.size(); ++i) pattern[i] = 1 + (i % 251);
  for (const std::size_t bytes : {1, 6, 4096, 4100, 3 << 20, 4 << 20, (20 << 20) + 3}) {
    for (const std::size_t offset : {1, 4}) {
      const auto first = backend->allocate(bytes + 8, 0);
      const auto second = backend->allocate(bytes + 8, 0);
      backend->upload(first->address() + offset, pattern.data(), bytes);
      backend->copy(second->address(), first->address(), bytes + 8);
      std::vector<std::uint8_t> expected(bytes + 8);
      std::copy_n(pattern.data(), bytes, &expected[offset]);
      std::vector<std::uint8_t> actual(bytes + 8, 0xff);
      backend->download(actual.data(), second->address(), actual.size());
      EXPECT_TRUE(actual == expected) << bytes << " bytes at " << offset;
    }
  }
}

TEST_P(Memory, BuffersKeepTheirContentsAsOthersComeAndGo) {
  std::mt19937 dice(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  std::vector<std::pair<std::unique_ptr<Buffer>, std::uint32_t>> live(24);
  for (std::uint32_t turn = 1; turn < 300; ++turn) {
    auto& [buffer, word] = live[dice() % live.size()];
    if (buffer) {
      EXPECT_EQ(words_at(buffer->address(), 1).front(), word);
      EXPECT_EQ(words_at(buffer->address() + buffer->size() - 4, 1).front(), word);
    }
    buffer = backend->allocate(4 + ((dice() % 9 * 4) << (dice() % 20)), 0);
    EXPECT_EQ(words_at(buffer->address(), 1).front(), 0U);
    backend->fill(buffer->address(), word = turn, buffer->size() / 4);
  }
}

TEST_P(Memory, WorkThatNobodyWaitsForStaysInOrder) {
  constexpr std::uint32_t count = 3000;
  const auto relay = backend->allocate(4, 0);
  const auto all = backend->allocate(std::size_t{4} * count, 0);
  std::vector<std::uint32_t> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  for (const std::uint32_t number : expected) {
    backend->upload(relay->address(), &number, 4);
    backend->copy(all->address() + (Address{4} * number), relay->address(), 4);
  }
  EXPECT_EQ(words_at(all->address(), count), expected);
}

INSTANTIATE_TEST_SUITE_P(, Memory, testing::Values("cpu", "cuda", "vulkan", "vulkan_unvalidated"),
                         [](const auto& info) { return info.param; });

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
