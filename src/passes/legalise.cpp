#include "passes/legalise.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "lang/context.h"
#include "lib/maths.h"
#include "passes/passes.h"
#include "passes/squares.h"

namespace raddle::passes {
namespace {

using namespace ir;

class Legaliser : public Rewriter {
 public:
  Legaliser(const Function& function, const Target& target, bool includes_integers)
      : Rewriter(function), target_(target), includes_integers_(includes_integers), context_(out) {}

 private:
  void rewrite(const Op& op) override {
    if (!info(op.code).is(OpInfo::elementwise) && op.code != Opcode::reduce) return copy(op);
    Values operands = map(source.operands(op));
    if (is_narrow_float(out.type(operands[0]).scalar)) {
      for (Value& operand : operands) operand = out.convert(operand, Scalar::f32);
    }
    const Value result = op.code == Opcode::reduce ? out.reduce(op.combiner, operands[0]) : compute(op.code, operands);
    bind(op.result(), out.convert(result, source.type(op.result()).scalar));
  }

  Value compute(Opcode code, const Values& operands) {
    const Scalar type = out.type(operands[0]).scalar;
    if (code == Opcode::div && approximates(Opcode::rsqrt, type)) {
      if (const Op* root = out.function().match(operands[1], Opcode::sqrt)) {
        return out.apply(Opcode::mul, {operands[0], out.apply(Opcode::rsqrt, {out.function().operand(*root, 0)})});
      }
    }
    if (code == Opcode::add && source.fast_math && is_float(type) && is_softened_length(operands[0], operands[1])) {
      return add_squares(operands[1], operands[0]);
    }
    if (!lib::has_polyfill(code, type) || approximates(code, type) || (!is_float(type) && !includes_integers_)) {
      return out.apply(code, operands);
    }
    std::vector<lang::Expr> arguments;
    for (const Value operand : operands) arguments.push_back(context_.wrap(operand));
    return lang::Context::unwrap(lib::polyfill(code, arguments));
  }

  /// `x * x + y * y + epsilon`. Nothing cancels in it, so it may be summed from the right, which fuses every product.
  [[nodiscard]] bool is_softened_length(Value squares, Value epsilon) const {
    const std::optional<Bits> bits = out.function().constant(epsilon);
    return bits && bits_to_double(out.type(epsilon).scalar, *bits) > 0 && is_sum_of_squares(out.function(), squares);
  }

  Value add_squares(Value total, Value squares) {
    const Op op = out.function()[out.function()[squares].op];
    const Value left = out.function().operand(op, 0);
    const Value right = out.function().operand(op, 1);
    return op.code == Opcode::add ? add_squares(add_squares(total, left), right)
                                  : out.apply(Opcode::add, {squares, total});
  }

  [[nodiscard]] bool approximates(Opcode code, Scalar type) const {
    const auto& native = target_.approximations;
    return source.fast_math && std::ranges::find(native, std::pair(code, type)) != native.end();
  }

  const Target& target_;
  bool includes_integers_;
  lang::Context context_;
};

}  // namespace

Function legalise(const Function& function, const Target& target) {
  const Capabilities& device = target.device;
  if (!needs_polyfills(device)) return Legaliser(function, target, true).run();
  check_features(function, device);
  const Function scalar = legalise_memory(legalise_vectors(function, device), device);
  return legalise_arithmetic(Legaliser(scalar, target, true).run(), device);
}

Function legalise_reals(const Function& function, const Target& target) {
  return Legaliser(function, target, false).run();
}

}  // namespace raddle::passes
