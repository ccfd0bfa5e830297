// Ops that work lane by lane.
#include <algorithm>

#include "codegen/spirv/emission.h"
#include "passes/affine.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;

class Arithmetic {
 public:
  Arithmetic(Emission& out, const ir::Op& op, int lane)
      : out_(out),
        source_(out.source),
        op_(op),
        scalar_(source_.type(source_.operand(op, 0)).scalar),
        result_(source_.type(op.result()).scalar),
        lane_(lane),
        x_(lane_of_operands(op)) {}

  Id emit() {
    if (op_.code == Opcode::select) return plain(OpSelect);
    if (op_.code == Opcode::convert) return conversion();
    if (op_.code == Opcode::bit_cast) {
      const Scalar bits = as_unsigned(scalar_);
      return from_word(out_, to_word(out_, x_[0], scalar_, bits), bits, result_);
    }
    if (scalar_ == Scalar::u1) return logical();
    if (bit_width(out_.holder(scalar_)) != bit_width(scalar_) || is_narrow_float(scalar_)) out_.unexpected(op_);
    return is_float(scalar_) ? real() : integer_despite_errata();
  }

 private:
  Ids lane_of_operands(const ir::Op& op) {
    Ids ids;
    for (const ir::Value operand : source_.operands(op)) ids.push_back(out_.lanes(operand)[lane_]);
    return ids;
  }

  Id plain(spv::Op op) { return out_.emit(op, result_, joined({}, x_)); }
  Id glsl(GLSLstd450 instruction) { return out_.glsl(instruction, result_, joined({}, x_)); }
  Id test(spv::Op op, Id a, Id b) { return out_.emit(op, Scalar::u1, {a, b}); }
  Id number(std::int64_t value) { return out_.integer(scalar_, value); }
  [[nodiscard]] ir::Interval range(std::uint32_t operand) const { return source_[source_.operand(op_, operand)].range; }
  [[nodiscard]] bool may_divide_by(std::int64_t divisor) const {
    return ir::Interval{divisor, divisor}.within(range(1));
  }

  Id conversion() {
    if (scalar_ == Scalar::bf16 || result_ == Scalar::bf16) out_.unexpected(op_);
    return convert(out_, x_[0], scalar_, result_);
  }

  Id logical() {
    // clang-format off
    switch (op_.code) {
      case Opcode::bit_not: return plain(OpLogicalNot);
      case Opcode::bit_and: return plain(OpLogicalAnd);
      case Opcode::bit_or:  return plain(OpLogicalOr);
      case Opcode::bit_xor:
      case Opcode::ne:      return plain(OpLogicalNotEqual);
      case Opcode::eq:      return plain(OpLogicalEqual);
      default:              out_.unexpected(op_);
    }
    // clang-format on
  }

  /// NVIDIA's driver gets these wrong if it recognises them.
  Id integer_despite_errata() {
    using enum Opcode;
    const auto is_any = [&](auto... codes) { return ((op_.code == codes) || ...); };
    const auto hide_operand = [&](int number) { x_[number] = out_.opaque(scalar_, x_[number]); };
    // It counts the bits of a widened byte or short as if its sign were extended.
    if (is_any(popcount, clz, ctz, reverse) && range(0).within({0, 0xffff})) hide_operand(0);
    const Bits right = op_.operand_count > 1 ? source_.constant(source_.operand(op_, 1)).value_or(0) : 0;
    // It fuses a negation into instructions that then ignore or misapply it.
    const bool negates = is_any(neg, abs) || (op_.code == mul && right == bits_from_integer(scalar_, -1)) ||
                         (op_.code == div && may_divide_by(-1)) ||
                         (op_.code == sub && source_.constant(source_.operand(op_, 0)) == 0) ||
                         (op_.code == add && source_.match(source_.operand(op_, 0), bit_not) != nullptr);
    // A product or difference becomes one if the driver works out an operand that we cannot.
    for (int side = 0; side < 2 && is_any(min, max); ++side) {
      const ir::Value operand = source_.operand(op_, side);
      if (source_.match(operand, mul) != nullptr || source_.match(operand, sub) != nullptr) hide_operand(side);
    }
    if (bit_width(scalar_) < 32 && is_any(min, max)) return extreme_in_words();
    if (bit_width(scalar_) < 64) return negates ? out_.opaque(scalar_, integer()) : integer();
    // It takes a factor of 2^31 for a negative one of 32 bits, also one that it has made out of other constants.
    if (is_any(mul, shl) && right != 0 && has_large_factor()) hide_operand(1);
    // It compares a lowest bit with a constant whose high word is rubbish. These ops can pick that bit out.
    return is_any(bit_and, rem, sub) ? out_.opaque(scalar_, integer()) : integer();
  }

