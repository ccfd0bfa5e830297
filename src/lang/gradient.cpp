#include "raddle/lang/gradient.h"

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
  Context& context = Context::current();
  ir::RegionId& region = context.stopped[array.memory().index];
  if (!region || !context.builder.is_open(region)) region = context.builder.region_at(context.builder.depth());
}

}  // namespace raddle::lang
