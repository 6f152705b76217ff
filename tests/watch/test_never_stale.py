"""Each way in which a change could slip past the watcher."""

import contextlib
import ctypes
import mmap
import os
import shutil
import signal
from pathlib import Path

import pytest
from content_searches import FILLER
from extras import lacking
from trees import (
    drop_root_powers,
    encrypt,
    in_child,
    make,
    mount,
    mount_ext4,
    mount_overlay,
    settle,
    with_own_mounts,
)
from watching import Watcher, needs_events, until

import dejafind
from dejafind.system.inotify import Inotify

NEW = b"new text\n"
SET_SECUREBITS = 28
RENAME_EXCHANGE = 2
IN_OPEN = 0x20


def found(watcher, root, *flags):
    return watcher.grep(root, "-l", *flags, "new text").decode().split()


def rewrite_keeping_size_and_mtime(path):
    before = path.stat()
    path.write_bytes(NEW)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path):
    (outside := path.parents[3] / "next").write_bytes(NEW)
    outside.rename(path)


def write_through_a_new_outside_link(path):
    os.link(path, outside := path.parents[3] / "link")
    outside.write_bytes(NEW)
    outside.unlink()


def swap_the_directory(path):
    path.parent.rename(path.parents[3] / "away")
    make(path.parents[3] / "next", {path.name: NEW}).rename(path.parent)


def exchange(one, other):
    assert ctypes.CDLL(None).renameat2(-1, bytes(one), -1, bytes(other), RENAME_EXCHANGE) == 0


def exchange_the_directory(path):
    exchange(make(path.parents[3] / "next", {path.name: NEW}), path.parent)


def exchange_it_the_other_way(path):
    exchange(path.parent, make(path.parents[3] / "next", {path.name: NEW}))


def swap_the_root(path):
    path.parents[1].rename(path.parents[3] / "away")
    make(path.parent, {path.name: NEW})


def swap_an_ancestor(path):
    path.parents[2].rename(path.parents[3] / "away")
    make(path.parent, {path.name: NEW})


def remove_and_make_again(path):
    shutil.rmtree(path.parents[1])
    make(path.parent, {path.name: NEW})


@pytest.mark.parametrize("pauses", [False, True], ids=["at once", "later"])
@pytest.mark.parametrize(
    "change",
    [
        *(rewrite_keeping_size_and_mtime, replace, write_through_a_new_outside_link),
        *(swap_the_directory, swap_the_root, swap_an_ancestor, remove_and_make_again),
        *(exchange_the_directory, exchange_it_the_other_way),
    ],
)
def test_a_change_is_seen_and_then_needs_no_stat(warm_watcher, tree, change, pauses):
    change(tree / "a/one")
    if pauses:
        warm_watcher.catch_up()
    assert found(warm_watcher, tree) == ["a/one"]
    dejafind.index(tree)
    assert warm_watcher.statted(tree) == 0
    (tree / "a/one").write_text("newer still\n")
    assert warm_watcher.grep(tree, "-l", "newer still") == b"a/one\n"


def test_new_nested_and_renamed_directories(warm_watcher, tree):
    make(tree, {"x/y/z/deep": NEW})
    assert found(warm_watcher, tree) == ["x/y/z/deep"]
    warm_watcher.catch_up()
    (tree / "x").rename(tree / "a/b/moved")
    assert found(warm_watcher, tree) == ["a/b/moved/y/z/deep"]
    dejafind.index(tree)
    assert warm_watcher.statted(tree) == 0
    (tree / "a/b/moved/y/z/deep").write_text("newer still\n")
    assert warm_watcher.grep(tree, "-l", "newer still") == b"a/b/moved/y/z/deep\n"


def test_two_directories_change_places(warm_watcher, tree):
    exchange(tree / "a", tree / "filler")
    dejafind.index(tree)
    assert warm_watcher.statted(tree) == 0
    (tree / "filler/one").write_bytes(NEW)
    (tree / "a/0").write_bytes(NEW)
    assert found(warm_watcher, tree) == ["a/0", "filler/one"]


def test_a_fifo_is_never_opened(warm_watcher, tree):
    os.mkfifo(fifo := tree / "fifo")
    warm_watcher.catch_up()
    with contextlib.closing(Inotify()) as opens:
        descriptor = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
        opens.add(bytes(fifo), IN_OPEN)
        warm_watcher.catch_up()
        assert opens.directory_events() == []
        os.close(descriptor)


def test_a_directory_that_leaves_takes_its_watches_along(warm_watcher, tree, tmp_path):
    before = warm_watcher.status()["watches"][0]
    (tree / "a").rename(tmp_path / "away")
    assert warm_watcher.catch_up()["unsure"] == 0
    assert warm_watcher.status()["watches"][0] == before - 4


