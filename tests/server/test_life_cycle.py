"""When the server ends or is replaced, and what it tells a launcher that it does not serve."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from installed import install
from watching import NOT_SERVED, Watcher, until

BY_ITSELF = """
make = daemon.Server
daemon.Server = lambda ctx, **given: make(ctx, **given | {"by_itself": True})
"""


def keeps_running(watcher, seconds):
    with contextlib.suppress(subprocess.TimeoutExpired):
        watcher.process.wait(seconds)
    return watcher.process.returncode is None


def upgrade(watcher):
    """Write the script anew, as an installer would."""
    script = watcher.launcher.with_name("dejafind")
    os.replace(shutil.copy(script, watcher.home / "new"), script)


def test_one_that_started_by_itself_ends_once_idle(small_tree):
    with Watcher(BY_ITSELF + "daemon.IDLE_SECONDS = 1") as watcher:
        with watcher.serving("wc", stdin=subprocess.PIPE):
            assert keeps_running(watcher, 1.3)
            watcher.watch(small_tree)
        assert keeps_running(watcher, 1.3)
        watcher.ask("stop", bytes(small_tree))
        assert watcher.process.wait(20) == 0
        assert not (watcher.home / "dejafind/control").exists()


def test_one_that_started_by_itself_ends_with_its_sockets():
    with Watcher(BY_ITSELF) as watcher:
        shutil.rmtree(watcher.home / "dejafind", ignore_errors=True)  # it removes what is left as it ends
        assert watcher.process.wait(20) == 0


def test_one_that_started_by_itself_ends_with_its_installation():
    with Watcher(BY_ITSELF + "daemon._BETWEEN_CHECKS_SECONDS = 0.01") as watcher:
        assert keeps_running(watcher, 0.1)
        shutil.rmtree(watcher.home / "bin")
        assert watcher.process.wait(20) == 0


@pytest.mark.parametrize("origin", ["", BY_ITSELF], ids=["by hand", "by itself"])
def test_one_that_watches_by_hand_outwaits_an_installer_but_ends_after_an_uninstall(small_tree, origin):
    """No `deja` would be left to stop it."""
    changes = "\ndaemon._BETWEEN_CHECKS_SECONDS = 0.01; daemon._LONGEST_INSTALL_SECONDS = 0.5"
    with Watcher(origin + changes) as watcher:
        watcher.watch(small_tree)
        removed = time.monotonic()
        shutil.rmtree(watcher.home / "bin")
        assert watcher.process.wait(20) == 0
        assert time.monotonic() - removed >= 0.5


def test_after_an_upgrade_it_makes_way_and_finishes_what_runs(small_tree, tmp_path):
    with Watcher(BY_ITSELF) as watcher, watcher.serving("wc", "-c", stdin=subprocess.PIPE) as client:
        other = install(tmp_path / "other", head=f"#!/bin/sh\nexit {NOT_SERVED}")
        assert watcher.attempt("find", program=other, cwd=small_tree).returncode == NOT_SERVED
        assert watcher.deja("find", cwd=small_tree).returncode == 0
        upgrade(watcher)
        assert watcher.attempt("find", cwd=small_tree).returncode == NOT_SERVED
        until(lambda: not (watcher.home / "dejafind/control").exists())
        assert client.communicate(b"text") == (b"4\n", b"")
        assert watcher.process.wait(20) == 0


def test_after_an_upgrade_a_tree_watched_by_hand_stays_watched(small_tree):
    def is_replaced():
        with contextlib.suppress(OSError):
            status = watcher.ask("status", bytes(watcher.launcher) + b"find")
            return status["is_own"] and [tree["root"] for tree in status["trees"]] == [bytes(small_tree)]

    with Watcher(falls_back=True) as watcher:
        watcher.watch(small_tree)
        upgrade(watcher)
        assert watcher.attempt("find", "top", cwd=small_tree).stdout == b"top\n"
        until(is_replaced)
        until(lambda: watcher.attempt("find", cwd=small_tree) and watcher.status()["answered"])
        assert watcher.status()["process"] == watcher.process.pid


def test_python_is_told_whether_a_server_is_missing(tmp_path):
    with Watcher() as watcher:
        other = install(tmp_path, head='#!/bin/sh\necho "$_DEJA_NO_SERVER"; exit')
        assert watcher.attempt("find", program=other).stdout == b"\n"
        assert (
            watcher.attempt("find", program=other, env={"XDG_RUNTIME_DIR": "/nonexistent"}).stdout == b"1\n"
        )
        watcher.process.kill()
        watcher.process.wait()
        assert watcher.attempt("find", program=other).stdout == b"1\n"


@pytest.mark.parametrize("changes", ["", BY_ITSELF], ids=["by hand", "by itself"])
def test_an_idle_server_never_wakes(small_tree, changes):
    def wakes():
        tasks = Path(f"/proc/{watcher.process.pid}/task").glob("*/status")
        return [task.read_text().partition("\nvoluntary_ctxt_switches:")[2] for task in tasks]

    def sleeps_on():
        before = wakes()
        time.sleep(0.6)
        return wakes() == before

    with Watcher(changes + "\ndaemon._TIDY_AFTER_SECONDS = 0.01") as watcher:
        watcher.deja("grep", "old", "top", cwd=small_tree)
        until(sleeps_on, 20)
