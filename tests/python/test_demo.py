import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image


@pytest.mark.heavy
def test_the_demo_writes_an_animation_in_which_the_water_falls(compiled_arch, tmp_path):
    script, output = Path(__file__).parents[2] / "examples/python/mpm.py", tmp_path / "mpm.gif"
    arguments = ["--arch", compiled_arch.name, "--frames=20", "--output", output]
    assert "steps a second" in subprocess.check_output([sys.executable, script, *arguments], text=True)
    with Image.open(output) as animation:
        heights = []
        for frame in 0, animation.n_frames - 1:
            animation.seek(frame)
            red, _, blue = np.asarray(animation.convert("RGB"), int).transpose(2, 0, 1)
            heights.append(animation.height - np.nonzero(blue > red + 100)[0].mean())
    assert heights[1] < heights[0] - 20


@pytest.mark.heavy
def test_the_tiled_matrix_product_is_right(compiled_arch):
    script = Path(__file__).parents[2] / "examples/python/matmul.py"
    output = subprocess.check_output([sys.executable, script, "--arch", compiled_arch.name, "--size=512"], text=True)
    assert float(output.split()[-1]) < 1e-3


@pytest.mark.heavy
def test_the_sparse_demo_writes_an_animation_in_which_the_drops_approach(compiled_arch, tmp_path):
    script, output = Path(__file__).parents[2] / "examples/python/sparse_mpm.py", tmp_path / "drops.gif"
    arguments = ["--arch", compiled_arch.name, "--frames=11", "--output", output]
    assert "blocks are active" in subprocess.check_output([sys.executable, script, *arguments], text=True)
    with Image.open(output) as animation:
        centres = []
        for frame in 0, 10:
            animation.seek(frame)
            centres.append(np.nonzero(np.asarray(animation.convert("RGB"))[..., 0] > 200)[1].mean())
    # At 3 units a second, for 300 steps, with 256 pixels in a unit.
    assert centres[0] - centres[1] == pytest.approx(3 * 300 * 2e-4 * 256, abs=1)


def test_the_jelly_falls_squashes_and_recovers(cpu, tmp_path):
    script, output = Path(__file__).parents[2] / "examples/python/jelly.py", tmp_path / "jelly.png"
    lines = subprocess.check_output([sys.executable, script, "--output", output], text=True)
    at_rest, falling, *bouncing, risen = (float(line.split()[-1]) for line in lines.splitlines()[:-1])
    assert falling == pytest.approx(at_rest, abs=1e-3)
    assert 0.3 * at_rest < min(bouncing) < 0.7 * at_rest < risen < 1.5 * at_rest
    assert output.stat().st_size > 0


def test_the_soft_body_learns_to_crawl(cpu, tmp_path):
    script, output = Path(__file__).parents[2] / "examples/python/soft_body.py", tmp_path / "loss.png"
    lines = subprocess.check_output([sys.executable, script, "--lessons=10", "--output", output], text=True)
    losses = [float(line.split()[-1]) for line in lines.splitlines()[:-1]]
    assert losses[-1] < losses[0] - 0.05
    assert output.stat().st_size > 0


@pytest.mark.heavy
def test_life_is_the_same_on_bits_and_on_bytes(compiled_arch):
    script = Path(__file__).parents[2] / "examples/python/life.py"
    output = subprocess.check_output([sys.executable, script, "--arch", compiled_arch.name, "--side=96"], text=True)
    assert output.startswith("96x96")


@pytest.mark.heavy
def test_the_classifier_learns_the_digits(compiled_arch, tmp_path):
    script, output = Path(__file__).parents[2] / "examples/python/digits.py", tmp_path / "digits.safetensors"
    report = subprocess.check_output(
        [sys.executable, script, "--arch", compiled_arch.name, "--output", output], text=True
    )
    assert float(report.split()[-1].rstrip("%")) >= 97
    assert safetensors.numpy.load_file(output)["classes"].shape == (10, 64)
