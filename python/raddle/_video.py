"""Frames as numbered PNG files, and the videos that FFmpeg makes of them."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from raddle._images import imwrite
from raddle.errors import RaddleArgumentError, RaddleRuntimeError

_FRAME_NAME = "%06d.png"
# H.264 as players expect it needs even sides, and a GIF looks best with a palette of its own.
_FILTERS = {
    ".mp4": "crop=trunc(iw/2)*2:trunc(ih/2)*2:0:0,format=yuv420p",
    ".gif": "split[frames][copy];[copy]palettegen[palette];[frames][palette]paletteuse",
}


class VideoManager:
    """With `automatic_build`, the videos are made after 4, 8, 16... frames, so that a long run can be watched early.

    `width` and `height` scale the videos. Each frame first goes through `post_processor.process`.
    """

    def __init__(
        self,
        output_dir: str | os.PathLike[str],
        video_filename: str | None = None,
        width: int | None = None,
        height: int | None = None,
        post_processor: Any = None,
        framerate: float = 24,
        automatic_build: bool = True,
    ) -> None:
        if framerate <= 0:
            raise RaddleArgumentError(f"framerate must be positive, but got {framerate}")
        self.directory, self.video_filename = Path(output_dir), video_filename
        self.width, self.height, self.framerate = width, height, framerate
        self.post_processor, self.automatic_build = post_processor, automatic_build
        self.frame_counter = 0
        self._frame_size: tuple[int, ...] = ()
        self._frames = self.directory / "frames"
        self._frames.mkdir(parents=True, exist_ok=True)

    def get_frame_directory(self) -> str:
        return str(self._frames)

    def get_output_filename(self, suffix: str) -> str:
        return str(self.directory / (os.path.splitext(self.video_filename or "video")[0] + suffix))

    def write_frame(self, img: Any) -> None:
        image = np.asarray(img if self.post_processor is None else self.post_processor.process(img))
        if self.frame_counter and image.shape[:2] != self._frame_size:
            raise RaddleArgumentError(f"expected a frame of size {self._frame_size}, but got {image.shape[:2]}")
        imwrite(image, self._frames / (_FRAME_NAME % self.frame_counter))
        self._frame_size = image.shape[:2]
        self.frame_counter += 1
        if self.automatic_build and self.frame_counter >= 4 and self.frame_counter.bit_count() == 1:
            self.make_video()

    def write_frames(self, images: Iterable[Any]) -> None:
        for image in images:
            self.write_frame(image)

    def clean_frames(self) -> None:
        """Deletes the frames written so far."""
        for number in range(self.frame_counter):
            (self._frames / (_FRAME_NAME % number)).unlink()
        self.frame_counter = 0

    def make_video(self, mp4: bool = True, gif: bool = True) -> None:
        if not self.frame_counter:
            raise RaddleRuntimeError("a video needs at least one frame; call write_frame")
        if mp4:
            self._encode(".mp4")
        if gif:
            self._encode(".gif")

    def _encode(self, suffix: str) -> None:
        from imageio_ffmpeg import get_ffmpeg_exe

        # Trimming leaves out the frames of an earlier, longer run.
        filters = f"trim=end_frame={self.frame_counter},scale={self.width or -1}:{self.height or -1},{_FILTERS[suffix]}"
        output = os.path.abspath(self.get_output_filename(suffix))
        command = [get_ffmpeg_exe(), "-nostdin", "-y", "-loglevel", "error", "-framerate", str(self.framerate)]
        command += ["-i", _FRAME_NAME, "-vf", filters, output]
        # From inside the folder, so that a % in its name is not taken for part of the pattern.
        done = subprocess.run(command, cwd=self._frames, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise RaddleRuntimeError(f"FFmpeg could not write {output}:\n{done.stderr}")
