// Blocks of threads, shared memory, subgroups and cooperative matrices. `lang/simt.h` and the headers of `lib` that are
// included here say what each thing does.
#pragma once

#include <array>
#include <functional>

#include "raddle/embed/array.h"
#include "raddle/embed/control.h"
#include "raddle/lib/collectives.h"
#include "raddle/lib/copies.h"
#include "raddle/lib/linear_algebra.h"
#include "raddle/lib/matrix_product.h"

namespace raddle::simt {

using embed::Where;
using lang::Order;
using lib::Copiers;

/// Of the device that the kernel is being traced for, so C++'s own `if` can choose by them.
inline const Capabilities& properties() { return lang::capabilities(); }

namespace detail {

template <class T>
concept Cells = requires(const T& array) { array.cells(); };

template <int rank>
auto position(const lang::Expr& vector) {
  if constexpr (rank == 1) {
    return Value<int>(lang::component(vector, 0));
  } else {
    return Value<vec<int, rank>>(vector);
  }
}

/// Calls a function of `lang` at the user's line.
template <class Function, class... Arguments>
decltype(auto) at(const Where& where, const Function& function, const Arguments&... arguments) {
  embed::mark(where);
  return std::invoke(function, arguments...);
}

template <class X>
using Like = Value<embed::HostLike<X>>;

}  // namespace detail

/// Runs `body(block, thread)` for each thread of each block: `launch({rows, columns}, {16, 16}, body)`. A position is
/// an int if it has one axis, and otherwise a vector. The last axis is fastest.
template <int grid_rank, int block_rank, class Body>
void launch(const embed::Argument (&grid)[grid_rank], const int (&block)[block_rank], const Body& body,
            const LoopConfig& config = {}, const Where& where = Where::current()) {
  std::vector<lang::Expr> extents;
  for (const embed::Argument& extent : grid) extents.push_back(extent.use());
  const lang::LaunchPosition position = detail::at(where, lang::begin_launch, extents, std::span(block), config);
  body(detail::position<grid_rank>(position.block), detail::position<block_rank>(position.thread));
  lang::end_loop();
}

inline int block_size(const Where& where = Where::current()) { return detail::at(where, lang::block_size); }
inline Value<int> thread_index(const Where& where = Where::current()) {
  return Value<int>(detail::at(where, lang::thread_index));
}
inline Value<int> block_index(const Where& where = Where::current()) {
  return Value<int>(detail::at(where, lang::block_index));
}
inline Value<int> block_count(const Where& where = Where::current()) {
  return Value<int>(detail::at(where, lang::block_count));
}

/// `shared<float>({16, 17})`.
template <class T, int rank>
Array<T, rank> shared(const std::int64_t (&shape)[rank], const Where& where = Where::current()) {
  return Array<T, rank>(detail::at(where, lang::shared_array, embed::type_of<T>, std::span(shape)));
}

inline void barrier(const Where& where = Where::current()) { detail::at(where, lang::block_barrier); }
inline void fence(Scope scope, const Where& where = Where::current()) { detail::at(where, lang::fence, scope); }

// Atomics with a scope and an order.

/// `combiner` is add, sub, mul, min, max, bit_and, bit_or, bit_xor or replace.
template <class T>
Value<T> atomic(Opcode combiner, const Ref<T>& target, const typename Ref<T>::Assigned& value, Scope scope,
                Order order) {
  return Value<T>(lang::ordered_atomic(target.source().place(), combiner, std::array{value.use()}, scope, order));
}
template <class T>
Value<T> atomic_load(const Ref<T>& target, Scope scope, Order order, const Where& where = Where::current()) {
  embed::mark(where);
  return Value<T>(lang::ordered_atomic(target.source().place(), Opcode::keep, {}, scope, order));
}
template <class T>
void atomic_store(const Ref<T>& target, const typename Ref<T>::Assigned& value, Scope scope, Order order) {
  atomic(Opcode::replace, target, value, scope, order);
}
template <class T>
Value<T> atomic_compare_and_swap(const Ref<T>& target, const typename Ref<T>::Assigned& expected,
                                 const typename Ref<T>::Assigned& value, Scope scope, Order order) {
  const std::array operands{value.use(), expected.use()};
  return Value<T>(lang::ordered_atomic(target.source().place(), Opcode::replace_if, operands, scope, order));
}

/// `subgroup()` or `warp()`.
class Group {
 public:
  using Mask = Value<std::uint64_t>;

