"""A window on the screen, through pygame-ce: a picture, with a column of widgets to its right."""

import os
import weakref

import numpy as np
from numpy.typing import NDArray

from raddle._events import Button, Event, EventType, Keys, Slider, Widget

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # SDL would otherwise swallow SIGTERM.

import pygame
from pygame import Window as SdlWindow  # Only pygame-ce has it, so plain pygame fails here.

_PANEL_WIDTH, _ROW_HEIGHT, _MARGIN = 200, 36, 4
_PANEL, _FACE, _ACCENT, _TEXT = "#20242c", "#363c48", "#2f6fb8", "#f0f0f0"
_WHEEL_NOTCH = 120

_MOUSE_BUTTONS = {pygame.BUTTON_LEFT: Keys.LMB, pygame.BUTTON_MIDDLE: Keys.MMB, pygame.BUTTON_RIGHT: Keys.RMB}
_MODIFIERS = {pygame.KMOD_SHIFT: Keys.SHIFT, pygame.KMOD_CTRL: Keys.CTRL, pygame.KMOD_ALT: Keys.ALT}
# Keys have X11's names. Those not here differ from SDL's only by a capital.
_KEY_NAMES = {
    pygame.K_SPACE: Keys.SPACE,
    pygame.K_BACKSPACE: Keys.BACKSPACE,
    pygame.K_CAPSLOCK: Keys.CAPSLOCK,
    pygame.K_PAGEUP: "Prior",
    pygame.K_PAGEDOWN: "Next",
    pygame.K_LSHIFT: "Shift_L",
    pygame.K_RSHIFT: "Shift_R",
    pygame.K_LCTRL: "Control_L",
    pygame.K_RCTRL: "Control_R",
    pygame.K_LALT: "Alt_L",
    pygame.K_RALT: "Alt_R",
}

#: SDL has one queue for all windows, so whichever polls it must deliver to the others.
_open: "weakref.WeakSet[Window]" = weakref.WeakSet()


def connect() -> bool:
    """Whether the screen answers. If it does not, SDL picks a driver that shows nothing."""
    pygame.display.init()
    pygame.font.init()
    return pygame.display.get_driver() not in ("offscreen", "dummy")


class Window:
    def __init__(self, title: str, res: tuple[int, int], fullscreen: bool) -> None:
        self._window = SdlWindow(title, res, fullscreen_desktop=fullscreen)
        self._window.get_surface()  # The first call may replace the window, so make it before any input is lost.
        self._res, self._is_fullscreen = res, fullscreen
        self._frame = pygame.Surface(res)
        self._font = pygame.font.Font(None, 22)
        self._clock = pygame.time.Clock()
        self._widgets: list[Widget] = []
        self._held: Widget | None = None
        self._pointer = (0.0, 0.0)  # In the frame's pixels, with y downwards.
        self._modifiers = 0
        self._events: list[Event] = []
        _open.add(self)

    def close(self) -> None:
        _open.discard(self)
        self._window.destroy()

    def add(self, widget: Widget) -> None:
        self._widgets.append(widget)
        width, height = self._res
        self._frame = pygame.Surface((width + _PANEL_WIDTH, max(height, len(self._widgets) * _ROW_HEIGHT)))
        if not self._is_fullscreen:
            self._window.size = self._frame.size

    def show(self, pixels: NDArray[np.uint8], fps_limit: float | None) -> None:
        """`pixels` is RGBA, indexed [x, y] with y upwards."""
        # Read as rows, the array is the picture on its side.
        sideways = pygame.image.frombuffer(pixels.data, self._res[::-1], "RGBX")
        self._frame.fill(_PANEL)
        self._frame.blit(pygame.transform.rotate(sideways, 90))
        for row, widget in enumerate(self._widgets):
            self._draw(widget, self._box(row))
        screen = self._window.get_surface()
        fits = screen.size == self._frame.size
        screen.blit(self._frame if fits else pygame.transform.smoothscale(self._frame, screen.size))
        self._window.flip()
        self._clock.tick(fps_limit or 0)

    def poll(self) -> list[Event]:
        """The events since the last call."""
        for event in pygame.event.get():
            for window in _open:
                if getattr(event, "window", None) is window._window:
                    window._handle(event)
        events, self._events = self._events, []
        return events

    def _box(self, row: int) -> pygame.Rect:
        cell = pygame.Rect(self._res[0], row * _ROW_HEIGHT, _PANEL_WIDTH, _ROW_HEIGHT)
        return cell.inflate(-2 * _MARGIN, -2 * _MARGIN)

    def _draw(self, widget: Widget, box: pygame.Rect) -> None:
        if isinstance(widget, Slider):
            self._frame.fill(_FACE, box)
            self._frame.fill(_ACCENT, (box.topleft, (box.width * widget.fraction, box.height)))
        elif isinstance(widget, Button):
            pygame.draw.rect(self._frame, _ACCENT if widget is self._held else _FACE, box, border_radius=8)
        caption = widget.text if isinstance(widget, Button) else f"{widget.text}: {widget.value:.5g}"
        text = self._font.render(caption, True, _TEXT)
        self._frame.blit(text, text.get_rect(center=box.center).clamp(box))

    def _handle(self, event: pygame.Event) -> None:
        if hasattr(event, "pos"):
            (x, y), (width, height) = event.pos, self._window.size
            self._pointer = (x * self._frame.width / width, y * self._frame.height / height)
        kind = EventType.PRESS if event.type in (pygame.KEYDOWN, pygame.MOUSEBUTTONDOWN) else EventType.RELEASE
        match event.type:
            case pygame.KEYDOWN | pygame.KEYUP:
                self._send(kind, _key_name(event.key))
                self._modifiers = event.mod
            case pygame.MOUSEBUTTONDOWN | pygame.MOUSEBUTTONUP if event.button in _MOUSE_BUTTONS:
                self._click(kind, _MOUSE_BUTTONS[event.button])
            case pygame.MOUSEMOTION:
                self._drag()
                self._send(EventType.MOTION, Keys.MOVE)
            case pygame.MOUSEWHEEL:
                self._send(EventType.MOTION, Keys.WHEEL, (event.x * _WHEEL_NOTCH, event.y * _WHEEL_NOTCH))
            case pygame.WINDOWCLOSE:
                self._send(EventType.PRESS, Keys.EXIT)

    def _click(self, kind: EventType, button: str) -> None:
        """A left click on a widget belongs to it, until the button is released."""
        if button == Keys.LMB and kind is EventType.PRESS:
            rows = enumerate(self._widgets)
            self._held = next((widget for row, widget in rows if self._box(row).collidepoint(self._pointer)), None)
        if button != Keys.LMB or self._held is None:
            self._send(kind, button)
            return
        self._drag()
        if isinstance(self._held, Button):
            self._send(kind, self._held.key)
        if kind is EventType.RELEASE:
            self._held = None

    def _drag(self) -> None:
        if isinstance(self._held, Slider):
            track = self._box(0)
            self._held.slide_to((self._pointer[0] - track.left) / track.width)

    def _send(self, kind: EventType, key: str, delta: tuple[int, int] = (0, 0)) -> None:
        (x, y), (width, height) = self._pointer, self._res
        modifiers = [name for mask, name in _MODIFIERS.items() if self._modifiers & mask]
        self._events.append(Event(kind, key, (x / width, 1 - y / height), modifiers, delta))


def _key_name(key: int) -> str:
    name = _KEY_NAMES.get(key) or pygame.key.name(key)
    return name if key in _KEY_NAMES or len(name) == 1 else name.capitalize()
