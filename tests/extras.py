"""For tests that need an optional extra or a device."""

import importlib.util
import os

import pytest


def lacking(what):
    """Skip, except in CI."""
    (pytest.fail if os.environ.get("REQUIRE_PEERS") else pytest.skip)(f"needs {what}")


def need(module, extra):
    if not importlib.util.find_spec(module):
        lacking(f"the extra dejafind[{extra}]")


def without(module, directory):
    """An environment in which importing the module fails."""
    (directory / f"{module}.py").write_text("raise ImportError")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))}
