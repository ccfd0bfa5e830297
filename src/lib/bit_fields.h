// Quantised members to and from their word. A word is a u32 here, or a u64 if it needs that.
#pragma once

#include <map>

#include "raddle/core/quantised.h"
#include "raddle/lang/expr.h"

namespace raddle::lib {

/// In the member's compute type.
lang::Expr unpack(const Packing& packing, int member, const lang::Expr& word);
/// The word, with those members replaced. Any that share an exponent with them are rounded again.
lang::Expr pack(const Packing& packing, const lang::Expr& word, const std::map<int, lang::Expr>& values);
/// Rounds only the amount, so sums that stay in range are the same in any order.
lang::Expr add_to_fixed(const Packing& packing, int member, const lang::Expr& word, const lang::Expr& amount);

/// That many, from the lowest.
constexpr std::int64_t ones(int bits) { return bits == 0 ? 0 : static_cast<std::int64_t>(~Bits{0} >> (64 - bits)); }

}  // namespace raddle::lib
