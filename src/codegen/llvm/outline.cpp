#include "codegen/llvm/outline.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <map>

#include "passes/effects.h"

namespace raddle::codegen {
namespace {

using Size = std::int64_t;

/// Roughly: a value is taken to die at its last use, even in a loop.
Size most_live_values(const ir::Function& task) {
  std::vector<std::uint32_t> uses_left = passes::count_uses(task);
  Size live = 0;
  Size most = 0;
  const auto use = [&](ir::Value value) {
    if (--uses_left[value.index] == 0 && task[value].op && task[value].region) --live;
  };
  const auto visit = [&](const auto& self, ir::RegionId region) -> void {
    for (const ir::OpId id : task[region].ops) {
      const ir::Op& op = task[id];
      std::ranges::for_each(task.operands(op), use);
      for (const ir::RegionId inner : op.owned_regions()) self(self, inner);
      for (std::uint32_t k = 0; k < op.result_count; ++k) live += uses_left[op.result(k).index] > 0 ? 1 : 0;
      most = std::max(most, live);
    }
    std::ranges::for_each(task[region].yields, use);
  };
  visit(visit, ir::Function::body);
  return most;
}

/// CUDA's assembler takes time quadratic in a function's branches, in its stores and in the values that it spills. A
/// long run of arithmetic is none of these, and is faster left whole.
bool is_slow_to_assemble(const ir::Function& task) {
  constexpr Size many_branches = 256;
  constexpr Size many_stores = 512;
  constexpr Size many_live_values = 3 * 256;
  const auto count = [&](Opcode code) { return std::ranges::count(task.ops, code, &ir::Op::code); };
  return count(Opcode::if_) > many_branches || count(Opcode::store) > many_stores ||
         (std::ssize(task.ops) > many_live_values && most_live_values(task) > many_live_values);
}

class Cutter {
 public:
  Cutter(const ir::Function& task, Isa isa)
      : task_(task),
        // A call costs a GPU more, so it is cut later and less.
        largest_whole_(isa == Isa::ptx ? 12000 : 3500),
        largest_part_(isa == Isa::ptx ? 600 : 300),
        size_of_access_(isa == Isa::ptx ? 4 : 1),
        size_of_loop_(isa == Isa::ptx ? 60 : size_of_branching),
        sizes_(task.ops.size()),
        lengths_(task.ops.size()) {}

  std::vector<std::uint32_t> run(bool must_cut) {
    Size room = largest_part_;
    if (measure(ir::Function::body) > largest_whole_ || must_cut) cut(ir::Function::body, room);
    return std::move(lengths_);
  }

 private:
  /// Roughly in instructions.
  Size measure(ir::RegionId region) {
    Size total = 0;
    for (const ir::OpId id : task_[region].ops) {
      const ir::Op& op = task_[id];
      if (op.code == Opcode::routine) continue;
      Size size = op.regions[0] ? size_of_branching : 1;
      if (op.is_loop()) size = size_of_loop_;
      if (passes::touches_memory(op)) {
        size = task_.type(task_.subscript(op).front()).lanes *
               (op.code == Opcode::atomic ? size_of_branching : size_of_access_);
      }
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
  Size size_of_access_;      ///< For a GPU, LLVM compares addresses to find accesses that it can merge.
  Size size_of_loop_;        ///< For a GPU, LLVM unrolls it.
  std::vector<Size> sizes_;  ///< Of each op, with what it holds.
  std::vector<std::uint32_t> lengths_;
};

llvm::Function* home_of(llvm::Value* value) {
  if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(value)) return instruction->getFunction();
  auto* argument = llvm::dyn_cast<llvm::Argument>(value);
  return argument != nullptr ? argument->getParent() : nullptr;
}

llvm::CallInst* call_of(llvm::Function& part) { return llvm::cast<llvm::CallInst>(part.user_back()); }

/// The value of the task that moves an address. Accesses that can merge have the same.
const llvm::Value* offset_in(const llvm::Value* address) {
  while (const auto* step = llvm::dyn_cast_or_null<llvm::GetElementPtrInst>(address))
    address = step->getOperand(step->hasAllConstantIndices() ? 0 : 1);
  const auto* widened = llvm::dyn_cast_or_null<llvm::CastInst>(address);
  return widened != nullptr ? widened->getOperand(0) : address;
}

class Frame {
 public:
  Frame(llvm::Function& entry, std::span<llvm::Function* const> parts)
      : entry_(entry), parts_(parts), layout_(entry.getDataLayout()), builder_(&entry.front(), entry.front().begin()) {}

