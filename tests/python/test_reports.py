"""Prints, assertions, bounds and warnings."""

import inspect
import linecache
import runpy

import numpy as np
import pytest

import raddle as ti


def test_print_takes_every_form_and_keeps_text_as_text(arch, capsys):
    @ti.kernel
    def show(n: int, x: float):
        v = ti.Vector([n, -n])
        print("100% {} é", n, x, v, [x, "a"], n > 0)
        print(f"{x:.2f}|{n:03d}|{{}}|{v}|{'w'!r}|{2**40}", end="; ")
        print("{1:.1e} {0} {name}".format(n, x, name=v.outer_product(v)), "%d%% %5.1f" % (n, x), sep="/")  # noqa: UP031, UP032

    show(7, 2.5)
    ti.sync()
    assert capsys.readouterr().out == (
        "100% {} é 7 2.500000 [7, -7] [2.500000, a] 1\n"
        "2.50|007|{}|[7, -7]|'w'|1099511627776; 2.5e+00 7 [[49, -49], [-49, 49]]/7%   2.5\n"
    )


def test_formats_give_what_python_would(cpu, capsys):
    def line(n):
        return "%5s|%-3s|%r|%i|%+-4d|%0+4d|" % ("a", "b", "c", 3, n, n) + "{!r}".format("d")  # noqa: UP031

    traced = ti.func(line)

    @ti.kernel
    def show(n: int):
        print(traced(n))

    show(7)
    assert capsys.readouterr().out == line(7) + "\n"


def test_prints_of_a_parallel_loop_are_whole(arch, capsys):
    @ti.kernel
    def show():
        for i in range(500):
            print(i, i * i)

    show()
    ti.sync()
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(f"{i} {i * i}" for i in range(500))


def test_assert_is_checked_only_when_debugging(arch):
    @ti.kernel
    def check(limit: int) -> int:
        for i in range(100):
            assert i != limit, f"reached {i}: 5% {{}}"
        assert limit != -2
        return 10 // (limit + 1)

    assert check(3) == 2
    ti.init(arch, debug=True)
    for limit, message in (3, r"reached 3: 5% \{\}"), (-2, "assert limit != -2"), (-1, "integer division of 10 by 0"):
        with pytest.raises(ti.TaichiAssertionError, match=message):
            check(limit)
    assert check(-6) == -2


def test_a_checked_subscript_reads_zero_drops_writes_and_raises_later(arch):
    ti.init(arch, check_out_of_bound=True)
    x, y = ti.Vector.field(2, int, (2, 3)), ti.field(int, 4)
    x.fill(5)
    line = inspect.currentframe().f_lineno + 5

    @ti.kernel
    def stray():
        for i in y:
            y[i] = x[0, i].y + 1

    stray()
    with pytest.raises(ti.RaddleAssertionError, match=r"index \[0, 3\] is out of range .* shape \[2, 3\]") as failure:
        ti.sync()
    assert f'"{__file__}", line {line}, in stray' in str(failure.value)
    assert y.to_numpy().tolist() == [6, 6, 6, 1]

    @ti.kernel
    def overrun(a: ti.types.ndarray()):
        for i in range(4):
            a[i] = 9

    whole = np.zeros(4, np.int32)
    with pytest.raises(ti.RaddleAssertionError):
        overrun(whole[:2])
    assert whole.tolist() == [9, 9, 0, 0]


def test_bounds_can_be_set_for_an_argument_an_access_or_a_kernel(arch):
    x = ti.field(int, 3)
    x.from_numpy(np.array([1, 2, 3]))

    @ti.kernel
    def read(a: ti.types.ndarray(boundary="clamp"), i: int) -> tuple[int, int]:
        return a[i], ti.with_bounds("clamped", x)[i]

    @ti.kernel
    def careful(i: int) -> int:
        ti.set_bounds("checked")
        return x[i]

    assert [read(np.array([7, 8], np.int32), i) for i in (-9, 1, 9)] == [(7, 1), (8, 2), (8, 3)]
    with pytest.raises(ti.RaddleAssertionError, match=r"index \[3\]"):
        careful(3)
    assert careful(2) == 3


@pytest.mark.parametrize("part", [np.s_[1:1], np.s_[:, 1:1], np.s_[1:1, ::2]])
def test_a_clamped_access_to_an_empty_array_reads_0_and_writes_nothing(arch, part):
    out = ti.field(int, 40)

    @ti.kernel
    def poke(a: ti.types.ndarray(boundary="clamp")):
        for i in out:
            out[i] = a[i, 1]
        a[1, 1] = 3
        a[-1, 9] += 1

    whole = np.full((3, 3), 7, np.int32)
    poke(whole.copy())
    assert out.to_numpy().tolist() == [7] * 40
    poke(whole[part])
    assert not out.to_numpy().any()
    assert (whole == 7).all()


def test_a_clamped_access_to_an_empty_slice_or_field_reads_0(arch):
    x, nothing = ti.field(int, 3), ti.field(int, 0)
    x.fill(7)

    @ti.kernel
    def read(length: int) -> tuple[int, int]:
        ti.set_bounds("clamped")
        nothing[0] = 5
        return x.slice(1, length)[4], nothing[0]

    assert [read(1), read(0)] == [(7, 0), (0, 0)]


