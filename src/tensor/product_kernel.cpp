// A matrix product and its epilogue, an iteration for each element of the result.
#include "lang/notation.h"
#include "tensor/kernels.h"

namespace raddle::tensor {

using namespace lang::notation;

void trace_product(const Evaluator& start, const Machine& /*machine*/) {
  const Formula& formula = start.formula();
  const Formula::Product& product = *formula.product;
  const Type type = formula.steps[product.step].type;
  const ValueType wide = Type(is_narrow_float(type.scalar) ? Scalar::f32 : type.scalar, type.is_complex).value_type();
  for_each_point(start, formula.space.axes_of(formula.loop), [&](Evaluator& point) {
    const lang::Place total = lang::declare(lang::coerce(lang::boolean(false), wide));
    for_each_point(point, formula.space.axes_of(product.inner), [&](Evaluator& term) {
      const lang::Expr left = lang::coerce(term.value(product.left), wide);
      const lang::Expr right = lang::coerce(term.value(product.right), wide);
      total.store(total.load() + (left * right));
    });
    point.provide(product.step, lang::coerce(total.load(), type.value_type()));
    point.store_outputs();
  });
}

}  // namespace raddle::tensor
