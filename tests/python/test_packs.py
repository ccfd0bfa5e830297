"""Argument packs, and standard dataclasses as arguments."""

import dataclasses

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


@dataclasses.dataclass(frozen=True, slots=True)
class Step:
    dt: float
    push: ti.math.vec2

    @ti.func
    def change(self):
        return self.dt * self.push


@dataclasses.dataclass
class World:
    x: ti.types.ndarray(ti.math.vec2, 1)
    moves: ti.template()
    step: Step
    repeats: ti.template() = 2


@ti.func
def move(world: World, i):
    for _ in ti.static(range(world.repeats)):
        world.x[i] += world.step.change()
        world.moves[None] += 1


@ti.kernel
def advance(world: World):
    for i in world.x:
        move(world, i)


def test_a_dataclass_holds_anything_that_a_kernel_takes():
    world = World(np.zeros((3, 2), np.float32), ti.field(int, ()), Step(0.5, (1, 2)))
    advance(world)
    other = World(ti.ndarray(ti.math.vec2, 1), ti.field(int, ()), Step(2, ti.Vector([1, 0])), 3)
    advance(other)
    assert (world.x.tolist(), world.moves[None]) == ([[1, 2]] * 3, 6)
    assert (other.x.to_numpy().tolist(), other.moves[None]) == ([[6, 0]], 3)


def test_twins_in_a_dataclass_share_a_compile_until_python_sees_them(capsys):
    @dataclasses.dataclass
    class Holder:
        x: ti.Field

    first, second = Holder(ti.field(int, ())), Holder(ti.field(int, ()))

    @ti.kernel
    def bump(holder: Holder):
        ti.static_print("traced")
        holder.x[None] += 1

    def is_first(holder):
        return holder.x is first.x

    @ti.kernel
    def which(holder: Holder) -> int:
        return is_first(holder)

    for holder in first, second, second:
        bump(holder)
    assert (capsys.readouterr().out, first.x[None], second.x[None]) == ("traced\n", 1, 2)
    assert (which(first), which(second)) == (1, 0)


Tag = ti.types.struct(id=int)
Inner = ti.types.argpack(scale=float, items=ti.math.ivec2, tag=Tag)
Outer = ti.types.argpack(inner=Inner, out=ti.types.ndarray(ndim=1), offset=int)


@ti.func
def value_of(inner: Inner, i):
    return inner.scale * inner.items[i] + inner.tag.id


@ti.kernel
def write(pack: Outer):
    for i in pack.out:
        pack.out[i] = value_of(pack.inner, i) + pack["offset"]


def test_packs_nest_and_change():
    pack = Outer(Inner(2, [1, 2], Tag(10)), out=np.zeros(2, np.float32))
    write(pack)
    assert pack.out.tolist() == [12, 14]
    pack.offset, pack.inner.scale, pack["out"] = 100, 3, ti.ndarray(float, 1)
    write(pack)
    assert pack.out[0] == 113
    assert isinstance(pack, ti.ArgPack)
    assert (pack.keys, len(pack), pack.to_dict()["inner"]["tag"]) == (["inner", "out", "offset"], 3, {"id": 10})


@dataclasses.dataclass
class Named:
    name: str


@ti.kernel
def greet(named: Named):
    pass


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: greet(Named("a")), "'named.name' must be annotated with a type"),
        (lambda: advance(3), "expected an object with the members x, moves, step, repeats, but got int"),
        (lambda: advance(World(np.zeros((1, 2)), 0, Step("a", 0))), "member 'step': member 'dt': expected f32"),
        (lambda: write(Outer(out=np.zeros((1, 1)))), "argument 'pack' of write.*member 'out': .*ndim=1"),
        (lambda: Outer(), "'out' of .* must be given"),
        (lambda: Outer(out=1, offset=0.5), "'offset' is i32, but got 0.5"),
        (lambda: Outer(3), "'inner' is argpack"),
        (lambda: Inner(1, scale=2), "at most once"),
        (lambda: setattr(Inner(), "size", 1), "no member 'size'"),
        (lambda: ti.types.argpack(a=str), "needs a type that a kernel can take"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(ti.RaddleError, match=message):
        mistake()
