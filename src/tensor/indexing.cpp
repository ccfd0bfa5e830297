// Subscripts, gathers and scatters.
#include <fmt/core.h>

#include <algorithm>

#include "tensor/graph.h"

namespace raddle::tensor {
namespace {

/// The number in `x` of the element with index 0 along `count` axes from `first`, and any along the rest.
Tensor numbers_at_start(const Tensor& x, int first, int count) {
  Sizes shape = x.shape();
  std::fill_n(shape.begin() + first, count, 1);
  const Scalar type = number_type(x.size());
  if (x.size() == 0) return full(x.device(), shape, 0, type);
  return as_strided(iota(x.device(), {x.size()}, type), shape, row_major_strides(x.shape()));
}

/// Index tensors for consecutive axes, whose common shape takes the place of those axes.
Tensor take_points(const Tensor& x, int first, const std::vector<Located>& indices) {
  const auto count = static_cast<int>(indices.size());
  const Sizes strides = row_major_strides(x.shape());
  const auto term = [&](int k) {
    return checked_indices(indices[k], x.shape()[first + k], number_type(x.size())) * strides[first + k];
  };
  Tensor offsets = term(0);
  for (int k = 1; k < count; ++k) offsets = offsets + term(k);
  Sizes around = x.shape();
  around.erase(around.begin() + first, around.begin() + first + count);
  around.insert(around.begin() + first, offsets.rank(), 1);
  Sizes along = offsets.shape();
  along.resize(around.size() - first, 1);
  return gather(x, reshape(numbers_at_start(x, first, count), around) + reshape(offsets, along));
}

Tensor numbers_along(const Tensor& x, const Located& indices, int axis) {
  axis = checked_axis(axis, x);
  const Sizes& shape = indices.tensor.shape();
  bool fits = std::ssize(shape) == x.rank();
  for (int other = 0; fits && other < x.rank(); ++other) {
    const auto [ours, theirs] = std::pair(x.shape()[other], shape[other]);
    fits = other == axis || ours == theirs || ours == 1 || theirs == 1;
  }
  if (!fits) {
    reject(fmt::format("indices of shape {} do not fit shape {} along axis {}", to_string(shape), to_string(x.shape()),
                       axis));
  }
  const Tensor steps = checked_indices(indices, x.shape()[axis], number_type(x.size()));
  return numbers_at_start(x, axis, 1) + (steps * row_major_strides(x.shape())[axis]);
}

Tensor scatter_along(Op op, const Tensor& x, const Located& indices, const Operand& values, int axis) {
  const Tensor numbers = numbers_along(x, indices, axis);
  const Tensor elements = fitted(values, x, x.type(), numbers.shape());
  if (numbers.size() == 0) return copy(x);
  if (op == Op::add) return scatter_sum(x, numbers, elements);
  return derive(Node::Kind::scatter, op, x.type(), x.shape(), {x, numbers, elements});
}

const Tensor* tensor_in(const Subscript& subscript) {
  const auto* const located = std::get_if<Located>(&subscript);
  return located != nullptr ? &located->tensor : nullptr;
}
bool is_mask(const Subscript& subscript) {
  return tensor_in(subscript) != nullptr && tensor_in(subscript)->type() == Scalar::u1;
}

/// How many axes an ellipsis stands for.
int spare_axes(const Tensor& x, const std::vector<Subscript>& subscripts) {
  int used = 0;
  int ellipses = 0;
  for (const Subscript& subscript : subscripts) {
    if (std::holds_alternative<Ellipsis>(subscript)) {
      ++ellipses;
    } else if (!std::holds_alternative<NewAxis>(subscript)) {
      used += is_mask(subscript) ? tensor_in(subscript)->rank() : 1;
    }
  }
  if (ellipses > 1) reject("a subscript can have only one ellipsis", ErrorKind::index);
  if (used > x.rank())
    reject(fmt::format("{} indices are too many for shape {}", used, to_string(x.shape())), ErrorKind::index);
  return x.rank() - used;
}

std::int64_t checked_index(std::int64_t index, std::int64_t extent, const Tensor& x) {
  if (index < -extent || index >= extent) {
    reject(fmt::format("index {} is out of range for an axis of length {}, in shape {}", index, extent,
                       to_string(x.shape())),
           ErrorKind::index);
  }
  return index < 0 ? index + extent : index;
}

void check_mask(const Tensor& mask, const Tensor& x, int axis) {
  if (std::equal(mask.shape().begin(), mask.shape().end(), x.shape().begin() + axis)) return;
  reject(fmt::format("a mask of shape {} does not fit shape {}", to_string(mask.shape()), to_string(x.shape())),
         ErrorKind::index);
}

}  // namespace

Tensor checked_indices(const Located& located, std::int64_t extent, Scalar type) {
  const Tensor& indices = located.tensor;
  if (!is_integer(indices.type().scalar)) {
    reject(fmt::format("indices must be integers, not {}", to_string(indices.type())), ErrorKind::index);
  }
  if (extent == 0 && indices.size() > 0) reject("an axis of length 0 has no index", ErrorKind::index);
  const Tensor wide = indices.type() == Scalar::u64 ? minimum(indices, INT64_MAX) : indices;
  const Tensor limit = full(indices.device(), indices.shape(), extent, Scalar::i64);
  Engine& engine = Graph::variable(indices).engine;
  const Lock lock(engine.mutex);
  NodePtr node = make_node(Node::Kind::map, Op::wrap_index, Scalar::i64, indices.size(),
                           {Graph::node(astype(wide, Scalar::i64)), Graph::node(limit)});
  node->where = &engine.intern(located.where);
  return astype(Graph::tensor(std::move(node), indices.shape()), type);
}

Tensor scatter_sum(const Tensor& base, const Tensor& numbers, const Tensor& terms) {
  const Lock lock(Graph::variable(base).engine.mutex);
  const Type wide = widened(base.type());
  if (wide == base.type() || numbers.size() == 1 || are_distinct(*Graph::node(numbers))) {
    return derive(Node::Kind::scatter, Op::add, base.type(), base.shape(), {base, numbers, terms});
  }
  // A 16-bit total soon stops growing.
  return astype(scatter_sum(astype(base, wide), numbers, astype(terms, wide)), base.type());
}

Tensor gather(const Tensor& x, const Tensor& numbers) {
  return derive(Node::Kind::gather, Op::cast, x.type(), numbers.shape(), {x, numbers});
}

Tensor Tensor::operator[](std::int64_t index) const { return (*this)[std::vector<Subscript>{index}]; }

Tensor Tensor::operator[](const std::vector<Subscript>& subscripts) const {
  const int spare = spare_axes(*this, subscripts);
  const bool has_tensors =
      std::ranges::any_of(subscripts, [](const Subscript& one) { return tensor_in(one) != nullptr; });
  Tensor x = *this;
  int axis = 0;
  Axes indexed;
  std::vector<Located> indices;
  const auto index_with = [&](Located tensor) {
    indexed.push_back(axis++);
    indices.push_back(std::move(tensor));
  };
  for (const Subscript& subscript : subscripts) {
    if (const auto* const range = std::get_if<Slice>(&subscript)) {
      x = slice(x, axis++, *range);
    } else if (const auto* const whole = std::get_if<std::int64_t>(&subscript)) {
      const std::int64_t index = checked_index(*whole, x.shape_[axis], *this);
      // Beside a tensor, an integer counts as one too.
      has_tensors ? index_with(full(device(), {}, index))
                  : void(x = squeeze(slice(x, axis, {index, index + 1}), {axis}));
    } else if (std::holds_alternative<Ellipsis>(subscript)) {
      axis += spare;
    } else if (std::holds_alternative<NewAxis>(subscript)) {
      x = expand_dims(x, {axis++});
    } else if (is_mask(subscript)) {
      const Tensor& mask = *tensor_in(subscript);
      check_mask(mask, x, axis);
      Sizes shape = x.shape_;
      shape.erase(shape.begin() + axis, shape.begin() + axis + mask.rank());
      shape.insert(shape.begin() + axis, mask.size());
      x = reshape(x, shape);
      index_with(nonzero(flat(mask))[0]);
    } else {
      index_with(std::get<Located>(subscript));
    }
  }
  if (indices.empty()) return x;
  // As in NumPy, the indices' shape comes first unless they stand together.
  const auto is_index = [](const Subscript& one) {
    return tensor_in(one) != nullptr || std::holds_alternative<std::int64_t>(one);
  };
  const auto first = std::ranges::find_if(subscripts, is_index);
  if (std::all_of(first, first + std::ssize(indices), is_index)) return take_points(x, indexed.front(), indices);
  Axes front(indexed.size());
  for (int place = 0; int& to : front) to = place++;
  return take_points(moveaxis(x, indexed, front), 0, indices);
}

void Tensor::assign(const std::vector<Subscript>& subscripts, const Operand& value) const {
  if (std::ranges::none_of(subscripts, [](const Subscript& one) { return tensor_in(one) != nullptr; })) {
    return (*this)[subscripts].assign(value);
  }
  if (subscripts.size() == 1 && is_mask(subscripts[0]) && (value.tensor() == nullptr || value.tensor()->rank() == 0)) {
    // This needs no count of the mask, so it stays lazy.
    const Tensor& mask = *tensor_in(subscripts[0]);
    spare_axes(*this, subscripts);
    check_mask(mask, *this, 0);
    Sizes shape = mask.shape();
    shape.resize(rank(), 1);
    return assign(where(reshape(mask, shape), fitted(value, *this, type(), {}), *this));
  }
  Graph::write(*this, Graph::numbers_of(*this)[subscripts], value);
}

Tensor take(const Tensor& x, const Located& indices, int axis) {
  return take_points(x, checked_axis(axis, x), {indices});
}

Tensor take_along_axis(const Tensor& x, const Located& indices, int axis) {
  return gather(x, numbers_along(x, indices, axis));
}

Tensor scatter(const Tensor& x, const Located& indices, const Operand& values, int axis) {
  return scatter_along(Op::cast, x, indices, values, axis);
}

Tensor scatter_add(const Tensor& x, const Located& indices, const Operand& values, int axis) {
  return scatter_along(Op::add, x, indices, values, axis);
}

}  // namespace raddle::tensor
