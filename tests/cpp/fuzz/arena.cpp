#include "fuzz/arena.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "raddle/driver/tree.h"

namespace raddle::fuzz {
namespace {

std::vector<Bits> scalars_in(Scalar type, const std::vector<std::byte>& bytes, Canonical canonical) {
  std::vector<Bits> scalars;
  for (std::size_t at = 0; at < bytes.size(); at += byte_size(type))
    scalars.push_back(canonical(type, read_bits(type, &bytes[at])));
  return scalars;
}

bool is_subnormal(Scalar type, Bits bits) {
  const double value = bits_to_double(type, bits);
  return (type == Scalar::f32 ? std::fpclassify(static_cast<float>(value)) : std::fpclassify(value)) == FP_SUBNORMAL;
}

}  // namespace

Bits with_nans_alike(Scalar type, Bits bits) { return std::isnan(bits_to_double(type, bits)) ? ~Bits{0} : bits; }

Bits with_subnormals_as_zero(Scalar type, Bits bits) {
  return is_subnormal(type, bits) ? bits & (Bits{1} << (bit_width(type) - 1)) : with_nans_alike(type, bits);
}

std::vector<std::byte> Arena::random_bytes(Scalar type, std::int64_t count, bool counts) {
  std::vector<std::byte> bytes(count * byte_size(type));
  for (std::size_t at = 0; at < bytes.size(); at += byte_size(type)) {
    write_bits(type, counts ? bits_from_integer(type, dice_.below(4)) : dice_.bits(type), &bytes[at]);
  }
  return bytes;
}

lang::ArrayRef Arena::name(const View& view, bool is_plain, bool is_borrowed) {
  if (!is_borrowed && dice_.one_in(2)) return trace_.capture(view);
  arguments_.push_back({.view = &passed_.emplace_back(view)});
  return is_borrowed || (is_plain && !dice_.one_in(3)) ? trace_.array_parameter(view) : trace_.field_parameter(view);
}

Storage Arena::adopt(const View& view, bool is_plain) {
  const auto [scalar, shape] = view.element_type();
  Storage storage{{name(view, is_plain, false)}, view.origins(), view.extents(), should_hold_counts(scalar)};
  view.copy_from(random_bytes(scalar, view.cell_count() * shape.size(), storage.holds_counts).data());
  owned_.push_back(view);
  if (dice_.one_in(3)) {
    const bool is_part = shape.rank > 0 && dice_.one_in(2);
    storage.names.push_back(name(is_part ? view.component(dice_.below(shape.size())) : view, is_plain, false));
  }
  return storage;
}

Storage Arena::borrow(const std::vector<std::int64_t>& extents) {
  const ValueType element{dice_.scalar(), dice_.shape()};
  std::vector<std::int64_t> all_extents = extents;
  if (element.shape.rank > 0) all_extents.push_back(element.shape.rows);
  if (element.shape.rank > 1) all_extents.push_back(element.shape.columns);

  // Packed, column-major, with gaps or backwards.
  const bool is_packed = dice_.one_in(2);
  const bool is_column_major = !is_packed && dice_.one_in(3);
  std::vector<std::int64_t> strides(all_extents.size());
  std::int64_t size = byte_size(element.scalar);
  std::int64_t start = 0;
  for (std::size_t step = 0; step < strides.size(); ++step) {
    const std::size_t axis = is_column_major ? step : strides.size() - 1 - step;
    if (!is_packed && dice_.one_in(3)) size *= 2;
    strides[axis] = !is_packed && dice_.one_in(4) ? -size : size;
    if (strides[axis] < 0) start += (all_extents[axis] - 1) * size;
    size *= all_extents[axis];
  }

  Storage storage{{}, std::vector<std::int64_t>(extents.size()), extents, should_hold_counts(element.scalar)};
  borrowed_.push_back(
      {element.scalar, random_bytes(element.scalar, size / byte_size(element.scalar), storage.holds_counts)});
  const View view = View::borrow(&borrowed_.back().bytes[start], element, all_extents, strides, true);
  for (int count = dice_.pick({1, 1, 2}); count > 0; --count) storage.names.push_back(name(view, true, true));
  return storage;
}

std::vector<Storage> Arena::allocate(std::vector<std::int64_t> extents) {
  const int kind = dice_.between(dice_.is_smooth() ? 1 : 0, 5);
  if (kind == 0) return {borrow(extents)};
  std::vector<std::int64_t> origins(extents.size());
  bool is_plain = !dice_.one_in(4);
  for (std::int64_t& origin : origins) origin = is_plain ? 0 : dice_.between(-9, 9);
  if (kind > 2 || extents.empty()) {
    return {adopt(View::allocate(device_, {dice_.scalar(), dice_.shape()}, extents, origins), is_plain)};
  }

  std::vector<int> axes(extents.size());
  std::iota(axes.begin(), axes.end(), 0);
  LayoutTree tree;
  LayoutTree::Level level = LayoutTree::root;
  if (kind == 1) {
    std::vector<std::int64_t> blocks;
    for (std::int64_t& extent : extents) {
      const int block = dice_.pick({1, 2, 3, 4, 8, 16});
      blocks.push_back((extent + block - 1) / block);
      extent = block;
    }
    level = tree.dense(level, axes, blocks);
    is_plain = false;
  }
  level = tree.dense(level, axes, extents);
  for (int count = dice_.between(1, 3); count > 0; --count) tree.place(level, {dice_.scalar(), dice_.shape()}, origins);
  std::vector<Storage> members;
  for (const View& view : tree.allocate(device_)) members.push_back(adopt(view, is_plain));
  return members;
}

lang::Expr Arena::parameter(Scalar type, Bits bits) {
  arguments_.push_back({bits});
  return trace_.value_parameter({type});
}

std::vector<std::vector<Bits>> Arena::contents(Canonical canonical) const {
  std::vector<std::vector<Bits>> all;
  for (const View& view : owned_) {
    const auto [scalar, shape] = view.element_type();
    std::vector<std::byte> bytes(view.cell_count() * shape.size() * byte_size(scalar));
    view.copy_to(bytes.data());
    all.push_back(scalars_in(scalar, bytes, canonical));
  }
  for (const auto& [scalar, bytes] : borrowed_) all.push_back(scalars_in(scalar, bytes, canonical));
  return all;
}

}  // namespace raddle::fuzz
