"""Saves two kernels for heat.c, which runs them with no Python and no compiler."""

import sys

import numpy as np

import raddle as ti

Plate = ti.types.ndarray(ti.f32, ndim=2)


@ti.kernel
def diffuse(after: Plate, before: Plate, rate: ti.f32) -> None:
    rows, columns = before.shape
    for i, j in before:
        around = before[ti.max(i - 1, 0), j] + before[ti.min(i + 1, rows - 1), j]
        around += before[i, ti.max(j - 1, 0)] + before[i, ti.min(j + 1, columns - 1)]
        after[i, j] = before[i, j] + rate * (around - 4 * before[i, j])


@ti.kernel
def total(plate: Plate) -> ti.f32:
    heat = 0.0
    for i, j in plate:
        heat += plate[i, j]
    return heat


example = np.zeros((2, 2), np.float32)
builder = ti.deploy.ModuleBuilder(["x86-64-v2", "x86-64-v3", "x86-64-v4", "sm_70"])
builder.add(diffuse, example, example, 0.0)
builder.add(total, example)
builder.save(sys.argv[1] if len(sys.argv) > 1 else "heat.raddle")
