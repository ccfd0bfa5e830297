// Tiles on tensor cores. An operand is four 32-bit registers in each lane, and a sum eight. Seen as words, an operand
// is 16 lines of 8 along the depth, in four quarters of 8 by 4; `mma` takes half of the right one at a time.
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "codegen/llvm/shared_memory.h"

namespace raddle::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;
using Role = ir::Tile::Role;

constexpr unsigned operand_words = 4;
constexpr unsigned sum_cells = 8;

class TileEmitter {
 public:
  TileEmitter(Emission& emission, const ir::Op& op) : emission_(emission), builder_(emission.builder), op_(op) {}

  Value* fill() {
    const ir::Type tile = result_type();
    Value* scalar = emission_.operand(op_, 0);
    if (tile.tile.role == Role::sum) return builder_.CreateVectorSplat(sum_cells, scalar);
    const unsigned count = operand_words * 32 / bit_width(tile.scalar);
    return builder_.CreateBitCast(builder_.CreateVectorSplat(count, scalar), emission_.type(tile));
  }

  Value* load() {
    const ir::Type tile = result_type();
    if (tile.tile.role != Role::sum) return load_operand(tile);
    Value* sum = llvm::PoisonValue::get(emission_.type(tile));
    for (unsigned cell = 0; cell < sum_cells; ++cell) {
      sum = builder_.CreateInsertElement(sum, builder_.CreateLoad(emission_.type(tile.scalar), sum_cell(cell)), cell);
    }
    return sum;
  }

  void store() {
    for (unsigned cell = 0; cell < sum_cells; ++cell) {
      builder_.CreateStore(builder_.CreateExtractElement(emission_.operand(op_, 0), cell), sum_cell(cell));
    }
  }

  Value* multiply() {
    const Scalar input = emission_.source.type(emission_.source.operand(op_, 0)).scalar;
    const intrinsic::ID instruction = input == Scalar::f16    ? intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32
                                      : input == Scalar::bf16 ? intrinsic::nvvm_mma_m16n8k16_row_col_bf16
                                      : input == Scalar::f32  ? intrinsic::nvvm_mma_m16n8k8_row_col_tf32
                                                              : intrinsic::nvvm_mma_m16n8k32_row_col_s8;
    llvm::Type* word = input == Scalar::f16 ? llvm::FixedVectorType::get(builder_.getHalfTy(), 2)
                                            : static_cast<llvm::Type*>(builder_.getInt32Ty());
    const auto element = [&](std::uint32_t operand, unsigned number) {
      return builder_.CreateExtractElement(emission_.operand(op_, operand), number);
    };
    Value* sum = emission_.operand(op_, 2);
    for (unsigned half = 0; half < 2; ++half) {
      llvm::SmallVector<Value*, 10> arguments;
      for (unsigned k = 0; k < 4; ++k) arguments.push_back(builder_.CreateBitCast(element(0, k), word));
      for (unsigned k = 0; k < 2; ++k) arguments.push_back(builder_.CreateBitCast(element(1, (2 * half) + k), word));
      for (unsigned k = 0; k < 4; ++k) arguments.push_back(element(2, (4 * half) + k));
      Value* results = builder_.CreateIntrinsic(instruction, {}, arguments);
      for (unsigned k = 0; k < 4; ++k) {
        sum = builder_.CreateInsertElement(sum, builder_.CreateExtractValue(results, k), (4 * half) + k);
      }
    }
    return sum;
  }

 private:
  [[nodiscard]] ir::Type result_type() const { return emission_.source.type(op_.result()); }
  /// The stride, the order and the offset end the operands.
  [[nodiscard]] ir::Value from_end(std::uint32_t number) const {
    return emission_.source.operand(op_, op_.operand_count - number);
  }
  [[nodiscard]] bool by_columns() const { return emission_.source.constant(from_end(2)) == 1; }

  Value* lane_bits(unsigned lowest, unsigned count) {
    Value* thread = builder_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {});
    return builder_.CreateAnd(builder_.CreateLShr(thread, lowest), (1U << count) - 1);
  }

  /// Of a cell in one of the tile's lines in memory, which are its rows unless it lies by columns.
  Value* address(Value* line, Value* cell, unsigned more_lines = 0, unsigned more_cells = 0) {
    const auto stride = static_cast<std::int64_t>(emission_.source.constant(from_end(3)).value_or(0));
    Value* ours = builder_.CreateAdd(builder_.CreateMul(line, builder_.getInt32(stride)), cell);
    return shared_address(emission_, op_, ours, (more_lines * stride) + more_cells);
  }

  Value* sum_cell(unsigned number) {
    Value* row = lane_bits(2, 3);
    Value* column = builder_.CreateShl(lane_bits(0, 2), 1);
    const unsigned down = 8 * ((number >> 1) & 1);
    const unsigned across = (8 * (number >> 2)) + (number & 1);
    return by_columns() ? address(column, row, across, down) : address(row, column, down, across);
  }

  // Each eight lanes give the addresses of one quarter's lines. A left operand's quarters go down and then along the
  // depth, and a right one's the other way: so in memory, by rows, both go down first.
  Value* load_operand(ir::Type tile) {
    const bool transposes = by_columns() != (tile.tile.role == Role::right);
    Value* lower = lane_bits(by_columns() ? 4 : 3, 1);
    Value* further = lane_bits(by_columns() ? 3 : 4, 1);
    Value* line = builder_.CreateOr(builder_.CreateShl(lower, 3), lane_bits(0, 3));
    Value* start = address(line, builder_.CreateMul(further, builder_.getInt32(16 / byte_size(tile.scalar))));
    Value* words = builder_.CreateIntrinsic(transposes ? intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                                       : intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16,
                                            {start->getType()}, {start});
    Value* operand = llvm::PoisonValue::get(emission_.type(tile));
    for (unsigned k = 0; k < operand_words; ++k) {
      Value* word = builder_.CreateExtractValue(words, k);
      if (tile.scalar == Scalar::f32) {
        word =
            builder_.CreateIntrinsic(intrinsic::nvvm_f2tf32_rna, {builder_.CreateBitCast(word, builder_.getFloatTy())});
      }
      operand = builder_.CreateInsertElement(operand, word, k);
    }
    return operand;
  }

  Emission& emission_;
  llvm::IRBuilder<>& builder_;
  const ir::Op& op_;
};

}  // namespace

llvm::Type* tile_type(Emission& emission, ir::Type tile) {
  if (tile.tile.role == Role::sum) return llvm::FixedVectorType::get(emission.type(tile.scalar), sum_cells);
  return llvm::FixedVectorType::get(emission.builder.getInt32Ty(), operand_words);
}

void emit_tile_op(Emission& emission, const ir::Op& op) {
  TileEmitter tile(emission, op);
  if (op.code == Opcode::tile_store) return tile.store();
  emission.define(op.result(), op.code == Opcode::tile_fill   ? tile.fill()
                               : op.code == Opcode::tile_load ? tile.load()
                                                              : tile.multiply());
}

}  // namespace raddle::codegen
