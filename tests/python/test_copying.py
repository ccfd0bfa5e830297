"""`copy` and `pickle`, which `multiprocessing` uses to send a task."""

import copy
import pickle

import pytest

import raddle as ti

each_way = pytest.mark.parametrize("twin_of", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])


@ti.dataclass
class Body:
    mass: float
    velocity: ti.math.vec2

    @ti.func
    def momentum(self):
        return self.mass * self.velocity


@ti.kernel
def push_of(body: Body) -> float:
    return body.momentum().sum()


@ti.data_oriented
class Scale:
    def __init__(self, factor):
        self.factor = factor

    @ti.kernel
    def apply(self, x: int) -> int:
        return self.factor * x


@each_way
def test_kernels_and_funcs_go_by_name(cpu, twin_of):
    assert twin_of(push_of) is push_of
    assert twin_of(Body.momentum) is Body.momentum
    assert twin_of(Scale(3).apply)(2) == 6


@each_way
def test_a_struct_keeps_its_type(cpu, twin_of):
    assert push_of(twin_of(Body(2, [1, 3]))) == 8


def test_a_struct_that_could_not_be_loaded_is_not_saved(cpu):
    @ti.dataclass
    class Local:
        mass: float

    assert copy.copy(Local) is Local
    assert copy.deepcopy(Local(2)).mass == 2
    with pytest.raises((pickle.PicklingError, AttributeError), match="local object"):
        pickle.dumps(Local(2))


@each_way
def test_a_copy_of_a_cell_is_a_value(cpu, twin_of):
    cells = ti.types.struct(id=int, inner=ti.types.struct(v=ti.math.ivec2)).field(2)
    cells[0], cells[1] = {"id": 1, "inner": {"v": [1, 1]}}, {"id": 2, "inner": {"v": [2, 2]}}
    kept = twin_of(cells[0])
    cells[0] = cells[1]
    assert kept.to_dict() == {"id": 1, "inner": {"v": [1, 1]}}
