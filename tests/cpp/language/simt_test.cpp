// The Python suite goes through each collective. This checks the C++ forms, and reaches the simulated GPU.
#include <gmock/gmock.h>

#include <cstdlib>

#include "language.h"

namespace raddle::test {
namespace {

using Int = Value<int>;
using testing::Each;

TEST_P(Language, BlocksTransposeThroughSharedMemory) {
  const Device device = exact_device();
  const Field<int, 2> out(device, {32, 16});
  Kernel<void()>(device, [&] {
    simt::launch({2, 4}, {8, 8}, [&](const Value<ivec2>& block, const Value<ivec2>& thread) {
      const Array<int, 2> tile = simt::shared<int>({8, 9});
      const Value<ivec2> cell = block * 8 + thread;
      tile[thread] = cell.x() * 100 + cell.y();
      simt::barrier();
      out(block.y() * 8 + thread.x(), block.x() * 8 + thread.y()) = tile(thread.y(), thread.x());
    });
  })();
  for (int k = 0; const int cell : out.to_vector()) {
    ASSERT_EQ(cell, (k % 16 * 100) + (k / 16));
    ++k;
  }
}

TEST_P(Language, SubgroupsAndBlocksCombine) {
  const Device device = exact_device();
  constexpr int threads = 128;
  const Field<vec<int, 8>> out(device, {2L * threads});
  Kernel<void()>(device, [&] {
    simt::launch({2}, {threads}, [&](const Int& block, const Int& thread) {
      const simt::Group lanes = simt::subgroup();
      const auto cell = out[block * threads + thread];
      cell[0] = lanes.inclusive_scan(Int(1));
      cell[1] = lanes.reduce(thread, Opcode::max);
      cell[2] = lanes.shuffle_xor(thread, 1);
      if_(thread % 2 == 1, [&] { cell[3] = lanes.exclusive_scan(Int(1)); });
      cell[4] = cast<int>(popcount(simt::warp().ballot(thread % 4 == 0)));
      cell[5] = simt::block_scan(thread).exclusive;
      cell[6] = simt::block_count_if(thread < 5 + block);
      cell[7] = simt::block_reduce(simt::block_index() + simt::block_count(), Opcode::min);
    });
  })();
  const int size = device.capabilities().subgroup_size;
  for (int k = 0; const vec<int, 8>& cell : out.to_vector()) {
    const auto [block, t] = std::div(k++, threads);
    const int lane = t % size;
    const vec<int, 8> wanted{lane + 1, t - lane + size - 1, t ^ 1,     t % 2 * (lane / 2),
                             8,        t * (t - 1) / 2,     5 + block, block + 2};
    ASSERT_EQ(cell, wanted) << "thread " << t;
  }
}

TEST_P(Language, ScopedAtomicsCountInSharedAndDeviceMemory) {
  const Device device = exact_device();
  const Field<int> total(device, {1});
  Kernel<void()>(device, [&] {
    simt::launch({5}, {64}, [&](const Int& /*block*/, const Int& thread) {
      const Array<int> count = simt::shared<int>({1});
      if_(thread == 0, [&] { simt::atomic_store(count[0], 0, Scope::block, simt::Order::relaxed); });
      simt::barrier();
      simt::atomic(Opcode::add, count[0], thread, Scope::block, simt::Order::relaxed);
      simt::barrier();
      if_(thread == 0, [&] {
        const Int ours = simt::atomic_load(count[0], Scope::block, simt::Order::acquire);
        simt::atomic(Opcode::add, total[0], ours, Scope::device, simt::Order::release);
      });
    });
  })();
  EXPECT_EQ(total.get({0}), 5 * 63 * 32);
}

TEST_P(Language, VectorsOfBytesAreLoadedAndMultipliedWithoutLoss) {
  const Device device = exact_device();
  const Field<std::int8_t> a = filled<std::int8_t>(device, 64, -100);
  const Field<std::uint8_t> b = filled<std::uint8_t>(device, 64, 200);
  const Field<int> out(device, {8});
  Kernel<void()>(device, [&] {
    parallel_for(4, [&](const Int& i) {
      const Int dot = simt::widening_dot(simt::load<16>(a, i * 16), simt::load<16>(b, i * 16));
      simt::store(out, i * 2, dot * ivec2{1, 1});
    });
  })();
  EXPECT_THAT(out.to_vector(), Each(-320000));
}

/// Squares a matrix of 16 by 16, by way of shared memory.
void square(const Array<half, 2>& from, const Array<float, 2>& to) {
  simt::launch({1}, {simt::properties().subgroup_size}, [&](const Int& /*block*/, const Int& /*thread*/) {
    const Array<half, 2> near = simt::shared<half>({16, 24});
    simt::copy_async(near, from);
    simt::commit_copies();
    simt::wait_for_copies();
    simt::barrier();
    const simt::MatrixProduct<half> product(16, 16, 16);
    const simt::CooperativeMatrix left = product.left();
    const simt::CooperativeMatrix right = product.right();
    const simt::CooperativeMatrix sum = product.sum();
    left.load(near, 0, 0);
    right.load(near, 0, 0);
    sum.fill(0.5F);
    sum.add_product(left, right);
    sum.store(to, 0, 0);
  });
}

TEST_P(Language, ACooperativeMatrixIsSquared) {
  const Device device = exact_device();
  const Field<half, 2> a(device, {16, 16});
  const Field<float, 2> out(device, {16, 16});
  Kernel<void()>(device, [&] { parallel_for(256, [&](const Int& k) { a(k / 16, k % 16) = cast<half>(k % 7); }); })();
  Kernel(device, square)(a, out);
  for (int k = 0; const float cell : out.to_vector()) {
    const auto [i, j] = std::div(k++, 16);
    int wanted = 0;
    for (int m = 0; m < 16; ++m) wanted += ((i * 16) + m) % 7 * (((m * 16) + j) % 7);
    ASSERT_EQ(cell, wanted + 0.5);
  }
}

}  // namespace
}  // namespace raddle::test
