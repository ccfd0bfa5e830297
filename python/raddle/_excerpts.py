"""Showing the user's lines in an error."""

import ast
import linecache
from collections.abc import Sequence

from raddle._native import parse

_MOST_CALLS_SHOWN = 12


def excerpt(file: str, number: int, function: str, lines: Sequence[str], node: ast.expr | ast.stmt | None) -> str:
    """The place and the text of a line, with the node that starts on it underlined."""
    place = f'  File "{file}", line {number}, in {function}'
    if number > len(lines):
        return place
    line = lines[number - 1].rstrip()
    shown = f"{place}\n    {line.lstrip()}"
    if node is None:
        return shown
    # Columns count bytes.
    start = len(line.encode()[: node.col_offset].decode().lstrip())
    end = len(line.encode()[: node.end_col_offset if node.end_lineno == node.lineno else None].decode().lstrip())
    return f"{shown}\n    {' ' * start}{'^' * (end - start)}"


def chain(places: list[str]) -> str:
    """What follows an error's message: where it happened, and then the calls that led there."""
    if len(places) > _MOST_CALLS_SHOWN:
        places = [*places[: _MOST_CALLS_SHOWN - 1], f"  ({len(places) - _MOST_CALLS_SHOWN} more calls)", places[-1]]
    return "\n" + "\ncalled from\n".join(places)


def trail(locations: list[tuple[str, int, int]]) -> str:
    """The same for an error that comes after tracing, which knows only files, lines and columns."""
    return chain([_find(*location, is_call=depth > 0) for depth, location in enumerate(locations)])


def _find(file: str, line: int, column: int, is_call: bool) -> str:
    """The innermost statement around the position, or the call that starts there. With no column, that very line."""
    lines = linecache.getlines(file)
    text = linecache.getline(file, line)
    position = line, column - 1 if column else len(text) - len(text.lstrip())
    try:
        tree = parse("".join(lines))
    except SyntaxError:  # The file has been edited since.
        tree = parse("")
    # The walk goes from the outside in.
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.stmt | ast.Call)
        and (node.lineno, node.col_offset) <= position < (node.end_lineno, node.end_col_offset)
    ]
    functions = ["<module>"] + [node.name for node in around if isinstance(node, ast.FunctionDef)]
    if not around:
        return f'  File "{file}", line {line}'
    calls = [node for node in around if isinstance(node, ast.Call) and (node.lineno, node.col_offset) == position]
    found = calls[0] if is_call and calls else [node for node in around if isinstance(node, ast.stmt)][-1]
    if not column and found.lineno != line:
        return excerpt(file, line, functions[-1], lines, None)
    return excerpt(file, found.lineno, functions[-1], lines, found)
