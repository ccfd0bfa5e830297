"""Vectors and matrices, in kernels and in Python."""

import copy
import pickle

import numpy as np
import pytest

import raddle as ti
from raddle.math import ivec3, mat2, mat3, vec2, vec3, vec4

A = np.array([[2, -1, 0.5], [0.25, 3, 1], [1, 0.5, -2]], np.float32)
U, V = np.array([1, -2, 2], np.float32), np.array([0.5, 3, -1], np.float32)

CASES = {
    "arithmetic": (lambda a, u, v: -u * v + 2 / v - u**2 + abs(u) % 2, -U * V + 2 / V - U**2 + abs(U) % 2),
    "matmul": (lambda a, u, v: a @ a.transpose() @ u, A @ A.T @ U),
    "row times matrix": (lambda a, u, v: u @ a, U @ A),
    "dot and cross": (lambda a, u, v: u.dot(v) * u.cross(v), U @ V * np.cross(U, V)),
    "plane cross": (lambda a, u, v: u.xy.cross(v.xy) * u, 4 * U),
    "outer product": (lambda a, u, v: u.outer_product(v)[1, :], U[1] * V),
    "norms": (lambda a, u, v: vec3(u.norm(), u.norm_sqr(), u.norm_inv(7)), [3, 9, 0.25]),
    "normalized": (lambda a, u, v: ti.Vector.normalized(u) + u.normalized(1), U / 3 + U / 4),
    "reductions": (lambda a, u, v: vec3(a.sum(), a.min(), a.max()), [A.sum(), -2, 3]),
    "square": (lambda a, u, v: vec3(a.trace(), a.determinant(), a.n + a.m), [3, np.linalg.det(A), 6]),
    "inverse": (lambda a, u, v: a.inverse() @ u, np.linalg.solve(A, U)),
    "comparisons": (lambda a, u, v: vec3((u < v).any(), (u < v).all(), (u == u).all()), [1, 0, 1]),
    "select": (lambda a, u, v: ti.select(u > v, u, 0), [1, 0, 2]),
    "min and max": (lambda a, u, v: ti.max(ti.min(u, v, 0.75), -1.5), [0.5, -1.5, -1]),
    "cast": (lambda a, u, v: (v * 1.5).cast(int), [0, 4, -1]),
    "swizzles": (lambda a, u, v: u.zyx + v.rrb, U[::-1] + V[[0, 0, 2]]),
    "slices": (lambda a, u, v: vec3(a[1:, :2] @ u[1:], a[::-1, 2][0]), [*A[1:, :2] @ U[1:], A[2, 2]]),
    "rows and columns": (lambda a, u, v: ti.Matrix.cols([u, v]) @ (ti.Matrix.rows([u, v]) @ u), 9 * U - 7.5 * V),
    "diag and unit": (lambda a, u, v: ti.Matrix.diag(3, u.z) @ ti.Vector.unit(3, 1), [0, 2, 0]),
    "filled": (
        lambda a, u, v: (ti.Matrix.identity(int, 3) + ti.Matrix.one(int, 3, 3)) @ u + ti.Vector.zero(int, 3),
        U + 1,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_in_a_kernel(case, arch):
    function, expected = CASES[case]

    @ti.kernel
    def compute(a: mat3, u: vec3, v: vec3) -> vec3:
        return function(a, u, v)

    np.testing.assert_allclose(compute(A, U, V), expected, rtol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_in_python(case, cpu):
    function, expected = CASES[case]
    result = function(ti.Matrix(A), ti.Vector(U), ti.Vector(V))
    assert isinstance(result, ti.Vector)
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def test_constructors_broadcast_and_join(arch):
    @ti.kernel
    def compute(x: float) -> tuple[vec4, mat2, ivec3, vec2]:
        return vec4(vec3(x), 1), mat2(vec2(1, x), [3, 4]), ivec3(x, [1, 2]), ti.zero(vec2(x)) + ti.one(x)

    assert [part.to_list() for part in compute(2.5)] == [[2.5, 2.5, 2.5, 1], [[1, 2.5], [3, 4]], [2, 1, 2], [1, 1]]
    assert vec4(vec3(2.5), 1).to_list() == [2.5, 2.5, 2.5, 1]


def test_swizzles_and_slices_can_be_assigned(arch):
    @ti.kernel
    def compute() -> tuple[vec4, mat2]:
        v = vec4(1, 2, 3, 4)
        v.xy = v.yx
        v[2:] += 10
        v.wz.x *= 2
        m = mat2(0)
        m.fill(1)
        m[:, 1] = v.xy
        m[1, :] = [7, 8]
        return v, m

    assert [part.to_list() for part in compute()] == [[2, 1, 13, 28], [[1, 2], [7, 8]]]


def test_run_time_indices(arch):
    out = ti.Matrix.field(2, 3, int, 23)

    @ti.kernel
    def compute():
        for n in out:
            m = ti.Matrix([[1, 2, 3], [4, 5, 6]])
            m[n % 2, n % 3] += (m * 10)[ti.Vector([1, n % 3])]
            out[n] = m
            out[n][0, n % 2] = n

    compute()
    for n, result in enumerate(out.to_numpy()):
        expected = np.arange(1, 7).reshape(2, 3)
        expected[n % 2, n % 3] += 10 * expected[1, n % 3]
        expected[0, n % 2] = n
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("n", [2, 3])
def test_decompositions(n, arch):
    inputs = np.random.default_rng(0).normal(size=(20, n, n)).astype(np.float32)
    a, u, s, v, rotation, stretch = (ti.Matrix.field(n, n, float, len(inputs)) for _ in range(6))
    a.from_numpy(inputs)

    @ti.kernel
    def compute():
        for i in a:
            u[i], s[i], v[i] = ti.svd(a[i])
            rotation[i], stretch[i] = ti.polar_decompose(a[i], ti.f32)

    compute()
    np.testing.assert_allclose(u.to_numpy() @ s.to_numpy() @ v.to_numpy().swapaxes(1, 2), inputs, atol=1e-4)
    np.testing.assert_allclose(abs(s.to_numpy().diagonal(0, 1, 2)), np.linalg.svd(inputs)[1], atol=1e-4)
    np.testing.assert_allclose(rotation.to_numpy() @ stretch.to_numpy(), inputs, atol=1e-4)
    np.testing.assert_allclose(rotation.to_numpy() @ rotation.to_numpy().swapaxes(1, 2) - np.eye(n), 0, atol=1e-4)


@pytest.mark.usefixtures("cpu")
def test_python_scope_values():
    v = ti.Vector([1, 2, 3])
    v[0] = 5
    v.yz += 1
    assert (list(v), v.n, v.m, len(v), str(v)) == ([5, 3, 4], 3, 1, 3, "[5 3 4]")
    assert isinstance(np.float32(2) * v, ti.Vector)
    assert (np.array([1, 1, 1]) + v).to_list() == [6, 4, 5]
    assert vec2(0.1).to_numpy().dtype == np.float32
    for twin in copy.copy(v), copy.deepcopy(v), pickle.loads(pickle.dumps(v)):
        twin.x = 0
        assert (twin.to_list(), v.x) == ([0, 3, 4], 5)
    with pytest.raises(ti.RaddleTypeError, match="do not match"):
        ti.Vector([1, 2]) + mat2(1)
    with pytest.raises(AttributeError, match="no attribute 'w'"):
        v.w


def test_a_run_time_index_beside_a_slice(arch):
    @ti.kernel
    def compute(given: mat3, i: int) -> tuple[mat3, vec2]:
        m = given
        m[i, :] = given[:, i]
        m[:2, i + 1] += 10
        return m, m[i, 1:]

    m, part = compute(np.arange(9).reshape(3, 3), 1)
    assert (m.to_list(), part.to_list()) == ([[0, 1, 12], [1, 4, 17], [6, 7, 8]], [4, 17])


def test_python_scope_indices_and_mistakes():
    m, v = ti.Matrix([[1, 2], [3, 4]]), ti.Vector([1, 2, 3])
    m[ti.Vector([0, 1])] = 7
    assert (m[[0, 1]], m.entries.tolist()) == (7, [[1, 7], [3, 4]])
    assert repr(ti.Matrix([[1], [2]]).y) == "2"
    assert ti.Vector([257.0], ti.bf16)[0] == ti.cast(257.0, ti.bf16) == 256
    with pytest.raises(ti.RaddleTypeError, match="do not match"):
        m @ v
    with pytest.raises(ti.RaddleTypeError, match="a matrix from a list of rows"):
        ti.Matrix([[1, 2], [3]])
    with pytest.raises(ti.TaichiRuntimeError, match="'xy' names 2 components"):
        v.xy = v


def test_what_types_say_of_themselves():
    assert [ti.types.is_tensor(kind) for kind in (vec3, mat2.tensor_type, ti.f32)] == [True, True, False]
    assert (vec3.get_shape(), mat2.to_string(), ti.u8.to_string()) == ((3,), "matrix(2, 2, f32)", "u8")
    tests = ti.types.is_real, ti.types.is_integral, ti.types.is_complex
    assert [[test(kind) for test in tests] for kind in (ti.bf16, ti.u1, ti.complex64)] == np.eye(3).tolist()


def test_functions_take_taichis_keywords(arch):
    @ti.kernel
    def compute(f: float) -> float:
        total = ti.pow(base=f, exponent=2) + ti.abs(x=-f) + ti.atan2(x1=0.0, x2=f)
        ti.atomic_add(x=total, y=ti.bit_cast(obj=f, dtype=float))
        return total

    assert compute(3) == 15


def test_a_method_may_change_a_temporary_struct(arch):
    @ti.dataclass
    class Counter:
        count: int

        @ti.func
        def bump(self):
            self.count += 1
            return self.count

    @ti.kernel
    def compute(n: int) -> int:
        return Counter().bump() + 10 * Counter(n).bump()

    assert compute(4) == 51


def test_unbound_fill_and_rounding_of_a_global(arch):
    halves = ti.Vector([0.5, 2.5])

    @ti.kernel
    def compute() -> vec2:
        v = vec2(0)
        ti.Matrix.fill(v, 10)
        return v + ti.round(halves)

    assert compute().to_list() == [11, 13]


def test_comparisons_of_python_vectors_count_as_numbers(cpu):
    def count(v):
        low, high = v > 0, v > 1
        return low + high, high - low, -high, low.dot(low) * high, low @ low * low, low & ~high

    known = ti.Vector([1, 2])

    @ti.kernel
    def compute(v: ti.math.ivec2) -> tuple[ti.types.matrix(6, 2, int), ti.types.matrix(6, 2, int)]:
        return ti.Matrix.rows(count(v)), ti.Matrix.rows(count(known))

    expected = [[1, 2], [-1, 0], [0, -1], [0, 2], [2, 2], [1, 0]]
    assert [result.to_list() for result in compute(known)] == [expected, expected]


@pytest.mark.parametrize("name", ["sqrt", "rsqrt", "exp", "log1p", "sin", "tanh", "atan"])
def test_python_computes_functions_of_narrow_integers_in_doubles(name):
    function = getattr(ti, name)
    assert [function(one) for one in (True, np.uint8(1), np.int16(1))] == [function(1.0)] * 3
    assert function(ti.Vector([2, 3], ti.u8)).to_list() == function(ti.Vector([2.0, 3.0])).to_list()


def test_arithmetic_on_cells_outside_kernels_is_wide():
    pixels = ti.Vector.field(2, ti.u8, 2)
    pixels.fill(200)
    assert (((pixels[0] + pixels[1]) // 2).to_list(), pixels[0].dot(pixels[1])) == ([200, 200], 80_000)
    pixels[0] += pixels[1]
    assert pixels[0].to_list() == [144, 144]
    assert (ti.Vector([2**60, 1], ti.u64) | pixels[1]).to_list() == [2**60 + 200, 201]


def test_a_vector_has_no_transpose():
    @ti.kernel
    def outer(v: ti.math.vec2) -> ti.math.mat2:
        return v @ v.transpose()

    for mistake in outer, ti.Vector.transpose:
        with pytest.raises(ti.RaddleTypeError, match="outer_product"):
            mistake(ti.math.vec2(1, 2))


def test_a_cell_of_a_vector_field_is_a_vector(cpu):
    cells = ti.Vector.field(3, float, 1)[0], ti.Vector.ndarray(3, float, 1)[0], ti.Matrix.field(2, 2, float, 1)[0]
    assert [isinstance(cell, ti.Vector) for cell in cells] == [True, True, False]


def test_a_vector_in_a_kernel_names_the_type_of_its_components(cpu):
    @ti.kernel
    def truncated(v: ti.math.ivec2) -> float:
        return ti.cast(2.75, v.element_type())

    assert truncated([0, 0]) == 2
