"""Fixtures for the tests that need a watcher."""

import pytest
from content_searches import FILLER
from trees import make
from watching import Watcher, needs_events

import dejafind


@pytest.fixture
def tree(tmp_path, quick_settling):
    """Indexed, so that a search which trusted an old stamp would rule out a changed file."""
    files = {"top": "old text\n", "a/one": "old text\n", "a/b/two": "old text\n", ".git/HEAD": ""}
    root = make(tmp_path / "above/tree", FILLER | files)
    dejafind.index(root)
    return root


@pytest.fixture
def small_tree(tmp_path):
    """Neither indexed nor watched."""
    return make(tmp_path / "small", {"top": "old text\n", "a/one": "old text\n"})


@pytest.fixture(scope="module")
def shared_watcher():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dejafind.tree.freshness.SETTLING_NANOSECONDS", 20_000_000)
        watcher = Watcher()
    with watcher:
        yield watcher


@pytest.fixture
def idle_watcher(shared_watcher):
    yield shared_watcher
    if roots := [tree["root"] for tree in shared_watcher.status()["trees"]]:
        shared_watcher.ask("stop", *roots)


@pytest.fixture
def watcher(idle_watcher, tree):
    idle_watcher.watch(tree)
    return idle_watcher


@pytest.fixture
def warm_watcher(watcher, tree):
    """A watcher whose worker has searched the tree, and now stats nothing in it."""
    needs_events(tree)
    assert watcher.statted(tree) == 0
    return watcher
