// Between Python's sequences and lists of run-time values.
#pragma once

#include <span>
#include <vector>

#include "convert.h"

namespace raddle::python {

inline std::vector<lang::Expr> to_exprs(nb::handle objects) {
  std::vector<lang::Expr> values;
  for (const nb::handle object : objects) values.push_back(to_expr(object));
  return values;
}

inline nb::list wrap_each(std::span<const lang::Expr> values) {
  nb::list objects;
  for (const lang::Expr& value : values) objects.append(wrap(value));
  return objects;
}

}  // namespace raddle::python
