"""Drawing, events and image files."""

import matplotlib
import numpy as np
import pytest
from PIL import Image

import raddle as ti

pytestmark = pytest.mark.usefixtures("cpu")

RED, GREEN, BLUE = 0xFF0000, 0x00FF00, 0x0000FF


def ink(gui):
    """How many pixels' worth of red, green and blue there are."""
    return gui.get_image()[..., :3].sum(axis=(0, 1)).tolist()


def test_circles_take_radii_and_a_palette():
    gui, materials = ti.GUI(res=(200, 100)), ti.field(int, 4)
    materials.from_numpy(np.array([1, 0, 2, 2]))
    centres = [[0.25, 0.75], [0.75, 0.25], [np.nan, 0.5], [1e30, -5]]
    gui.circles(
        np.array(centres), radius=np.array([10, 5, 9, 9]), palette=[RED, GREEN, BLUE], palette_indices=materials
    )
    assert ink(gui) == pytest.approx([np.pi * 25, np.pi * 100, 0], rel=0.02)
    assert gui.get_image()[50, 75].tolist() == [0, 1, 0, 1]


def test_shapes_cover_their_areas():
    gui = ti.GUI(res=100)
    gui.line((0.1, 0.1), (0.6, 0.1), radius=2, color=RED)
    gui.triangle((0.2, 0.2), (0.2, 0.6), (0.7, 0.2), color=GREEN)
    gui.rect((0.7, 0.9), (0.9, 0.7), color=BLUE)
    assert ink(gui) == pytest.approx([200 + 4 * np.pi, 1000, 160], rel=0.03)
    gui.clear()
    gui.circle((0, 0), RED, 20)
    gui.arrow((0.3, 0.5), (0.5, 0), color=GREEN)
    assert ink(gui) == pytest.approx([100 * np.pi, 140, 0], rel=0.05)


def test_text_hangs_from_its_top_left_corner():
    gui = ti.GUI(res=100)
    gui.text("Hi", (0.5, 0.5), font_size=20, color=GREEN)
    x, y = gui.get_image()[..., 1].nonzero()
    assert 50 <= x.min() < x.max() < 80
    assert 25 < y.min() < y.max() <= 50


@pytest.mark.parametrize(
    ("image", "pixel"),
    [
        (np.full((3, 2), 0.5), [0.5, 0.5, 0.5]),
        (np.full((3, 2, 2), 0.25, np.float32), [0.25, 0.25, 0]),
        (np.full((3, 2, 3), [255, 0, 51], np.uint8), [1, 0, 0.2]),
    ],
)
def test_set_image(image, pixel):
    gui = ti.GUI(res=(3, 2))
    gui.set_image(image)
    assert gui.get_image()[2, 1, :3].tolist() == pytest.approx(pixel)


def test_show_saves_the_frame_with_y_upwards_and_clears(tmp_path):
    image = pytest.importorskip("PIL.Image")
    pixels = ti.Vector.field(3, float, (4, 2))
    pixels[3, 0] = [2, 0, 0.2]
    with ti.GUI(res=(4, 2), background_color=BLUE) as gui:
        gui.set_image(pixels)
        gui.show(tmp_path / "frame.png")
    with image.open(tmp_path / "frame.png") as saved:
        assert (saved.size, saved.getpixel((3, 1))) == ((4, 2), (255, 0, 51))
    assert (gui.frame, gui.running, ink(gui)) == (1, False, [0, 0, 8])


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_image_files_round_trip(channels, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 3, channels), np.uint8)
    ti.tools.imwrite(pixels, tmp_path / "image.png")
    np.testing.assert_array_equal(ti.tools.imread(tmp_path / "image.png"), pixels, strict=True)
    assert ti.tools.imread(tmp_path / "image.png", channels=3).shape == (5, 3, 3)


def test_resizing_and_colours():
    assert ti.tools.imresize(np.arange(6).reshape(2, 3), 4, 2).tolist() == [[0, 1], [0, 1], [3, 4], [3, 4]]
    assert (ti.rgb_to_hex((1, 0.5, -1)), ti.hex_to_rgb(0xFF0033)) == (0xFF7F00, (1, 0, 0.2))


