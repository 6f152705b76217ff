"""What a model must not take on trust: listings that change without an event, mounts, and settings."""

import os
import shutil
from pathlib import Path

import pytest
from extras import lacking
from modelled import modelled
from trees import make, mount, settle, with_own_mounts
from watching import needs_events

from dejafind.context import process_context
from dejafind.watch import catch_up


@pytest.fixture
def root(tmp_path, quick_settling):
    needs_events(tmp_path)
    return make(tmp_path / "above/tree", {"top": "text", "a/b/old": "text", ".git/HEAD": ""})


def model_of(models, root):
    models.warm(root)
    return models.trees._trees[bytes(root)].model


def test_a_directory_that_is_replaced_while_it_is_open(root):
    with modelled() as models:
        models.warm(root)
        held = os.open(root / "a/b", os.O_RDONLY)  # its own watch is told of nothing until this is closed
        try:
            shutil.rmtree(root / "a/b")
            make(root, {"a/b/": ""})
            models.checked(root, "find")
            make(root, {"a/b/new": ""})
            assert models.checked(root, "find", "new") == b"a/b/new\n"
        finally:
            os.close(held)


def test_an_ancestor_that_is_swapped_and_put_back_between_searches(root, tmp_path):
    with modelled() as models:
        with (model := model_of(models, root)).lock:
            make(root, {"a/new": ""})
            model.drain()
            root.parent.rename(tmp_path / "away")
            make(root, {"a/decoy": ""})
            list(catch_up.update_views(model, process_context()))
            shutil.rmtree(root.parent)
            (tmp_path / "away").rename(root.parent)
        assert models.checked(root, "find", "new|decoy") == b"a/new\n"


def test_the_queue_of_the_directories_overflows(root):
    events = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if events > 100_000:
        lacking("an inotify queue short enough to fill quickly")
    with modelled() as models:
        with model_of(models, root).lock:
            for _ in range(events // 4 + 1):
                os.rename(root / "top", root / "other")
                os.rename(root / "other", root / "top")
            make(root, {"a/b/new": ""})
        assert models.checked(root, "find", "new") == b"a/b/new\n"


def test_a_directory_without_a_watch(root):
    settle()
    with modelled(watches=2 * (len(root.parents) + 1)) as models:
        models.warm(root)
        assert models.catch_up()["blind"] == [b"a/", b"a/b/"]
        make(root, {"a/b/new": ""})
        assert "model: 1 names" in models.explained(root, "find", "new")


def test_tmpfs_gets_no_model(tmp_path):
    def mounted():
        mount("-t", "tmpfs", "tmpfs", place := make(tmp_path / "place", {}))
        with modelled() as models:
            assert "do not tell of every change" in models.explained(place, "find")

    with_own_mounts(mounted)


def test_a_file_that_is_mounted_from_elsewhere_stays_in_doubt(root, tmp_path):
    def mounted():
        mount("-t", "tmpfs", "tmpfs", place := make(tmp_path / "place", {}))
        mount("--bind", make(place, {"file": "text"}) / "file", root / "top")
        with modelled() as models:
            assert models.warm(root) == 1

    with_own_mounts(mounted)


def test_a_tree_watched_by_hand_keeps_no_text_that_must_never_be_remembered(root, tmp_path, private_home):
    make(private_home, {".config/dejafind/config.toml": f"never_remember = ['{root}/a']"})
    with modelled() as models:
        models.trees.add(bytes(root), bytes(tmp_path / "pools"), process_context())
        status = models.catch_up()
        assert (status["files"], status["text"]) == (0, 0)
