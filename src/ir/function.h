// The IR: structured SSA in flat arrays. `ops.def` says what each op means.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/interval.h"
#include "ir/locations.h"
#include "ir/ops.h"
#include "raddle/core/external.h"
#include "raddle/core/layout.h"

namespace raddle::ir {

using OpId = Handle<struct OpTag>;
using Values = std::vector<Value>;

/// One operand of a `MatrixUnit`. Only the hardware knows which lane holds what, so only the `tile_` ops take one;
/// but control flow and local variables may carry it, and a constant one is zero.
struct Tile {
  enum class Role : std::uint8_t { none, left, right, sum };
  Role role = Role::none;
  std::uint8_t rows = 0;
  std::uint8_t columns = 0;

  constexpr explicit operator bool() const { return role != Role::none; }
  bool operator==(const Tile&) const = default;
};

/// A scalar, or a SIMD vector or a tile of them.
struct Type {
  Scalar scalar = Scalar::i32;
  Tile tile;
  std::uint16_t lanes = 1;

  constexpr Type() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a scalar is a type of one lane.
  constexpr Type(Scalar scalar, int lanes = 1) : scalar(scalar), lanes(static_cast<std::uint16_t>(lanes)) {}
  constexpr Type(Scalar scalar, Tile tile) : scalar(scalar), tile(tile) {}
  [[nodiscard]] constexpr bool is_vector() const { return lanes > 1; }
  [[nodiscard]] constexpr Type with(Scalar other) const { return {other, lanes}; }
  bool operator==(const Type&) const = default;
};

enum class Space : std::uint8_t {
  argument,  ///< The caller's array.
  frame,     ///< One for a launch: locals declared outside parallel loops, and what tasks hand each other.
  local,     ///< One for an iteration of a parallel loop; after scheduling, one for a thread.
  shared,    ///< One for a block of threads.
};

/// What a load or store names. Only an argument's contents are defined when a launch starts.
struct Memory {
  Space space = Space::local;
  Scalar scalar = Scalar::f32;
  Tile tile;  ///< If set, this is a local variable that holds one.
  Layout layout;
  /// An argument, or once tasks are split a frame memory, starts `byte_offset` past the address in this slot. If the
  /// layout is not static, an extent and a stride for each of its digits follow in the next slots.
  std::uint32_t slot = 0;
  std::int64_t byte_offset = 0;

  // Facts about an argument. A trace claims none; the driver checks them at launch and compiles for what it finds.
  std::uint32_t alias_group = 0;  ///< Arguments in different groups share no scalar.
  bool contiguous = false;        ///< Dynamic strides follow from the extents, in row-major order.
  bool compact = false;           ///< A dynamic layout spans fewer than `compact_limit` scalars.
  int alignment = 0;              ///< Of the address, in bytes, where it is more than the scalar's size.

  std::int64_t max_span = 0;  ///< If not 0, every offset in a dynamic layout is below it, and none is negative.

  /// No two threads touch the same scalar within a task, so updates need no atomics.
  bool per_worker = false;
  /// A sparse or quantised field as traced, whose accesses a pass will replace. Its strides mean nothing.
  bool stand_in = false;

  [[nodiscard]] Type cell() const { return {scalar, tile}; }
  [[nodiscard]] std::uint32_t extent_slot(std::uint32_t digit) const { return slot + 1 + (2 * digit); }
  [[nodiscard]] std::uint32_t stride_slot(std::uint32_t digit) const { return slot + 2 + (2 * digit); }
  /// A bound on the offsets of a flat memory, if one is known.
  [[nodiscard]] std::optional<std::int64_t> span_bound() const;
  bool operator==(const Memory&) const = default;
};

/// Memories spanning fewer scalars than this use 32-bit offsets, with room to spare for a displacement.
inline constexpr std::int64_t compact_limit = std::int64_t{1} << 30;

/// The user's requests for a parallel loop; 0 leaves the choice to the compiler.
struct LoopHints {
  std::int32_t block_size = 0;
  std::int32_t max_threads = 0;
  std::int32_t lanes = 0;
  bool concurrent = false;  ///< It need not wait for the parallel loop before it.
  /// Its last axis is the threads of a block, `block_size` of them, and the others are the blocks.
  bool cooperative = false;
  /// Found by a pass, for a loop that holds another: no iteration reads what another writes, so none waits.
  bool isolated = false;

