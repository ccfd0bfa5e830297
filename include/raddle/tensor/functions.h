// Functions of tensors, with the names and meanings of Python's array API standard. A negative axis counts from the
// end. A mistake in a shape or a type throws at once.
#pragma once

#include <array>
#include <utility>

#include "raddle/tensor/tensor.h"

namespace raddle::tensor {

using Axes = std::vector<int>;

// Creation. A type that is left out follows from the numbers: i64, or the device's default float.

Tensor full(const Device& device, const Sizes& shape, const Number& value, std::optional<Type> type = {});
Tensor arange(const Device& device, const Number& start, const Number& stop, const Number& step = 1,
              std::optional<Type> type = {});
Tensor linspace(const Device& device, const Number& start, const Number& stop, std::int64_t count,
                bool has_endpoint = true, std::optional<Type> type = {});
Tensor eye(const Device& device, std::int64_t rows, std::int64_t columns, std::int64_t diagonal, Type type);
Tensor tril(const Tensor& x, std::int64_t diagonal = 0);
Tensor triu(const Tensor& x, std::int64_t diagonal = 0);
/// Uniform in [0, 1). The values depend only on the device's seed and on how many draws came before.
Tensor rand(const Device& device, const Sizes& shape, Type type = Scalar::f32);
Tensor randn(const Device& device, const Sizes& shape, Type type = Scalar::f32);
/// From `low` up to but not including `high`.
Tensor randint(const Device& device, const Sizes& shape, std::int64_t low, std::int64_t high, Type type = Scalar::i64);

// Element-wise functions, which broadcast.

#define RADDLE_TENSOR_UNARY(name, ...) Tensor name(const Tensor& x);
#define RADDLE_TENSOR_BINARY(name, ...) Tensor name(const Operand& a, const Operand& b);
#include "raddle/tensor/operations.def"

/// The tensor itself, if it has that type.
Tensor astype(const Tensor& x, Type type);
Tensor copy(const Tensor& x);
/// The tensor itself, if it is there. Otherwise it goes through the host, where no gradient can follow.
Tensor to_device(const Tensor& x, const Device& device);
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
Tensor make_complex(const Operand& real, const Operand& imaginary);
Tensor clip(const Tensor& x, const std::optional<Operand>& low, const std::optional<Operand>& high);
/// What `x += y` does with `x + y`: an assignment that refuses to broadcast `x`, or to lower the kind of number.
void update(const Tensor& x, const Tensor& result);

inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_invert(x); }
#define RADDLE_TENSOR_COMPARISON(symbol, name) \
  inline Tensor operator symbol(const Operand& a, const Operand& b) { return name(a, b); }
#define RADDLE_TENSOR_OPERATOR(symbol, name) \
  RADDLE_TENSOR_COMPARISON(symbol, name)     \
  inline void operator symbol## = (const Tensor& x, const Operand& y) { update(x, name(x, y)); }
RADDLE_TENSOR_OPERATOR(+, add)
RADDLE_TENSOR_OPERATOR(-, subtract)
RADDLE_TENSOR_OPERATOR(*, multiply)
RADDLE_TENSOR_OPERATOR(/, divide)
RADDLE_TENSOR_OPERATOR(%, remainder)
RADDLE_TENSOR_OPERATOR(&, bitwise_and)
RADDLE_TENSOR_OPERATOR(|, bitwise_or)
RADDLE_TENSOR_OPERATOR(^, bitwise_xor)
RADDLE_TENSOR_COMPARISON(==, equal)
RADDLE_TENSOR_COMPARISON(!=, not_equal)
RADDLE_TENSOR_COMPARISON(<, less)
RADDLE_TENSOR_COMPARISON(<=, less_equal)
RADDLE_TENSOR_COMPARISON(>, greater)
RADDLE_TENSOR_COMPARISON(>=, greater_equal)
#undef RADDLE_TENSOR_OPERATOR
#undef RADDLE_TENSOR_COMPARISON

// Views, which move no data. Assigning to one changes the original.

