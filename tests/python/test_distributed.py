"""Fields split over ranks. The C++ tests try many more shapes of domain."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import raddle as ti
from raddle.distributed import Domain, Ranks

ROOT = Path(__file__).parents[2]
ON_RANKS = Path(__file__).parent / "programs" / "on_ranks.py"

needs_mpi = pytest.mark.skipif(
    not (shutil.which("mpirun") and importlib.util.find_spec("mpi4py")), reason="needs Open MPI and mpi4py"
)


def job(count, *command):
    start = [ROOT / "tools" / "local_ranks.sh", str(count), "--timeout", "120", sys.executable]
    return subprocess.run([*start, *command], capture_output=True, text=True, check=False)


def output_of(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@needs_mpi
@pytest.mark.heavy
def test_the_fluid_is_the_same_on_any_number_of_ranks(compiled_arch):
    fluid = [ROOT / "examples" / "python" / "fluid.py", "--arch", compiled_arch.name, "--size", "45", "--steps", "60"]
    lines = [output_of(job(count, *fluid)).splitlines() for count in (1, 2, 4)]
    assert [first.split(" blocks")[0] for first, _, _ in lines] == ["(1, 1)", "(2, 1)", "(2, 2)"]
    assert len({digest for _, _, digest in lines}) == 1


@needs_mpi
@pytest.mark.heavy
def test_four_ranks(compiled_arch):
    assert output_of(job(4, ON_RANKS, "everything", compiled_arch.name)) == "all passed\n"


@needs_mpi
def test_an_exception_on_one_rank_ends_the_job():
    result = job(2, ON_RANKS, "one_rank_fails", "cpu")
    assert result.returncode == 1
    assert "in one_rank_fails" in result.stderr
    assert "so it is not one of the domain's" in result.stderr


def test_one_rank_needs_no_mpi(arch):
    domain = Domain(Ranks.alone(), (3, 4), periodic=True)
    x, cells = domain.field(ti.i32, halo=(1, 5)), np.arange(12).reshape(3, 4)
    domain.scatter(x, cells)
    domain.exchange(x, corners=False)
    assert (x[-1, 0], x[0, -5], x[-1, -1]) == (8, 3, 0)
    boxes = []
    domain.overlap(x, lambda *box: boxes.append(box))
    assert boxes == [domain.owned] == [((0, 0), (3, 4))]
    assert np.array_equal(x.to_numpy(), np.pad(cells, [(1, 1), (5, 5)], "wrap"))
    assert domain.reduce(x) == 66


def test_mistakes(cpu, monkeypatch):
    domain = Domain(Ranks.alone(), 4, periodic=True)
    x, loss = domain.field(ti.f32, needs_grad=True), ti.field(ti.f32, (), needs_grad=True)
    sparse, blocked = ti.field(ti.f32), ti.field(ti.f32)
    ti.root.pointer(ti.i, 4).place(sparse)
    ti.root.dense(ti.ij, 2).dense(ti.ij, 2).place(blocked)
    for call, message in [
        (lambda: Domain(None, 4), "expected Ranks"),
        (lambda: Domain(domain.ranks, 4.5), "a shape must be made of integers"),
        (lambda: domain.field(ti.f32, halo=(1, 1)), "a halo needs one item"),
        (lambda: domain.exchange([x, np.zeros(6)]), "expected a field"),
        (lambda: domain.exchange(sparse), "a sparse field cannot be split"),
        (lambda: domain.exchange(blocked), "laid out in blocks"),
        (lambda: domain.reduce(x, "mean"), "op must be one of"),
        (lambda: domain.owned_by(1), "there is no rank 1 among 1"),
        (lambda: domain.ranks.reduce("1"), "expected a real number"),
        (lambda: domain.ranks.reduce(2**63), "does not fit in i64"),
    ]:
        with pytest.raises(ti.RaddleArgumentError, match=message):
            call()
    with pytest.raises(ti.RaddleArgumentError, match="derivative cannot follow"), ti.ad.Tape(loss):
        domain.exchange(x)
    with pytest.raises(ZeroDivisionError):
        domain.overlap(x, lambda begin, end: 1 / begin[0])
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ti.RaddleRuntimeError, match="pip install mpi4py"):
        Ranks()