  [[nodiscard]] std::int64_t pack() const {
    return (std::int64_t{max_threads} << 32) | (isolated ? 1 << 26 : 0) | (cooperative ? 1 << 25 : 0) |
           (concurrent ? 1 << 24 : 0) | (lanes << 16) | block_size;
  }
  static LoopHints unpack(std::int64_t packed) {
    const auto low = static_cast<std::int32_t>(packed);
    return {low & 0xffff,           static_cast<std::int32_t>(packed >> 32),
            (low >> 16) & 0xff,     (low & (1 << 24)) != 0,
            (low & (1 << 25)) != 0, (low & (1 << 26)) != 0};
  }
};

/// What an op holds besides its operands. The op table says which of these it uses.
struct Attributes {
  std::int64_t immediate = 0;  ///< For `shuffle`, an index into `Function::patterns`.
  MemoryId memory;
  Opcode combiner = Opcode::add;
  /// Of an `atomic` that orders no other access: the threads among which it need be atomic.
  std::optional<Scope> relaxed;
  std::array<RegionId, 2> regions;
};

struct Op : Attributes {
  Opcode code = Opcode::constant;
  LocationId location;
  std::uint32_t first_operand = 0;
  std::uint32_t operand_count = 0;
  std::uint32_t first_result = 0;
  std::uint32_t result_count = 0;

  [[nodiscard]] Value result(std::uint32_t number = 0) const { return {first_result + number}; }
  [[nodiscard]] Values results() const;
  [[nodiscard]] std::span<const RegionId> owned_regions() const {
    return {regions.data(), regions[1] ? 2U : regions[0] ? 1U : 0U};
  }
  [[nodiscard]] bool is_loop() const { return code == Opcode::for_ || code == Opcode::while_; }
};

struct Region {
  Values arguments;
  std::vector<OpId> ops;
  Values yields;
};

struct ValueInfo {
  Type type;
  OpId op;          ///< None for a region's argument.
  RegionId region;  ///< None for a leaf.
  Interval range;   ///< Holds in every lane, wherever the value is visible.
};

/// A kernel, or one of its tasks. Its arguments are an array of 64-bit slots.
struct Function {
  static constexpr RegionId body{0};

  std::string name;
  bool fast_math = true;
  std::uint32_t slot_count = 0;
  std::vector<Memory> memories;
  std::vector<External> externals;
  std::shared_ptr<Locations> locations = std::make_shared<Locations>();

  std::vector<Op> ops;
  std::vector<ValueInfo> values;
  Values operand_pool;
  std::vector<Region> regions{1};
  std::vector<std::vector<int>> patterns;

  /// A function with the same name, arguments, memories and externals, and no code.
  [[nodiscard]] Function without_code() const;

  const Op& operator[](OpId id) const { return ops[id.index]; }
  const Region& operator[](RegionId id) const { return regions[id.index]; }
  const ValueInfo& operator[](Value value) const { return values[value.index]; }
  const Memory& operator[](MemoryId id) const { return memories[id.index]; }

  [[nodiscard]] Type type(Value value) const { return values[value.index].type; }
  /// Valid until the next op is added.
  [[nodiscard]] std::span<const Value> operands(const Op& op) const {
    return {operand_pool.data() + op.first_operand, op.operand_count};
  }
  [[nodiscard]] Value operand(const Op& op, std::uint32_t number) const {
    return operand_pool[op.first_operand + number];
  }
  /// The operands of a memory op that say where it goes.
  [[nodiscard]] std::span<const Value> subscript(const Op& op) const;
  /// Those before the subscript.
  [[nodiscard]] std::span<const Value> data(const Op& op) const {
    return operands(op).first(op.operand_count - subscript(op).size());
  }
  /// The arguments of a loop's region that hold its carried values.
  [[nodiscard]] std::span<const Value> carried(const Op& loop) const {
    return std::span(regions[loop.regions[0].index].arguments).last(loop.result_count);
  }
  /// The op that made the value, if it has this opcode. Valid until the next op is added.
  [[nodiscard]] const Op* match(Value value, Opcode code) const {
    const OpId id = values[value.index].op;
    return id && ops[id.index].code == code ? &ops[id.index] : nullptr;
  }
  [[nodiscard]] std::optional<Bits> constant(Value value) const {
    const Op* op = match(value, Opcode::constant);
    return op != nullptr ? std::optional(static_cast<Bits>(op->immediate)) : std::nullopt;
  }

  /// The `routine` ops, by number.
  [[nodiscard]] std::map<std::int64_t, const Op*> routines() const;
  /// Whether the op is, or holds, one with this opcode.
  [[nodiscard]] bool holds(const Op& op, Opcode code) const;

  /// Calls `visit(op)` on every op in the region, in order, each before those it holds.
  template <class Visit>
  void walk(RegionId region, Visit&& visit) const {
    for (const OpId id : regions[region.index].ops) {
      const Op& op = ops[id.index];
      visit(op);
      for (const RegionId inner : op.owned_regions()) walk(inner, visit);
    }
  }
};

}  // namespace raddle::ir
