"""`deja bench io`: the experiments of Cerium's Blocked Read study, on our own pipeline.

The ways of reading are compared only with each other, so they are timed in this process, without start-up.
See docs/internals/benchmarks.md.
"""

import os
import resource
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dejafind.bench.contenders import Call
from dejafind.bench.corpus import evict, joined_file, reload
from dejafind.bench.results import position
from dejafind.bench.runner import Bench
from dejafind.context import Context
from dejafind.engine.grep import GrepSearch
from dejafind.engine.resources import Resources
from dejafind.engine.wc import WcSearch
from dejafind.errors import UsageError
from dejafind.query.grep import GrepQuery, MatchSpec
from dejafind.query.reading import ADVICE, ReadSpec
from dejafind.query.wc import WcQuery
from dejafind.scan.grep_plan import Format
from dejafind.scan.wc import BYTES, LINES, WORDS
from dejafind.system import processors

# Reads a file in one way on some threads, and returns a result that must not depend on either.
Work = Callable[[Path, ReadSpec, int, Context], object]

_PATTERN = "[A-Z]+_RESUME"


def _wc(path: Path, read: ReadSpec, threads: int, ctx: Context) -> object:
    query = WcQuery(operands=(bytes(path),), columns=(LINES, WORDS, BYTES), read=read, threads=threads)
    with WcSearch(query, ctx, Resources()) as search:
        (counted,) = search
    for error in counted.errors.values():
        _fail(error)
    return memoryview(counted.rows).tolist()


def _grep(path: Path, read: ReadSpec, threads: int, ctx: Context) -> object:
    query = GrepQuery(
        operands=(bytes(path),), match=MatchSpec(patterns=(_PATTERN,)), read=read, threads=threads
    )
    matched_lines = 0
    with GrepSearch(query, Format(), ctx, Resources()) as search:
        for findings in search:
            matched_lines += findings.matched_lines
            for item in findings.items:
                if isinstance(item, Exception):
                    _fail(item)
    return matched_lines


def _fail(error: Exception) -> None:
    raise error


_WORKS: dict[str, Work] = {"wc": _wc, "grep": _grep}


def run(bench: Bench) -> None:
    if bench.path and not bench.path.is_dir():
        raise UsageError(f"{bench.path}: not a directory; PATH is where to put the file that is read")
    directory = bench.scratch_in(bench.path) if bench.path else bench.scratch
    size = 16 << 20 if bench.quick else 512 << 20
    bench.need_room(size + size // 8, where=directory)
    large, small = (joined_file(bench, one, directory=directory) for one in (size, size // 8))
    bench.note(
        f"One file of {position(size, 'bytes')}; for advice, of {position(size // 8, 'bytes')}. "
        f"grep counts the lines that match {_PATTERN}."
    )
    bench.note(
        "read: each thread reads a block and scans it. blocked: an I/O thread reads for the others. "
        "whole: all is read first, then scanned by one thread."
    )
    if not _comes_from_a_disk(small):
        bench.note("Reading the evicted file caused no disk input here, so the cold figures may not be cold.")
    modes = ["read", "blocked", "mmap"]
    direct = ["direct"] if _allows_direct(small) else []
    if not direct:
        bench.note("This file system refuses O_DIRECT, so direct was left out.")

    cores = processors.count()
    threads = sorted({cores, *(1 << power for power in range(7) if 1 << power <= 2 * cores)})
    sizes = [1 << power for power in range(17, 24, 3 if bench.quick else 1)]
    for name, work in _WORKS.items():
        for cold in (True, False):
            trial = _Trial(bench, work, cold)
            title = f"{name}, {'cold' if cold else 'warm'}"
            ways = modes + direct if cold else modes
            bench.table(f"{title}, by way of reading")
            trial.compare("defaults", large, ["auto", *ways, "whole"])
            bench.sweep(f"{title}, by threads", "threads")
            for number in (1, cores)[:cores] if bench.quick else threads:
                trial.compare(number, large, ways, threads=number)
            bench.sweep(f"{title}, by block size", "block size", "bytes")
            for block_size in sizes:
                trial.compare(block_size, large, ways, block_size=block_size)
            bench.sweep(f"{title}, by advice", "advice")
            for advice in ADVICE:
                trial.compare(advice, small, ["read", "mmap"], madvise=advice)


@dataclass
class _Trial:
    bench: Bench
    work: Work
    cold: bool
    _loaded: Path | None = None

    def compare(
        self, case: str | int, path: Path, ways: Sequence[str], threads: int = 0, **choices: object
    ) -> None:
        """Time the work by each way of reading. `choices` are fields of ReadSpec."""
        size, ctx = path.stat().st_size, self.bench.ctx.replace(on_error=_fail)
        calls = []
        for way in ways:
            read = ReadSpec(io=way).replace(**choices)
            if way == "whole":
                read = read.replace(io="read", block_size=size)
            calls.append(
                Call(way, partial(self.work, path, read, threads, ctx), partial(self._prepare, path))
            )
        self.bench.compare(case, *calls, size=size)

    def _prepare(self, path: Path) -> None:
        if self.cold:
            evict(path)
        elif self._loaded != path:
            reload(path)
            self._loaded = path


def _comes_from_a_disk(path: Path) -> bool:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
    reload(path)
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock > before


def _allows_direct(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_DIRECT))
    except OSError:
        return False
    return True
