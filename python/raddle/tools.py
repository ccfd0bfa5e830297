"""Images, videos and PLY files."""

from raddle._gui import imshow
from raddle._images import imread, imresize, imwrite
from raddle._ply import PLYWriter
from raddle._video import VideoManager

__all__ = ["PLYWriter", "VideoManager", "imread", "imresize", "imshow", "imwrite"]
