"""Subgroups and warps, against NumPy on the lanes that control flow brings together."""

import numpy as np
import pytest

import raddle as ti

subgroup, warp = ti.simt.subgroup, ti.simt.warp
COUNT = 150
COMBINERS = {
    "add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
}  # fmt: skip


def numbers(seed=0):
    return np.random.default_rng(seed).integers(-4, 5, COUNT).astype(np.int32)


def groups(size, is_member):
    """The members of each group that has any."""
    everyone = (np.arange(start, min(start + size, COUNT)) for start in range(0, COUNT, size))
    return [members for lanes in everyone if len(members := lanes[is_member[lanes]])]


def mask_of(lanes, size):
    return sum(1 << int(lane % size) for lane in lanes)


def collect(compute, x, is_member, width, dtype=np.int64):
    """What `compute(value)` gives in each thread that is a member."""

    @ti.kernel
    def run(x: ti.types.ndarray(), is_member: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in x:
            if is_member[i]:
                for k, result in ti.static(enumerate(compute(x[i]))):
                    out[i, k] = ti.cast(result, out.dtype)

    out = np.zeros((COUNT, width), dtype)
    run(x, is_member.astype(np.int32), out)
    return out


@pytest.fixture(params=["all", "some"])
def is_member(request):
    return np.full(COUNT, True) if request.param == "all" else np.random.default_rng(5).random(COUNT) < 0.6


@pytest.mark.parametrize("name", COMBINERS)
def test_reductions_and_scans(arch, is_member, name):
    functions = [getattr(subgroup, f"{kind}_{name}") for kind in ("reduce", "inclusive", "exclusive")]
    x = numbers() | (name == "mul")
    out = collect(lambda value: [function(value) for function in functions], x, is_member, 3)
    start = {"mul": 1, "min": 2**31 - 1, "max": -(2**31), "and": -1}.get(name, 0)
    for members in groups(subgroup.group_size(), is_member):
        scan = COMBINERS[name].accumulate(x[members], dtype=np.int32)
        expected = np.stack([np.full_like(scan, scan[-1]), scan, np.r_[start, scan[:-1]]], axis=1)
        np.testing.assert_array_equal(out[members], expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.float16, np.float32, np.float64])
def test_any_type_is_exchanged(arch, dtype):
    x, everyone = np.abs(numbers()).astype(dtype), np.full(COUNT, True)
    out = collect(lambda value: [subgroup.broadcast_first(value), subgroup.reduce_max(value)], x, everyone, 2, dtype)
    for members in groups(subgroup.group_size(), everyone):
        assert (out[members] == [x[members[0]], x[members].max()]).all()


def test_votes(arch, is_member):
    def vote(value):
        truths = subgroup.any_true(value == 4), subgroup.all_true(value > -4), subgroup.all_equal(value > -4)
        return [subgroup.ballot(value > 0), subgroup.match(value), subgroup.elect(), subgroup.invocation_id(), *truths]

    x, size = numbers(), subgroup.group_size()
    out = collect(vote, x, is_member, 7, np.uint64)
    for members in groups(size, is_member):
        values = x[members]
        truths = [(values == 4).any(), (values > -4).all(), len(set(values > -4)) == 1]
        for i in members:
            masks = mask_of(members[values > 0], size), mask_of(members[values == x[i]], size)
            assert out[i].tolist() == [*masks, i == members[0], i % size, *truths]


def test_shuffles(arch):
    size = subgroup.group_size()

    @ti.kernel
    def exchange(x: ti.types.ndarray(), out: ti.types.ndarray(), lane: int):
        for i in range(128):
            v = x[i]
            fixed = subgroup.shuffle_up(v, 3), subgroup.shuffle_down(v, 2), subgroup.shuffle_xor(v, 1)
            pair = subgroup.broadcast(ti.Vector([v, -v]), lane)
            for k, result in ti.static(enumerate([*fixed, subgroup.shuffle(v, v), pair.y, subgroup.broadcast(v, 2)])):
                out[i, k] = result

    x, out = np.random.default_rng(2).integers(-99, 99, 128).astype(np.int32), np.zeros((128, 6), np.int32)
    exchange(x, out, 3)
    for i in range(128):
        lane, first = i % size, i - i % size
        up, down = x[i - 3 if lane >= 3 else i], x[i + 2 if lane + 2 < size else i]
        assert out[i].tolist() == [up, down, x[i ^ 1], x[first + x[i] % size], -x[first + 3], x[first + 2]]


