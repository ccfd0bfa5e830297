"""The derivatives of functions and decompositions."""

import numpy as np
import pytest
from derivatives import check, check_hessian, noise, real

import raddle as ti
import raddle.math as tm


def sum_of(function, x, loss):
    @ti.kernel
    def total():
        for i in x:
            loss[None] += function(x[i])

    return total


@ti.func
def elementary(v):
    x, y, z = v
    total = ti.sqrt(x) * ti.rsqrt(y) + ti.exp(x) / ti.log(y + 1) + tm.expm1(z) * tm.log1p(x) + x**y - tm.log2(z)
    total += ti.sin(x) * ti.cos(y) + ti.tan(z) + ti.asin(x) * ti.acos(y) + ti.atan(z) * ti.atan2(x, -y)
    total += ti.tanh(x) * tm.erf(y) + tm.fma(x, y, z) ** 3 + (-z) ** int(4 * y) + ti.frexp(9 * x)[0]
    return total + abs(x - y) * max(x, z) - min(y, z) * ti.floor(4 * x) + (5 * x) % y + tm.fract(3 * z)


@ti.func
def shading(v):
    unit, m = v.normalized(), tm.rot_by_axis(v, v.x)[:3, :3] + v.outer_product(v)
    total = tm.refract(tm.vec3(0.6, 0, -0.8), unit, v.y).dot(tm.reflect(v, unit.zxy)) + v.cross(v.yzx).norm()
    total += tm.smoothstep(0.0, 1.1, v.x) * tm.mix(v.x, v.y, v.z) + tm.clamp(v.y, 0.3, 0.6)
    return total + m.inverse().trace() * m.determinant() + ti.solve(m, v).sum()


@pytest.mark.heavy
@pytest.mark.parametrize("function", [elementary, shading])
def test_functions(double_arch, function):
    x, loss = tm.vec3.field(19, needs_grad=True, needs_dual=True), real()
    steps, start = sum_of(function, x, loss), noise((19, 3), 0.1, 0.9)
    check(steps, x, loss, start)
    if double_arch is not ti.vulkan:
        check_hessian(steps, x, loss, start)


@pytest.mark.heavy
def test_complex_functions_are_smooth_on_the_axes_and_diagonals(double_arch):
    x, loss = tm.vec2.field(5, needs_grad=True, needs_dual=True), real()

    @ti.func
    def function(v):
        z = complex(v.x, v.y)
        w = ti.sqrt(z) + ti.log(z) * ti.sin(z) + (2 + 1j) / z + ti.cos(z) * ti.exp(z) + z**z + 2 ** (z - 1) + abs(z)
        return w.real + 2 * w.imag + tm.cmul(tm.csqrt(v), tm.clog(v)).sum()

    check(sum_of(function, x, loss), x, loss, [[1, 0], [0, 0.7], [0.8, 0.8], [-0.4, 1.2], [0.5, -0.5]])


def test_the_slope_of_a_zeroth_power_changes_with_the_exponent():
    ti.init(ti.interpreter, default_fp=ti.f64)
    x, loss = tm.vec2.field(2, needs_grad=True, needs_dual=True), real()

    @ti.func
    def function(v):
        return v.x**v.y

    check_hessian(sum_of(function, x, loss), x, loss, np.array([[4.0, 0], [0.3, 0]]))


def test_what_is_not_chosen_cannot_spoil_a_gradient(arch):
    x, loss = real(4, ti.f32), real((), ti.f32)
    x.from_numpy(np.array([-1, 0, 4, 0.25]))

    @ti.func
    def function(x):
        return ti.select(x > 0, 2 * x * ti.sqrt(x), 0.0) + (ti.log(x) if x > 1 else x**2.0) + x ** int(x + 1)

    with ti.ad.Tape(loss):
        sum_of(function, x, loss)()
    np.testing.assert_allclose(x.grad.to_numpy(), [-2, 1, 6 + 0.25 + 5 * 4**4, 1.5 + 0.5 + 1], rtol=1e-4)


@ti.func
def weighted(m):
    return (m * ti.Matrix([[0.3 * i - 0.7 * j * j + 1 for j in range(m.m)] for i in range(m.n)])).sum()


@ti.func
def by_svd(m):
    """Nothing here depends on how repeated values are told apart."""
    u, sigma, v = ti.svd(m)
    logs = [ti.log(abs(sigma[k, k])) ** 2 + sigma[k, k] for k in range(m.n)]
    return weighted(u @ sigma @ sigma @ v.transpose()) + weighted(u @ v.transpose()) + sum(logs)


@ti.func
def by_polar(m):
    rotation, stretch = ti.polar_decompose(m)
    return weighted(rotation) ** 2 + weighted(stretch @ stretch)


@ti.func
def by_eigenvalues(m):
    values, vectors = ti.sym_eig(m)
    return (values**3).sum() + weighted(vectors @ vectors.transpose())


@ti.func
def by_vectors(m):
    return weighted(ti.sym_eig(m)[1] ** 2) + weighted(ti.svd(m)[0] ** 2) + weighted(ti.svd(m)[2] ** 4)


def matrices(size, function):
    x, loss = ti.Matrix.field(size, size, float, 5, needs_grad=True, needs_dual=True), real()
    return sum_of(function, x, loss), x, loss


@pytest.mark.heavy
@pytest.mark.parametrize("size", [2, 3])
def test_decompositions_and_their_second_derivatives(double_arch, size):
    @ti.func
    def function(m):
        return by_svd(m) + by_polar(m) + by_eigenvalues(m) + by_vectors(m)

    start = 3 * noise((5, size, size), seed=5)
    check(*(problem := matrices(size, function)), start, tolerance=1e-5)
    if double_arch is ti.interpreter:
        check_hessian(*problem, start)


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("function", [by_svd, by_polar, by_eigenvalues])
def test_decompositions_at_repeated_values(size, function):
    ti.init(ti.interpreter, default_fp=ti.f64)
    turn = np.linalg.qr(noise((size, size)))[0]
    turn *= np.linalg.det(turn) if size == 3 else 1
    pair = np.diag([2.0, 2.0, 0.5][:size])
    check(*matrices(size, function), [np.eye(size), 1e3 * pair, turn, turn @ pair @ turn.T, pair / 7], tolerance=1e-5)


@pytest.mark.parametrize("size", [2, 3])
def test_second_derivatives_of_the_polar_factors_at_repeated_values(size):
    ti.init(ti.interpreter, default_fp=ti.f64)

    @ti.func
    def function(m):
        return by_polar(m) + (m - ti.polar_decompose(m)[0]).norm_sqr()  # The sum of (sigma - 1) ** 2.

    check_hessian(*matrices(size, function), np.array([scale * np.eye(size) for scale in (1, 1.2, 0.5, 3, 1)]))


def test_general_eigenvalues():
    ti.init(ti.interpreter, default_fp=ti.f64)

    @ti.func
    def function(m):
        values, vectors = ti.eig(m)
        return weighted(values) + weighted(vectors)

    check(*matrices(2, function), [[[1, 2], [0.5, 1]], [[0, 1], [-2, 0.3]], *noise((3, 2, 2))])


def test_conversions_between_floats(arch):
    x, y, loss = real(3, ti.f16), real(3, ti.f32), real((), ti.f32)
    x.from_numpy(np.array([1, 2, 3]))

    @ti.kernel
    def square():
        for i in x:
            y[i] = x[i] * x[i] + int(x[i])
            loss[None] += ti.cast(y[i], ti.f16) * 2

    with ti.ad.Tape(loss):
        square()
    assert x.grad.to_numpy().tolist() == [4, 8, 12]
