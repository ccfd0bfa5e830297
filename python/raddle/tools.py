"""Reading, writing and resizing images."""

from raddle._images import imread, imresize, imwrite

__all__ = ["imread", "imresize", "imwrite"]
