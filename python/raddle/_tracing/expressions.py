"""Evaluating expressions. A result is a Python object, an `Expr`, or a `Place` that can also be assigned."""

import ast
import builtins
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from types import MethodType
from typing import Any, ClassVar

import numpy as np

from raddle import _native
from raddle._atomics import TAKES_PLACE
from raddle._loops import check_turns, grouped
from raddle._matrix import Matrix
from raddle._native import Place, Value
from raddle._static import static
from raddle._storage import Storage
from raddle._struct import Struct, as_runtime, each_leaf, is_assignable, sequence_like
from raddle._tracing.arguments import FieldIdentityNeeded, reveals_field
from raddle._tracing.builtin_functions import REPLACEMENTS
from raddle._tracing.failure import locate
from raddle._tracing.names import Names
from raddle._tracing.reads import current_reads
from raddle._tracing.source import Source
from raddle._tracing.text import Text, joined, text_of, with_braces, with_percents
from raddle.errors import RaddleNameError, RaddleSyntaxError, RaddleTypeError

OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda a, b: with_percents(a, b) if isinstance(a, str) else a % b,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}
_UNARY: dict[type, Callable[[Any], Any]] = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert}

_CONTAINERS = (Struct, list, tuple, dict)
_UNSUPPORTED = {
    ast.Lambda: "a kernel cannot hold a lambda; use a func",
    ast.FunctionDef: "a kernel cannot hold a def; define the func outside it",
    ast.GeneratorExp: "a kernel cannot hold a generator expression; use a list comprehension",
}


def unsupported(node: ast.AST) -> RaddleSyntaxError:
    return RaddleSyntaxError(_UNSUPPORTED.get(type(node), f"a kernel cannot use Python's '{type(node).__name__}'"))


def read(value: Any) -> Any:
    """What the value is now: later stores to the places in it are not seen."""
    if type(value) is Place:
        return value.load()
    if not isinstance(value, _CONTAINERS):
        return value
    if isinstance(value, Struct):
        return value._map(read)
    if isinstance(value, (list, tuple)) and _may_change(value):
        return sequence_like(value, map(read, value))
    if type(value) is dict and _may_change(list(value.values())):
        return {key: read(item) for key, item in value.items()}
    return value


def _may_change(items: Sequence[Any]) -> bool:
    return _native.is_runtime(items) or any(
        isinstance(item, Struct) or (isinstance(item, (list, tuple)) and _may_change(item)) for item in items
    )


