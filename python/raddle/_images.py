"""Images are indexed [x, y] with y upwards. Floats run from 0 to 1, and unsigned integers over their whole range."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raddle.errors import RaddleArgumentError


def as_floats(image: Any) -> NDArray[np.float32]:
    """With shape (width, height, channels)."""
    array = np.asarray(image)
    if array.dtype.kind not in "uf" or array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
        raise RaddleArgumentError(
            f"an image holds floats or unsigned integers in up to 4 channels, but got {array.dtype} {array.shape}"
        )
    floats = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array / np.iinfo(array.dtype).max
    return np.atleast_3d(floats).astype(np.float32, copy=False)


def as_bytes(floats: NDArray[np.float32]) -> NDArray[np.uint8]:
    scaled = np.fmax(floats, 0)  # Unlike `clip`, this takes NaN to 0.
    np.minimum(scaled, 1, out=scaled)
    scaled *= 255
    return np.rint(scaled, out=scaled).astype(np.uint8)


def imwrite(img: Any, filename: str | os.PathLike[str]) -> None:
    """Saves a field or array in the format that the file's suffix names."""
    from PIL import Image

    pixels = as_bytes(as_floats(img))
    if pixels.shape[2] == 2:
        pixels = np.pad(pixels, ((0, 0), (0, 0), (0, 1)))
    if os.fspath(filename).lower().endswith((".jpg", ".jpeg")):
        pixels = pixels[..., :3]  # The format has no transparency.
    rows = pixels.swapaxes(0, 1)[::-1]
    Image.fromarray(rows[..., 0] if rows.shape[2] == 1 else rows).save(filename)


def imread(filename: str | os.PathLike[str], channels: int = 0) -> NDArray[np.uint8]:
    """An array of shape (width, height, channels). With no `channels`, the file decides."""
    from PIL import Image

    if channels not in range(5):
        raise RaddleArgumentError(f"channels must be from 0 to 4, but is {channels!r}")
    with Image.open(filename) as file:
        count = (
            channels
            or (1 if Image.getmodebase(file.mode) == "L" and file.mode != "P" else 3) + file.has_transparency_data
        )
        # Pillow would clip 16-bit greys rather than scale them.
        image = Image.fromarray((np.asarray(file) >> 8).astype(np.uint8)) if file.mode.startswith("I;16") else file
        rows = np.asarray(image.convert(("L", "LA", "RGB", "RGBA")[count - 1]))
    return np.ascontiguousarray(np.atleast_3d(rows)[::-1].swapaxes(0, 1))


def imresize(img: Any, w: int, h: int | None = None) -> NDArray[Any]:
    """Resizes a field or array by repeating or dropping pixels. With no `h`, the result is square."""
    array = np.asarray(img)
    h = w if h is None else h
    columns, rows = np.arange(w) * array.shape[0] // w, np.arange(h) * array.shape[1] // h
    return np.asarray(array[np.ix_(columns, rows)])


def stretched(values: NDArray[np.float32], size: tuple[int, int]) -> NDArray[Any]:
    """A grid interpolated linearly to that size, with its corners kept."""
    for count in size:
        positions = np.linspace(0, len(values) - 1, count)
        below, above = np.floor(positions).astype(np.intp), np.ceil(positions).astype(np.intp)
        values = values[below].T + (positions - below) * (values[above] - values[below]).T
    return values


def rgb_to_hex(c: Any) -> Any:
    """0xRRGGBB from three numbers or arrays in [0, 1]."""
    red, green, blue = (np.clip(np.asarray(c[k]) * 255, 0, 255).astype(np.int32) for k in range(3))
    return (red << 16) + (green << 8) + blue


def hex_to_rgb(color: Any) -> tuple[Any, Any, Any]:
    return (color >> 16 & 0xFF) / 255, (color >> 8 & 0xFF) / 255, (color & 0xFF) / 255
