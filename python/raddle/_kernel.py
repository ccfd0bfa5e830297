"""Kernels. A launch is native code, which comes here only to plan, to compile, or to explain a mistake."""

import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any, NoReturn, TypeVar

from raddle import _native, _runtime
from raddle._annotations import is_template, template
from raddle._cached import cached
from raddle._compound_types import is_value_type
from raddle._field import Field
from raddle._matrix import from_components
from raddle._struct_field import StructField
from raddle._tracing.arguments import FieldIdentityNeeded
from raddle._tracing.failure import TracingError
from raddle._tracing.parameters import plan_parameter, receive
from raddle._tracing.reads import Reads, current_reads
from raddle._tracing.results import KernelResults, is_result_type, leaf_types, unflatten
from raddle._tracing.source import Source
from raddle._tracing.statements import Executor
from raddle.errors import RaddleArgumentError, RaddleError, RaddleSyntaxError

Class = TypeVar("Class", bound=type)


class KernelCompiler:
    """The Python side of a `_native.Kernel`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Source(function)
        self._kernel: weakref.ref[_native.Kernel] | None = None
        self._result_types: list[_native.ValueType] = []
        #: For each program's key, the objects whose addresses are in it: weakly where they allow that.
        self._guards: dict[bytes, list[object]] = {}
        #: For the part of a key that leaves out which fields it was given, the latest trace and what that read.
        self._twins: dict[bytes, tuple[_native.Program, Reads]] = {}

    def _fail(self, kind: type[RaddleError], message: str) -> NoReturn:
        raise kind(f"{message}\n{self._source.describe()}") from None

    @cached
    def _annotations(self) -> dict[str, Any]:
        """For each parameter, in order."""
        source, annotations = self._source, {}
        is_method = source.function.__qualname__.rpartition(".")[0].rpartition(".")[2] not in ("", "<locals>")
        for position, (name, parameter) in enumerate(source.signature.parameters.items()):
            if (
                parameter.kind is not inspect.Parameter.POSITIONAL_OR_KEYWORD
                or parameter.default is not parameter.empty
            ):
                self._fail(RaddleSyntaxError, f"'{name}' must be a plain parameter, with no default and no * or /")
            annotations[name] = source.annotations.get(name, template if is_method and position == 0 else None)
        return annotations

    def plan(self, kernel: _native.Kernel) -> _native.Plan:
        _runtime.own(self)
        self._kernel = weakref.ref(kernel)
        returned = self._source.annotations.get("return")
        if returned is not None and not is_result_type(returned):
            self._fail(
                RaddleSyntaxError, "a kernel can return a scalar, a vector, a matrix, a struct or a tuple of them"
            )
        self._result_types = leaf_types(returned)
        returns_scalar = is_value_type(returned) and not self._result_types[0].shape
        annotations = self._annotations
        try:
            return _native.Plan([plan_parameter(*item) for item in annotations.items()], returns_scalar)
        except RaddleSyntaxError as error:
            self._fail(RaddleSyntaxError, str(error))

    def _discard(self) -> None:
        self._guards.clear()
        self._twins.clear()
        if self._kernel and (kernel := self._kernel()):
            kernel._plan = None

    def bind(self, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        try:
            return self._source.signature.bind(*args, **kwargs).args
        except TypeError as error:
            self.reject(None, str(error))

    def reject(self, position: int | None, reason: str) -> NoReturn:
        argument = "" if position is None else f"argument '{list(self._annotations)[position]}' of "
        self._fail(RaddleArgumentError, f"{argument}{self._source.name}(): {reason}")

    def specialise(
        self,
        programs: dict[bytes, _native.Program],
        key: bytes,
        twin_key: bytes,
        arguments: list[Any],
        identities: list[object],
        fields: list[object],
        device: _native.Device | None,
    ) -> _native.Program | None:
        """Finds or traces the program for a new key, of which `twin_key` leaves out the addresses of the `fields`.
        None means that the kernel must be traced for the fields themselves."""
        try:
            if fields:
                program = self._shared_trace(twin_key, arguments, identities, device)
            else:
                program = self._trace_noting(None, arguments, device)
        except FieldIdentityNeeded:
            return None
        except TracingError as failure:
            raise failure.for_user() from None
        self._keep(programs, key, program, identities + fields)
        return program

    def _shared_trace(
        self, twin_key: bytes, arguments: list[Any], identities: list[object], device: _native.Device | None
    ) -> _native.Program:
        pairs = zip(self._annotations.values(), arguments, strict=True)
        templates = [item for kind, item in pairs if is_template(kind) and not isinstance(item, Field | StructField)]
        if (twin := self._twins.get(twin_key)) and twin[1].are_unchanged(templates):
            return twin[0]
        reads = Reads(templates)
        program = self._trace_noting(reads, arguments, device)
        self._keep(self._twins, twin_key, (program, reads), identities)
        return program

    def _trace_noting(
        self, reads: Reads | None, arguments: list[Any], device: _native.Device | None
    ) -> _native.Program:
        """With `reads`, fields are arguments of the program."""
        outer = current_reads.set(reads)
        try:
            return self._trace_where_data_is(device, lambda: self._trace(arguments, reads is not None))
        finally:
            current_reads.reset(outer)

    def _keep(self, table: dict[bytes, Any], key: bytes, entry: object, identities: list[object]) -> None:
        """Until one of the objects whose addresses are in the key dies."""
        guards = self._guards

        def forget(_: object) -> None:
            table.pop(key, None)
            guards.pop(key, None)

        guards[key] = [_guard(item, forget) for item in identities]
        table[key] = entry

    def _trace_where_data_is(self, device: _native.Device | None, body: Callable[[], None]) -> _native.Program:
        """With no device among its arguments, a kernel goes to that of the fields that it names."""
        try:
            with _runtime.device(device) as target:
                _runtime.compile_for(target)
                return _native.trace(target, self._source.name, body)
        except TracingError as failure:
            if device is not None or not isinstance(failure.cause, _runtime.RaddleDeviceMismatchError):
                raise
            theirs = failure.cause.theirs
        return self._trace_where_data_is(theirs, body)

    def _trace(self, arguments: list[Any], shares_fields: bool) -> None:
        names: dict[str, Any] = {}
        for position, (name, annotation) in enumerate(self._annotations.items()):
            try:
                names[name] = receive(annotation, arguments[position], shares_fields)
            except RaddleArgumentError as error:
                self.reject(position, str(error))
        results = KernelResults(self._source.annotations.get("return"), self._result_types)
        if not Executor(self._source, names, results).run() and self._result_types:
            self._fail(RaddleSyntaxError, f"{self._source.name}() can reach its end without returning a value")

    def result(self, components: list[Any]) -> Any:
        rest = iter(components)
        values = (from_components(kind, rest) for kind in self._result_types)
        return unflatten(values, self._source.annotations["return"])


def _guard(item: object, forget: Callable[[object], None]) -> object:
    """An address may be reused once its object dies, so either hear of that or prevent it."""
    with contextlib.suppress(TypeError):
        return weakref.ref(item, forget)
    return item


class BoundKernel(functools.partial[Any]):
    """A kernel that is a method, with its instance. Unlike Python's own bound method, it can bind `grad` too."""

    @property
    def __func__(self) -> Any:
        return self.func

    @property
    def __self__(self) -> object:
        return self.args[0]

    @property
    def grad(self) -> Callable[..., None]:
        return functools.partial(self.__func__.grad, self.__self__)

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":
            return MethodType(self.__func__.__wrapped__, self.__self__)
        return getattr(self.__func__, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BoundKernel) and other.func is self.func and other.__self__ is self.__self__

    def __hash__(self) -> int:
        return hash((self.func, id(self.__self__)))


def adjoint_of(kernel: _native.Kernel) -> Callable[..., None]:
    def grad(*args: Any, **kwargs: Any) -> None:
        """Runs the kernel backwards from the present values: moves its outputs' gradients to its inputs'."""
        _native.describe(kernel, kernel._compiler.bind(*args, **kwargs), _native.Action.launch_adjoint)

    return grad


def kernel(function: Callable[..., Any]) -> Any:
    """Makes a function whose outermost `for` loops run in parallel on the device. Its first call compiles it."""
    return functools.update_wrapper(_native.Kernel(KernelCompiler(function)), function)


def data_oriented(cls: Class) -> Class:
    """Marks a class whose methods include kernels and funcs. They already bind as any method does."""
    return cls
