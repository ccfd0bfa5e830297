// The reader, on files that are not as they were written. Nothing here runs their code.
#include <gmock/gmock.h>

#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

#include "deploy/format.h"
#include "deploy/object_file.h"
#include "raddle/deploy/module.h"
#include "support/ptxas.h"

namespace raddle::deploy {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::size_t header_bytes = 32;

const std::string& version1() {
  static const std::string bytes =
      (std::ostringstream() << std::ifstream("version1.raddle", std::ios::binary).rdbuf()).str();
  return bytes;
}

/// With the CPU's oldest level alone, and so small that it is quick to read.
Image small_image() {
  Image image = decode(version1());
  image.targets.resize(1);
  return image;
}

auto is_refused(const char* reason) { return ThrowsMessage<Error>(HasSubstr(reason)); }
auto loading(std::string bytes) {
  return [bytes = std::move(bytes)] { Module::from_bytes(bytes, {.threads = 1}); };
}

/// Overwrites a byte, or a whole aligned field of four or eight bytes with a number that is likely to matter.
void damage(std::string& bytes, std::size_t first, std::mt19937_64& random) {
  constexpr std::array<std::uint64_t, 8> numbers{0, 1, 2, 65, 1 << 20, 0x7fffffff, ~0ULL, 1ULL << 63};
  const std::size_t at = first + (random() % (bytes.size() - first - 8));
  if (random() % 2 == 0) {
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
  } else {
    const std::size_t size = random() % 2 == 0 ? 4 : 8;
    std::memcpy(&bytes[std::max(at / size * size, first)], &numbers[random() % numbers.size()], size);
  }
}

/// As the manual describes it, so that this also holds the checksum to the manual.
void mend_header(std::string& bytes) {
  std::uint32_t sum = ~0U;
  static const auto table = [] {
    std::array<std::uint32_t, 256> entries{};
    for (std::uint32_t byte = 0; byte < entries.size(); ++byte) {
      std::uint32_t& entry = entries[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) entry = (entry >> 1) ^ ((entry & 1) != 0 ? 0xedb88320 : 0);
    }
    return entries;
  }();
  for (const char byte : std::string_view(bytes).substr(header_bytes)) sum = (sum >> 8) ^ table[(sum ^ byte) & 0xff];
  const std::array<std::uint64_t, 2> words{bytes.size() - header_bytes, ~sum};
  std::memcpy(&bytes[16], words.data(), sizeof words);
}

TEST(ModuleFile, Version1IsReadWhole) {
  EXPECT_TRUE(encode(decode(version1())) == version1());
  std::string mended = version1();
  mend_header(mended);
  EXPECT_TRUE(mended == version1());
}

TEST(ModuleFile, HoldsPtxThatAssembles) {
  if (!test::has_ptxas()) GTEST_SKIP() << "there is no ptxas";
  const Image image = decode(version1());
  const auto cuda = std::ranges::find(image.targets, Image::Target::Kind::cuda, &Image::Target::kind);
  ASSERT_NE(cuda, image.targets.end());
  for (const Image::Variant& variant : cuda->variants.front()) EXPECT_TRUE(test::assembles(variant.code.tasks[0].code));
}

TEST(ModuleFile, ACutOrDamagedOneIsRefused) {
  const std::string whole = encode(small_image());
  for (std::size_t size = 0; size < whole.size(); size += size < 64 ? 1 : 997) {
    EXPECT_THAT(loading(whole.substr(0, size)), is_refused("is cut short")) << size;
  }
  for (std::size_t at = 0; at < whole.size(); at += at < 64 ? 1 : 997) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    EXPECT_THAT(loading(damaged), is_refused(at < 8    ? "not a Raddle module"
                                             : at < 24 ? "the module "
                                                       : "checksum"))
        << at;
  }
  EXPECT_THAT(loading(whole + '\n'), is_refused("is damaged"));
  EXPECT_THAT(loading("#!/bin/sh"), is_refused("not a Raddle module"));
}

#ifdef __x86_64__
TEST(ModuleFile, CodeForALaterProcessorIsRefusedOrPassedOver) {
  Image image = small_image();
  Image::Target later = image.targets[0];
  later.name = "x86-64-v5";
  later.level = 5;
  image.targets.push_back(later);
  EXPECT_EQ(Module::from_bytes(encode(image)).target(), "x86-64-v2");
  image.targets = {later};
  EXPECT_THAT(loading(encode(image)),
              is_refused("cannot run the module (x86-64-v5: this processor is only an x86-64-v"));
}
#endif

TEST(ModuleFile, DamagePastTheChecksumIsRefusedOrWithinRange) {
  Image image = decode(version1());
  image.targets = {image.targets.back()};
  for (std::vector<Image::Variant>& variants : image.targets[0].variants) {
    for (Image::Variant& variant : variants) {
      for (runtime::CompiledTask& task : variant.code.tasks) task.code.clear();
    }
  }
  const std::string whole = encode(image);
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int accepted = 0;
  constexpr int rounds = 2000;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = whole;
    damage(bytes, header_bytes, random);
    if (round % 16 == 0) bytes.resize(header_bytes + (random() % (bytes.size() - header_bytes)));
    mend_header(bytes);
    try {
      image = decode(bytes);
    } catch (const Error& error) {
      ASSERT_THAT(error.message(), HasSubstr("the module is malformed")) << round;
      continue;
    }
    ++accepted;
    ASSERT_TRUE(encode(image) == bytes) << round;
    for (std::size_t kernel = 0; kernel < image.kernels.size(); ++kernel) {
      const std::vector<Bits> slots(image.kernels[kernel].slot_count + 1, 1000);
      for (const runtime::CompiledTask& task : image.targets[0].variants[kernel].back().code.tasks) {
        ASSERT_GE(task.shape.block_count(slots, 8), 0) << round;
      }
    }
  }
  EXPECT_THAT(accepted, testing::AllOf(testing::Gt(0), testing::Lt(rounds)));
}

TEST(ModuleFile, DamagedObjectsAreRefusedOrMapped) {
  std::vector<runtime::CompiledTask> tasks;
  const Image image = small_image();
  for (const std::vector<Image::Variant>& variants : image.targets[0].variants) {
    std::ranges::copy(variants.front().code.tasks, std::back_inserter(tasks));
  }
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int refused = 0;
  for (int round = 0; round < 10000; ++round) {
    runtime::CompiledKernel kernel{{tasks[random() % tasks.size()]}};
    std::string& code = kernel.tasks[0].code;
    // The tables are at the end.
    damage(code, round % 4 == 0 ? 0 : code.size() - std::min<std::size_t>(code.size(), 800), random);
    try {
      link_objects(kernel);
    } catch (const Error& error) {
      ASSERT_THAT(error.message(), HasSubstr("the module's machine code")) << round;
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace raddle::deploy
