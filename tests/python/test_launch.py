"""Passing arguments to kernels, and getting results back."""

import collections
import ctypes
import enum
import gc
import os
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raddle as ti

SCALARS = {
    ti.u1: np.bool_, ti.i8: np.int8, ti.i16: np.int16, ti.i32: np.int32, ti.i64: np.int64, ti.u8: np.uint8,
    ti.u16: np.uint16, ti.u32: np.uint32, ti.u64: np.uint64, ti.f16: np.float16, ti.f32: np.float32, ti.f64: np.float64,
}  # fmt: skip


@pytest.mark.parametrize("dtype", SCALARS, ids=str)
def test_every_scalar_type_makes_the_round_trip(dtype, arch):
    @ti.kernel
    def swap(x: dtype, array: ti.types.ndarray(dtype)) -> dtype:
        old = array[0]
        array[0] = x
        return old

    kind = SCALARS[dtype]
    limits = np.finfo(kind) if ti.types.is_real(dtype) else None if dtype is ti.u1 else np.iinfo(kind)
    low, high = (kind(limits.min), kind(limits.max)) if limits else (np.False_, np.True_)
    array = np.array([low])
    assert swap(high, array) == low.item()
    assert swap(low.item(), array) == high.item()


def test_keywords_and_matrix_arguments(arch):
    @ti.kernel
    def transform(m: ti.math.mat2, v: ti.math.vec2, scale: float) -> ti.math.vec2:
        return m @ v * scale

    assert transform([[1, 2], [3, 4]], scale=2, v=ti.Vector([1, 0])).to_list() == [2, 6]
    assert transform(ti.math.mat2(1), np.array([1, 2]), np.int8(1)).to_list() == [3, 3]
    assert transform.__name__ == "transform"


def test_many_arguments(arch):
    @ti.kernel
    def total(m: ti.types.matrix(7, 7, int)) -> ti.types.matrix(7, 7, int):
        return m.transpose()

    values = np.arange(49).reshape(7, 7)
    np.testing.assert_array_equal(total(values), values.T)


@ti.kernel
def stamp(a: ti.types.ndarray(ti.i32, 2)):
    for row, column in a:
        a[row, column] = 2 * a[row, column] + 100 * row + column + a.shape[0]


@pytest.mark.parametrize(
    "view",
    [lambda a: a, lambda a: a.T, lambda a: a[1::2, 3:30:3], lambda a: a[::-1, ::-2], lambda a: a[:0]],
    ids=["contiguous", "column-major", "strided", "reversed", "empty"],
)
def test_writes_reach_a_numpy_view_and_nothing_else(view, arch):
    ours, expected = (np.arange(6 * 37, dtype=np.int32).reshape(6, 37) for _ in range(2))
    row, column = np.indices(view(ours).shape)
    view(expected)[...] = 2 * view(expected) + 100 * row + column + len(row)
    stamp(view(ours))
    np.testing.assert_array_equal(ours, expected)


def test_a_read_only_array_may_be_read_but_not_written(arch):
    @ti.kernel
    def total(a: ti.types.ndarray()) -> int:
        result = 0
        for index in ti.grouped(a):
            result += a[index]
        return result

    constant = np.broadcast_to(np.int32(3), (4, 5))
    assert total(constant) == 60
    with pytest.raises(ti.RaddleArgumentError, match="read-only"):
        stamp(constant)


def test_trailing_axes_are_the_element(arch):
    @ti.kernel
    def apply(m: ti.types.ndarray(ti.math.mat2, 1), v: ti.types.ndarray(ti.types.vector())):
        for i in m:
            v[i] = m[i] @ v[i] + v.n + len(m.element_shape)

    m, v = np.arange(12, dtype=np.float32).reshape(3, 2, 2), ti.Vector.ndarray(2, float, 3)
    v.fill([1, 0])
    apply(m, v)
    np.testing.assert_array_equal(v.to_numpy(), m[:, :, 0] + 4)


def test_an_array_that_offers_only_dlpack(arch):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

        __dlpack__ = __dlpack_device__ = None

    @ti.kernel
    def second(a: ti.types.ndarray()) -> int:
        return a[1]

    assert second(Foreign(np.array([5, 6]))) == 6


