#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/function.h"

namespace raddle::passes {

/// Works out, for each of some threads, the values that depend only on constants and on the threads' positions.
class ThreadValues {
 public:
  using Column = std::vector<Bits>;

  ThreadValues(const ir::Function& function, std::size_t threads) : function_(function), threads_(threads) {}

  void define(ir::Value value, Column column) { known_[value.index] = std::move(column); }
  const std::optional<Column>& operator[](ir::Value value) { return find(value, 0); }

 private:
  const std::optional<Column>& find(ir::Value value, int depth);
  std::optional<Column> compute(const ir::Op& op, int depth);

  const ir::Function& function_;
  std::size_t threads_;
  std::unordered_map<std::uint32_t, std::optional<Column>> known_;
};

}  // namespace raddle::passes
