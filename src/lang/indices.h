#pragma once

#include "ir/function.h"
#include "raddle/core/checks.h"
#include "raddle/lang/expr.h"

namespace raddle::lang {

/// `usual`, or i64 if an index that i32 may not hold is to be checked or clamped, which must come before it is
/// narrowed.
Scalar subscript_type(std::span<const Expr> indices, Scalar usual, Bounds bounds);

/// The indices, with any vectors among them spread out, converted to `type`.
ir::Values flatten_indices(std::span<const Expr> indices, Scalar type);

/// The row-major number of the component of `type` that the indices name, as an i32.
ir::Value component_number(const ValueType& type, std::span<const Expr> indices);

/// A vector of what `element` gives for each pair of indices along a matrix's row (axis 0) or column (axis 1).
Expr gather_line(const ValueType& matrix, int axis, const Expr& index,
                 const std::function<Expr(std::span<const Expr>)>& element);

}  // namespace raddle::lang
