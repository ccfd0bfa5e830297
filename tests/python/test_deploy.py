"""Saved modules. The same tests run a module saved just now, and one that was saved in format version 1."""

import ctypes
import math
import os
import platform
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import raddle as ti
from raddle import _native
from raddle.deploy import Module, ModuleBuilder

ROOT = Path(__file__).parents[2]
#: Never save this again: it stands for the files that users hold.
VERSION_1 = ROOT / "tests" / "cpp" / "deploy" / "version1.raddle"
DRAWS = [3712462924, 44146623]  # With a seed of 3.
CPUS = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="modules hold x86-64 code")

Floats = ti.types.ndarray(ti.f32, ndim=1)
Integers = ti.types.ndarray(ti.i32, ndim=1)


@ti.kernel
def saxpy(a: ti.f32, x: Floats, y: Floats):
    for i in y:
        y[i] += a * x[i]


@ti.kernel
def chain(to: Integers, source: Integers):
    ti.loop_config(serialize=True)
    for i in range(to.shape[0]):
        first = source[i]
        to[i] = first + 1
        to[i] += source[i]


@ti.kernel
def transform(matrix: ti.math.mat2, points: ti.types.ndarray(ti.math.vec2, ndim=2)) -> tuple[ti.i8, ti.math.vec2]:
    total = ti.math.vec2(0)
    for i, j in points:
        points[i, j] = matrix @ points[i, j]
        total += points[i, j]
    return ti.i8(-points.shape[0]), total


@ti.kernel
def histogram(counts: Integers, keys: Integers):
    for i in keys:
        counts[keys[i]] += 1


@ti.kernel
def report(x: Integers, limit: ti.i32):
    ti.set_bounds("checked")
    print(f"{x[0]:03d} of", ti.Vector([1.5, limit]))
    x[limit] = 7


@ti.kernel
def draw() -> ti.u32:
    return ti.random(ti.u32)


@ti.kernel
def routines(x: ti.types.ndarray(ti.f16, ndim=1), by: ti.f32):
    for i in x:
        x[i] = ti.f16(ti.fma(ti.f32(x[i]), by, 1.0))


@ti.kernel
def wide(first: ti.types.matrix(4, 6, ti.i32)) -> ti.i32:
    return first.sum() + first[3, 5]


def add_kernels(builder):
    floats, integers = np.zeros(4, np.float32), np.zeros(4, np.int32)
    builder.add(saxpy, 0, floats, floats)
    builder.add(chain, integers, integers)
    builder.add(transform, np.eye(2), np.zeros((1, 1, 2), np.float32))
    builder.add(histogram, integers, integers)
    builder.add(report, integers, 0)
    builder.add(draw)
    builder.add(routines, np.zeros(1, np.float16), 0)
    builder.add(wide, np.zeros((4, 6), int))

    weights, sums = ti.field(ti.i32), ti.field(ti.i32)
    ti.root.dense(ti.i, 5).place(weights, sums, offset=-2)

    @ti.kernel
    def accumulate(to: ti.template(), times: ti.i32, sign: ti.template()):
        for i in weights:
            to[i] += sign * times * weights[i]

    @ti.kernel
    def fetch(out: Integers):
        for i in sums:
            out[i + 2] = sums[i]

    builder.add(accumulate, sums, 0, -1, name="subtract")
    builder.add(fetch, integers)
    weights.from_numpy(np.arange(1, 6, dtype=np.int32))


@pytest.fixture(scope="module")
def saved_now(tmp_path_factory):
    ti.init(ti.cpu, verify_ir=True, random_seed=3)
    gpus = [name for name, arch in [("sm_60", "cuda"), ("vulkan", "vulkan")] if is_available(arch)]
    builder = ModuleBuilder(CPUS + gpus)
    add_kernels(builder)
    builder.save(path := tmp_path_factory.mktemp("modules") / "now.raddle")
    return path


def is_available(arch):
    return _native.Device.is_available(_native.Arch[arch])


@pytest.fixture(scope="module", params=["now", "version1"])
def path(request):
    return VERSION_1 if request.param == "version1" else request.getfixturevalue("saved_now")


