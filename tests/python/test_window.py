"""Real windows, on a virtual screen, worked by xdotool.

SDL connects to one screen for good, so each scenario runs in a process of its own.
"""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab

import raddle as ti

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


@pytest.fixture(scope="module")
def screen():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb or xdotool is not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "800x600x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


def run(scenario, **settings):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "TI_GUI_SHOW")
    environment = {name: value for name, value in os.environ.items() if name not in hidden} | settings
    command = [sys.executable, "-W", "error", __file__, scenario.__name__]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def xdotool(*arguments):
    return subprocess.check_output(["xdotool", *map(str, arguments)], text=True)


def windows(*options):
    command = ["xdotool", "search", *options, "--onlyvisible", "--pid", str(os.getpid())]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def find(title):
    """The window's identifier, and its box on the screen."""
    (window,) = (window for window in windows("--sync") if xdotool("getwindowname", window).strip() == title)
    geometry = dict(line.split("=") for line in xdotool("getwindowgeometry", "--shell", window).split())
    x, y, width, height = (int(geometry[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
    return window, (x, y, x + width, y + height)


def screenshot(title):
    return ImageGrab.grab(find(title)[1])


def act(gui, actions):
    """Does things to the window, and gives the events that they cause, other than moves. F12 marks their end."""
    window, _ = find(gui.name)
    xdotool("windowfocus", "--sync", window)
    gui.show()
    time.sleep(0.05)  # SDL drops a click that comes with the focus.
    xdotool(*actions.replace("move", f"mousemove --window {window}").split(), "key", "F12")
    events = []
    while (event := gui.get_key_event()).key != "F12" or event.type != gui.RELEASE:
        if event.key not in (gui.MOVE, "F12"):
            events.append(event)
    return events


def pressed(events):
    return [event.key for event in events if event.type == ti.GUI.PRESS]


def picture():
    gui = ti.GUI("picture", (300, 200), background_color=0x0000FF)
    for _ in range(2):
        gui.circle((0.1, 0.9), 0xFF0000, 10)
        gui.circle((0.9, 0.9), 0x00FF00, 10)
        gui.show()
    shot = screenshot(gui.name)
    assert [shot.size, *map(shot.getpixel, [(30, 20), (270, 20), (30, 180)])] == [(300, 200), RED, GREEN, BLUE]
    gui.close()
    assert windows() == []


def keys_and_mouse():
    gui, other = ti.GUI("main", (200, 100)), ti.GUI("other", 10)
    events = act(gui, "move 50 25 click 1 click 3 click 4 key shift+a Escape space Left BackSpace comma keydown w")
    assert pressed(events) == [
        gui.LMB,
        gui.RMB,
        "Shift_L",
        "a",
        gui.ESCAPE,
        gui.SPACE,
        gui.LEFT,
        gui.BACKSPACE,
        ",",
        "w",
    ]
    first = {event.key: event for event in reversed(events)}
    assert (first[gui.LMB].pos, gui.get_cursor_pos()) == ((0.25, 0.75), (0.25, 0.75))
    assert (first[gui.WHEEL].type, first[gui.WHEEL].delta) == (gui.MOTION, (0, 120))
    assert (first["a"].modifier, first[","].modifier) == ([gui.SHIFT], [])
    assert (gui.is_pressed("w"), gui.is_pressed("a", gui.LMB, gui.SHIFT)) == (True, False)
    assert not other.get_event(gui.PRESS)
    xdotool("keyup", "w")


def widgets():
    gui = ti.GUI("widgets", (200, 150))
    speed, clock, restart = gui.slider("speed", 10, 50, step=5), gui.label("time"), gui.button("restart")
    gui.show()
    assert (act(gui, "move 302 18 click 1"), speed.value) == ([], 30)
    assert (act(gui, "move 250 18 mousedown 1 move 399 120 mouseup 1"), speed.value) == ([], 50)
    assert pressed(act(gui, "move 300 90 click 1 move 100 90 click 1")) == [restart, gui.LMB]
    before = np.asarray(screenshot("widgets"))
    speed.value, clock.value = 20, 1.5
    gui.show()
    rows, columns, _ = (np.asarray(screenshot("widgets")) != before).nonzero()
    assert (set(rows // 36), set(columns // 200)) == ({0, 1}, {1})


def closing():
    gui = ti.GUI("closing", 50)
    import pygame

    # Without a window manager there is no button to click, so send what SDL makes of it.
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=gui._window._window))
    gui.show()
    assert (gui.running, gui.get_event(gui.EXIT)) == (False, True)


def frame_rate():
    gui = ti.GUI(res=8)
    gui.fps_limit = 20
    began = time.perf_counter()
    for _ in range(6):
        gui.show()
    assert time.perf_counter() - began > 0.24


def imshow():
    def look_and_leave():
        while ImageGrab.grab().getpixel((400, 300)) != GREEN:  # A window opens in the middle of the screen.
            time.sleep(0.01)
        xdotool("windowfocus", "--sync", find("still")[0], "key", "Escape")

    with ThreadPoolExecutor() as pool:
        user = pool.submit(look_and_leave)
        ti.tools.imshow(np.full((40, 30, 3), GREEN, np.uint8), "still")
        user.result()


def warns_once(message):
    with pytest.warns(ti.RaddleWarning, match=message) as caught:
        ti.GUI().show(), ti.GUI().show()
    assert [Path(warning.filename).name for warning in caught] == ["test_window.py"]


def no_pygame():
    sys.modules["pygame"] = None
    warns_once("GUI opens no window: it needs the package pygame-ce")


def dead_screen():
    warns_once("GUI opens no window: the screen does not answer")


def hidden():
    ti.GUI(show_gui=False).show()
    os.environ["TI_GUI_SHOW"] = "0"
    ti.GUI().show()
    assert "pygame" not in sys.modules


def no_screen():
    ti.GUI().show()
    assert "pygame" not in sys.modules


@pytest.mark.parametrize("scenario", [picture, keys_and_mouse, widgets, closing, frame_rate, imshow, no_pygame, hidden])
def test_on_a_screen(scenario, screen):
    pytest.importorskip("pygame")
    run(scenario, DISPLAY=screen)


def test_a_screen_that_shows_nothing(screen):
    pytest.importorskip("pygame")
    run(dead_screen, DISPLAY=screen, SDL_VIDEODRIVER="offscreen")


@pytest.mark.skipif(sys.platform != "linux", reason="there is always a screen")
def test_without_a_screen():
    run(no_screen)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
