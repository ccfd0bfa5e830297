// Tensor cores read 16 bytes from each of eight rows at once. If the rows' length is a power of two, those fall in the
// same banks, and padding them would slow `cp.async`. So such an array is swizzled: within each line of 128 bytes, the
// number of each 16-byte chunk is XORed with that of its row.
#pragma once

#include <cstdint>
#include <map>

#include "codegen/llvm/emission.h"

namespace raddle::codegen {

/// Places a task's shared memories. CUDA lets a module declare only 48 KiB; if they need more, or some are swizzled,
/// the launch provides one array for them all.
class SharedMemory {
 public:
  SharedMemory(const ir::Function& task, llvm::Module& module);

  MemoryHandle reserve(const ir::Memory& memory);
  /// What the launch must provide.
  [[nodiscard]] std::int64_t dynamic_bytes() const;

 private:
  llvm::Module& module_;
  std::map<const ir::Memory*, int> swizzled_row_bytes_;
  std::map<const ir::Memory*, std::int64_t> offsets_;
  std::int64_t bytes_ = 0;
};

/// The address that an op on shared memory names, moved on by `varying` scalars, if not null, and `displacement`.
llvm::Value* shared_address(Emission& emission, const ir::Op& op, llvm::Value* varying = nullptr,
                            std::int64_t displacement = 0);

}  // namespace raddle::codegen
