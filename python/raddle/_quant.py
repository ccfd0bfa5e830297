"""`types.quant`: numbers stored in fewer bits than they are computed in. The bits include any sign."""

import builtins

from raddle import _native
from raddle._dtypes import ScalarType, f32, i32, i64, u32, u64
from raddle._quantised import QuantisedType
from raddle._runtime import cfg, resolve
from raddle.errors import RaddleArgumentError

__all__ = ["fixed", "float", "int"]


def int(bits: builtins.int, signed: bool = True, compute: ScalarType | None = None) -> QuantisedType:
    """An integer, which wraps when it is stored."""
    if compute is None:
        is_wide = bits > 32 or cfg.default_ip in (i64, u64)
        compute = (i64 if is_wide else i32) if signed else (u64 if is_wide else u32)
    dtype = resolve(compute)
    return QuantisedType(
        _native.Quantised.integer(bits, bool(signed), dtype), dtype, f"q{'i' if signed else 'u'}{bits}"
    )


def fixed(
    bits: builtins.int,
    signed: bool = True,
    max_value: builtins.float = 1.0,
    compute: ScalarType | None = None,
    scale: builtins.float | None = None,
) -> QuantisedType:
    """A multiple of `scale`. By default that spreads the values evenly up to, and short of, `max_value`."""
    dtype = resolve(compute or builtins.float)
    step = max_value / 2 ** (bits - bool(signed)) if scale is None else scale
    name = f"quant.fixed({bits}, signed={signed}, scale={step})"
    return QuantisedType(_native.Quantised.fixed(bits, step, bool(signed), dtype), dtype, name)


def float(
    exp: builtins.int, frac: builtins.int, signed: bool = True, compute: ScalarType | None = None
) -> QuantisedType:
    """A float with that many bits of exponent and of fraction. It is computed in f32."""
    if resolve(compute or f32) is not f32:
        raise RaddleArgumentError(f"a quantised float is computed in f32, not {compute}")
    name = f"quant.float({exp}, {frac}, signed={signed})"
    return QuantisedType(_native.Quantised.floating(exp, frac, bool(signed)), f32, name)
