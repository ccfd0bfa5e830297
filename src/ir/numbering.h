#pragma once

#include <array>
#include <vector>

#include "ir/flat_map.h"
#include "ir/function.h"

namespace raddle::ir {

/// The value that each pure op gave when it was last asked for. Most ops are the first to have their newest operand,
/// so such an op is filed under that. Lookups then stay in cache, however long the kernel.
class Numbering {
 public:
  struct Key {
    Opcode code{};
    Opcode combiner{};
    Type type;
    std::array<Value, 3> operands;
    std::int64_t immediate = 0;
    bool operator==(const Key&) const = default;
  };

  /// Null if there is none.
  [[nodiscard]] Value find(const Key& key) const;
  void set(const Key& key, Value value);
  void reserve(std::size_t values) { first_users_.reserve(values); }

 private:
  struct Entry {
    Key key;
    Value value;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept;
  };

  std::vector<Entry> first_users_;
  FlatMap<Key, Value, Hash> others_;
};

}  // namespace raddle::ir