  void build() {
    storage_ = builder_.CreateAlloca(builder_.getInt8Ty());
    storage_->setAlignment(alignment_);
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(entry_.front())) {
      auto* local = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (local != nullptr && local != storage_) absorb(*local);
    }
    find_crossings(entry_);
    for (llvm::Function* part : parts_) {
      call_of(*part)->setArgOperand(0, base(*call_of(*part)->getFunction()));
      find_crossings(*part);
    }
    pass_on(entry_);
    for (llvm::Function* part : parts_) pass_on(*part);
    storage_->setAllocatedType(llvm::ArrayType::get(builder_.getInt8Ty(), bytes_));
  }

 private:
  /// The uses of a value outside its function, in the order of the parts and of their code.
  using Uses = llvm::SmallVector<llvm::Use*, 2>;
  /// Cells of one type that are shared by the parts called from one block, which run strictly in turn.
  using Pool = std::pair<llvm::BasicBlock*, llvm::Type*>;

  static llvm::Function* home_of_user(const llvm::Use* use) { return home_of(use->getUser()); }
  static llvm::BasicBlock* block_of(const llvm::Use* use) {
    auto* user = llvm::cast<llvm::Instruction>(use->getUser());
    auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
    return phi != nullptr ? phi->getIncomingBlock(*use) : user->getParent();
  }

  llvm::Value* base(llvm::Function& function) const {
    return &function == &entry_ ? llvm::cast<llvm::Value>(storage_) : function.getArg(0);
  }
  llvm::BasicBlock* calling_block(llvm::Function* function) const {
    return function == &entry_ ? nullptr : call_of(*function)->getParent();
  }
  [[nodiscard]] llvm::Align alignment(llvm::Type* type) const {
    return std::min(layout_.getABITypeAlign(type), alignment_);
  }

  llvm::Value* cell(std::uint64_t offset) {
    return builder_.CreateConstGEP1_64(builder_.getInt8Ty(), base(*builder_.GetInsertBlock()->getParent()), offset);
  }

  std::uint64_t reserve(llvm::Type* type, llvm::Align alignment) {
    const std::uint64_t offset = llvm::alignTo(bytes_, alignment);
    bytes_ = offset + layout_.getTypeAllocSize(type);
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

  void find_crossings(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      for (llvm::Use& use : instruction.operands()) {
        llvm::Function* home = home_of(use);
        if (home != nullptr && home != &function) crossings_[home][use.get()].push_back(&use);
      }
    }
  }

  /// Stores what the function makes for others, and has them load it.
  void pass_on(llvm::Function& function) {
    for (const auto& [value, uses] : crossings_[&function]) {
      const std::uint64_t offset = place(function, value->getType(), uses);
      auto* definition = llvm::dyn_cast<llvm::Instruction>(value);
      builder_.SetInsertPoint(*(definition != nullptr ? definition : storage_)->getInsertionPointAfterDef());
      builder_.CreateAlignedStore(value, cell(offset), llvm::commonAlignment(alignment_, offset));
      load(value->getType(), offset, uses);
    }
    for (const auto& [pool, offset] : last_read_by_[&function]) free_[pool].push_back(offset);
  }

  std::uint64_t place(llvm::Function& home, llvm::Type* type, const Uses& uses) {
    const Pool pool{calling_block(&home), type};
    const auto is_in_turn = [&](const llvm::Use* use) { return calling_block(home_of_user(use)) == pool.first; };
    if (!std::ranges::all_of(uses, is_in_turn)) return reserve(type, alignment(type));
    const std::uint64_t offset = free_[pool].empty() ? reserve(type, alignment(type)) : free_[pool].pop_back_val();
    last_read_by_[home_of_user(uses.back())].emplace_back(pool, offset);
    return offset;
  }

