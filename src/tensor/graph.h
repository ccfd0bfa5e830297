// Between tensors and nodes, for the functions that users call.
#pragma once

#include <string_view>

#include "raddle/tensor/functions.h"
#include "tensor/engine.h"

namespace raddle::tensor {

struct Graph {
  static Variable& variable(const Tensor& x) { return *x.variable_; }
  /// Its present value, in row-major order.
  static NodePtr node(const Tensor& x);
  /// A new variable.
  static Tensor tensor(NodePtr node, Sizes shape);

  /// Its last step, with its shape and no padding, for changing and passing to `moved`.
  static Move move_of(const Tensor& x);
  static Tensor moved(const Tensor& x, Move move);
  static Tensor reshaped(const Tensor& x, Sizes shape) { return {x.variable_, x.move_, std::move(shape)}; }
  /// Which of its variable's elements each of its own is, or -1 in padding.
  static Tensor numbers_of(const Tensor& x);
  /// Assigns to those elements of the target's variable.
  static void write(const Tensor& target, const Tensor& numbers, const Operand& value);
};

/// A node of the operands' values, which must have the sizes and types that the kind needs.
Tensor derive(Node::Kind kind, Op op, Type type, Sizes shape, std::initializer_list<Tensor> operands);
Tensor call(Routine routine, Type type, Sizes shape, std::initializer_list<Tensor> operands);
/// A view with one axis.
inline Tensor flat(const Tensor& x) { return Graph::reshaped(x, {x.size()}); }
/// 0, 1, 2... in row-major order.
Tensor iota(const Device& device, const Sizes& shape, Scalar type);
/// Converted and broadcast. `like` gives a number its device.
Tensor fitted(const Operand& value, const Tensor& like, Type type, const Sizes& shape);
/// The elements of `x` with those numbers, which must be in range.
Tensor gather(const Tensor& x, const Tensor& numbers);
/// `base`, with each term added to the element with its number, which must be in range.
Tensor scatter_sum(const Tensor& base, const Tensor& numbers, const Tensor& terms);
/// In [0, extent), and of the type. Whatever computes them checks them.
Tensor checked_indices(const Located& located, std::int64_t extent, Scalar type);
/// An op that is not a primitive, or not for these operands. They are promoted already.
std::optional<Tensor> compose(Op op, const Tensor& a, const Tensor& b);

[[noreturn]] void reject(const std::string& message, ErrorKind kind = ErrorKind::argument);
/// Counted from 0.
int checked_axis(int axis, int rank, const Tensor& x);
inline int checked_axis(int axis, const Tensor& x) { return checked_axis(axis, x.rank(), x); }
/// For each of `rank` axes, whether it is among them. None may be there twice.
std::vector<bool> checked_axes(const Axes& axes, int rank, const Tensor& x);
void check_shape(const Sizes& shape);
/// "a tensor of f32 with shape (2, 3)".
std::string describe(const Tensor& x);
Scalar default_float(const Device& device);
/// Integers grow to 64 bits.
Type type_of_sum(Type type);
/// 16-bit floats as f32.
inline Type widened(Type type) { return is_narrow_float(type.scalar) ? Scalar::f32 : type; }

}  // namespace raddle::tensor
