"""A canvas to draw on, shown in a window if there is a screen."""

import functools
import os
import sys
import time
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from raddle import _events, _native
from raddle._events import Button, EventType, Keys, Label, Slider, Widget
from raddle._images import as_bytes, as_floats, hex_to_rgb, imwrite, stretched
from raddle._options import environment_flag
from raddle.errors import RaddleArgumentError, RaddleRuntimeError, RaddleWarning

if TYPE_CHECKING:
    from raddle._window import Window

_WHITE = 0xFFFFFF
#: Bounds the queue of a program that never reads it.
_MAX_EVENTS = 4096
#: How long a program has to notice that its window was closed.
_FRAMES_OF_GRACE = 5


@functools.cache
def _window_class() -> "type[Window] | None":
    """None if no window can open. Cached, so that it warns once."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return None
    try:
        from raddle import _window
    except ImportError:
        reason = "it needs the package pygame-ce"
    else:
        if _window.connect():
            return _window.Window
        reason = "the screen does not answer"
    warnings.warn(f"GUI opens no window: {reason}", RaddleWarning, stacklevel=3)
    return None


class GUI(Keys):
    """Draws to an image, which `show` puts in the window, if there is one, and can save.

    Positions run from 0 to 1 with y upwards, radii are in pixels, and colours are 0xRRGGBB.
    """

    Event, EventFilter, WidgetValue = _events.Event, _events.EventFilter, Label
    MOTION, PRESS, RELEASE = EventType.MOTION, EventType.PRESS, EventType.RELEASE

    running = True
    fps_limit: float | None = 60

    def __init__(
        self,
        name: str = "Raddle",
        res: int | Sequence[int] = 512,
        background_color: int = 0,
        show_gui: bool = True,
        fullscreen: bool = False,
        fast_gui: bool = False,
    ) -> None:
        self.name = name
        self.fast_gui = fast_gui  # In Taichi it gives up drawing for speed, so it cannot change a picture.
        width, height = np.broadcast_to(res, 2).tolist()
        self.res = (int(width), int(height))
        if min(self.res) < 1:
            raise RaddleArgumentError(f"res must be positive, but got {self.res}")
        self.background_color = background_color
        self.frame = 0
        self.event: _events.Event | Any = None  # Not `None`, which every use after `get_event` would have to rule out.
        self._queue: deque[_events.Event] = deque(maxlen=_MAX_EVENTS)
        self.key_pressed: set[str] = set()
        self._cursor = (0.0, 0.0)
        self._image = np.empty((*self.res, 4), np.float32)
        self.clear()
        self._closed_at: int | None = None
        window_class = _window_class() if show_gui and self.get_bool_environ("TI_GUI_SHOW", True) else None
        fullscreen = self.get_bool_environ("TI_GUI_FULLSCREEN", fullscreen)
        self._window = window_class(name, self.res, fullscreen) if window_class else None

    @staticmethod
    def get_bool_environ(key: str, default: bool) -> bool:
        """Whether an environment variable holds an integer other than 0, if it is set."""
        return environment_flag(key, default)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self.running = False
        if self._window:
            self._window.close()
            self._window = None

    def clear(self, color: int | None = None) -> None:
        # One column, then copies of it: much quicker than broadcasting four numbers.
        self._image[0] = (*hex_to_rgb(self.background_color if color is None else color), 1)
        self._image[1:] = self._image[0]

    def show(self, file: str | os.PathLike[str] | None = None) -> None:
        """Ends the frame: shows it, saves it if a file is named, and clears the canvas."""
        if file is not None:
            imwrite(self._image[..., :3], file)
        if self._window:
            self._window.show(as_bytes(self._image), self.fps_limit)
            for event in self._window.poll():
                self.post(event)
        self.frame += 1
        self.clear()
        if self.running:
            self._closed_at = None
        elif self._closed_at is not None and self.frame > self._closed_at + _FRAMES_OF_GRACE:
            self.close()
            raise RaddleRuntimeError("the window was closed; to stop without an error, loop on `gui.running`")

    def get_image(self) -> NDArray[np.float32]:
        """A copy of the canvas, with shape (width, height, 4)."""
        return self._image.copy()

    img = property(get_image)

    def _fitting(self, img: Any) -> NDArray[np.float32]:
        image = as_floats(img)
        if image.shape[:2] != self.res:
            raise RaddleArgumentError(f"expected an image of size {self.res}, but got {image.shape[:2]}")
        return image

    def cook_image(self, img: Any) -> NDArray[np.float32]:
        """The image as four channels of floats: grey is repeated, and other missing channels are 0."""
        image = self._fitting(img)
        channels = image.shape[2]
        return image.repeat(4, axis=2) if channels == 1 else np.pad(image, ((0, 0), (0, 0), (0, 4 - channels)))

    def contour(self, scalar_field: Any, normalize: bool = False) -> None:
        """Colours the canvas by a grid of values from 0 to 1. `normalize` first maps them to that range."""
        from matplotlib import colormaps

        values = _grid(scalar_field, ())
        if normalize:
            low, high = np.nanmin(values), np.nanmax(values)
            values = (values - low) / ((high - low) or 1)
        self.set_image(colormaps["plasma"](stretched(values, self.res)))

    def set_image(self, img: Any) -> None:
        """Replaces the canvas with a field or array: grey, or with 2 to 4 channels."""
        image = self._fitting(img)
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
        self.lines(_point(begin), _point(end), radius, color)

    def circles(
        self, pos: Any, radius: Any = 1, color: Any = _WHITE, palette: Any = None, palette_indices: Any = None
    ) -> None:
        if palette is not None:
            if palette_indices is None:
                raise RaddleArgumentError("a palette needs palette_indices")
            indices = np.asarray(palette_indices).astype(np.intp)
            if ((indices < 0) | (indices >= len(palette))).any():
                raise RaddleArgumentError(f"palette_indices must be from 0 to {len(palette) - 1}")
            color = np.asarray(palette)[indices]
        centres = np.asarray(pos)
        self.lines(centres, centres, radius, color)

    def circle(self, pos: Any, color: int = _WHITE, radius: float = 1) -> None:
        self.line(pos, pos, radius, color)

    def rect(self, topleft: Any, bottomright: Any, radius: float = 1, color: int = _WHITE) -> None:
        (left, top), (right, bottom) = _point(topleft), _point(bottomright)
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
        self.arrows(_point(orig), _point(direction), radius, color, **tip)

    def point_field(self, radius: Any, color: Any = _WHITE, bound: float = 0.5) -> None:
        """A grid of circles, one for each radius. `bound` is the margin, in cells."""
        radii = _grid(radius, ())
        self.circles(_spread(radii.shape, bound), radii, color)

    def arrow_field(
        self, direction: Any, radius: Any = 1, color: Any = _WHITE, bound: float = 0.5, **tip: float
    ) -> None:
        """A grid of arrows, one for each direction. `bound` is the margin, in cells."""
        directions = _grid(direction, (2,))
        self.arrows(_spread(directions.shape[:2], bound), directions, radius, color, **tip)

    def vector_field(self, vector_field: Any, arrow_spacing: int = 5, color: int = _WHITE) -> None:
        """An arrow every `arrow_spacing` cells, scaled so that the longest vector would span a tenth of the canvas."""
        vectors = _grid(vector_field, (2,))
        origins = np.moveaxis(np.indices(vectors.shape[:2]), 0, -1) / vectors.shape[:2]
        scale = 0.1 / (np.linalg.norm(vectors, axis=-1).max() or 1)
        chosen = np.s_[::arrow_spacing, ::arrow_spacing]
        self.arrows(origins[chosen], scale * vectors[chosen], color=color)

    def triangles(self, a: Any, b: Any, c: Any, color: Any = _WHITE) -> None:
        first, second, third = map(self._pixels, (a, b, c))
        _native.draw_triangles(self._image, first, second, third, _one_each(color, np.uint32, len(first)))

    def triangle(self, a: Any, b: Any, c: Any, color: int = _WHITE) -> None:
        self.triangles(_point(a), _point(b), _point(c), color)

    def text(self, content: str, pos: Any, font_size: float = 15, color: int = _WHITE) -> None:
        """`pos` is the top left corner."""
        from PIL import Image, ImageDraw

        mask = Image.new("L", self.res)
        x, y = self._pixels(_point(pos))[0].tolist()
        ImageDraw.Draw(mask).text((x, self.res[1] - y), content, fill=255, font_size=font_size)
        coverage = np.asarray(mask)[::-1].T
        inked = coverage.nonzero()
        self._image[inked] += coverage[inked][:, None] / 255 * ((*hex_to_rgb(color), 1) - self._image[inked])

    def slider(self, text: str, minimum: float, maximum: float, step: float = 1) -> Slider:
        if minimum > maximum:
            raise RaddleArgumentError(f"a slider's minimum, {minimum}, is above its maximum, {maximum}")
        slider = Slider(text, float(minimum), float(minimum), float(maximum), step)
        self._add(slider)
        return slider

    def label(self, text: str) -> Label:
        label = Label(text, 0.0)
        self._add(label)
        return label

    def button(self, text: str, event_name: str | None = None) -> str:
        """The key of the event that pressing it sends."""
        button = Button(text, event_name or f"WidgetButton_{text}")
        self._add(button)
        return button.key

    def _add(self, widget: Widget) -> None:
        if self._window:
            self._window.add(widget)

    def post(self, event: _events.Event) -> None:
        """Queues an event as if the user had caused it."""
        self._queue.append(event)
        self._cursor = event.pos
        if event.key == self.EXIT:
            self.running, self._closed_at = False, self.frame

    def has_key_event(self) -> bool:
        """Whether an event of any type is waiting."""
        if self._window and not self._queue:
            for event in self._window.poll():
                self.post(event)
        return bool(self._queue)

    def get_key_event(self) -> _events.Event:
        """The next event of any type. Waits for one if there is a window."""
        while not self.has_key_event():
            if not self._window:
                raise RaddleRuntimeError("no event is waiting, and there is no window to send one")
            time.sleep(0.005)
        event = self._queue.popleft()
        if event.type is EventType.PRESS:
            self.key_pressed.add(event.key)
        elif event.type is EventType.RELEASE:
            self.key_pressed.discard(event.key)
        return event

    def get_events(self, *e_filter: Any) -> Iterator[_events.Event]:
        """Drains the queue, giving the events that match a filter: a type, a key or a pair of them."""
        wanted = self.EventFilter(*e_filter)
        while self.has_key_event():
            event = self.get_key_event()
            if wanted.match(event):
                yield event

    def get_event(self, *e_filter: Any) -> bool:
        """Whether an event matches; if so, it is left in `event`."""
        event = next(self.get_events(*e_filter), None)
        self.event = event or self.event
        return event is not None

    def is_pressed(self, *keys: str) -> bool:
        """As of the last event read. `SHIFT`, `CTRL` and `ALT` stand for the keys on both sides."""
        return any(key + side in self.key_pressed for key in keys for side in ("", "_L", "_R"))

    def get_cursor_pos(self) -> tuple[float, float]:
        return self._cursor


def imshow(img: Any, title: str = "imshow") -> None:
    """Shows a field or array until the user closes the window or presses Escape."""
    image = as_floats(img)
    with GUI(title, image.shape[:2]) as gui:
        if not gui._window:
            warnings.warn("imshow has no window to show the image in", RaddleWarning, stacklevel=2)
            return
        while not gui.get_event(gui.ESCAPE, gui.EXIT):
            gui.set_image(image)
            gui.show()


def _point(position: Any) -> NDArray[Any]:
    """As in Taichi, further coordinates are ignored."""
    coordinates: NDArray[Any] = np.atleast_1d(position)
    return coordinates[..., :2]


def _grid(values: Any, element_shape: tuple[int, ...]) -> NDArray[np.float32]:
    array = np.asarray(values, np.float32)
    if array.ndim < 2 or array.shape[2:] != element_shape:
        wanted = ", ".join(map(str, ("width", "height", *element_shape)))
        raise RaddleArgumentError(f"expected an array of shape ({wanted}), but got {array.shape}")
    return array


def _spread(shape: Sequence[int], margin: float) -> NDArray[np.float64]:
    """Points spread evenly over the canvas, with shape (*shape, 2)."""
    ticks = [np.linspace(margin / count, 1 - margin / count, count) for count in shape]
    return np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1)


def _one_each(values: Any, dtype: type, count: int) -> NDArray[Any]:
    array: NDArray[Any] = np.asarray(values).astype(dtype).ravel()
    if array.size not in (1, count):
        raise RaddleArgumentError(f"expected one radius or colour, or {count}, but got {array.size}")
    return np.broadcast_to(array, count)
