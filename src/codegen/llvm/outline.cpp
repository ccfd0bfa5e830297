#include "codegen/llvm/outline.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "passes/effects.h"

namespace raddle::codegen {
namespace {

using Size = std::int64_t;

class Cutter {
 public:
  Cutter(const ir::Function& task, Isa isa)
      : task_(task),
        // A call costs a GPU more, so it is cut later and less.
        largest_whole_(isa == Isa::ptx ? 8000 : 3500),
        largest_part_(isa == Isa::ptx ? 600 : 300),
        sizes_(task.ops.size()),
        lengths_(task.ops.size()) {}

  std::vector<std::uint32_t> run() {
    Size room = largest_part_;
    if (measure(ir::Function::body) > largest_whole_) cut(ir::Function::body, room);
    return std::move(lengths_);
  }

 private:
  /// Roughly in instructions.
  Size measure(ir::RegionId region) {
    Size total = 0;
    for (const ir::OpId id : task_[region].ops) {
      const ir::Op& op = task_[id];
      if (op.code == Opcode::routine) continue;
      Size size = op.regions[0] || op.code == Opcode::atomic ? size_of_branching : 1;
      if (passes::touches_memory(op)) size *= task_.type(task_.subscript(op).front()).lanes;
      for (const ir::RegionId inner : op.owned_regions()) size += measure(inner);
      total += sizes_[id.index] = size;
    }
    return total;
  }

  /// `room` is what the function that holds the region can still take.
  void cut(ir::RegionId region, Size& room) {
    for (std::span<const ir::OpId> rest = task_[region].ops; !rest.empty();) {
      // An `exit` must stay with its loop.
      std::uint32_t length = 0;
      Size size = 0;
      while (length < rest.size() && task_[rest[length]].code != Opcode::exit &&
             size + sizes_[rest[length].index] <= largest_part_) {
        size += sizes_[rest[length++].index];
      }
      if (length == 0) {
        open(rest.front(), room);
      } else if (size <= room) {
        room -= size;
      } else {
        lengths_[rest.front().index] = length;
      }
      rest = rest.subspan(std::max(length, 1U));
    }
  }

  /// Cuts what an op holds, since that is too much for one part.
  void open(ir::OpId id, Size& room) {
    Size fresh = largest_part_;
    const bool is_part = room <= 0 && task_[id].regions[0];
    if (is_part) lengths_[id.index] = 1;
    room -= size_of_branching;
    for (const ir::RegionId inner : task_[id].owned_regions()) cut(inner, is_part ? fresh : room);
  }

  static constexpr Size size_of_branching = 8;

  const ir::Function& task_;
  Size largest_whole_;
  Size largest_part_;
  std::vector<Size> sizes_;  ///< Of each op, with what it holds.
  std::vector<std::uint32_t> lengths_;
};

llvm::Function* home_of(llvm::Value* value) {
  if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(value)) return instruction->getFunction();
  auto* argument = llvm::dyn_cast<llvm::Argument>(value);
  return argument != nullptr ? argument->getParent() : nullptr;
}

class Frame {
 public:
  explicit Frame(llvm::Function& entry)
      : entry_(entry), layout_(entry.getDataLayout()), builder_(&entry.front(), entry.front().begin()) {
    storage_ = builder_.CreateAlloca(builder_.getInt8Ty());
    storage_->setAlignment(alignment_);
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(entry.front())) {
      if (auto* local = llvm::dyn_cast<llvm::AllocaInst>(&instruction); local != nullptr && local != storage_)
        absorb(*local);
    }
  }

