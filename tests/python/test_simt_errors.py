import inspect

import pytest

import raddle as ti

simt, block, subgroup = ti.simt, ti.simt.block, ti.simt.subgroup


def expect_error(kernel, message):
    """It must name the kernel's line that is marked `here`."""
    with pytest.raises(ti.RaddleError, match=message) as caught:
        kernel()
    lines, first = inspect.getsourcelines(kernel)
    marked = first + next(k for k, line in enumerate(lines) if "# here" in line)
    assert f"line {marked}" in str(caught.value)


def test_a_barrier_that_only_some_threads_reach(arch):
    @ti.kernel
    def in_a_branch():
        for i in range(256):
            if i % 2 == 0:
                block.sync()  # here

    @ti.kernel
    def in_a_loop():
        for _, t in simt.launch(2, 64):
            for _k in range(t):
                block.reduce_add(t)  # here

    @ti.kernel
    def after_leaving():
        for _, t in simt.launch(2, (8, 8)):
            if t[0] > 3:
                continue
            block.sync()  # here

    @ti.kernel
    def after_a_break():
        for _, t in simt.launch(2, 64):
            for _k in range(4):
                if t == 5:
                    break
                block.sync()  # here

    for kernel in (in_a_branch, in_a_loop, after_leaving, after_a_break):
        expect_error(kernel, "only some threads of a block reach this barrier")


def test_a_block_is_no_larger_than_the_device_allows(arch):
    limits = simt.properties()

    @ti.kernel
    def too_many_threads():
        for _ in simt.launch(1, (2, limits.max_block_size)):  # here
            pass

    @ti.kernel
    def too_much_memory():
        for _ in range(64):
            block.SharedArray(limits.shared_bytes, ti.u8)
            block.SharedArray(1, ti.u8)  # here

    expect_error(too_many_threads, f"from 1 to {limits.max_block_size} threads")
    expect_error(too_much_memory, f"and the device has {limits.shared_bytes}")


def test_blocks_need_a_parallel_loop(cpu):
    @ti.kernel
    def outside():
        block.sync()  # here

    @ti.kernel
    def nested():
        for _ in range(4):
            for _b, _t in simt.launch(1, 32):  # here
                pass

    expect_error(outside, "only inside a parallel loop")
    expect_error(nested, "outermost scope")


def half_product():
    return simt.MatrixProduct(ti.f16, 16, 16, 16)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x, t: block.SharedArray(t, int), "known while compiling"),
        (lambda x, t: block.SharedArray((4, 0), int), "cannot have an extent of 0"),
        (lambda x, t: block.SharedArray(4, str), "holds scalars, vectors or matrices"),
        (lambda x, t: subgroup.shuffle(t, 1.5), "a lane is named by an integer"),
        (lambda x, t: subgroup.reduce_xor(t * 0.5), "cannot reduce or scan f32 with `bit_xor`"),
        (lambda x, t: subgroup.ballot(ti.Vector([t, t])), "a vote takes a scalar"),
        (lambda x, t: simt.fence("system"), "expected 'subgroup' or 'block' or 'device'"),
        (lambda x, t: simt.load(x, t, 17), "from 1 to 16 cells"),
        (lambda x, t: simt.load([1, 2], t, 2), "expected a field, an ndarray or a shared array"),
        (lambda x, t: simt.store(x, t, t), "expected a vector"),
        (lambda x, t: simt.copy(x, block.SharedArray((4, 4), int)), "rank 2 of i32 to one of rank 1"),
        (lambda x, t: simt.wait_for_copies(-1), "cannot leave -1 groups"),
        (lambda x, t: simt.MatrixProduct(ti.f64, 16, 16, 16).sum(), "f16, bf16, f32 or i8, not f64"),
        (lambda x, t: simt.MatrixProduct(ti.f16, 16, 20, 16).sum(), "not 16, 20 and 16"),
        (lambda x, t: half_product().left().load(x), "scalars with two axes"),
        (lambda x, t: half_product().left().store(block.SharedArray((16, 16), ti.f16)), "only the sum"),
        (lambda x, t: half_product().sum().add_product(half_product().right(), half_product().left()), "the left and"),
    ],
)
def test_mistakes_in_a_block(cpu, mistake, message):
    x = ti.field(int, 64)

    @ti.kernel
    def kernel():
        for _, t in simt.launch(1, 64):
            mistake(x, t)  # here

    expect_error(kernel, message)


def test_cooperative_matrices_need_whole_subgroups(arch):
    @ti.kernel
    def kernel():
        for _ in simt.launch(1, 33):
            half_product().sum()  # here

    expect_error(kernel, "need whole subgroups")


@ti.func
def in_one_thread(t, act: ti.template()):
    if t == 0:
        act()


@pytest.mark.parametrize(
    ("mistake", "group"),
    [
        (lambda x, t: simt.copy(x[t, :], x[0, :]), "block"),
        (lambda x, t: simt.copy_async(x[0, :], x[t // 32, :]), "block"),
        (lambda x, t: in_one_thread(t, lambda: simt.copy(x[1, :], x[0, :])), "block"),
        (lambda x, t: simt.copy(x[t % 2, :], x[0, :], by="subgroup"), "subgroup"),
        (lambda x, t: half_product().sum().store(x, t, 0), "subgroup"),
        (lambda x, t: in_one_thread(t, lambda: half_product().left().load(x)), "subgroup"),
    ],
)
def test_work_that_threads_share_needs_them_all(cpu, mistake, group):
    x = ti.field(float, (80, 16))

    @ti.kernel
    def kernel():
        for _, t in simt.launch(1, 64):
            mistake(x, t)  # here

    expect_error(kernel, f"every thread of a {group} must make this")


def test_a_launch_is_not_configured_with_another_size(cpu):
    @ti.kernel
    def kernel():
        ti.loop_config(block_dim=32)
        for _ in simt.launch(ti.Vector([2, 2]), 64):  # here
            pass

    expect_error(kernel, "blocks of 64 threads, but is configured for 32")
