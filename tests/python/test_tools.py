"""PLY and VTK files, and videos."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import raddle as ti

AWKWARD = '-l\'été "100%d" $HOME; a:b'


def triangle(**options):
    writer = ti.tools.PLYWriter(3, 1, **options)
    writer.add_vertex_pos([0.1, 1, 0], [0, 0, 1], np.zeros(3))
    return writer


def test_a_ply_file_as_text(tmp_path):
    writer = triangle(comment="two\nlines")
    writer.add_vertex_channel("uv", "uchar", np.arange(6).reshape(3, 2))
    writer.add_faces([2, 1, 0])
    writer.add_face_piece([7])
    writer.export_frame_ascii(12, tmp_path / f"{AWKWARD}.ply")
    assert (tmp_path / f"{AWKWARD}_000012.ply").read_text().splitlines() == [
        *("ply", "format ascii 1.0", "comment two", "comment lines", "element vertex 3"),
        *("property float x", "property float y", "property float z", "property uchar uv_1", "property uchar uv_2"),
        *("element face 1", "property list uchar int vertex_indices", "property int piece", "end_header"),
        *("0.1 0.0 0.0 0 1", "1.0 0.0 0.0 2 3", "0.0 1.0 0.0 4 5", "3 2 1 0 7"),
    ]


def test_a_binary_ply_file_with_the_usual_channels(tmp_path):
    writer, columns = triangle(), np.arange(30).reshape(10, 3)
    writer.add_vertex_normal(*columns[:3])
    writer.add_vertex_vel(*columns[3:6])
    writer.add_vertex_rgba(*columns[6:])
    writer.add_vertex_color(*-columns[6:9])
    writer.add_vertex_id()
    writer.add_vertex_piece([5, 6, 7])
    writer.add_faces([2, 1, 0])
    writer.add_face_id()
    writer.export_frame(3, tmp_path / "mesh")

    header, body = (tmp_path / "mesh_000003.ply").read_bytes().split(b"end_header\n")
    names = [line.split()[-1] for line in header.decode().splitlines() if line.startswith("property")]
    assert " ".join(names) == "x y z nx ny nz vx vy vz red green blue Alpha id piece vertex_indices id"
    vertices = np.frombuffer(body, [("floats", "<f4", 13), ("integers", "<i4", 2)], 3)
    assert vertices["floats"][1].tolist() == [1, 0, 0, 1, 4, 7, 10, 13, 16, -19, -22, -25, 28]
    assert vertices["integers"].tolist() == [[0, 5], [1, 6], [2, 7]]
    assert body[vertices.nbytes :] == b"\3" + np.array([2, 1, 0, 0], "<i4").tobytes()


def test_taichis_mesh_example_writes_the_same_files(tmp_path):
    if not (taichi := importlib.util.find_spec("taichi")):
        pytest.skip("Taichi is not installed")
    example = Path(taichi.origin).parent / "examples/features/io/export_mesh.py"

    def files(module):
        program = f"""import runpy, sys, numpy, {module}
