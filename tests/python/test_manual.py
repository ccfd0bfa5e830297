"""The manual's links, and its Python and C examples, run as they are printed. tests/cpp/manual has those in C++."""

import contextlib
import ctypes
import dataclasses
import itertools
import re
import subprocess
import types
from pathlib import Path

import numpy as np
import pytest

import raddle as ti
import raddle.tensor as xp
from raddle import _native

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
Array = ti.types.ndarray()

pytestmark = [pytest.mark.usefixtures("cpu"), pytest.mark.filterwarnings("ignore:.*CPU")]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text("utf-8"), re.DOTALL | re.MULTILINE)


def example(page, number, *, inside="{}", **given):
    """Runs a page's example, counting from 1, among the names that it takes for granted."""
    indent = inside.splitlines()[-1].removesuffix("{}")
    source = inside.format(blocks(page, "python")[number - 1].replace("\n", "\n" + indent))
    path = Path(f"{page}_{number}.py").absolute()
    path.write_text(source, "utf-8")
    module = types.ModuleType("__main__")
    vars(module).update(ti=ti, np=np, xp=xp, **given)
    exec(compile(source, path, "exec"), vars(module))
    return module


def filled(dtype, shape, value, **options):
    field = ti.field(dtype, shape, **options)
    field.fill(value)
    return field


def test_every_example_is_run():
    tests = Path(__file__).read_text("utf-8") + (ROOT / "tests/cpp/manual/manual_test.cpp").read_text("utf-8")
    tests = re.sub(r"\(\s+", "(", tests)
    for page in PAGES:
        for number in range(1, len(blocks(page, "python")) + 1):
            assert f'example("{page}", {number}' in tests
        for number in range(1, len(blocks(page, "cpp")) + 1):
            assert page == "README" or f'#include "{page}_{number}.inc"' in tests


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", PAGES[page].read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+)\.md\)", PAGES["README"].read_text("utf-8"))) == set(PAGES) - {"README"}


def test_first_steps(capsys):
    assert example("README", 1).v[7].y == pytest.approx(-9.8e-3)
    example("python", 1)
    assert 0 < float(capsys.readouterr().out) <= 5.001


def test_kernels(capsys):
    assert example("kernels", 1).count_above(np.arange(10, dtype=np.float32), 6.5) == 3
    gcd = example("kernels", 2).gcd

    @ti.kernel
    def call(a: int, b: int) -> int:
        return gcd(a, b)

    assert call(12, 18) == 6
    example("kernels", 3, inside="@ti.kernel\ndef run():\n    {}", i=1, x=filled(float, 2, 0.5), mass=1).run()
    assert capsys.readouterr().out == "cell 1 holds 0.500\n"
    x, whole = np.array([2.25]), np.zeros(1)
    example("kernels", 4, ctypes=ctypes).split(x, whole)
    assert (x[0], whole[0]) == (0.25, 2)


def test_data():
    assert example("data", 1, n=4).v.to_numpy().shape == (4, 3)
    sums = np.zeros(2, np.int32)
    example("data", 2).row_sums(np.arange(5, dtype=np.int32), np.array([0, 2, 5], np.int32), sums)
    assert list(sums) == [1, 9]
    assert example("data", 3).particles[0].tag.id == 8
    given = {"positions": ti.ndarray(ti.math.vec3, 2), "masses": ti.field(float, 2)}
    assert example("data", 4, dataclasses=dataclasses, **given).positions[0].x == pytest.approx(0.01)


def test_sharing():
    torch = pytest.importorskip("torch")
    field = ti.Vector.field(3, float, 2)
    example("interop", 1, torch=torch, field=field).points.fill(3)
    assert field[1].z == 3


def test_another_librarys_stream():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    ti.init(ti.cuda)
    tensor = torch.ones(4, device="cuda")
    torch.cuda.synchronize()
    given = {"side": torch.cuda.Stream(), "tensor": tensor, "points": ti.from_dlpack(tensor)}
    total = example("interop", 2, torch=torch, step=lambda points: points.fill(3), **given).total
    torch.cuda.synchronize()
    assert total.item() == 12


