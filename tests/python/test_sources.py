"""Finding and reading a kernel's source."""

import ast
import gc
import linecache
import os
import runpy
import weakref

import pytest

import raddle as ti
from raddle import _native

pytestmark = pytest.mark.usefixtures("cpu")

PROGRAM = '''import raddle as ti
if True:
    @ti.kernel
    def compute(été: int) -> int:
        """Größe.
At the margin."""
# So is this.
        return (été +
1)

@ti.kernel
def broken():
    façade = "é" and missing
'''


@pytest.mark.parametrize(
    "data",
    [
        PROGRAM.encode(),
        PROGRAM.replace("\n", "\r\n").encode(),
        PROGRAM.encode("utf-8-sig"),
        PROGRAM.replace("    ", "\t").rstrip().encode(),
        ("# coding: latin-1\n" + PROGRAM).encode("latin-1"),
    ],
    ids=["plain", "CRLF", "BOM", "tabs", "Latin-1"],
)
def test_text_forms(data, tmp_path):
    (path := tmp_path / "prögram.py").write_bytes(data)
    module = runpy.run_path(str(path))
    assert module["compute"](2) == 3
    with pytest.raises(ti.RaddleNameError) as caught:
        module["broken"]()
    assert str(caught.value).endswith('façade = "é" and missing\n                     ^^^^^^^')


def test_editing_the_file_later_does_not_change_a_kernel(tmp_path):
    (path := tmp_path / "program.py").write_text(PROGRAM, encoding="utf-8")
    old = runpy.run_path(str(path))
    path.write_text(PROGRAM.replace("1)", "100)"), encoding="utf-8")
    new = runpy.run_path(str(path))
    assert (old["compute"](2), new["compute"](2)) == (3, 102)


def test_a_notebook_cell(monkeypatch):
    # IPython and Jupyter make a cell's text known in this way.
    name, scope = "<ipython-input-1-abc>", {}
    monkeypatch.setitem(linecache.cache, name, (len(PROGRAM), None, PROGRAM.splitlines(keepends=True), name))
    exec(compile(PROGRAM, name, "exec"), scope)
    assert scope["compute"](2) == 3


def test_missing_source_is_explained():
    scope = {}
    exec(compile(PROGRAM, "<nowhere>", "exec"), scope)
    with pytest.raises(ti.RaddleSyntaxError, match=r"source of compute\(\) is not available"):
        scope["compute"](2)


def test_postponed_annotations_see_enclosing_locals(tmp_path):
    (path := tmp_path / "program.py").write_text("""from __future__ import annotations
import raddle as ti

def make(real):
    class Solver:
        pair = ti.types.vector(2, real)

        @ti.func
        def third(self: Solver, x: real):
            return x / 3

        @ti.kernel
        def thirds(self, v: pair) -> real:
            return self.third(v.y)

    return Solver()

solver = make(ti.f64)
""")
    assert runpy.run_path(str(path))["solver"].thirds([0, 1]) == pytest.approx(1 / 3, rel=1e-15)


# fmt: off
def test_lines_at_the_margin_do_not_end_a_function(cpu):
    @ti.kernel
    def total() -> int:
        a = (1 +
    2)
# A comment.
        return a + len("""
four""") + (0
)
        """Nothing runs
here."""

    assert total() == 8
# fmt: on


@pytest.mark.parametrize("edit", [lambda text: text.replace("first", "other"), lambda text: "\n\n" + text + "("])
def test_a_kernel_defined_after_its_file_was_edited_is_refused(edit, tmp_path):
    text = "import raddle as ti\ndef make():\n @ti.kernel\n def first() -> int:\n  return 1\n return first\n"
    (path := tmp_path / "program.py").write_text(text)
    make = runpy.run_path(str(path))["make"]
    path.write_text(edit(text).replace("1", "22"))
    with pytest.raises(ti.RaddleSyntaxError, match="has changed since"):
        make()()


POSTPONED_MEMBERS = """from __future__ import annotations
import raddle as ti
def make(real):
    @ti.dataclass
    class Inner:
        x: real
    @ti.dataclass
    class Outer:
        inner: Inner
    return Outer
"""


def test_postponed_annotations_of_a_dataclass_see_the_locals_around_it(tmp_path):
    (path := tmp_path / "program.py").write_text(POSTPONED_MEMBERS)
    assert runpy.run_path(str(path))["make"](ti.f16).field(1).inner.x.dtype is ti.f16


def test_a_file_name_need_not_be_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.py")
    path.write_text("import raddle as ti\n@ti.kernel\ndef one() -> int:\n    return 1\n")
    assert runpy.run_path(str(path))["one"]() == 1


def test_a_tree_costs_the_collector_nothing_and_is_still_freed():
    tree = _native.parse(PROGRAM)
    assert ast.dump(tree) == ast.dump(ast.parse(PROGRAM))
    statements = [weakref.ref(node) for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    assert not any(gc.is_tracked(statement()) for statement in statements)
    del tree
    assert not any(statement() for statement in statements)


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_parsing_leaves_the_collector_as_it_was(switch, request):
    request.addfinalizer(gc.enable)
    switch()
    with pytest.raises(SyntaxError):
        _native.parse("def")
    assert gc.isenabled() == (switch is gc.enable)
