// What the schedulers share in turning `accumulate` ops into partial results.
#pragma once

#include "ir/builder.h"

namespace raddle::passes {

/// A partial result that still equals the identity may stand for no update at all, and so for an address that is out
/// of range or belongs to another field. It must not be flushed.
inline ir::Value differs_from_identity(ir::Builder& out, Opcode combiner, ir::Value partial) {
  const Scalar type = out.type(partial).scalar;
  const Scalar bits = is_float(type) ? integer_type(bit_width(type), false) : type;
  return out.apply(Opcode::ne, {out.bit_cast(partial, bits), out.constant(bits, ir::identity(combiner, type))});
}

}  // namespace raddle::passes
