// Conversions between scalar types, and to and from their bits.
#include <cmath>

#include "codegen/spirv/emission.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;

Id resize(Emission& out, Id x, Scalar from, Scalar to) {
  if (from == to) return x;
  if (bit_width(from) == 64 && bit_width(to) < 64) {
    // NVIDIA's driver tests the lowest bit of a 64-bit integer wrongly, so it must not look through this.
    return resize(out, out.opaque(Scalar::u32, out.emit(OpUConvert, Scalar::u32, {x})), Scalar::u32, to);
  }
  const int held_from = bit_width(out.holder(from));
  const int held_to = bit_width(out.holder(to));
  if (held_from != held_to)
    x = out.emit(is_signed_integer(from) && held_to > held_from ? OpSConvert : OpUConvert, to, {x});
  if (held_to == bit_width(to)) return x;
  return out.emit(is_signed_integer(to) ? OpBitFieldSExtract : OpBitFieldUExtract, to,
                  {x, out.word(0), out.word(bit_width(to))});
}

/// A half passes through a pair, whose bits are a word, so that it needs no 16-bit integer.
Id widen_half(Emission& out, Id bits) {
  const Id half = out.exact_type(Scalar::f16);
  const Id pair = out.emit(OpBitcast, out.vector_type(half, 2), {to_word(out, bits, Scalar::f16, Scalar::u32)});
  return out.precise(out.emit(OpFConvert, Scalar::f32, {out.emit(OpCompositeExtract, half, {pair, 0})}));
}

Id narrow_to_half(Emission& out, Id single) {
  out.module.require(spv::Capability::RoundingModeRTE);
  out.module.set_mode(spv::ExecutionMode::RoundingModeRTE, {16});
  const Id half = out.exact_type(Scalar::f16);
  const Id value = out.precise(out.emit(OpFConvert, half, {single}));
  const Id pair = out.emit(OpCompositeConstruct, out.vector_type(half, 2), {value, value});
  // NVIDIA's driver would drop the rounding of a half that is widened again.
  const Id word = out.opaque(Scalar::u32, out.emit(OpBitcast, Scalar::u32, {pair}));
  return from_word(out, word, Scalar::u32, Scalar::f16);
}

/// SPIR-V leaves the result undefined out of range, but then it is not the one chosen.
Id saturate(Emission& out, Id x, Scalar from, Scalar to) {
  const bool is_signed = is_signed_integer(to);
  const int bits = bit_width(to) - (is_signed ? 1 : 0);
  const double beyond = std::ldexp(1.0, bits);
  Id floored = out.glsl(GLSLstd450NMax, from, {x, out.real(from, is_signed ? -beyond : 0)});
  if (is_signed) {
    floored = out.select(from, out.emit(OpIsNan, Scalar::u1, {x}), out.real(from, 0), floored);
  }
  const Scalar wide = bit_width(to) < 32 ? Scalar::i32 : to;
  Id converted = out.emit(is_signed_integer(wide) ? OpConvertFToS : OpConvertFToU, wide, {floored});
  // If only the low word were used, NVIDIA's driver would convert to 32 bits, and saturate there.
  if (bit_width(wide) == 64) converted = out.emit(OpShiftRightLogical, wide, {converted, out.opaque_zero()});
  const Id is_beyond = out.emit(OpFOrdGreaterThanEqual, Scalar::u1, {x, out.real(from, beyond)});
  return resize(out, out.select(wide, is_beyond, out.constant(wide, ~Bits{0} >> (64 - bits)), converted), wide, to);
}

}  // namespace

Id convert(Emission& out, Id x, Scalar from, Scalar to) {
  if (from == to) return x;
  if (from == Scalar::f16) return convert(out, widen_half(out, x), Scalar::f32, to);
  if (to == Scalar::f16) return narrow_to_half(out, convert(out, x, from, Scalar::f32));
  if (from == Scalar::u1) return out.select(to, x, out.integer(to, 1), out.integer(to, 0));
  if (to == Scalar::u1) return out.emit(is_float(from) ? OpFUnordNotEqual : OpINotEqual, to, {x, out.integer(from, 0)});
  if (is_float(from)) return is_float(to) ? out.precise(out.emit(OpFConvert, to, {x})) : saturate(out, x, from, to);
  if (!is_float(to)) return resize(out, x, from, to);
  return out.precise(out.emit(is_signed_integer(from) ? OpConvertSToF : OpConvertUToF, to, {x}));
}

Id to_word(Emission& out, Id x, Scalar from, Scalar word) {
  if (from == Scalar::u1) return convert(out, x, from, word);
  const Scalar bits = as_unsigned(from);
  if (is_integer(from)) x = resize(out, x, from, bits);
  if (is_float(out.holder(from))) x = out.emit(OpBitcast, bits, {x});
  return resize(out, x, bits, word);
}

Id from_word(Emission& out, Id x, Scalar word, Scalar to) {
  if (is_integer(to)) return resize(out, x, word, to);
  if (to == Scalar::u1) return convert(out, out.emit(OpBitwiseAnd, word, {x, out.integer(word, 0xff)}), word, to);
  x = resize(out, x, word, as_unsigned(to));
  return is_narrow_float(to) ? x : out.emit(OpBitcast, to, {x});
}

}  // namespace raddle::codegen::spirv
