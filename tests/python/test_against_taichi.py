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
#: Modules that Taichi exposes only because its own code is in them.
IMPLEMENTATION = {
    "lang",
    *("types.annotations", "types.compound_types", "types.ndarray_type", "types.primitive_types", "types.texture_type"),
    *("types.utils", "tools.diagnose", "tools.image", "tools.np2ply", "tools.video", "tools.vtk"),
}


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


def test_small_kernels(arch, results):
    ours, theirs = results("language", "raddle", arch), results("language", "taichi", ti.cpu)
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
def test_an_example_agrees_cell_by_cell_from_the_same_state(name, compiled_arch, results):
    ours = results("stepped_example", "raddle", compiled_arch, name)
    for key, expected in results("stepped_example", "taichi", ti.cpu, name).items():
        assert expected.any()
        close = np.isclose(ours[key], expected, rtol=1e-3, atol=5e-3 * np.abs(expected).mean())
        # On the edge of a fractal, rounding decides when a point escapes.
        assert close.mean() >= (0.995 if name == "fractal" else 1), key


@pytest.mark.parametrize("options", ["--only mpm88,game_of_life", sweep("")])
def test_the_examples_run_unmodified(options, compiled_arch):
    assert "all agree" in python("tools/check_examples.py", "--arch", compiled_arch.name, "--jobs=2", *options.split())


@pytest.mark.parametrize("options", ["--only dot,histogram,launch", sweep("")])
def test_the_benchmarks_agree(options, compiled_arch):
    arguments = ["--arch", compiled_arch.name, "--size=small", "--seconds=0", *options.split()]
    assert "raddle over taichi" in python("benchmarks/compare.py", *arguments)


def test_every_public_name_exists_or_is_documented_as_missing():
    theirs = set(python("tests/python/programs/public_names.py", "taichi").splitlines()[-1].split())
    ours = set(python("tests/python/programs/public_names.py", "raddle").split())
    manual = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    listed = set(" ".join(re.findall(r"`(.*?)`", manual.partition("| missing names |")[2])).split())
    assert {"kernel", "types.vector", "math.vec3", "tools.imread", "GUI.show"} <= theirs
    assert theirs - ours - listed - IMPLEMENTATION == set()
    assert listed - theirs == set()