  /// Large enough that a few sums more could bring it to 2^31.
  [[nodiscard]] bool has_large_factor() const {
    constexpr std::uint64_t large = 1 << 24;
    const auto is_large = [](const passes::Affine::Term& term) {
      return std::min(term.coefficient, -term.coefficient) >= large;
    };
    return std::ranges::any_of(passes::Affine::of(source_, op_.result()).terms, is_large);
  }

  /// NVIDIA's driver gets some minima and maxima of 16 bits wrong.
  Id extreme_in_words() {
    const auto widened = [&](Id x) { return convert(out_, x, scalar_, Scalar::i32); };
    const Id left = out_.opaque(Scalar::i32, widened(x_[0]));
    const GLSLstd450 instruction = op_.code == Opcode::min ? GLSLstd450SMin : GLSLstd450SMax;
    return convert(out_, out_.glsl(instruction, Scalar::i32, {left, widened(x_[1])}), Scalar::i32, scalar_);
  }

  Id integer() {
    const bool is_signed = is_signed_integer(scalar_);
    // clang-format off
    switch (op_.code) {
      case Opcode::neg:      return plain(OpSNegate);
      case Opcode::abs:      return is_signed ? glsl(GLSLstd450SAbs) : x_[0];
      case Opcode::add:      return plain(OpIAdd);
      case Opcode::sub:      return plain(OpISub);
      case Opcode::mul:      return plain(OpIMul);
      case Opcode::div:
      case Opcode::rem:      return divide();
      case Opcode::min:      return glsl(is_signed ? GLSLstd450SMin : GLSLstd450UMin);
      case Opcode::max:      return glsl(is_signed ? GLSLstd450SMax : GLSLstd450UMax);
      case Opcode::bit_not:  return plain(OpNot);
      case Opcode::bit_and:  return plain(OpBitwiseAnd);
      case Opcode::bit_or:   return plain(OpBitwiseOr);
      case Opcode::bit_xor:  return plain(OpBitwiseXor);
      case Opcode::shl:      return shift(OpShiftLeftLogical);
      case Opcode::shr:      return shift(is_signed ? OpShiftRightArithmetic : OpShiftRightLogical);
      case Opcode::eq:       return plain(OpIEqual);
      case Opcode::ne:       return plain(OpINotEqual);
      case Opcode::lt:       return plain(is_signed ? OpSLessThan : OpULessThan);
      case Opcode::le:       return plain(is_signed ? OpSLessThanEqual : OpULessThanEqual);
      default:               break;
    }
    if (bit_width(scalar_) != 32) out_.unexpected(op_);
    // Both searches give -1 for zero.
    switch (op_.code) {
      case Opcode::popcount: return plain(OpBitCount);
      case Opcode::reverse:  return plain(OpBitReverse);
      case Opcode::clz:      return out_.emit(OpISub, result_, {number(31), glsl(GLSLstd450FindUMsb)});
      case Opcode::ctz:      return out_.glsl(GLSLstd450UMin, result_, {glsl(GLSLstd450FindILsb), number(32)});
      default:               out_.unexpected(op_);
    }
    // clang-format on
  }