  explicit Group(lib::Group group) : group_(std::move(group)) {}
  [[nodiscard]] Group among(const embed::Argument& mask) const { return Group(group_.among(mask.use())); }

  [[nodiscard]] int size() const { return group_.size(); }
#define RADDLE_ASKS(Result, name)                                          \
  [[nodiscard]] Result name(const Where& where = Where::current()) const { \
    return Result(detail::at(where, &lib::Group::name, group_));           \
  }
  RADDLE_ASKS(Value<int>, lane)
  RADDLE_ASKS(Value<int>, index)
  RADDLE_ASKS(Mask, members)
  RADDLE_ASKS(Mask, lanes_below)
  RADDLE_ASKS(Value<bool>, elect)
#undef RADDLE_ASKS
  void barrier(const Where& where = Where::current()) const { detail::at(where, &lib::Group::barrier, group_); }

  [[nodiscard]] Mask ballot(const embed::Condition& condition) const { return Mask(group_.ballot(condition.use())); }
  [[nodiscard]] Mask match(const embed::Condition& value, int bits = 0) const {
    return Mask(group_.match(value.use(), bits));
  }
  [[nodiscard]] Value<bool> any(const embed::Condition& condition) const {
    return Value<bool>(group_.any(condition.use()));
  }
  [[nodiscard]] Value<bool> all(const embed::Condition& condition) const {
    return Value<bool>(group_.all(condition.use()));
  }
  [[nodiscard]] Value<bool> all_equal(const embed::Argument& value) const {
    return Value<bool>(group_.all_equal(value.use()));
  }

#define RADDLE_SHUFFLE(name)                                                               \
  template <embed::AnyValue X>                                                             \
  [[nodiscard]] detail::Like<X> name(const X& value, const embed::Argument& lanes) const { \
    return detail::Like<X>(group_.name(embed::read(value), lanes.use()));                  \
  }
  RADDLE_SHUFFLE(shuffle)
  RADDLE_SHUFFLE(shuffle_up)
  RADDLE_SHUFFLE(shuffle_down)
  RADDLE_SHUFFLE(shuffle_xor)
#undef RADDLE_SHUFFLE
  template <embed::AnyValue X>
  [[nodiscard]] detail::Like<X> broadcast_first(const X& value, const Where& where = Where::current()) const {
    return detail::Like<X>(group_.broadcast_first(embed::Argument(value, where).use()));
  }

#define RADDLE_COMBINES(name)                                                           \
  template <embed::AnyValue X>                                                          \
  [[nodiscard]] detail::Like<X> name(const X& value, Opcode combiner = Opcode::add,     \
                                     const Where& where = Where::current()) const {     \
    return detail::Like<X>(group_.name(combiner, embed::Argument(value, where).use())); \
  }
  RADDLE_COMBINES(reduce)
  RADDLE_COMBINES(inclusive_scan)
  RADDLE_COMBINES(exclusive_scan)
#undef RADDLE_COMBINES

