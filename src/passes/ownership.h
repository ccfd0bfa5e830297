#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/function.h"

namespace raddle::passes {

/// How to tell, from a cell's subscript, the one iteration of a parallel loop that may touch it.
struct Ownership {
  /// The subscript on `axis` is `step * index + start`. A step of 0 stands for an index with only one value.
  struct Rule {
    std::size_t axis = 0;
    std::uint64_t step = 0;
    std::uint64_t start = 0;
    bool operator==(const Rule&) const = default;
  };

  ir::MemoryId memory;
  std::vector<Rule> rules;  ///< For each of the loop's indices.
  bool operator==(const Ownership&) const = default;
};

/// `accesses` are all that the loop makes to one alias class, before layouts are lowered. Nothing if two iterations
/// may share a cell.
std::optional<Ownership> find_ownership(const ir::Function& function, const ir::Op& loop,
                                        std::span<const ir::Op* const> accesses);

}  // namespace raddle::passes
