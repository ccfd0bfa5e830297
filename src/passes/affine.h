// Integers as sums of multiples of other values.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/builder.h"

namespace raddle::passes {

/// Coefficients wrap at 64 bits, so the form equals the value modulo its width.
struct Affine {
  struct Term {
    ir::Value value;
    std::uint64_t coefficient = 1;
    bool operator==(const Term&) const = default;
  };
  std::vector<Term> terms;
  std::uint64_t constant = 0;

  /// Looks through a bounded number of sums, differences and products with constants.
  static Affine of(const ir::Function& function, ir::Value value);
  void add(ir::Value value, std::uint64_t coefficient);
  /// What multiplies a loop's index, unless something else in the loop moves the sum too.
  [[nodiscard]] std::optional<std::uint64_t> step_along(const ir::Function& function, ir::Value index) const;
  /// Works out the sum.
  ir::Value emit(ir::Builder& out, ir::Type type, const ir::ValueMap& map) const;
  bool operator==(const Affine&) const = default;
};

/// Whether a term is a loop's index, perhaps converted to the type of an offset.
bool is_index(const ir::Function& function, ir::Value term, ir::Value index);

/// How far an offset moves when a loop's index rises by one; 0 if that is not known. Turns a gang apart move at least
/// this far: the step is taken modulo 2^32, and no offset is so narrow that converting the index to its type joins
/// them.
std::int64_t step_of(const ir::Function& function, ir::Value offset, ir::Value index);

}  // namespace raddle::passes