  Id shift(spv::Op op) {
    const int most = bit_width(scalar_) - 1;
    if (!range(1).within({0, most})) x_[1] = out_.emit(OpBitwiseAnd, scalar_, {x_[1], number(most)});
    return plain(op);
  }

  /// The two divisors that are undefined become 1. That gives the right remainder, and the quotient is put right after.
  Id divide() {
    const bool has_signs = is_signed_integer(scalar_) && !(range(0).is_non_negative() && range(1).is_non_negative());
    if (op_.code == Opcode::rem && has_signs) out_.unexpected(op_);
    const bool may_overflow = has_signs && may_divide_by(-1) && range(0).low <= ir::Interval::of(scalar_).low;
    const Id is_zero = may_divide_by(0) ? test(OpIEqual, x_[1], number(0)) : 0;
    const Id is_minus_one = may_overflow ? test(OpIEqual, x_[1], number(-1)) : 0;
    for (const Id is_undefined : {is_zero, is_minus_one}) {
      if (is_undefined != 0) x_[1] = out_.select(scalar_, is_undefined, number(1), x_[1]);
    }
    if (op_.code == Opcode::rem) return plain(OpUMod);
    Id quotient = plain(has_signs ? OpSDiv : OpUDiv);
    if (may_overflow) quotient = out_.select(scalar_, is_minus_one, out_.emit(OpSNegate, scalar_, {x_[0]}), quotient);
    return is_zero != 0 ? out_.select(scalar_, is_zero, number(0), quotient) : quotient;
  }

  /// Even under `fast_math` all arithmetic is precise, and we fuse for ourselves. A driver that may fuse may also
  /// reassociate, which would ruin the maths library's exact sums.
  Id real() {
    // clang-format off
    switch (op_.code) {
      case Opcode::neg:   return out_.precise(real_negation());
      case Opcode::add:
      case Opcode::sub:   return out_.precise(sum());
      case Opcode::mul:   return out_.precise(plain(OpFMul));
      case Opcode::div:   return out_.precise(real_quotient());
      case Opcode::fma:   return out_.precise(glsl(GLSLstd450Fma));
      case Opcode::sqrt:  return out_.precise(glsl(GLSLstd450Sqrt));
      case Opcode::eq:    return plain(OpFOrdEqual);
      case Opcode::ne:    return plain(OpFUnordNotEqual);
      case Opcode::lt:    return plain(OpFOrdLessThan);
      case Opcode::le:    return plain(OpFOrdLessThanEqual);
      case Opcode::abs:   return glsl(GLSLstd450FAbs);
      case Opcode::min:   return source_.fast_math ? glsl(GLSLstd450NMin) : exact_extreme();
      case Opcode::max:   return source_.fast_math ? glsl(GLSLstd450NMax) : exact_extreme();
      case Opcode::floor: return glsl(GLSLstd450Floor);
      case Opcode::ceil:  return glsl(GLSLstd450Ceil);
      case Opcode::trunc: return glsl(GLSLstd450Trunc);
      case Opcode::rint:  return glsl(GLSLstd450RoundEven);
      default:            break;
    }
    if (!source_.fast_math || scalar_ != Scalar::f32) out_.unexpected(op_);
    switch (op_.code) {
      case Opcode::rsqrt: return glsl(GLSLstd450InverseSqrt);
      case Opcode::exp:   return glsl(GLSLstd450Exp);
      case Opcode::log:   return glsl(GLSLstd450Log);
      case Opcode::sin:   return glsl(GLSLstd450Sin);
      case Opcode::cos:   return glsl(GLSLstd450Cos);
      default:            out_.unexpected(op_);
    }
    // clang-format on
  }

  void hide_real_operand(std::uint32_t number) {
    const Scalar bits = as_unsigned(scalar_);
    x_[number] = out_.emit(OpBitcast, scalar_, {out_.opaque(bits, out_.emit(OpBitcast, bits, {x_[number]}))});
  }

