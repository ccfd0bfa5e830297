"""What is particular to Vulkan. The `arch` fixture covers the rest."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raddle as ti
from raddle import _native


@ti.kernel
def add(x: ti.types.ndarray(), amount: int):
    for i in x:
        x[i] += amount


def output_of(program, **variables):
    command = [sys.executable, "-c", "import os, sys\nimport raddle as ti\n" + program]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_device_is_chosen_by_number_or_name(vulkan, monkeypatch):
    name = ti.cfg.device_name
    number = [device.name for device in _native.vulkan_devices()].index(name)
    for gpu in number, name[1:].upper():
        ti.init(vulkan, gpu=gpu)
        assert (ti.cfg.arch, ti.cfg.device_name) == (ti.vulkan, name)
    monkeypatch.setenv("TI_VISIBLE_DEVICE", "99")
    with pytest.raises(ti.RaddleRuntimeError, match="no Vulkan device matches '99'; the devices are 0: "):
        ti.init(vulkan)
    assert f"vulkan {number} {name}" in output_of(
        "from raddle.__main__ import main\nsys.argv[1:] = ['devices']\nmain()"
    )


def test_software_is_used_only_when_vulkan_alone_is_asked_for(vulkan):
    has_hardware = any(not gpu.is_software and not gpu.problem for gpu in _native.vulkan_devices())
    ti.init([ti.vulkan, ti.cpu])
    assert ti.cfg.arch == (ti.vulkan if has_hardware else ti.cpu)


def test_without_a_driver_it_falls_back(tmp_path):
    program = "sys.stderr = sys.stdout\nti.init(ti.vulkan)\nprint(ti.cfg.arch)"
    output = output_of(program, VK_DRIVER_FILES=str(tmp_path / "none.json"))
    assert "no vulkan device is available; falling back to the CPU" in output
    assert "Arch.cpu" in output


@pytest.mark.filterwarnings("ignore:this atomic update")
def test_features_can_be_switched_off(vulkan):
    ti.init(vulkan, without=["int8", "storage8", "float64"], verify_ir=True)
    assert ti.cfg.missing_features >= {"int8", "storage8", "float64", "recursion"}
    x = ti.ndarray(ti.i8, 7)
    add(x, -3)
    assert x.to_numpy().tolist() == [-3] * 7
    with pytest.raises(ti.RaddleRuntimeError, match="float64"):
        add(ti.ndarray(ti.f64, 7), 1)


@pytest.mark.parametrize("without", [[], ["unbounded_loops"]])
def test_a_long_loop_ends_or_raises(vulkan, without):
    is_bounded = "unbounded_loops" in ti.cfg.missing_features
    ti.init(vulkan, without=without, verify_ir=True)

    @ti.kernel
    def shuffle(turns: int) -> int:
        x = 1
        ti.loop_config(serialize=True)
        for _ in range(turns):
            x = x * 3 % 1009
        return x

    if is_bounded:
        with pytest.raises(ti.RaddleRuntimeError, match="cut a kernel's loops short after 65,535 turns"):
            shuffle(70_000)
    else:
        assert shuffle(70_000) == pow(3, 70_000, 1009)
    assert shuffle(60_000) == pow(3, 60_000, 1009)


def test_nesting_that_lavapipe_gets_wrong_is_refused(vulkan):
    @ti.pyfunc
    def steps(v):
        for k in ti.static(range(90)):
            for j in ti.static(range(12)):
                v = (v * 3 + j) & 0xFFFF
            if v % 97 == k:
                return k
        return -1

    @ti.kernel
    def run(v: int) -> int:
        return steps(v)

    if "llvmpipe" in ti.cfg.device_name:
        with pytest.raises(ti.RaddleRuntimeError, match=r"(?s)cannot nest control flow more than 76 deep.*in steps"):
            run(0)
    else:
        assert run(0) == steps(0)


def test_what_vulkan_lacks_is_an_error_with_its_line(vulkan):
    @ti.real_func
    def down(n: int) -> int:
        return 0 if n == 0 else down(n - 1)

    @ti.external(llvm="define i32 @one() { ret i32 1 }")
    def one() -> int: ...

    @ti.kernel
    def call(which: ti.template(), n: int) -> int:
        return down(n) if ti.static(which == "recursion") else one()

    for feature in "recursion", "external_code":
        with pytest.raises(ti.RaddleRuntimeError, match=f"lacks the capability '{feature}'\n.*test_vulkan.py"):
            call(feature, 3)


def test_a_grid_is_longer_than_one_dispatch(vulkan):
    x = ti.field(ti.i32, 1_200_000)

    @ti.kernel
    def number():
        ti.loop_config(block_dim=4)
        for i in x:
            x[i] += i

    number()
    assert np.array_equal(x.to_numpy(), np.arange(x.shape[0]))


def test_an_array_is_larger_than_one_binding(vulkan):
    x = ti.ndarray(ti.i32, (130 << 20) // 4)
    add(x[:: x.shape[0] - 1], 5)
    assert (x[0], x[1], x[x.shape[0] - 1]) == (5, 0, 5)


def test_arguments_beyond_the_push_constants(vulkan):
    fields, total = [ti.field(int, 4) for _ in range(40)], ti.field(int, 4)
    for number, field in enumerate(fields):
        field.fill(number)

    @ti.kernel
    def gather(weight: int):
        for i in total:
            for field in ti.static(fields):
                total[i] += weight * field[i]

    with ti.record() as steps:  # More than the first buffer for arguments holds.
        for weight in range(300):
            gather(weight)
    steps.replay()
    for weight in range(300):
        gather(weight)
    assert total.to_numpy().tolist() == [2 * sum(range(300)) * sum(range(40))] * 4


def test_threads_share_the_queue(vulkan):
    def work(amount):
        for _ in range(10):
            x = ti.ndarray(int, 100)
            for _ in range(20):
                add(x, amount)
            assert (x.to_numpy() == 20 * amount).all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))


def test_a_forked_child_is_refused_and_can_use_the_cpu(vulkan):
    program = """
