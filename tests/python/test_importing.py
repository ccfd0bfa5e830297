"""What importing Raddle does, and sharing a process with other compilers."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import raddle as ti
from raddle import _native

NEIGHBOURS = ["numba", "torch", "taichi", "lavapipe"]
EVERYONE = ["raddle", *NEIGHBOURS]


def output_of(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True, timeout=600)


def test_importing_loads_only_numpy_and_the_standard_library():
    script = "import sys, numpy; old = set(sys.modules); import raddle; print(*set(sys.modules) - old)"
    loaded = set(output_of("-c", script).split())
    assert "raddle._kernel" in loaded
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names <= {"raddle", "numpy"}
    assert not {"raddle.tools", "raddle._gui", "raddle.linalg", "subprocess", "socket", "ssl", "asyncio"} & loaded


def test_what_is_imported_late_is_there_all_the_same():
    assert output_of("-c", "import raddle; print(raddle.tools.imread.__name__, raddle.GUI.__name__)") == "imread GUI\n"
    assert set(ti.__all__) <= set(dir(ti))


def test_importing_opens_no_socket_and_no_driver():
    script = """
import sys, numpy
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.", "os.system")) and print(event))
import raddle
print(*(line for line in open("/proc/self/maps") if "libcuda" in line or "libvulkan" in line), end="done")
"""
    assert output_of("-c", script) == "done"


def is_installed(name):
    if name == "lavapipe":
        return any(gpu.is_software and not gpu.problem for gpu in _native.vulkan_devices())
    return importlib.util.find_spec(name) is not None


def share_a_process(names):
    assert output_of(Path(__file__).with_name("programs") / "neighbours.py", *names).endswith("agreed\n")


@pytest.mark.parametrize("step", [1, -1], ids=["after", "before"])
@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_one_neighbour(neighbour, step):
    if not is_installed(neighbour):
        pytest.skip(f"{neighbour} is not installed")
    share_a_process(["raddle", neighbour][::step])


@pytest.mark.sweep
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("first", range(len(EVERYONE)))
def test_every_neighbour_at_once(first, step):
    share_a_process(filter(is_installed, (EVERYONE[first:] + EVERYONE[:first])[::step]))
