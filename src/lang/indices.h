#pragma once

#include "ir/function.h"
#include "raddle/lang/expr.h"

namespace raddle::lang {

/// The indices, with any vectors among them spread out, converted to `type`.
ir::Values flatten_indices(std::span<const Expr> indices, Scalar type);

/// The row-major number of the component of `type` that the indices name, as an i32.
ir::Value component_number(const ValueType& type, std::span<const Expr> indices);

}  // namespace raddle::lang
