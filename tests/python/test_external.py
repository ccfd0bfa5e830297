"""Addresses, thread indices and calls of foreign code."""

import ctypes
import ctypes.util
import platform
import shutil
import subprocess

import numpy as np
import pytest

import raddle as ti

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is for x86")
libm = ctypes.CDLL(ctypes.util.find_library("m"))

MODULE = """
define internal float @helper(float %x) {
  %y = fmul float %x, 2.0
  ret float %y
}
define float @scale(float %x, i32 %n) {
  %twice = call float @helper(float %x)
  %m = sitofp i32 %n to float
  %y = fadd float %twice, %m
  ret float %y
}
define { <2 x float>, i8 } @swap(<2 x float> %v, i8 %tag) {
  %w = shufflevector <2 x float> %v, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  %a = insertvalue { <2 x float>, i8 } poison, <2 x float> %w, 0
  %b = insertvalue { <2 x float>, i8 } %a, i8 %tag, 1
  ret { <2 x float>, i8 } %b
}
define void @bump(ptr %cell) {
  %old = atomicrmw add ptr %cell, i32 1 monotonic
  ret void
}
"""


def mapped(function, inputs, dtype):
    out = np.zeros(len(inputs), dtype)

    @ti.kernel
    def run(x: ti.types.ndarray(), y: ti.types.ndarray()):
        for i in x:
            if i % 5 != 3:
                y[i] = function(x[i])

    run(inputs, out)
    assert not out[3::5].any()
    return np.delete(out, np.s_[3::5]), np.delete(inputs, np.s_[3::5])


def test_addresses_follow_the_layout(arch):
    grid = ti.field(ti.f32, (4, 8), offset=(-1, 0))
    mass, speed = ti.field(ti.f64), ti.Vector.field(3, ti.f64)
    ti.root.dense(ti.i, 2).dense(ti.i, 4).place(mass, speed)

    @ti.kernel
    def distances(a: ti.types.ndarray()) -> tuple[ti.i64, ti.i64, ti.i64, ti.i64]:
        return (
            ti.i64(ti.get_addr(grid, [1, 2]) - ti.get_addr(grid, [-1, 0])),
            ti.i64(ti.get_addr(speed.snode, 5) - ti.get_addr(mass, 0)),
            ti.i64(ti.get_addr(mass, 0) - ti.get_addr(mass, 1)),
            ti.i64(ti.get_addr(a, (1, 1)) - ti.get_addr(a, (0, 0))),
        )

    assert distances(ti.ndarray(ti.i16, (3, 5))) == (72, 168, -32, 12)


def test_the_address_of_a_host_array_is_numpys(cpu):
    @ti.kernel
    def where(a: ti.types.ndarray()) -> ti.u64:
        return ti.get_addr(a, 2)

    backwards = np.zeros(9)[::-2]
    assert where(backwards) == backwards[2:].ctypes.data


def test_each_thread_has_its_own_index(arch):
    n = 5000
    scratch, seen, threads = ti.field(int, max(n, 1024)), ti.field(int, n), ti.field(int, n)

    @ti.real_func
    def thread(depth: int) -> int:
        if ti.static("recursion" in ti.cfg.missing_features):
            return ti.global_thread_idx()
        else:
            return ti.global_thread_idx() if depth == 0 else thread(depth - 1)

    @ti.kernel
    def use_scratch():
        for i in range(n):
            scratch[ti.global_thread_idx()] = i
            threads[i] = ti.global_thread_idx()
            seen[i] = ti.atomic_load(scratch[ti.global_thread_idx()])
        for i in range(n):
            seen[i] += thread(2) - ti.global_thread_idx()

    use_scratch()
    assert seen.to_numpy().tolist() == list(range(n))
    if arch in ti.gpu:
        assert threads.to_numpy().tolist() == list(range(n))


@pytest.mark.parametrize("pure", [False, True])
def test_calls_a_c_function(cpu, pure):
    @ti.external(address=libm.cbrt, pure=pure)
    def cbrt(x: ti.f64) -> ti.f64: ...

    got, given = mapped(cbrt, np.arange(100, dtype=np.int32), np.float64)
    np.testing.assert_allclose(got, np.cbrt(given), rtol=1e-15)


def test_a_callback_runs_once_for_each_iteration_that_reaches_it(cpu):
    calls = []

    @ti.external(address=ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_int)(lambda *args: calls.append(args)))
    def note(small: ti.i8, unsigned: ti.u8 = 200): ...

    @ti.kernel
    def run():
        note(-1)
        for i in range(40):
            if i % 7 == 0:
                note(unsigned=i, small=-i)

    run()
    assert sorted(calls) == sorted([(-1, 200)] + [(-i, i) for i in range(0, 40, 7)])


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.needs("external_code")
def test_calls_llvm_text(compiled_arch, pure):
    @ti.external(llvm=MODULE, pure=pure)
    def scale(x: ti.f32, n: ti.i32 = 3) -> ti.f32: ...

    got, given = mapped(scale, np.arange(100, dtype=np.float32), np.float32)
    np.testing.assert_array_equal(got, 2 * given + 3)