 private:
  lib::Group group_;
};

inline Group subgroup(const Where& where = Where::current()) { return Group(detail::at(where, lib::Group::subgroup)); }
inline Group warp() { return Group(lib::Group::warp()); }

// Each of these is also a barrier.

inline Value<int> block_count_if(const embed::Condition& condition) {
  return Value<int>(lib::block_count_if(condition.use()));
}
inline Value<bool> block_any(const embed::Condition& condition) { return Value<bool>(lib::block_any(condition.use())); }
inline Value<bool> block_all(const embed::Condition& condition) { return Value<bool>(lib::block_all(condition.use())); }

template <embed::AnyValue X>
detail::Like<X> block_reduce(const X& value, Opcode combiner = Opcode::add, const Where& where = Where::current()) {
  return detail::Like<X>(lib::block_reduce(combiner, embed::Argument(value, where).use()));
}

template <class T>
struct BlockScan {
  Value<T> inclusive;
  Value<T> exclusive;
  Value<T> total;
};
template <embed::AnyValue X>
BlockScan<embed::HostLike<X>> block_scan(const X& value, Opcode combiner = Opcode::add,
                                         const Where& where = Where::current()) {
  const auto [inclusive, exclusive, total] = lib::block_scan(combiner, embed::Argument(value, where).use());
  return {detail::Like<X>(inclusive), detail::Like<X>(exclusive), detail::Like<X>(total)};
}

// Vectors and copies. An array is an `Array`, a `Field` or a shared one.

/// `load<4>(array, i)`, or with a vector of indices.
template <int length, detail::Cells A>
auto load(const A& array, const embed::Argument& subscript) {
  using Cell = decltype(array[subscript])::Held;
  return Value<vec<Cell, length>>(lib::load_vector(array.cells(), std::array{subscript.use()}, length));
}
template <detail::Cells A>
void store(const A& array, const embed::Argument& subscript, const embed::Argument& vector) {
  lib::store_vector(array.cells(), std::array{subscript.use()}, vector.use());
}

template <embed::AnyValue A, embed::AnyValue B>
auto widening_dot(const A& a, const B& b, const Where& where = Where::current()) {
  embed::mark(where);
  constexpr Scalar sum = lib::widening_dot_type(embed::type_of<A>.scalar, embed::type_of<B>.scalar);
  return embed::typed<ValueType{sum, {}}>(lib::widening_dot(embed::read(a), embed::read(b)));
}

template <detail::Cells To, detail::Cells From>
void copy(const To& to, const From& from, Copiers copiers = Copiers::block, const Where& where = Where::current()) {
  embed::mark(where);
  lib::copy(to.cells(), from.cells(), copiers);
}
template <detail::Cells To, detail::Cells From>
void copy_async(const To& to, const From& from, Copiers copiers = Copiers::block,
                const Where& where = Where::current()) {
  embed::mark(where);
  lib::copy_async(to.cells(), from.cells(), copiers);
}
inline void commit_copies(const Where& where = Where::current()) { detail::at(where, lib::commit_copies); }
inline void wait_for_copies(int groups_left = 0, const Where& where = Where::current()) {
  detail::at(where, lib::wait_for_copies, groups_left);
}

/// One of the three matrices of a `MatrixProduct`.
class CooperativeMatrix {
 public:
  explicit CooperativeMatrix(lib::CooperativeMatrix matrix) : matrix_(std::move(matrix)) {}

  void fill(const embed::Condition& value) const { matrix_.fill(value.use()); }
  template <detail::Cells A>
  void load(const A& array, const embed::Argument& row, const embed::Argument& column, bool transposed = false) const {
    const lang::Expr& top = row.use();
    matrix_.load(array.cells(), top, column.use(), transposed);
  }
  template <detail::Cells A>
  void store(const A& array, const embed::Argument& row, const embed::Argument& column, bool transposed = false) const {
    const lang::Expr& top = row.use();
    matrix_.store(array.cells(), top, column.use(), transposed);
  }
  void add_product(const CooperativeMatrix& left, const CooperativeMatrix& right,
                   const Where& where = Where::current()) const {
    embed::mark(where);
    matrix_.add_product(left.matrix_, right.matrix_);
  }

 private:
  lib::CooperativeMatrix matrix_;
};

/// A `rows` by `depth` matrix of `Input` times a `depth` by `columns` one. Each function declares a matrix of zeros.
template <class Input>
class MatrixProduct {
 public:
  MatrixProduct(int rows, int columns, int depth) : shape_{embed::type_of<Input>.scalar, rows, columns, depth} {}

  [[nodiscard]] bool runs_on_matrix_units() const { return lib::runs_on_matrix_units(shape_); }
  [[nodiscard]] CooperativeMatrix left(const Where& where = Where::current()) const {
    return declare(Role::left, where);
  }
  [[nodiscard]] CooperativeMatrix right(const Where& where = Where::current()) const {
    return declare(Role::right, where);
  }
  [[nodiscard]] CooperativeMatrix sum(const Where& where = Where::current()) const { return declare(Role::sum, where); }

 private:
  using Role = lib::CooperativeMatrix::Role;

  [[nodiscard]] CooperativeMatrix declare(Role role, const Where& where) const {
    embed::mark(where);
    return CooperativeMatrix({shape_, role});
  }

  lib::ProductShape shape_;
};

}  // namespace raddle::simt