sys.modules["taichi"] = {module}
numpy.random.seed(0)
runpy.run_path(sys.argv[1])"""
        folder = tmp_path / module
        folder.mkdir()
        environment = os.environ | {"TI_SKIP_VERSION_CHECK": "ON"}
        subprocess.run([sys.executable, "-c", program, example], cwd=folder, env=environment, check=True)
        # Taichi ends each row of text with a space.
        return {file.name: file.read_bytes().replace(b" \n", b"\n") for file in folder.iterdir()}

    ours = files("raddle")
    assert len(ours) == 22
    assert ours == files("taichi")


def test_a_channel_of_an_unknown_type_is_left_out():
    with pytest.warns(ti.RaddleWarning, match="'heat' is left out: its type 'half' is not one of char, uchar"):
        triangle().add_vertex_channel("heat", "half", np.zeros(3))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda _: triangle(face_type="hex"), "face_type must be 'tri' or 'quad'"),
        (lambda _: ti.tools.PLYWriter(-1), "cannot be negative"),
        (lambda _: triangle().add_vertex_alpha([1, 2]), "'Alpha' has 2 values, but the vertex count is 3"),
        (lambda _: triangle().add_face_channel("a b", "int", [1]), "name must be one word"),
        (lambda _: triangle().add_faces([0, 1]), "expected 3 vertex indices, but got 2"),
        (lambda path: ti.tools.PLYWriter(3).export(path), "call add_vertex_pos"),
        (lambda path: triangle().export(path), "call add_faces"),
        (lambda path: ((writer := triangle()).add_faces([1, 2, 3]), writer.export(path)), "outside 0 to 2"),
        (lambda path: ti.tools.VideoManager(path, framerate=0), "framerate must be positive"),
    ],
)
def test_mistakes(mistake, message, tmp_path):
    with pytest.raises(ti.RaddleArgumentError, match=message):
        mistake(tmp_path / "output")
    assert list(tmp_path.iterdir()) == []


def decode(path):
    """The frame rate, and frames indexed [row, column, channel]."""
    stream = pytest.importorskip("imageio_ffmpeg").read_frames(os.path.abspath(path))
    facts = next(stream)
    return facts["fps"], np.array([np.frombuffer(frame, np.uint8).reshape(*facts["size"][::-1], 3) for frame in stream])


def greys(count, size=(33, 16)):
    pytest.importorskip("imageio_ffmpeg")
    return [np.full((*size, 3), 40 * number, np.uint8) for number in range(count)]


def test_videos_hold_the_frames_of_this_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ti.tools.VideoManager(AWKWARD, automatic_build=False).write_frames(greys(6))
    video = ti.tools.VideoManager(AWKWARD, f"{AWKWARD}.avi", framerate=10)
    video.write_frames(greys(3))
    video.make_video()
    for suffix, width in (".mp4", 32), (".gif", 33):
        assert video.get_output_filename(suffix) == f"{AWKWARD}/{AWKWARD}{suffix}"
        rate, frames = decode(video.get_output_filename(suffix))
        assert (rate, frames.shape) == (10, (3, 16, width, 3))
        assert frames.mean(axis=(1, 2, 3)) == pytest.approx([0, 40, 80], abs=3)


def test_a_video_is_processed_scaled_and_built_as_it_grows(tmp_path):
    negative = SimpleNamespace(process=lambda image: 255 - image)
    video = ti.tools.VideoManager(tmp_path, width=64, post_processor=negative)
    video.write_frames(greys(5, (32, 16)))
    _, frames = decode(tmp_path / "video.mp4")
    assert (frames.shape, frames[0].mean()) == ((4, 32, 64, 3), pytest.approx(255, abs=3))
    video.clean_frames()
    assert os.listdir(video.get_frame_directory()) == []


def test_video_mistakes(tmp_path):
    video = ti.tools.VideoManager(tmp_path, "missing/video")
    with pytest.raises(ti.RaddleRuntimeError, match="needs at least one frame"):
        video.make_video()
    video.write_frames(greys(1))
    with pytest.raises(ti.RaddleArgumentError, match=r"expected a frame of size \(33, 16\), but got \(2, 2\)"):
        video.write_frame(np.zeros((2, 2)))
    with pytest.raises(ti.RaddleRuntimeError, match=r"(?s)FFmpeg could not write .*No such file"):
        video.make_video()


@pytest.mark.parametrize(("shape", "extent"), [((2, 3), "0 2 0 3 0 1"), ((1, 2, 3), "0 1 0 2 0 3")])
def test_a_vtk_file_has_a_cell_for_each_scalar(shape, extent, cpu, tmp_path):
    heat, name = ti.field(ti.f16, shape), f"{AWKWARD} <&>"
    heat.from_numpy(np.arange(6).reshape(shape))
    ti.tools.write_vtk(heat, tmp_path / name)
    header, data = (tmp_path / f"{name}.vtr").read_bytes().split(b'<AppendedData encoding="raw">\n_')
    grid = ElementTree.fromstring(header + b"</VTKFile>").find("RectilinearGrid")
    array = grid.find("Piece/CellData/DataArray")
    assert (grid.get("WholeExtent"), array.get("Name"), array.get("type")) == (extent, name, "Float32")
    assert np.frombuffer(data, "<f4", 6, int(array.get("offset")) + 8).tolist() == [0, 3, 1, 4, 2, 5]


def test_a_vtk_file_takes_only_a_grid_of_scalars(cpu, tmp_path):
    for cells in np.zeros(3), ti.Vector.field(2, float, (2, 2)):
        with pytest.raises(ti.RaddleArgumentError, match="scalars on two or three axes"):
            ti.tools.write_vtk(cells, tmp_path / "grid")