@pytest.mark.needs("external_code")
def test_vectors_and_structs_pass_as_their_components(compiled_arch):
    @ti.external(llvm=MODULE)
    def swap(v: ti.math.vec2, tag: ti.i8) -> tuple[ti.math.vec2, ti.i8]: ...

    @ti.external(llvm=MODULE.replace("2.0", "4.0"), name="scale")
    def other(x: ti.f32, n: ti.i32) -> ti.f32: ...

    @ti.kernel
    def run(x: float) -> ti.math.vec4:
        v, tag = swap([x, 2], -7)
        return ti.math.vec4(v, tag, other(x, 1))

    assert run(5).to_list() == [2, 5, -7, 21]


@pytest.mark.parametrize(("real", "name"), [(ti.f32, "float"), (ti.f64, "double")])
def test_external_code_can_round_to_bf16(cpu, real, name):
    @ti.external(llvm=f"define bfloat @narrow({name} %x) {{ %y = fptrunc {name} %x to bfloat\n ret bfloat %y }}")
    def narrow(x: real) -> ti.bf16: ...

    got, _ = mapped(narrow, np.array([257, 259, -0.1, 0, np.inf], np.float32), np.float32)
    assert got.tolist() == [256, 260, -0.10009765625, np.inf]


def test_a_structs_address_is_its_first_members(arch):
    cells = ti.Struct.field({"tag": ti.i8, "mass": ti.f64}, shape=4)

    @ti.kernel
    def offset() -> ti.u64:
        return ti.get_addr(cells, 2) - ti.get_addr(cells.tag, 0)

    assert offset() == 32


@pytest.mark.needs("external_code")
def test_writes_through_an_address_are_seen(compiled_arch):
    @ti.external(llvm=MODULE)
    def bump(cell: ti.u64): ...

    x, total = ti.field(int, 300), ti.field(int, ())

    @ti.kernel
    def run() -> int:
        shared = ti.get_addr(total, None)
        before = total[None]
        for i in x:
            x[i] = i
            for _ in range(3):
                bump(ti.get_addr(x, i))
                x[i] += x[i]
            total[None] += 2
            bump(shared)
        bump(shared)
        return total[None] - before

    assert run() == 901
    assert x.to_numpy().tolist() == [8 * i + 14 for i in range(300)]


@pytest.mark.parametrize("form", ["text", "saved on Windows", "bitcode"])
@pytest.mark.needs("external_code")
def test_reads_a_module_from_a_file(compiled_arch, tmp_path, form):
    path = tmp_path / "modèle.ll"
    path.write_text(MODULE, **({"encoding": "utf-8-sig", "newline": "\r\n"} if "Windows" in form else {}))
    if form == "bitcode":
        if not shutil.which("llvm-as-22"):
            pytest.skip("no llvm-as")
        subprocess.run(["llvm-as-22", path, "-o", path := path.with_suffix(".bc")], check=True)

    @ti.external(llvm=path)
    def scale(x: ti.f32, n: ti.i32) -> ti.f32: ...

    @ti.kernel
    def run() -> float:
        return scale(4, 1)

    assert run() == 9


@pytest.mark.needs("external_code")
def test_generic_intrinsics_take_their_types_from_the_declaration(compiled_arch):
    @ti.external(intrinsic="llvm.uadd.with.overflow", pure=True)
    def add(a: ti.u16, b: ti.u16) -> tuple[ti.u16, ti.u1]: ...

    @ti.kernel
    def run(a: ti.u16) -> tuple[ti.u16, ti.u1]:
        return add(a, a)

    assert (run(3), run(40000)) == ((6, False), (14464, True))


