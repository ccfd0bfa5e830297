#pragma once

#include <cstdint>
#include <map>

#include "ir/function.h"

namespace llvm {
class Constant;
class Module;
}  // namespace llvm

namespace raddle::codegen {

/// Places a task's shared memories. CUDA lets a module declare only 48 KiB; if they need more, the launch provides
/// one array for them all.
class SharedMemory {
 public:
  SharedMemory(const ir::Function& task, llvm::Module& module);

  llvm::Constant* reserve(const ir::Memory& memory);
  /// What the launch must provide.
  [[nodiscard]] std::int64_t dynamic_bytes() const;

 private:
  llvm::Module& module_;
  std::map<const ir::Memory*, std::int64_t> offsets_;
  std::int64_t bytes_ = 0;
};

}  // namespace raddle::codegen
