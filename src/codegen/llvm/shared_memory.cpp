#include "codegen/llvm/shared_memory.h"

#include <llvm/IR/Module.h>

#include <bit>

#include "ir/fold.h"

namespace raddle::codegen {
namespace {

constexpr std::int64_t most_declared_bytes = std::int64_t{48} << 10;
constexpr int chunk_bytes = 16;
constexpr int line_bytes = 128;
constexpr int chunks_in_line = line_bytes / chunk_bytes;

std::int64_t bytes_of(const ir::Memory& memory) {
  return llvm::alignTo(std::max<std::int64_t>(memory.layout.span(), 1) * byte_size(memory.scalar), chunk_bytes);
}

llvm::GlobalVariable* declare(llvm::Module& module, std::int64_t bytes, const char* name) {
  llvm::Type* storage = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), bytes);
  auto* variable = new llvm::GlobalVariable(
      module, storage, false, bytes > 0 ? llvm::GlobalValue::InternalLinkage : llvm::GlobalValue::ExternalLinkage,
      bytes > 0 ? llvm::UndefValue::get(storage) : nullptr, name, nullptr, llvm::GlobalValue::NotThreadLocal,
      shared_space);
  variable->setAlignment(llvm::Align(bytes > 0 ? chunk_bytes : line_bytes));
  return variable;
}

/// The length of the rows that the op reads, if it is one that a swizzle helps; otherwise 0.
int row_bytes_to_swizzle(const ir::Function& task, const ir::Op& op) {
  if (op.code != Opcode::tile_load || task.type(op.result()).tile.role == ir::Tile::Role::sum) return 0;
  const Bits bytes = task.constant(task.operand(op, 0)).value_or(0) * byte_size(task[op.memory].scalar);
  return std::has_single_bit(bytes) && bytes_of(task[op.memory]) % line_bytes == 0 ? static_cast<int>(bytes) : 0;
}

}  // namespace

SharedMemory::SharedMemory(const ir::Function& task, llvm::Module& module) : module_(module) {
  const auto place = [&](const ir::Memory& memory) {
    if (offsets_.try_emplace(&memory, bytes_).second) bytes_ += bytes_of(memory);
  };
  // The swizzled ones come first, so that they start on lines.
  task.walk(ir::Function::body, [&](const ir::Op& op) {
    if (const int row_bytes = row_bytes_to_swizzle(task, op)) {
      swizzled_row_bytes_.try_emplace(&task[op.memory], row_bytes);
      place(task[op.memory]);
    }
  });
  task.walk(ir::Function::body, [&](const ir::Op& op) {
    if (op.memory && task[op.memory].space == ir::Space::shared) place(task[op.memory]);
  });
}

std::int64_t SharedMemory::dynamic_bytes() const {
  return bytes_ > most_declared_bytes || !swizzled_row_bytes_.empty() ? bytes_ : 0;
}

MemoryHandle SharedMemory::reserve(const ir::Memory& memory) {
  if (dynamic_bytes() == 0) return {declare(module_, bytes_of(memory), "block_memory")};
  constexpr const char* name = "launch_memory";
  llvm::GlobalVariable* all = module_.getNamedGlobal(name);
  llvm::IRBuilder<> constants(module_.getContext());
  const auto swizzled = swizzled_row_bytes_.find(&memory);
  return {.base = constants.CreateConstGEP1_64(constants.getInt8Ty(), all != nullptr ? all : declare(module_, 0, name),
                                               offsets_.at(&memory)),
          .swizzled_row_bytes = swizzled != swizzled_row_bytes_.end() ? swizzled->second : 0};
}

llvm::Value* shared_address(Emission& emission, const ir::Op& op, llvm::Value* varying, std::int64_t displacement) {
  auto& builder = emission.builder;
  const MemoryHandle& handle = emission.memories[op.memory.index];
  const int size = byte_size(emission.source[op.memory].scalar);
  const ir::Value subscript = emission.source.subscript(op).front();
  llvm::Value* offset = builder.CreateTrunc(emission[subscript], builder.getInt32Ty());
  if (varying != nullptr) offset = builder.CreateAdd(offset, varying);
  displacement += op.immediate;

  if (handle.swizzled_row_bytes > 0) {
    const unsigned chunk = chunk_bytes / size;
    const unsigned row = std::max(handle.swizzled_row_bytes, line_bytes) / size;
    // What is added within a chunk, or in whole periods, stays a displacement: so neighbours can still be merged.
    const int zeros =
        varying != nullptr ? 0 : std::min(ir::low_zeros(emission.source, subscript), std::countr_zero(chunk));
    const std::int64_t inside = displacement & ((row * chunks_in_line) - (1U << zeros));
    displacement -= inside;
    offset = builder.CreateAdd(offset, builder.getInt32(inside));
    llvm::Value* row_number = builder.CreateLShr(offset, std::countr_zero(row / chunk));
    offset = builder.CreateXor(offset, builder.CreateAnd(row_number, std::uint64_t{chunks_in_line - 1} * chunk));
  }
  llvm::Type* scalar = builder.getIntNTy(8 * size);
  return builder.CreateConstGEP1_64(scalar, builder.CreateGEP(scalar, handle.base, offset), displacement);
}

}  // namespace raddle::codegen
