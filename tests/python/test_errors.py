"""Each mistake gets the right exception, a helpful message and the user's line."""

import runpy
import textwrap
import traceback

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("cpu")

PRELUDE = """import math
import raddle as ti
cells = ti.field(int, (4, 4))
limit = [3]
@ti.func
def double(a): return 2 * a
@ti.func
def forever(a): return forever(a)
def endless(a): return endless(a)
@ti.kernel
def other(): pass
@ti.kernel
def mistake(n: int, x: float, v: ti.math.vec2):
"""

Syntax, Type, Name, Index = ti.RaddleSyntaxError, ti.RaddleTypeError, ti.RaddleNameError, ti.RaddleIndexError

# The mistake is on the last line of each body, unless a line is marked.
MISTAKES = [
    ("a = missing", Name, "the name 'missing' is not defined"),
    ("if n:\n    a = 1\nb = a", Name, "a local lasts until the end of its block"),
    ("n = 1", Syntax, "cannot assign to 'n': arguments of a kernel, variables of a loop and results"),
    ("v.x += 1", Syntax, "cannot assign to 'v.x'"),
    ("for i in range(3):\n    i += 1", Syntax, "cannot assign to 'i'"),
    ("limit[0] = 1", Syntax, "it is a Python value"),
    ("i = 0\nfor i in range(3): pass", Syntax, "'i' is already declared, so it cannot be the variable of a loop"),
    ("a = 0\na = ti.static(cells)", Syntax, "cannot be an alias"),
    ("limit[0] = ti.static(1)", Syntax, "only a name can stand for a compile-time value"),
    ("a = 0\na: float = 1", Syntax, "already declared as i32"),
    ("a: int", Syntax, "needs a name and a value"),
    ("a, b, c = v", Syntax, "cannot unpack 2 values into 3 names"),
    ("a, b = x", Type, "a scalar cannot be unpacked"),
    ("a = 3_000_000_000", Type, "3000000000"),
    ("a = 2**70 + n", Type, "does not fit the default type"),
    ("a = ti.u8(300)", Type, "300 does not fit in u8"),
    ("a = n + 'text'", Type, "expected a number, vector or matrix, but got str"),
    ("a = n + None", Type, "but got NoneType"),
    ("a = v + ti.Vector([1, 2, 3])", Type, "vector"),
    ("a = ti.Vector([])", Type, "cannot be empty"),
    ("a = ti.Vector(n)", Type, "made from a list"),
    ("a = ti.Matrix([[1, 2], [3]])", Type, "rows of one length"),
    ("a = ti.Vector.zero(int, n)", Type, "positive compile-time integer"),
    ("a = v.cast(str)", Type, "expected a scalar type"),
    ("a = len(x)", Type, "a scalar has no length"),
    ("a = v.z", Syntax, "vector(2, f32) has no attribute 'z'"),
    ("a = v[2]", Index, "2"),
    ("a = v[2:]", Index, "this slice is empty"),
    ("a = v[:, 0]", Index, "expected 1 indices, but got 2"),
    ("a = ti.math.mat2(0)[:, 2]", Index, "index 2 is out of range for matrix(2, 2, f32)"),
    ("a = ti.math.mat2(0)[:, x]", Type, "an index must be an integer"),
    ("a = v[-1]", Syntax, "index -1 is negative"),
    ("a = ti.Vector.unit(2, 2)", Index, "index 2 is out of range for a length of 2"),
    ("a = ti.math.ffs(x)", Type, "ffs needs integers"),
    ("if n: pass\nelif v: pass", Type, "a condition must be a scalar"),
    ("a = endless(0)", ti.RaddleCompilationError, "a Python function that the kernel calls recurses too deeply"),
    ("a = cells[n]", Index, "takes 2 indices"),
    ("a = cells[x, 0]", Type, "integer"),
    ("a = limit[n]", Type, "a list takes only compile-time indices"),
    ("a = limit[1]", Index, "list index out of range"),
    ("a = {n: 1}", Type, "keys of a dict must be known while compiling"),
    ("a = math.sqrt(x)", Type, "known only at run time"),
    ("a = [1 for k in range(2) if n]", Type, "known only at run time"),
    ("a = 1 // 0", ti.RaddleCompilationError, "ZeroDivisionError"),
    ("if ti.static(n): pass", Type, "static() needs a value that is known while compiling"),
    ("if v: pass", Type, "a condition must be a scalar"),
    ("ti.atomic_add(n, 1)", Syntax, "the target of atomic_add must be a local or an element"),
    ("for i in range(3):\n    break", Syntax, "out of a parallel loop"),
    ("for i in cells: pass", Syntax, "this loop has 2 indices but names 1"),
    ("for i in limit: pass", Type, "wrap it in static()"),
    ("for i in range(n, n, n, n): pass", Type, "range takes 1 to 3 arguments"),
    ("for i in ti.ndrange((1, 2, 3)): pass", Type, "a pair of a beginning and an end"),
    ("for i in ti.ndrange(2.5): pass", Type, "bounds of ndrange must be integers"),
    ("while n: pass  # here\nelse: pass", Syntax, "cannot have an else"),
    ("return 1", Syntax, "a kernel that returns a value needs '-> type'"),
    ("double(1, 2)", Syntax, "double(): too many positional arguments"),
    ("forever(n)", ti.RaddleCompilationError, "their recursion must end while compiling"),
    ("other()", Syntax, "a kernel cannot call a kernel"),
    ("print(f'{n:{n}}')", ti.RaddleTypeError, "a format must be known while compiling"),
    ("print(f'{n * 0.5:d}')", ti.RaddleTypeError, "cannot format f32 as 'd'"),
    ("print('%d %d' % n)", ti.RaddleTypeError, "do not match its 1 values"),
    ("ti.set_bounds('wrap')", ti.RaddleArgumentError, "but got 'wrap'"),
    ("a = lambda: 1", Syntax, "cannot hold a lambda"),
    ("def inner(): pass", Syntax, "cannot hold a def"),
    ("a = sum(k for k in limit)", Syntax, "cannot hold a generator expression"),
    ("with limit: pass", Syntax, "cannot use Python's 'With'"),
    ("a = limit is None", Syntax, "cannot use 'is'"),
    ("a = n in limit", Syntax, "'in' only inside static()"),
    ("a = ti.no_such_function(n)", ti.RaddleCompilationError, "no attribute 'no_such_function'"),
]