  void connect(llvm::Function& function) {
    if (&function != &entry_) {
      auto* call = llvm::cast<llvm::CallInst>(function.user_back());
      call->setArgOperand(0, base(*call->getFunction()));
    }
    std::vector<llvm::Use*> foreign;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      for (llvm::Use& use : instruction.operands()) {
        if (const llvm::Function* home = home_of(use); home != nullptr && home != &function) foreign.push_back(&use);
      }
    }
    // Loading late keeps few values in registers, where loading all at the start would only spill them again.
    llvm::DenseMap<std::pair<llvm::Value*, llvm::BasicBlock*>, llvm::Value*> loaded;
    for (llvm::Use* use : foreign) {
      auto* user = llvm::cast<llvm::Instruction>(use->getUser());
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(user)) {
        use->set(load(use->get(), phi->getIncomingBlock(*use)->getTerminator()));
        continue;
      }
      llvm::Value*& copy = loaded[{use->get(), user->getParent()}];
      if (copy == nullptr) copy = load(use->get(), user);
      use->set(copy);
    }
  }

 private:
  llvm::Value* base(llvm::Function& function) const {
    return &function == &entry_ ? llvm::cast<llvm::Value>(storage_) : function.getArg(0);
  }

  llvm::Value* cell(std::uint64_t offset) {
    return builder_.CreateConstGEP1_64(builder_.getInt8Ty(), base(*builder_.GetInsertBlock()->getParent()), offset);
  }

  std::uint64_t reserve(llvm::Type* type, llvm::Align alignment) {
    const std::uint64_t offset = llvm::alignTo(bytes_, alignment);
    bytes_ = offset + layout_.getTypeAllocSize(type);
    storage_->setAllocatedType(llvm::ArrayType::get(builder_.getInt8Ty(), bytes_));
    return offset;
  }

  /// A local array moves into the frame, so that its address need not be passed.
  void absorb(llvm::AllocaInst& local) {
    const std::uint64_t offset = reserve(local.getAllocatedType(), local.getAlign());
    for (llvm::Use& use : llvm::make_early_inc_range(local.uses())) {
      builder_.SetInsertPoint(llvm::cast<llvm::Instruction>(use.getUser()));
      use.set(cell(offset));
    }
    local.eraseFromParent();
  }

  llvm::Value* load(llvm::Value* value, llvm::Instruction* before) {
    const llvm::Align alignment = std::min(layout_.getABITypeAlign(value->getType()), alignment_);
    const auto [known, is_new] = offsets_.try_emplace(value);
    if (is_new) {
      known->second = reserve(value->getType(), alignment);
      auto* definition = llvm::dyn_cast<llvm::Instruction>(value);
      builder_.SetInsertPoint(*(definition != nullptr ? definition : storage_)->getInsertionPointAfterDef());
      builder_.CreateAlignedStore(value, cell(known->second), alignment);
    }
    builder_.SetInsertPoint(before);
    return builder_.CreateAlignedLoad(value->getType(), cell(known->second), alignment);
  }

  llvm::Function& entry_;
  const llvm::DataLayout& layout_;
  const llvm::Align alignment_{entry_.getParent()->getTargetTriple().isNVPTX() ? 16U : 64U};
  llvm::IRBuilder<> builder_;
  llvm::AllocaInst* storage_;
  std::uint64_t bytes_ = 0;
  llvm::DenseMap<llvm::Value*, std::uint64_t> offsets_;
};

/// LLVM's schedulers take time quadratic in the accesses between two barriers, so a long block gets empty ones.
void limit_scheduling_windows(llvm::Function& function, int max_accesses) {
  auto* signature = llvm::FunctionType::get(llvm::Type::getVoidTy(function.getContext()), false);
  llvm::InlineAsm* barrier = llvm::InlineAsm::get(signature, "", "~{memory}", true);
  for (llvm::BasicBlock& block : function) {
    for (int accesses = 0; llvm::Instruction& instruction : block) {
      if (!instruction.mayReadOrWriteMemory() || ++accesses % max_accesses != 0) continue;
      llvm::IRBuilder<>(&instruction).CreateCall(barrier);
    }
  }
}

}  // namespace

std::vector<std::uint32_t> choose_parts(const ir::Function& task, Isa isa) {
  // Where there is recursion, a GPU's stack is sized by us rather than by the driver, and has no room for a frame.
  if (isa == Isa::ptx && !task.routines().empty()) return std::vector<std::uint32_t>(task.ops.size());
  return Cutter(task, isa).run();
}

void connect_parts(llvm::Function& entry, std::span<llvm::Function* const> parts) {
  if (parts.empty()) return;
  Frame frame(entry);
  frame.connect(entry);
  for (llvm::Function* part : parts) frame.connect(*part);
  if (entry.getParent()->getTargetTriple().isNVPTX()) return;
  for (llvm::Function* part : parts) limit_scheduling_windows(*part, 32);
}

}  // namespace raddle::codegen