@ti.kernel
def add_one(x: ti.template()):
    for i in x:
        x[i] += 1


def test_launching():
    grid, count, heat, dye = (ti.field(int, 1) for _ in range(4))
    example("launching", 1, grid=grid, substep=lambda: add_one(count))
    assert count[0] == 50_000
    example("launching", 2, diffuse=add_one, advect=add_one, shade=lambda _, to: add_one(to), heat=heat, dye=dye)
    assert (heat[0], dye[0]) == (1, 2)
    example("launching", 3, top=heat, bottom=dye, inflow=lambda i: i + 5, outflow=lambda i: i - 5).boundaries()
    assert (heat[0], dye[0]) == (5, -5)


def test_devices(monkeypatch):
    if not _native.Device.is_available(_native.Arch.cuda):
        monkeypatch.setattr(ti, "cuda", ti.interpreter)

    @ti.kernel
    def smooth(x: Array):
        x[0] += 1

    assert example("devices", 1, n=4, smooth=smooth).there[0] == 2
    alone = types.SimpleNamespace(Ranks=ti.distributed.Ranks.alone, Domain=ti.distributed.Domain)
    monkeypatch.setattr(ti, "distributed", alone)  # MPI would not survive the other tests' forks.
    blurring = example("devices", 2, n=4)
    blurring.old.fill(1)
    blurring.domain.overlap(blurring.old, blurring.blur)
    assert blurring.domain.reduce(blurring.new) == 16


def test_the_tape():
    assert example("autodiff", 1, n=4).v.grad[0].x == pytest.approx(1, abs=1e-3)


def test_gradients_of_sparse_fields():
    mass, momentum, loss, speed = ti.field(float), ti.field(float), ti.field(float, ()), ti.field(float, ())

    @ti.kernel
    def substep():
        mass[9, 9] = 2 * speed[None]
        loss[None] += mass[9, 9]

    example("autodiff", 2, mass=mass, momentum=momentum, loss=loss, steps=3, substep=substep)
    assert speed.grad[None] == 6


def test_forward_mode():
    x, y = (filled(float, 1, 3, needs_grad=True, needs_dual=True) for _ in range(2))
    loss = ti.field(float, (), needs_grad=True)

    @ti.kernel
    def run():
        y[0] = x[0] ** 2
        loss[None] += x[0] ** 3

    assert example("autodiff", 3, x=x, y=y, loss=loss, run=run, direction=[1.0]).product[0] == pytest.approx(18)


def test_a_kernel_as_a_torch_layer():
    torch = pytest.importorskip("torch")

    @ti.kernel
    def kernel(weights: Array, x: Array, out: Array):
        for i in out:
            out[i] = weights[i] * x[i]

    weights = torch.ones(2, requires_grad=True)
    example("autodiff", 4, kernel=kernel, weights=weights, x=torch.tensor([2.0, 3.0]))
    assert weights.grad.tolist() == [2, 3]


def test_tensors():
    assert example("tensors", 1).y.to_numpy().sum() == pytest.approx(1024, rel=1e-3)
    velocity = ti.Vector.field(2, float, 4)
    velocity.fill(1)
    assert example("tensors", 2, velocity=velocity, step=lambda: velocity.fill(9), smooth=len).energy.item() == 4


def test_learning():
    trained = example("learning", 1, batches=[(xp.randn((4, 784)), xp.arange(4))] * 2)
    assert trained.latest.item() > 0
    assert example("learning", 2).slopes.shape == (100, 2)
    saved = example("learning", 3, weights=trained.weights, optimiser=trained.optimiser).saved
    assert (saved["hidden"].to_numpy() == xp.load("model.safetensors")["hidden"].to_numpy()).all()


def test_simt():
    x, out = ti.field(float, (32, 16)), ti.field(float, (16, 32))
    x.from_numpy(np.arange(512, dtype=np.float32).reshape(32, 16))
    example("simt", 1).transpose(x, out)
    assert (out.to_numpy() == x.to_numpy().T).all()

    given = {"near_a": filled(ti.f16, (64, 16), 1), "near_b": filled(ti.f16, (16, 64), 2), "row": 0, "column": 0}
    inside = "@ti.kernel\ndef run():\n    for _block, _thread in ti.simt.launch(1, 32):\n        {}"
    example("simt", 2, inside=inside, c=(c := ti.field(float, (64, 64))), **given).run()
    assert (c.to_numpy() == 32).all()


