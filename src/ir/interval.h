// Ranges of integer values.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "raddle/core/opcode.h"
#include "raddle/core/types.h"

namespace raddle::ir {

/// Inclusive bounds. The default says nothing, and is what floats have, and any u64 that may pass 2^63.
struct Interval {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();

  /// Every value of the type.
  static Interval of(Scalar type);
  static Interval of_constant(Scalar type, Bits value);

  [[nodiscard]] bool is_known() const { return *this != Interval{}; }
  [[nodiscard]] bool within(Interval other) const { return low >= other.low && high <= other.high; }
  [[nodiscard]] bool is_non_negative() const { return low >= 0; }
  [[nodiscard]] Interval join(Interval other) const;
  /// Itself if the type holds all of it; otherwise the value may have wrapped, and could be anything in the type.
  [[nodiscard]] Interval wrapped_to(Scalar type) const;
  bool operator==(const Interval&) const = default;
};

/// The range of an elementwise op's result, from the type and ranges of its operands.
Interval infer_range(Opcode code, Scalar type, std::span<const Interval> operands);

}  // namespace raddle::ir