@pytest.mark.needs("recursion")
def test_a_func_clamps_its_own_parameter(arch):
    @ti.func
    def nearest(a: ti.types.ndarray(boundary="clamp"), i):
        return a[i]

    @ti.real_func
    def total(a: ti.types.ndarray(boundary="clamp"), i: int) -> int:
        return 0 if i < 0 else a[i] + total(a, i - 1)

    @ti.kernel
    def read(a: ti.types.ndarray(), i: int) -> tuple[int, int]:
        return nearest(a, i), total(a, i)

    assert read(np.arange(10, dtype=np.int32)[:3], 5) == (2, 9)


def test_a_wide_index_of_a_component_is_checked_before_it_is_narrowed(arch):
    ti.init(arch, debug=True, verify_ir=True)

    @ti.kernel
    def pick(row: ti.i64, column: ti.u32) -> int:
        m = ti.Matrix([[1, 2], [3, 4]])
        return m[row, column]

    assert pick(1, 0) == 3
    with pytest.raises(ti.RaddleAssertionError, match="index 4294967297 is out of range for matrix"):
        pick(2**32 + 1, 0)
    with pytest.raises(ti.RaddleAssertionError, match="index 4294967295 is out of range for matrix"):
        pick(0, 2**32 - 1)


def test_warnings_name_their_line(cpu):
    x = ti.field(int, 4)
    line = inspect.currentframe().f_lineno

    @ti.kernel
    def sloppy(a: float):
        last = 0
        for i in x:
            for _ in ti.static(range(3)):
                x[i] = a
            last = i

    with pytest.warns(ti.RaddleWarning) as caught:
        sloppy(1.5)
    assert {(warning.filename, warning.lineno - line, str(warning.message)[:15]) for warning in caught} == {
        (__file__, 7, "this store may "),
        (__file__, 8, "iterations race"),
    }


def test_a_failure_ends_a_loop_that_it_would_make_endless(arch):
    ti.init(arch, debug=True)
    x = ti.field(int, 8)

    @ti.kernel
    def search():
        for start in range(4):
            i = ti.i64(start)
            while x[i] == 0:
                i += 1

    with pytest.raises(ti.RaddleAssertionError, match=r"index \[8\] is out of range"):
        search()


def test_a_failed_check_shows_its_statement_and_the_calls(arch):
    ti.init(arch, debug=True)
    x = ti.field(int, 4)

    @ti.func
    def same(é):
        return é

    @ti.func
    def fetch(i):
        value = same(1) + x[i]
        return value

    @ti.kernel
    def run(é: int):
        for i in x:
            x[i] = é + fetch(é) * 2

    with pytest.raises(ti.RaddleAssertionError) as failure:
        run(9)
    assert [line.rpartition(", ")[2] for line in str(failure.value).splitlines()[1:]] == [
        "in fetch",
        "    value = same(1) + x[i]",
        "    ^^^^^^^^^^^^^^^^^^^^^^",
        "called from",
        "in run",
        "    x[i] = é + fetch(é) * 2",
        "               ^^^^^^^^",
    ]


@pytest.mark.parametrize("later_text", ["", "def (", "\n" * 9 + "pass"])
def test_a_failed_check_survives_an_edit_of_its_file(tmp_path, later_text):
    ti.init(debug=True)
    path = tmp_path / "edited.py"
    path.write_text("import raddle as ti\n@ti.kernel\ndef run(n: int):\n    assert n > 0\nrun(1)\n")
    run = runpy.run_path(str(path))["run"]
    path.write_text(later_text)
    linecache.checkcache(str(path))
    with pytest.raises(ti.RaddleAssertionError, match=r'edited.py", line 4$'):
        run(0)


def test_text_of_python_values_is_a_string_while_compiling(cpu, capsys):
    dt, is_on, axis, table = 0.5, True, ti.Vector([0.25, 1]), {"dt=0.5": 3}

    @ti.kernel
    def show(n: int) -> int:
        ti.static_print(f"{dt} {is_on} {axis:.1f}", "%.2f" % dt)  # noqa: UP031
        print("(" + f"{dt} {is_on}" + ")", f"{dt}" + f" {n}", f"{f'{dt}':>4}", (f"{dt}" + " %d") % n)
        return table[f"dt={dt}"] + table["dt=" + f"{dt}"]

    assert show(7) == 6
    ti.sync()
    assert capsys.readouterr().out == "0.5 True [0.2 1.0] 0.50\n(0.500000 1) 0.500000 7  0.5 0.5 7\n"


def test_text_of_run_time_values_takes_no_format(cpu):
    @ti.kernel
    def show(n: int):
        print(f"{f'{n}':>4}")

    with pytest.raises(ti.RaddleTypeError, match="format each value"):
        show(1)


def test_a_dict_prints_its_run_time_values(cpu, capsys):
    @ti.kernel
    def show(n: int):
        print({"a": n, 2: [n + 1, {"b": n}]}, {"c": 0.5})

    show(7)
    ti.sync()
    assert capsys.readouterr().out == "{'a': 7, 2: [8, {'b': 7}]} {'c': 0.5}\n"


@pytest.mark.parametrize("make", [ti.field, ti.ndarray])
def test_a_func_clamps_and_checks_cells_that_are_no_array_argument(arch, make):
    cells, floats = make(int, 4), make(float, 4)
    cells.from_numpy(np.arange(1, 5))

    @ti.func
    def nearest(a: ti.types.ndarray(int, boundary="clamp"), i):
        return a[i]

    @ti.kernel
    def read(passed: ti.template(), i: int) -> tuple[int, int]:
        return nearest(cells, i), nearest(passed, -i)

    assert read(cells, 5) == (4, 1)
    with pytest.raises(ti.RaddleArgumentError, match="expected an array of i32"):
        read(floats, 0)
