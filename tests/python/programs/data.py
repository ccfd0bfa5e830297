"""Layouts and arguments whose results Raddle and Taichi must share: data.py MODULE ARCH OUTPUT."""

import copy
import importlib
import sys

import numpy as np

ti = importlib.import_module(sys.argv[1])
ti.init(arch=getattr(ti, sys.argv[2]), enable_fallback=False, offline_cache=False)
vec2 = ti.math.vec2


@ti.kernel
def number(x: ti.template()):
    for i, j in x:
        for k in ti.static(range(x.ndim * x.n)):
            x[i, j][k] += 100 * i + 10 * j + k


def placed(place):
    x = ti.Vector.field(2, int)
    place(x)
    return x


def apart(x):
    for k in range(2):
        ti.root.dense(ti.ij, (4, 6)).place(x.get_scalar_field(k), offset=(4, -6))


def in_blocks(x):
    block = ti.root.dense(ti.ij, 2)
    for k in (1, 0):
        block.dense(ti.axes(1, 0), (3, 2)).place([x.get_scalar_field(k)])


FIELDS = {
    "soa": ti.Vector.field(2, int, (4, 6), order="ji", offset=(-1, 2), layout=ti.Layout.SOA),
    "column": ti.Matrix.field(2, 1, int, (4, 6), ndim=1),
    "listed": ti.Vector.field(2, [ti.i32, ti.i32], (4, 6)),
    "nested": placed(lambda x: ti.root.dense(ti.j, 3).dense(ti.ij, 2).dense(ti.i, 2).place(x)),
    "apart": placed(apart),
    "in_blocks": placed(in_blocks),
}
results = {}
for name, field in FIELDS.items():
    field.fill((1, 2))
    number(field)
    results[name] = field.to_numpy(True)

Tag = ti.types.struct(id=int, weight=float)
Inner = ti.types.argpack(at=vec2, tag=Tag)
Outer = ti.types.argpack(inner=Inner, out=ti.types.ndarray(vec2, 1))


@ti.kernel
def unpack(pack: Outer):
    for i in pack.out:
        pack.out[i] = pack.inner.at * pack.inner.tag.weight + pack.inner.tag.id * i


@ti.kernel
def describe(a: ti.types.ndarray(element_dim=1)):
    for i in a:
        a[i][0] += ti.cast(2.5, ti.i32) * a.element_shape()[0] + a.shape[0]


out = ti.VectorNdarray(2, ti.f32, (3,))
unpack(Outer(Inner(vec2(1, 2), Tag(3, 0.5)), out=out))
twin = copy.deepcopy(out)
describe(out)
np.savez(sys.argv[3], **results, unpacked=twin.to_numpy(), described=out.to_numpy())
