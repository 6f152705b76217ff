"""What a model keeps, what it spares a search, and each way in which kept text could go stale."""

import contextlib
import errno
import os
import threading
import time

import pytest
from content_searches import FILLER, shared_mapping
from modelled import REGION, modelled
from trees import make, mount, mount_overlay, settle, with_own_mounts
from watching import needs_events, until

from dejafind import _native
from dejafind.context import process_context
from dejafind.model import directories, files, text_jobs, tree_model
from dejafind.system import inotify, writers
from dejafind.watch import catch_up
from dejafind.watch import tree as watched_tree

pytestmark = pytest.mark.kernels

IN_OPEN = 0x20
OLD, NEW = b"old text\n", b"new text\n"


@pytest.fixture
def root(tmp_path, quick_settling):
    needs_events(tmp_path)
    entries = {"top": OLD, "a/b/two": OLD, ".git/HEAD": "", ".gitignore": "built/", "built/deep/file": OLD}
    make(tmp_path / "tree", FILLER | entries)
    settle()
    return tmp_path / "tree"


@pytest.fixture
def models():
    with modelled() as models:
        yield models


@contextlib.contextmanager
def counting_opens(*paths):
    """Gives a function that tells whether any of the paths has been opened."""
    with contextlib.closing(inotify.Inotify()) as queue:
        for path in paths:
            queue.add(bytes(path), IN_OPEN)
        yield queue.directory_events


def found(models, root):
    return models.checked(root, "grep", "-l", "new text").decode().split()


def leave_opens_to_surveys(monkeypatch):
    monkeypatch.setattr(files, "_SECONDS_TO_EXAMINE", 1000)
    monkeypatch.setattr(watched_tree, "_PASSES_OVER_OPENS", 0)


def hide_every_process(monkeypatch):
    monkeypatch.setattr(writers, "survey", lambda: writers.Writers(b"", b"", False))


def ignore_writers_outside(root, monkeypatch):
    """Another test's open file may share a bucket of inode numbers with ours, which puts ours in doubt."""
    real_survey = writers.survey

    def survey():
        seen = real_survey()
        seen.inodes &= {path.lstat().st_ino for path in root.rglob("*")}
        return seen

    monkeypatch.setattr(writers, "survey", survey)


def test_a_warm_search_opens_no_file_and_no_directory(models, root):
    assert models.warm(root) == 0
    with counting_opens(root / "a", root / "a/b", root / "filler", root / "top") as opens:
        assert models.run(root, "grep", "-c", r"\w+\s\w+")[1].count(b"\n") == 22
        assert models.run(root, "grep", "-g!filler", "-c", "old", "a")[1] == b"a/b/two:1\n"
        assert models.run(root, "wc", "-rL", "--total=only")[1] == b"18\n"
        assert models.run(root, "find", "two")[1] == b"a/b/two\n"
        assert models.run(root, "find", "-S-9b", "--changed-within=1h")[1] == b"a/b/two\ntop\n"
        assert opens() == []


def test_a_change_costs_one_listing(models, root, monkeypatch):
    models.warm(root)
    listed, relist = [], directories.Directories.relist
    monkeypatch.setattr(
        directories.Directories,
        "relist",
        lambda self, *slots: (relist(self, *slots), listed.append(self.paths[slots[0]])),
    )
    with counting_opens(root / "filler", root / "top") as opens:
        (root / "a/b/two").rename(root / "a/b/three")
        assert models.run(root, "grep", "-l", "old text")[1] == b"a/b/three\ntop\n"
        models.catch_up()
        assert (listed, opens()) == ([b"a/b/"], [])


def test_an_ignored_tree_is_watched_only_once_a_search_enters_it(models, root):
    models.warm(root)
    before = models.catch_up()
    assert models.checked(root, "find", "file", "built") == b"built/deep/file\n"
    after = models.catch_up()
    assert (before["directories"], after["directories"], after["files"]) == (4, 6, before["files"])


def test_a_search_by_name_keeps_no_text(models, root):
    models.checked(root, "find", "two")
    status = models.catch_up()
    assert (status["text"], status["files"]) == (0, 1)  # the ignore file


def test_after_another_program_has_read_the_tree_nothing_is_statted_or_opened(models, root, monkeypatch):
    models.warm(root)
    leave_opens_to_surveys(monkeypatch)
    models.warm(root)
    for name in FILLER:
        (root / name).read_bytes()
    with counting_opens(root / "filler") as opens:
        assert "22 files, of which 0 were in doubt" in models.explained(root, "grep", "nothing")
        assert opens() == []


