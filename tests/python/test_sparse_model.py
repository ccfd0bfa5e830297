"""Random sparse trees, under random operations, must behave as a few dictionaries do."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

import raddle as ti

KINDS = ["dense", "bitmasked", "pointer", "hash", "dynamic"]
ADD, READ, ACTIVATE, DEACTIVATE, ASK, APPEND = range(6)


class Level:
    """Its cells are named by an index on each of three axes, of which the tree may leave out the last."""

    def __init__(self, kind, extents, parent, node):
        self.kind, self.extents, self.parent, self.node = kind, extents, parent, node
        self.shape = tuple(a * b for a, b in zip(parent.shape if parent else (1, 1, 1), extents, strict=True))
        self.rank = len(node.shape)
        self.active, self.lengths = set(), Counter()

    def above(self, cell):
        return tuple(index // extent for index, extent in zip(cell, self.extents, strict=True))

    def holds(self, cell):
        return all(0 <= index < extent for index, extent in zip(cell, self.shape, strict=True))

    def is_active(self, cell):
        if self.kind == "dense":
            return self.holds(cell) and (not self.parent or self.parent.is_active(self.above(cell)))
        return 0 <= cell[2] < self.lengths[self.above(cell)] if self.kind == "dynamic" else cell in self.active

    def activate(self, cell):
        if self.parent:
            self.parent.activate(self.above(cell))
        self.active.add(cell)
        self.lengths[self.above(cell)] = max(self.lengths[self.above(cell)], cell[2] + 1)

    def cells(self):
        return [cell for cell in itertools.product(*map(range, self.shape)) if self.is_active(cell)]


class Model:
    def __init__(self, rng, kinds):
        self.levels, node = [], ti.root
        for kind in kinds:
            parent = self.levels[-1] if self.levels else None
            if kind == "dynamic":
                extents = (1, 1, rng.randint(3, 7))
                node = node.dynamic(
                    ti.k, extents[2], chunk_size=rng.choice([1, 2, 3, None]), capacity=rng.choice([0, 9999])
                )
            else:
                axes = rng.choice([[0, 1], [1, 0], [0], [1]]) if parent else [0, 1]
                extents = tuple(rng.choice([2, 3, 4]) if axis in axes else 1 for axis in range(3))
                node = getattr(node, kind)(ti.axes(*axes), [extents[axis] for axis in axes])
            self.levels.append(Level(kind, extents, parent, node))
        self.leaf, self.values = self.levels[-1], Counter()
        self.offset = tuple(rng.randint(-9, 9) for _ in range(self.leaf.rank))
        self.field = ti.field(ti.i32)
        node.place(self.field, offset=self.offset)

    def deactivate(self, number, cell):
        """For a dynamic level, `cell` is any in the list."""
        level = self.levels[number]
        if level.kind == "dynamic":
            level.lengths[level.above(cell)] = 0
        level.active.discard(cell)
        self.prune(number)

    def deactivate_all(self, number):
        for level in self.levels[number:]:
            level.active.clear()
            level.lengths.clear()
        self.prune(number)

    def prune(self, number):
        for level in self.levels[number + 1 :]:
            level.active = {cell for cell in level.active if level.parent.is_active(level.above(cell))}
            level.lengths = Counter({cell: n for cell, n in level.lengths.items() if level.parent.is_active(cell)})
        self.values = Counter({cell: value for cell, value in self.values.items() if self.leaf.is_active(cell)})

    def apply(self, action, number, cell, value):
        """Gives what the kernel should, where that does not depend on the order of the iterations."""
        level = self.leaf if action in (ADD, READ) else self.levels[number]
        if action == READ:
            return self.values[cell]
        if action == ASK:
            return int(level.is_active(cell))
        if not level.holds(cell):
            return 0
        if action == APPEND:
            cell = (*cell[:2], level.lengths[level.above(cell)])
        if action == DEACTIVATE:
            self.deactivate(number, cell)
        else:
            level.activate(cell)
        if action in (ADD, APPEND):
            self.values[cell] += value
        return 0

    def draw(self, rng, action, is_parallel):
        if action == APPEND and self.leaf.kind != "dynamic":
            action = ADD
        numbers = [number for number, level in enumerate(self.levels) if action != DEACTIVATE or level.kind != "dense"]
        number = len(self.levels) - 1 if action in (ADD, READ, APPEND) else rng.choice(numbers)
        level = self.levels[number]
        cell = [rng.randrange(extent) for extent in level.shape]
        if rng.random() < 0.1:
            axis = rng.randrange(2)
            cell[axis] = rng.choice([-1, level.shape[axis], -(2**31)])
        if action == APPEND and level.lengths[level.above(cell)] == level.extents[2]:
            action = ASK if is_parallel else DEACTIVATE
        return action, number, tuple(cell), 1 if is_parallel else rng.randint(1, 9)

    def dense(self):
        array = np.zeros(self.leaf.shape, np.int32)
        for cell, value in self.values.items():
            array[cell] = value
        return array.reshape(self.field.shape)


def check(seed, kinds):
    rng = random.Random(seed)
    model = Model(rng, kinds)
    x, levels, offset = model.field, model.levels, ti.Vector(model.offset)
    script, answers = ti.ndarray(ti.i32, (48, 6)), ti.ndarray(ti.i32, 48)
    visits = ti.field(ti.i32, (len(levels), *model.leaf.shape))
    blurred = ti.field(ti.i32, x.shape, offset=model.offset)
    shifts = [ti.Vector([rng.randint(-5, 5) for _ in x.shape]) for _ in range(2)]

    @ti.func
    def step(line, script, answers):
        action, index = script[line, 0], ti.Vector([script[line, 2 + axis] for axis in range(3)])
        answers[line] = 0
        if action == ADD:
            x[index[: len(x.shape)] + offset] += script[line, 5]
        if action == READ:
            answers[line] = x[index[: len(x.shape)] + offset]
        for number, level in ti.static(enumerate(levels)):
            if script[line, 1] == number:
                if action == ASK:
                    answers[line] = ti.is_active(level.node, index[: level.rank])
                if action == ACTIVATE:
                    ti.activate(level.node, index[: level.rank])
                if ti.static(level.kind != "dense"):
                    if action == DEACTIVATE:
                        ti.deactivate(level.node, index[: 2 if level.kind == "dynamic" else level.rank])
        if ti.static(model.leaf.kind == "dynamic"):
            if action == APPEND:
                x[index[:2] + offset[:2]].append(script[line, 5])

    @ti.kernel
    def run(script: ti.types.ndarray(), answers: ti.types.ndarray(), threads: int):
        for thread in range(threads):
            for line in range(thread * 48 // threads, (thread + 1) * 48 // threads):
                step(line, script, answers)

    @ti.kernel
    def survey():
        for number, level in ti.static(enumerate(levels)):
            for cell in ti.grouped(level.node):
                visits[number, cell, [0] * (3 - level.rank)] += 1
        for cell in ti.grouped(x):
            blurred[cell] = x[cell + shifts[0]] + 100 * x[cell + shifts[1]]

    for _ in range(10):
        is_parallel, action = rng.random() < 0.5, rng.choice([ADD, ADD, ACTIVATE, DEACTIVATE, APPEND, READ])
        lines, expected = [], []
        for _ in range(48):
            # Iterations may run in any order, so those of a parallel round all do the same kind of thing.
            kind = action if is_parallel else rng.choice([ADD, ADD, READ, READ, ACTIVATE, DEACTIVATE, ASK, APPEND])
            line = model.draw(rng, READ if kind == DEACTIVATE and rng.random() < 0.7 else kind, is_parallel)
            if is_parallel and line[0] in (READ, ASK) and action != READ:
                line = (READ, 0, (-1, 0, 0), 0)
            lines.append([line[0], line[1], *line[2], line[3]])
            expected.append(model.apply(*line))
        script.from_numpy(np.array(lines, np.int32))
        run(script, answers, 48 if is_parallel else 1)
        assert answers.to_numpy().tolist() == expected
        if rng.random() < 0.2:
            number = rng.randrange(len(levels))
            levels[number].node.deactivate_all()
            model.deactivate_all(number)

        values = model.dense()
        np.testing.assert_array_equal(x.to_numpy(), values)
        visits.fill(0)
        blurred.fill(0)
        survey()
        for level, counts in zip(levels, visits.to_numpy(), strict=True):
            assert list(map(tuple, np.argwhere(counts))) == level.cells()
            assert counts.max() <= 1
        wanted = np.zeros(model.leaf.shape, np.int32)
        for cell in model.leaf.cells():
            near, far = (tuple(map(sum, itertools.zip_longest(cell, shift, fillvalue=0))) for shift in shifts)
            wanted[cell] = model.values[near] + 100 * model.values[far]
        np.testing.assert_array_equal(blurred.to_numpy(), wanted.reshape(x.shape))
        if pools := [level for level in levels if level.kind in ("pointer", "hash")]:
            assert ti.sparse.pool(pools[-1].node).blocks >= len(pools[-1].active)


def random_kinds(seed):
    rng = random.Random(seed)
    while True:
        kinds = rng.choices(KINDS, k=rng.randint(1, 4))
        if set(kinds) != {"dense"} and kinds.count("dynamic") < 2 and kinds[0] != "dynamic":
            return kinds


TREES = [
    "pointer bitmasked pointer dense",
    "dense hash dynamic",
    "bitmasked dynamic hash bitmasked",
    "bitmasked dynamic",
]


@pytest.mark.parametrize("kinds", TREES)
def test_a_tree_behaves_as_dictionaries_do(arch, kinds):
    check(0, kinds.split())


@pytest.mark.parametrize("kinds", TREES[:2])
def test_so_it_does_where_no_thread_may_wait_for_another(kinds):
    ti.init(ti.cpu, without=["forward_progress"], verify_ir=True)
    check(1, kinds.split())


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(60))
def test_random_trees_do(arch, seed):
    check(seed, random_kinds(seed))