/// One extent may be -1.
Tensor reshape(const Tensor& x, Sizes shape);
Tensor permute_dims(const Tensor& x, const Axes& axes);
Tensor matrix_transpose(const Tensor& x);
Tensor moveaxis(const Tensor& x, const Axes& from, const Axes& to);
Tensor expand_dims(const Tensor& x, const Axes& axes);
Tensor squeeze(const Tensor& x, const Axes& axes);
Tensor broadcast_to(const Tensor& x, const Sizes& shape);
Sizes broadcast_shapes(const Sizes& a, const Sizes& b);
Tensor slice(const Tensor& x, int axis, const Slice& range);
Tensor flip(const Tensor& x, const std::optional<Axes>& axes = {});
/// What to add before and after each axis. A negative width crops.
using Widths = std::vector<std::array<std::int64_t, 2>>;
Tensor pad(const Tensor& x, const Widths& widths, const Number& value = 0);
/// Element (i, j...) is number `offset + i * strides[0] + j * strides[1]...` of `x`, in row-major order.
Tensor as_strided(const Tensor& x, Sizes shape, Sizes strides, std::int64_t offset = 0);

// Joining and repeating.

Tensor concat(const std::vector<Tensor>& parts, int axis = 0);
Tensor stack(const std::vector<Tensor>& parts, int axis = 0);
Tensor tile(const Tensor& x, Sizes repetitions);
Tensor repeat(const Tensor& x, std::int64_t count, int axis);
Tensor repeat(const Tensor& x, const Tensor& counts, int axis);
Tensor roll(const Tensor& x, std::int64_t shift, int axis);

// Reductions.

/// Which axes to reduce, by default all, and whether they stay with an extent of 1.
struct Over {
  std::optional<Axes> axes;
  bool keep = false;
};
/// Integers are summed in 64 bits, unless a type is given.
Tensor sum(const Tensor& x, const Over& over = {}, std::optional<Type> type = {});
Tensor prod(const Tensor& x, const Over& over = {}, std::optional<Type> type = {});
Tensor max(const Tensor& x, const Over& over = {});
Tensor min(const Tensor& x, const Over& over = {});
Tensor any(const Tensor& x, const Over& over = {});
Tensor all(const Tensor& x, const Over& over = {});
Tensor count_nonzero(const Tensor& x, const Over& over = {});
Tensor mean(const Tensor& x, const Over& over = {});
Tensor variance(const Tensor& x, const Over& over = {}, double correction = 0);
Tensor standard_deviation(const Tensor& x, const Over& over = {}, double correction = 0);
/// The first place of the extreme, counted in row-major order along the axes.
Tensor argmax(const Tensor& x, const Over& over = {});
Tensor argmin(const Tensor& x, const Over& over = {});

Tensor cumulative_sum(const Tensor& x, int axis, bool has_initial = false, std::optional<Type> type = {});
Tensor cumulative_prod(const Tensor& x, int axis, bool has_initial = false, std::optional<Type> type = {});
Tensor diff(const Tensor& x, int axis = -1, int order = 1);

// Products.

Tensor matmul(const Tensor& a, const Tensor& b);
Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& axes_of_a, const Axes& axes_of_b);
Tensor vecdot(const Tensor& a, const Tensor& b, int axis = -1);

// Gathers and scatters. A negative index counts from the end. One that is out of range throws at the next read.

Tensor take(const Tensor& x, const Located& indices, int axis = 0);
Tensor take_along_axis(const Tensor& x, const Located& indices, int axis = -1);
/// A copy of `x` with the values where `take_along_axis` would read. Of two for one place, either may stay.
Tensor scatter(const Tensor& x, const Located& indices, const Operand& values, int axis = -1);
Tensor scatter_add(const Tensor& x, const Located& indices, const Operand& values, int axis = -1);

// Sorting and searching. Sorts are stable, and NaN is greatest. A shape that depends on values is computed at once.

Tensor sort(const Tensor& x, int axis = -1, bool descending = false);
Tensor argsort(const Tensor& x, int axis = -1, bool descending = false);
Tensor searchsorted(const Tensor& sorted, const Operand& values, bool from_right = false);
Tensor isin(const Tensor& x, const Tensor& among);
std::vector<Tensor> nonzero(const Tensor& x);
struct Unique {
  Tensor values;
  Tensor indices;
  Tensor inverse_indices;
  Tensor counts;
};
Unique unique_all(const Tensor& x);

}  // namespace raddle::tensor
