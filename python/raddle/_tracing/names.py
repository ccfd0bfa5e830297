"""The locals of one call of a function."""

from typing import Any

_UNBOUND = object()


class Names(dict[str, Any]):
    """What a block declares is undone at its end, so a block costs nothing for the names outside it."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        super().__init__(parameters)
        self._hidden: list[tuple[str, Any]] = []

    def declare(self, name: str, value: Any) -> None:
        self._hidden.append((name, self.get(name, _UNBOUND)))
        self[name] = value

    def begin_block(self) -> int:
        return len(self._hidden)

    def end_block(self, block: int) -> None:
        """Ends those inside it too."""
        while len(self._hidden) > block:
            name, earlier = self._hidden.pop()
            if earlier is _UNBOUND:
                del self[name]
            else:
                self[name] = earlier
