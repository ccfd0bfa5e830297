"""Copies to and from PyTorch, which is too large to be a dependency of the tests."""

import numpy as np
import pytest

import raddle as ti


def test_a_round_trip(arch):
    torch = pytest.importorskip("torch")
    source = torch.arange(6.0, dtype=torch.float64, requires_grad=True).reshape(2, 3).T
    for x in ti.Vector.field(2, ti.f32, 3), ti.Vector.ndarray(2, ti.f32, 3):
        x.from_torch(source)
        copy = x.to_torch(device="cpu")
        x.fill(0)
        assert (copy.dtype, copy.tolist()) == (torch.float32, [[0, 3], [1, 4], [2, 5]])


def test_from_torch_takes_only_tensors(cpu):
    with pytest.raises(ti.RaddleArgumentError, match="expected a PyTorch tensor, but got ndarray"):
        ti.field(int, 2).from_torch(np.zeros(2))