  /// NVIDIA's driver may lose the sign of a negated 0 that was a flag.
  Id real_negation() {
    if (!source_.fast_math) hide_real_operand(0);
    return plain(OpFNegate);
  }

  /// Lavapipe makes 0 of a division with a zero on either side, if it can tell that as it compiles. It can tell more
  /// than we can, so without `fast_math` every variable is hidden too.
  Id real_quotient() {
    for (const std::uint32_t side : {0U, 1U}) {
      const std::optional<Bits> known = source_.constant(source_.operand(op_, side));
      if (known ? bits_to_double(scalar_, *known) != 0 : source_.fast_math) continue;
      hide_real_operand(side);
    }
    return plain(OpFDiv);
  }

  /// The side of a sum whose product is best fused into it: the one with fewer other uses.
  [[nodiscard]] std::optional<std::uint32_t> side_to_fuse() const {
    if (!source_.fast_math || !out_.device.has(Feature::fused_multiply_add)) return std::nullopt;
    const auto uses = [&](std::uint32_t side) { return out_.uses[source_.operand(op_, side).index]; };
    std::optional<std::uint32_t> best;
    for (const std::uint32_t side : {0U, 1U}) {
      const ir::Value term = source_.operand(op_, side);
      const bool is_near = source_[term].region == source_[op_.result()].region;
      if (is_near && source_.match(term, Opcode::mul) != nullptr && (!best || uses(side) < uses(*best))) best = side;
    }
    return best;
  }

  Id sum() {
    const std::optional<std::uint32_t> side = side_to_fuse();
    if (!side) return plain(op_.code == Opcode::add ? OpFAdd : OpFSub);
    const ir::Op& product = *source_.match(source_.operand(op_, *side), Opcode::mul);
    const Ids factors = lane_of_operands(product);
    x_ = {factors[0], factors[1], x_[1 - *side]};
    if (op_.code == Opcode::sub) {
      Id& subtracted = x_[*side == 0 ? 2 : 0];
      subtracted = out_.emit(OpFNegate, scalar_, {subtracted});
    }
    return glsl(GLSLstd450Fma);
  }

  /// A min or max that also puts -0 below 0. With the other bits of a negative float flipped, it orders as an integer.
  Id exact_extreme() {
    const Scalar bits = as_signed(scalar_);
    const auto key = [&](Id x) {
      const Id word = out_.emit(OpBitcast, bits, {x});
      const Id sign = out_.emit(OpShiftRightArithmetic, bits, {word, out_.word(bit_width(bits) - 1)});
      return out_.emit(OpBitwiseXor, bits, {word, out_.emit(OpShiftRightLogical, bits, {sign, out_.word(1)})});
    };
    const Id is_better =
        out_.emit(op_.code == Opcode::min ? OpSLessThan : OpSGreaterThan, Scalar::u1, {key(x_[1]), key(x_[0])});
    const Id counts = test(OpLogicalAnd, is_better, test(OpFOrdEqual, x_[1], x_[1]));
    return out_.select(scalar_, test(OpLogicalOr, counts, out_.emit(OpIsNan, Scalar::u1, {x_[0]})), x_[1], x_[0]);
  }

  Emission& out_;
  const ir::Function& source_;
  const ir::Op& op_;
  Scalar scalar_;
  Scalar result_;
  int lane_;
  Ids x_;
};

}  // namespace

void emit_lanewise(Emission& emission, const ir::Op& op) {
  const ir::Type result = emission.source.type(op.result());
  if (result.tile) emission.unexpected(op);
  Ids lanes(result.lanes);
  for (int lane = 0; lane < std::ssize(lanes); ++lane) lanes[lane] = Arithmetic(emission, op, lane).emit();
  emission.define(op.result(), std::move(lanes));
}

}  // namespace raddle::codegen::spirv
