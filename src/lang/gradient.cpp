#include "raddle/lang/gradient.h"

#include <vector>

#include "lang/context.h"

namespace raddle::lang {

Expr stop_gradient(const Expr& value) {
  if (!is_float(value.scalar())) return value;
  ir::Builder& out = Context::current().builder;
  ir::Values components = value.components();
  for (ir::Value& component : components) component = out.apply(Opcode::derive_as, component, 0);
  return {value.type(), std::move(components)};
}

void stop_gradient(const ArrayRef& array) {
  // Naming a cell checks that this kernel can use the array.
  static_cast<void>(array.with(Bounds::unchecked).at(std::vector(array.rank(), integer(Scalar::i32, 0))));
  Context& context = Context::current();
  ir::RegionId& region = context.stopped[array.memory().index];
  if (!region || !context.builder.is_open(region)) region = context.builder.region_at(context.builder.depth());
}

}  // namespace raddle::lang
