// What is particular to the Vulkan runtime. The suites that run on every back end cover the rest.
#include <gmock/gmock.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "raddle/core/error.h"
#include "raddle/driver/device.h"
#include "runtime/vulkan/context.h"
#include "support/fails_with.h"
#include "support/vulkan_tools.h"

namespace raddle::runtime::vulkan {
namespace {

using test::fails_with;

const std::vector<Adapter> machine{
    {"llvmpipe", VK_PHYSICAL_DEVICE_TYPE_CPU, VK_API_VERSION_1_3},
    {"Intel Arc", VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_API_VERSION_1_3},
    {"GeForce 780", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_API_VERSION_1_2, "it lacks vulkanMemoryModel"},
    {"GeForce 1080", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_API_VERSION_1_2},
    {"GeForce 4090", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_API_VERSION_1_3}};

TEST(VulkanChoice, TakesTheFastestThatMatches) {
  EXPECT_EQ(choose(machine, "").name, "GeForce 4090");
  EXPECT_EQ(choose(std::span(machine).first(3), "").name, "Intel Arc");
  EXPECT_EQ(choose(machine, "geforce").name, "GeForce 4090");
  EXPECT_EQ(choose(machine, "1080").name, "GeForce 1080");
  EXPECT_EQ(choose(machine, "0").name, "llvmpipe");
}

TEST(VulkanChoice, SaysWhyThereIsNone) {
  EXPECT_THAT([] { choose({}, ""); }, fails_with("there is no Vulkan device: no driver found one"));
  EXPECT_THAT([] { choose(machine, "9"); }, fails_with("matches '9'; the devices are 0: llvmpipe; 1: Intel Arc"));
  EXPECT_THAT([] { choose(machine, "2"); }, fails_with("'GeForce 780' cannot be used: it lacks vulkanMemoryModel"));
}

TEST(VulkanHazards, ForgetNothingWhenTheyOverflow) {
  Hazards hazards;
  for (Address start = 0; start < 1000; start += 2) hazards.note_read({start, start + 1});
  for (Address start = 0; start < 1000; start += 2) EXPECT_TRUE(hazards.forbid_writing({start, start + 1}));
  EXPECT_FALSE(hazards.forbid_reading({0, 1}));
}

class Vulkan : public testing::Test {
 protected:
  void SetUp() override {
    test::use_installed_vulkan();
    if (!Device::is_available(Arch::vulkan)) GTEST_SKIP() << "this machine has no Vulkan device";
    context = std::make_unique<Context>(Gpu::open(choose(Adapter::list(Instance::get(true)), "")), true);
  }

  /// Reads the buffers in some slots and writes those in others. It has no blocks to dispatch, so it needs no code.
  static LoadedTask task(std::vector<std::uint32_t> reads, std::vector<std::uint32_t> writes, bool joins = false) {
    LoadedTask task{{.shape = {.parallel = true, .concurrent = joins}}, nullptr, 0};
    task.read_slots = std::move(reads);
    task.written_slots = std::move(writes);
    return task;
  }

  std::size_t barriers_between(LoadedTask first, LoadedTask second) {
    const auto a = context->allocate(1000, 0);
    const auto b = context->allocate(1000, 0);
    const std::vector<Bits> slots{a->address(), b->address(), a->address() + 500, 1};
    std::vector<LoadedTask> tasks;
    tasks.push_back(std::move(first));
    tasks.push_back(std::move(second));
    CommandList list(context->gpu, context->heap, CommandList::Kind::recording);
    list.begin();
    list.launch(tasks, slots);
    return list.barrier_count();
  }