@pytest.mark.parametrize("sign", ["the survey", "the count of opens", "the lease"])
def test_each_sign_of_a_writer_is_heeded(models, root, monkeypatch, sign):
    models.warm(root)
    if sign != "the lease":
        leave_opens_to_surveys(monkeypatch)
        models.warm(root)
    if sign != "the survey":
        hide_every_process(monkeypatch)
    with models.trees._trees[bytes(root)].model.lock:  # nothing is drained, so the two opens are merged
        mapping = shared_mapping(root / "top", len(NEW))
        if sign != "the count of opens":
            (root / "top").read_bytes()
    mapping[:] = NEW
    assert found(models, root) == ["top"]


def test_a_writer_that_hid_from_both_signs_is_found_by_the_later_lease(models, root, monkeypatch):
    models.warm(root)
    with monkeypatch.context() as patch:
        leave_opens_to_surveys(patch)
        hide_every_process(patch)
        models.warm(root)
        with models.trees._trees[bytes(root)].model.lock:
            mapping = shared_mapping(root / "top", len(NEW))
            (root / "top").read_bytes()
        assert "0 were in doubt" in models.explained(root, "grep", "zzz")
    assert models.warm(root) == 1
    mapping[:] = NEW
    assert found(models, root) == ["top"]


def test_a_rewrite_within_one_tick_of_the_clock(models, root, monkeypatch):
    monkeypatch.setattr("dejafind.tree.freshness.SETTLING_NANOSECONDS", 10**16)
    _native.coarsen_stamps(10**16)
    try:
        models.warm(root)
        (root / "top").write_bytes(NEW)
        assert models.warm(root) == 0
        assert found(models, root) == ["top"]
    finally:
        _native.coarsen_stamps(1)


@pytest.mark.parametrize("when", ["before", "while watched", "while watched, by a hidden process"])
def test_a_mapping_that_outlives_its_descriptor_on_an_overlay(root, tmp_path, monkeypatch, when):
    def mounted():
        mount_overlay(merged := tmp_path / "merged", root)
        ignore_writers_outside(root, monkeypatch)
        if "hidden" in when:
            hide_every_process(monkeypatch)
        with modelled() as models:
            if when != "before":
                assert models.warm(merged) == 0
            mapping = shared_mapping(merged / "top", len(NEW))
            mapping[:] = OLD  # the next store will not move the stamp
            assert models.warm(merged) == 1
            mapping[:] = NEW
            assert found(models, merged) == ["top"]
            (merged / "a/b/two").write_bytes(NEW)
            if "hidden" in when or writers.survey().is_complete:
                assert models.warm(merged) == 1 + ("hidden" in when)

    with_own_mounts(mounted)


@pytest.mark.parametrize("change", ["write", "rename", "mapping"])
def test_a_file_whose_inode_an_overlay_has_replaced(tmp_path, quick_settling, change):
    def mounted():
        # It has no file handles, and an overlay that was mounted without privileges may use none.
        mount("-t", "ramfs", "ramfs", lower := make(tmp_path / "lower", {}))
        mount_overlay(merged := tmp_path / "merged", make(lower, {"top": OLD}))
        (merged / "top").write_bytes(OLD)
        settle()
        with modelled() as models, open(merged / "update", "wb", buffering=0) as other:
            assert models.warm(merged) == 1  # the other
            mount("-o", "remount", merged)  # empties its cache of names, as a shortage of memory does
            with open(merged / "top", "r+b", buffering=0) if change == "write" else other as file:
                file.write(NEW * (change != "mapping"))
                if change == "rename":
                    os.rename(merged / "update", merged / "top")
                elif change == "mapping":
                    shared_mapping(merged / "top", len(NEW))[:] = NEW
                assert found(models, merged) == ["top"]

    with_own_mounts(mounted)


def test_text_that_searches_need_evicts_what_they_do_not(tmp_path):
    needs_events(tmp_path)
    size = max(REGION, os.sysconf("SC_PAGE_SIZE"))
    root = make(tmp_path / "tree", {f"{part}/{n}": "x" * (size - 100) for part in "ab" for n in range(6)})
    with modelled(regions=8) as models:
        models.warm(root)
        for part in "baba":
            models.warm(root / part)
            assert models.catch_up()["text"] <= 8 * size
            with counting_opens(root / part) as opens:
                assert models.run(root / part, "grep", "-c", "x")[1].count(b":1") == 6
                assert opens() == []


def test_evicted_text_stays_whole_for_a_search_that_is_reading_it(models, root, monkeypatch):
    models.warm(root)
    model, store, read = (
        models.trees._trees[bytes(root)].model,
        models.trees._shared.text,
        text_jobs._KeptFiles.read,
    )

    def read_then_evict(job):
        lent = read(job)
        store.drop(model)
        return lent

    monkeypatch.setattr(text_jobs._KeptFiles, "read", read_then_evict)
    assert models.run(root, "grep", "-l", "old text")[1] == b"a/b/two\ntop\n"
    until(lambda: store._is_taken.count(1) << store.shift == store.held_by())


