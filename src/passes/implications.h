#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ir/function.h"

namespace raddle::passes {

/// A directed graph in which a property spreads along edges. It replaces iterating to a fixed point: an analysis states
/// its implications once, and each is followed at most once.
class Implications {
 public:
  explicit Implications(std::size_t node_count) : first_edge_(node_count, none), holds_(node_count) {}

  /// If `from` holds, so does `to`.
  void add(std::uint32_t from, std::uint32_t to) {
    if (holds_[from]) return assume(to);
    edges_.push_back({to, std::exchange(first_edge_[from], static_cast<std::uint32_t>(edges_.size()))});
  }

  void assume(std::uint32_t node) {
    pending_.push_back(node);
    while (!pending_.empty()) {
      const std::uint32_t next = pending_.back();
      pending_.pop_back();
      if (holds_[next]) continue;
      holds_[next] = true;
      for (std::uint32_t edge = first_edge_[next]; edge != none; edge = edges_[edge].next) {
        pending_.push_back(edges_[edge].to);
      }
    }
  }

  [[nodiscard]] bool holds(std::uint32_t node) const { return holds_[node]; }

 private:
  static constexpr std::uint32_t none = ir::Value::none;
  struct Edge {
    std::uint32_t to;
    std::uint32_t next;
  };

  std::vector<std::uint32_t> first_edge_;
  std::vector<Edge> edges_;
  std::vector<bool> holds_;
  std::vector<std::uint32_t> pending_;
};

}  // namespace raddle::passes