@pytest.mark.parametrize(("body", "kind", "message"), MISTAKES, ids=[body for body, _, _ in MISTAKES])
def test_a_mistake_in_a_kernel(body, kind, message, tmp_path):
    text = PRELUDE + textwrap.indent(body, "    ")
    (path := tmp_path / "program.py").write_text(text)
    lines = text.splitlines()
    number = next((k for k, line in enumerate(lines, 1) if line.endswith("# here")), len(lines))
    mistake = runpy.run_path(str(path))["mistake"]
    with pytest.raises(kind) as caught:
        mistake(1, 1.0, [1, 2])
    assert message in str(caught.value).splitlines()[0]
    assert f'File "{path}", line {number}, in mistake\n    {lines[number - 1].strip()}\n' in str(caught.value)


def test_an_error_lists_the_inlined_calls_and_leaves_everything_usable():
    @ti.func
    def inner(v):
        return 1 + v.w

    @ti.func
    def outer(v):
        return 2 * inner(v)

    @ti.kernel
    def compute(n: ti.template()) -> int:
        total = 0
        for _ in range(1):
            total += outer(ti.Vector.one(int, n))
        return total

    first = test_an_error_lists_the_inlined_calls_and_leaves_everything_usable.__code__.co_firstlineno
    for _ in range(2):
        with pytest.raises(ti.RaddleCompilationError) as caught:
            compute(2)
        assert str(caught.value).splitlines()[1:] == [
            f'  File "{__file__}", line {first + 3}, in inner',
            "    return 1 + v.w",
            "               ^^^",
            "called from",
            f'  File "{__file__}", line {first + 7}, in outer',
            "    return 2 * inner(v)",
            "               ^^^^^^^^",
            "called from",
            f'  File "{__file__}", line {first + 13}, in compute',
            "    total += outer(ti.Vector.one(int, n))",
            "             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^",
        ]
        assert [frame.filename for frame in traceback.extract_tb(caught.tb)] == [__file__]
    assert compute(4) == 4


