// Where a task's memories are, and pointers into them.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "codegen/spirv/emission.h"

namespace raddle::codegen::spirv {

/// What one access moves: a scalar as it is stored, or several words.
struct Element {
  Scalar scalar;
  int count = 1;

  [[nodiscard]] int bytes() const { return byte_size(scalar) * count; }
  auto operator<=>(const Element&) const = default;
};

class Memories {
 public:
  /// Throws if they do not fit the device.
  explicit Memories(Emission& emission);

  /// How one scalar of a device or shared memory is stored.
  [[nodiscard]] Element element(ir::MemoryId memory) const;
  /// Whether the memory can be seen as elements of any other type.
  [[nodiscard]] bool has_views(ir::MemoryId memory) const;
  Id type(Element element);

  /// To the element that starts `skipped` scalars past where the op goes.
  Id pointer(const ir::Op& op, Element element, int skipped = 0);
  /// The operands that end a load or store.
  [[nodiscard]] Words access_operands(const ir::Op& op, int alignment) const;

  /// Local memories and addresses belong to one function.
  void begin_function();

  [[nodiscard]] std::vector<std::uint32_t> read_slots() const;
  [[nodiscard]] std::vector<std::uint32_t> written_slots() const {
    return {written_slots_.begin(), written_slots_.end()};
  }
  [[nodiscard]] std::int64_t local_bytes() const { return local_bytes_; }

  /// The word that these scalars were unpacked from, so that a copy need not pack them again.
  std::map<Ids, Id> loaded_words;

 private:
  void reserve(const ir::Op& op);
  [[nodiscard]] bool is_written(const ir::Memory& memory) const;

  Id array_type(Id element, std::int64_t length);
  /// A struct around an array with an explicit layout; of any length if that is 0.
  Id block_type(Element element, std::int64_t length);
  Id index(const ir::Op& op, std::int64_t displacement);
  Id address(const ir::Op& op);
  Id device_pointer(const ir::Op& op, Element element, std::int64_t displacement);
  Id shared_pointer(const ir::Op& op, Element element, std::int64_t displacement);
  Id local_pointer(const ir::Op& op, std::int64_t displacement);

  Emission& out_;
  const ir::Function& source_;
  std::set<std::uint32_t> used_slots_;
  std::set<std::uint32_t> written_slots_;
  std::set<std::int64_t> written_groups_;
  std::set<std::uint32_t> hold_tiles_;
  /// Whether threads may pass values to each other through device memory.
  bool synchronises_ = false;
  /// Whether all shared memory is one stretch of bytes, with a variable for each type that it is seen as.
  bool aliases_shared_ = false;
  std::map<std::uint32_t, std::int64_t> starts_;
  std::int64_t shared_bytes_ = 0;
  std::int64_t local_bytes_ = 0;

  std::map<std::pair<Element, bool>, Id> device_blocks_;
  std::map<Element, Id> shared_views_;
  std::map<std::uint32_t, Id> shared_variables_;
  /// By memory: a local's variable, or the address of one that comes in a slot.
  std::map<std::uint32_t, Id> bases_;
  /// By block, memory and offset.
  std::map<std::tuple<Id, std::uint32_t, std::uint32_t>, Id> addresses_;
};

}  // namespace raddle::codegen::spirv