  /// Once in each function, as late as may be: loading all that a part needs at its start would only spill it again.
  void load(llvm::Type* type, std::uint64_t offset, std::span<llvm::Use* const> uses) {
    while (!uses.empty()) {
      llvm::Function* function = home_of_user(uses.front());
      const auto is_here = [&](const llvm::Use* use) { return home_of_user(use) == function; };
      const std::span here(uses.begin(), std::ranges::find_if_not(uses, is_here));
      builder_.SetInsertPoint(latest_point_before(here));
      llvm::Value* loaded = builder_.CreateAlignedLoad(type, cell(offset), llvm::commonAlignment(alignment_, offset));
      for (llvm::Use* use : here) use->set(loaded);
      uses = uses.subspan(here.size());
    }
  }

  llvm::Instruction* latest_point_before(std::span<llvm::Use* const> uses) {
    llvm::BasicBlock* block = block_of(uses.front());
    const llvm::DominatorTree& tree = dominators_.try_emplace(block->getParent(), *block->getParent()).first->second;
    for (const llvm::Use* use : uses) block = tree.findNearestCommonDominator(block, block_of(use));
    for (const llvm::Use* use : uses) {
      auto* user = llvm::cast<llvm::Instruction>(use->getUser());
      if (user->getParent() == block && !llvm::isa<llvm::PHINode>(user)) return user;
    }
    return block->getTerminator();
  }

  llvm::Function& entry_;
  std::span<llvm::Function* const> parts_;
  const llvm::DataLayout& layout_;
  const llvm::Align alignment_{entry_.getParent()->getTargetTriple().isNVPTX() ? 16U : 64U};
  llvm::IRBuilder<> builder_;
  llvm::AllocaInst* storage_ = nullptr;
  std::uint64_t bytes_ = 0;
  llvm::DenseMap<llvm::Function*, llvm::MapVector<llvm::Value*, Uses>> crossings_;  ///< By home.
  std::map<llvm::Function*, llvm::DominatorTree> dominators_;
  llvm::DenseMap<Pool, llvm::SmallVector<std::uint64_t>> free_;
  llvm::DenseMap<llvm::Function*, std::vector<std::pair<Pool, std::uint64_t>>> last_read_by_;
};

}  // namespace

std::vector<std::uint32_t> choose_parts(const ir::Function& task, Isa isa) {
  // Where there is recursion, a GPU's stack is sized by us rather than by the driver, and has no room for a frame.
  if (isa == Isa::ptx && !task.routines().empty()) return std::vector<std::uint32_t>(task.ops.size());
  return Cutter(task, isa).run(isa == Isa::ptx && is_slow_to_assemble(task));
}

void connect_parts(llvm::Function& entry, std::span<llvm::Function* const> parts) {
  if (!parts.empty()) Frame(entry, parts).build();
}

void limit_scheduling_windows(llvm::Function& function, int max_accesses) {
  // Only a GPU's accesses are merged. It is unrelated addresses, as of gathers, that are slow to compare.
  constexpr unsigned max_offsets = 32;
  const bool merges = function.getParent()->getTargetTriple().isNVPTX();
  auto* signature = llvm::FunctionType::get(llvm::Type::getVoidTy(function.getContext()), false);
  llvm::InlineAsm* barrier = llvm::InlineAsm::get(signature, "", "~{memory}", true);
  for (llvm::BasicBlock& block : function) {
    int accesses = 0;
    llvm::SmallPtrSet<const llvm::Value*, max_offsets> offsets;
    for (llvm::Instruction& instruction : block) {
      if (!instruction.mayReadOrWriteMemory()) continue;
      if (merges) offsets.insert(offset_in(llvm::getLoadStorePointerOperand(&instruction)));
      if (++accesses < max_accesses && offsets.size() <= max_offsets) continue;
      llvm::IRBuilder<>(&instruction).CreateCall(barrier);
      accesses = 0;
      offsets.clear();
    }
  }
}

}  // namespace raddle::codegen
