// What passes share in splitting a reduction into partial results.
#pragma once

#include "ir/builder.h"

namespace raddle::passes {

/// Whether the steps of a reduction that one iteration makes in order may be regrouped.
inline bool can_reorder(const ir::Function& function, Opcode combiner, Scalar type) {
  return function.fast_math || !is_float(type) || combiner == Opcode::min || combiner == Opcode::max;
}

/// A partial result that still equals the identity may stand for no update at all, and so for an address that is out
/// of range or belongs to another field. It must not be flushed.
inline ir::Value differs_from_identity(ir::Builder& out, Opcode combiner, ir::Value partial) {
  const Scalar type = out.type(partial).scalar;
  // Combining two NaN identities need not keep their bits.
  if (is_float(type) && (combiner == Opcode::min || combiner == Opcode::max))
    return out.apply(Opcode::eq, {partial, partial});
  const Scalar bits = is_float(type) ? as_unsigned(type) : type;
  return out.apply(Opcode::ne, {out.bit_cast(partial, bits), out.constant(bits, ir::identity(combiner, type))});
}

}  // namespace raddle::passes
