#pragma once

#include "raddle/lang/complex.h"

namespace raddle::lang {

inline bool is_complex(const Expr& a) { return a.shape().is_complex; }

/// `apply`, where some operand is complex.
Expr apply_to_complex(Opcode code, std::span<const Expr> operands);
/// `select`, where either side is complex.
Expr select_complex(const Expr& condition, const Expr& a, const Expr& b);

/// Throws if the value is complex.
void require_real(const Expr& a, std::string_view operation);

}  // namespace raddle::lang
