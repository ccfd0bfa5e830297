#include <algorithm>
#include <numeric>

#include "fuzz/generator.h"

namespace raddle::fuzz {
namespace {

using enum Opcode;

int count_of(const Term& term) { return term.high - term.low + 1; }

Term scaled(const Term& term, int factor) {
  const auto [low, high] = std::minmax({term.low * factor, term.high * factor});
  return {op(mul, term.value, factor), low, high};
}

Term sum(const Term& a, const Term& b) { return {op(add, a.value, b.value), a.low + b.low, a.high + b.high}; }

}  // namespace

/// A number that the generator knows, and that the compiler may not.
Expr Generator::known(int value) {
  return dice_.one_in(3) ? arena_.parameter(Scalar::i32, bits_from_integer(Scalar::i32, value)) : i32(value);
}

Term Generator::term() {
  if (!scope_.terms.empty() && !dice_.one_in(8)) return dice_.pick_from(scope_.terms);
  const int value = dice_.between(-2, 5);
  return {known(value), value, value};
}

Expr Generator::index(const Expr& origin, const Expr& extent, int first, int count, int depth) {
  Term affine = term();
  affine = scaled(affine, dice_.pick({1, 1, 1, 1, 1, 2, 3, -1}));
  if (dice_.one_in(5)) affine = sum(affine, term());
  if (dice_.one_in(8)) affine = {op(floor_div, affine.value, 2), affine.low >> 1, affine.high >> 1};
  if (dice_.one_in(16)) affine = {lang::cast(op(add, affine.value, 250), Scalar::u8), 0, 255};
  const int kind = dice_.below(8);
  if (kind < 5 && count_of(affine) <= count) {
    return op(add, affine.value, known(first - affine.low + dice_.between(0, count - count_of(affine))));
  }
  const Expr shifted = op(add, affine.value, i32(dice_.between(-2, 2)));
  if (kind % 4 == 0) return op(min, op(max, shifted, origin), op(add, origin, op(sub, extent, 1)));
  if (kind % 4 == 1) return op(max, op(min, shifted, op(add, origin, op(sub, extent, 1))), origin);
  if (kind % 4 == 2 || depth < 0) return op(add, op(floor_mod, shifted, extent), origin);
  const Expr anything =
      depth > 0 || scope_.values.empty() ? scalar(dice_.integer_type(), depth - 1) : dice_.pick_from(scope_.values);
  return op(add, op(floor_mod, lang::cast(anything, dice_.one_in(6) ? Scalar::i64 : Scalar::i32), extent), origin);
}

std::vector<Expr> Generator::component_indices(const Shape& shape, int depth) {
  std::vector<Expr> indices;
  for (int axis = 0; axis < shape.rank; ++axis) {
    const int count = axis == 0 ? shape.rows : shape.columns;
    indices.push_back(dice_.one_in(2) ? i32(dice_.below(count)) : index(i32(0), i32(count), 0, count, depth));
  }
  return indices;
}

Place Generator::place_in(const Target& target, int depth) {
  // A subscript may load, and that load has a subscript.
  if (dice_.one_in(2)) --depth;
  Place place;
  if (target.local) {
    place = *target.local;
  } else {
    const lang::ArrayRef array = strays(1) ? dice_.pick_from(target.storage.names) : target.storage.names[0];
    std::vector<Expr> indices;
    for (int axis = 0; axis < array.rank(); ++axis) {
      if (target.role == Role::owned) {
        const auto& [first, width] = target.shares[axis];
        const bool is_fixed = is_pipeline_ || dice_.one_in(2);
        indices.push_back(op(add, first, is_fixed ? i32(dice_.below(width)) : index(i32(0), i32(width), 0, width, -1)));
      } else if (!target.shares.empty()) {
        indices.push_back(op(add, target.shares[axis].first, dice_.below(target.shares[axis].width)));
      } else {
        indices.push_back(index(array.origin(axis), array.extent(axis), static_cast<int>(target.storage.origins[axis]),
                                static_cast<int>(target.storage.extents[axis]), depth));
      }
    }
    place = array.at(indices);
  }
  return place.type().shape.rank > 0 && dice_.one_in(2) ? place.element(component_indices(place.type().shape, -1))
                                                        : place;
}

void Generator::make_stencil(Target& target, const std::vector<Term>& indices) {
  const Storage& storage = target.storage;
  const auto has_room = [](const Term& index, std::int64_t extent) { return count_of(index) <= extent; };
  if (!std::ranges::equal(indices, storage.extents, has_room)) return;
  for (std::size_t axis = 0; const Term& index : indices) {
    const auto width = static_cast<int>(std::min<std::int64_t>(storage.extents[axis] - count_of(index) + 1, 3));
    target.shares.push_back({op(add, index.value, storage.origins[axis++] - index.low), width});
  }
}

bool Generator::share_out(Target& target, const std::vector<Term>& indices) {
  const Storage& storage = target.storage;
  std::vector<Term> along = indices;
  if (along.size() > 1 && strays(5)) std::ranges::reverse(along);
  while (along.size() > std::max<std::size_t>(storage.extents.size(), 1)) {
    const Term last = along.back();
    along.pop_back();
    along.back() = sum(scaled(along.back(), count_of(last)), last);
  }
  if (along.size() > storage.extents.size()) return false;
  // Axes that the loop lacks belong wholly to each iteration.
  while (along.size() < storage.extents.size())
    along.insert(dice_.one_in(2) ? along.begin() : along.end(), {i32(0), 0, 0});

  target.shares.clear();
  for (std::size_t axis = 0; axis < along.size(); ++axis) {
    const auto extent = static_cast<int>(storage.extents[axis]);
    const auto origin = static_cast<int>(storage.origins[axis]);
    const int count = count_of(along[axis]);
    if (count > extent) return false;
    if (const int factor = dice_.pick({1, 1, 7}); strays(8) && std::gcd(factor, extent) == 1) {
      const Expr rotated = op(add, op(mul, along[axis].value, factor), dice_.between(-2, 2));
      target.shares.push_back({op(add, op(floor_mod, rotated, extent), origin)});
      continue;
    }
    const int width = count == 1 ? extent : std::min(extent / count, strays(1) ? dice_.pick({1, 1, 2, 3}) : 1);
    const Term spread = scaled(along[axis], strays(8) ? -width : width);
    const int shift = origin - spread.low + (strays(1) ? dice_.between(0, extent - (count * width)) : 0);
    target.shares.push_back({op(add, spread.value, is_pipeline_ ? i32(shift) : known(shift)), width});
  }
  return true;
}

}  // namespace raddle::fuzz
