"""`sym_eig`, `eig` and `solve`, against NumPy."""

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")
PRECISIONS = pytest.mark.parametrize(("dtype", "tolerance"), [(ti.f32, 1e-5), (ti.f64, 1e-13)])


def decompose(function, matrices, dtype, values_shape, vectors_shape):
    values, vectors = np.zeros((len(matrices), *values_shape)), np.zeros((len(matrices), *vectors_shape))
    any_matrix = ti.types.ndarray(ti.types.matrix())

    @ti.kernel
    def run(
        a: any_matrix, w: any_matrix if len(values_shape) == 2 else ti.types.ndarray(ti.types.vector()), q: any_matrix
    ):
        for i in a:
            w[i], q[i] = function(a[i], dtype)

    run(matrices, values, vectors)
    return values, vectors


@PRECISIONS
@pytest.mark.parametrize("size", [2, 3])
def test_sym_eig_with_repeated_values_and_at_any_scale(size, dtype, tolerance):
    random = np.random.default_rng(1)
    special = [[1, 1, 1], [0, 0, 0], [2, 2, -1], [1, -1, 1], [1, 1 + 1e-6, 0], [1, 1e-7, 0]]
    spectra = np.concatenate([special, random.normal(size=(20, 3))])[:, :size]
    turns = [np.eye(size), *np.linalg.qr(random.normal(size=(2, size, size)))[0]]
    unit = np.array([turn @ np.diag(spectrum) @ turn.T for spectrum in spectra for turn in turns])
    scales = random.choice([1e-30, 1, 1e30], len(unit))
    values, vectors = decompose(ti.sym_eig, unit * scales[:, None, None], dtype, (size,), (size, size))
    values /= scales[:, None]
    np.testing.assert_allclose(values[:, :: -1 if size == 2 else 1], np.linalg.eigvalsh(unit), atol=tolerance)
    np.testing.assert_allclose(unit @ vectors, vectors * values[:, None], atol=tolerance)
    assert np.abs(vectors.transpose(0, 2, 1) @ vectors - np.eye(size)).max() < tolerance


@PRECISIONS
def test_eig_of_real_complex_and_defective_matrices(dtype, tolerance):
    special = [[[1, 1], [0, 1]], [[1, 0], [1, 1]], [[2, 0], [0, 2]], [[1, 5], [0, 3]], [[0, -1], [1, 0]]]
    matrices = np.concatenate([special, np.random.default_rng(2).normal(size=(60, 2, 2))])
    values, vectors = decompose(ti.eig, matrices, dtype, (2, 2), (4, 2))
    values, vectors = values[..., 0] + 1j * values[..., 1], vectors[:, ::2] + 1j * vectors[:, 1::2]
    np.testing.assert_allclose(values.sum(1), np.trace(matrices, axis1=1, axis2=2), atol=tolerance)
    np.testing.assert_allclose(matrices @ vectors, vectors * values[:, None], atol=tolerance)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=tolerance)


def test_eig_has_the_order_and_signs_of_taichi():
    _, vectors = decompose(ti.eig, np.array([[[-3.0, -1], [-1, 2]], [[1, 5], [-3, 2]]]), ti.f32, (2, 2), (4, 2))
    observed = [
        [[0.189107, -0.981956], [0, 0], [-0.981956, -0.189108], [0, 0]],
        [[-0.102062, -0.102062], [0.783954, -0.783954], [-0.612372, -0.612372], [0, 0]],
    ]
    np.testing.assert_allclose(vectors, observed, atol=1e-5)


@PRECISIONS
@pytest.mark.parametrize("size", [2, 3])
def test_solve_pivots(size, dtype, tolerance):
    random = np.random.default_rng(3)
    matrices = np.array([random.permutation(np.eye(size) + np.triu(random.random((size, size)))) for _ in range(40)])
    wanted = random.normal(size=(40, size))
    vectors = np.einsum("nij,nj->ni", matrices, wanted)

    @ti.kernel
    def run(a: ti.types.ndarray(ti.types.matrix()), b: ti.types.ndarray(ti.types.vector())):
        for i in a:
            b[i] = ti.solve(a[i], b[i], dtype)

    run(matrices, vectors)
    np.testing.assert_allclose(vectors, wanted, atol=tolerance)


@pytest.mark.parametrize(
    ("function", "operands", "message"),
    [
        (ti.sym_eig, [np.eye(4)], "sym_eig needs a 2x2 or 3x3"),
        (ti.eig, [np.eye(3)], "eig needs a 2x2 matrix"),
        (ti.solve, [np.eye(4), np.ones(4)], "solve needs a 2x2 or 3x3"),
        (ti.solve, [np.eye(2), np.ones(3)], "an entry for each row"),
    ],
)
def test_wrong_shapes(function, operands, message):
    @ti.kernel
    def run():
        function(*operands)

    with pytest.raises(ti.RaddleTypeError, match=message):
        run()
