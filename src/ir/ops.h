// What the op table says about each op.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "raddle/core/opcode.h"
#include "raddle/core/types.h"

namespace raddle::ir {

enum class Domain : std::uint8_t { any, number, integer, bits, real };
enum class Effect : std::uint8_t { pure, reads, writes, updates, orders, controls };

struct OpInfo {
  enum Trait : std::uint8_t {
    plain = 0,
    elementwise = 1,
    commutes = 2,
    compares = 4,
    // Which of an `Op`'s attributes mean something.
    immediate = 8,
    memory = 16,
    combiner = 32,
    pattern = 64,
  };

  std::string_view name;
  int operand_count = 0;  ///< Of an elementwise op.
  Domain domain = Domain::any;
  Effect effect = Effect::pure;
  unsigned traits = plain;
  int cost = 0;  ///< Roughly, in simple instructions.

  [[nodiscard]] bool is(Trait trait) const { return (traits & trait) != 0; }
};

/// The whole table, indexed by opcode.
std::span<const OpInfo> op_table();
inline const OpInfo& info(Opcode code) { return op_table()[static_cast<int>(code)]; }
std::optional<Opcode> find_opcode(std::string_view name);

bool admits(Domain domain, Scalar type);
/// Whether the op works lane by lane: the elementwise ops, `select`, `convert` and `bit_cast`.
bool is_lanewise(Opcode code);
/// Whether `accumulate` and `reduce` can combine with it, in any order: add, mul, min, max and the three bit ops.
bool is_combiner(Opcode code);
/// What else `atomic` can combine with.
inline bool is_exchange(Opcode code) {
  return code == Opcode::keep || code == Opcode::replace || code == Opcode::replace_if;
}

/// One lane of an elementwise op whose operands have the given type.
Bits evaluate(Opcode code, Scalar type, std::span<const Bits> operands);
Bits evaluate_convert(Scalar from, Scalar to, Bits value);
Bits evaluate_bit_cast(Scalar to, Bits value);
/// The value that `combiner` leaves every other unchanged by: -0.0 for a float sum, NaN for a float min or max.
Bits identity(Opcode combiner, Scalar type);

}  // namespace raddle::ir
