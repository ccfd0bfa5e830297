// A radix sort, from the lowest byte up.
#include "raddle/algorithms/sort.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "algorithms/radix_pass.h"
#include "algorithms/scan.h"
#include "driver/view_state.h"
#include "lang/notation.h"
#include "raddle/driver/no_derivative.h"
#include "runtime/interrupt.h"

namespace raddle {
namespace {

using namespace algorithms;
using namespace lang::notation;
using lang::Expr;

/// An unsigned number that is ordered as the key is. Both zeros are alike, and so are all NaNs, which come last.
Expr ordered_bits(const Expr& key) {
  const Scalar bits = as_unsigned(key.scalar());
  const Expr sign = lang::constant(bits, Bits{1} << (bit_width(bits) - 1));
  if (!is_float(key.scalar())) return lang::cast(key, bits) ^ (is_signed_integer(key.scalar()) ? sign : like(sign, 0));
  const Expr word = lang::bit_cast(key, bits);
  const Expr magnitude = word & ~sign;
  const Expr infinity = lang::constant(bits, bits_from_double(key.scalar(), HUGE_VAL));
  return where(magnitude > infinity, ~like(sign, 0), where(word >= sign, sign - magnitude, sign + magnitude));
}

/// Whether each cell of `part` is the same cell of `whole`, or a component of it.
bool is_part_of(const View& part, const View& whole) {
  const Layout& layout = whole.layout();
  const auto [scalar, shape] = whole.element_type();
  if (part.element_type().scalar != scalar || part.layout().axes[0].digits != layout.axes[0].digits) return false;
  for (std::int64_t component = 0; component < shape.size(); ++component) {
    const std::int64_t offset = layout.offset(std::array{layout.axes[0].origin, component});
    if (part.state().address == whole.state().address + (offset * byte_size(scalar))) return true;
  }
  return false;
}

/// A scalar that two arrays share moves with each, so it must be in the same cell of both.
void check_overlaps(std::span<const View> arrays) {
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    for (const View& earlier : arrays.first(k)) {
      if (is_part_of(earlier, arrays[k]) || is_part_of(arrays[k], earlier)) continue;
      reject_overlap(earlier, arrays[k], "different cells of the arrays of a sort");
    }
  }
}

/// The arrays are the counts, the sources and as many targets; the numbers are the length, the tiles and the shift.
void launch_stage(std::string_view name, const RadixPass& pass,
                  void (RadixPass::*stage)(const PassArguments&, const Expr&) const, const std::vector<View>& arrays,
                  const std::vector<Number>& numbers) {
  launch(name, arrays, numbers, [&](const Parameters& parameters) {
    const Cells& counts = parameters.arrays[0];
    const auto cells = std::span(parameters.arrays).subspan(1);
    const auto number = [&](int k) { return lang::cast(parameters.numbers[k], counts.element_type().scalar); };
    (pass.*stage)({number(0), number(2), counts, cells.first(cells.size() / 2), cells.last(cells.size() / 2)},
                  number(1));
  });
}

}  // namespace

Expr PassArguments::digit_of(const Expr& key) const {
  return lang::cast(ordered_bits(key) >> shift, Scalar::i32) & (digit_count - 1);
}

void parallel_sort(const View& keys, std::span<const View> values) {
  const Device& device = device_of(keys);
  const std::int64_t length = length_of(keys, "the keys of a sort");
  if (keys.element_type().shape.rank > 0) {
    reject(fmt::format("the keys of a sort must be scalars, not {}", to_string(keys.element_type())));
  }
  std::vector<View> cells{keys};
  for (const View& more : values) {
    if (length_of(more, "the values of a sort") != length) {
      reject(fmt::format("a sort of {} keys needs as many values, not {}", length, more.cell_count()));
    }
    cells.push_back(more);
  }
  for (const View& array : cells) {
    refuse_derivative(array, "a sort", "sort indices by a stop_grad copy of the keys, and gather in a kernel");
  }
  if (length < 2) return;
  check_overlaps(cells);

  const std::unique_ptr<RadixPass> pass =
      is_gpu(device) ? pass_by_blocks(device.capabilities(), cells) : pass_by_threads();
  const std::int64_t tiles = (length + pass->tile_size() - 1) / pass->tile_size();
  Scratch scratch(device);
  const View counts = scratch.take({needs_wide_indices(keys) ? Scalar::i64 : Scalar::i32, {}}, tiles * digit_count);
  std::vector<View> arrays{counts};
  arrays.insert(arrays.end(), cells.begin(), cells.end());
  for (const View& array : cells) arrays.push_back(scratch.take(array.element_type(), length));

  // Between passes, keys and values are only in the scratch.
  const InterruptScope shield(runtime::never_interrupted);
  // The cells end where they began, so keys of one byte are sorted by it twice.
  const int key_bits = 8 * byte_size(keys.element_type().scalar);
  for (int shift = 0; shift < std::max(key_bits, 2 * digit_bits); shift += digit_bits) {
    const std::vector<Number> numbers{length, tiles, std::int64_t{shift % key_bits}};
    launch_stage("count_digits", *pass, &RadixPass::count, arrays, numbers);
    scan_first(tiles * digit_count, counts, counts, Opcode::add, Scan::exclusive, scratch);
    launch_stage("move_by_digit", *pass, &RadixPass::move, arrays, numbers);
    std::rotate(arrays.begin() + 1, arrays.end() - std::ssize(cells), arrays.end());
  }
}

}  // namespace raddle
