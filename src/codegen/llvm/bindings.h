// The slots and memories that a task uses, and how each of its functions reaches them.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "codegen/llvm/emission.h"
#include "codegen/llvm/shared_memory.h"

namespace raddle::codegen {

class Bindings {
 public:
  Bindings(Emission& emission, llvm::Module& module);

  // Of the slots that the task reads, in rising order. The values are those of the current function.
  [[nodiscard]] std::vector<std::uint32_t> slot_numbers() const;
  [[nodiscard]] llvm::SmallVector<llvm::Type*> slot_types() const;
  [[nodiscard]] llvm::SmallVector<llvm::Value*> slot_values() const;

  // Each defines the task's params and memories, in the function just begun.
  /// From its first parameters, one for each slot. Returns the parameter after those.
  llvm::Argument* bind_to_parameters(llvm::Function& function);
  /// From an array of all the kernel's slots.
  void bind_to_array(llvm::Value* array);

  /// What the launch must provide.
  [[nodiscard]] std::int64_t dynamic_shared_bytes() const { return shared_.dynamic_bytes(); }

 private:
  struct Slot {
    bool is_address = false;
    llvm::Value* value = nullptr;
  };

  [[nodiscard]] llvm::Type* type_of(const Slot& slot) const;
  void bind_memories();
  void bind_params();
  llvm::Value* reserve_local(const ir::Memory& memory);

  Emission& emission_;
  const ir::Function& source_;
  llvm::IRBuilder<>& builder_;
  SharedMemory shared_;
  std::vector<const ir::Op*> params_;
  std::map<std::uint32_t, Slot> slots_;
  std::set<std::uint32_t> used_memories_;
  std::set<std::int64_t> written_;  ///< By `alias_key`.
  bool has_unseen_writes_ = false;
  std::int64_t local_bytes_ = 0;
};

}  // namespace raddle::codegen
