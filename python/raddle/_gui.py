"""A canvas with the interface of a window."""

import enum
import os
from collections import deque
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from raddle import _native
from raddle._images import as_floats, hex_to_rgb, imwrite
from raddle.errors import RaddleArgumentError

_WHITE = 0xFFFFFF


class EventType(enum.Enum):
    MOTION = enum.auto()
    PRESS = enum.auto()
    RELEASE = enum.auto()


class Widget:
    def __init__(self, value: float) -> None:
        self.value = value


class GUI:
    """Draws to an image, which `show` can save. There is no window, so the only events are those given to `post`.

    Positions run from 0 to 1 with y upwards, radii are in pixels, and colours are 0xRRGGBB.
    """

    class Event:
        def __init__(self, type: EventType, key: str, pos: tuple[float, float] = (0.0, 0.0)) -> None:
            self.type, self.key, self.pos = type, key, pos
            self.modifier: list[str] = []
            self.delta = (0, 0)

    MOTION, PRESS, RELEASE = EventType.MOTION, EventType.PRESS, EventType.RELEASE
    SHIFT, CTRL, ALT, CAPSLOCK = "Shift", "Control", "Alt", "Caps_Lock"
    ESCAPE, RETURN, TAB, BACKSPACE, SPACE = "Escape", "Return", "Tab", "BackSpace", " "
    UP, DOWN, LEFT, RIGHT = "Up", "Down", "Left", "Right"
    LMB, MMB, RMB, WHEEL, MOVE = "LMB", "MMB", "RMB", "Wheel", "Motion"
    EXIT = "WMClose"

    def __init__(
        self,
        name: str = "Raddle",
        res: int | Sequence[int] = 512,
        background_color: int = 0,
        show_gui: bool = True,
        fullscreen: bool = False,
        fast_gui: bool = False,
    ) -> None:
        del show_gui, fullscreen, fast_gui  # They describe a window.
        self.name = name
        width, height = np.broadcast_to(res, 2).tolist()
        self.res = (int(width), int(height))
        self.background_color = background_color
        self.running = True
        self.frame = 0
        self.fps_limit: float | None = 60
        self.event: GUI.Event | None = None
        self._events: deque[GUI.Event] = deque()
        self._pressed: set[str] = set()
        self._cursor = (0.0, 0.0)
        self._image = np.empty((*self.res, 4), np.float32)
        self.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self.running = False

    def clear(self, color: int | None = None) -> None:
        # One column, then copies of it: much quicker than broadcasting four numbers.
        self._image[0] = (*hex_to_rgb(self.background_color if color is None else color), 1)
        self._image[1:] = self._image[0]

    def show(self, file: str | os.PathLike[str] | None = None) -> None:
        """Ends the frame: saves it if a file is named, and clears the canvas."""
        if file is not None:
            imwrite(self._image[..., :3], file)
        self.frame += 1
        self.clear()

    def get_image(self) -> NDArray[np.float32]:
        """A copy of the canvas, with shape (width, height, 4)."""
        return self._image.copy()

    def set_image(self, img: Any) -> None:
        """Replaces the canvas with a field or array: grey, or with 2 to 4 channels."""
        image = as_floats(img)
        if image.shape[:2] != self.res:
            raise RaddleArgumentError(f"expected an image of size {self.res}, but got {image.shape[:2]}")
        channels = image.shape[2]
        for channel in range(3):
            self._image[..., channel] = image[..., channel % channels] if channels != 2 or channel < 2 else 0

    def _pixels(self, points: Any) -> NDArray[np.float32]:
        array = np.asarray(points, np.float32)
        if array.size and array.shape[-1] != 2:
            raise RaddleArgumentError(f"expected points with 2 coordinates, but got an array of shape {array.shape}")
        return array.reshape(-1, 2) * np.array(self.res, np.float32)

    def lines(self, begin: Any, end: Any, radius: Any = 1, color: Any = _WHITE) -> None:
        starts = self._pixels(begin)
        radii, colours = _one_each(radius, np.float32, len(starts)), _one_each(color, np.uint32, len(starts))
        _native.draw_segments(self._image, starts, self._pixels(end), radii, colours)

    def line(self, begin: Any, end: Any, radius: float = 1, color: int = _WHITE) -> None:
        self.lines(begin, end, radius, color)

    def circles(
        self, pos: Any, radius: Any = 1, color: Any = _WHITE, palette: Any = None, palette_indices: Any = None
    ) -> None:
        if palette is not None:
            if palette_indices is None:
                raise RaddleArgumentError("a palette needs palette_indices")
            color = np.asarray(palette)[np.asarray(palette_indices).astype(np.intp)]
        centres = np.asarray(pos)
        self.lines(centres, centres, radius, color)

    def circle(self, pos: Any, color: int = _WHITE, radius: float = 1) -> None:
        self.lines(pos, pos, radius, color)

    def rect(self, topleft: Any, bottomright: Any, radius: float = 1, color: int = _WHITE) -> None:
        (left, top), (right, bottom) = topleft, bottomright
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        self.lines(corners, corners[1:] + corners[:1], radius, color)

    def arrows(
        self,
        orig: Any,
        direction: Any,
        radius: Any = 1,
        color: Any = _WHITE,
        tip_scale: float = 0.2,
        angle: float = 45,
    ) -> None:
        start, along = np.asarray(orig), np.asarray(direction)
        self.lines(start, start + along, radius, color)
        for turn in np.radians([angle, -angle]):
            barb = along @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
            self.lines(start + along, start + along - tip_scale * barb, radius, color)

    def arrow(self, orig: Any, direction: Any, radius: float = 1, color: int = _WHITE, **tip: float) -> None:
        self.arrows(orig, direction, radius, color, **tip)

    def triangles(self, a: Any, b: Any, c: Any, color: Any = _WHITE) -> None:
        first, second, third = map(self._pixels, (a, b, c))
        _native.draw_triangles(self._image, first, second, third, _one_each(color, np.uint32, len(first)))

    def triangle(self, a: Any, b: Any, c: Any, color: int = _WHITE) -> None:
        self.triangles(a, b, c, color)

    def text(self, content: str, pos: Any, font_size: float = 15, color: int = _WHITE) -> None:
        """`pos` is the top left corner."""
        from PIL import Image, ImageDraw

        mask = Image.new("L", self.res)
        x, y = self._pixels(pos)[0].tolist()
        ImageDraw.Draw(mask).text((x, self.res[1] - y), content, fill=255, font_size=font_size)
        coverage = np.asarray(mask)[::-1].T
        inked = coverage.nonzero()
        self._image[inked] += coverage[inked][:, None] / 255 * ((*hex_to_rgb(color), 1) - self._image[inked])

    def slider(self, text: str, minimum: float, maximum: float, step: float = 1) -> Widget:
        return Widget(float(minimum))

    def label(self, text: str) -> Widget:
        return Widget(0.0)

    def button(self, text: str, event_name: str | None = None) -> str:
        """The key of the event that pressing it sends."""
        return event_name or f"WidgetButton_{text}"

    def post(self, event: Event) -> None:
        """Queues an event as if the user had caused it."""
        self._events.append(event)

    def get_events(self, *e_filter: Any) -> Iterator[Event]:
        """Drains the queue, giving the events that match a filter: a type, a key or a pair of them."""
        while self._events:
            event = self._events.popleft()
            self._cursor = event.pos
            if event.type is EventType.PRESS:
                self._pressed.add(event.key)
            elif event.type is EventType.RELEASE:
                self._pressed.discard(event.key)
            if event.key == self.EXIT:
                self.running = False
            if not e_filter or any(item in (event.type, event.key, (event.type, event.key)) for item in e_filter):
                yield event

    def get_event(self, *e_filter: Any) -> bool:
        """Whether an event matches; if so, it is left in `event`."""
        event = next(self.get_events(*e_filter), None)
        self.event = event or self.event
        return event is not None

    def is_pressed(self, *keys: str) -> bool:
        return not self._pressed.isdisjoint(keys)

    def get_cursor_pos(self) -> tuple[float, float]:
        return self._cursor


def _one_each(values: Any, dtype: type, count: int) -> NDArray[Any]:
    array: NDArray[Any] = np.asarray(values).astype(dtype).ravel()
    if array.size not in (1, count):
        raise RaddleArgumentError(f"expected one radius or colour, or {count}, but got {array.size}")
    return np.broadcast_to(array, count)
