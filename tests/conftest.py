import ctypes
import gc
import os
import signal
import sys
import traceback

import pytest
from extras import PEER, may_skip
from hypothesis import HealthCheck, settings
from installed import install_shims
from runtime_directories import private_runtime_directory

from dejafind import _native

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and every program under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_ALSO_UNSET = ("LS_COLORS", "NO_COLOR", "CI")


def _reason_for_skip(report):
    return report.longrepr[2].removeprefix("Skipped: ")


def _fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail") and not may_skip(_reason_for_skip(report)):
        report.outcome, report.longrepr = "failed", f"may not skip in CI: {_reason_for_skip(report)}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


def pytest_unconfigure(config):
    """Say what was skipped. This hook runs after pytest's own summary, so the line is the last."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    reasons = [_reason_for_skip(report) for report in reporter.stats.get("skipped", ())] if reporter else []
    if not reasons or os.environ.get("REQUIRE_PEERS") or hasattr(config, "workerinput"):
        return
    comparisons = sum(reason.endswith(PEER) for reason in reasons)
    kinds = {
        "comparisons with the real fd, rg, wc, find and grep, which matter most": comparisons,
        "tests that need a program, a library or root": len(reasons) - comparisons,
    }
    skipped = ", and ".join(f"{count} {kind}" for kind, count in kinds.items() if count)
    reporter.write_line(f"Skipped {skipped}. To install what they need and run them: .ci/run", yellow=True)


@pytest.fixture(scope="session", autouse=True)
def no_leaks():
    """Under ASan, look for leaks before Python shuts down, since shutting down leaks too."""
    yield
    if find_leaks := getattr(ctypes.CDLL(None), "__lsan_do_recoverable_leak_check", None):
        gc.collect()
        # The checker cannot see Python's own stacks, so what only they refer to must be held from the heap.
        frames = [frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top)]
        frames += [frame.f_locals for frame in frames]
        assert find_leaks() == 0, "memory was leaked: see stderr"


@pytest.fixture(scope="session", autouse=True)
def no_server_for_shared_fixtures():
    """Fixtures of a module or the session are made before `private_home` takes effect."""
    with private_runtime_directory() as directory, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", str(directory))
        patch.setenv("DEJA_AUTO_INDEX", "0")
        yield


@pytest.fixture
def runtime():
    """The test's XDG_RUNTIME_DIR. A server that listens there ends with the test."""
    with private_runtime_directory() as directory:
        yield directory


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch, runtime):
    """Keep every test from the user's pools, settings, ignore files and server."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("DEJA_", "XDG_", "RIPGREP_", "GIT_", "LC_")) or name in _ALSO_UNSET:
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(runtime))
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


@pytest.fixture(scope="session")
def shims(tmp_path_factory):
    return install_shims(tmp_path_factory.mktemp("prefix"))
