"""What Taichi programs ask about the build that they run on."""

import enum
from types import SimpleNamespace

from raddle import _native

extension = enum.Enum("extension", "sparse quant mesh quant_basic data64 adstack bls assertion extfunc", start=0)

#: Private in Taichi, but its own examples choose an arch and a kind of window with it, and so do their copies.
lib = SimpleNamespace(
    core=SimpleNamespace(
        GGUI_AVAILABLE=False,
        with_cuda=lambda: _native.Device.is_available(_native.Arch.cuda),
        with_vulkan=lambda: _native.Device.is_available(_native.Arch.vulkan),
        with_metal=lambda: False,
    )
)