def test_a_search_that_is_held_up_keeps_only_its_own_text_from_being_freed(tmp_path, monkeypatch):
    needs_events(tmp_path)
    size = max(REGION, os.sysconf("SC_PAGE_SIZE"))
    root = make(tmp_path / "tree", {".git/": "", "a/one": "x"} | {f"b/{n}": "x" * size for n in range(20)})
    stalled, read = [], text_jobs._KeptFiles.read

    def read_and_keep(job):
        stalled.append(lent := read(job))
        lent[0].keep()
        return lent

    with modelled(regions=50) as models:
        models.warm(root)
        monkeypatch.setattr(text_jobs._KeptFiles, "read", read_and_keep)
        assert models.run(root, "grep", "-l", "x", "a")[1] == b"a/one\n"
        store = models.trees._shared.text
        models.trees.remove(bytes(root))
        until(lambda: store._is_taken.count(1) == 1, 5)
        assert stalled[0][0].part(0)[1] == b"x"


def test_outdated_text_does_not_pile_up(models, root):
    models.warm(root)
    for number in range(30):
        (root / "top").write_bytes(b"%9d\n" % number * 20_000)
        held = models.catch_up()["text"]
    assert 200_000 < held <= 5 << models.trees._shared.text.shift


def test_a_quarter_of_the_watches_spares_a_quarter_of_the_stats(tmp_path, quick_settling):
    needs_events(tmp_path)
    root = make(tmp_path / "tree", {f"{n % 4}/{n}": OLD for n in range(400)})
    with modelled(watches=2 * (101 + len(root.parents))) as models:
        assert 300 <= models.warm(root) <= 315
        assert models.catch_up()["short_of_watches"]


def test_a_search_does_not_wait_long_for_another(models, root):
    models.warm(root)
    told = []
    with models.trees._trees[bytes(root)].model.lock:
        (other := threading.Thread(target=lambda: told.append(models.explained(root, "grep", "old")))).start()
        other.join()
    assert "the server is busy with this tree" in told[0]


def test_a_large_new_tree_is_walked_as_usual_while_it_is_listed(models, root, monkeypatch):
    monkeypatch.setattr(tree_model, "_WORK_FOR_ANY_SEARCH", 0)
    with models.trees._lock:
        assert models.checked(root, "find", "two") == b"a/b/two\n"
    models.catch_up()
    assert "model: 1 names" in models.explained(root, "find", "two")


def test_a_part_that_must_never_be_remembered_is_not_kept(models, root, private_home):
    make(private_home, {".config/dejafind/config.toml": f"never_remember = ['{root}/a']"})
    assert "never to remember" in models.explained(root, "grep", "old")
    assert models.trees.roots() == []


def is_modelled_soon(models, root):
    """Asks for no status, which would wake the background thread."""
    return until(lambda: "model: 1 names" in models.explained(root, "find", "two"), 5)


def test_a_tree_watched_by_hand_gets_a_model_again_when_it_comes_back(models, root, tmp_path, monkeypatch):
    monkeypatch.setattr("dejafind.watch.trees._BETWEEN_MEMORY_CHECKS", 60)
    models.trees.add(bytes(root), bytes(tmp_path / "pools"), process_context())
    models.catch_up()
    watched = models.trees._trees[bytes(root)]
    (root / "top").unlink()
    root.rename(tmp_path / "away")
    until(lambda: watched.has_gone and not models.trees._retired)
    watched.work_soon(0)  # as a change does that comes just before the tree goes
    time.sleep(0.4)  # for the thread to fall asleep
    (tmp_path / "away").rename(root)
    assert is_modelled_soon(models, root)


def test_a_tree_gets_its_model_once_a_shortage_has_passed(models, root, monkeypatch):
    def refuse():
        raise OSError(errno.EMFILE, "no inotify instance is left")

    with monkeypatch.context() as patch:
        patch.setattr(_native, "inotify_open", refuse)
        patch.setattr(watched_tree, "_BEFORE_RETRYING", 60)
        assert "no inotify instance is left" in models.explained(root, "find", "two")
    assert is_modelled_soon(models, root)


def test_a_large_file_that_keeps_growing_is_not_loaded_each_time(root, models, monkeypatch):
    monkeypatch.setattr(catch_up, "_LARGEST_RELOADED", 100_000)
    (root / "log").write_bytes(OLD * 150_000)
    models.warm(root)
    held = models.catch_up()["text"]
    for _ in range(3):
        with open(root / "log", "ab") as log:
            log.write(NEW)
        models.warm(root)
        assert found(models, root) == ["log"]
    assert 0 < models.catch_up()["text"] <= held
