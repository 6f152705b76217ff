"""A server of the benchmark's own, reached only through the `deja watch` commands."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from dejafind.bench.runner import Bench, signals_held
from dejafind.errors import DejaError

_LONGEST_WAIT_SECONDS = 120
_START_SECONDS = 0.5  # a server that is starting answers within this time
_CALM_SECONDS = 4  # longer than the pause after which a server runs the indexer
_CALM_SHARE = 0.01  # of one core


class PrivateServer:
    """The server of `environment`, which may or may not be running."""

    def __init__(self, bench: Bench, environment: dict[str, str]) -> None:
        self.bench = bench
        self.environment = environment

    def command(self, *words: str | Path, check: bool = True) -> str:
        """What `deja watch` prints for these arguments."""
        command = [*self.bench.deja, "watch", *words]
        done = subprocess.run(command, env=self.environment, capture_output=True, process_group=0)
        if check and done.returncode:
            raise DejaError(f"deja watch {words[0]}: {os.fsdecode(done.stderr or done.stdout).strip()}")
        return os.fsdecode(done.stdout)

    def process(self) -> int | None:
        """Its process number, or None if it is not running."""
        found = re.match(r"process (\d+)", self.command("status", check=False))
        return int(found[1]) if found else None

    def wait_until_calm(self, seconds: float = _CALM_SECONDS) -> None:
        """Wait until it has done no background work for so long."""
        self.bench.progress("Waiting for the server to come to rest")
        process, seconds = self.process(), seconds / (10 if self.bench.quick else 1)
        deadline = time.monotonic() + (3 if self.bench.quick else _LONGEST_WAIT_SECONDS)
        while process and _cpu_during(process, seconds) > _CALM_SHARE * seconds:
            if time.monotonic() > deadline:
                self.bench.note("The server was still at work when it should have been at rest.")
                return

    def record_idle(self) -> None:
        """Record the CPU time and the memory that it takes once at rest."""
        seconds = 0.3 if self.bench.quick else 2
        if not self.bench.wanted(case := f"the server, idle for {seconds} s"):
            return
        if not (process := self.process()):
            self.bench.note("No server was running at the end.")
            return
        self.wait_until_calm()
        self.bench.record(case, "CPU", [_cpu_during(process, seconds)], "s", remark="target: none")
        sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{process}/status").read_text()))
        self.bench.record(case, "memory", [1024 * int(sizes["VmRSS"])], "bytes")
        self.bench.record(case, "of it, mapped files", [1024 * int(sizes["RssFile"])], "bytes")

    def stop(self) -> None:
        """End it, and wait until it is gone."""
        process = self.process()
        self.command("stop", check=False)
        deadline = time.monotonic() + 5
        while process and _is_running(process):
            if time.monotonic() > deadline:
                os.kill(process, signal.SIGKILL)
                return
            time.sleep(0.02)


@contextlib.contextmanager
def private_server(bench: Bench) -> Iterator[PrivateServer]:
    """A new user's setting: nothing set, empty directories, no server yet. Leaving it stops the server."""
    if len(bench.deja) > 1:
        raise DejaError("only the installed deja command talks to a server, and none is beside this Python")
    unset = {name: text for name, text in bench.environment.items() if not re.fullmatch("CI|DEJA_.*", name)}
    with (
        tempfile.TemporaryDirectory(prefix="deja-", dir="/tmp") as runtime,  # a socket's path must be short
        tempfile.TemporaryDirectory(dir=bench.scratch, ignore_cleanup_errors=True) as home,
    ):
        directories = {
            "XDG_RUNTIME_DIR": runtime,
            "XDG_CACHE_HOME": f"{home}/cache",
            "XDG_CONFIG_HOME": f"{home}/config",
        }
        server = PrivateServer(bench, unset | directories)
        patience = 0.0
        try:
            yield server
        except BaseException:
            patience = _START_SECONDS  # the search that was cut short may have just started it
            raise
        finally:
            with signals_held():
                time.sleep(patience)
                server.stop()


def _cpu_during(process: int, seconds: float) -> float:
    """The CPU seconds that a process and its children, such as an indexer, use in the next `seconds`."""
    before = _cpu_times(process)
    time.sleep(seconds)
    return sum(abs(used - before.get(one, 0)) for one, used in _cpu_times(process).items())


def _cpu_times(process: int) -> dict[int, float]:
    times = {}
    with contextlib.suppress(OSError):  # one has just ended
        times[process] = time.clock_gettime(~process << 3 | 2)  # as clock_getcpuclockid(3) numbers it
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                times |= _cpu_times(int(child))
    return times


def _is_running(process: int) -> bool:
    try:
        return bool(Path(f"/proc/{process}/cmdline").read_bytes())  # empty for a zombie
    except OSError:
        return False
