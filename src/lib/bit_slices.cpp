#include "lib/bit_slices.h"

#include <algorithm>
#include <utility>

#include "lang/notation.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;

void resize(Slices& number, std::size_t digits) { number.resize(digits, integer(number[0].scalar(), 0)); }

void match(Slices& a, Slices& b) {
  resize(a, std::max(a.size(), b.size()));
  resize(b, a.size());
}

// The builder folds away whatever these do with digits that are zero.

Slices product(const Slices& a, const Slices& b) {
  std::vector<Slices> terms;
  for (std::size_t digit = 0; digit < b.size(); ++digit) {
    Slices& term = terms.emplace_back(digit, integer(a[0].scalar(), 0));
    for (const Expr& slice : a) term.push_back(slice & b[digit]);
  }
  return sum_slices(terms, static_cast<int>(a.size() + b.size()));
}

Expr less(const Slices& a, const Slices& b) {
  Expr is_less = integer(a[0].scalar(), 0);
  for (std::size_t digit = 0; digit < a.size(); ++digit)
    is_less = (~a[digit] & b[digit]) | (~(a[digit] ^ b[digit]) & is_less);
  return is_less;
}

Expr differs(const Slices& a, const Slices& b) {
  Expr any = a[0] ^ b[0];
  for (std::size_t digit = 1; digit < a.size(); ++digit) any = any | (a[digit] ^ b[digit]);
  return any;
}

Slices combine(Opcode code, Slices a, const Slices& b) {
  switch (code) {
    case Opcode::mul:
      return product(a, b);
    case Opcode::min:
      return select_slices(less(a, b), a, b);
    case Opcode::max:
      return select_slices(less(a, b), b, a);
    case Opcode::lt:
      return {less(a, b)};
    case Opcode::le:
      return {~less(b, a)};  // NOLINT(readability-suspicious-call-argument)
    case Opcode::ne:
      return {differs(a, b)};
    case Opcode::eq:
      return {~differs(a, b)};
    default:
      for (std::size_t digit = 0; digit < a.size(); ++digit) a[digit] = apply(code, {a[digit], b[digit]});
      return a;
  }
}

}  // namespace

Slices spread_over(Scalar word, const Expr& number, int digits) {
  Slices slices;
  for (int digit = 0; digit < digits; ++digit) slices.push_back(-((cast(number, word) >> digit) & 1));
  return slices;
}

Slices apply_to_slices(Opcode code, Slices a, Slices b, int digits) {
  match(a, b);
  Slices result = combine(code, std::move(a), b);
  resize(result, digits);
  return result;
}

// Full adders take the words of one weight three at a time, and pass their carries on to the next.
Slices sum_slices(const std::vector<Slices>& terms, int digits) {
  const Expr zero = integer(terms[0][0].scalar(), 0);
  Slices total;
  Slices carries;
  for (int digit = 0; digit < digits; ++digit) {
    Slices words = std::exchange(carries, {});
    for (const Slices& term : terms) {
      if (digit < std::ssize(term)) words.push_back(term[digit]);
    }
    if (words.size() % 2 == 0) words.push_back(zero);
    Expr sum = words[0];
    for (std::size_t next = 1; next < words.size(); next += 2) {
      const Expr differ = words[next] ^ words[next + 1];
      carries.push_back((words[next] & words[next + 1]) | (differ & sum));
      sum = differ ^ sum;
    }
    total.push_back(sum);
  }
  return total;
}

Slices select_slices(const Expr& mask, Slices a, Slices b) {
  match(a, b);
  for (std::size_t digit = 0; digit < a.size(); ++digit) a[digit] = (mask & a[digit]) | (~mask & b[digit]);
  return a;
}

}  // namespace raddle::lib
