// What a kernel can assign to.
#pragma once

#include "raddle/embed/value.h"

namespace raddle {

/// A cell of an array, a local, or some components of one. As with a C++ reference, a copy names the same thing, and
/// each use reads what is there at the time.
template <class T>
class Ref : public embed::Indexable<T, Ref> {
 public:
  using Assigned = embed::Shaped<embed::type_of<T>.shape>;

  explicit Ref(embed::Source source) : embed::Indexable<T, Ref>(std::move(source)) {}
  Ref(const Ref&) = default;
  // Out of the way, so that assigning one `Ref` to another stores, and knows its line.
  Ref& operator=(const Ref&)
    requires false;

  Ref& operator=(const Assigned& value) {
    this->source().place().store(value.use());
    return *this;
  }

  // These five are atomic wherever another iteration could be looking, which is how reductions are written.
  void operator+=(const Assigned& value) { this->source().place().atomic(Opcode::add, value.use()); }
  void operator-=(const Assigned& value) { this->source().place().atomic(Opcode::sub, value.use()); }
  void operator&=(const Assigned& value) { this->source().place().atomic(Opcode::bit_and, value.use()); }
  void operator|=(const Assigned& value) { this->source().place().atomic(Opcode::bit_or, value.use()); }
  void operator^=(const Assigned& value) { this->source().place().atomic(Opcode::bit_xor, value.use()); }

  // These load, operate and store.
  void operator*=(const Assigned& value) { update(Opcode::mul, value.use()); }
  void operator/=(const Assigned& value) { update(Opcode::div, value.use()); }
  void operator%=(const Assigned& value) { update(Opcode::rem, value.use()); }
  void operator<<=(const Assigned& value) { update(Opcode::shl, value.use()); }
  void operator>>=(const Assigned& value) { update(Opcode::shr, value.use()); }

 private:
  void update(Opcode code, const lang::Expr& value) {
    this->source().place().store(lang::apply(code, {this->source().read(), value}));
  }
};

/// A local of the kernel, which lives until its block ends. Copying or moving one declares another.
template <class T>
class Var : public Ref<T> {
  using Where = embed::Where;

 public:
  /// Zero.
  Var(const Where& where = Where::current()) : Var(false, where) {}
  template <embed::Fits<embed::type_of<T>.shape> X>
  Var(const X& initial, const Where& where = Where::current()) : Var(embed::Argument(initial, where).use()) {}
  Var(std::initializer_list<embed::Argument> parts, const Where& where = Where::current())
      : Var(embed::Argument(parts, embed::type_of<T>.shape, where).use()) {}
  Var(const Var& other, const Where& where = Where::current()) : Var(embed::Argument(other, where).use()) {}

  Var& operator=(const Var&)
    requires false;
  using Ref<T>::operator=;

 private:
  explicit Var(const lang::Expr& initial)
      : Ref<T>(embed::Source(lang::declare(lang::coerce(initial, embed::type_of<T>)))) {}
};

template <embed::AnyValue X>
Var(X) -> Var<embed::HostLike<X>>;

// Each converts the value to the target's type, combines it with each component atomically, and returns what was there.
#define RADDLE_ATOMIC(name, code)                                               \
  template <class T>                                                            \
  Value<T> name(const Ref<T>& target, const typename Ref<T>::Assigned& value) { \
    return Value<T>(target.source().place().atomic(Opcode::code, value.use())); \
  }
RADDLE_ATOMIC(atomic_add, add)
RADDLE_ATOMIC(atomic_sub, sub)
RADDLE_ATOMIC(atomic_mul, mul)
RADDLE_ATOMIC(atomic_min, min)
RADDLE_ATOMIC(atomic_max, max)
RADDLE_ATOMIC(atomic_and, bit_and)
RADDLE_ATOMIC(atomic_or, bit_or)
RADDLE_ATOMIC(atomic_xor, bit_xor)
RADDLE_ATOMIC(atomic_exchange, replace)
#undef RADDLE_ATOMIC

// These three and `atomic_exchange` also order the accesses around them, so locks can be built from them.
template <class T>
Value<T> atomic_load(const Ref<T>& target, const embed::Where& where = embed::Where::current()) {
  embed::mark(where);
  return Value<T>(target.source().place().atomic_load());
}

template <class T>
void atomic_store(const Ref<T>& target, const typename Ref<T>::Assigned& value) {
  target.source().place().atomic(Opcode::replace, value.use());
}

/// Stores `value` in each component whose bits are those of `expected`, and returns what was there.
template <class T>
Value<T> atomic_compare_and_swap(const Ref<T>& target, const typename Ref<T>::Assigned& expected,
                                 const typename Ref<T>::Assigned& value) {
  return Value<T>(target.source().place().compare_and_swap(expected.use(), value.use()));
}

}  // namespace raddle
