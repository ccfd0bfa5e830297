"""Taichi as the oracle. It runs in processes of its own."""

import functools
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.skipif(importlib.util.find_spec("taichi") is None, reason="Taichi is not installed")

ROOT = Path(__file__).parents[2]
#: What Taichi exposes only because its own code is in it, or uses it.
IMPLEMENTATION = re.compile(
    r"""lang | types\.(annotations|utils|\w+_types?) | tools\.(diagnose|image|np2ply|video|vtk)
    | linalg\.(matrixfree_cg|sparse_\w+|sqrt|ti|Taichi\w+) | profiler\.(kernel_metrics|(kernel|memory|scoped)_profiler)
    | simt\.\w+\.(impl|arch_uses_spv|make_expr_group|taichi_scope)
    | GUI\.(canvas|core) | FieldsBuilder\.(empty|finalized|root) | tools\.PLYWriter\.(print_header|sanity_check)
    | \w+\.(ptr|arr|vars|host_accessors?|is_host_access|methods|struct_methods)""",
    re.VERBOSE,
)


def python(script, *arguments):
    environment = os.environ | {"TI_SKIP_VERSION_CHECK": "ON"}  # Taichi otherwise contacts its makers.
    done = subprocess.run([sys.executable, ROOT / script, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    @functools.cache
    def run(program, module, arch, *arguments):
        output = tmp_path_factory.mktemp(module) / "results.npz"
        python(f"tests/python/programs/{program}.py", module, arch.name, output, *arguments)
        with np.load(output) as arrays:
            return dict(arrays)

    return run


@pytest.mark.parametrize("program", ["language", "data"])
def test_small_kernels(program, arch, results):
    ours, theirs = results(program, "raddle", arch), results(program, "taichi", ti.cpu)
    assert theirs
    for name, expected in theirs.items():
        assert expected.any()
        np.testing.assert_allclose(ours[name], expected, rtol=2e-4, atol=2e-5, err_msg=name)


def sweep(name):
    return pytest.param(name, marks=pytest.mark.sweep)


@pytest.mark.parametrize(
    "name",
    ["mpm99", "fractal", "nbody", "stable_fluid", "pbf2d", "waterwave", "game_of_life", "physarum", sweep("mpm3d")],
)
@pytest.mark.heavy
def test_an_example_agrees_cell_by_cell_from_the_same_state(name, compiled_arch, results):
    ours = results("stepped_example", "raddle", compiled_arch, name)
    for key, expected in results("stepped_example", "taichi", ti.cpu, name).items():
        assert expected.any()
        close = np.isclose(ours[key], expected, rtol=1e-3, atol=5e-3 * np.abs(expected).mean())
        # On the edge of a fractal, rounding decides when a point escapes.
        assert close.mean() >= (0.995 if name == "fractal" else 1), key


@pytest.mark.heavy
def test_examples_are_compared_or_skipped_with_a_reason(compiled_arch, tmp_path):
    only = "--only=mpm88,algorithm/laplace,comet,fractal3d_ggui,circle_packing_image"
    report = python("tools/check_examples.py", "--arch", compiled_arch.name, only, "--results", tmp_path, "--jobs=2")
    taichi_lacks_comet = compiled_arch == ti.vulkan and "Bitmasked SNode is not supported" in report
    assert f"{3 - taichi_lacks_comet} ran, {2 + taichi_lacks_comet} skipped; all agree" in report
    assert all(reason in report for reason in ("GGUI is not", "it imports cairo, cv2"))


@pytest.mark.sweep
def test_every_example_runs_unmodified(compiled_arch):
    assert "all agree" in python("tools/check_examples.py", "--arch", compiled_arch.name)


@pytest.mark.parametrize("options", ["--only dot,histogram,launch", sweep("")])
def test_the_benchmarks_agree(options, compiled_arch):
    arguments = ["--arch", compiled_arch.name, "--size=small", "--seconds=0", *options.split()]
    # Taichi's Vulkan cannot launch `triad` on lavapipe.
    peer = "taichi:cpu" if compiled_arch == ti.vulkan else "taichi"
    assert f"raddle over {peer}" in python("benchmarks/compare.py", f"--modules=raddle,{peer}", *arguments)


def test_every_public_name_exists_or_is_documented_as_missing():
    theirs = set(python("tests/python/programs/public_names.py", "taichi").splitlines()[-1].split())
    ours = set(python("tests/python/programs/public_names.py", "raddle").split())
    manual = (ROOT / "docs/from-taichi.md").read_text(encoding="utf-8")
    listed = set(" ".join(re.findall(r"`(.*?)`", manual.partition("| missing names |")[2])).split())
    assert {"kernel", "types.vector", "math.vec3", "GUI.show", "SNode.dense", "linalg.SparseSolver.solve"} <= theirs

    def covers(entry, name):
        """An entry stands for all that is inside it, and one that starts with a dot for that member of any class."""
        return name.endswith(entry) if entry.startswith(".") else f"{name}.".startswith(f"{entry}.")

    missing = {name for name in theirs - ours if not IMPLEMENTATION.fullmatch(name)}
    assert {name for name in missing if not any(covers(entry, name) for entry in listed)} == set()
    assert {entry for entry in listed if not any(covers(entry, name) for name in missing)} == set()
