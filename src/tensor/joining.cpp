#include <fmt/core.h>

#include "tensor/trail.h"

namespace raddle::tensor {
namespace {

[[noreturn]] void reject_pair(const Tensor& a, const Tensor& b, std::string_view verb) {
  reject(fmt::format("cannot {} shapes {} and {}", verb, to_string(a.shape()), to_string(b.shape())));
}

Sizes with_extent(Sizes shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

/// Repeats the axis as a whole, or else each element of it.
Tensor repeated(const Tensor& x, std::int64_t count, int axis, bool as_a_whole) {
  if (count < 0) reject(fmt::format("cannot repeat {} times", count));
  if (count == 1) return x;
  const int place = as_a_whole ? axis : axis + 1;
  const Tensor single = expand_dims(x, {place});
  return reshape(broadcast_to(single, with_extent(single.shape(), place, count)),
                 with_extent(x.shape(), axis, x.shape()[axis] * count));
}

}  // namespace

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) reject("there are no tensors to join");
  const Tensor& first = parts.front();
  axis = checked_axis(axis, first);
  Type type = first.type();
  std::int64_t length = 0;
  for (const Tensor& part : parts) {
    if (part.rank() != first.rank() || with_extent(part.shape(), axis, 0) != with_extent(first.shape(), axis, 0)) {
      reject_pair(first, part, "join");
    }
    type = result_type(type, part.type());
    length += part.shape()[axis];
  }
  const Tensor whole = full(first.device(), with_extent(first.shape(), axis, length), 0, type);
  // The gradient of each assignment would copy the whole.
  std::vector<Dependence> dependences;
  for (std::int64_t start = 0; const Tensor& part : parts) {
    const Slice range{start, start + part.shape()[axis]};
    start += part.shape()[axis];
    slice(whole, axis, range).assign(part);
    dependences.push_back(
        {part, [=](const Tensor& seed, const Tensor& /*whole*/) { return slice(seed, axis, range); }});
  }
  return custom_gradient(whole, std::move(dependences));
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  std::vector<Tensor> layers;
  layers.reserve(parts.size());
  for (const Tensor& part : parts) {
    if (part.shape() != parts.front().shape()) reject_pair(parts.front(), part, "stack");
    layers.push_back(expand_dims(part, {axis}));
  }
  return concat(layers, axis);
}

Tensor tile(const Tensor& x, Sizes repetitions) {
  Sizes shape = x.shape();
  const std::size_t rank = std::max(shape.size(), repetitions.size());
  shape.insert(shape.begin(), rank - shape.size(), 1);
  repetitions.insert(repetitions.begin(), rank - repetitions.size(), 1);
  Tensor result = reshape(x, shape);
  for (int axis = 0; axis < result.rank(); ++axis) result = repeated(result, repetitions[axis], axis, true);
  return copy(result);
}

Tensor repeat(const Tensor& x, std::int64_t count, int axis) {
  return copy(repeated(x, count, checked_axis(axis, x), false));
}

Tensor repeat(const Tensor& x, const Tensor& counts, int axis) {
  const std::int64_t extent = x.shape()[checked_axis(axis, x)];
  if (!is_integer(counts.type().scalar))
    reject("counts must be integers, not " + to_string(counts.type()), ErrorKind::type);
  const Tensor each = fitted(counts, x, Scalar::i64, {extent});
  const Tensor ends = cumulative_sum(each, 0);
  if (any((each | ends) < 0).item().real != 0) {
    const bool has_overflowed = all(each >= 0).item().real != 0;
    reject(has_overflowed ? "the counts add up to more than 2^52" : "cannot repeat a negative number of times");
  }
  const Tensor places = arange(x.device(), 0, sum(each).item());
  return take(x, searchsorted(ends, places, true), axis);
}

Tensor roll(const Tensor& x, std::int64_t shift, int axis) {
  axis = checked_axis(axis, x);
  const std::int64_t extent = x.shape()[axis];
  if (x.size() == 0) return copy(x);
  const std::int64_t start = (extent - (shift % extent)) % extent;
  return copy(slice(repeated(x, 2, axis, true), axis, {start, start + extent}));
}

}  // namespace raddle::tensor
