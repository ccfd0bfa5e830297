#pragma once

#include <optional>

#include "lang/context.h"

namespace raddle::lang {

/// The bits of a scalar, if it is a constant.
inline std::optional<Bits> known(const Expr& scalar) {
  return Context::current().builder.function().constant(Context::unwrap(scalar));
}

}  // namespace raddle::lang