  std::unique_ptr<Context> context;
};

TEST_F(Vulkan, BarriersStandOnlyBetweenDependentTasks) {
  enum : std::uint8_t { a, b, part_of_a, unknown };
  EXPECT_EQ(barriers_between(task({}, {a}), task({}, {b})), 0U);
  EXPECT_EQ(barriers_between(task({a}, {}), task({a}, {b})), 0U);
  EXPECT_EQ(barriers_between(task({}, {a}), task({}, {a}, true)), 0U);
  EXPECT_EQ(barriers_between(task({}, {a}), task({a}, {})), 1U);
  EXPECT_EQ(barriers_between(task({a}, {}), task({}, {a})), 1U);
  EXPECT_EQ(barriers_between(task({}, {a}), task({}, {a})), 1U);
  EXPECT_EQ(barriers_between(task({}, {a}), task({part_of_a}, {})), 1U);
  EXPECT_EQ(barriers_between(task({}, {unknown}), task({b}, {})), 1U);
}

TEST_F(Vulkan, ATransferWaitsForLaunchesThatOnlyLaunchesHaveWaitedFor) {
  const auto a = context->allocate(4, 0);
  const auto b = context->allocate(4, 0);
  std::vector<LoadedTask> tasks;
  tasks.push_back(task({}, {0, 1}));
  tasks.push_back(task({1}, {}));
  CommandList list(context->gpu, context->heap, CommandList::Kind::recording);
  list.begin();
  list.launch(tasks, std::vector<Bits>{a->address(), b->address()});
  list.fill(context->heap.locate(a->address(), 4), 0, 1);
  EXPECT_EQ(list.barrier_count(), 2U);
}

TEST_F(Vulkan, FreedNeighboursJoinAndAreUsedAgain) {
  auto first = context->allocate(1 << 20, 0);
  auto second = context->allocate(1 << 20, 0);
  const auto third = context->allocate(1 << 20, 0);
  const Address start = first->address();
  first.reset();
  second.reset();
  EXPECT_EQ(context->allocate(2 << 20, 0)->address(), start);
}

TEST_F(Vulkan, OnlyItsOwnMemoryCanBeCopied) {
  const auto buffer = context->allocate(4, 0);
  EXPECT_THAT([&] { return context->heap.locate(buffer->address(), 4096); }, fails_with("the device itself allocated"));
  EXPECT_THAT([&] { return context->heap.locate(8, 4); }, fails_with("the device itself allocated"));
}

TEST_F(Vulkan, WorkRunsThoughNobodyWaitsForIt) {
  const auto block = Block::make(context->gpu, Block::Use::staging, 4);
  const std::atomic_ref word(*reinterpret_cast<std::uint32_t*>(block->mapped));
  for (const std::uint32_t value : {1, 2}) {
    word = 0;
    context->queue.add([&](CommandList& commands) { commands.fill({block.get()}, value, 1); });
    for (int turn = 0; turn < 6000 && word != value; ++turn) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    EXPECT_EQ(word, value);
    context->queue.finish();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // Long enough for the watcher to fall asleep.
  }
}

TEST_F(Vulkan, TheValidationLayersAreHeard) {
  if (std::getenv("VK_LAYER_PATH") == nullptr) GTEST_SKIP() << "they are not installed";  // NOLINT(*-mt-unsafe)
  const auto block = Block::make(context->gpu, Block::Use::device, 4);
  CommandList list(context->gpu, context->heap, CommandList::Kind::batch);
  list.begin();
  for (const std::uint32_t value : {1, 2}) context->gpu.vkCmdFillBuffer(list.handle(), block->buffer(), 0, 4, value);
  EXPECT_THAT([&] { context->queue.finish(); }, fails_with("WRITE_AFTER_WRITE"));
}

TEST_F(Vulkan, ALostDeviceIsAnErrorAndCanBeOpenedAgain) {
  const Gpu& lost = context->gpu;
  context->queue.finish();
  // NOLINTNEXTLINE(*-const-cast): it stands in for the driver.
  const_cast<Gpu&>(lost).vkQueueSubmit = [](VkQueue, std::uint32_t, const VkSubmitInfo*, VkFence) {
    return VK_ERROR_DEVICE_LOST;
  };
  auto buffer = context->allocate(4, 0);
  EXPECT_THAT([&] { context->queue.finish(); }, fails_with("the device was lost"));
  EXPECT_THAT([&] { return context->allocate(4, 0); }, fails_with("the device was lost"));
  buffer.reset();
  SetUp();
  EXPECT_NE(&context->gpu, &lost);
  buffer = context->allocate(4, 0);
  context->queue.finish();
}

}  // namespace
}  // namespace raddle::runtime::vulkan
