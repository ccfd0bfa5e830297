"""One rank of a job that `test_distributed.py` starts: `on_ranks.py CHECK ARCH`."""

import sys
import time

import numpy as np
import pytest
from mpi4py import MPI

import raddle as ti
from raddle.distributed import Domain, Ranks


def window(whole, field, modes):
    """What a field should hold, with its halo."""
    margin = 8
    for axis, mode in enumerate(modes):
        whole = np.pad(whole, [(margin, margin) if k == axis else (0, 0) for k in range(whole.ndim)], mode)
    starts = [begin + margin for begin, _ in field.snode._bounds()]
    return whole[tuple(slice(start, start + extent) for start, extent in zip(starts, field.shape, strict=True))]


def halos(ranks):
    random = np.random.default_rng(0)
    domain = Domain(ranks, (5, 3000), periodic=(True, False), blocks=(2, 0))
    structs = domain.field(ti.types.struct(a=ti.u8, b=ti.math.mat2), halo=(4, 2))
    fields = [domain.field(ti.math.vec3, layout=ti.Layout.SOA), domain.field(ti.complex64, order="ji")]
    members = [*fields, structs.a, structs.b]
    arrays = [random.integers(1, 99, domain.shape + field.element_shape) for field in members]
    for field, array in zip(members, arrays, strict=True):
        domain.scatter(field, array if ranks.rank == 1 else None, root=1)
    exchange = domain.start_exchange([*fields, structs])
    boxes = [exchange.interior, *exchange.rim]
    assert ranks.reduce(sum(np.prod(np.subtract(end, begin)) for begin, end in boxes)) == 5 * 3000
    exchange.finish()
    for field, array in zip(members, arrays, strict=True):
        assert np.array_equal(field.to_numpy(), window(array, field, ("wrap", "constant")))
        gathered = domain.gather(field)
        assert np.array_equal(gathered, array) if ranks.rank == 0 else gathered is None
    assert np.array_equal(domain.reduce(fields[0]).to_numpy(), arrays[0].sum((0, 1)))
    assert domain.reduce(fields[1]) == arrays[1].sum()
    assert domain.reduce(structs.a, "min") == 1


def communicators(ranks):
    assert (ranks.local_rank, ranks.local_size) == (ranks.rank, 4)
    assert ranks.reduce([ranks.rank, 0.5]).tolist() == [6, 2]
    half = Ranks(MPI.COMM_WORLD.Split(ranks.rank % 2))
    assert half.reduce(ranks.rank, "max") == 2 + ranks.rank % 2
    with pytest.raises(ti.RaddleArgumentError, match="one of mpi4py's communicators"):
        Ranks(4)


def mistakes(ranks):
    with pytest.raises(ti.RaddleArgumentError, match=r"rank 0 asks for a domain of \(8\).*rank 1 for .*\(9\)"):
        Domain(ranks, 8 + ranks.rank)
    domain = Domain(ranks, 8)
    x, y = domain.field(ti.f32), domain.field(ti.f32, halo=2)
    with pytest.raises(ti.RaddleArgumentError, match="rank 0 failed" if ranks.rank else r"shape \(8,\), but got"):
        domain.scatter(x, np.zeros((2, 4)))
    for call, good, bad in [
        (ranks.reduce, 1, 2**63),
        (lambda shape: Domain(ranks, shape), 8, 8.5),
        (lambda order: domain.field(ti.f32, order=order), "i", "j"),
        (domain.reduce, x, None),
        (domain.gather, x, None),
    ]:
        with pytest.raises(ti.RaddleArgumentError, match=None if ranks.rank == 3 else "rank 3 failed"):
            call(bad if ranks.rank == 3 else good)
    with pytest.raises(ti.RaddleArgumentError, match="rank 2 for a barrier"):
        ranks.barrier() if ranks.rank == 2 else domain.reduce(x)
    for late in range(ranks.size):
        time.sleep(0.05 * (ranks.rank == late))  # So that a message has arrived before its receive starts.
        with pytest.raises(ti.RaddleError, match=r"same fields|sent something else"):
            domain.exchange(x if ranks.rank % 2 else y)
        ranks.barrier()
    domain.exchange(x)


def everything(ranks):
    halos(ranks)
    communicators(ranks)
    mistakes(ranks)


def one_rank_fails(ranks):
    domain = Domain(ranks, 8)
    x = domain.field(ti.f32)
    domain.exchange(ti.field(ti.f32, 8) if ranks.rank == 1 else x)


if __name__ == "__main__":
    ti.init(getattr(ti, sys.argv[2]), enable_fallback=False, cpu_max_num_threads=1)
    world = Ranks()
    globals()[sys.argv[1]](world)
    if world.reduce(1) == world.size and world.rank == 0:
        print("all passed")
