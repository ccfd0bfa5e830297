// Division of f32 on CUDA, under `fast_math`. The hardware's approximations are biased, and with them `x / x` may be
// less than 1. Its exact division branches, and shares no work with another by the same divisor.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "ir/function.h"

namespace raddle::codegen {

/// The exact one's steps, for a normal number, without the branch to its slow path. A subnormal result is 0.
llvm::Value* ptx_reciprocal(llvm::IRBuilder<>& builder, llvm::Value* x);

class SharedDivisors {
 public:
  /// `1 / x` is `scale * (high + low)`, to 42 bits.
  struct Reciprocal {
    llvm::Value* scale;
    llvm::Value* high;
    llvm::Value* low;
  };

  SharedDivisors() = default;
  explicit SharedDivisors(const ir::Function& task);

  /// Whether several divisions are by it, or several turns of a loop.
  [[nodiscard]] bool is_shared(ir::Value divisor) const { return is_shared_[divisor.index]; }
  /// In three instructions of its own. A normal quotient that f32 can hold is exact.
  llvm::Value* divide(llvm::IRBuilder<>& builder, llvm::Value* dividend, llvm::Value* divisor);

 private:
  Reciprocal reciprocal_of(llvm::IRBuilder<>& builder, llvm::Value* divisor);

  std::vector<bool> is_shared_;
  llvm::DenseMap<llvm::Value*, Reciprocal> reciprocals_;
};

}  // namespace raddle::codegen
