"""The functions and vector types of shading languages."""

import cmath
from math import e, inf, nan, pi
from typing import TYPE_CHECKING, Any

from raddle import _native
from raddle._dtypes import u32
from raddle._matrix import Matrix
from raddle._native import (
    cconj,
    cdiv,
    cexp,
    cinv,
    clamp,
    clog,
    cmul,
    cpow,
    csqrt,
    degrees,
    distance,
    ffs,
    fract,
    isinf,
    isnan,
    log2,
    mix,
    mod,
    radians,
    reflect,
    refract,
    rot_by_axis,
    rot_yaw_pitch_roll,
    rotation2d,
    rotation3d,
    scale,
    sign,
    smoothstep,
    step,
    translate,
    vdir,
)
from raddle._ops import (
    acos,
    asin,
    atan,
    atan2,
    ceil,
    cos,
    erf,
    exp,
    expm1,
    floor,
    fma,
    log,
    log1p,
    max,
    min,
    pow,
    rint,
    round,
    sin,
    sqrt,
    tan,
    tanh,
    trunc,
)
from raddle.types import matrix, vector

# fmt: off
__all__ = [
    "acos", "arg", "asin", "atan", "atan2", "cconj", "cdiv", "ceil", "cexp", "cinv", "clamp", "clog", "clz", "cmul",
    "conj", "cos", "cpow", "cross", "csqrt", "ctz", "degrees", "determinant", "distance", "dot", "e", "erf", "exp",
    "expm1", "eye", "ffs", "floor", "fma", "fract", "inf", "inverse", "isinf", "isnan", "ivec2", "ivec3", "ivec4",
    "length", "log", "log1p", "log2", "mat2", "mat3", "mat4", "max", "min", "mix", "mod", "nan", "normalize", "phase",
    "pi", "popcnt", "pow", "radians", "reflect", "refract", "reverse", "rint", "rot_by_axis", "rot_yaw_pitch_roll",
    "rotation2d", "rotation3d", "round", "scale", "sign", "sin", "smoothstep", "sqrt", "step", "tan", "tanh",
    "translate", "trunc", "uvec2", "uvec3", "uvec4", "vdir", "vec2", "vec3", "vec4",
]
# fmt: on

if TYPE_CHECKING:
    from raddle._for_editors import ivec2, ivec3, ivec4, mat2, mat3, mat4, uvec2, uvec3, uvec4, vec2, vec3, vec4
else:
    vec2, vec3, vec4 = (vector(n, float) for n in (2, 3, 4))
    ivec2, ivec3, ivec4 = (vector(n, int) for n in (2, 3, 4))
    uvec2, uvec3, uvec4 = (vector(n, u32) for n in (2, 3, 4))
    mat2, mat3, mat4 = (matrix(n, n, float) for n in (2, 3, 4))


def dot(x: Any, y: Any) -> Any:
    return Matrix.dot(x, y)


def cross(x: Any, y: Any) -> Any:
    return Matrix.cross(x, y)


def length(x: Any) -> Any:
    return Matrix.norm(x)


def normalize(v: Any) -> Any:
    return Matrix.normalized(v)


def determinant(m: Any) -> Any:
    return Matrix.determinant(m)


def inverse(mat: Any) -> Any:
    return Matrix.inverse(mat)


def eye(n: int) -> Any:
    return Matrix.identity(float, n)


def conj(z: Any) -> Any:
    return z.conjugate()


def phase(z: Any) -> Any:
    """The angle of a complex number from the positive real axis, in [-pi, pi]."""
    return _native.phase(z) if _native.is_runtime(z) else cmath.phase(z)


arg = phase


def popcnt(x: Any) -> _native.Expr:
    return _native.apply(_native.opcodes["popcount"], [x])


def clz(x: Any) -> _native.Expr:
    return _native.apply(_native.opcodes["clz"], [x])


def ctz(x: Any) -> _native.Expr:
    return _native.apply(_native.opcodes["ctz"], [x])


def reverse(x: Any) -> _native.Expr:
    """The bits of an integer in the opposite order."""
    return _native.apply(_native.opcodes["reverse"], [x])
