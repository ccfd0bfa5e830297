"""Holds the C++ includes and Python's imports to the project's layers."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = [
    "core",
    "runtime",
    "deploy",
    "ir",
    "lang",
    "lib",
    "passes",
    "autodiff",
    "interp",
    "codegen",
    "driver",
    "embed",
    "algorithms",
    "distributed",
    "tensor",
]


def includes(folder):
    """Each file's path within the folder, with each header that it includes."""
    found = [
        (path.relative_to(ROOT / folder), header)
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cpp", ".def")
        for header in re.findall(r'^#include ([<"].*?)[>"]', path.read_text(encoding="utf-8"), re.MULTILINE)
    ]
    assert found
    return found


def layer(path):
    """A header that stands directly in include/raddle gathers the others, so it is above them all."""
    parts = Path(path).parts
    return LAYERS.index(parts[0]) if len(parts) > 1 else len(LAYERS)


def test_a_layer_uses_only_those_below_it():
    upward = [
        (path, header)
        for path, header in includes("src") + includes("include/raddle")
        if header.startswith('"') and layer(header[1:].removeprefix("raddle/")) > layer(path)
    ]
    assert upward == []


def test_only_code_generation_sees_llvm():
    everything = includes("src") + includes("include") + includes("python/native")
    assert {path.parts[0] for path, header in everything if header[1:].startswith("llvm")} == {"codegen"}


def test_public_headers_and_the_python_module_use_nothing_private():
    private = [
        (path, header)
        for path, header in includes("include") + includes("python/native")
        if header.startswith("<fmt") and path.parts[0] == "raddle" or (ROOT / "src" / header[1:]).is_file()  # noqa: RUF021
    ]
    assert private == []


def test_the_private_python_modules_use_no_public_one_but_errors():
    package = ROOT / "python/raddle"
    public = {f"raddle.{path.stem}" for path in package.glob("[a-z]*")} - {"raddle.errors"}
    upward = [
        (path.name, node.lineno)
        for path in [*package.glob("_[a-z]*.py"), *package.glob("_tracing/*.py")]
        if not path.is_symlink()  # The demo is an example.
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and public & {node.module, *(f"{node.module}.{x.name}" for x in node.names)}
    ]
    assert upward == []
