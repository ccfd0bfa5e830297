"""What editors and type checkers are told."""

import ast
import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import raddle as ti
from raddle import _native

PACKAGE = Path(ti.__file__).parent
TYPICAL = Path(__file__).parent / "programs/typical.py"


def test_a_typical_program_runs_and_passes_mypy(tmp_path):
    assert runpy.run_path(str(TYPICAL))["gui"].frame == 2
    options = ["--strict", "--no-warn-return-any", "--follow-imports=silent", "--config-file=", "--cache-dir", tmp_path]
    environment = os.environ | {"MYPYPATH": str(PACKAGE.parent)}
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, TYPICAL], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_checkers_see_every_name_that_is_imported_late():
    tree = ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8"))
    imported = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assert {*ti._LATE_MODULES, *ti._LATE_NAMES} <= imported


def test_the_members_of_every_public_class_can_be_listed():
    spaces = [ti, *(getattr(ti, name) for name in ti._LATE_MODULES), ti.simt.block]
    for space in spaces:
        for _, kind in inspect.getmembers(space, inspect.isclass):
            assert inspect.getmembers(kind)
    assert ti.Field.grad.__doc__ == "The derivative of the loss by each cell."


def declarations(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            yield (node.target if isinstance(node, ast.AnnAssign) else node.targets[0]).id, node


def parameters(function):
    """The names of those that may be keywords, after a None for each of the others."""
    return [None] * len(function.args.posonlyargs) + [parameter.arg for parameter in function.args.args]


def overloads(function):
    """mypy's stubtest cannot see into nanobind's functions, but they carry their signatures as text."""
    for text, *_ in getattr(function, "__nb_signature__", []):
        # Annotations may name C++ types, and defaults are only marked.
        inside = text[text.index("(") + 1 : text.rindex(") ->")]
        while (plainer := re.sub(r"\[[^][]*\]|<[^<>]*>", "", inside)) != inside:
            inside = plainer
        names = ", ".join(re.split("[:=]", parameter)[0] for parameter in inside.split(","))
        yield ast.parse(f"def f({names}): ...").body[0]


def accepts(actual, declared):
    ours, theirs = parameters(declared), parameters(actual)
    pairs = zip(ours, theirs, strict=True)
    return len(ours) == len(theirs) and all(name in (None, "self", other) for name, other in pairs)


def mismatches(body, space, prefix):
    declared = dict(declarations(body))
    for name, node in declared.items():
        if not hasattr(space, name):
            yield f"{prefix}{name} is not in the module"
        elif isinstance(node, ast.ClassDef):
            yield from mismatches(node.body, getattr(space, name), f"{name}.")
        elif isinstance(node, ast.FunctionDef):
            actual = list(overloads(getattr(space, name)))
            if actual and not any(accepts(overload, node) for overload in actual):
                yield f"{prefix}{name} takes {[parameters(overload) for overload in actual]}"
    if space is not _native.Value:  # Its stub derives from Any, which stands for the methods of vectors.
        yield from (f"{prefix}{name} is not in the stub" for name in vars(space).keys() - declared if name[0] != "_")


def test_the_stub_matches_the_native_module():
    stub = ast.parse((PACKAGE / "_native.pyi").read_text(encoding="utf-8"))
    assert not "\n".join(mismatches(stub.body, _native, ""))


def test_a_wrong_stub_is_noticed():
    found = set(mismatches(ast.parse("def absent(): ...\ndef clamp(x): ...").body, _native, ""))
    assert {"absent is not in the module", "clamp takes [['x', 'xmin', 'xmax']]", "mix is not in the stub"} <= found


def test_the_stub_of_tensors_matches_their_native_module():
    stub = ast.parse((PACKAGE / "tensor/_core.pyi").read_text(encoding="utf-8"))
    definitions = [node for node in stub.body if not isinstance(node, ast.AnnAssign)]
    assert not "\n".join(mismatches(definitions, sys.modules[f"{ti.tensor.__name__}._core"], ""))
