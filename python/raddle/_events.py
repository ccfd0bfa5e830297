"""What the user does in a `GUI`, and the widgets that they do it to."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field


class EventType(enum.Enum):
    MOTION = enum.auto()
    PRESS = enum.auto()
    RELEASE = enum.auto()


class Keys:
    """The keys of events. Any other is a character, in lower case, or a name such as "F1"."""

    SHIFT, CTRL, ALT, CAPSLOCK = "Shift", "Control", "Alt", "Caps_Lock"
    ESCAPE, RETURN, TAB, BACKSPACE, SPACE = "Escape", "Return", "Tab", "BackSpace", " "
    UP, DOWN, LEFT, RIGHT = "Up", "Down", "Left", "Right"
    LMB, MMB, RMB, WHEEL, MOVE = "LMB", "MMB", "RMB", "Wheel", "Motion"
    EXIT = "WMClose"


@dataclass
class Event:
    type: EventType = EventType.MOTION
    key: str = Keys.MOVE
    pos: tuple[float, float] = (0.0, 0.0)
    modifier: list[str] = field(default_factory=list)
    #: How far the wheel turned, right and up, at 120 to a notch.
    delta: tuple[int, int] = (0, 0)


class EventFilter:
    """Matches the events that have any of some types, keys or pairs of them; with none, every event."""

    def __init__(self, *e_filter: EventType | str | Sequence[EventType | str]) -> None:
        self.filter = {item if isinstance(item, EventType | str) else tuple(item) for item in e_filter}

    def match(self, e: Event) -> bool:
        return not self.filter or not self.filter.isdisjoint((e.type, e.key, (e.type, e.key)))


@dataclass
class Label:
    text: str
    value: float


@dataclass
class Slider(Label):
    minimum: float
    maximum: float
    step: float

    @property
    def fraction(self) -> float:
        span = self.maximum - self.minimum
        return min(max((self.value - self.minimum) / span, 0), 1) if span else 0

    def slide_to(self, fraction: float) -> None:
        span = self.maximum - self.minimum
        distance = fraction * span
        if self.step:
            distance = round(distance / self.step) * self.step
        self.value = self.minimum + min(max(distance, 0), span)


@dataclass
class Button:
    text: str
    key: str


Widget = Label | Button
