"""Structs as locals, field elements, arguments and results."""

import numpy as np
import pytest

import raddle as ti
from raddle.math import vec2

pytestmark = pytest.mark.usefixtures("arch")

Tag = ti.types.struct(id=ti.i64, weight=ti.f64)


@ti.dataclass
class Particle:
    x: vec2
    m: float
    tag: Tag

    @ti.func
    def push(self, by):
        self.x += by / self.m

    @ti.func
    def moment(self):
        return self.x * self.m

    @ti.real_func
    def count(self, n: int):
        if n > 0:
            self.tag.id += n
            self.count(n - 1)


def particle(x=(0, 0), m=0, number=0, weight=0):
    return {"x": list(x), "m": m, "tag": {"id": number, "weight": weight}}


def placed_in_blocks():
    field = Particle.field()
    ti.root.dense(ti.i, 4).dense(ti.i, 5).place(field)
    return field


@pytest.mark.parametrize(
    "make",
    [
        lambda: Particle.field(shape=20),
        lambda: Particle.field(shape=20, layout=ti.Layout.SOA),
        lambda: ti.field(Particle, 20),
        placed_in_blocks,
    ],
)
def test_elements_in_every_layout(make):
    field = make()

    @ti.kernel
    def run(f: ti.template()):
        for i in f:
            f[i] = Particle(vec2(i, 1), 2, tag=Tag(weight=0.1))
            f[i].push(vec2(2, 4))
            f.tag.id[i] = int(f[i].moment().x)

    run(field)
    assert field.shape == (20,)
    assert field[7].to_dict() == particle((8, 3), 2, 16, 0.1)
    assert field.to_numpy()["tag"]["id"].tolist() == [2 * i + 2 for i in range(20)]


def test_assignment_and_calls_copy_but_templates_do_not():
    @ti.func
    def by_value(p):
        p.m = 100
        return p

    @ti.func
    def by_reference(p: ti.template()):
        p.tag = Tag(5)

    @ti.kernel
    def run(given: Particle) -> tuple[Particle, Particle, float]:
        a = given
        b = a
        b.x.y = 9
        heavy = by_value(a)
        by_reference(a)
        a, b = b, a
        return a, b, heavy.m

    a, b, mass = run(Particle([1, 2], 3))
    assert (a.to_dict(), b.to_dict(), mass) == (particle((1, 9), 3), particle((1, 2), 3, 5), 100)


def test_branches_and_early_returns_give_structs():
    calls = ti.field(int, ())

    @ti.func
    def counted():
        calls[None] += 1
        return ti.Struct(a=1, b=2)

    @ti.func
    def pick(n):
        if n == 2:
            return ti.Struct(b=7, a=0.25)
        return counted() if n else ti.Struct(a=0.5, b=3)

    @ti.kernel
    def run(n: int) -> float:
        return pick(n).a

    assert [run(0), run(1), run(2), calls[None]] == [0.5, 1, 0.25, 1]


@pytest.mark.needs("recursion")
def test_recursion_passes_and_changes_structs():
    @ti.real_func
    def doubled(tag: Tag, n: int, total: ti.ref(Tag)) -> Tag:
        total.id += tag.id
        if n == 0:
            return tag
        return doubled(Tag(2 * tag.id, tag.weight), n - 1, total)

    @ti.kernel
    def run(n: int) -> Particle:
        p = Particle()
        p.m = float(doubled(Tag(1), n, p.tag).id)
        p.count(n)
        return p

    assert run(3).to_dict() == particle(m=8, number=15 + 6)


def test_python_sees_live_elements():
    field = Particle.field(shape=(2, 3), offset=(-1, 0))
    field.fill(1)
    element = field[-1, 2]
    element.x.y = 5
    element.tag.id += 2
    field[0, 0] = element
    element.m = 8
    assert field[0, 0].to_dict() == particle((1, 5), 1, 3, 1)
    assert field.m[-1, 2] == 8

    twin, third = (Particle.field(shape=(2, 3), layout=ti.Layout.SOA) for _ in range(2))
    twin.from_numpy(field.to_numpy())
    third.copy_from(twin)
    assert third[0, 2].to_dict() == particle((1, 5), 8, 3, 1)
    third.fill(Particle(m=4))
    assert third[1, 1].to_dict() == particle(m=4)


