"""Structs as the elements of ndarrays and of NumPy's structured arrays."""

import copy

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")

Tag = ti.types.struct(flag=ti.u8, weight=ti.f64)


@ti.dataclass
class Particle:
    x: ti.math.vec2
    tag: Tag

    @ti.func
    def move(self):
        self.x += self.tag.flag


TAG = np.dtype([("flag", "u1"), ("weight", "f8")], align=True)
REORDERED = np.dtype([("tag", TAG), ("x", "f4", 2)], align=True)


@ti.func
def weight_of(particles: ti.types.ndarray(Particle), i):
    return particles[i].tag.weight


@ti.kernel
def advance(particles: ti.types.ndarray(Particle, 1)) -> ti.f64:
    total = ti.f64(0)
    for i in particles:
        particles[i].move()
        total += weight_of(particles, i)
    particles[particles.shape[0] - 1] = particles[0]
    return total


def test_an_ndarray_of_structs():
    particles = Particle.ndarray(3)
    particles.fill(Particle([1, 2], Tag(1, 0.5)))
    particles[0].tag.flag = 3
    before = copy.deepcopy(particles)
    assert advance(particles) == 1.5
    assert particles.x.to_numpy().tolist() == [[4, 5], [2, 3], [4, 5]]
    assert particles.to_numpy()["tag"]["flag"].tolist() == [3, 1, 3]
    assert advance(before[1:]) == 1
    assert np.asarray(before)["x"].tolist() == [[1, 2], [2, 3], [2, 3]]


def test_a_structured_array_matches_by_name():
    particles = np.zeros(6, REORDERED)
    particles["tag"]["flag"], particles["tag"]["weight"] = range(6), 2
    assert advance(particles[::-2]) == 6
    assert particles["x"][:, 0].tolist() == [0, 5, 0, 3, 0, 5]
    field = Particle.field(shape=6)
    field.from_numpy(particles)
    assert field[3].to_dict() == {"x": [3, 3], "tag": {"flag": 3, "weight": 2}}


@pytest.mark.needs("recursion")
def test_a_recursive_func_takes_an_array_of_structs():
    @ti.real_func
    def total(tags: ti.types.ndarray(Tag), count: int) -> int:
        return tags[count - 1].flag + total(tags, count - 1) if count > 0 else 0

    @ti.kernel
    def run(tags: ti.types.ndarray()) -> int:
        return total(tags, tags.shape[0])

    assert run(np.ones(3, TAG)) == 3


def test_the_type_may_be_left_open():
    @ti.kernel
    def last(a: ti.types.ndarray(boundary="clamp")) -> int:
        return a[1:][9].a

    for members in {"a": int, "b": int}, {"b": int, "a": int}:
        ours, theirs = ti.Struct.ndarray(members, 3), np.zeros(3, [(name, "i4") for name in members])
        ours[2].a = theirs["a"][2] = 7
        assert (last(ours), last(theirs)) == (7, 7)


def test_twin_fields_share_a_compile_unless_told_apart(capsys):
    first, second = (ti.Struct.field({"a": int, "b": ti.math.vec2}, shape=2) for _ in range(2))

    @ti.kernel
    def add(to: ti.template(), of: ti.template()):
        ti.static_print("traced")
        for i in to:
            to[i].a += 1
            to.a[i] += of[i].a

    @ti.kernel
    def is_first(x: ti.template()) -> int:
        return ti.static(x == first)

    add(first, second)
    add(second, first)
    add(second, second)
    assert (capsys.readouterr().out, first[1].a, second[1].a) == ("traced\n", 1, 6)
    assert (is_first(first), is_first(second)) == (1, 0)


@ti.kernel
def floats(a: ti.types.ndarray(float)):
    pass


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: advance(np.zeros(2)), "expected an array of Particle, but got one of f64"),
        (lambda: advance(np.zeros(2, TAG)), r"expected an array of Particle, but got one of struct\(flag, weight\)"),
        (lambda: advance(np.zeros(2, [("tag", TAG), ("x", "f8", 2)])), "member 'x': expected an array of vector"),
        (lambda: advance(np.zeros(2, [("a", "u1"), ("b", "f4")])), "'b' is not aligned.*align=True"),
        (lambda: advance(np.zeros(2, [("a", "U1")])), "'a' must be a scalar"),
        (lambda: advance(Particle.ndarray((1, 1))), "ndim=1"),
        (lambda: advance(Particle.field(shape=1)), "got a field"),
        (lambda: floats(Tag.ndarray(1)), "expected an array of f32, but got one of struct"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(ti.RaddleArgumentError, match=message):
        mistake()


def test_an_unnamed_struct_does_not_inherit_an_earlier_default_type(arch):
    earlier = ti.Struct.ndarray({"v": ti.math.vec3}, 1)
    ti.init(arch, default_fp=ti.f16)
    later = ti.Struct.ndarray({"v": ti.types.vector(3, ti.f32)}, 1)
    assert (earlier.v.dtype, later.v.dtype) == (ti.f32, ti.f32)