ti.init(ti.vulkan)
x = ti.ndarray(int, 4)
x.fill(7)
if os.fork() == 0:
    try:
        x.to_numpy()
    except ti.RaddleRuntimeError as error:
        print(error)
    ti.init(ti.cpu)
    print(ti.ndarray(int, 1)[0])
    sys.exit()
print(os.wait()[1], x[3])
"""
    assert output_of(program) == "this process was forked after Vulkan had started; spawn it instead\n0\n0 7\n"


def test_memory_is_copied_and_not_shared(vulkan):
    x = ti.ndarray(int, 3)
    x.fill(2)
    assert np.from_dlpack(x, device="cpu").tolist() == np.asarray(x).tolist() == [2, 2, 2]
    with pytest.raises(BufferError, match="cannot be shared on Vulkan; copy it with to_numpy or to_torch"):
        x.__dlpack__()
    with pytest.raises(BufferError, match="cannot be shared on Vulkan; copy it with from_numpy or from_torch"):
        ti.from_dlpack(np.zeros(3))


def test_a_warm_start_compiles_nothing(vulkan, tmp_path):
    for hits in 0, 1:
        ti.init(vulkan, offline_cache_file_path=tmp_path)
        x = ti.ndarray(int, 3)
        add(x, 4)
        assert x.to_numpy().tolist() == [4, 4, 4]
        assert ti.profiler.compile_times().disk_cache_hits.count == hits


@pytest.mark.parametrize("solve", [ti.linalg.MatrixFreeCG, ti.linalg.MatrixFreeBICGSTAB])
def test_an_f32_solver_needs_no_f64(vulkan, solve):
    ti.init(vulkan, without=["float64"])
    b, x = ti.field(float, 40), ti.field(float, 40)
    b.fill(1)

    @ti.kernel
    def scale(vector: ti.template(), product: ti.template()):
        for i in vector:
            product[i] = (1 + i % 3) * vector[i]

    assert solve(ti.linalg.LinearOperator(scale), b, x, tol=1e-5)
    np.testing.assert_allclose(x.to_numpy(), 1 / (1 + np.arange(40) % 3), rtol=1e-4)