@pytest.fixture(scope="module", params=[*CPUS, "cuda", "vulkan"])
def module(request, path):
    target = request.param
    if target not in CPUS and not is_available(target):
        pytest.skip(f"no {target} device")
    try:
        return Module(path, target=target, random_seed=3)
    except ti.RaddleRuntimeError as error:
        is_for_another_gpu = target == "vulkan" and path == VERSION_1 and "cannot run the module" in str(error)
        if is_for_another_gpu or "this processor is only" in str(error):
            pytest.skip(str(error))
        raise


@pytest.mark.parametrize("size", [0, 1, 37, 100_000])
def test_packed_arrays(module, size):
    x, y = np.arange(size, dtype=np.float32), np.ones(size, np.float32)
    assert module["saxpy"](2, x, y) is None
    assert (y == 2 * x + 1).all()


def test_any_strides_and_any_overlap(module):
    slices = st.tuples(st.integers(12, 20), st.sampled_from([-2, -1, 1, 1, 2, 3]))

    @given(slices, slices, st.integers(1, 6))
    def check(to, source, count):
        def views(cells):
            return [cells[start::step][:count] for start, step in (to, source)]

        found, expected = np.arange(40, dtype=np.int32), np.arange(40, dtype=np.int32)
        module["chain"](*views(found))
        chain_on_host(*views(expected))
        assert (found == expected).all()

    check()


def chain_on_host(to, source):
    for i in range(len(to)):
        to[i] = source[i] + 1
        to[i] += source[i]


@pytest.mark.parametrize("order", ["C", "F"])
def test_matrices_and_results(module, order):
    points = np.arange(30, dtype=np.float32).reshape(3, 5, 2).copy(order)
    expected = points @ np.array([[0, 3], [2, 1]])
    rows, total = module["transform"]([[0, 2], [3, 1]], points)
    assert (rows, list(total)) == (-3, list(expected.sum((0, 1))))
    assert (points == expected).all()
    assert module["wide"](np.arange(24).reshape(4, 6)) == 276 + 23


@pytest.mark.parametrize("bins", [4, 1024, 1025, 5000])
def test_a_scatter_target_may_outgrow_its_example(module, bins):
    keys, counts = (np.arange(200_000) * 7 % bins).astype(np.int32), np.zeros(bins, np.int32)
    module["histogram"](counts, keys)
    assert (counts == np.bincount(keys, minlength=bins)).all()


def test_prints_and_failed_checks(module, capsys):
    x = np.array([5, 0], np.int32)
    with pytest.raises(ti.RaddleAssertionError, match=r"(?s)\b2\b.*test_deploy\.py") as failure:
        module["report"](x, 2)
    assert str(ROOT) not in str(failure.value)
    module["report"](x, 1)
    assert capsys.readouterr().out == "005 of [1.500000, 2.000000]\n005 of [1.500000, 1.000000]\n"
    assert list(x) == [5, 7]


def test_a_failed_check_quotes_no_other_file_of_its_name(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("test_deploy.py").write_text("unrelated()\n" * 1000)
    with pytest.raises(ti.RaddleAssertionError, match=r"at test_deploy\.py:\d+$"):
        module["report"](np.array([5, 0], np.int32), 2)


def test_random_numbers_follow_the_seed(module):
    assert [module["draw"](), module["draw"]()] == DRAWS


def test_random_numbers_are_those_of_the_compiler():
    ti.init(ti.cpu, random_seed=3)
    assert [draw(), draw()] == DRAWS


def test_routines_that_stand_in_for_instructions(module):
    x = np.linspace(-3, 3, 41).astype(np.float16)
    expected = (x.astype(np.float32) * 4 + 1).astype(np.float16)
    module["routines"](x, 4)
    assert (x == expected).all()


def test_kernels_share_the_fields_that_they_captured(module):
    out = np.zeros(5, np.int32)
    module["subtract"](2)
    module["subtract"](1)
    module["fetch"](out)
    assert list(out) == [-3, -6, -9, -12, -15]


def test_many_threads_launch_and_each_hears_of_its_own_failure(module, capsys):
    def fails(limit):
        x, y = np.ones(999, np.float32), np.zeros(999, np.float32)
        module["saxpy"](limit, x, y)
        assert (y == limit).all()
        try:
            module["report"](np.zeros(1, np.int32), limit)
        except ti.RaddleAssertionError:
            return 1
        return 0

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fails, [0, 1] * 20)) == [0, 1] * 20
    assert capsys.readouterr().out.count("\n") == 40


