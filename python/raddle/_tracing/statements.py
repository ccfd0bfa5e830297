"""Executing statements."""

import ast
import contextlib
import enum
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from raddle import _native
from raddle._cells import Cells
from raddle._loops import Domain, Range, check_turns, grouped, ndrange
from raddle._matrix import Matrix
from raddle._native import Place, Value
from raddle._struct import Struct, as_runtime, each_leaf, is_assignable, leaves, sequence_like
from raddle._tracing.expressions import OPERATORS, Evaluator, unpack, unsupported
from raddle._tracing.failure import locate
from raddle._tracing.results import Results, convert
from raddle._tracing.source import Source
from raddle._tracing.text import text_of
from raddle.errors import RaddleSyntaxError, RaddleTypeError

_ATOMIC_UPDATES = {
    ast.Add: _native.opcodes["add"],
    ast.Sub: _native.opcodes["sub"],
    ast.BitAnd: _native.opcodes["bit_and"],
    ast.BitOr: _native.opcodes["bit_or"],
    ast.BitXor: _native.opcodes["bit_xor"],
}


class Jump(enum.Enum):
    """Says that the statements after this one cannot be reached, so they are not traced."""

    #: To somewhere in or just after the innermost loop.
    IN_LOOP = enum.auto()
    RETURN = enum.auto()


class _Loop:
    """An open loop. One that is unrolled is a block, and so is its present turn."""

    def __init__(self, block: int | None = None) -> None:
        self.block = block
        self.turn = 0
        #: How many times its body is traced, with the unrolled loops around it.
        self.turns = 1
        self.may_break = self.may_continue = False
        #: Whether a `break` has made the remaining turns unreachable.
        self.is_over = False


