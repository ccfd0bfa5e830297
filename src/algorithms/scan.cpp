// Sum each chunk, scan those sums, then scan each chunk from the sum before it: two reads and a write for each cell.
#include "raddle/algorithms/scan.h"

#include <fmt/core.h>

#include "algorithms/library_kernel.h"

namespace raddle {
namespace {

using namespace algorithms;

constexpr std::int64_t chunk_size = 64;

/// The indices of a chunk, among `count` in all.
Range chunk(const Index& number, const lang::Expr& count) {
  return {number * chunk_size, min((number + 1) * chunk_size, Index(count))};
}

void sum_chunks(const Parameters& parameters) {
  const Cells& cells = parameters.arrays[0];
  const Cells& sums = parameters.arrays[1];
  parallel_for<std::int64_t>(sums.size(), [&](Index number) {
    const lang::Place sum = lang::declare(cells.zero());
    for_<std::int64_t>(chunk(number, parameters.numbers[0]),
                       [&](Index i) { sum.atomic(Opcode::add, cells[i].load()); });
    sums[number].store(sum.load());
  });
}

void scan_chunks(const Parameters& parameters) {
  const Cells& cells = parameters.arrays[0];
  const Cells& sums = parameters.arrays[1];
  parallel_for<std::int64_t>(sums.size(), [&](Index number) {
    const lang::Place sum = lang::declare(cells.zero());
    if_(number > 0, [&] { sum.store(sums[number - 1].load()); });
    for_<std::int64_t>(chunk(number, parameters.numbers[0]), [&](Index i) {
      sum.atomic(Opcode::add, cells[i].load());
      cells[i].store(sum.load());
    });
  });
}

}  // namespace

void prefix_sum(const View& cells, std::optional<std::int64_t> count) {
  const Device& device = device_of(cells);
  const std::int64_t length = length_of(cells, "the cells of a prefix sum");
  const std::int64_t used = count.value_or(length);
  if (used < 0 || used > length) reject(fmt::format("cannot sum the first {} of {} cells", used, length));
  if (cells.element_type().scalar == Scalar::u1) reject("a prefix sum needs numbers, not u1");
  if (used < 2) return;

  const View sums = allocate(device, cells.element_type(), (used + chunk_size - 1) / chunk_size);
  if (used > chunk_size) {
    launch("sum_chunks", {cells, sums}, {used}, sum_chunks);
    prefix_sum(sums);
  }
  launch("scan_chunks", {cells, sums}, {used}, scan_chunks);
}

}  // namespace raddle
