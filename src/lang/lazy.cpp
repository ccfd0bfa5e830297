// Operators that may skip an operand.
#include "raddle/lang/control.h"

namespace raddle::lang {

Expr choose(const Expr& condition, const Lazy& then, const Lazy& otherwise) {
  if (condition.shape().rank != 0) {
    const Expr first = then();
    return select(condition, first, otherwise());
  }
  // The result's type is known only after both branches, so branches that differ keep a local each.
  const int block = begin_block();
  begin_if(condition);
  const Expr a = then();
  const Place first = declare_before(block, a.type());
  first.store(a);
  begin_else();
  const Expr b = otherwise();
  const Place second = a.type() == b.type() ? first : declare_before(block, b.type());
  second.store(b);
  end_if();
  end_block();
  return a.type() == b.type() ? first.load() : select(condition, first.load(), second.load());
}

Expr logical_and(const Expr& a, const Lazy& b) {
  return choose(a, b, [&] { return a; });
}

Expr logical_or(const Expr& a, const Lazy& b) {
  return choose(a, [&] { return a; }, b);
}

}  // namespace raddle::lang
