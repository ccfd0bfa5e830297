"""Vectors and matrices whose components lie apart."""

import weakref

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


@ti.kernel
def rotate(x: ti.template()):
    for i in x:
        x[i] = x[i].yzx
        x[i][i % 3] += 100


def check(x):
    cells = np.arange(24).reshape(8, 3)
    x.from_numpy(cells)
    rotate(x)
    assert np.array_equal(x.to_numpy(), np.roll(cells, -1, 1) + 100 * np.eye(3)[np.arange(8) % 3])
    assert x.get_scalar_field(1)[1] == x[1].y == 105


def test_soa_keeps_each_component_contiguous(arch):
    x, m = ti.Vector.field(3, int, 8, layout=ti.Layout.SOA), ti.Matrix.field(2, 3, int, 8, layout=ti.Layout.SOA)
    check(x)
    m[5] = [[1, 2, 3], [4, 5, 6]]
    assert m.to_numpy().sum(0).tolist() == [[1, 2, 3], [4, 5, 6]]
    if arch not in ti.gpu:
        assert np.from_dlpack(x).strides[0] == np.from_dlpack(m).strides[0] == 4
    is_alive = weakref.ref(x)
    del x
    assert is_alive() is None


@pytest.mark.parametrize("style", ["apart", "together", "blocks", "builder"])
def test_components_are_placed_one_by_one(style):
    x, v = ti.Vector.field(3, int), ti.Vector.field(3, int)
    root = ti.FieldsBuilder() if style == "builder" else ti.root
    shared = root.dense(ti.i, 8 if style == "together" else 2)
    for k in range(3):
        level = shared if style == "together" else shared.dense(ti.i, 4) if style == "blocks" else root.dense(ti.i, 8)
        level.place(x.get_scalar_field(k), v.get_scalar_field(k))
    last = v.get_scalar_field(2)
    last.fill(7)
    check(x)
    assert (v.shape, v.to_numpy().tolist()) == ((8,), [[0, 0, 7]] * 8)


def test_a_component_overlaps_its_field():
    x = ti.Vector.field(2, int, 1, layout=ti.Layout.SOA)

    @ti.kernel
    def run(whole: ti.template(), part: ti.template()) -> int:
        whole[0] = [1, 2]
        part[0] = 3
        return whole[0].y

    assert (run(x, x.get_scalar_field(0)), run(x, x.get_scalar_field(1))) == (2, 3)


def test_uneven_components_get_an_even_layout():
    x, other = ti.Vector.field(3, int), ti.field(int)
    ti.root.dense(ti.i, 8).place(x.get_scalar_field(0), other)
    ti.root.dense(ti.i, 8).place(x.get_scalar_field(1), x.get_scalar_field(2))
    with pytest.warns(ti.RaddleWarning, match="evenly spaced"):
        other.fill(1)
    check(x)
    assert other.to_numpy().tolist() == [1] * 8


def test_mistakes():
    x = ti.Vector.field(2, int)
    ti.root.dense(ti.i, 2).place(x.get_scalar_field(0))
    with pytest.raises(ti.RaddleRuntimeError, match=r"component 1 of a .* is not placed"):
        x.fill(0)
    ti.root.dense(ti.i, 3).place(x.get_scalar_field(1))
    with pytest.raises(ti.RaddleRuntimeError, match="same shape and offset"):
        x.fill(0)
    with pytest.raises(ti.RaddleArgumentError, match="must have one type"):
        ti.Vector.field(2, [int, float], 1)
    for options in {"offset": 1}, {"shape": (2, 3), "offset": 1}, {"shape": (2, 3), "order": "ii"}:
        with pytest.raises(ti.TaichiSyntaxError):
            ti.field(int, **options)