def test_an_error_in_a_host_call_shows_only_the_users_frames(cpu):
    x, structs = ti.field(ti.f32, 4), ti.Struct.field({"a": ti.f32}, shape=4)
    for call in [
        lambda: x[7],
        lambda: x.from_numpy([1, 2]),
        lambda: x.fill(None),
        lambda: x.copy_from(structs),
        lambda: structs.from_numpy({"a": [1, 2]}),
        lambda: ti.field(ti.f32, 2.5),
        lambda: ti.ndarray(ti.f32, -1),
    ]:
        with pytest.raises(ti.RaddleError) as caught:
            call()
        assert [frame.filename for frame in traceback.extract_tb(caught.tb)] == [__file__] * 2


def test_an_error_in_a_python_helper_shows_its_line():
    def helper(n):
        return 1 // n

    @ti.kernel
    def compute():
        helper(0)

    with pytest.raises(ti.RaddleCompilationError, match=r"in helper\n    return 1 // n\ncalled from\n.* in compute"):
        compute()


def some_paths(n):
    if n:
        return 1


def mixed_presence(n):
    if n:
        return
    return 1


def mixed_counts(n):
    if n:
        return 1, 2
    return 1


def mixed_shapes(n):
    if n:
        return ti.Vector([1, 2])
    return 1


def short_tuple(n) -> tuple[int, int]:
    return n


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (some_paths, "can reach its end without returning a value"),
        (mixed_presence, "either every return of a func gives a value, or none does"),
        (mixed_counts, "the same number of values"),
        (mixed_shapes, r"this returns i32, but an earlier return gives vector\(2, i32\)"),
        (short_tuple, "returns a tuple of 2 values"),
    ],
)
def test_returns_that_disagree(function, message):
    traced = ti.func(function)

    @ti.kernel
    def compute(n: int):
        traced(n)

    with pytest.raises(ti.RaddleCompilationError, match=message):
        compute(1)


def bare(n): ...
def defaulted(n: int = 1): ...
def unknown(n: "missing"): ...
def gives_text(n: int) -> str: ...
def gives_nothing(n: int) -> int: ...
def gives_none(n: int) -> int:
    return


async def asynchronous(n: int): ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (bare, "'n' must be annotated"),
        (defaulted, "'n' must be a plain parameter"),
        (unknown, "cannot read the annotation missing"),
        (gives_text, "a kernel can return a scalar"),
        (gives_nothing, "can reach its end without returning a value"),
        (gives_none, "this kernel must return a value"),
        (asynchronous, "must be made by a plain def"),
    ],
)
def test_a_bad_signature(function, message):
    with pytest.raises(ti.RaddleSyntaxError, match=message) as caught:
        ti.kernel(function)(1)
    assert f"in {function.__name__}\n" in str(caught.value)


@ti.kernel
def takes(n: int, v: ti.math.vec2, a: ti.types.ndarray(ti.math.vec2, 1)):
    pass


GOOD = {"n": 1, "v": [1, 2], "a": np.zeros((3, 2), np.float32)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 1.5}, "argument 'n' of takes(): expected i32, but got float"),
        ({"v": [1, 2, 3]}, "expected vector(2, f32), but got [1, 2, 3]"),
        ({"v": [1, "a"]}, "expected f32, but got str"),
        ({"a": [1]}, "expected an ndarray or a NumPy array, but got list"),
        ({"a": np.zeros((3, 3), np.float32)}, "but got one of vector(3, f32)"),
        ({"a": np.zeros((1, 3, 2), np.float32)}, "expected an array with ndim=1, but got ndim=2"),
        ({"a": np.zeros((), np.float32)}, "the element needs 1 axes"),
        ({"a": np.zeros((3, 2), np.longdouble)}, "cannot take an array of format 'g'"),
        ({"a": np.zeros((3, 2), ">f4")}, "cannot take an array of format '>f'"),
        ({"extra": 1}, "takes(): got an unexpected keyword argument 'extra'"),
    ],
)
def test_a_bad_argument(changes, message):
    with pytest.raises(ti.TaichiRuntimeTypeError) as caught:
        takes(**GOOD | changes)
    assert message in str(caught.value)
    assert f'File "{__file__}"' in str(caught.value)
    assert takes(**GOOD) is None


