#include "codegen/llvm/shared_memory.h"

#include <llvm/IR/Module.h>

#include "codegen/llvm/emission.h"

namespace raddle::codegen {
namespace {

constexpr std::int64_t most_declared_bytes = std::int64_t{48} << 10;
constexpr int alignment = 16;

std::int64_t bytes_of(const ir::Memory& memory) {
  return llvm::alignTo(std::max<std::int64_t>(memory.layout.span(), 1) * byte_size(memory.scalar), alignment);
}

llvm::GlobalVariable* declare(llvm::Module& module, std::int64_t bytes, const char* name) {
  llvm::Type* storage = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), bytes);
  auto* variable = new llvm::GlobalVariable(
      module, storage, false, bytes > 0 ? llvm::GlobalValue::InternalLinkage : llvm::GlobalValue::ExternalLinkage,
      bytes > 0 ? llvm::UndefValue::get(storage) : nullptr, name, nullptr, llvm::GlobalValue::NotThreadLocal,
      shared_space);
  variable->setAlignment(llvm::Align(alignment));
  return variable;
}

}  // namespace

SharedMemory::SharedMemory(const ir::Function& task, llvm::Module& module) : module_(module) {
  task.walk(ir::Function::body, [&](const ir::Op& op) {
    if (!op.memory || task[op.memory].space != ir::Space::shared) return;
    if (offsets_.try_emplace(&task[op.memory], bytes_).second) bytes_ += bytes_of(task[op.memory]);
  });
}

std::int64_t SharedMemory::dynamic_bytes() const { return bytes_ > most_declared_bytes ? bytes_ : 0; }

llvm::Constant* SharedMemory::reserve(const ir::Memory& memory) {
  if (dynamic_bytes() == 0) return declare(module_, bytes_of(memory), "block_memory");
  constexpr const char* name = "launch_memory";
  llvm::GlobalVariable* all = module_.getNamedGlobal(name);
  llvm::IRBuilder<> constants(module_.getContext());
  return llvm::ConstantExpr::getGetElementPtr(constants.getInt8Ty(), all != nullptr ? all : declare(module_, 0, name),
                                              constants.getInt64(offsets_.at(&memory)));
}

}  // namespace raddle::codegen
