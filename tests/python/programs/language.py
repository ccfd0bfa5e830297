"""Small kernels whose results Raddle and Taichi must share: language.py MODULE ARCH OUTPUT."""

import importlib
import sys

import numpy as np

ti = importlib.import_module(sys.argv[1])
ti.init(arch=getattr(ti, sys.argv[2]), enable_fallback=False, offline_cache=False)
tm = ti.math
COUNT = 53
generator = np.random.default_rng(0)
reals, integers = ti.Vector.field(4, float, COUNT), ti.Vector.field(4, int, COUNT)
reals.from_numpy(generator.uniform(-3, 3, (COUNT, 4)).astype(np.float32))
integers.from_numpy((generator.integers(1, 300, (COUNT, 4)) * generator.choice([-1, 1], (COUNT, 4))).astype(np.int32))
CASES = []


def case(function):
    """The function takes a vec4 and an ivec4, and gives a list of scalars, vectors and matrices."""
    CASES.append((function.__name__, ti.func(function)))


@case
def integer_operators(x, n):
    a, b = n.x, n.y
    return [
        a // b,
        a % b,
        a / b,
        ti.raw_div(a, b),
        ti.raw_mod(a, b),
        a**2,
        a >> 2,
        a << 3,
        ~a ^ b & 77,
        ti.bit_shr(a, 9),
    ]


@case
def narrow_and_unsigned(x, n):
    byte, short, word = ti.cast(n.x, ti.u8), ti.cast(n.y * 300, ti.i16), ti.cast(n.z, ti.u32)
    return [byte + byte, byte + 1, byte * short, short // 7, word > n.w, word >> 20, ti.cast(byte, ti.i8) >> 1]


@case
def real_operators(x, n):
    return [x // 0.7, x % 0.7, x % -0.7, x**3, abs(x) ** x.y, 2**x, int(x), ti.round(x), ti.ceil(x, int) / 2]


@case
def logic(x, n):
    a = n.x % 3
    return [a and n.y, a or n.y, not a, -1 < x.x <= x.y, (x > 0) * 2, any(x > 2), all(x > -2), x.x if a else n.y]


@case
def stores_convert(x, n):
    a, b, c, v = 1, 7, 1.0, ti.Vector([1, 2])
    a += x.x
    b *= x.y
    c //= x.z
    v = x.xy * 3
    return [a, b, c, v]


@case
def shading(x, n):
    u, v = x.xyz, tm.normalize(x.wzy)
    return [
        tm.clamp(x, -1, x.w + 4), tm.mix(u, v, x.w), tm.step(x.x, x), tm.smoothstep(-1, 2, x), tm.fract(x), tm.sign(x),
        tm.mod(x, 1.3), tm.log2(abs(x)), tm.radians(x), tm.degrees(x), tm.distance(u, v), tm.length(u), tm.dot(u, v),
        tm.cross(u, v), tm.reflect(u, v), tm.refract(u.normalized(), v, 1.2), tm.vdir(x.x), tm.popcnt(n.x), tm.clz(n.x),
    ]  # fmt: skip


@case
def transforms(x, n):
    a, b, c = x.xyz
    return [
        tm.rotation2d(a), tm.rotation3d(a, b, c), tm.rot_yaw_pitch_roll(a, b, c), tm.rot_by_axis(x.xyz, x.w),
        tm.translate(a, b, c), tm.scale(a, b, c), tm.eye(2),
    ]  # fmt: skip


@case
def complex_numbers(x, n):
    a, b = x.xy, x.zw
    return [tm.cmul(a, b), tm.cdiv(a, b), tm.cconj(a), tm.cinv(a), tm.csqrt(a), tm.cexp(a), tm.clog(a), tm.cpow(a, 2.5)]


@case
def matrices(x, n):
    m = x.outer_product(x.wxyz) * 0.1 + ti.Matrix.diag(4, 5.0)
    m[n.x % 4, 1] += 1
    return [m.inverse(), m.determinant(), m[:3, 1:] @ x.xyz, x @ m, m.norm(), x.normalized(0.5), x.norm(0.5)]


@case
def decompositions(x, n):
    m = tm.mat2(x.x, x.y, x.z, x.w)
    u, sigma, v = ti.svd(m)
    rotation, stretch = ti.polar_decompose(m)
    return [sigma, u @ v.transpose(), rotation, stretch]


@case
def control_flow(x, n):
    total, k = 0, abs(n.x)
    while k != 1:
        k = k // 2 if k % 2 == 0 else 3 * k + 1
        if k % 5 == 0:
            continue
        for i, j in ti.ndrange(k % 3, (1, 3)):
            total += i + j
        if total > 60:
            break
    return [total, k]


def shape_of(value):
    try:
        return value.get_shape()
    except ti.TaichiCompilationError:  # Taichi's scalars have none.
        return ()


def components(values):
    """Plain Python, which both call while compiling."""
    return [(number, index) for number, value in enumerate(values) for index in np.ndindex(*shape_of(value))]


def run(function):
    out = ti.field(float, (COUNT, 120))

    @ti.kernel
    def evaluate():
        for i in reals:
            results = function(reals[i], integers[i])
            for column, part in ti.static(enumerate(components(results))):
                if ti.static(len(part[1]) == 0):
                    out[i, column] = results[part[0]]
                else:
                    out[i, column] = results[part[0]][part[1]]

    evaluate()
    return out.to_numpy()


np.savez(sys.argv[3], **{name: run(function) for name, function in CASES})
