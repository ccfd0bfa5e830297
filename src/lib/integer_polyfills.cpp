#include <vector>

#include "lib/arithmetic.h"
#include "lib/polyfills.h"

namespace raddle::lib {
namespace {

using lang::cast;

Expr of_narrow(Opcode code, const Expr& x) {
  const int width = bit_width(x.scalar());
  const Expr word = cast(cast(x, as_unsigned(x.scalar())), Scalar::u32);
  if (code == Opcode::ctz) return operate(code, word | (1 << width));
  const Expr result = operate(code, word);
  if (code == Opcode::clz) return result - (32 - width);
  return code == Opcode::reverse ? result >> (32 - width) : result;
}

Expr of_wide(Opcode code, const Expr& x) {
  const Expr low = cast(x, Scalar::u32);
  const Expr high = cast(x >> 32, Scalar::u32);
  const Expr of_low = operate(code, low);
  const Expr of_high = operate(code, high);
  if (code == Opcode::popcount) return of_low + of_high;
  if (code == Opcode::clz) return of_high + where(equal(high, 0), of_low, 0);
  if (code == Opcode::ctz) return of_low + where(equal(low, 0), of_high, 0);
  const Expr new_high = cast(of_low, Scalar::u64) << 32;
  return new_high | cast(of_high, Scalar::u64);
}

}  // namespace

Expr in_32_bits(Opcode code, std::span<const Expr> operands) {
  const Scalar narrow = operands[0].scalar();
  const Scalar wide = integer_type(32, is_signed_integer(narrow));
  std::vector<Expr> widened;
  for (const Expr& operand : operands) widened.push_back(cast(operand, wide));
  if (code == Opcode::shl || code == Opcode::shr) widened[1] = widened[1] & (bit_width(narrow) - 1);
  const Expr result = lang::apply(code, widened);
  return result.scalar() == wide ? cast(result, narrow) : result;
}

Expr by_words(Opcode code, const Expr& x) {
  return cast(bit_width(x.scalar()) < 32 ? of_narrow(code, x) : of_wide(code, x), x.scalar());
}

Expr truncated_remainder(const Expr& a, const Expr& b) {
  const Expr remainder = a - ((a / b) * b);
  return where(equal(b, 0), 0, remainder);
}

}  // namespace raddle::lib
