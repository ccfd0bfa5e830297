// Things that can be assigned: locals, and cells of arrays.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "raddle/core/checks.h"
#include "raddle/core/layout.h"
#include "raddle/lang/expr.h"

namespace raddle::lang {

/// Some components of one cell of a memory. Copying a `Place` copies the reference, not the contents.
class Place {
 public:
  Place() = default;

  [[nodiscard]] ValueType type() const { return {scalar_, numbers_.shape()}; }
  [[nodiscard]] Expr load() const;
  /// Converts the value to the place's type, broadcasting a scalar.
  void store(const Expr& value) const;
  /// Atomically combines the converted value into each component, and returns the old value. `code` is add, sub, mul,
  /// min, max, bit_and, bit_or, bit_xor or replace.
  Expr atomic(Opcode code, const Expr& value) const;  // NOLINT(modernize-use-nodiscard): usually a statement.
  /// Reads each component afresh, in one piece, whatever other threads are doing.
  [[nodiscard]] Expr atomic_load() const;
  /// Stores `value` in each component whose bits are those of `expected`, and returns the old value.
  Expr compare_and_swap(const Expr& expected, const Expr& value) const;  // NOLINT(modernize-use-nodiscard)

  /// The same place, whose atomics order no other access, and are atomic only among the threads of the scope.
  [[nodiscard]] Place relaxed(Scope scope) const;

  /// As the functions of the same names on values.
  [[nodiscard]] Place element(std::span<const Expr> indices) const;
  [[nodiscard]] Place line(int axis, const Expr& index) const;
  [[nodiscard]] Place pick(std::span<const int> numbers, Shape shape) const;

  /// Where its first component lies in the device's memory, as a u64. A variable has no address.
  [[nodiscard]] Expr address() const;

  /// Whether it is a variable that no other thread can reach.
  [[nodiscard]] bool is_private() const;
  /// Whether two variables may share a component.
  [[nodiscard]] bool overlaps(const Place& other) const;
  /// In its memory, whatever slice it was reached through.
  [[nodiscard]] const Expr& subscript() const { return cell_; }

 private:
  friend class ArrayRef;
  friend class TileWindow;
  friend Place declare(const Expr& initial);
  friend Place declare_before(int block, const ValueType& type);

  Place(ir::MemoryId memory, const ValueType& cell_type, Expr cell);
  /// Calls `access(component, subscript)` for each component, if the place is in range, and gathers what it returns.
  template <class Access>
  std::vector<ir::Value> for_each_component(bool has_result, const Access& access) const;
  Expr update(Opcode combiner, std::span<const Expr> operands) const;  // NOLINT(modernize-use-nodiscard)
  /// The value, converted for storing here, with a warning if that may lose precision.
  [[nodiscard]] Expr converted(const Expr& value, std::string_view operation) const;
  void check_scope() const;

  // Accesses to so many components that they are loops.
  [[nodiscard]] bool is_large() const;
  /// Returns which components it could store.
  [[nodiscard]] std::vector<bool> store_by_loop(const Expr& value) const;
  [[nodiscard]] std::optional<Expr> update_by_loop(Opcode combiner, const Expr& operand) const;
  /// `access(this place unchecked, operand)` if it is in range, or else 0.
  Expr if_in_range(const Expr& operand,  // NOLINT(modernize-use-nodiscard): a store has no use for it.
                   const std::function<Expr(const Place&, const Expr&)>& access) const;

  ir::MemoryId memory_;
  ir::RegionId scope_;  ///< Of a local.
  Scalar scalar_ = Scalar::f32;
  bool has_component_axis_ = false;
  std::optional<Scope> relaxed_;
  Expr cell_;           ///< The subscript of the cell, as a vector.
  ir::Value in_range_;  ///< If the subscript is checked.
  Expr numbers_;        ///< Which of the cell's components, in the place's shape.
};

/// A new local with the value's type and shape, which lives until the current block ends.
Place declare(const Expr& initial);
/// A new local, zero at first, that outlives the open `block` (see `begin_block`): the result of an inlined function.
Place declare_before(int block, const ValueType& type);

/// How subscripts are treated from here to the end of the kernel. Returns how they were.
Bounds set_bounds(Bounds bounds);

/// A field or array argument of the kernel being traced.
class ArrayRef {
 public:
  ArrayRef() = default;
  ArrayRef(ir::MemoryId memory, ValueType element, int rank, Scalar extent_type);

  [[nodiscard]] const ValueType& element_type() const { return element_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] ir::MemoryId memory() const { return memory_; }
  /// The first index along the axis, and how many there are. Constants for a field.
  [[nodiscard]] Expr origin(int axis) const;
  [[nodiscard]] Expr extent(int axis) const;
  /// The distance in scalars between neighbours along the axis, if it is one constant.
  [[nodiscard]] std::optional<std::int64_t> stride(int axis) const;
  /// An integer vector counts as several indices.
  [[nodiscard]] Place at(std::span<const Expr> indices) const;
  /// The same array, with its own treatment of subscripts that are out of range.
  [[nodiscard]] ArrayRef with(Bounds bounds) const;

  // Parts of the array, whose axes all start at 0. A subscript is checked or clamped in the part, then in the whole.
  /// `length` cells along the axis, `step` apart, from the index `start`.
  [[nodiscard]] ArrayRef slice(const Expr& start, const Expr& length, int axis = 0, std::int64_t step = 1) const;
  /// Python's `[start:stop:step]`: a negative bound counts from the end, and both are clipped to the axis.
  [[nodiscard]] ArrayRef clip(const std::optional<Expr>& start, const std::optional<Expr>& stop, int axis = 0,
                              std::int64_t step = 1) const;
  /// The cells with that index along the axis, which is dropped.
  [[nodiscard]] ArrayRef select(const Expr& index, int axis = 0) const;
  /// Whether subscripts are taken as they come, neither checked nor clamped.
  [[nodiscard]] bool is_unchecked() const;
  /// Whether some axis does not start at 0.
  [[nodiscard]] bool has_origins() const;

 private:
  struct Window;

  [[nodiscard]] ArrayRef part(Window window) const;
  [[nodiscard]] Place place_of(const Expr& cell) const;
  const ir::Memory& checked_memory() const;  // NOLINT(modernize-use-nodiscard): also called for the check.
  void check_axis(int axis) const;

  ir::MemoryId memory_;
  ValueType element_;
  int rank_ = 0;
  Scalar extent_type_ = Scalar::i32;
  std::optional<Bounds> bounds_;
  std::shared_ptr<const Window> window_;  ///< If it is a part of another.
  std::uint32_t trace_ = 0;
};

}  // namespace raddle::lang
