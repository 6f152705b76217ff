"""For tests that need a program, an optional extra, a privilege or a device."""

import importlib.util
import os
import platform

import pytest

PEER = "on PATH to compare with"
IN_CI = bool(os.environ.get("CI"))  # read here, since each test runs without that variable

# All that CI may lack, and why. Any other skip fails there.
_EXCUSED = {
    "needs Linux 6.3 to forbid executable memory",  # Debian 12 has Linux 6.1
    *["needs pwsh"] * (platform.machine() == "aarch64"),  # Debian has none, and CI gets it only for x86-64
}


def lacking(what):
    """Skip the test. In CI, conftest.py makes that a failure."""
    __tracebackhide__ = True
    pytest.skip(f"needs {what}")


def may_skip(reason):
    return not os.environ.get("REQUIRE_PEERS") or reason in _EXCUSED


def need(module, extra):
    if not importlib.util.find_spec(module):
        lacking(f"the extra dejafind[{extra}]")


def need_root():
    if os.geteuid() != 0:
        lacking("root")


def without(module, directory):
    """An environment in which importing the module fails."""
    (directory / f"{module}.py").write_text("raise ImportError")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))}
