"""What a case times: a whole process, or a call in this one."""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, TypeAlias

from dejafind.errors import DejaError

StrPath: TypeAlias = str | os.PathLike[str]

_PIPE_SIZE = 1 << 20

# A process's peak memory starts at that of the one which started it, so a bare interpreter starts it
# for us. Arguments: the descriptor to tell the peak on, then the command.
_WEIGHER = """
import os, signal, sys
if not (child := os.fork()):
    os.close(int(sys.argv[1]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        print(error.strerror, file=sys.stderr, flush=True)
        os._exit(127)
_, status, usage = os.wait4(child, 0)
os.write(int(sys.argv[1]), b"%d" % usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status) % 256)
"""


@dataclass
class Program:
    """A whole process, with its output piped."""

    label: str
    # Or a function of the run's number, for a command that must be new each time. Run 0 is the check.
    command: Sequence[StrPath] | Callable[[int], Sequence[StrPath]]
    prepare: Callable[[], object] | None = None  # before each run, untimed
    cwd: StrPath | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # added to the runner's
    statuses: Sequence[int] = (0, 1)  # any other ends the benchmark

    def observe(self, environment: Mapping[str, str], stall: float = 0) -> tuple[bytes, int]:
        """Its output and its peak memory. Nothing reads the output for the first `stall` seconds."""
        with tempfile.TemporaryFile() as peak:
            weigher = [sys.executable, "-I", "-S", "-c", _WEIGHER, str(peak.fileno())]
            output = []

            def keep(pipe: IO[bytes]) -> None:
                time.sleep(stall)
                output.append(pipe.read())

            self._run(0, environment, keep, weigher, [peak.fileno()])
            return output[0], int(os.pread(peak.fileno(), 32, 0)) * 1024

    def time(self, number: int, environment: Mapping[str, str]) -> float:
        return self._run(number, environment, _discard)

    def _run(
        self,
        number: int,
        environment: Mapping[str, str],
        drain: Callable[[IO[bytes]], None],
        wrapper: Sequence[str] = (),
        descriptors: Sequence[int] = (),
    ) -> float:
        command = self.command(number) if callable(self.command) else self.command
        environment = {**environment, **self.env}
        if self.prepare:
            self.prepare()
        with tempfile.TemporaryFile() as complaints:
            start = time.perf_counter()
            with subprocess.Popen(
                [*wrapper, *command],
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=complaints,
                cwd=self.cwd,
                env=environment,
                pass_fds=descriptors,
                process_group=0,
            ) as process:
                try:
                    assert process.stdout
                    drain(process.stdout)
                    process.wait()
                except BaseException:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    raise
            seconds = time.perf_counter() - start
            complaints.seek(0)
            said = complaints.read(1 << 16).decode(errors="replace").strip()
        # Python ends with 1 on an exception, which is also what a search without a match ends with.
        if process.returncode not in self.statuses or "Traceback (most recent call last)" in said:
            reason = said.rpartition("\n")[2] or "no message"
            raise DejaError(f"{self.label} ended with status {process.returncode}: {reason}")
        return seconds


@dataclass
class Call:
    """A function, timed in this process. What it returns is its result."""

    label: str
    function: Callable[[], object]
    prepare: Callable[[], object] | None = None  # before each run, untimed
    repeat: int = 1  # calls to a run, for work too short to time once; the figure is for one call

    def observe(self, environment: Mapping[str, str]) -> tuple[object, int | None]:
        if self.prepare:
            self.prepare()
        return self.function(), None

    def time(self, number: int, environment: Mapping[str, str]) -> float:
        if self.prepare:
            self.prepare()
        start = time.perf_counter()
        for _ in range(self.repeat):
            self.function()
        return (time.perf_counter() - start) / self.repeat


def _discard(pipe: IO[bytes]) -> None:
    """Empty a pipe without copying, so that the reader takes no core from the program being timed."""
    with contextlib.suppress(OSError):  # over the user's quota of pipe space
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
    with open(os.devnull, "wb") as nowhere:
        while os.splice(pipe.fileno(), nowhere.fileno(), _PIPE_SIZE):
            pass