def test_events_and_widgets():
    gui = ti.GUI(res=8)
    assert (gui.get_event(), list(gui.get_events()), gui.is_pressed(gui.LMB)) == (False, [], False)
    assert (gui.slider("speed", 2, 9).value, gui.label("time").value) == (2, 0)
    restart = gui.button("restart")
    for kind, key in (gui.PRESS, gui.LMB), (gui.PRESS, restart), (gui.RELEASE, gui.LMB), (gui.PRESS, gui.EXIT):
        gui.post(gui.Event(kind, key, (0.5, 0.25)))
    assert gui.get_event((gui.PRESS, restart))
    assert (gui.event.key, gui.is_pressed(gui.LMB), gui.get_cursor_pos()) == (restart, True, (0.5, 0.25))
    assert [event.key for event in gui.get_events(gui.RELEASE)] == [gui.LMB]
    assert (gui.is_pressed(gui.LMB), gui.running) == (False, False)


def test_events_one_at_a_time():
    gui = ti.GUI(res=8)
    gui.post(gui.Event(gui.PRESS, "Shift_R"))
    assert (gui.has_key_event(), gui.get_key_event().key, gui.has_key_event()) == (True, "Shift_R", False)
    assert (gui.is_pressed(gui.SHIFT), gui.is_pressed(gui.CTRL)) == (True, False)
    with pytest.raises(ti.RaddleRuntimeError, match="no event is waiting"):
        gui.get_key_event()


def test_a_program_that_ignores_closing_is_stopped_unless_it_refuses():
    def close_and_carry_on(refuse):
        gui = ti.GUI(res=8)
        gui.post(gui.Event(gui.PRESS, gui.EXIT))
        gui.running |= refuse
        for _ in range(10):
            gui.show()
        return gui.frame

    assert close_and_carry_on(refuse=True) == 10
    with pytest.raises(ti.RaddleRuntimeError, match="the window was closed"):
        close_and_carry_on(refuse=False)


def test_fields_of_points_and_arrows():
    gui, expected = ti.GUI(res=100), ti.GUI(res=100)
    gui.point_field(np.array([[3, 4], [5, 6]]), bound=0.2)
    expected.circles([(0.1, 0.1), (0.1, 0.9), (0.9, 0.1), (0.9, 0.9)], [3, 4, 5, 6])
    gui.arrow_field(np.array([[(0.1, 0.2)], [(0, -0.3)]]), color=RED)
    expected.arrows([(0.25, 0.5), (0.75, 0.5)], [(0.1, 0.2), (0, -0.3)], color=RED)
    wind = ti.Vector.field(2, float, (10, 5))
    wind[5, 0], wind[1, 1] = (0, 4), (3, 4)
    gui.vector_field(wind, color=BLUE)
    expected.arrows([(0, 0), (0.5, 0)], [(0, 0), (0, 0.08)], color=BLUE)
    np.testing.assert_allclose(gui.get_image(), expected.get_image(), atol=1e-4)


def test_one_shape_ignores_further_coordinates():
    gui, expected = ti.GUI(res=40), ti.GUI(res=40)
    for canvas, depth in (gui, [7]), (expected, []):
        a, b, c = (ti.Vector([x, y, *depth]) for x, y in [(0.1, 0.2), (0.8, 0.3), (0.5, 0.9)])
        canvas.triangle(a, b, c, RED)
        canvas.circle(c, radius=3)
        canvas.line(a, c)
        canvas.rect(a, c, color=GREEN)
        canvas.arrow(a, b, color=BLUE)
    assert min(ink(gui)) > 0
    np.testing.assert_array_equal(gui.img, expected.get_image())


def test_contour_interpolates_and_colours():
    gui, plasma = ti.GUI(res=(5, 3)), matplotlib.colormaps["plasma"]
    expected = plasma(np.add.outer(np.linspace(0, 0.75, 5), np.linspace(0, 0.25, 3)))
    gui.contour(np.array([[0, 0.25], [0.75, 1]]))
    np.testing.assert_allclose(gui.get_image(), expected, atol=1e-6)
    counts = ti.field(int, (2, 2))
    counts.from_numpy(np.array([[-2, -1], [1, 2]]))
    gui.contour(counts, normalize=True)
    np.testing.assert_allclose(gui.get_image(), expected, atol=1e-6)
    gui.contour(np.full((1, 1), 9), normalize=True)
    np.testing.assert_allclose(gui.get_image()[4, 2], plasma(0.0))


