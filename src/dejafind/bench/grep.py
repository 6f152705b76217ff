"""`deja bench grep`: deja grep without a pool beside ripgrep, beside dd on a cold file, and its memory."""

import os
import shlex
import statistics
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from dejafind.bench.contenders import Program
from dejafind.bench.corpus import evict, joined_file, source_tree
from dejafind.bench.results import position
from dejafind.bench.runner import Bench, in_any_order, without_statistics

SELECTIVE = (
    "PM_RESUME",
    "-i pm_resume",
    "kmem_cache_alloc_bulk",
    "'struct nvme_ctrl'",
    "clwb",
    "'ERR_SYS|PME_TURN_OFF|LINK_REQ_RST|CFG_BME_EVT'",
)
BROAD = ("copy_from_user", "'[A-Z]+_RESUME'", "return")
WITHOUT_A_LITERAL = (r"'\w{5}\s+\w{5}\s+\w{5}\s+\w{5}\s+\w{5}'",)

_OTHER_FLAGS = (
    "-l return",
    "-c return",
    "-p -C2 copy_from_user",
    "--vimgrep return",
    "-l --sortr=modified clwb",
    "--trim -n return",
    "-w -t c irq",
    "-i -F 'mutex_lock('",
    r"-o 'CONFIG_\w+'",
    r"-r '$1' 'kzalloc\((\w+)'",
    r"-U 'unlock.*\n\s*return'",
    "--json kzalloc",
    "-c -v return",
    "--files-without-match SPDX",
)
_ON_ONE_FILE = ("-n PM_RESUME", "-c -i pm_resume", "-n copy_from_user", "-n return", "-c '[A-Z]+_RESUME'")
_MEMORY_TARGET = "target: under 100 MB"


def run(bench: Bench) -> None:
    tree = cache(partial(source_tree, bench))
    size = 64 << 20 if bench.quick else 1 << 30
    big = cache(partial(joined_file, bench, size, bench.path))
    rg = bench.peer("rg")

    def compare(arguments: str, path: Callable[[], Path]) -> float | None:
        """How many times faster than ripgrep, if that was measured."""
        if not bench.wanted(arguments):
            return None
        words: list[str | Path] = [*shlex.split(arguments), path()]
        figures = bench.compare(
            arguments,
            _ours(bench, *words),
            rg and Program("rg", [rg, *words]),
            same=lambda output: in_any_order(without_statistics(output)),
            target=None if bench.quick else 0.95,
        )
        return figures["rg"].ratio if rg else None

    def table(title: str, cases: Sequence[str], path: Callable[[], Path], target: float) -> None:
        bench.table(title)
        ratios = [ratio for arguments in cases if (ratio := compare(arguments, path))]
        if len(ratios) == len(cases):
            mean = statistics.geometric_mean(ratios)
            bench.note(
                f"{title}: the geometric mean is {mean:.2f}x ripgrep's speed; the target is {target}x."
            )

    patterns = [f"-n {pattern}" for pattern in (*SELECTIVE, *BROAD, *WITHOUT_A_LITERAL)]
    mix = [*patterns, *_OTHER_FLAGS]
    table("A tree, a mix of flags", mix[:: 2 if bench.quick else 1], tree, 1.4)
    table(f"One cached file of {position(size, 'bytes')}", _ON_ONE_FILE[:: 2 if bench.quick else 1], big, 1.5)
    _cold(bench, big, size)
    _memory(bench, big, size)


def _ours(bench: Bench, *arguments: str | Path) -> Program:
    return Program("deja", [*bench.deja, "grep", "--no-cache", *arguments])


def _cold(bench: Bench, big: Callable[[], Path], size: int) -> None:
    bench.table(f"One file of {position(size, 'bytes')}, not cached")
    if bench.wanted(case := "-n PM_RESUME"):
        ours = _ours(bench, *case.split(), big())
        ours.prepare = partial(evict, big())
        dd = bench.peer("dd")
        copy = dd and Program("dd", [dd, f"if={big()}", f"of={os.devnull}", "bs=1M"], ours.prepare)
        bench.compare(case, ours, copy, same=None, target=None if bench.quick else 0.9, size=size)


def _memory(bench: Bench, big: Callable[[], Path], size: int) -> None:
    bench.table("Peak memory")
    if bench.wanted(case := f"{position(size, 'bytes')}, output stalled"):
        _, peak = _ours(bench, "-n", "return", big()).observe(bench.environment, stall=1)
        bench.record(case, "deja", [peak], "bytes", remark=_MEMORY_TARGET)
    if bench.wanted(case := f"a sparse file of {position(10 * size, 'bytes')}"):
        # Lines of 1 MiB, nearly all of it holes, so that the disk need not have the room.
        with (sparse := bench.scratch / "sparse").open("wb") as file:
            for offset in range(1 << 20, 10 * size + 1, 1 << 20):
                os.pwrite(file.fileno(), b"\n", offset - 1)
        _, peak = _ours(bench, "-a", "return", sparse).observe(bench.environment)
        sparse.unlink()
        bench.record(case, "deja", [peak], "bytes", remark=_MEMORY_TARGET)
