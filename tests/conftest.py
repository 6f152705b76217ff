import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from dejafind import _native

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and every program under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep every test from the user's pools, settings and ignore files."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("DEJA_", "XDG_", "RIPGREP_", "GIT_", "LC_")) or name in ("LS_COLORS", "NO_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("DEJA_AUTO_INDEX", "0")
    return home


@pytest.fixture(params=_native.simd_levels())
def simd(request):
    """Run the test once at each SIMD level this CPU has."""
    before = _native.current_simd()
    _native.use_simd(request.param)
    yield request.param
    _native.use_simd(before)


@pytest.fixture
def quick_settling(monkeypatch):
    """In this process, trust a stamp after 20 ms: still longer than a tick of any kernel's clock."""
    monkeypatch.setattr("dejafind.tree.freshness.SETTLING_NANOSECONDS", 20_000_000)