def _choose(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if condition else otherwise()`. A branch that gives a struct leaves it in locals."""
    block, structs = _native.begin_block(), []

    def branch(compute: Callable[[], Any]) -> Any:
        value = compute()
        if not isinstance(value, Struct):
            return value
        value = as_runtime(value)
        structs.append(each_leaf(lambda leaf: _native.declare_before(block, leaf.type), value))
        each_leaf(Place.store, structs[-1], value)
        return 0

    chosen = _native.choose(condition, lambda: branch(then), lambda: branch(otherwise))
    _native.end_block()
    if not structs:
        return chosen
    if len(structs) == 1 or condition.get_shape():
        raise RaddleTypeError("choosing a struct needs a scalar condition and a struct on both sides")
    return each_leaf(functools.partial(_native.select, condition), *structs)


def _is_temporary(node: ast.expr, value: Struct) -> bool:
    """Whether it is part of a value that was just computed, rather than of something with a name."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Call | ast.IfExp) and not is_assignable(value)


def unpack(value: Any, targets: Sequence[ast.expr]) -> Iterator[tuple[ast.expr, Any]]:
    items = list(value)
    if len(items) != len(targets):
        raise RaddleSyntaxError(f"cannot unpack {len(items)} values into {len(targets)} names")
    return zip(targets, items, strict=True)


class Inlinable:
    """A callee that is traced where it is called."""

    def takes_reference(self, position_or_name: int | str) -> bool:
        raise NotImplementedError


class Evaluator:
    """The names of one call of a function, and the meaning of each kind of expression."""

    def __init__(self, source: Source, names: dict[str, Any]) -> None:
        self.source = source
        self.names = Names(names)
        self._static_depth = 0
        self._reads = current_reads.get()
        if self._reads:
            self._reads.note_function(source.function)

    def evaluate(self, node: ast.expr) -> Any:
        try:
            return self._EXPRESSIONS[type(node)](self, node)
        except Exception as error:
            raise locate(error, self, self.source, node) from None

    def mark(self, node: ast.expr | ast.stmt) -> None:
        """The ops that follow come from this node."""
        _native.set_location(self.source.file, node.lineno + self.source.line_offset, node.col_offset + 1)

    def value(self, node: ast.expr) -> Any:
        return read(self.evaluate(node))

    def evaluate_marked(self, node: ast.expr) -> tuple[Any, bool]:
        """The value, and whether the expression is a call of `static`."""
        if not isinstance(node, ast.Call):
            return self.value(node), False
        callee = self.evaluate(node.func)
        try:
            result = self._call_with(callee, node)
        except Exception as error:
            raise locate(error, self, self.source, node) from None
        return (result, True) if callee is static else (read(result), False)

    def bind(self, target: ast.expr, value: Any) -> None:
        """Names a compile-time value."""
        if isinstance(target, ast.Name):
            self.names.declare(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            for inner, item in unpack(value, target.elts):
                self.bind(inner, item)
        else:
            raise RaddleSyntaxError("only a name can stand for a compile-time value")

    def assign(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def _unsupported(self, node: ast.expr) -> Any:
        raise unsupported(node)

    def _constant(self, node: ast.Constant) -> Any:
        return node.value

    def _name(self, node: ast.Name) -> Any:
        name = node.id
        if name in self.names:
            return self.names[name]
        function, cells = self.source.function, self.source.cells
        if name in cells or name in function.__globals__:
            value = cells[name].cell_contents if name in cells else function.__globals__[name]
            if self._reads:
                self._reads.note_name(function, name, value)
            return value
        if name in vars(builtins):
            return vars(builtins)[name]
        hint = " here; a local lasts until the end of its block" if name in function.__code__.co_varnames else ""
        raise RaddleNameError(f"the name '{name}' is not defined{hint}")

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self.evaluate(node.value)
        if node.attr == "format" and isinstance(owner, str):
            return functools.partial(with_braces, owner)
        value = getattr(owner, node.attr)
        if self._reads:
            self._reads.note_attribute(owner, node.attr, value)
        return value

    def _f_string(self, node: ast.JoinedStr) -> Text | str:
        return joined(map(self.value, node.values)).simplified()

    def _formatted(self, node: ast.FormattedValue) -> Text:
        value, spec = self.value(node.value), self.value(node.format_spec) if node.format_spec else ""
        if not isinstance(spec, str):
            raise RaddleTypeError("a format must be known while compiling")
        return text_of(repr(value) if isinstance(value, str) and node.conversion == ord("r") else value, spec)

    def _subscript(self, node: ast.Subscript) -> Any:
        container, index = self.evaluate(node.value), self.value(node.slice)
        if isinstance(container, list | tuple | dict | np.ndarray) and _native.is_runtime(index):
            raise RaddleTypeError(
                f"a {type(container).__name__} takes only compile-time indices; use a vector, or a static loop"
            )
        if isinstance(container, Storage) and not container._is_named:
            container._set_name(ast.unparse(node.value))
        return container[index]

    def _slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def _list(self, node: ast.List | ast.Tuple) -> list[Any]:
        items = []
        for item in node.elts:
            if isinstance(item, ast.Starred):
                items.extend(self.value(item.value))
            else:
                items.append(self.value(item))
        return items

    def _tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._list(node))

    def _dict(self, node: ast.Dict) -> dict[Any, Any]:
        entries: dict[Any, Any] = {}
        for key, item in zip(node.keys, node.values, strict=True):
            entries.update(self.value(item) if key is None else {self._key(key): self.value(item)})
        return entries

    def _key(self, node: ast.expr) -> Any:
        key = self.value(node)
        if _native.is_runtime(key):
            raise RaddleTypeError("the keys of a dict must be known while compiling")
        return key

    def _unroll(self, generators: list[ast.comprehension], emit: Callable[[], None], outer_turns: int = 1) -> None:
        if not generators:
            emit()
            return
        generator, scope = generators[0], self.names.begin_block()
        items = self.value(generator.iter)
        turns = outer_turns * operator.length_hint(items, 1)
        check_turns(turns)
        for item in items:
            self.names.end_block(scope)
            self.bind(generator.target, item)
            if all(self.value(condition) for condition in generator.ifs):
                self._unroll(generators[1:], emit, 1 if generator.ifs else turns)
        self.names.end_block(scope)

    def _list_comprehension(self, node: ast.ListComp) -> list[Any]:
        items: list[Any] = []
        self._unroll(node.generators, lambda: items.append(self.value(node.elt)))
        return items

    def _dict_comprehension(self, node: ast.DictComp) -> dict[Any, Any]:
        entries: dict[Any, Any] = {}
        self._unroll(node.generators, lambda: entries.update({self._key(node.key): self.value(node.value)}))
        return entries

    def _named(self, node: ast.NamedExpr) -> Any:
        self.assign(node.target, self.value(node.value))
        return self.value(node.target)

    def _binary(self, node: ast.BinOp) -> Any:
        """Takes `a + b + c...` in a loop, since a generated formula would exhaust Python's stack."""
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        result = self.value(chain[-1].left)
        for link in reversed(chain):
            try:
                result = OPERATORS[type(link.op)](result, self.value(link.right))
            except Exception as error:
                raise locate(error, self, self.source, link) from None
        return result

    def _unary(self, node: ast.UnaryOp) -> Any:
        operand = self.value(node.operand)
        if not isinstance(node.op, ast.Not):
            return _UNARY[type(node.op)](operand)
        return _native.logical_not(operand) if isinstance(operand, Value | Matrix) else not operand

    def _lazily(self, compute: Callable[[], Any]) -> Callable[[], Any]:
        """An operand that may be skipped is a block of its own."""

        def in_block() -> Any:
            scope = self.names.begin_block()
            result = compute()
            self.names.end_block(scope)
            return result

        return in_block

    def _short_circuit(self, is_and: bool, left: Any, right: Callable[[], Any]) -> Any:
        if isinstance(left, Value | Matrix):
            return (_native.logical_and if is_and else _native.logical_or)(left, self._lazily(right))
        return right() if bool(left) == is_and else left

    def _boolean(self, node: ast.BoolOp, start: int = 0) -> Any:
        left = self.value(node.values[start])
        if start + 1 == len(node.values):
            return left
        return self._short_circuit(isinstance(node.op, ast.And), left, lambda: self._boolean(node, start + 1))

    def _compare(self, node: ast.Compare) -> Any:
        return self._chain(node, 0, self.value(node.left))

    def _chain(self, node: ast.Compare, link: int, left: Any) -> Any:
        kind = type(node.ops[link])
        if kind in (ast.Is, ast.IsNot):
            raise RaddleSyntaxError("a kernel cannot use 'is'; use ==")
        if kind in (ast.In, ast.NotIn) and not self._static_depth:
            raise RaddleSyntaxError("a kernel can use 'in' only inside static()")
        right = self.value(node.comparators[link])
        result = OPERATORS[kind](left, right)
        if link + 1 == len(node.ops):
            return result
        return self._short_circuit(True, result, lambda: self._chain(node, link + 1, right))

    def _conditional(self, node: ast.IfExp) -> Any:
        condition, is_static = self.evaluate_marked(node.test)
        if isinstance(condition, Value | Matrix):
            branches = (self._lazily(lambda: self.value(node.body)), self._lazily(lambda: self.value(node.orelse)))
            return _choose(condition, *branches)
        taken, skipped = (node.body, node.orelse) if condition else (node.orelse, node.body)
        if is_static or self._static_depth:
            return self.evaluate(taken)
        # The skipped operand never runs, but its type counts if either is a run-time value.
        result = self.value(taken)
        _native.begin_if(False)
        other = self._lazily(lambda: self.value(skipped))()
        needs_promotion = isinstance(result, Value) or isinstance(other, Value)
        other_type = _native.as_expr(other).type if needs_promotion else None
        _native.end_if()
        return result if other_type is None else _native.select(True, result, _native.coerce(0, other_type))

    def _call(self, node: ast.Call) -> Any:
        return self._call_with(self.evaluate(node.func), node)

    def _call_with(self, callee: Any, node: ast.Call) -> Any:
        if callee is static:
            self._static_depth += 1
            args, kwargs = self._arguments(node, lambda _: False)
            self._static_depth -= 1
            return static(*args, **kwargs)
        is_bound = type(callee) is MethodType
        function = callee.__func__ if is_bound else callee
        if isinstance(function, Inlinable):
            args, kwargs = self._arguments(
                node, lambda key: function.takes_reference(key + is_bound if isinstance(key, int) else key)
            )
            self.mark(node)
            if is_bound and isinstance(callee.__self__, Struct) and _is_temporary(node.func, callee.__self__):
                # The method may change `self`, so that needs a home.
                callee = MethodType(callee.__func__, each_leaf(_native.declare, as_runtime(callee.__self__)))
            return callee(*args, **kwargs)
        if callee is super and not node.args:
            first_parameter = self.source.definition.args.args[0].arg
            return super(self.source.cells["__class__"].cell_contents, self.names[first_parameter])
        takes_place = id(callee) in TAKES_PLACE
        args, kwargs = self._arguments(node, lambda key: takes_place and key in (0, "x"))
        if callee is not grouped and reveals_field((args, kwargs)):
            raise FieldIdentityNeeded
        if self._reads:
            self._reads.note_call(callee)
        return REPLACEMENTS.get(id(callee), callee)(*args, **kwargs)

    def _arguments(self, node: ast.Call, is_reference: Callable[[int | str], bool]) -> tuple[list[Any], dict[str, Any]]:
        args: list[Any] = []
        for item in node.args:
            if isinstance(item, ast.Starred):
                args.extend(self.value(item.value))
            else:
                args.append(self.evaluate(item) if is_reference(len(args)) else self.value(item))
        kwargs: dict[str, Any] = {}
        for keyword in node.keywords:
            if keyword.arg is None:
                named = self.value(keyword.value)
            else:
                named = {keyword.arg: (self.evaluate if is_reference(keyword.arg) else self.value)(keyword.value)}
            for name, argument in dict(named).items():
                if name in kwargs:
                    raise RaddleTypeError(f"this call got two values for the keyword '{name}'")
                kwargs[name] = argument
        return args, kwargs

    _EXPRESSIONS: ClassVar[dict[type, Callable[..., Any]]] = dict.fromkeys(ast.expr.__subclasses__(), _unsupported) | {
        ast.Constant: _constant,
        ast.Name: _name,
        ast.Attribute: _attribute,
        ast.Subscript: _subscript,
        ast.Slice: _slice,
        ast.List: _list,
        ast.Tuple: _tuple,
        ast.Dict: _dict,
        ast.ListComp: _list_comprehension,
        ast.DictComp: _dict_comprehension,
        ast.NamedExpr: _named,
        ast.BinOp: _binary,
        ast.UnaryOp: _unary,
        ast.BoolOp: _boolean,
        ast.Compare: _compare,
        ast.IfExp: _conditional,
        ast.Call: _call,
        ast.JoinedStr: _f_string,
        ast.FormattedValue: _formatted,
    }
