#include <algorithm>
#include <utility>

#include "ir/rewriter.h"
#include "lang/context.h"
#include "lib/polyfills.h"
#include "passes/legalise.h"

namespace raddle::passes {
namespace {

using namespace ir;
using lang::cast;
using lang::Expr;

class ArithmeticLegaliser : public Rewriter {
 public:
  ArithmeticLegaliser(const Function& function, const Capabilities& device)
      : Rewriter(function), device_(device), context_(out) {}

 private:
  void rewrite(const Op& op) override {
    if (!info(op.code).is(OpInfo::elementwise) && op.code != Opcode::convert) return copy(op);
    const Type from = source.type(source.operand(op, 0));
    if (from.is_vector()) return copy(op);
    std::vector<Expr> x;
    for (const Value operand : source.operands(op)) x.push_back(context_.wrap(map(operand)));
    const std::optional<Expr> result = op.code == Opcode::convert ? convert(x[0], source.type(op.result()).scalar)
                                       : is_float(from.scalar)    ? on_reals(op.code, x)
                                                                  : on_integers(op.code, x);
    if (!result) return copy(op);
    bind(op.result(), lang::Context::unwrap(*result));
  }

  [[nodiscard]] bool lacks(Feature feature) const { return !device_.has(feature); }
  [[nodiscard]] bool lacks_conversions(Scalar scalar) const {
    return is_narrow_float(scalar) && lacks(scalar == Scalar::f16 ? Feature::float16 : Feature::bfloat16);
  }

  [[nodiscard]] std::optional<Expr> convert(Expr x, Scalar to) const {
    if (x.scalar() == to || (!lacks_conversions(x.scalar()) && !lacks_conversions(to))) return std::nullopt;
    if (lacks_conversions(x.scalar())) x = lib::widen_float(x);
    return lacks_conversions(to) ? lib::narrow_float(cast(x, Scalar::f32), to) : cast(x, to);
  }

  std::optional<Expr> on_integers(Opcode code, const std::vector<Expr>& x) {
    const Scalar scalar = x[0].scalar();
    const int width = bit_width(scalar);
    const bool is_too_narrow = (width == 8 && lacks(Feature::int8)) || (width == 16 && lacks(Feature::int16));
    if (code == Opcode::popcount || code == Opcode::clz || code == Opcode::ctz || code == Opcode::reverse) {
      if (width == 32 || (!is_too_narrow && !lacks(Feature::any_width_bit_ops))) return std::nullopt;
      return lib::by_words(code, x[0]);
    }
    if (code == Opcode::rem && is_signed_integer(scalar) && lacks(Feature::signed_remainder))
      return remainder(x[0], x[1]);
    return is_too_narrow ? std::optional(lib::in_32_bits(code, x)) : std::nullopt;
  }

  Expr remainder(const Expr& a, const Expr& b) {
    const auto is_natural = [&](const Expr& value) {
      return out.range(lang::Context::unwrap(value)).is_non_negative();
    };
    const Scalar wide = integer_type(std::max(bit_width(a.scalar()), 32), !is_natural(a) || !is_natural(b));
    const std::array x{cast(a, wide), cast(b, wide)};
    return cast(is_signed_integer(wide) ? lib::truncated_remainder(x[0], x[1]) : lang::apply(Opcode::rem, x),
                a.scalar());
  }

  std::optional<Expr> on_reals(Opcode code, const std::vector<Expr>& x) {
    const bool is_single = x[0].scalar() == Scalar::f32;
    const bool can_widen = is_single && !lacks(Feature::float64);
    if (code == Opcode::fma && lacks(Feature::fused_multiply_add)) {
      return (can_widen ? lib::fma_through_doubles : lib::fma_by_halves)(x[0], x[1], x[2]);
    }
    if (code == Opcode::floor || code == Opcode::ceil || code == Opcode::trunc || code == Opcode::rint) {
      if (x[0].scalar() != Scalar::f64 || !lacks(Feature::float64_rounding)) return std::nullopt;
      return lib::whole_by_sums(code, x[0]);
    }
    if ((code != Opcode::div && code != Opcode::sqrt) || !lacks(Feature::exact_division)) return std::nullopt;
    // As on CUDA, `fast_math` loosens roots, but `x / x` is still 1.
    if (source.fast_math) {
      return code == Opcode::div && is_single ? std::optional(lib::quickly_refined_quotient(x[0], x[1])) : std::nullopt;
    }
    if (!can_widen) return code == Opcode::div ? lib::refined_quotient(x[0], x[1]) : lib::refined_root(x[0]);
    // A few ULP of f64 are less than any such result's distance from a tie in f32.
    std::vector<Expr> doubles;
    doubles.reserve(x.size());
    for (const Expr& operand : x) doubles.push_back(cast(operand, Scalar::f64));
    return cast(lang::apply(code, doubles), Scalar::f32);
  }

  const Capabilities& device_;
  lang::Context context_;
};

}  // namespace

Function legalise_arithmetic(const Function& function, const Capabilities& device) {
  if (device.has(Feature::fused_multiply_add) || device.has(Feature::exact_division)) {
    return ArithmeticLegaliser(function, device).run();
  }
  // Division is refined with `fma`, so that comes second.
  Capabilities first = device;
  first.missing &= ~(std::uint64_t{1} << static_cast<int>(Feature::fused_multiply_add));
  Capabilities second;
  for (const Feature feature : {Feature::fused_multiply_add, Feature::float64}) {
    if (!device.has(feature)) second.remove(feature);
  }
  return legalise_arithmetic(legalise_arithmetic(function, first), second);
}

}  // namespace raddle::passes
