// A merge sort from the bottom up. Each pass merges pairs of runs, and each iteration of a pass makes one short piece
// of the output: a binary search finds where in the two runs the piece starts. So even the last pass, which has only
// one pair, is as parallel as the first.
#include "raddle/algorithms/sort.h"

#include <fmt/core.h>

#include <algorithm>

#include "algorithms/library_kernel.h"

namespace raddle {
namespace {

using namespace algorithms;

constexpr std::int64_t longest_piece = 32;

Value<bool> precedes(const lang::Expr& a, const lang::Expr& b) {
  using enum Opcode;
  const Value<bool> is_less(lang::apply(lt, {a, b}));
  if (!is_float(a.scalar())) return is_less;
  return is_less | (Value<bool>(lang::apply(eq, {a, a})) & Value<bool>(lang::apply(ne, {b, b})));
}

/// The arrays are the sources, keys first, and then as many targets. The numbers are powers of two.
void merge_runs(const Parameters& parameters) {
  const std::size_t count = parameters.arrays.size() / 2;
  const Cells& keys = parameters.arrays[0];
  const Index run(parameters.numbers[0]);
  const Index piece(parameters.numbers[1]);
  const Index size = keys.size();
  const auto comes_first = [&](const Index& i, const Index& j) { return precedes(keys[i].load(), keys[j].load()); };

  parallel_for<std::int64_t>((size + piece - 1) / piece, [&](Index number) {
    const Index start = number * piece;
    const Index begin = start & (-2 * run);
    const Index middle = min(begin + run, size);
    const Index end = min(middle + run, size);
    // Wherever the piece starts in the two runs, those positions add up to this.
    const Index diagonal = start + middle;

    Var<std::int64_t> left = max(begin, diagonal - end);
    Var<std::int64_t> limit = min(start, middle);
    while_([&] { return left < limit; },
           [&] {
             const Index probe = (left + limit) >> 1;
             if_(comes_first(diagonal - probe - 1, probe), [&] { limit = probe; }, [&] { left = probe + 1; });
           });

    for_<std::int64_t>(Range(start, min(start + piece, size)), [&](Index to) {
      const Index right = to + middle - left;
      Var<bool> from_right = left == middle;
      if_((left < middle) & (right < end), [&] { from_right = comes_first(right, left); });
      const Index from = select(from_right, right, left);
      for (std::size_t k = 0; k < count; ++k) parameters.arrays[count + k][to].store(parameters.arrays[k][from].load());
      left += cast<std::int64_t>(!from_right);
    });
  });
}

}  // namespace

void parallel_sort(const View& keys, std::span<const View> values) {
  const Device& device = device_of(keys);
  const std::int64_t length = length_of(keys, "the keys of a sort");
  if (keys.element_type().shape.rank > 0) {
    reject(fmt::format("the keys of a sort must be scalars, not {}", to_string(keys.element_type())));
  }
  std::vector<View> arrays{keys};
  for (const View& cells : values) {
    if (length_of(cells, "the values of a sort") != length) {
      reject(fmt::format("a sort of {} keys needs as many values, not {}", length, cells.cell_count()));
    }
    arrays.push_back(cells);
  }
  const std::int64_t count = std::ssize(arrays);
  for (std::int64_t k = 0; k < count; ++k) arrays.push_back(allocate(device, arrays[k].element_type(), length));

  // A pass over one whole run just copies it back.
  bool is_in_scratch = false;
  for (std::int64_t run = 1; run < length || is_in_scratch; run *= 2) {
    launch("merge_runs", arrays, {run, std::min(2 * run, longest_piece)}, merge_runs);
    std::ranges::rotate(arrays, arrays.begin() + count);
    is_in_scratch = !is_in_scratch;
  }
}

}  // namespace raddle
