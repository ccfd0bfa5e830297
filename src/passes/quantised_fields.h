// What a trace's quantised arrays stand for. Like a sparse field, each is traced as an array of its compute type.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/function.h"
#include "passes/affine.h"
#include "raddle/core/quantised.h"

namespace raddle::passes {

/// Where one component of a quantised field lies.
struct QuantisedComponent {
  ir::MemoryId words;
  bool words_are_sparse = false;
  Packing packing;
  int member = 0;
  /// How many cells share a word along each axis. Each has all the packing's used bits, in row-major order.
  std::vector<std::int64_t> cells;
};

struct QuantisedFields {
  std::map<std::uint32_t, std::vector<QuantisedComponent>> components;  ///< By memory.
  /// A store to it marks a `for` over the cells of a word, whose turns may run in any order or in lockstep.
  ir::MemoryId word_loop;

  [[nodiscard]] const std::vector<QuantisedComponent>* find(const ir::Op& op) const {
    const auto found = op.memory ? components.find(op.memory.index) : components.end();
    return found == components.end() ? nullptr : &found->second;
  }
};

/// An access's index on one axis, less the origin, as `words` times the cells in a word, plus `rest`.
struct SplitIndex {
  static SplitIndex of(const ir::Function& function, const ir::Op& access, std::size_t axis, std::int64_t cells);

  Affine words;
  /// Its constant is less than a word, and not negative, unless splitting could overflow. Then it is the whole index.
  Affine rest;
  /// If so, the word's number is right only in the low bits, which survive multiplying it by the cells in a word.
  bool may_wrap = false;
};

}  // namespace raddle::passes
