"""The exceptions that Raddle raises."""


class RaddleError(Exception):
    """The base of them all."""


class RaddleCompilationError(RaddleError):
    """A kernel cannot be compiled."""


class RaddleSyntaxError(RaddleCompilationError, SyntaxError):
    """A construct stands where the language does not allow it."""


class RaddleNameError(RaddleCompilationError, NameError):
    """A name is not defined."""


class RaddleTypeError(RaddleCompilationError, TypeError):
    """Operands have the wrong type or shape."""


class RaddleIndexError(RaddleCompilationError, IndexError):
    """A subscript is known to be out of range."""


class RaddleRuntimeError(RaddleError, RuntimeError):
    """A launch, a field or a device failed."""


class RaddleArgumentError(RaddleRuntimeError, TypeError, ValueError):
    """A kernel or a host function was called with the wrong arguments."""


class RaddleLayoutError(RaddleSyntaxError, RaddleArgumentError):
    """A field's shape, order and offset do not agree."""


class RaddleBufferError(RaddleArgumentError, BufferError):
    """Memory cannot be shared with another library."""


class RaddleAssertionError(RaddleRuntimeError, AssertionError):
    """An assertion or a check failed while a kernel ran."""


class RaddleUnsupportedError(RaddleError, AttributeError):
    """A name that Taichi has stands for something that Raddle does not do."""


class RaddleWarning(UserWarning):
    """Something works, but probably does not do what was meant."""
