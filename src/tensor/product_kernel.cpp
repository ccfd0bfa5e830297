// A matrix product and its epilogue. Any that is worth tiling goes to `algorithms/product`.
#include <algorithm>

#include "lang/notation.h"
#include "tensor/kernels.h"

namespace raddle::tensor {
namespace {

using lang::Expr;
using namespace lang::notation;

/// An iteration for each element of the result.
void trace_untiled(const Evaluator& start) {
  const Formula& formula = start.formula();
  const Formula::Product& product = *formula.product;
  const Type type = formula.steps[product.step].type;
  const ValueType wide = Type(is_narrow_float(type.scalar) ? Scalar::f32 : type.scalar, type.is_complex).value_type();
  for_each_point(start, formula.space.axes_of(formula.loop), [&](Evaluator& point) {
    const lang::Place total = lang::declare(lang::coerce(lang::boolean(false), wide));
    for_each_point(point, formula.space.axes_of(product.inner), [&](Evaluator& term) {
      const Expr left = lang::coerce(term.value(product.left), wide);
      const Expr right = lang::coerce(term.value(product.right), wide);
      total.store(total.load() + (left * right));
    });
    point.provide(product.step, lang::coerce(total.load(), type.value_type()));
    point.store_outputs();
  });
}

bool is_worth_tiling(const ProductShape& shape, Type type) {
  constexpr std::int64_t longest = 1 << 30;
  constexpr std::int64_t least_products = 1024;
  if (type.is_complex || std::max({shape.batches, shape.rows, shape.columns, shape.depth}) > longest) return false;
  return shape.rows * shape.columns >= (least_products + shape.depth - 1) / shape.depth;
}

/// How far the index usually moves for a step along the axis.
std::int64_t pace(const IndexSpace& space, const Index& index, int axis) {
  std::int64_t total = 0;
  for (const auto [atom, factor] : index.terms) {
    if (space[atom].kind == Atom::Kind::quotient) continue;
    total += std::abs(factor) * (atom == axis ? 1 : pace(space, space[atom].of, axis));
  }
  return total;
}

/// An operand, which is a chain of views.
algorithms::Factor factor_of(const Evaluator& start, int step, const Index& outer) {
  const Formula& formula = start.formula();
  const IndexSpace& space = formula.space;
  const std::vector<int> batch_axes = space.axes_of(formula.product->batch);
  const std::vector<int> outer_axes = space.axes_of(outer);
  const std::vector<int> inner_axes = space.axes_of(formula.product->inner);
  const auto uses_batch = [&](const Index& index) {
    const std::vector<int> used = space.dependencies(index);
    return std::ranges::find_first_of(used, batch_axes) != used.end();
  };
  bool is_padded = false;
  bool is_padded_by_batch = false;
  const Step* source = &formula.steps[step];
  for (; source->kind == Step::Kind::same; source = &formula.steps[source->operands[0]]) {
    is_padded |= !source->bounds.empty();
    is_padded_by_batch |= std::ranges::any_of(source->bounds, uses_batch, &Step::Bound::index);
  }
  const auto consecutive = [&](const std::vector<int>& axes) {
    return !axes.empty() && pace(space, source->index, axes.back()) == 1 ? space[axes.back()].extent : 0;
  };
  const auto load = [=](const Expr& batch, const Expr& line, const Expr& depth) {
    Evaluator point = start;
    point.bind(batch_axes, batch);
    point.bind(outer_axes, line);
    point.bind(inner_axes, depth);
    return point.value(step);
  };
  const bool runs_along_depth = consecutive(inner_axes) >= consecutive(outer_axes);
  const std::vector<int>& line = runs_along_depth ? inner_axes : outer_axes;
  const bool is_stretch = !is_padded && source->kind == Step::Kind::load && line.size() == 1 &&
                          space.expanded(source->index).factor_of(line[0]) == 1;
  const bool overlaps =
      is_stretch && 2 * formula.inputs[source->argument].size <= space.volume(space.dependencies(source->index));
  return {load, runs_along_depth, !is_padded_by_batch && !uses_batch(source->index), overlaps};
}

}  // namespace

void trace_product(const Evaluator& start, const Device& device, const algorithms::Product::Allocate& allocate) {
  const Formula& formula = start.formula();
  const Formula::Product& product = *formula.product;
  const Type type = formula.steps[product.step].type;
  // The interpreter stays an independent oracle.
  if (device.arch() == Arch::interpreter || !is_worth_tiling(product.shape, type)) return trace_untiled(start);
  const auto store = [&](const Expr& batch, const Expr& row, const Expr& column, const Expr& sum) {
    Evaluator point = start;
    point.bind(formula.space.axes_of(product.batch), batch);
    point.bind(formula.space.axes_of(product.row), row);
    point.bind(formula.space.axes_of(product.column), column);
    point.provide(product.step, lang::cast(sum, type.scalar));
    point.store_outputs();
  };
  const auto [batches, rows, columns, depth] = product.shape;
  const algorithms::Product tiled{{type.scalar, batches, rows, columns, depth},
                                  factor_of(start, product.left, product.row),
                                  factor_of(start, product.right, product.column),
                                  store,
                                  allocate};
  algorithms::trace_product(tiled, best_tiling(device, tiled));
}

}  // namespace raddle::tensor