def test_ndarrays_and_tensors_as_arguments(cpu):
    run = Module(VERSION_1, target="cpu")["saxpy"]
    x, y = ti.ndarray(ti.f32, 3), ti.tensor.ones(3)
    x.fill(2)
    pending = y + 1
    run(2, x, y)
    assert (np.asarray(y).tolist(), np.asarray(pending).tolist()) == ([5, 5, 5], [2, 2, 2])


def test_a_tape_refuses_what_it_cannot_follow(cpu):
    run = Module(VERSION_1, target="cpu")["saxpy"]
    loss, varied = ti.field(float, (), needs_grad=True), ti.ndarray(ti.f32, 1, needs_grad=True)
    constant, host = ti.ndarray(ti.f32, 1), np.ones(1, np.float32)
    constant.fill(3)
    with ti.ad.Tape(loss):
        for arrays, message in ((varied, host), "cannot differentiate a saved"), ((host, constant), "cannot follow"):
            with pytest.raises(ti.RaddleArgumentError, match=message):
                run(2, *arrays)
        run(2, constant, host)
    assert (constant[0], host[0]) == (3, 7)


def test_a_module_lists_its_kernels():
    module = Module(VERSION_1, target=ti.cpu, gpu=0, random_seed=-1)
    assert ("saxpy" in module, "absent" in module, list(module)) == (True, False, module.kernel_names)


def test_wrong_arguments_are_refused():
    module = Module(VERSION_1, target="cpu")
    x = np.zeros(3, np.float32)
    for arguments, message in [
        ((1, x), "takes 3 arguments, not 2"),
        ((x, x, x), "argument 1 of kernel 'saxpy': expected f32"),
        ((1, 2, x), "argument 2 of kernel 'saxpy': expected an ndarray"),
        ((1, x, np.zeros(3)), "argument 3 of kernel 'saxpy' must hold f32, not f64"),
        ((1, x, x[None]), r"must have the shape \(any\), not \(1, 3\)"),
        ((1, x, np.zeros(3, np.complex64)), "expected an array of f32"),
        ((1, x, np.broadcast_to(x, 3)), "is read-only"),
        ((1, np.broadcast_to(x[0], 2**31), x), "too long for the 32-bit indices"),
    ]:
        with pytest.raises(ti.RaddleArgumentError, match=message):
            module["saxpy"](*arguments)
    with pytest.raises(ti.RaddleArgumentError, match="no kernel 'daxpy'; it has saxpy, chain"):
        module["daxpy"]
    with pytest.raises(ti.RaddleArgumentError, match="no code for 'metal', only for x86-64-v2"):
        Module(VERSION_1, target="metal")
    with pytest.raises(ti.RaddleArgumentError, match="cannot load 'nowhere': No such file"):
        Module("nowhere")
    with pytest.raises(ti.RaddleArgumentError, match="expected the names of targets"):
        ModuleBuilder(ti.cpu)


def test_what_a_module_cannot_hold_is_refused_when_it_is_added(cpu, tmp_path):
    sparse = ti.field(ti.f32)
    ti.root.pointer(ti.i, 4).place(sparse)

    @ti.external(address=ctypes.CDLL("libm.so.6").cosf)
    def cosine(x: ti.f32) -> ti.f32: ...

    @ti.kernel
    def uses_sparse():
        sparse[0] = 1

    @ti.kernel
    def calls_out(x: ti.f32) -> ti.f32:
        return cosine(x)

    @ti.kernel
    def uses_gradient(x: ti.types.ndarray(ti.f32, ndim=1, needs_grad=True)):
        x.grad[0] = 1

    @ti.kernel
    def uses_blocks(x: Integers):
        ti.loop_config(block_dim=64)
        for i in range(64):
            x[i] = ti.simt.subgroup.reduce_add(i)

    builder = ModuleBuilder(["x86-64-v2", "vulkan-64"])
    builder.add(draw)
    for arguments, message in [
        ((uses_sparse,), r"(?s)'uses_sparse': a module cannot hold a sparse.*sparse\[0\] = 1"),
        ((calls_out, 0), r"(?s)cannot call external code.*cosine\(x\)"),
        ((uses_gradient, ti.ndarray(ti.f32, 1, needs_grad=True)), "cannot find an array's gradient"),
        ((uses_blocks, np.zeros(64, np.int32)), "for vulkan-64: it has subgroups of 64"),
        ((draw,), "has one of that name"),
        ((math.sin,), "expected a kernel"),
    ]:
        with pytest.raises(ti.RaddleRuntimeError, match=message):
            builder.add(*arguments)
    with pytest.raises(ti.RaddleArgumentError, match="cannot write"):
        builder.save(tmp_path)
    builder.save(tmp_path / "one")
    assert Module(tmp_path / "one", target="cpu").kernel_names == ["draw"]
    assert not list(tmp_path.parent.glob("*.part"))

    for targets in ([], ["x86-64-v5"], ["sm_50"], ["sm_80x"], ["vulkan-7"], ["sm_80", "sm_80"]):
        with pytest.raises(ti.RaddleArgumentError, match="target"):
            ModuleBuilder(targets)


