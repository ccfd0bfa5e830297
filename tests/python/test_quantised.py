"""Quantised fields, against what NumPy makes of their definitions."""

import random
import runpy

import numpy as np
import pytest

import raddle as ti

quant = ti.types.quant


def packed(*types, bits=32, size=64, shared_exponent=False, level=None):
    fields, word = [ti.field(kind) for kind in types], ti.BitpackedFields(max_num_bits=bits)
    word.place(*fields, shared_exponent=shared_exponent)
    (level or ti.root).dense(ti.i, size).place(word)
    return fields


def board(shape, cells=32, bits=32, is_sparse=False, offset=None):
    field = ti.field(quant.int(1, signed=False))
    words = (shape[0], shape[1] // cells)
    level = ti.root.dense(ti.ij, words)
    if is_sparse:
        level = ti.root.pointer(ti.ij, (words[0] // 2, words[1])).dense(ti.i, 2)
    level.quant_array(ti.j, cells, max_num_bits=bits).place(field, offset=offset)
    return field


def nearest(values):
    return np.copysign(np.floor(np.abs(values) + 0.5), values)


def samples(count=256):
    rng = np.random.default_rng(0)
    values = rng.normal(size=count) * 2.0 ** rng.integers(-20, 20, count)
    values[:10] = 0, 1, -1, 1.015625, 1.999, np.inf, -np.inf, np.nan, 3e38, 2e-38
    return values.astype(np.float32)


@pytest.mark.parametrize("bits", [8, 16, 32, pytest.param(64, marks=pytest.mark.needs("int64_atomics"))])
def test_integers_wrap_even_within_the_kernel_that_stores_them(arch, bits):
    sizes = 3, bits - 4
    small, large, flag = packed(quant.int(3), quant.int(sizes[1], signed=False), quant.int(1), bits=bits)
    echo = ti.field(ti.i32, 64)

    @ti.kernel
    def store():
        for i in small:
            small[i] = 37 * i - 90
            echo[i] = small[i]
            large[i] = large.dtype(0) - ti.cast(i, large.dtype)
            flag[63 - i] = i

    store()
    index = np.arange(64)
    assert small.to_numpy().tolist() == echo.to_numpy().tolist() == ((37 * index - 90 + 4) % 8 - 4).tolist()
    assert large.to_numpy().tolist() == [-i % 2 ** sizes[1] for i in range(64)]
    assert (flag[0], flag[1]) == (-1, 0)


@pytest.mark.parametrize("signed", [True, False])
def test_fixed_point_rounds_to_nearest_and_saturates(arch, signed):
    (x,) = packed(quant.fixed(11, signed, max_value=4), size=256)
    step, values = 4 / 2 ** (11 - signed), samples()
    x.from_numpy(values)
    digits = nearest(np.nan_to_num(values).astype(float) / step)
    np.testing.assert_array_equal(x.to_numpy(), digits.clip(-1024 * signed, 2 ** (11 - signed) - 1) * step)


@pytest.mark.parametrize(("exp", "frac", "signed"), [(5, 6, True), (8, 24, True), (3, 9, False), (8, 2, True)])
def test_floats_round_to_nearest_and_saturate(arch, exp, frac, signed):
    (x,) = packed(quant.float(exp, frac, signed), size=256)
    kept, values = frac - signed, samples()
    x.from_numpy(values)
    exact = np.nan_to_num(values if signed else values.clip(0)).astype(float)
    step = 2.0 ** (np.frexp(exact)[1] - 1 - kept)
    rounded, most = nearest(exact / step) * step, (2 - 2.0**-kept) * 2.0 ** min(2 ** (exp - 1), 127)
    expected = np.where(abs(rounded) < 2.0 ** (2 - 2 ** (exp - 1)), 0, rounded.clip(-most, most))
    np.testing.assert_array_equal(x.to_numpy(), expected)


def test_a_shared_exponent_is_that_of_the_largest(arch):
    v, word = ti.Vector.field(3, quant.float(7, 8)), ti.BitpackedFields(max_num_bits=32)
    word.place(v, shared_exponent=True)
    ti.root.dense(ti.i, 80).place(word)
    values = (samples()[10:90, None] * np.random.default_rng(1).uniform(-1, 1, (80, 3))).astype(np.float32)
    values[:2] = (1.999, 1, 0.3), (0, 0, 0)
    v.from_numpy(values)
    largest = abs(values).max(1, keepdims=True).astype(float)
    step = 2.0 ** (np.frexp(largest)[1] - 7)
    step *= np.where(nearest(largest / step) == 128, 2, 1)
    np.testing.assert_array_equal(v.to_numpy(), nearest(values / step) * step)

    @ti.kernel
    def grow(axis: int):
        v[0][axis] += 30

    grow(1)
    assert list(v[0]) == [2, 31, 0.25]


def test_neighbours_in_a_word_are_written_in_parallel_without_loss(compiled_arch):
    count, mass, top = packed(quant.int(13, False), quant.fixed(13, scale=0.25), quant.int(6), size=4)
    cells = ti.field(quant.int(3, False))
    ti.root.dense(ti.ij, (9, 11)).quant_array(ti.ij, (2, 5), max_num_bits=32).place(cells, offset=(-3, 4))

    @ti.kernel
    def scatter():
        for k in range(16000):
            count[k % 4] += 1
            mass[k % 4] -= 0.26
            ti.atomic_max(top[k % 4], k % 31)
        for k in range(18 * 55):
            cells[k % 18 - 3, k // 18 + 4] = k % 7

    scatter()
    assert (count.to_numpy().tolist(), mass.to_numpy().tolist()) == ([4000] * 4, [-1000] * 4)
    assert (top.to_numpy() == 30).all()
    np.testing.assert_array_equal(cells.to_numpy(), np.arange(18 * 55).reshape(55, 18).T % 7)


@pytest.mark.parametrize("per_word", [8, 10])
def test_a_subscript_wraps_as_any_integer_does(arch, per_word):
    cells = ti.field(quant.int(3, False))
    ti.root.dense(ti.i, 6).quant_array(ti.i, per_word, max_num_bits=32).place(cells, offset=-4)
    expected = np.arange(6 * per_word) % 7
    cells.from_numpy(expected)

    @ti.kernel
    def replace(word: int, rest: int) -> ti.u32:
        old = cells[word * per_word + rest]
        cells[word * per_word + rest] = 7
        return old

    for word, rest in (2**32 // per_word + 1, 3), (2**31 // per_word + 3, 2**31 - 1), (-(2**32) // per_word, 2):
        position = (word * per_word + rest + 4) % 2**32
        assert replace(word, rest) == expected[position]
        expected[position] = 7
    np.testing.assert_array_equal(cells.to_numpy(), expected)


@pytest.mark.parametrize("per_word", [8, 10])
@pytest.mark.parametrize("at_top", [False, True])
def test_a_field_may_reach_either_end_of_the_integers(arch, per_word, at_top):
    size = 6 * per_word
    first = 2**31 - 1 - size if at_top else 1 - 2**31
    cells, seen = ti.field(quant.int(3, False)), ti.field(ti.u32, size)
    ti.root.dense(ti.i, 6).quant_array(ti.i, per_word, max_num_bits=32).place(cells, offset=first)

    @ti.kernel
    def count_and_read(start: int):
        for i in cells:
            cells[i] = (i - start) % 7
        for k in seen:
            seen[k] = cells[start + k]

    count_and_read(first)
    expected = [k % 7 for k in range(size)]
    assert cells.to_numpy().tolist() == seen.to_numpy().tolist() == expected
    assert [cells[first + k] for k in range(size)] == expected


def test_stores_to_a_word_are_merged_and_atomic_only_if_they_must_be(cpu):
    a, b, c = packed(quant.int(5), quant.fixed(9), quant.float(5, 9))

    @ti.kernel
    def own():
        for i in a:
            a[i] = i
            b[i] = 0.5

    @ti.kernel
    def whole():
        for i in a:
            a[i // 2], b[i // 2], c[i // 2] = 1, 0.5, 2.0

    @ti.kernel
    def shared():
        for i in a:
            a[i // 2], c[i // 2] = 1, 2.0

    def counts(kernel):
        return [ti.ir(kernel).count(f"{op} @") for op in ("load", "store", "atomic.replace_if.device")]

    assert [counts(own), counts(whole), counts(shared)] == [[1, 1, 0], [0, 1, 0], [1, 0, 1]]


def test_words_may_be_sparse(arch):
    top = ti.root.pointer(ti.i, 8)
    a, b = packed(quant.int(9), quant.fixed(9, max_value=8), size=4, level=top)

    @ti.kernel
    def run() -> int:
        for k in range(12):
            a[k % 3 + 13] += 1
        visited = 0
        for k in b:
            b[k] = a[k + 1] + 0.5
            visited += 1
        return visited

    assert (run(), b.to_numpy()[11:17].tolist()) == (4, [0, 4.5, 4.5, 4.5, 0.5, 0])
    ti.deactivate(top, 3)
    assert a[13] == 0


def test_components_may_have_their_own_types_and_words(arch):
    v = ti.Vector.field(2, [quant.fixed(20, max_value=8), quant.float(6, 20)])
    level = ti.root.dense(ti.i, 3)
    for k in range(2):
        word = ti.BitpackedFields(max_num_bits=32)
        word.place(v.get_scalar_field(k))
        level.place(word, offset=-1)
    v.fill([1.5, 1000])
    v[1].x = -2
    plain = ti.Vector.field(2, ti.f64, 3)
    plain.copy_from(v)
    assert plain.to_numpy().tolist() == [[1.5, 1000], [1.5, 1000], [-2, 1000]]


@pytest.mark.parametrize(
    "options",
    [{}, {"cells": 8, "bits": 8}, {"cells": 64, "bits": 64}, {"cells": 24, "offset": (-2, 5)}, {"is_sparse": True}],
    ids=str,
)
def test_life_takes_a_word_at_once(arch, options):
    if options.get("bits") == 64 and "int64_atomics" in ti.cfg.missing_features:
        pytest.skip("this device lacks int64_atomics")
    shape, (top, left) = (6, 192), options.get("offset", (0, 0))
    old, new, population = board(shape, **options), board(shape, **options), ti.field(ti.i32, ())
    start, plain = np.random.default_rng(0).integers(0, 2, shape), ti.field(ti.u32, shape)
    plain.from_numpy(start)
    old.copy_from(plain)

    @ti.kernel
    def step(margin: int):
        ti.loop_config(bit_vectorize=True)
        for i, j in old:
            around = 0
            for di, dj in ti.static(ti.ndrange((-1, 2), (-1, 2))):
                around += int(old[i + di, j + dj])
            if margin <= j - left < shape[1] - margin and j != 70 + left:
                new[i, j] = around == 3 or (around == 4 and old[i, j] == 1)
            else:
                new[i, j] = i - top == 1
            population[None] += 3 * int(new[i, j])

    step(37)
    around = sum(np.roll(np.pad(start, 1), (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1))[1:-1, 1:-1]
    expected = (around == 3) | ((around == 4) & (start == 1))
    expected[:, [*range(37), 70, *range(155, 192)]] = (np.arange(6) == 1)[:, None]
    np.testing.assert_array_equal(new.to_numpy(), expected)
    assert population[None] == 3 * expected.sum()
    assert "popcount" in ti.ir(step, 0)


def number(rng, depth):
    """An expression that is the same in a kernel and, with arrays for `i` and `j`, in NumPy."""
    if depth == 0:
        cell = f"cast(at(i + {rng.randint(-1, 1)}, j + {rng.randint(-40, 40)}))"
        edge = f"cast(j + {rng.randint(-9, 9)} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} edge)"
        return rng.choice([cell, cell, cell, edge, str(rng.randint(0, 3)), "(i & 1)"])
    a, b, c = (number(rng, depth - 1) for _ in range(3))
    forms = [f"({a} {op} {b})" for op in "++&|^"] + [f"cast({a} {op} {b})" for op in ("<", "<=", "==", "!=")]
    return rng.choice(
        [*forms, f"({a} * {number(rng, 0)})", f"least({a}, {b})", f"most({a}, {b})", f"pick({a} > 1, {b}, {c})"]
    )


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(2, 40))])
def test_random_arithmetic_on_a_word_at_once(arch, seed, tmp_path):
    rng, start = random.Random(seed), np.random.default_rng(seed).integers(0, 2, (3, 96))
    cells, totals = board(start.shape), ti.field(ti.i32, (8, 3))
    cells.from_numpy(start)
    formulae = [f"(cast(at(i, j)) + {number(rng, 3)})" for _ in range(8)]
    lines = [f"        totals[{k}, i] += {formula}" for k, formula in enumerate(formulae)]
    source = ["def run(edge: int):", "    for i, j in cells:", *lines]
    (tmp_path / "kernel.py").write_text("\n".join(source))

    @ti.func
    def at(i, j):
        return cells[i, j]

    names = {"cells": cells, "totals": totals, "at": at, "cast": ti.i32, "least": ti.min, "most": ti.max}
    run = ti.kernel(runpy.run_path(tmp_path / "kernel.py", {**names, "pick": ti.select})["run"])
    run(edge := rng.randrange(96))
    assert "popcount" in ti.ir(run, 0)

    padded, (i, j) = np.pad(start, 40), np.indices(start.shape)
    names = {"at": lambda i, j: padded[i + 40, j + 40], "cast": np.int32, "least": np.minimum, "most": np.maximum}
    expected = [eval(formula, {**names, "pick": np.where, "i": i, "j": j, "edge": edge}).sum(1) for formula in formulae]
    np.testing.assert_array_equal(totals.to_numpy(), expected)


def test_a_loop_that_cannot_take_a_word_at_once_takes_each_cell(arch):
    cells = board((2, 64))

    @ti.kernel
    def run() -> int:
        for i, j in cells:
            if j % 3:
                continue
            cells[i, j] = 1
        last = 0
        ti.loop_config(serialize=True)
        for i, j in cells:
            if cells[i, j] and j > 40:
                last = j
                break
        return last

    assert (run(), cells.to_numpy().sum()) == (42, 44)


def test_members_of_a_field_of_structs_may_be_quantised(arch):
    cells = ti.Struct.field(
        {"age": quant.int(7), "speed": ti.types.vector(2, quant.fixed(8, scale=0.5)), "mass": float}
    )
    word = ti.BitpackedFields(max_num_bits=32)
    word.place(cells.age, cells.speed)
    ti.root.dense(ti.i, 3).place(word, cells.mass)

    @ti.kernel
    def run(structs: ti.template()):
        for i in structs:
            structs[i] = ti.Struct(age=62 + i, speed=ti.Vector([0.3, -i]), mass=0.3)
            structs[i].mass += structs[i].speed.x

    run(cells)
    cells[0].age = 5
    found = cells.to_numpy()
    assert found["age"].tolist() == [5, 63, -64]
    assert found["speed"].tolist() == [[0.5, 0], [0.5, -1], [0.5, -2]]
    assert cells[2].mass == pytest.approx(0.8)


def overfill():
    packed(quant.int(20), quant.float(5, 8))


def crowd():
    cells = ti.field(quant.int(3))
    ti.root.dense(ti.i, 2).quant_array(ti.i, 11, max_num_bits=32).place(cells)
    cells[0] = 1


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (overfill, "33 bits do not fit in a word of 32"),
        (crowd, r"\(11\) cells of 3 bits do not fit"),
        (lambda: ti.BitpackedFields(max_num_bits=24), "8, 16, 32 or 64 bits"),
        (lambda: quant.int(9, compute=ti.i8), "from 1 to 8 bits"),
        (lambda: quant.fixed(8, scale=0), "a step of 0"),
        (lambda: quant.float(9, 8), "exponent has from 2 to 8 bits"),
        (lambda: packed(quant.float(5, 8), quant.int(3), shared_exponent=True), "can share an exponent"),
        (lambda: packed(ti.i32), "only a quantised field"),
        (lambda: ti.field(quant.int(3), shape=4), "must be placed in a BitpackedFields"),
        (lambda: packed(quant.int(3))[0][1:], "a quantised field cannot be sliced"),
        (lambda: packed(quant.int(3))[0][64], "outside the range"),
    ],
)
def test_misuse_is_refused(cpu, misuse, message):
    with pytest.raises(ti.RaddleError, match=message):
        misuse()