def declare(value: Any) -> Any:
    """A local that holds a copy of the value, or a container of them. Other objects stand for themselves."""
    if isinstance(value, Value | int | float | complex | Matrix | np.number | np.bool_):
        return _native.declare(value)
    if isinstance(value, Struct):
        return each_leaf(_native.declare, as_runtime(value))
    if type(value) is dict:
        return {key: declare(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return sequence_like(value, map(declare, value))
    return value


class Executor(Evaluator):
    """Traces one call of a function."""

    def __init__(self, source: Source, names: dict[str, Any], results: Results) -> None:
        super().__init__(source, names)
        self._results = results
        self._loops: list[_Loop] = []

    def run(self) -> bool:
        """Traces the body, and says whether every path through it ends in a `return`."""
        jump = self._block(self.source.definition.body)
        _native.end_block()
        return jump is Jump.RETURN

    def _block(self, body: list[ast.stmt]) -> Jump | None:
        scope = self.names.begin_block()
        source, jump = self.source, None
        for node in body:
            try:
                self.mark(node)
                jump = self._STATEMENTS.get(type(node), Executor._unsupported_statement)(self, node)
            except Exception as error:
                raise locate(error, self, source, node) from None
            if jump:
                break
        self.names.end_block(scope)
        return jump

    def _unsupported_statement(self, node: ast.stmt) -> None:
        raise unsupported(node)

    def _pass(self, node: ast.Pass) -> None:
        pass

    def _expression(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _assert(self, node: ast.Assert) -> None:
        if not _native.is_debugging():
            return
        _native.begin_if(self.value(node.test))
        _native.begin_else()
        message = self._lazily(lambda: self.value(node.msg) if node.msg else ast.unparse(node))()
        _native.fail_assertion(text_of(message).pieces)
        _native.end_if()

    def _place(self, target: ast.expr, is_sum: bool = False) -> Any:
        """A place, or a struct of them."""
        place = self.evaluate(target)
        if isinstance(place, _native.SparseEntry):
            if not is_sum:
                raise RaddleSyntaxError("an entry of a sparse matrix builder takes only += and -=")
        elif isinstance(place, Cells):
            raise RaddleSyntaxError(f"cannot assign to '{ast.unparse(target)}': it is many cells; use a loop or fill()")
        elif not is_assignable(place):
            reason = (
                "arguments of a kernel, variables of a loop and results of expressions are read-only; use a local"
                if isinstance(leaves(place)[0] if isinstance(place, Struct) else place, Value)
                else "it is a Python value, fixed while compiling"
            )
            raise RaddleSyntaxError(f"cannot assign to '{ast.unparse(target)}': {reason}")
        return place

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name) and target.id not in self.names:
            self.names.declare(target.id, declare(value))
        elif isinstance(target, ast.Tuple | ast.List):
            for inner, item in unpack(value, target.elts):
                self.assign(inner, item)
        else:
            each_leaf(Place.store, self._place(target), as_runtime(value) if isinstance(value, Struct) else value)

    def _assign(self, node: ast.Assign) -> None:
        value, is_static = self.evaluate_marked(node.value)
        for target in node.targets:
            if is_static:
                self._check_new(target, "an alias")
                self.bind(target, value)
            else:
                self.assign(target, value)

    def _check_new(self, target: ast.expr, role: str) -> None:
        for node in ast.walk(target):
            if isinstance(node, ast.Name) and node.id in self.names:
                raise RaddleSyntaxError(f"'{node.id}' is already declared, so it cannot be {role}")

    def _annotated_assign(self, node: ast.AnnAssign) -> None:
        if not isinstance(node.target, ast.Name) or node.value is None:
            raise RaddleSyntaxError("an annotated assignment needs a name and a value")
        value = convert(self.value(node.value), self.value(node.annotation))
        earlier = self.names.get(node.target.id)
        if isinstance(earlier, Place) and isinstance(value, Value) and earlier.type != value.type:
            raise RaddleSyntaxError(f"'{node.target.id}' is already declared as {earlier.type}")
        self.assign(node.target, value)

    def _augmented_assign(self, node: ast.AugAssign) -> None:
        place, kind = self._place(node.target, isinstance(node.op, ast.Add | ast.Sub)), type(node.op)
        if isinstance(place, Struct):
            raise RaddleTypeError("a struct has no arithmetic; update its members")
        if kind in _ATOMIC_UPDATES:
            place.atomic(_ATOMIC_UPDATES[kind], self.value(node.value))
        else:
            place.store(OPERATORS[kind](place.load(), self.value(node.value)))

    def _if(self, node: ast.If) -> Jump | None:
        """Takes a chain of `elif`s in a loop, since a long one would exhaust Python's stack."""
        scope, jumps, opened = None, list[Jump | None](), 0
        while True:
            condition, is_static = self.evaluate_marked(node.test)
            if is_static and condition:
                jumps.append(self._block(node.body))
                break
            if not is_static:
                self._begin_if(node, condition)
                opened += 1
                jumps.append(self._block(node.body))
                _native.begin_else()
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                jumps.append(self._block(node.orelse))
                break
            # What the first test declares outlasts the statement.
            node, scope = node.orelse[0], self.names.begin_block() if scope is None else scope
            self.mark(node)
        for _ in range(opened):
            _native.end_if()
        if scope is not None:
            self.names.end_block(scope)
        if None in jumps:
            return None
        return jumps[0] if len(set(jumps)) == 1 else Jump.IN_LOOP

    def _begin_if(self, node: ast.If, condition: Any) -> None:
        try:
            _native.begin_if(condition)
        except Exception as error:
            raise locate(error, self, self.source, node.test) from None

    def _loop_body(self, node: ast.For | ast.While) -> _Loop:
        self._loops.append(_Loop())
        self._block(node.body)
        _native.end_loop()
        return self._loops.pop()

    def _while(self, node: ast.While) -> Jump | None:
        _check_no_else(node)
        scope = self.names.begin_block()
        _native.begin_loop()
        condition = self.value(node.test)
        _native.loop_while(condition)
        loop = self._loop_body(node)
        self.names.end_block(scope)
        is_endless = isinstance(condition, int) and condition and not loop.may_break
        return Jump.RETURN if is_endless else None

    def _for(self, node: ast.For) -> Jump | None:
        _check_no_else(node)
        items, is_static = self.evaluate_marked(node.iter)
        if is_static:
            return self._unrolled_for(node, items)
        scope = self.names.begin_block()
        with contextlib.ExitStack() as contexts:
            if isinstance(items, range | Range):
                self._name_indices(node.target, [_begin_range(items)], is_writable=False)
            elif isinstance(items, Domain):
                self._check_new(node.target, "the variable of a loop")
                self.bind(node.target, contexts.enter_context(items._loop()))
            else:
                self._begin_grid(node.target, items)
            self._loop_body(node)
        self.names.end_block(scope)
        return None

    def _begin_grid(self, target: ast.expr, items: Any) -> None:
        space = items._indices if isinstance(items, grouped) else items
        if not isinstance(space, ndrange | Cells):
            raise RaddleTypeError(
                f"a loop runs over a range, an ndrange, a field or an ndarray; to unroll one over a "
                f"{type(space).__name__}, wrap it in static()"
            )
        indices = _native.begin_for(space._bounds) if isinstance(space, ndrange) else space._begin_for()
        if isinstance(items, grouped):
            # No vector is empty, but None is the whole subscript of a field with no axes.
            self.bind(target, _native.declare(indices) if indices else None)
        else:
            self._name_indices(target, indices, is_writable=isinstance(space, ndrange))

    def _name_indices(self, target: ast.expr, indices: list[_native.Expr], is_writable: bool) -> None:
        targets = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
        if len(targets) != len(indices):
            raise RaddleSyntaxError(
                f"this loop has {len(indices)} indices but names {len(targets)}; grouped() gives them as one vector"
            )
        if not is_writable:
            self._check_new(target, "the variable of a loop")
        for inner, index in zip(targets, indices, strict=True):
            self.bind(inner, _native.declare(index) if is_writable else index)

    def _unrolled_for(self, node: ast.For, items: Any) -> Jump | None:
        turns = operator.length_hint(items, 1) * (self._loops[-1].turns if self._loops else 1)
        check_turns(turns)
        scope, loop, result = self.names.begin_block(), _Loop(_native.begin_block()), None
        loop.turns = turns
        self._loops.append(loop)
        for item in items:
            self.names.end_block(scope)
            self.bind(node.target, item)
            loop.turn, loop.may_continue = _native.begin_block(), False
            jump = self._block(node.body)
            _native.end_block()
            if jump is Jump.RETURN and not loop.may_continue:
                result = None if loop.may_break else jump
                break
            if loop.is_over:
                break
        self._loops.pop()
        _native.end_block()
        self.names.end_block(scope)
        return result

    def _break(self, node: ast.Break) -> Jump:
        loop = self._loops[-1]
        loop.may_break = True
        if loop.block is None:
            _native.break_loop()
        elif _native.is_unconditional_in(loop.turn):
            loop.is_over = True
        else:
            _native.leave_block(loop.block)
        return Jump.IN_LOOP

    def _continue(self, node: ast.Continue) -> Jump:
        loop = self._loops[-1]
        loop.may_continue = True
        if loop.block is None:
            _native.continue_loop()
        elif not _native.is_unconditional_in(loop.turn):
            _native.leave_block(loop.turn)
        return Jump.IN_LOOP

    def _return(self, node: ast.Return) -> Jump:
        self._results.give(node.value and self.value(node.value))
        if not _native.is_unconditional_in(self._results.block):
            _native.leave_block(self._results.block)
        return Jump.RETURN

    _STATEMENTS: ClassVar[dict[type, Callable[..., Jump | None]]] = {
        ast.Pass: _pass,
        ast.Assert: _assert,
        ast.Expr: _expression,
        ast.Assign: _assign,
        ast.AnnAssign: _annotated_assign,
        ast.AugAssign: _augmented_assign,
        ast.If: _if,
        ast.While: _while,
        ast.For: _for,
        ast.Break: _break,
        ast.Continue: _continue,
        ast.Return: _return,
    }


def _check_no_else(node: ast.For | ast.While) -> None:
    if node.orelse:
        raise RaddleSyntaxError("a loop in a kernel cannot have an else")


def _begin_range(items: range | Range) -> _native.Expr:
    if isinstance(items.step, int) and items.step == 1:
        return _native.begin_for([(items.start, items.stop)])[0]
    return _native.begin_stepped_for(items.start, items.stop, items.step)