def test_overlapping_arguments_behave_as_written(arch):
    @ti.kernel
    def shuffle(a: ti.types.ndarray(), b: ti.types.ndarray()) -> int:
        a[1] = 1
        b[0] = 2
        return a[1]

    array = np.zeros(3, np.int32)
    assert (shuffle(array, array.copy()), shuffle(array, array[1:])) == (1, 2)


class Kind(enum.Enum):
    FIRST = 1


def test_twin_fields_share_a_trace(arch, capsys):
    captured, twin, longer = ti.field(int, 4), ti.field(int, 4), ti.field(int, 5)

    @ti.kernel
    def mark(cells: ti.template(), settings: ti.template()) -> int:
        ti.static_print(cells.shape)
        captured[0] = Kind.FIRST.value * settings.inlined() * settings.inner.number * ti.math.ivec2(settings.vector.x).y
        cells[0] = int(np.sqrt(4))
        return captured[0]

    settings = Settings()
    assert [mark(cells, settings) for cells in (captured, twin, longer)] == [2, 1, 1]
    assert (capsys.readouterr().out, twin[0]) == ("(4,)\n(5,)\n", 2)


@ti.data_oriented
class Settings:
    def __init__(self):
        self.number, self.items, self.array = 1, [{"key": 1}], np.ones(1, np.int32)
        self.vector, self.struct, self.inner = ti.Vector([1]), ti.Struct(member=1), types.SimpleNamespace(number=1)
        self.stack, self.inner.owner, self.draws = [2, 1], self, iter([1, 2])
        self.queue, self.field = collections.deque([1]), ti.field(int, ())
        self.field[None] = 1
        self.marked = ti.field(int, ())
        self.marked.number = 1

    def change(self):
        self.number = self.items[0]["key"] = self.array[0] = self.vector[0] = self.struct.member = 2
        self.inner.number = self.queue[0] = self.marked.number = 2
        self.field = ti.field(int, ())
        self.field[None] = 2

    @property
    def computed(self):
        return self.number

    def plain(self):
        return self.number

    @ti.func
    def inlined(self):
        return self.number


@pytest.mark.parametrize(
    "source",
    """self.number self.items[0]["key"] self.array[0] self.vector[0] self.struct.member self.inner.number self.queue[0]
    self.field[None] self.computed self.plain() self.inlined() getattr(self,"number") outer items[0][0]["key"]
    self.stack.pop() self.draws.__next__() self.marked.number""".split(),
)
def test_a_new_field_sees_what_has_changed_in_python(cpu, tmp_path, source):
    (path := tmp_path / "paint.py").write_text(
        "import raddle as ti\nouter = 1\n@ti.kernel\n"
        f"def paint(cell: ti.template(), self: ti.template(), items: ti.template()):\n    cell[None] = {source}\n"
    )
    exec(compile(path.read_text(), path, "exec"), names := {})
    settings, old, new = Settings(), ti.field(int, ()), ti.field(int, ())
    names["paint"](old, settings, (settings.items,))
    settings.change()
    names["outer"] = 2
    for cell in new, old:
        names["paint"](cell, settings, (settings.items,))
    assert (old[None], new[None]) == (1, 2)


def test_a_field_keeps_its_trace_after_the_kernel_stops_sharing(cpu):
    @ti.kernel
    def paint(cells: ti.template()):
        cells[0] = number

    number, dense, sparse = 1, ti.field(int, 4), ti.field(int)
    ti.root.pointer(ti.i, 4).place(sparse)
    paint(dense)
    number = 2
    for cells in sparse, dense:
        paint(cells)
    assert (dense[0], sparse[0]) == (1, 2)


def test_a_shared_trace_keeps_no_object_alive(cpu):
    @ti.kernel
    def paint(cell: ti.template(), settings: ti.template()):
        cell[None] = settings.inner.number + settings.inlined()

    objects = ti.field(int, ()), Settings()
    paint(*objects)
    references = list(map(weakref.ref, objects))
    del objects
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_foreign_array_of_vectors_keeps_its_own_scalars(cpu):
    @ti.kernel
    def nudge(points: ti.types.ndarray(ti.math.vec2)):
        for i in points:
            points[i] += 2**-40

    nudge(points := np.ones((1, 2)))
    assert points.tolist() == [[1 + 2**-40] * 2]
    for wrong in np.ones((1, 3)), ti.Vector.ndarray(2, ti.f64, 1):
        with pytest.raises(ti.RaddleArgumentError, match="expected an array of"):
            nudge(wrong)