def test_members_follow_loops_and_exits(arch):
    @ti.kernel
    def count(x: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in x:
            seen = 0
            for turn in range(x[i]):
                if turn == 2 and i % 2:
                    break
                if i % 3:
                    seen += subgroup.reduce_add(1)
                else:
                    seen += 100 * subgroup.reduce_add(1)
            out[i, 0], out[i, 1] = seen, subgroup.reduce_add(1)

    x, out, size = numbers(), np.zeros((COUNT, 2), np.int32), subgroup.group_size()
    count(x, out)
    expected, index = np.zeros_like(out), np.arange(COUNT)
    for turn in range(4):
        is_in = (turn < x) & ((turn < 2) | (index % 2 == 0))
        for side, weight in ((index % 3 != 0, 1), (index % 3 == 0, 100)):
            for members in groups(size, is_in & side):
                expected[members, 0] += weight * len(members)
    for members in groups(size, index >= 0):
        expected[members, 1] = len(members)
    np.testing.assert_array_equal(out, expected)


def test_a_subgroup_barrier_orders_shared_memory(arch):
    @ti.kernel
    def swap(x: ti.types.ndarray()):
        for _, t in ti.simt.launch(1, 64):
            pad = ti.simt.block.SharedArray(64, int)
            pad[t] = t
            subgroup.barrier()
            seen = pad[t ^ 1]
            subgroup.barrier()
            pad[t] = 2 * seen
            subgroup.barrier()
            x[t] = pad[t ^ 2] + 1000 * subgroup.group_id()

    x, index = np.zeros(64, np.int32), np.arange(64)
    swap(x)
    np.testing.assert_array_equal(x, 2 * (index ^ 3) + 1000 * (index // subgroup.group_size()))


def test_a_warp_has_32_lanes_on_any_device(arch, is_member):
    def vote(value):
        mask = warp.active_mask()
        warp.sync(mask)
        truths = warp.any_nonzero(mask, value == 4), warp.all_nonzero(mask, value + 4), warp.unique(mask, value > -4)
        return [mask, warp.ballot(value > 0), warp.match_any(mask, value), warp.match_all(mask, value > -4), *truths]

    x = numbers()
    out = collect(vote, x, is_member, 7)
    for members in groups(32, is_member):
        values, mask = x[members], mask_of(members, 32)
        agree = len(set(values > -4)) == 1
        for i in members:
            masks = mask, mask_of(members[values > 0], 32), mask_of(members[values == x[i]], 32), mask * agree
            assert out[i].tolist() == [
                *np.uint32(masks).view(np.int32),
                (values == 4).any(),
                (values > -4).all(),
                agree,
            ]


def test_warp_shuffles_in_one_warp_of_a_block(arch):
    @ti.kernel
    def exchange(x: ti.types.ndarray(), out: ti.types.ndarray()):
        ti.loop_config(block_dim=64)
        for i in range(64):
            if i >= 32:
                full, v = ti.u32(0xFFFFFFFF), x[i]
                out[i, 0] = warp.shfl_sync_i32(full, v, 20) + warp.shfl_sync_f32(full, v + 0.5, 1)
                out[i, 1] = warp.shfl_up_i32(full, v, 9) + warp.shfl_up_f32(full, v, 1)
                out[i, 2] = warp.shfl_down_i32(full, v, 9) + warp.shfl_down_f32(full, v, 1)
                out[i, 3] = warp.shfl_xor_i32(full, v, 17)

    x, out = numbers()[:64], np.zeros((64, 4), np.float32)
    exchange(x, out)
    v = x[32:]
    up, down = np.r_[v[:9], v[:-9]] + np.r_[v[:1], v[:-1]], np.r_[v[9:], v[-9:]] + np.r_[v[1:], v[-1:]]
    expected = [np.full(32, v[20] + v[1] + 0.5), up, down, v[np.arange(32) ^ 17]]
    np.testing.assert_array_equal(out[32:].T, expected)


def test_a_subgroup_may_call_a_real_func(arch):
    @ti.real_func
    def double(n: int) -> int:
        return 2 * n

    x, everyone = numbers(), np.full(COUNT, True)
    out = collect(lambda value: [subgroup.inclusive_add(double(value))], x, everyone, 1)
    for members in groups(subgroup.group_size(), everyone):
        np.testing.assert_array_equal(out[members, 0], np.cumsum(2 * x[members]))
