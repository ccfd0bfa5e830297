// Column c of a matrix lies with lane `c % size`, so a row of the product is a sum of rows of the right operand, each
// times one broadcast number. On the CPU that is the usual SIMD kernel.
#include "lang/context.h"
#include "lang/notation.h"
#include "lib/matrix_cells.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;

class InLanes final : public CooperativeMatrix::Cells {
 public:
  explicit InLanes(const CooperativeMatrix& matrix)
      : scalar_(matrix.scalar()),
        held_(is_float(scalar_) ? Scalar::f32 : Scalar::i32),
        rows_(matrix.rows()),
        columns_(matrix.columns()),
        slots_((columns_ + lanes_.size() - 1) / lanes_.size()),
        memory_(Context::current().builder.add_memory(ir::Space::local, held_, std::int64_t{rows_} * slots_)) {}

  void fill(const Expr& value) const override {
    repeat(int32(rows_), [&](const Expr& row) {
      for (int slot = 0; slot < slots_; ++slot) cell(row, slot).store(cast(value, held_));
    });
  }

  void load(const MatrixWindow& from) const override {
    for_each_cell([&](const Place& ours, const Expr& row, const Expr& column) {
      ours.store(cast(cast(from.at(row, column).load(), scalar_), held_));
    });
  }

  void store(const MatrixWindow& to) const override {
    lanes_.barrier();
    for_each_cell([&](const Place& ours, const Expr& row, const Expr& column) {
      to.at(row, column).store(cast(ours.load(), to.array.element_type().scalar));
    });
    lanes_.barrier();
  }

  void add_product(const Cells& left_cells, const Cells& right_cells) const override {
    const auto& left = static_cast<const InLanes&>(left_cells);
    const auto& right = static_cast<const InLanes&>(right_cells);
    repeat(int32(rows_), [&](const Expr& row) {
      std::vector<Expr> sums(slots_);
      for (int slot = 0; slot < slots_; ++slot) sums[slot] = cell(row, slot).load();
      for (int k = 0; k < left.columns_; ++k) {
        const Expr factor = lanes_.shuffle(left.cell(row, k / lanes_.size()).load(), int32(k));
        for (int slot = 0; slot < slots_; ++slot) sums[slot] = sums[slot] + factor * right.cell(int32(k), slot).load();
      }
      for (int slot = 0; slot < slots_; ++slot) cell(row, slot).store(sums[slot]);
    });
  }

 private:
  [[nodiscard]] Place cell(const Expr& row, int slot) const {
    return at(ArrayRef(memory_, {held_, {}}, 1, Scalar::i32).with(Bounds::unchecked), {row * slots_ + slot});
  }

  template <class Visit>
  void for_each_cell(const Visit& visit) const {
    repeat(int32(rows_), [&](const Expr& row) {
      for (int slot = 0; slot < slots_; ++slot) {
        const Expr column = lanes_.lane() + slot * lanes_.size();
        when(column < columns_, [&] { visit(cell(row, slot), row, column); });
      }
    });
  }

  Group lanes_ = Group::subgroup();
  Scalar scalar_;
  Scalar held_;
  int rows_;
  int columns_;
  int slots_;  ///< For each row.
  ir::MemoryId memory_;
};

}  // namespace

SharedCells hold_in_lanes(const CooperativeMatrix& matrix) { return std::make_shared<InLanes>(matrix); }

}  // namespace raddle::lib
