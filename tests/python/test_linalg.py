"""Sparse matrices and solvers."""

import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import raddle as ti
from raddle.linalg import (
    LinearOperator,
    MatrixFreeBICGSTAB,
    MatrixFreeCG,
    SparseCG,
    SparseMatrix,
    SparseMatrixBuilder,
    SparseSolver,
)

SYMMETRIC = np.array([[4.0, -1, 0], [-1, 4, -2], [0, -2, 5]])
LOPSIDED = np.array([[2.5, 0, 7], [-1, 3.5, 0], [0, -1, 4.5]])


@ti.func
def subtract(builder: ti.types.sparse_matrix_builder(), position, value):
    builder[position] -= value


@ti.kernel
def scatter(builder: ti.types.sparse_matrix_builder(), positions: ti.types.ndarray(), values: ti.types.ndarray()):
    for k in values:
        if k % 3:
            builder[positions[k, 0], positions[k, 1]] += values[k]
        else:
            subtract(builder, ti.Vector([positions[k, 0], positions[k, 1]]), -values[k])


def sparse(dense, dtype=ti.f32):
    return SparseMatrix(sm=dense, dtype=dtype)


def dense(matrix):
    return matrix.to_scipy().toarray()


@pytest.mark.parametrize("dtype", [ti.f32, ti.f64], ids=str)
def test_a_builder_sums_terms_from_every_launch_and_starts_again(dtype, arch):
    generator = np.random.default_rng(0)
    positions, values = generator.integers(0, (7, 40), (500, 2)), generator.normal(size=500)
    expected = np.zeros((9, 40))
    np.add.at(expected, tuple(positions.T), values)
    builder = SparseMatrixBuilder(9, 40, max_num_triplets=1000, dtype=dtype)
    scatter(builder, positions, values)
    scatter(builder, positions, values)
    matrix = builder.build()
    assert (matrix.shape, matrix.dtype) == ((9, 40), dtype)
    np.testing.assert_allclose(dense(matrix), 2 * expected, rtol=1e-7 if dtype is ti.f32 else 1e-12)
    assert builder.build().to_scipy().nnz == 0