TETRAHEDRON = "v 0 0 0\nv 4 0 0\nv 0 4 0\nv 0 0 4\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\n"


def test_meshes_and_staging():
    Path("bunny.obj").write_text(TETRAHEDRON, "utf-8")
    smoothing = example("meshes", 1)
    smoothing.smooth()
    assert (smoothing.mesh.verts.x.to_numpy() == 1).all()

    mesh = ti.Mesh.load("bunny.obj")
    mesh.verts.place({"x": ti.math.vec3, "force": ti.math.vec3})
    mesh.verts.x.from_numpy(mesh.get_position_as_numpy())
    mass, x, particles = ti.field(float, (8, 8)), ti.Vector.field(2, float, 1), ti.field(int)
    ti.root.pointer(ti.ij, 1).dynamic(ti.k, 8).place(particles)
    particles[0, 0, 0], x[0] = 0, [3, 3]
    staged = example("staging", 1, mesh=mesh, mass=mass, x=x, particles=particles)
    staged.scatter()
    staged.pull()
    assert mass.to_numpy().sum() == pytest.approx(1)
    assert list(mesh.verts.force.to_numpy()[0]) == [4, 4, 4]


def test_sparse_and_quantised_fields():
    sparse = example("sparse", 1)
    sparse.diffuse()
    assert sparse.change[100, 200, 300] == -2
    quantised = example("quantised", 1, n=32)
    quantised.age[0], quantised.alive[0, 5] = 64, 1
    assert (quantised.age[0], quantised.alive.to_numpy().sum()) == (-64, 1)


def test_libraries():
    assert list(example("libraries", 1, n=3).x) == pytest.approx([1.5, 2, 1.5])
    solved = example("libraries", 2, b=filled(float, 8, 1), x=ti.field(float, 8))
    assert (solved.converged, solved.x[3]) == (True, pytest.approx(0.5))


def test_pictures(monkeypatch):
    frames = itertools.count()
    monkeypatch.setattr(ti.GUI, "get_event", lambda *_: next(frames) == 2)
    assert example("pictures", 1).radius.value == 5
    assert next(frames) == 3


def test_remarks(capsys):
    example("tools", 1)
    assert re.search(r"3: parallel loop, \d+ lanes wide\n.*4: gather", capsys.readouterr().out)


def test_choosing_a_vulkan_device(vulkan):
    has_one = any("radeon" in gpu.name.lower() for gpu in _native.vulkan_devices())
    with contextlib.nullcontext() if has_one else pytest.raises(ti.RaddleRuntimeError, match="radeon"):
        example("vulkan", 1)


def test_deploying():
    @ti.kernel
    def saxpy(a: float, x: Array, y: Array):
        for i in y:
            y[i] += a * x[i]

    x, y = np.ones(3, np.float32), np.ones(3, np.float32)
    example("deploying", 1, saxpy=saxpy, x=x, y=y)
    example("deploying", 2, x=x, y=y)
    assert list(y) == [3, 3, 3]

    include, body = blocks("deploying", "c")[0].split("\n", 1)
    given = "const int64_t n = 1; float a = 2, x[] = {3}, y[] = {1};"
    Path("main.c").write_text(
        f"#include <stdio.h>\n{include}\nint main(void) {{ {given} {body} return y[0]; }}", "utf-8"
    )
    maps = Path("/proc/self/maps").read_text("utf-8").split()
    folder = next(Path(word).parent for word in maps if word.endswith("/libraddle.so"))
    flags = [f"-I{ROOT / 'include'}", f"-L{folder}", f"-Wl,-rpath,{folder}"]
    subprocess.run(["cc", "main.c", *flags, "-lraddle_runtime"], check=True)
    assert subprocess.run(["./a.out"], check=False).returncode == 7
