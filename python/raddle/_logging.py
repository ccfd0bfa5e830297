"""The logging level. Raddle keeps no log, so all that a level does is to hide `RaddleWarning` if it is above `WARN`."""

import warnings

from raddle.errors import RaddleArgumentError, RaddleWarning

_LEVELS = ("trace", "debug", "info", "warn", "error", "critical", "off")
TRACE, DEBUG, INFO, WARN, ERROR, CRITICAL = _LEVELS[:-1]

_threshold = _LEVELS.index(INFO)


def _rank(level: str) -> int:
    if level not in _LEVELS:
        raise RaddleArgumentError(f"the logging level must be one of {', '.join(_LEVELS)}, but got {level!r}")
    return _LEVELS.index(level)


def set_logging_level(level: str) -> None:
    global _threshold
    was_warning = is_logging_effective(WARN)
    _threshold = _rank(level)
    if is_logging_effective(WARN) != was_warning:
        warnings.simplefilter("ignore" if was_warning else "default", RaddleWarning)


def is_logging_effective(level: str) -> bool:
    return _rank(level) >= _threshold