def test_python_structs_keep_their_types_in_kernels():
    field, constant = ti.Struct.field({"items": Tag, "n": int}, shape=()), Tag(2**40, 0.1)

    @ti.kernel
    def run(other: ti.template()):
        local = constant
        field[None] = ti.Struct(items=local, n=other.n)

    run(ti.Struct(n=4))
    assert field[None].to_dict() == {"items": {"id": 2**40, "weight": 0.1}, "n": 4}


def test_bounds_modes_and_fill_reach_every_member():
    field = Tag.field(shape=3)

    @ti.kernel
    def run(i: int) -> Tag:
        field.fill(Tag(1, 2))
        field[2].weight = 7
        return ti.with_bounds("clamped", field)[i]

    assert run(50).to_dict() == {"id": 1, "weight": 7}


def test_print(capsys):
    @ti.kernel
    def run(n: int):
        print(ti.Struct(a=n, b=ti.Struct(v=[1, n])))

    run(2)
    ti.sync()
    assert capsys.readouterr().out == "{'a': 2, 'b': {'v': [1, 2]}}\n"


def test_mistakes_in_kernels_show_their_line():
    @ti.func
    def mixed(n):
        if n:
            return 1
        return Tag()

    @ti.kernel
    def run(case: ti.template(), given: Tag, n: int):
        tag = Tag()
        if ti.static(case == 0):
            given.id = 1
        elif ti.static(case == 1):
            tag = Particle()
        elif ti.static(case == 2):
            tag += tag
        elif ti.static(case == 3):
            tag.size = 1
        elif ti.static(case == 4):
            tag = tag if n else 0
        elif ti.static(case == 5):
            n = tag == given
        else:
            mixed(n)

    messages = [
        "read-only",
        "members id, weight, but got one with x, m, tag",
        "no arithmetic",
        "no member 'size'",
        "a struct on both sides",
        "cannot be compared",
        "returns a struct, but an earlier",
    ]
    for case, message in enumerate(messages):
        with pytest.raises(ti.RaddleCompilationError, match=f"(?s){message}.*test_structs.py"):
            run(case, Tag(), 0)
    with pytest.raises(ti.RaddleArgumentError, match=r"argument 'given'.*members id, weight, but got 3"):
        run(0, 3, 0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Tag(1, 2, 3), "has 2 members, but got 3"),
        (lambda: Tag(1, id=2), "two values for 'id'"),
        (lambda: Tag(size=2), "has no member 'size'"),
        (lambda: Tag([1, 2]), "'id' is i64, but got"),
        (lambda: Tag()["size"], "no member 'size'"),
        (ti.Struct, "at least one member"),
        (ti.types.struct, "at least one member"),
        (lambda: ti.types.struct(name=str), "'name' must be a scalar"),
        (lambda: ti.dataclass(type("A", (), {"__annotations__": {"a": int}, "a": 1})), "cannot have a default"),
        (lambda: Tag.field(2).from_numpy({"id": np.zeros(2)}), "but got one with id"),
        (lambda: Tag.field(2).copy_from(ti.field(int, 2)), "needs a field of structs"),
        (lambda: Tag.field(2, layout="SOA"), "layout must be"),
    ],
)
def test_mistakes_in_python(mistake, message):
    with pytest.raises(ti.RaddleError, match=message):
        mistake()


def test_a_struct_filled_with_a_scalar(cpu):
    kind = ti.types.struct(count=int, place=ti.math.vec2, inner=ti.types.struct(mass=float))
    assert kind.filled_with_scalar(2.5).to_dict() == {"count": 2, "place": [2.5, 2.5], "inner": {"mass": 2.5}}
