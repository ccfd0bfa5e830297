// Sorting, and the searches and sets that are built on it.
#include <fmt/core.h>

#include <bit>

#include "algorithms/scratch.h"
#include "raddle/algorithms/sort.h"
#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

void require_order(const Tensor& x) {
  if (x.type().is_complex) reject(fmt::format("{} numbers have no order", to_string(x.type())), ErrorKind::type);
}

/// The values, in the order that sorts the keys.
Tensor sorted_by(const Tensor& keys, const Tensor& values) {
  const auto routine = [](std::span<const View> inputs, const View& output) {
    algorithms::Scratch scratch(*output.device());
    const View spare = scratch.take(inputs[0].element_type(), output.cell_count()).slice(0, output.cell_count());
    spare.assign(inputs[0]);
    output.assign(inputs[1]);
    parallel_sort(spare, {&output, 1});
  };
  // The sort looks at bits, so -0 must become 0.
  const Tensor plain = keys.type() == Scalar::u1      ? astype(keys, Scalar::i32)
                       : is_float(keys.type().scalar) ? where(keys == 0, 0, keys)
                                                      : keys;
  return call(routine, values.type(), values.shape(), {plain, values});
}

/// The numbers of the elements, with each line of the last axis in order. Complex numbers go by their real parts first.
Tensor sorting_numbers(const Tensor& x) {
  Tensor numbers = iota(x.device(), x.shape(), number_type(x.size()));
  if (x.size() == 0) return numbers;
  numbers = x.type().is_complex ? sorted_by(imag(x), numbers) : sorted_by(x, numbers);
  if (x.type().is_complex) numbers = sorted_by(gather(real(x), numbers), numbers);
  return x.size() == x.shape().back() ? numbers : sorted_by(floor_divide(numbers, x.shape().back()), numbers);
}

/// The same for any axis and either direction. `finish` takes the lines that were sorted, and their numbers.
template <class Finish>
Tensor sort_along(const Tensor& x, int axis, bool descending, const Finish& finish) {
  require_order(x);
  // Reversing before and after keeps equal elements in their order.
  const auto turned = [&](const Tensor& y) { return descending ? flip(y, Axes{-1}) : y; };
  const Tensor lines = turned(moveaxis(x, {axis}, {-1}));
  return copy(moveaxis(turned(finish(lines, sorting_numbers(lines))), {-1}, {axis}));
}

/// The places where a mask with one axis holds.
Tensor places_of(const Tensor& mask) {
  const Scalar type = number_type(mask.size());
  if (mask.size() == 0) return full(mask.device(), {0}, 0, type);
  const Tensor through = cumulative_sum(mask, 0, false, type);
  const Tensor places = full(mask.device(), {static_cast<std::int64_t>(through[-1].item().real)}, 0, type);
  return derive(Node::Kind::scatter, Op::select, type, places.shape(),
                {places, where(mask, through - 1, -1), iota(mask.device(), mask.shape(), type)});
}

Tensor precedes(const Tensor& a, const Tensor& b) {
  const auto real_precedes = [](const Tensor& p, const Tensor& q) { return (p < q) | (isnan(q) & ~isnan(p)); };
  if (!a.type().is_complex) return real_precedes(a, b);
  return real_precedes(real(a), real(b)) | ((real(a) == real(b)) & real_precedes(imag(a), imag(b)));
}

/// A binary search, with a step of the graph for each bit.
Tensor count_before(const Tensor& sorted, const Tensor& values, bool counts_equals) {
  const std::int64_t length = sorted.size();
  Tensor count = full(sorted.device(), values.shape(), 0, Scalar::i64);
  for (auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<Bits>(length))); step > 0; step /= 2) {
    const Tensor further = count + step;
    const Tensor element = gather(sorted, minimum(further, length) - 1);
    const Tensor is_before = counts_equals ? ~precedes(values, element) : precedes(element, values);
    count = where(is_before & (further <= length), further, count);
  }
  return count;
}

}  // namespace

Tensor sort(const Tensor& x, int axis, bool descending) { return sort_along(x, axis, descending, gather); }

Tensor argsort(const Tensor& x, int axis, bool descending) {
  return sort_along(x, axis, descending, [&](const Tensor& lines, const Tensor& numbers) {
    const std::int64_t length = lines.shape().back();
    const Tensor places = astype(numbers % length, Scalar::i64);
    return descending ? (length - 1) - places : places;
  });
}

Tensor searchsorted(const Tensor& sorted, const Operand& values, bool from_right) {
  if (sorted.rank() != 1)
    reject(fmt::format("can search only along one axis, not shape {}", to_string(sorted.shape())));
  const Tensor* const tensor = values.tensor();
  const Type type = tensor != nullptr
                        ? result_type(sorted.type(), tensor->type())
                        : result_type(sorted.type(), values.number().kind, default_float(sorted.device()));
  const Tensor wanted = fitted(values, sorted, type, tensor != nullptr ? tensor->shape() : Sizes{});
  require_order(wanted);
  return count_before(astype(sorted, type), wanted, from_right);
}

Tensor isin(const Tensor& x, const Tensor& among) {
  if (among.size() == 0) return full(x.device(), x.shape(), false);
  const Type type = result_type(x.type(), among.type());
  const Tensor all = flat(astype(among, type));
  const Tensor sorted = gather(all, sorting_numbers(all));
  return gather(sorted, minimum(count_before(sorted, astype(x, type), false), sorted.size() - 1)) == x;
}

std::vector<Tensor> nonzero(const Tensor& x) {
  if (x.rank() == 0) reject("`nonzero` needs a tensor with an axis");
  const Tensor places = astype(places_of(flat(astype(x, Scalar::u1))), Scalar::i64);
  if (x.rank() == 1) return {places};
  const Sizes strides = row_major_strides(x.shape());
  std::vector<Tensor> indices;
  indices.reserve(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) indices.push_back(floor_divide(places, strides[axis]) % x.shape()[axis]);
  return indices;
}

Unique unique_all(const Tensor& x) {
  const Tensor numbers = sorting_numbers(flat(x));
  const Tensor sorted = gather(x, numbers);
  const auto wide = [](const Tensor& y) { return astype(y, Scalar::i64); };
  if (x.size() == 0) return {sorted, wide(numbers), reshape(wide(numbers), x.shape()), wide(numbers)};
  const Tensor is_first = pad(slice(sorted, 0, {1}) != slice(sorted, 0, {0, -1}), {{1, 0}}, true);
  const Tensor starts = places_of(is_first);
  const Tensor inverse = derive(Node::Kind::scatter, Op::cast, Scalar::i64, x.shape(),
                                {full(x.device(), x.shape(), 0), numbers, cumulative_sum(is_first, 0) - 1});
  return {gather(sorted, starts), wide(gather(numbers, starts)), inverse, diff(pad(wide(starts), {{0, 1}}, x.size()))};
}

}  // namespace raddle::tensor
