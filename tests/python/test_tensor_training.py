"""Optimisers, and files of tensors."""

import json
import os

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from tensors import check, numbers

import raddle as ti
import raddle.tensor as xp


def quartic(x):
    return xp.sum(x**4) / 4


def descend(x, rate, momentum=0, weight_decay=0, nesterov=False):
    velocity = 0
    for step in range(1, 5):
        slope = x**3 + weight_decay * x
        velocity = momentum * velocity + slope
        x = x - rate / step * (slope + momentum * velocity if nesterov else velocity)
    return x


def adam(x, rate, weight_decay=0, decoupled=False):
    mean = power = 0
    for step in range(1, 5):
        slope = x**3 + (0 if decoupled else weight_decay * x)
        mean, power = 0.9 * mean + 0.1 * slope, 0.999 * power + 0.001 * slope**2
        direction = mean / (1 - 0.9**step) / (np.sqrt(power / (1 - 0.999**step)) + 1e-8)
        x = x - rate / step * (direction + (weight_decay * x if decoupled else 0))
    return x


@pytest.mark.parametrize(
    ("kind", "reference", "options"),
    [
        (xp.SGD, descend, {}),
        (xp.SGD, descend, {"momentum": 0.9, "weight_decay": 0.1}),
        (xp.SGD, descend, {"momentum": 0.9, "nesterov": True}),
        (xp.Adam, adam, {"weight_decay": 0.1}),
        (xp.Adam, adam, {"weight_decay": 0.1, "decoupled": True}),
    ],
)
def test_steps_follow_their_formulae(arch, kind, reference, options):
    start = np.float32([1, -0.5, 0.25])
    x = xp.asarray(start)
    optimiser = kind(x, **options)
    for step in range(1, 5):
        optimiser.lr = 0.1 / step
        optimiser.step(xp.grad(quartic)(x))
    check(x, reference(start, 0.1, **options), 1e-5)


def test_a_loop_reuses_its_schedule_and_its_memory(arch):
    inputs, labels = xp.asarray(numbers((48, 6))), xp.asarray(np.arange(48) % 3)
    layers = [(xp.randn((8, 6)) * 0.3, xp.zeros(8)), (xp.randn((3, 8)) * 0.3, xp.zeros(3))]
    optimiser, losses = xp.Adam(layers), []

    def loss(layers, rows):
        hidden = xp.dropout(xp.relu(xp.linear(inputs[rows], *layers[0])), 0.1)
        return xp.cross_entropy(xp.linear(hidden, *layers[1]), labels[rows])

    for step in range(30):
        if step == 6:
            before = xp.statistics()
        optimiser.lr = 0.05 * 0.99**step
        losses.append(optimiser.minimise(loss, slice(step % 3 * 16, step % 3 * 16 + 16)).item())
    after = xp.statistics()
    assert (after.schedules, after.allocations) == (before.schedules, before.allocations)
    assert after.launches - before.launches <= 24 * 11
    assert sum(losses[-3:]) < 0.6 * sum(losses[:3])


