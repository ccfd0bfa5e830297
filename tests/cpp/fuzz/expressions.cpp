// Operands are generated inside braces or in statements of their own, so a seed means the same under every compiler.
#include "fuzz/generator.h"
#include "lib/maths.h"
#include "raddle/lib/random.h"

namespace raddle::fuzz {

using enum Opcode;

Expr Generator::constant(Scalar type) { return lang::constant(type, dice_.bits(type)); }

Expr Generator::small(int depth) { return op(bit_and, scalar(Scalar::i32, depth), 7); }

Expr Generator::leaf(Scalar type) {
  const int kind = dice_.is_smooth() && is_float(type) && dice_.one_in(2) ? 11 : dice_.below(12);
  if (kind < 2) return constant(type);
  if (kind == 2) return arena_.parameter(type, dice_.bits(type));
  if (kind < 5) return lang::cast(term().value, type);
  if (kind < 8 && !scope_.values.empty()) return lang::cast(dice_.pick_from(scope_.values), type);
  for (int attempt = 0; attempt < 4 && !scope_.targets.empty(); ++attempt) {
    const Target target = dice_.pick_from(scope_.targets);
    if (!target.is_readable() || (attempt < 2 && target.scalar() != type)) continue;
    const Expr cell = place_in(target, 0).load();
    return lang::cast(
        dice_.one_in(2) ? lang::reduce(add, cell) : lang::component(cell, dice_.below(cell.shape().size())), type);
  }
  return lang::cast(term().value, type);
}

/// Lanes that are off have subscripts out of range.
Expr Generator::guarded_load() {
  const Target target = dice_.pick_from(scope_.targets);
  if (target.local || target.role > Role::read) return term().value;
  const lang::ArrayRef array = dice_.pick_from(target.storage.names);
  std::vector<Expr> indices;
  Expr inside = lang::boolean(true);
  for (int axis = 0; axis < array.rank(); ++axis) {
    const Expr start = term().value;
    const Expr scaled = op(mul, start, dice_.pick({1, 1, 1, 2, 100000}));
    const Expr at = op(add, scaled, dice_.between(-3, 3));
    inside =
        op(bit_and, inside,
           op(bit_and, op(le, array.origin(axis), at), op(lt, at, op(add, array.origin(axis), array.extent(axis)))));
    indices.push_back(at);
  }
  return lang::choose(
      inside, [&] { return lang::component(array.at(indices).load(), 0); }, [&] { return constant(target.scalar()); });
}

Expr Generator::condition(int depth) {
  const int kind = dice_.below(8);
  if (kind == 0 && depth > 0) {
    const Expr first = condition(depth - 1);
    return (dice_.one_in(2) ? lang::logical_and : lang::logical_or)(first, [&] { return condition(depth - 1); });
  }
  if (kind == 1 && depth > 0) {
    const Opcode code = dice_.pick({bit_and, bit_or, bit_xor, eq});
    return lang::apply(code, {condition(depth - 1), condition(depth - 1)});
  }
  if (kind == 2) return lang::logical_not(condition(depth));
  if (kind < 5) {
    const Term tested = term();
    const Expr part = dice_.one_in(2) ? tested.value : op(floor_mod, tested.value, dice_.between(2, 5));
    const Opcode code = dice_.pick({eq, ne, lt, le});
    return op(code, part, known(dice_.one_in(2) ? dice_.below(3) : dice_.between(tested.low, tested.high)));
  }
  const Scalar type = dice_.scalar();
  const Opcode code = dice_.pick({eq, ne, lt, lt, le});
  return lang::apply(code, {scalar(type, depth - 1), scalar(type, depth - 1)});
}

Expr Generator::integer_op(Scalar type, int depth) {
  const Expr a = scalar(type, depth);
  const int kind = dice_.below(16);
  if (kind < 2) return lang::apply(dice_.pick({neg, abs, bit_not, popcount, clz}), {a});
  if (kind == 2) return op(pow, a, small(depth));
  if (kind == 3 && bit_width(type) > 8 && !dice_.is_smooth()) {
    const Expr real = scalar(bit_width(type) == 16   ? Scalar::f16
                             : bit_width(type) == 32 ? Scalar::f32
                                                     : Scalar::f64,
                             depth);
    return lang::bit_cast(lang::select(op(eq, real, real), real, lang::integer(real.scalar(), 0)), type);
  }
  const Opcode code = dice_.pick(
      {add, add, sub, sub, mul, mul, div, rem, floor_div, floor_mod, min, max, bit_and, bit_or, bit_xor, shl, shr});
  return op(code, a, kind < 9 ? constant(type) : scalar(type, depth));
}

/// It keeps clear of poles, and of slopes too steep for finite differences.
Expr Generator::smooth_op(int depth) {
  const Expr a = scalar(Scalar::f64, depth);
  const Expr bounded = squashed(a);
  const Expr positive = op(add, bounded, 1);
  const int kind = dice_.below(32);
  if (kind == 0) return lang::apply(dice_.pick({sin, cos, tan, asin, acos, atan, tanh, erf}), {bounded});
  if (kind == 1) return lang::apply(dice_.pick({exp, expm1, log, log1p}), {positive});
  if (kind < 4) return lang::apply(dice_.pick({sqrt, rsqrt}), {positive});
  if (kind < 8) return lang::apply(dice_.pick({neg, abs, abs, floor, round}), {a});
  const Expr b = scalar(Scalar::f64, depth);
  if (kind == 8) return op(dice_.pick({pow, atan2}), positive, squashed(b));
  if (kind < 13) return op(dice_.pick({div, div, floor_mod}), b, positive);
  if (kind < 16) return lang::apply(fma, {bounded, b, scalar(Scalar::f64, depth)});
  return op(dice_.pick({add, sub, mul, mul, min, max}), a, b);
}

Expr Generator::real_op(Scalar type, int depth) {
  if (dice_.is_smooth()) return smooth_op(depth);
  const int kind = dice_.below(24);
  if (kind == 0) return lang::bit_cast(scalar(integer_type(bit_width(type), true), depth), type);
  const Expr a = scalar(type, depth);
  if (kind < 5) return lang::apply(dice_.pick({neg, abs, floor, ceil, trunc, rint, round, sqrt}), {a});
  if (kind < 7) return lang::apply(fma, {a, scalar(type, depth), scalar(type, depth)});
  // The interpreter's own sin is the C library's, but the polyfill is exact code, with a branch and a loop.
  if (kind == 7 && !is_narrow_float(type)) return lib::polyfill(dice_.pick({exp, log, cos}), {&a, 1});
  const Opcode code = dice_.pick({add, add, sub, sub, mul, mul, div, min, max, floor_mod});
  return op(code, a, scalar(type, depth));
}

Expr Generator::matrix_op(Scalar type, int depth) {
  const Shape shape = dice_.pick({Shape::vector(3), Shape::matrix(2, 2), Shape::matrix(2, 3)});
  Expr whole = value({type, shape}, depth - 1);
  if (dice_.one_in(3)) whole = lang::matmul(shape.rank == 2 ? lang::transpose(whole) : whole, whole);
  if (whole.shape().rank == 0) return whole;
  return dice_.one_in(3) ? lang::reduce(dice_.pick({add, max}), whole)
                         : lang::element(whole, component_indices(whole.shape(), depth));
}

Expr Generator::scalar(Scalar type, int depth) {
  if (depth <= 0 || dice_.one_in(5)) return leaf(type);
  --depth;
  Expr result;
  const int kind = dice_.below(32);
  if (kind < 3) {
    result = scalar(dice_.scalar(), depth);
  } else if (kind < 6) {
    const std::array operands{condition(depth), scalar(type, depth), scalar(type, depth)};
    result = lang::select(operands[0], operands[1], operands[2]);
  } else if (kind < 8) {
    const auto branch = [&] { return scalar(type, depth); };
    result = lang::choose(condition(depth), branch, branch);
  } else if (kind == 8) {
    result = matrix_op(type, depth);
  } else if (kind == 9 && !scope_.targets.empty()) {
    result = guarded_load();
  } else if (kind == 10 && dice_.one_in(4)) {
    result = lib::random(type);
  } else {
    result = type == Scalar::u1 ? condition(depth) : is_float(type) ? real_op(type, depth) : integer_op(type, depth);
  }
  return lang::cast(result, type);
}

Expr Generator::value(const ValueType& type, int depth) {
  if (type.shape.rank == 0) return scalar(type.scalar, depth);
  // Whole cells moved at once are what wide loads and stores are for.
  for (const Target& target : std::vector(scope_.targets)) {
    if (!target.is_readable() || dice_.one_in(2)) continue;
    const Place place = place_in(target, 0);
    if (place.type().shape == type.shape)
      return lang::cast(lang::apply(add, {place.load(), leaf(type.scalar)}), type.scalar);
  }
  std::vector<Expr> parts(type.shape.size());
  for (Expr& part : parts) part = scalar(type.scalar, depth - 1);
  return lang::compose(type.shape, parts);
}

}  // namespace raddle::fuzz