@pytest.mark.parametrize("way", ["comparison", "attribute", "dictionary", "helper"])
def test_a_kernel_that_tells_twins_apart_gets_the_field_itself(way, cpu):
    first, second = ti.field(int, 4), ti.field(int, 4)
    first.number, second.number = 1, 2

    def look_up(cells):
        return 1 if cells is first else 2

    @ti.kernel
    def number(cells: ti.template()) -> int:
        if ti.static(way == "comparison"):
            return 1 if ti.static(first == cells) else 2
        elif ti.static(way == "attribute"):
            return cells.number
        elif ti.static(way == "dictionary"):
            return {first: 1, second: 2}[cells]
        else:
            return look_up(cells)

    assert [number(cells) for cells in (first, second, first)] == [1, 2, 1]


def test_immutable_templates_count_by_value(cpu):
    traces = []

    @ti.kernel
    def note(value: ti.template()):
        traces.append(value)

    def values():
        return [1, True, 1.0, -0.0, 0.0, 10 ** len(range(30)), "".join("ab"), (1, (2,)), ((1,), 2), None, ti.f32, note]

    for value in [*values(), *values(), np.int16(1), np.float32(1)]:
        note(value)
    assert repr(traces) == repr(values())


@pytest.mark.parametrize("kind", [complex, np.complex64, np.complex128, np.bytes_])
def test_complex_and_bytes_templates_count_by_value(cpu, kind):
    traced = []

    @ti.kernel
    def size(value: ti.template()) -> float:
        ti.static(traced.append(value))
        return ti.static(len(value) if kind == np.bytes_ else float(value.imag))

    sizes = [2, 3, 4, 2, 3, 4]
    assert [size(kind(b"a" * n if kind is np.bytes_ else n * 1j)) for n in sizes] == sizes
    assert len(traced) == 3


def test_template_objects_are_held_weakly_and_their_addresses_may_be_reused(cpu):
    class Holder:
        def __init__(self, value):
            self.value = value

        def get(self):
            return self.value

    @ti.kernel
    def read(holder: ti.template(), getter: ti.template()) -> int:
        return holder.value + getter()

    for value in range(8):
        holder = Holder(value)
        reference = weakref.ref(holder)
        assert read(holder, holder.get) == 2 * value
        del holder
        assert reference() is None


def test_a_dropped_kernel_is_freed(cpu):
    @ti.kernel
    def one() -> int:
        return 1

    assert one() == 1
    reference = weakref.ref(one)
    del one
    gc.collect()
    assert reference() is None


def test_many_threads_compile_and_launch_at_once(compiled_arch):
    @ti.kernel
    def total(array: ti.types.ndarray(), scale: ti.template()) -> int:
        result = 0
        for i in array:
            result += array[i] * scale
        return result

    def work(number):
        array = ti.ndarray(int, 5000)
        array.fill(number)
        return {total(array, number % 3) for _ in range(30)}

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(12))) == [{5000 * number * (number % 3)} for number in range(12)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_launch(cpu):
    @ti.kernel
    def count(n: int) -> int:
        result = 0
        for i in range(n):
            result += i % 2
        return result

    assert count(2_000_000) == 1_000_000
    if not (child := os.fork()):
        try:
            os._exit(count(4_000_000) != 2_000_000)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_a_kernel_can_be_shown_without_being_run(compiled_arch):
    @ti.data_oriented
    class Counter:
        def __init__(self):
            self.x = ti.field(float, 64)

        @ti.kernel
        def root(self, a: float):
            for i in self.x:
                self.x[i] = ti.sqrt(a + i)

    counter = Counter()
    assert "parallel %0 in 0 to 64" in ti.ir(counter.root, 1.0)
    assert "sqrt" in ti.assembly(counter.root, 1.0)
    assert not counter.x.to_numpy().any()
    with pytest.raises(ti.RaddleArgumentError, match="expected a kernel"):
        ti.ir(print)


def test_ctypes_arrays_are_arrays(arch):
    @ti.kernel
    def count(cells: ti.types.ndarray()):
        for i, j in cells:
            cells[i, j] = 3 * i + j

    cells = (ctypes.c_int32 * 3 * 2)()
    count(cells)
    assert [list(row) for row in cells] == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(ti.RaddleArgumentError, match="format '>i'"):
        count(np.zeros((2, 3), ">i4"))
