"""`init` and its options."""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import raddle as ti


def test_a_missing_arch_falls_back_with_a_warning():
    with pytest.warns(RuntimeWarning, match="no metal device is available; falling back to the CPU") as caught:
        ti.init(arch=ti.metal)
    assert (ti.cfg.arch, caught[0].filename) == (ti.cpu, __file__)
    with pytest.raises(ti.RaddleRuntimeError, match="no metal or dx11 device"):
        ti.init(arch=[ti.metal, ti.dx11], enable_fallback=False)


def test_a_list_of_archs_is_a_preference():
    ti.init(arch=[ti.metal, ti.interpreter, ti.cpu], device_memory_GB=2, flatten_if=True, debug=False)
    assert ti.cfg.arch == ti.interpreter


def test_the_environment_overrides_the_arch(monkeypatch):
    for name, chosen in ("x64", ti.cpu), ("interpreter", ti.interpreter), ("", ti.interpreter):
        monkeypatch.setenv("TI_ARCH", name)
        ti.init(ti.metal if name else ti.interpreter, enable_fallback=False)
        assert ti.cfg.arch == chosen
    monkeypatch.setenv("TI_ARCH", "abacus")
    with pytest.raises(ti.RaddleArgumentError, match="TI_ARCH must name an arch such as x64 or cuda, but is 'abacus'"):
        ti.init()


@pytest.mark.parametrize(("setting", "option", "is_on"), [("0", None, False), ("0", True, True), ("1", None, True)])
def test_the_environment_gives_the_default_for_the_cache(monkeypatch, tmp_path, setting, option, is_on):
    monkeypatch.setenv("TI_OFFLINE_CACHE", setting)
    ti.init(offline_cache=option, offline_cache_file_path=tmp_path)

    @ti.kernel
    def double(x: int) -> int:
        return 2 * x

    assert double(4) == 8
    ti.reset()
    assert any(path.is_file() for path in tmp_path.rglob("*")) == is_on


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_call_depth": -1}, "cannot be negative"),
        ({"colour": 1}, "no option 'colour'"),
        ({"default_fp": ti.i32}, "default_fp must be"),
        ({"without": ["wings"]}, "there is no feature 'wings'; there are int8, int16"),
        ({"without": "int8"}, "without must be a list of features' names"),
        ({"arch": 3}, "expected an arch"),
        ({"log_level": "loud"}, "the logging level must be one of trace, debug"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ti.RaddleArgumentError, match=message):
        ti.init(**options)


def draw(arch, seed):
    ti.init(arch, random_seed=seed)
    out = ti.Vector.field(4, ti.f64, 4000)

    @ti.kernel
    def sample():
        for i in out:
            out[i] = [ti.random(), ti.random(ti.f64), ti.random(ti.u32) / 2.0**32, ti.randn()]

    sample()
    first = out.to_numpy()
    sample()
    return np.hstack([first, out.to_numpy()])


def test_random_numbers_are_seeded_and_independent(arch):
    values = draw(arch, 0)
    uniform, normal = values[:, :3], values[:, 3]
    assert uniform.min() >= 0
    assert uniform.max() < 1
    np.testing.assert_allclose([uniform.mean(0), uniform.std(0)], [[0.5] * 3, [12**-0.5] * 3], atol=0.02)
    np.testing.assert_allclose([normal.mean(), normal.std()], [0, 1], atol=0.06)
    np.testing.assert_allclose(np.corrcoef(values.T), np.eye(8), atol=0.07)
    np.testing.assert_array_equal(draw(arch, 0), values)
    assert (draw(arch, 1) != values).mean() > 0.99


def test_importing_is_light_and_init_is_optional():
    program = "import sys, raddle; print(raddle.field(int, 2).shape, bool({'PIL', 'pygame'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "(2,) False\n"


def test_a_logging_level_above_warn_hides_warnings():
    def count_warnings():
        x = ti.field(int, ())

        @ti.kernel
        def truncate(value: float):
            x[None] = value

        truncate(1.5)
        return len(caught)

    with warnings.catch_warnings(record=True) as caught:
        ti.init(log_level=ti.ERROR)
        assert (count_warnings(), ti.is_logging_effective(ti.WARN), ti.is_logging_effective(ti.ERROR)) == (
            0,
            False,
            True,
        )
        ti.set_logging_level(ti.INFO)
        assert (count_warnings(), ti.is_logging_effective(ti.WARN), ti.is_logging_effective(ti.DEBUG)) == (
            1,
            True,
            False,
        )


def test_cfg_has_the_most_threads_that_a_loop_may_use():
    ti.init(ti.cpu, cpu_max_num_threads=3)
    assert ti.cfg.cpu_max_num_threads == 3
    ti.init(ti.cpu)
    assert 1 <= ti.cfg.cpu_max_num_threads <= os.cpu_count()