def test_a_file_with_another_link_is_statted(warm_watcher, tree, tmp_path):
    os.link(tree / "top", tmp_path / "link")
    dejafind.index(tree)
    assert warm_watcher.statted(tree) == 1
    with open(tmp_path / "link", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:] = NEW
        assert found(warm_watcher, tree) == ["top"]


@pytest.mark.parametrize("opened_first", [False, True], ids=["opened while watched", "opened before"])
def test_a_store_through_a_mapping(idle_watcher, tree, opened_first):
    needs_events(tree)
    if not opened_first:
        idle_watcher.watch(tree)
        assert idle_watcher.statted(tree) == 0
    with open(tree / "top", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        (tree / "top").read_bytes()  # a reader's close must not pass for the writer's
        idle_watcher.watch(tree)
        assert idle_watcher.statted(tree) == 1
        mapping[:] = NEW
        assert found(idle_watcher, tree) == ["top"]
    dejafind.index(tree)
    assert idle_watcher.statted(tree) == 0


def made_without_a_name(path):
    descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY)
    os.write(descriptor, b"old text\n")
    return descriptor


def made_under_a_name_now_lost(path):
    (first := path.with_name("first")).write_bytes(b"old text\n")
    return os.open(first, os.O_RDONLY)


@pytest.mark.parametrize("create", [made_without_a_name, made_under_a_name_now_lost])
def test_a_store_through_a_file_reopened_under_a_name_it_does_not_have(warm_watcher, tree, create):
    descriptor = create(tree / "made")
    handle = os.open(f"/proc/self/fd/{descriptor}", os.O_PATH)
    os.close(descriptor)
    os.link(f"/proc/self/fd/{handle}", tree / "made", src_dir_fd=handle)  # only linkat follows the link
    (tree / "first").unlink(missing_ok=True)
    dejafind.index(tree)
    assert warm_watcher.statted(tree) == 0
    with open(f"/proc/self/fd/{handle}", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        os.close(handle)
        mapping[:] = NEW
        assert found(warm_watcher, tree) == ["made"]
    dejafind.index(tree)
    assert warm_watcher.statted(tree) == 0


@pytest.mark.parametrize(
    "rules",
    ["tree/.gitignore", "tree/a/.ignore", "tree/.git/info/exclude", ".ignore", "~/.config/git/ignore"],
)
def test_ignore_files_inside_the_tree_and_out(warm_watcher, tree, rules):
    path = tree.parent / os.path.expanduser(rules)
    path.parent.mkdir(parents=True, exist_ok=True)
    for text, expected in [("one", {"two", "top"}), ("two", {"one", "top"}), ("", {"one", "two", "top"})]:
        path.write_text(text)
        for _ in range(2):  # by the second, its stamp stands for it
            names = warm_watcher.grep(tree, "-l", "old text").decode().split()
            assert {Path(name).name for name in names} == expected
            settle()
            warm_watcher.statted(tree)


def test_an_ignore_file_that_is_a_link_or_is_mapped(warm_watcher, tree, tmp_path):
    (tmp_path / "rules").write_text("aaa\n")
    (tree / ".ignore").symlink_to(tmp_path / "rules")
    (tree / "a/.ignore").write_text("aaa\n")
    with open(tree / "a/.ignore", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:3] = b"bbb"  # the next store will not stamp it
        settle()
        warm_watcher.statted(tree)
        (tmp_path / "rules").write_text("top\n")
        assert warm_watcher.grep(tree, "-l", "old text") == b"a/b/two\na/one\n"
        settle()
        warm_watcher.statted(tree)
        mapping[:3] = b"one"
        assert warm_watcher.grep(tree, "-l", "old text") == b"a/b/two\n"


def test_other_filters_and_spellings_inherit_stamps_and_their_staleness(warm_watcher, tree):
    assert warm_watcher.statted(tree / "a") == 0
    (tree / "a/b/two").write_bytes(NEW)
    warm_watcher.catch_up()
    assert warm_watcher.grep(tree / "a", "-l", "new text", "./b") == b"./b/two\n"
    assert warm_watcher.grep(tree, "-l", "-gtw*", "new text", str(tree)) == b"%b/a/b/two\n" % bytes(tree)
    assert found(warm_watcher, tree / "a") == ["b/two"]


def test_counts_follow_changes(warm_watcher, tree):
    def total():
        told = warm_watcher.deja("wc", "-rl", "--total=only", "--explain", cwd=tree)
        assert b"model: 23 files" in told.stderr
        return int(told.stdout)

    assert total() == 23
    (tree / "top").write_text("1\n2\n3\n4\n\n")
    assert total() == 27


def test_a_directory_that_can_no_longer_be_searched(tree):
    def as_an_unprivileged_owner():
        ctypes.CDLL(None).prctl(SET_SECUREBITS, ctypes.c_ulong(1))  # or root regains its powers at each exec
        drop_root_powers()
        dejafind.index(tree)
        with Watcher() as watcher:
            watcher.watch(tree)
            for mode in (0o700, 0o400, 0o000, 0o700):
                (tree / "a").chmod(mode)
                for _ in range(2):
                    assert watcher.deja("grep", "zzz", cwd=tree).returncode == (1 if mode == 0o700 else 2)
                    watcher.grep(tree, "zzz")
                    watcher.catch_up()

    in_child(as_an_unprivileged_owner)


@pytest.mark.parametrize("place", ["a", "a/one", ".", ".."])
def test_a_mount(tree, tmp_path, place):
    other = make(tmp_path / "other", {"tree/a/one": NEW, "tree/top": "old text\n"})

    def mounted():
        with Watcher() as watcher:
            watcher.watch(tree)
            watcher.statted(tree)
            mount("--bind", other / "tree" / place, tree / place)
            assert found(watcher, tree) == ["a/one"]
            dejafind.index(tree)
            watcher.catch_up()
            found(watcher, tree)
            (other / "tree/a/one").write_text("newer still\n")
            assert watcher.grep(tree, "-l", "newer still") == b"a/one\n"

    with_own_mounts(mounted)


@pytest.mark.parametrize("start", ["tree/carrier", "outside"])
@pytest.mark.parametrize("watched_first", [False, True])
def test_a_mount_that_a_rename_carries_along(tree, start, watched_first):
    carrier = make(tree.parent / start, {"point/": ""})

    def mounted():
        mount_overlay(carrier / "point", make(tree.parent / "lower", {"file": "old text\n"}))
        with Watcher() as watcher:
            if watched_first:
                watcher.watch(tree)
            (tree / "new").mkdir()
            carrier.rename(tree / "new/moved")
            watcher.watch(tree)
            dejafind.index(tree)
            assert b"enters a mount" in watcher.deja("grep", "--explain", "zzz", cwd=tree).stderr
            assert watcher.catch_up()["blind"] == [b"new/moved/point/"]

    with_own_mounts(mounted)


@pytest.mark.parametrize("watched_first", [False, True])
def test_an_encrypted_directory_loses_its_key(tree, tmp_path, watched_first):
    def mounted():
        mount_ext4(disk := tmp_path / "disk", "-b 4096 -O encrypt")
        dejafind.index(make(disk, FILLER | {"vault/": ""}))
        with Watcher() as watcher:
            if watched_first:
                watcher.watch(disk)
            lock = encrypt(disk / "vault")
            make(disk, {"vault/diary.txt": NEW})
            watcher.watch(disk)
            assert watcher.grep(disk, "-l", "-g*.txt", "new text") == b"vault/diary.txt\n"
            watcher.catch_up()
            lock()
            assert os.listdir(disk / "vault") != ["diary.txt"]
            assert watcher.grep(disk, "-l", "-g*.txt", "new text") == b""

    with_own_mounts(mounted)


def test_the_queue_overflows(warm_watcher, tree):
    events = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if events > 100_000:
        lacking("an inotify queue short enough to fill quickly")
    warm_watcher.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, warm_watcher.process.pid, os.WSTOPPED)
    for number in range(events + 1):
        os.close(os.open(tree / f"filler/{number % 2}", os.O_RDONLY))
    (tree / "top").write_bytes(NEW)
    warm_watcher.process.send_signal(signal.SIGCONT)
    assert found(warm_watcher, tree) == ["top"]
    dejafind.index(tree)
    assert warm_watcher.statted(tree) == 0


@pytest.mark.parametrize("limit", [4, 20, 50])
def test_it_takes_half_of_the_watches_and_stats_the_rest(tree, limit):
    needs_events(tree)
    with Watcher(f"inotify.watch_limit = lambda: {limit}") as watcher:
        status = watcher.watch(tree)
        assert status["untracked"] or status["short_of_watches"]
        told = b""
        for path in Path(f"/proc/{watcher.process.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):  # our own connection, just closed
                told += path.read_bytes()
        assert told.count(b"inotify wd:") <= limit // 2
        assert 0 < watcher.statted(tree) <= 23 + 4  # the files and the directories
        for name in FILLER:
            (tree / name).write_bytes(NEW)
        assert len(found(watcher, tree)) == len(FILLER)


def test_the_index_is_kept_current(tree):
    needs_events(tree)
    with Watcher("tree._QUIET_BEFORE_INDEXING = 0.01") as watcher:
        watcher.watch(tree)
        (tree / "top").write_bytes(NEW)
        until(lambda: not watcher.catch_up()["indexing"])
        assert b" 23 ruled out, 0 read" in watcher.deja("grep", "--explain", "zzz", cwd=tree).stderr
