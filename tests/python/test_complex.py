"""Complex numbers, against NumPy."""

import itertools
import runpy

import numpy as np
import pytest

import raddle as ti

PRECISIONS = [pytest.param(ti.complex64, np.complex64, id="64"), pytest.param(ti.complex128, np.complex128, id="128")]
UNARY = [
    (lambda z: -z, np.negative),
    (abs, np.abs),
    (ti.math.conj, np.conj),
    (ti.math.phase, np.angle),
    (ti.sqrt, np.sqrt),
    (ti.exp, np.exp),
    (ti.log, np.log),
    (ti.sin, np.sin),
    (ti.cos, np.cos),
]
BINARY = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: a**b,
    lambda a, b: a**3 + b**-2 + a**0,
    lambda a, b: a.real * b - a / b.imag + (2 - a) * 1j + 1 / b,
    lambda a, b: 2**a + b**0.5,
    lambda a, b: (a == b) + 2 * (a != b) + 4 * (a == a.real),
]


def compute(functions, *operands):
    """A row for each function."""
    results = np.zeros((len(functions), len(operands[0])), operands[0].dtype)

    @ti.kernel
    def run(inputs: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in range(out.shape[1]):
            for k, function in ti.static(enumerate(functions)):
                out[k, i] = function(*[inputs[j, i] for j in range(len(operands))])

    run(np.stack(operands), results)
    return results


@pytest.mark.parametrize("numpy", [np.complex64, np.complex128])
def test_arithmetic_and_functions(numpy, arch):
    a, b = (np.random.default_rng(1).uniform(-2, 2, (2, 37, 2)) @ [1, 1j]).astype(numpy)
    b[0] = a[0]
    tolerance = 200 * np.finfo(numpy).eps
    for got, (_, reference) in zip(compute([ours for ours, _ in UNARY], a), UNARY, strict=True):
        np.testing.assert_allclose(got, reference(a), rtol=tolerance, atol=tolerance)
    for got, function in zip(compute(BINARY, a, b), BINARY, strict=True):
        np.testing.assert_allclose(got, function(a, b), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("numpy", [np.complex64, np.complex128])
def test_nothing_overflows_on_the_way(numpy, arch):
    ti.init(arch, enable_fallback=False, fast_math=False)
    info = np.finfo(numpy)
    sizes = [0.6 * info.max, np.sqrt(info.max) * 4, 1.0, 1e-5, np.sqrt(info.tiny) / 4, 8 * info.tiny]
    z = np.array([complex(sign * x, y) for x, y in itertools.product(sizes, sizes) for sign in (1, -1)], numpy)
    got = compute([abs, ti.sqrt, ti.log, lambda z: z / z.conjugate()], z)
    wide = z.astype(np.clongdouble)
    for row, wanted in zip(got, [np.abs(wide), np.sqrt(wide), np.log(wide), wide / wide.conj()], strict=True):
        np.testing.assert_allclose(row, wanted.astype(numpy), rtol=4 * info.eps)

    edge = np.log(info.max) + 0.2
    z = np.array([complex(edge, 0.8), complex(0.8, edge + 0.7), complex(0.8, -edge - 0.7)], numpy)
    got = compute([ti.exp, ti.sin, ti.cos], z)
    for row, function in zip(got, [np.exp, np.sin, np.cos], strict=True):
        np.testing.assert_allclose(row / 4, (function(z.astype(np.clongdouble)) / 4).astype(numpy), rtol=8 * info.eps)


def test_zeros_infinities_and_branch_cuts(arch):
    inf = np.inf
    z = np.array([0, complex(-4, 0.0), complex(-4, -0.0), complex(inf, 0), complex(1, inf), complex(np.nan, 1)])
    size, root, logarithm = compute([abs, ti.sqrt, ti.log], z)
    with np.errstate(all="ignore"):
        for got, wanted in (size, np.abs(z)), (root, np.sqrt(z)), (logarithm, np.log(z)):
            np.testing.assert_allclose(got.real, wanted.real, rtol=1e-15)
            np.testing.assert_allclose(got.imag, wanted.imag, rtol=1e-15)
    power, quotient, exponential = compute([lambda z: z**z, lambda z: 1 / z, ti.exp], z)
    assert (power[0], quotient[3], exponential[3]) == (1, 0, inf)


@pytest.mark.parametrize(("dtype", "numpy"), PRECISIONS)
def test_storage_arguments_results_and_atomics(dtype, numpy, arch):
    wave = ti.types.struct(height=dtype, count=int)
    cells, array, waves = ti.field(dtype, 40), ti.ndarray(dtype, 40), wave.field(shape=2)
    total = ti.field(dtype, ())

    @ti.kernel
    def run(scale: dtype, w: wave, out: ti.types.ndarray(dtype, 1)) -> tuple[dtype, wave, int]:
        for i in cells:
            z = cells[i] * scale
            z.imag += 1
            out[i] = z
            total[None] += z
            waves[i % 2].height -= complex(i, 1)
        return total[None], wave(w.height * 2, 3), 7

    start = np.arange(40) * (1 + 2j)
    cells.from_numpy(start)
    summed, doubled, last = run(1j, wave(1 - 1j), array)
    assert array.to_numpy().dtype == numpy
    np.testing.assert_array_equal(array.to_numpy(), start * 1j + 1j)
    assert (summed, doubled.height, doubled.count, last) == ((start * 1j + 1j).sum(), 2 - 2j, 3, 7)
    assert (total[None], waves[1].height) == (summed, -400 - 20j)

    strided = np.zeros(80, numpy)
    cells.fill(3)
    cells[1] = 1j
    run(2, wave(), strided[::2])
    assert strided[:4].tolist() == [6 + 1j, 0, 3j, 0]


def test_types_literals_and_printing(arch, capsys):
    seen = []

    @ti.func
    def halve(z: complex):
        if z == 0:
            return 1
        return z / 2

    @ti.kernel
    def run(x: ti.f64, n: int) -> ti.complex128:
        z = 1 - 2j
        values = [z, z + x, z * n, abs(z), z == z, ti.cast(n, ti.complex128), ti.random(complex)]
        seen.extend([repr(value.type) for value in values])
        print(z if n else 0, f"{halve(n):.1f}", 2j)
        return ti.complex128(0.1j) + x

    assert run(0.5, 3) == 0.5 + 0.1j
    assert seen == ["complex64", "complex128", "complex64", "f32", "u1", "complex128", "complex64"]
    assert capsys.readouterr().out == "(1.000000-2.000000j) (1.5+0.0j) (0.000000+2.000000j)\n"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("z < z", "complex numbers have no order"),
        ("max(x, z)", "complex numbers have no order"),
        ("x = z", "cannot convert complex64 to f32; take its real part"),
        ("ti.f32(1j)", "cannot convert complex64 to f32"),
        ("ti.floor(z)", "`floor` does not take complex numbers"),
        ("complex(z, x)", "a part of a complex number is a real scalar, not complex64"),
        ("ti.Vector([z, z])", "a vector or matrix does not take complex numbers"),
        ("ti.Vector.zero(ti.complex64, 2)", "a vector or matrix does not take complex numbers"),
        ("ti.math.vec2(z)", "cannot convert complex64"),
        ("z * ti.Vector([x, x])", r"mixes only with scalars, not with vector\(2, f32\)"),
        ("z[0]", "complex64 is a scalar, and cannot be indexed"),
        ("z.sum()", "a reduction over components does not take"),
        ("ti.Vector([x, x]).outer_product(z)", "outer_product needs vectors, but got complex64"),
        ("z @ z", "a matrix product does not take"),
        ("ti.bit_cast(z, ti.i32)", "`bit_cast` does not take"),
        ("ti.bit_cast(x, ti.complex64)", "expected a real type such as f32, but got complex64"),
        ("ti.atomic_mul(z, 2)", "the only atomics on complex numbers are addition and subtraction"),
        ("if z: pass", "a condition must be a scalar, not complex64"),
    ],
)
def test_what_has_no_meaning(mistake, message, cpu, tmp_path):
    (path := tmp_path / "program.py").write_text(
        f"import raddle as ti\n@ti.kernel\ndef run():\n    z, x = 1j, 1.0\n    {mistake}\n"
    )
    with pytest.raises(ti.RaddleTypeError, match=message):
        runpy.run_path(str(path))["run"]()


def test_the_host_refuses_to_drop_an_imaginary_part(cpu):
    @ti.kernel
    def run(z: ti.complex64):
        pass

    with pytest.raises(ti.RaddleArgumentError, match="cannot store complex numbers as f32"):
        ti.field(float, 2).from_numpy(np.array([1j, 2]))
    with pytest.raises(ti.RaddleArgumentError, match="expected complex64, but got str"):
        run("1j")