@on_x86
@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.needs("external_code")
def test_assembly_and_target_intrinsics(compiled_arch, pure):
    on_gpu = compiled_arch == ti.cuda
    code = ("prmt.b32 $0, $1, 0, 0x0123;", "=r,r") if on_gpu else ("bswap $0", "=r,0")

    @ti.external(assembly=code[0], constraints=code[1], pure=pure)
    def swap_bytes(x: ti.u32) -> ti.u32: ...

    got, given = mapped(swap_bytes, np.arange(100, dtype=np.uint32) * 77777, np.uint32)
    np.testing.assert_array_equal(got, given.byteswap())

    @ti.external(intrinsic="llvm.nvvm.rcp.rn.f", pure=pure)
    def reciprocal(x: ti.f32) -> ti.f32: ...

    @ti.external(intrinsic="llvm.x86.sse.rcp.ps", pure=pure)
    def reciprocals(x: ti.math.vec4) -> ti.math.vec4: ...

    inputs = np.arange(1, 50, dtype=np.float32)
    got, given = mapped(reciprocal if on_gpu else lambda x: reciprocals(ti.math.vec4(1, 1, x, 1)).z, inputs, np.float32)
    np.testing.assert_allclose(got, 1 / given, rtol=1e-3)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ({"llvm": "define oops"}, "cannot read the LLVM module, at its line 1"),
        ({"llvm": b"BC\xc0\xde cut short"}, "cannot read the LLVM module"),
        ({"llvm": MODULE}, "does not define 'foreign'"),
        ({"llvm": MODULE, "name": "scale"}, r"has the type `float \(float, i32\)`, but is declared as `i32 \(i32\)`"),
        ({"llvm": "define i32 @foreign(i32 %x) { %y = add i32 %y, 1\n ret i32 %y }"}, "module is not valid"),
        ({"assembly": "nop", "constraints": "r"}, "the constraints 'r' do not suit"),
        ({"assembly": "frobnicate $0", "constraints": "=r,0"}, "could not compile external code"),
        ({"intrinsic": "llvm.nothing"}, "no intrinsic called 'llvm.nothing'"),
        ({"intrinsic": "llvm.sqrt"}, "has no form of the type|could not compile external code"),
        ({"intrinsic": "llvm.nvvm.fns"}, "is for another processor"),
        pytest.param({"intrinsic": "llvm.x86.xabort"}, "has the type", marks=on_x86),
    ],
)
def test_a_mistake_names_the_call(cpu, code, message):
    @ti.external(**code)
    def foreign(x: ti.i32) -> ti.i32: ...

    @ti.kernel
    def run(x: int) -> int:
        return foreign(x)

    for _ in range(2):
        with pytest.raises(ti.RaddleError, match=message) as caught:
            run(1)
        assert str(caught.value).endswith(", in run\n    return foreign(x)\n    ^^^^^^^^^^^^^^^^^")


@on_x86
def test_an_instruction_that_the_processor_lacks_leaves_the_process_usable(cpu):
    @ti.external(intrinsic="llvm.x86.xop.vfrcz.ps")  # Only AMD's Bulldozer had it.
    def fraction(x: ti.math.vec4) -> ti.math.vec4: ...

    @ti.kernel
    def run(x: float, lacking: ti.template()) -> float:
        return fraction(x).x if ti.static(lacking) else x

    for _ in range(2):
        with pytest.raises(ti.RaddleError, match="could not compile external code"):
            run(1.5, True)
    assert run(1.5, False) == 1.5


def test_other_mistakes(cpu):
    @ti.external(llvm="declare i32 @nowhere()\ndefine i32 @lost() { %x = call i32 @nowhere()\n ret i32 %x }")
    def lost() -> ti.i32: ...

    @ti.external(address=libm.cbrt)
    def several(x: ti.f64) -> ti.math.vec2: ...

    @ti.external(intrinsic="llvm.ctlz")
    def clz(x: ti.i32, zero_is_poison: ti.u1) -> ti.i32: ...

    @ti.external(address=libm.cbrt)
    def untyped(x): ...

    @ti.external(address=libm.cabsf)
    def cabsf(z: ti.complex64) -> ti.f32: ...

    @ti.kernel
    def run(x: int, mistake: ti.template()):
        local = ti.Vector([1, 2])
        mistake(x, local)

    for mistake, message in [
        (lambda x, local: lost(), r"(?s)could not link a kernel.*nowhere.*mistake\(x, local\)"),
        (lambda x, local: several(x), "can return only a scalar"),
        (lambda x, local: cabsf(x), "cannot take a complex number"),
        (lambda x, local: clz(x, x > 0), "argument 2 of 'llvm.ctlz' must be a constant"),
        (lambda x, local: untyped(x), "'x' of untyped.. must be annotated"),
        (lambda x, local: clz(x), "missing a required argument"),
        (lambda x, local: ti.get_addr(local, 0), "only a cell of a field or an array has an address"),
    ]:
        with pytest.raises(ti.RaddleError, match=message):
            run(1, mistake)
    with pytest.raises(ti.RaddleError, match="only inside a kernel"):
        lost()
    with pytest.raises(ti.RaddleError, match="exactly one of"):
        ti.external(llvm="", intrinsic="")
    with pytest.raises(ti.RaddleError, match="cannot be null"):
        ti.external(address=0)(lambda: None)
