"""What a watcher must leave as it is for other programs."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest
from content_searches import FILLER
from installed import program
from trees import make, mount, with_own_mounts
from watching import Watcher, needs_events, until

import dejafind
from dejafind.engine import server_link


@pytest.mark.parametrize("is_indexed", [True, False])
def test_watching_moves_no_access_time(idle_watcher, tmp_path, quick_settling, is_indexed):
    files = {"a/b/file": "warming\n", "a/.ignore": "other\n", "empty/": ""}
    tree = make(tmp_path / "tree", FILLER | files)
    paths = [tree, *tree.rglob("*")]
    for path in paths:
        os.utime(path, (1, path.stat().st_mtime))
    if is_indexed:
        dejafind.index(tree)
    before = {path: path.stat().st_atime for path in paths}
    idle_watcher.watch(tree)
    assert {path: path.stat().st_atime for path in paths} == before
    idle_watcher.deja("grep", "-c", "warming", "a/b/file", cwd=tree)
    assert (tree / "a/b/file").stat().st_atime > 1  # a file that a search names is read as rg reads it


# Stops the server as Ctrl-Z would, at the worst moment. Its own leases are too brief to aim at, so a longer
# one is held while it examines files. It gets a process group, as the kernel stops no orphaned one.
_STOP_INSIDE_A_LEASE = """
import fcntl, os, signal, time
os.setpgid(0, 0)
signal.signal({number}, signal.SIG_DFL)
def stopping(takers, *_, leave=leases._Takers.__exit__):
    time.sleep(0.1)  # for the reply to "start"
    with open({path!r}) as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        os.kill(os.getpid(), {number})
        time.sleep(0.05)
    leave(takers)
leases._Takers.__exit__ = stopping
"""


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU])
def test_a_stopped_watcher_holds_no_lease(tmp_path, number):
    needs_events(tmp_path)
    tree = make(tmp_path / "tree", {"file": "text\n"})
    with Watcher(_STOP_INSIDE_A_LEASE.format(number=int(number), path=str(tree / "file"))) as watcher:
        env = {b"XDG_RUNTIME_DIR": bytes(watcher.home)}
        with suppress(TimeoutError):  # it may stop before it replies
            server_link.ask(env, "start", bytes(tree), bytes(tmp_path / "pools"), timeout=3)
        until(lambda: os.waitid(os.P_PID, watcher.process.pid, os.WSTOPPED | os.WNOHANG), 10)
        os.close(os.open(tree / "file", os.O_WRONLY | os.O_NONBLOCK))


def btrfs(*words):
    return subprocess.run([program("btrfs"), *words], check=True, capture_output=True, timeout=20).stdout


@pytest.mark.parametrize("root", [".", "volume", "volume/a"], ids=["above", "at", "below"])
def test_a_deleted_subvolume_is_freed(tmp_path, root):
    def is_freed():
        btrfs("filesystem", "sync", disk)  # which wakes the kernel's cleaner
        return not btrfs("subvolume", "list", "-d", disk)

    def mounted():
        mount("-o", "loop", image, disk)
        btrfs("subvolume", "create", disk / "volume")
        make(disk / "volume", {"top": "text\n", "a/b/file": "text\n"})
        with Watcher() as watcher:
            assert watcher.watch(disk / root)["files"]
            watcher.grep(disk / root, "text")
            btrfs("subvolume", "delete", disk / "volume")
            until(is_freed, 20)

    disk, image = make(tmp_path / "disk", {}), tmp_path / "image"
    with open(image, "wb") as file:
        file.truncate(32 << 20)
    subprocess.run([program("mkfs.btrfs"), "-q", "--mixed", image], check=True, capture_output=True)
    with_own_mounts(mounted)