def test_many_threads_lose_no_terms(compiled_arch):
    count = 200_000
    builder = SparseMatrixBuilder(10, 10, count)

    @ti.kernel
    def fill():
        for k in range(count):
            builder[k % 10, k // 10 % 10] += 1

    fill()
    np.testing.assert_array_equal(dense(builder.build()), np.full((10, 10), count / 100))


def test_a_bad_term_fails_the_build_and_empties_the_builder(arch):
    builder = SparseMatrixBuilder(2, 3, 4)
    scatter(builder, np.zeros((50, 2), int), np.ones(50))
    with pytest.raises(ti.RaddleRuntimeError, match=r"added 50 triplets .* room for 4"):
        builder.build()
    for row, column in (2, 0), (0, 3), (-1, 0), (0, 2**32):
        scatter(builder, np.array([[row, column]]), np.ones(1))
        with pytest.raises(ti.RaddleIndexError, match=rf"entry \[{row}, {column}\] .* shape \(2, 3\)"):
            builder.build()
    scatter(builder, np.full((4, 2), 1), np.ones(4))
    assert builder.build()[1, 1] == 4


def test_mistakes_in_a_kernel(cpu):
    @ti.kernel
    def use(builder: ti.sparse_matrix_builder(), how: ti.template()):
        if ti.static(how == 0):
            builder[0, 0] = 1
        elif ti.static(how == 1):
            builder[0, 0] *= 2
        elif ti.static(how == 2):
            builder[0] += 1
        elif ti.static(how == 3):
            builder[0, 0.5] += 1
        else:
            builder[0, 0] += ti.Vector([1, 2])

    messages = "only += and -=", "only += and -=", "2 indices, not 1", "must be an integer", "a scalar, not vector"
    for how, message in enumerate(messages):
        with pytest.raises(ti.RaddleCompilationError) as caught:
            use(SparseMatrixBuilder(1, 1, 1), how)
        assert message in str(caught.value)
        assert "builder[0" in str(caught.value)
    with pytest.raises(ti.RaddleArgumentError, match="expected a SparseMatrixBuilder"):
        use(np.zeros(3), 0)


def test_printing(cpu, capsys):
    builder = SparseMatrixBuilder(2, 2, 3)
    scatter(builder, np.array([[1, 0]]), np.array([-2.5]))
    builder.print_triplets()
    print(builder.build())
    expected = "n=2, m=2, num_triplets=1 (max=3)\n[1, 0] = -2.5\n[   0,    0]\n[-2.5,    0]\n"
    assert capsys.readouterr().out == expected
    assert len(repr(SparseMatrix(10**6))) < 200


def test_arithmetic(cpu):
    a, b = sparse(LOPSIDED), sparse(SYMMETRIC)
    np.testing.assert_array_equal(dense(a + b - 2 * a * 0.25), LOPSIDED / 2 + SYMMETRIC)
    np.testing.assert_array_equal(dense(np.float32(2) * a * b), 2 * LOPSIDED * SYMMETRIC)
    np.testing.assert_array_equal(dense(a.transpose() @ b), LOPSIDED.T @ SYMMETRIC)
    alias = a
    a += b
    a -= 2 * b
    a[2, 0] = 9
    assert (alias[0, 0], alias[2, 0]) == (-1.5, 9)


def test_a_product_or_solution_is_an_ndarray_only_for_an_ndarray(arch):
    matrix, solver = sparse(LOPSIDED), SparseSolver(solver_type="LU")
    solver.compute(matrix)
    for vector, kind in (np.empty(3), np.ndarray), (ti.field(float, 3), np.ndarray), (ti.ndarray(float, 3), ti.Ndarray):
        vector.fill(1)
        product, solution = matrix @ vector, solver.solve(vector)
        assert isinstance(product, kind)
        assert isinstance(solution, kind)
        assert np.asarray(product).dtype == np.asarray(solution).dtype == np.float32
        np.testing.assert_array_equal(product, LOPSIDED.sum(axis=1))
        np.testing.assert_allclose(LOPSIDED @ np.asarray(solution), 1, rtol=1e-6)


def test_from_triplets_and_to_a_file(cpu, tmp_path):
    triplets, matrix = ti.Vector.ndarray(3, float, 3), sparse(np.ones((2, 3)))
    triplets.from_numpy(np.array([[0, 1, 2], [1, 2, 5], [0, 1, 0.5]]))
    matrix.build_from_ndarray(triplets)
    matrix.mmwrite(tmp_path / "matrix.txt")
    assert scipy.io.mmread(tmp_path / "matrix.txt", spmatrix=False).toarray().tolist() == [[0, 2.5, 0], [0, 0, 5]]


@pytest.mark.parametrize("ordering", ["AMD", "COLAMD"])
@pytest.mark.parametrize("kind", ["LLT", "LDLT", "LU"])
def test_direct_solvers(kind, ordering, cpu):
    solver, b = SparseSolver(ti.f64, kind, ordering), np.arange(3.0)
    matrix = sparse(SYMMETRIC if kind == "LU" else np.tril(SYMMETRIC), ti.f64)
    solver.analyze_pattern(matrix)
    solver.factorize(matrix)
    assert solver.info()
    np.testing.assert_allclose(SYMMETRIC @ solver.solve(b), b, atol=1e-14)
    for indefinite in -SYMMETRIC, np.array([[0.0, 1], [1, 0]]):
        solver.compute(sparse(indefinite))
        assert solver.info() == (kind != "LLT")
    solver.compute(SparseMatrix(3, 3))
    assert not solver.info()
    with pytest.raises(ti.RaddleRuntimeError, match="singular"):
        solver.solve(b)


def test_sparse_cg(cpu):
    matrix, b = sparse(SYMMETRIC, ti.f64), np.array([1e6, 2e6, 3e6])
    x, converged = SparseCG(matrix, b, max_iter=3).solve()
    assert converged
    np.testing.assert_allclose(SYMMETRIC @ x, b)
    assert not SparseCG(matrix, b, max_iter=1).solve()[1]
    assert not SparseCG(matrix, b, max_iter=0).solve()[1]
    assert SparseCG(matrix, b, x, max_iter=1).solve()[1]


@pytest.mark.parametrize(("solve", "wind"), [(MatrixFreeCG, 0), (MatrixFreeBICGSTAB, 0), (MatrixFreeBICGSTAB, 0.7)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(ti.f32, 1e-4), (ti.f64, 1e-11)], ids=str)
def test_matrix_free_solvers(solve, wind, dtype, tolerance, arch):
    @ti.kernel
    def stencil(u: ti.template(), out: ti.template()):
        for i, j in u:
            out[i, j] = 4.5 * u[i, j]
            for di, dj, weight in ti.static([(-1, 0, 1 + wind), (1, 0, 1 - wind), (0, -1, 1), (0, 1, 1)]):
                if -3 <= i + di < 3 and 0 <= j + dj < 5:
                    out[i, j] -= weight * u[i + di, j + dj]

    x, b, product = (ti.field(dtype, (6, 5), offset=(-3, 0)) for _ in range(3))
    b.from_numpy(np.random.default_rng(0).normal(size=(6, 5)))
    x.fill(1)
    assert not solve(LinearOperator(stencil), b, x, tol=tolerance, maxiter=2)
    assert solve(LinearOperator(stencil), b, x, tol=tolerance, maxiter=30)
    stencil(x, product)
    assert np.linalg.norm(product.to_numpy() - b.to_numpy()) < 2 * tolerance


@pytest.mark.parametrize("solve", [MatrixFreeCG, MatrixFreeBICGSTAB])
def test_a_solver_that_is_exact_at_once_or_breaks_down(solve, arch, capsys):
    @ti.kernel
    def scale(u: ti.types.ndarray(), out: ti.types.ndarray(), by: float):
        for i in u:
            out[i] = by * u[i]

    x, b = ti.Vector.ndarray(2, float, 2), ti.Vector.ndarray(2, float, 2)
    b.fill(1)
    assert not solve(LinearOperator(lambda u, out: scale(u, out, 0)), b, x)
    assert not x.to_numpy().any()
    for _ in range(2):
        assert solve(LinearOperator(lambda u, out: scale(u, out, 2)), b, x, quiet=False)
        np.testing.assert_array_equal(x.to_numpy(), 0.5)
    assert [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()] == [2, 0, 0]


def test_a_solver_takes_vectors_whose_components_lie_apart(arch):
    @ti.kernel
    def scale(u: ti.template(), out: ti.template()):
        for i in u:
            out[i] = u[i] * [2, 4]

    x, b = (ti.Vector.field(2, float, 3, layout=ti.Layout.SOA) for _ in range(2))
    b.fill(8)
    assert MatrixFreeCG(LinearOperator(scale), b, x, tol=1e-4)
    np.testing.assert_allclose(x.to_numpy(), [[4, 2]] * 3, rtol=1e-5)


def test_an_exception_passes_through_a_solver(cpu):
    with pytest.raises(ZeroDivisionError):
        MatrixFreeCG(LinearOperator(lambda u, out: 1 / 0), ti.field(float, 2), ti.field(float, 2))


COPY = LinearOperator(lambda u, out: out.copy_from(u))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SparseMatrixBuilder(-1, 2, 3), "must each be from 0 to 2147483646, not -1, 2 and 3"),
        (lambda: SparseMatrixBuilder(1, 2, 3, ti.i32), "holds f32 or f64, not i32"),
        (lambda: SparseMatrixBuilder(1, 2, 3, storage_format="dense"), "storage_format must be"),
        (lambda: SparseMatrixBuilder(1, 2, 3)[0, 0], "only inside a kernel"),
        (lambda: SparseMatrix(), "needs its numbers of rows and columns"),
        (lambda: SparseMatrix(2) + SparseMatrix(3), r"shape \(2, 2\), but got one of shape \(3, 3\)"),
        (lambda: SparseMatrix(2) @ SparseMatrix(3), "cannot multiply"),
        (lambda: SparseMatrix(2) @ np.ones(3), "expected a vector of 2 numbers"),
        (lambda: SparseMatrix(2) @ [1, 2], "or a NumPy array, but got list"),
        (lambda: SparseMatrix(2)[-1, 0], r"has no entry \[-1, 0\]"),
        (lambda: SparseMatrix(2).build_from_ndarray(np.zeros(4)), "a multiple of 3"),
        (lambda: SparseMatrix(2).build_from_ndarray(np.array([0, 2, 1])), "lies outside"),
        (lambda: SparseSolver(solver_type="QR"), "must be LLT, LDLT or LU"),
        (lambda: SparseSolver().compute(3), "expected a SparseMatrix"),
        (lambda: SparseSolver().compute(SparseMatrix(2, 3)), "a square matrix"),
        (lambda: SparseSolver().solve(np.ones(2)), "before solve"),
        (lambda: COPY.matvec(ti.field(float, 2), ti.field(float, 3)), "but Ax has shape"),
        (lambda: MatrixFreeCG(print, None, None), "expected a LinearOperator"),
        (lambda: MatrixFreeCG(COPY, np.ones(2), np.ones(2)), "must be fields or ndarrays"),
        (lambda: MatrixFreeCG(COPY, ti.field(int, 2), ti.field(int, 2)), "needs f32 or f64, not i32"),
        (lambda: MatrixFreeCG(COPY, ti.field(float, 2), ti.field(float, 3)), r"but b holds f32 of shape \(2\)"),
        (lambda: MatrixFreeCG(COPY, *[ti.field(float, 2)] * 2), "must not overlap"),
    ],
)
def test_mistakes(mistake, message, cpu):
    with pytest.raises(ti.RaddleError, match=message):
        mistake()


def test_init_discards_a_builder(cpu):
    builder = SparseMatrixBuilder(1, 1, 1)
    ti.init()
    for use in builder.build, lambda: scatter(builder, np.zeros((1, 2), int), np.ones(1)):
        with pytest.raises(ti.RaddleRuntimeError, match="discarded"):
            use()


def test_without_scipy(cpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    with pytest.raises(ti.RaddleRuntimeError, match="need the package scipy"):
        SparseMatrix(2)


def test_a_copy_from_scipy_keeps_its_precision(cpu):
    for dtype in np.float32, np.float64:
        rows = scipy.sparse.csr_array([[1 + 1e-9]], dtype=dtype)
        assert SparseMatrix(sm=rows).to_scipy().data.tobytes() == rows.data.tobytes()


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_conjugate_gradients_at_any_scale(cpu, scale):
    x, converged = SparseCG(SparseMatrix(sm=SYMMETRIC, dtype=ti.f32), SYMMETRIC @ np.full(3, scale)).solve()
    assert converged
    np.testing.assert_allclose(x, np.full(3, scale), rtol=1e-5)
