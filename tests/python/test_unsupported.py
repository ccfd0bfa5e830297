"""Names that Taichi has and Raddle lacks, or has only so that programs run."""

import re
from operator import attrgetter
from pathlib import Path

import pytest

import raddle as ti

MANUAL = (Path(__file__).parents[2] / "docs/from-taichi.md").read_text(encoding="utf-8")
MISSING = " ".join(re.findall(r"`(.*?)`", MANUAL.partition("| missing names |")[2])).split()


def test_a_missing_name_says_that_it_is_not_supported(cpu):
    assert {"ui", "types.texture", ".to_paddle"} <= set(MISSING)
    for name in MISSING:
        owners = [ti.field(int, 1), ti.ndarray(int, 1), ti.root] if name.startswith(".") else [ti]
        for owner in owners:
            with pytest.raises(ti.RaddleUnsupportedError, match=rf"no '{name.lstrip('.')}': .* not supported"):
                attrgetter(name.lstrip("."))(owner)


def test_it_is_located_in_a_kernel(cpu):
    @ti.kernel
    def wait():
        ti.Texture()

    with pytest.raises(ti.RaddleError, match=r"(?s)not supported.*ti\.Texture"):
        wait()


def test_a_program_can_ask_for_it_or_use_the_name_itself(cpu):
    assert not hasattr(ti, "ui")
    with pytest.raises(ti.RaddleUnsupportedError, match="cfg has the options"):
        ti.lang
    with pytest.raises(AttributeError, match=r"module 'raddle\.types' has no attribute 'ui'"):
        ti.types.ui
    heat, cells = ti.field(int, 1), ti.Struct.field({"to_paddle": int}, shape=1)
    heat.to_paddle = cells.to_paddle
    assert heat.to_paddle.shape == (1,)


def test_names_kept_for_older_programs():
    assert ti.experimental.real_func is ti.real_func
    assert (ti.extension.sparse.value, ti.extension.data64.name) == (0, "data64")
    assert not ti._lib.core.with_metal()
