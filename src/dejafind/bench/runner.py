"""Runs a benchmark's cases by the common method, and owns its scratch space.

See docs/internals/benchmarks.md.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from dejafind.bench import machine
from dejafind.bench.contenders import Call, Program, StrPath
from dejafind.bench.results import Figure, Results, Table, position
from dejafind.context import Context, process_context
from dejafind.errors import DejaError
from dejafind.output.amounts import amount

_SPARE_ROOM = 64 << 20  # a benchmark must not be what fills the disk


def in_any_order(result: object) -> object:
    """Sort the lines of an output, so that outputs with the same lines compare equal."""
    return sorted(result.split(b"\n")) if isinstance(result, bytes) else result


def without_statistics(output: bytes) -> bytes:
    """The output of --json without the records that hold times."""
    return re.sub(rb'(?m)^\{("type":"end"|"data":\{"elapsed_total"|"type":"summary").*\n', b"", output)


def need_room(directory: StrPath, size: int, files: int = 0) -> None:
    """Refuse unless the disk of `directory` can take `size` more bytes in `files` more files."""
    disk = os.statvfs(directory)
    free, needed = disk.f_bavail * disk.f_frsize, size + _SPARE_ROOM
    if disk.f_blocks and free < needed:
        raise DejaError(f"{directory}: no room: needs {amount(needed, 'bytes')}, has {amount(free, 'bytes')}")
    if disk.f_files and disk.f_favail < files:
        raise DejaError(f"{directory}: no room: needs {files:,} inodes, has {disk.f_favail:,}")


@contextmanager
def signals_held() -> Iterator[None]:
    """Keep a second Ctrl-C, or the like, from cutting a clean-up short."""
    held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, held)


class Bench:
    """One run of one benchmark. Leaving it as a context removes its files."""

    def __init__(
        self,
        name: str,
        *,
        ctx: Context | None = None,
        path: Path | None = None,
        quick: bool = False,
        only: Sequence[str] = (),
        runs: int | None = None,
        options: Mapping[str, Any] | None = None,
        scratch_parent: Path | None = None,
        on_progress: Callable[[str, int, int | None], None] = lambda text, done, total: None,
    ) -> None:
        self.ctx = ctx or process_context()
        self.path = path  # the user's PATH, which exists
        self.quick = quick
        self.runs = runs or (5 if quick else 7)
        self.options = options or {}  # the flags that only this benchmark has, if they were given
        self.results = Results(name, quick, machine.describe(), [Table(name)])
        self._only = only
        # Avoid /tmp: it is often a tmpfs, where files cannot be evicted and stamps are not trusted.
        usual = self.ctx.variable("TMPDIR") or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else "/tmp")
        self._scratch_parent = scratch_parent or Path(usual)
        self._scratches: list[Path] = []
        self._on_progress = on_progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with signals_held():
            for directory in self._scratches:
                shutil.rmtree(directory, ignore_errors=True)

    # Files and programs

    @cached_property
    def scratch(self) -> Path:
        """The directory for the benchmark's files, made on first use."""
        return self.scratch_in(self._scratch_parent)

    def scratch_in(self, parent: StrPath) -> Path:
        """A new directory in `parent`, removed at the end."""
        try:
            directory = Path(tempfile.mkdtemp(prefix="deja-bench-", dir=parent)).absolute()
        except OSError as error:
            raise DejaError(f"{parent}: cannot make a scratch directory: {error.strerror}") from None
        self._scratches.append(directory)
        self.results.machine.setdefault("file system", machine.file_system(directory))
        return directory

    def need_room(self, size: int, files: int = 0, where: Path | None = None) -> None:
        need_room(where or self.scratch.parent, size, files)

    @property
    def pools(self) -> Path:
        """Where every Program keeps its pools, so that the user's own stay as they are."""
        return self.scratch / "pools"

    @cached_property
    def environment(self) -> dict[str, str]:
        """The environment of every Program: pools in the scratch directory, and no background indexer."""
        inherited = {os.fsdecode(name): os.fsdecode(value) for name, value in self.ctx.env.items()}
        inherited.pop("RIPGREP_CONFIG_PATH", None)
        return inherited | {"DEJA_CACHE_DIR": str(self.pools), "DEJA_AUTO_INDEX": "0"}

    @cached_property
    def deja(self) -> list[str]:
        """The command that runs this installation."""
        for directory in (os.path.dirname(sys.executable), sysconfig.get_path("scripts")):
            if found := shutil.which("deja", path=directory):
                return [found]
        self.note("No deja command is beside this Python, so the slower `python -m dejafind` was timed.")
        return [sys.executable, "-m", "dejafind"]

    def peer(self, name: str, *aliases: str) -> str | None:
        """The path of another program, whose version goes in the results; None and a note without it."""
        for directory in (self.ctx.variable("PATH") or os.defpath).split(os.pathsep):
            for spelling in (name, *aliases):
                found = shutil.which(spelling, path=directory)
                version = _version(found) if found else ""
                if found and "dejafind" not in version:  # else it is one of our own shims
                    self.results.machine[name] = version.partition("\n")[0] or "version unknown"
                    return os.path.abspath(found)
        self.note(f"{name} is not on PATH, so nothing was compared with it.")
        return None

    def required_peer(self, name: str, *aliases: str) -> str:
        """The path of a program without which the benchmark would have nothing to say."""
        if not (found := self.peer(name, *aliases)):
            raise DejaError(f"bench {self.results.benchmark} needs {name} on PATH, to compare with")
        return found

    # Results

    def table(self, title: str) -> None:
        """Start a table, which takes the figures that follow."""
        self.results.tables.append(Table(title))

    def sweep(self, title: str, x_name: str, x_unit: str = "", *, log_y: bool = False) -> None:
        """Start a table whose cases are steps along an axis: numbers of `x_unit`, or names."""
        self.results.tables.append(Table(title, x_name, x_unit, log_y))

    def note(self, text: str) -> None:
        """Add a line to show below the tables, unless it is there already."""
        if text not in self.results.notes:
            self.results.notes.append(text)

    def progress(self, text: str, done: int = 0, total: int | None = None) -> None:
        """Say what is being done. The bar is drawn only during this call, so never while timing."""
        self._on_progress(text, done, total)

    def wanted(self, *names: str) -> bool:
        """Whether `--only` keeps a case of any of these names in the current table."""
        title = self.results.tables[-1].title
        wholes = [f"{title}: {name}".casefold() for name in names or [""]]
        return not self._only or any(text.casefold() in whole for text in self._only for whole in wholes)

    def record(
        self, case: str | float, label: str, values: Sequence[float], unit: str, *, remark: str = ""
    ) -> Figure:
        """Keep a figure that the benchmark measured itself, with a value for each run."""
        name = self._name(case)
        x = None if isinstance(case, str) else case
        figure = Figure(name, label, list(values), unit, x, remark=remark)
        if self.wanted(name):
            self.results.tables[-1].figures.append(figure)
            self.progress(f"{self.results.tables[-1].title}: {name}")
        return figure

    def record_pair(
        self,
        case: str,
        ours: Sequence[float],
        peer: str,
        theirs: Sequence[float],
        target: float | None = None,
    ) -> float:
        """Keep our times and a peer's, which the benchmark took itself, and return their ratio."""
        first, second = self.record(case, "deja", ours, "s"), self.record(case, peer, theirs, "s")
        second.ratio, second.target = second.median / first.median, None if self.quick else target
        return second.ratio

    def compare(
        self,
        case: str | float,
        *candidates: Program | Call | str | None,
        same: Callable[[Any], object] | None = in_any_order,
        target: float | None = None,
        size: int | None = None,
        runs: int | None = None,
        remark: str = "",
    ) -> dict[str, Figure]:
        """Time the contenders in turn, and return their figures by label: none if `--only` skips the case.

        An untimed run of each comes first. It warms the caches and measures a Program's memory, and the
        results must be equal once put through `same` (None: they are not meant to be). `target` is how many
        times faster than the second contender the first should be. `size` is the bytes that a run handles.
        `peer and Program(...)` may stand as a contender: it is left out if the peer is missing.
        """
        name = self._name(case)
        contenders = [candidate for candidate in candidates if isinstance(candidate, Program | Call)]
        if not contenders or not self.wanted(name):
            return {}
        runs = runs or self.runs
        doing = f"{self.results.tables[-1].title}: {name}"
        self.progress(doing, 0, runs + 1)
        peaks = self._check(name, contenders, same)
        times: list[list[float]] = [[] for _ in contenders]
        for number in range(1, runs + 1):
            self.progress(doing, number, runs + 1)
            for contender, seconds in zip(contenders, times, strict=True):
                seconds.append(contender.time(number, self.environment))

        figures = [self.record(case, one.label, times[at], "s") for at, one in enumerate(contenders)]
        figures[0].remark = remark
        for contender, figure, peak in zip(contenders, figures, peaks, strict=True):
            figure.peak_memory = peak
            figure.rate = size / figure.median if size else None
            if figure is not figures[0]:
                figure.ratio = figure.median / figures[0].median
                figure.target = target if contender is candidates[1] else None
        return {figure.label: figure for figure in figures}

    def _check(
        self, name: str, contenders: Sequence[Program | Call], same: Callable[[Any], object] | None
    ) -> list[int | None]:
        peaks, expected = [], None
        for contender in contenders:
            result, peak = contender.observe(self.environment)
            peaks.append(peak)
            if same and contender is contenders[0]:
                expected = same(result)
            elif same and same(result) != expected:
                raise DejaError(f"{name}: {contenders[0].label} and {contender.label} gave different results")
        return peaks

    def _name(self, case: str | float) -> str:
        return case if isinstance(case, str) else position(case, self.results.tables[-1].x_unit)


def _version(program: str) -> str:
    try:
        result = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return result.stdout.decode(errors="replace").strip()