def place_after_use():
    level, cells = ti.root.dense(ti.i, 2), ti.field(int)
    level.place(cells)
    cells.fill(1)
    level.place(ti.field(int))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: takes(1), "missing a required argument: 'v'"),
        (lambda: takes(1, [1, 2], ti.Vector.field(2, float, 3)), "expected an ndarray, but got a field"),
        (lambda: ti.func(bare)(1), "is a func, so only a kernel can call it"),
        (lambda: ti.kernel(lambda: 1), "only a function made by def"),
        (lambda: ti.f32(1), "only inside a kernel"),
        (lambda: ti.atomic_add(1, 1), "only inside a kernel"),
        (ti.loop_config, "only inside a kernel"),
        (ti.random, "kernel"),
        (lambda: ti.field(str, 2), "expected a scalar type"),
        (lambda: ti.field(int, 2.5), "a shape must be made of integers"),
        (lambda: ti.field(int, 2, needs_grad=True), "only floats can have a gradient"),
        (lambda: ti.field(int, offset=1), "needs a shape"),
        (lambda: ti.field(int, (2, 2), order="ii"), "must name each of the field's 2 axes once"),
        (lambda: ti.field(int).to_numpy(), "this field has no shape"),
        (lambda: ti.field(int, 2)[0.5], "a subscript must be made of integers"),
        (lambda: list(ti.field(int, 2)), "only a kernel's for loop"),
        (lambda: ti.field(int, 2).fill([1, 2]), r"cannot store \[1, 2\] in an element of type i32"),
        (lambda: ti.field(int, (2, 3)).from_numpy(np.zeros((3, 2))), r"expected an array of shape \(2, 3\)"),
        (lambda: ti.field(int, 2).copy_from(ti.field(int, 3)), "the same shape"),
        (lambda: ti.root.dense(ti.i, 2).place(ti.field(int, 2)), "only a field with no shape can be placed"),
        (lambda: ti.root.pointer(ti.i, 0), "cannot have an extent of 0"),
        (lambda: ti.root.dense(ti.i, 2)[0], "a level holds no values"),
        (place_after_use, "this tree is already in use"),
        (lambda: ti.types.ndarray(boundary="wrap"), "boundary must be"),
        (lambda: ti.Matrix.field(2, 2, int, 1)[0][0], "a matrix takes 2 indices"),
        (lambda: ti.Vector("ab"), "made from a list of numbers"),
        (lambda: ti.math.vec3(1, 2), r"vector\(3, f32\) has 3 components, but got 2"),
    ],
)
def test_a_mistake_in_python_scope(action, message):
    with pytest.raises(ti.RaddleError, match=message):
        action()


def test_taichis_exception_names_catch_the_same_errors():
    assert issubclass(ti.TaichiNameError, NameError)
    assert issubclass(ti.TaichiSyntaxError, ti.TaichiCompilationError)
    assert issubclass(ti.TaichiRuntimeTypeError, ti.TaichiRuntimeError)
    assert ti.TaichiTypeError is ti.RaddleTypeError


def generated(folder, body):
    (path := folder / "program.py").write_text(f"import raddle as ti\n@ti.kernel\ndef k(n: int) -> int:\n{body}")
    return runpy.run_path(str(path))["k"]


def test_long_chains_do_not_exhaust_pythons_stack(tmp_path):
    branches = "".join(f"    elif n == {k}: a = {3 * k}\n" for k in range(1, 600))
    assert (
        generated(tmp_path, f"    a = 0\n    if n == 0: pass\n{branches}    return a{' + n' * 600}")(599) == 599 * 603
    )


@pytest.mark.parametrize(
    "statement",
    [
        "for i in ti.static(range(10**9)): a = i",
        "for i in ti.static(ti.grouped(ti.ndrange(10**9, 2))): a = i.x",
        "a = [i for i in range(10**4) for j in range(10**4)]",
        "for i in ti.static(range(10**4)):\n        for j in ti.static(range(10**4)): a = i",
    ],
)
def test_a_huge_unrolling_is_refused_at_once(tmp_path, statement):
    with pytest.raises(ti.RaddleCompilationError, match="the limit is 1,000,000"):
        generated(tmp_path, f"    {statement}\n    return n")(1)


def test_a_kernel_that_grows_too_long_is_refused(tmp_path):
    body = "    v = ti.Vector(list(range(200))) + n\n    for i in ti.static(range(10**5)): v = v * v\n    return v[0]"
    with pytest.raises(ti.RaddleCompilationError, match=r"(?s)grown past 1000000 operations.*v = v \* v"):
        generated(tmp_path, body)(1)


def test_deep_nesting_is_not_blamed_on_recursion(tmp_path):
    with pytest.raises(ti.RaddleCompilationError, match="nested too deeply"):
        generated(tmp_path, f"    return n{' or n' * 600}")(1)
