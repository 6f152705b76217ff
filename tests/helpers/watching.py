"""A watcher of a test's own, and searches that must be answered by it."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from extras import lacking
from grep_cases import by_deja, without_times
from installed import install
from programs import run

from dejafind.context import process_context
from dejafind.engine import server_link
from dejafind.query.specs import CacheSpec
from dejafind.store.cache_directory import CacheDirectory
from dejafind.system import file_systems
from dejafind.tree import freshness

NOT_SERVED = 99
STRESS = float(os.environ.get("STRESS") or 0)

_START = """
import sys
from dejafind.cli import main
from dejafind.tree import freshness
from dejafind.system import inotify, leases
from dejafind.server import daemon
from dejafind.watch import tree
from dejafind.engine import filtering
from dejafind.model import text_jobs
text_jobs._SHORTEST_RUN = bytes([1])  # so that a changed file's neighbours still come from memory
filtering._ASKING_COST = 0  # so that small trees go through the index too
freshness.SETTLING_NANOSECONDS = {settling}
tree._QUIET_AFTER_EVENTS = tree._BEFORE_RESTARTING = 0.005
tree._QUIET_AFTER_A_SEARCH = tree._BEFORE_RETRYING = 0
tree._QUIET_BEFORE_INDEXING = 3600
{changes}
sys.argv[:] = sys.argv[1:]
main.main()
"""


def stressed(quick, full):
    """The size of a stress test. STRESS is the share of its full size to run: 1 for all of it."""
    return max(quick, round(full * STRESS))


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


def needs_events(path):
    descriptor = os.open(path, os.O_PATH)
    kind = file_systems.kind_of(descriptor)
    os.close(descriptor)
    if kind not in ("ext4", "xfs", "btrfs"):
        lacking(f"temporary files on ext4, XFS or Btrfs, not {kind}")


class Watcher:
    """A running watcher. `changes` is Python to run in it first.

    Unless it `falls_back`, its launcher exits with NOT_SERVED in place of starting Python, so that no test
    can pass by the ordinary path.
    """

    def __init__(self, changes="", *, falls_back=False):
        self.home = Path(tempfile.mkdtemp(prefix="deja-", dir="/tmp"))  # a socket's path must be short
        self.env = {"XDG_RUNTIME_DIR": str(self.home)}
        self._fallbacks = self.home / "fallbacks"  # a byte for each command that started Python
        self._fallbacks.touch()
        counting = f"#!{sys.executable}\nwith open({str(self._fallbacks)!r}, 'ab') as log: log.write(b'.')"
        self.launcher = install(self.home, head=counting if falls_back else f"#!/bin/sh\nexit {NOT_SERVED}")
        start = _START.format(changes=changes, settling=freshness.SETTLING_NANOSECONDS)
        command = [sys.executable, "-Xutf8", "-c", start, self.launcher.with_name("dejafind"), "watch", "run"]
        self.process = subprocess.Popen(command, env=os.environ | self.env, stdin=subprocess.DEVNULL)
        until(self._listens)

    def threads(self):
        return len(os.listdir(f"/proc/{self.process.pid}/task"))

    def open_files(self):
        found = []
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.append(os.readlink(link))
        return found

    def finish(self):
        """Wait until it is answering no command."""
        until(lambda: not self.status()["searching"])

    def _listens(self):
        assert self.process.poll() is None
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return self.status()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.home)

    def ask(self, *question):
        return server_link.ask({b"XDG_RUNTIME_DIR": bytes(self.home)}, *question, timeout=60)

    def fallbacks(self):
        return self._fallbacks.stat().st_size

    def status(self):
        return self.ask("status", b"")

    def watch(self, root):
        pools = CacheDirectory(CacheSpec(), process_context()).directory
        self.ask("start", os.path.realpath(os.fsencode(root)), pools)
        until(lambda: self.status()["ready"])
        return self.catch_up()

    def catch_up(self):
        """Wait until it has examined every file that it had queued, and give the status of its last tree."""

        def settled():
            trees = self.status()["trees"]
            return all(tree["settled"] for tree in trees) and trees[-1]

        return until(settled)

    def attempt(self, *arguments, env=None, program=None, **options):
        return run([program or self.launcher, *arguments], env=self.env | (env or {}), **options)

    def deja(self, *arguments, **options):
        """On a busy machine the launcher may time out, so that is tried again."""
        for _ in range(20):
            if (result := self.attempt(*arguments, **options)).returncode != NOT_SERVED:
                assert b"Traceback" not in (result.stderr or b""), result.stderr.decode(errors="replace")
                return result
        raise AssertionError(f"the watcher does not serve {arguments[:20]}")

    def start(self, *arguments, **options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | options
        return subprocess.Popen([self.launcher, *arguments], env=os.environ | self.env, **options)

    @contextlib.contextmanager
    def serving(self, *arguments, **options):
        """A client whose command the watcher has taken on. It is killed at the end."""
        for _ in range(20):
            before = self.status()["answered"]
            with self.start(*arguments, **options) as client:
                try:
                    until(lambda: self.status()["answered"] > before or client.poll() is not None)  # noqa: B023
                    if client.poll() != NOT_SERVED:
                        yield client
                        return
                finally:
                    client.kill()
        raise AssertionError(f"the watcher does not serve {arguments[:20]}")

    def grep(self, root, *arguments):
        """A search through the watcher, checked against one with --no-cache. Gives its output."""
        result, complaints = self.deja("grep", *arguments, cwd=root), bytearray()
        live = by_deja(["--no-cache", *arguments], root, complaints=complaints)
        assert (result.returncode, without_times(result.stdout)) == live
        assert sorted(result.stderr.splitlines()) == sorted(complaints.splitlines())
        return result.stdout

    def statted(self, root, *flags):
        """How many files a search stats, once the server has caught up."""
        for _ in range(2):
            self.catch_up()
            told = self.deja("grep", "--explain", *flags, "no such text", cwd=root).stderr
        assert b" were in doubt" in told, told.decode()
        return int(told.partition(b"files statted: ")[2].split()[0])
