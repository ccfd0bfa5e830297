#include "passes/drop_marks.h"
#include "ir/rewriter.h"

#include <algorithm>

namespace raddle::passes {
namespace {

using namespace ir;

bool is_mark(const Op& op) { return op.code == Opcode::derive_as || op.code == Opcode::coefficient; }

class MarkDropper : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override { is_mark(op) ? bind(op.result(), map(source.operand(op, 0))) : copy(op); }
};

}  // namespace

bool has_marks(const Function& function) { return std::ranges::any_of(function.ops, is_mark); }

Function drop_marks(const Function& function) { return MarkDropper(function).run(); }

}  // namespace raddle::passes