def test_cook_image_gives_four_channels():
    gui = ti.GUI(res=1)
    assert gui.cook_image(np.array([[255]], np.uint8)).tolist() == [[[1, 1, 1, 1]]]
    assert gui.cook_image(np.array([[[0.5, 2]]])).tolist() == [[[0.5, 2, 0, 0]]]


def test_event_filters_and_widget_values():
    gui = ti.GUI(res=8)
    wanted = gui.EventFilter(gui.MOTION, "a", [gui.PRESS, "b"])
    events = [gui.Event(), gui.Event(gui.RELEASE, "a"), gui.Event(gui.PRESS, "b"), gui.Event(gui.RELEASE, "b")]
    assert list(map(wanted.match, events)) == [True, True, True, False]
    gui.post(events[2])
    assert gui.get_event([gui.PRESS, "b"])
    assert gui.key_pressed == {"b"}
    assert isinstance(gui.slider("speed", 0, 1), gui.WidgetValue)


def test_switches_in_the_environment(monkeypatch):
    for text, answer in ("", None), ("0", False), ("2", True):
        monkeypatch.setenv("TI_GUI_FULLSCREEN", text)
        assert ti.GUI.get_bool_environ("TI_GUI_FULLSCREEN", None) is answer
    monkeypatch.setenv("TI_GUI_FULLSCREEN", "on")
    with pytest.raises(ValueError, match="TI_GUI_FULLSCREEN must be 0 or 1, but is 'on'"):
        ti.GUI()


def test_imshow_says_when_it_has_no_window():
    with pytest.warns(ti.RaddleWarning, match="imshow has no window"):
        ti.tools.imshow(np.zeros((4, 4)))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda gui: gui.set_image(np.zeros((2, 2))), r"expected an image of size \(8, 8\)"),
        (lambda gui: gui.set_image(np.zeros((8, 8), np.int32)), "floats or unsigned integers"),
        (lambda gui: gui.circles(np.zeros((2, 3))), "points with 2 coordinates"),
        (lambda gui: gui.circles(np.zeros((3, 2)), color=[1, 2]), "one radius or colour, or 3"),
        (lambda gui: gui.circles(np.zeros((3, 2)), palette=[1]), "needs palette_indices"),
        (lambda gui: gui.circles(np.zeros((1, 2)), palette=[1], palette_indices=[-1]), "must be from 0 to 0"),
        (lambda gui: gui.contour(np.zeros(3)), r"of shape \(width, height\)"),
        (lambda gui: gui.arrow_field(np.zeros((3, 2))), r"of shape \(width, height, 2\)"),
        (lambda gui: gui.slider("speed", 2, 1), "minimum, 2, is above its maximum, 1"),
        (lambda gui: ti.GUI(res=(4, 0)), "res must be positive"),
        (lambda gui: gui.lines(np.zeros((3, 2)), np.zeros((2, 2))), "differ in length"),
    ],
)
def test_mistakes(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(ti.GUI(res=8))


def test_an_image_of_16_bits_is_scaled_to_bytes(tmp_path):
    Image.fromarray(np.array([[0, 256, 32768, 65535]], np.uint16)).save(tmp_path / "deep.png")
    assert ti.tools.imread(tmp_path / "deep.png").tolist() == [[[0]], [[1]], [[128]], [[255]]]
    assert ti.tools.imread(tmp_path / "deep.png", 3)[2, 0].tolist() == [128] * 3


@pytest.mark.parametrize("channels", [-1, 5])
def test_an_image_has_at_most_four_channels(channels, tmp_path):
    ti.tools.imwrite(np.zeros((2, 2)), tmp_path / "image.png")
    with pytest.raises(ti.RaddleArgumentError, match="channels must be"):
        ti.tools.imread(tmp_path / "image.png", channels)


def test_a_jpeg_drops_transparency(tmp_path):
    ti.tools.imwrite(np.ones((2, 3, 4)), tmp_path / "white.JPG")
    assert ti.tools.imread(tmp_path / "white.JPG").tolist() == [[[255] * 3] * 3] * 2
