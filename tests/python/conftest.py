import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import raddle as ti
from raddle import _native

os.environ["TI_GUI_SHOW"] = "0"  # No window opens on the user's screen, from here or from a child process.
_cache = tempfile.TemporaryDirectory()
os.environ["XDG_CACHE_HOME"] = _cache.name  # Nor is the user's kernel cache read or filled.
for _name in ("TI_ARCH", "TI_OFFLINE_CACHE", "TI_VISIBLE_DEVICE"):
    os.environ.pop(_name, None)
if (_vulkan := Path(__file__).parents[2] / ".vulkan" / "environment").exists():  # From `tools/install_vulkan.sh`.
    for _line in _vulkan.read_text().splitlines():
        os.environ.setdefault(*_line.split("=", 1))

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _gpu(arch):
    is_missing = not _native.Device.is_available(_native.Arch[arch.name])
    return pytest.param(arch, marks=pytest.mark.skipif(is_missing, reason=f"no {arch.name} device"), id=arch.name)


_CUDA, _VULKAN = _gpu(ti.cuda), _gpu(ti.vulkan)
_CPU = pytest.param(ti.cpu, id="cpu")
_INTERPRETER = pytest.param(ti.interpreter, id="interpreter")


def pytest_collection_modifyitems(items):
    if any(not gpu.is_software and not gpu.problem for gpu in _native.vulkan_devices()):
        return
    for item in items:
        if item.get_closest_marker("heavy") and any(value is ti.vulkan for value in item.callspec.params.values()):
            item.add_marker("sweep")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except ti.RaddleRuntimeError as error:
        if "unbounded_loops" in ti.cfg.missing_features and "loops short" in str(error):
            pytest.skip("this lavapipe is too old for long loops")
        raise


def _start(arch, request, **options):
    ti.init(arch, enable_fallback=False, verify_ir=True, **options)
    for needs in request.node.iter_markers("needs"):
        if missing := ti.cfg.missing_features.intersection(needs.args):
            pytest.skip(f"this device lacks {min(missing)}")
    return arch


@pytest.fixture(params=[_INTERPRETER, _CPU, _CUDA, _VULKAN])
def arch(request):
    """Runs a test on every back end."""
    return _start(request.param, request)


@pytest.fixture(params=[_CPU, _CUDA, _VULKAN])
def compiled_arch(request):
    """For tests that are too long for the interpreter."""
    return _start(request.param, request)


@pytest.fixture(params=[_INTERPRETER, _CPU, _CUDA])
def sharing_arch(request):
    """The back ends whose memory other libraries can use."""
    return _start(request.param, request)


@pytest.fixture
def cpu(request):
    """For tests in which the back end plays no part."""
    return _start(ti.cpu, request)


@pytest.fixture(params=[_VULKAN])
def vulkan(request):
    return _start(request.param, request)


@pytest.fixture(params=[_INTERPRETER, _CPU, _CUDA, _VULKAN])
def double_arch(request):
    """Every back end, with f64 as the default float."""
    request.applymarker(pytest.mark.needs("float64"))
    return _start(request.param, request, default_fp=ti.f64)
