import os
import tempfile
import warnings

import pytest
from hypothesis import HealthCheck, settings

import raddle as ti

os.environ["TI_GUI_SHOW"] = "0"  # No window opens on the user's screen, from here or from a child process.
_cache = tempfile.TemporaryDirectory()
os.environ["XDG_CACHE_HOME"] = _cache.name  # Nor is the user's kernel cache read or filled.
for _name in ("TI_ARCH", "TI_OFFLINE_CACHE"):
    os.environ.pop(_name, None)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _has_gpu():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ti.init(ti.gpu)
    return ti.cfg.arch == ti.cuda


_CUDA = pytest.param(ti.cuda, marks=pytest.mark.skipif(not _has_gpu(), reason="no GPU"), id="cuda")
_CPU = pytest.param(ti.cpu, id="cpu")
_INTERPRETER = pytest.param(ti.interpreter, id="interpreter")


def _start(arch):
    ti.init(arch, enable_fallback=False, verify_ir=True)
    return arch


@pytest.fixture(params=[_INTERPRETER, _CPU, _CUDA])
def arch(request):
    """Runs a test on every back end."""
    return _start(request.param)


@pytest.fixture(params=[_CPU, _CUDA])
def compiled_arch(request):
    """For tests that are too long for the interpreter."""
    return _start(request.param)


@pytest.fixture
def cpu():
    """For tests in which the back end plays no part."""
    return _start(ti.cpu)