def test_a_loop_with_its_own_update_reuses_its_schedule(cpu):
    x = xp.asarray(numbers((64, 8)) / 3)
    y, weights = xp.sum(x, axis=1, keepdims=True), [xp.randn((1, 8)), xp.zeros(1)]
    for step in range(30):
        if step == 5:
            before = xp.statistics().schedules
        loss, gradients = xp.value_and_grad(lambda weights: xp.mse_loss(xp.linear(x, *weights), y))(weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight -= 0.2 * gradient
        latest = loss.item()
    assert xp.statistics().schedules == before
    assert latest < 1e-3


def test_parameters_may_be_fields_views_and_halves(arch):
    field, whole, half = ti.field(ti.f32, 2), xp.ones(4), xp.ones(2, dtype=xp.float16)
    field.fill(1)
    optimiser = xp.SGD([xp.asarray(field), whole[:1], whole[2:], half], 0.25, momentum=0.5)
    assert optimiser.minimise(lambda parts: sum(xp.sum(x * x) for x in parts)).item() == 7
    assert (field.to_numpy().tolist(), whole.tolist(), half.tolist()) == ([0.5, 0.5], [0.5, 1, 0.5, 0.5], [0.5, 0.5])


def test_training_resumes_from_a_file(cpu, tmp_path):
    x = xp.asarray([1.0, -2.0])
    optimiser = xp.Adam(x, 0.1)
    optimiser.minimise(quartic)
    xp.save(tmp_path / "state", {"x": x} | optimiser.state())
    optimiser.minimise(quartic)
    saved = xp.load(tmp_path / "state")
    resumed = xp.Adam(saved["x"], 0.1)
    resumed.restore(saved)
    resumed.minimise(quartic)
    assert (saved["x"].tolist(), resumed.steps) == (x.tolist(), 2)


def test_the_order_of_a_dict_does_not_matter_to_the_state(cpu, tmp_path):
    def loss(named):
        return xp.sum(100 * named["weight"] - named["bias"] + named["scale"] ** 2)

    first = {"weight": xp.zeros(1), "bias": xp.zeros(1), "scale": xp.ones(1)}
    optimiser = xp.Adam(first, 0.1)
    optimiser.step(xp.grad(loss)(first))
    xp.save(tmp_path / "weights", first)
    loaded = xp.load(tmp_path / "weights")
    assert list(loaded) != list(first)
    resumed = xp.Adam(loaded, 0.1)
    resumed.restore(optimiser.state())
    resumed.minimise(loss)
    optimiser.minimise(lambda named: loss(dict(zip(first, named.values(), strict=True))))
    for named in first, loaded:
        assert [named[name].item() for name in first] == pytest.approx([-0.2, 0.2, 0.8], abs=1e-3)


def test_parameters_may_be_parts_of_one_tensor_unless_they_overlap(cpu):
    x = xp.ones((2, 3))
    for parts in [x[:, :2], x[:, 1:]], [x[0], x.T[2]], [x[0, ::2], x[1], x[0, 2]], [x[1], x]:
        with pytest.raises(ti.RaddleArgumentError, match="among the parameters twice"):
            xp.SGD(parts, 0.5)
    xp.SGD([x[:, ::2], x[:, 1]], 0.5).step([xp.ones((2, 2)), xp.ones(2) * 4])
    assert x.tolist() == [[0.5, -1, 0.5]] * 2


def test_parameters_may_be_parts_of_one_field_unless_they_overlap(cpu):
    x = ti.Vector.field(2, float, 3)
    for parts in [xp.asarray(x), xp.asarray(x)], [xp.asarray(x)[1], xp.asarray(x.get_scalar_field(1))]:
        with pytest.raises(ti.RaddleArgumentError, match="among the parameters twice"):
            xp.SGD(parts, 0.5)
    xp.SGD([xp.asarray(x)[:, 0], xp.asarray(x.get_scalar_field(1))], 0.5).step([xp.ones(3), xp.ones(3) * 4])
    assert x.to_numpy().tolist() == [[-0.5, -2]] * 3


def test_mistakes_change_nothing(cpu):
    a, b = xp.ones(2), xp.ones(3)
    optimiser = xp.SGD({"a": a, "b": b}, 0.5)
    for mistake, message in [
        (lambda: optimiser.step({"a": a, "b": a}), r"shape \(2,\) does not match a parameter of shape \(3,\)"),
        (lambda: optimiser.step([a, b]), "nested as the parameters are"),
        (lambda: optimiser.step({"a": [a, b], "b": b}), "nested as the parameters are"),
        (lambda: optimiser.restore(xp.Adam([a, b]).state()), "more moments"),
        (lambda: xp.Adam(a).restore(xp.Adam(b).state()), "state needs 'optimiser.moment.0'"),
        (lambda: setattr(optimiser, "lr", np.nan), "learning rate must be"),
        (lambda: xp.Adam(a, betas=(0.9, 1)), "beta2 must be"),
        (lambda: xp.SGD([a, b, a]), "twice"),
        (lambda: xp.SGD([]), "needs a parameter"),
    ]:
        with pytest.raises(ti.RaddleArgumentError, match=message):
            mistake()
    optimiser.step({"b": b * 2, "a": a})
    assert (a.tolist(), b.tolist(), optimiser.steps) == ([0.5, 0.5], [0, 0, 0], 1)


def test_files_agree_with_the_safetensors_package(arch, tmp_path):
    arrays = {f'"{code}" é\n': abs(numbers((2, 3))).astype(code) for code in "?bhiqBHIQefdF"}
    arrays |= {"empty": np.zeros((0, 2), np.float32), "": np.array(3, np.int8)}
    ours, theirs, metadata = tmp_path / "ours", tmp_path / "theirs", {"note": 'a "b"'}
    xp.save(ours, {name: xp.asarray(array) for name, array in arrays.items()}, metadata)
    safetensors.numpy.save_file(arrays, theirs, metadata)
    for loaded in (safetensors.numpy.load_file(ours), xp.load(theirs)):
        assert loaded.keys() == arrays.keys()
        for name, array in arrays.items():
            check(loaded[name], array)
    assert xp.load_metadata(theirs) == safetensors.safe_open(ours, "numpy").metadata() == metadata


def test_pending_views_and_bfloat16_are_saved(cpu, tmp_path):
    xp.save(tmp_path / "file", {"x": (xp.asarray([[1, 2], [3, 4]], dtype=xp.bfloat16) * 2).T})
    x = xp.load(tmp_path / "file")["x"]
    assert (x.dtype, x.tolist()) == (xp.bfloat16, [[2, 6], [4, 8]])


def file_of(data=bytes(8), **changes):
    header = json.dumps({"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | changes}).encode()
    return len(header).to_bytes(8, "little") + header + data


def test_damaged_files_are_refused(cpu, tmp_path):
    path, whole = tmp_path / "file", file_of()
    for contents, message in [
        *((whole[:length], "cut short") for length in range(len(whole))),
        (whole + b"x", "1 bytes after"),
        (b"this is only text", "not a safetensors file"),
        (whole.replace(b"{", b"["), "header is damaged"),
        (whole.replace(b"dtype", b"dtypo"), "header is damaged"),
        (file_of(shape=[-2]), "header is damaged"),
        (file_of(shape=[2.0]), "header is damaged"),
        (file_of(shape=[3]), "do not match its shape"),
        (file_of(shape=[2**62, 2**62]), "more than 2\\^52"),
        (file_of(shape=[2**40], data_offsets=[0, 2**42]), "cut short"),
        (file_of(shape=[1], data_offsets=[4, 8]), "follows a gap"),
        (file_of(dtype="F8_E4M3"), "which Raddle lacks"),
        (file_of(b"\2" * 8, dtype="BOOL", shape=[8]), "neither 0 nor 1"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ti.RaddleArgumentError, match=f"cannot load '.*file': .*{message}"):
            xp.load(path)
    with pytest.raises(ti.RaddleArgumentError, match="No such file"):
        xp.load(tmp_path / "missing")


def test_a_failed_save_leaves_the_old_file(cpu, tmp_path):
    path, x = tmp_path / "file", xp.ones(2)
    xp.save(path, {"x": x})
    with pytest.raises(IndexError):
        xp.save(path, {"x": x[xp.asarray([5])]})
    with pytest.raises(ti.RaddleTypeError, match="no complex128"):
        xp.save(path, {"x": xp.astype(x, xp.complex128)})
    with pytest.raises(ti.RaddleTypeError, match="dict from str to Tensor"):
        xp.save(path, {"x": np.ones(2)})
    with pytest.raises(ti.RaddleArgumentError, match="No such file"):
        xp.save(tmp_path / "missing" / "file", {"x": x})
    assert (list(tmp_path.iterdir()), xp.load(path)["x"].tolist()) == ([path], [1, 1])


def test_a_path_need_not_be_utf8(cpu, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    with pytest.raises(ti.RaddleArgumentError, match=r"caf\\xe9"):
        xp.load(path)
    xp.save(path, {"x": xp.ones(1)}, {"a": "b"})
    assert (path.exists(), xp.load(path)["x"].item(), xp.load_metadata(path)) == (True, 1, {"a": "b"})


def test_a_save_follows_links_and_keeps_permissions(cpu, tmp_path):
    real, link, pipe = tmp_path / ("r" * 255), tmp_path / "link", tmp_path / "pipe"
    link.symlink_to(real.name)
    xp.save(link, {"x": xp.zeros(1)})
    real.chmod(0o600)
    xp.save(link, {"x": xp.ones(1)})
    assert (link.is_symlink(), real.stat().st_mode & 0o777, xp.load(real)["x"].item()) == (True, 0o600, 1)
    os.mkfifo(pipe)
    with pytest.raises(ti.RaddleArgumentError, match="not a plain file"):
        xp.save(pipe, {})
    (loop := tmp_path / "loop").symlink_to("loop")
    with pytest.raises(ti.RaddleArgumentError, match="Too many levels"):
        xp.save(loop, {})
