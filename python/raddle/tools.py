"""Images, videos, PLY and VTK files."""

from raddle._gui import imshow
from raddle._images import imread, imresize, imwrite
from raddle._ply import PLYWriter
from raddle._video import VideoManager
from raddle._vtk import write_vtk

__all__ = ["PLYWriter", "VideoManager", "imread", "imresize", "imshow", "imwrite", "write_vtk"]