def test_blocks_recursion_and_local_arrays(cpu, tmp_path):
    @ti.real_func
    def fibonacci(n: ti.i32) -> ti.i32:
        if n < 2:
            return n
        return fibonacci(n - 1) + fibonacci(n - 2)

    @ti.kernel
    def mixture(x: Integers) -> ti.i32:
        ti.loop_config(block_dim=64)
        for i in range(64):
            shared = ti.simt.block.SharedArray((64,), ti.i32)
            shared[i] = i
            ti.simt.block.sync()
            x[i] = shared[63 - i]
        local = ti.Vector.zero(ti.i32, 400)
        local[x[0]] = fibonacci(x[53])
        return local[x[0]] + local[x[1]]

    x = np.zeros(64, np.int32)
    builder = ModuleBuilder(["x86-64-v2", "sm_90"])
    builder.add(mixture, x)
    builder.save(tmp_path / "mixture")
    assert Module(tmp_path / "mixture", target="cpu")["mixture"](x) == 55
    assert list(x) == list(range(63, -1, -1))


def test_a_path_need_not_be_utf8(cpu, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    with pytest.raises(ti.RaddleArgumentError, match=r"cannot load .*caf\\xe9"):
        Module(path)
    builder = ModuleBuilder("x86-64-v2")
    builder.add(draw)
    builder.save(path)
    assert (path.exists(), Module(path).kernel_names) == (True, ["draw"])


def test_a_newer_version_is_refused(tmp_path):
    contents = bytearray(VERSION_1.read_bytes())
    struct.pack_into("<q", contents, 8, 2)
    (tmp_path / "newer").write_bytes(contents)
    with pytest.raises(ti.RaddleArgumentError, match=r"cannot load .*newer.*format version 2.*use a newer Raddle"):
        Module(tmp_path / "newer")


def test_a_python_kernel_runs_inside_a_c_program(tmp_path):
    maps = Path("/proc/self/maps").read_text(encoding="utf-8").split()
    folder = next(Path(word).parent for word in maps if word.endswith("/libraddle.so"))
    example, module, program = ROOT / "examples" / "c", tmp_path / "heat.raddle", tmp_path / "heat"
    subprocess.run([sys.executable, example / "save_heat.py", module], check=True)
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT / 'include'}", f"-L{folder}"]
    link = [f"-Wl,-rpath,{folder}", "-lraddle_runtime", "-o", program]
    subprocess.run(["cc", *flags, example / "heat.c", *link], check=True)

    plate = np.zeros((128, 128))
    plate[64, 64] = 1000
    for _ in range(200):
        edged = np.pad(plate, 1, "edge")
        plate += 0.2 * (edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:] - 4 * plate)
    output = subprocess.check_output([program, module], text=True)
    assert output.endswith(f": total 1000, centre {plate[64, 64]:.2f}\n")

    libraries = subprocess.check_output(["ldd", program], text=True).lower()
    assert not any(name in libraries for name in ("libllvm", "libpython", "libraddle.so"))
    subprocess.run(["strip", "-o", tmp_path / "stripped", folder / "libraddle_runtime.so"], check=True)
    assert (tmp_path / "stripped").stat().st_size < 5_000_000
