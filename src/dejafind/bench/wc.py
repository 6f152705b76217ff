"""`deja bench wc`: deja wc beside GNU wc, beside dd on a file that is not cached, and its memory."""

import os
import random
import shlex
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from dejafind.bench.contenders import Program
from dejafind.bench.corpus import evict, joined_file, reload, synthetic_tree
from dejafind.bench.results import position
from dejafind.bench.runner import Bench

_GNU_BUFFER = 256 << 10
_MEMORY_TARGET = "target: under 100 MB"


def run(bench: Bench) -> None:
    size = 64 << 20 if bench.quick else 1 << 30
    big = cache(partial(_text_file, bench, size))
    _beside_gnu(bench, big, size)
    _cold(bench, big, size)
    _memory(bench)
    if bench.path is None:
        bench.note("The text is synthetic C. Give a PATH to measure real text.")


def _ours(bench: Bench, *arguments: str | Path) -> Program:
    return Program("deja", [*bench.deja, "wc", *arguments], env={"LC_ALL": "C.UTF-8"}, statuses=[0])


def _beside_gnu(bench: Bench, big: Callable[[], Path], size: int) -> None:
    gnu = bench.peer("wc")
    counts_alike = not gnu or "(GNU coreutils) 9.11" in bench.results.machine["wc"]
    if not counts_alike:
        bench.note(
            "This wc is not GNU's 9.11 and may count differently, so only `-l` was checked against it."
        )

    def compare(
        case: str, line: str, file: Callable[[], Path], target: float | None = None, rate: bool = True
    ) -> None:
        """`line` is for the shell, with {wc} and {file} to fill in."""
        if not bench.wanted(case):
            return

        def program(label: str, command: list[str]) -> Program:
            filled = line.format(wc=shlex.join(command), file=shlex.quote(str(file())))
            words = ["sh", "-c", filled] if "|" in line else shlex.split(filled)
            return Program(label, words, env={"LC_ALL": "C.UTF-8"}, statuses=[0])

        bench.compare(
            case,
            program("deja", [*bench.deja, "wc"]),
            gnu and program("wc", [gnu]),
            same=bytes if counts_alike or " -l" in line else None,
            target=None if bench.quick else target,
            size=file().stat().st_size if rate else None,
        )

    bench.table(f"One cached file of {position(size, 'bytes')}")
    compare("wc", "{wc} {file}", big, 25)
    compare("wc -l", "{wc} -l {file}", big, 1)
    compare("cat | wc -l", "cat {file} | {wc} -l", big)

    bench.table(f"One cached file of {position(size // 8, 'bytes')}")  # GNU wc is slow at these
    smaller = cache(partial(_text_file, bench, size // 8))
    compare("wc -m", "{wc} -m {file}", smaller)
    compare("wc -L", "{wc} -L {file}", smaller)
    compare("wc, C locale", "env LC_ALL=C {wc} {file}", smaller)
    compare("wc, not ASCII", "{wc} {file}", cache(partial(_non_ascii_file, bench, size // 8)))

    bench.table("Small files")
    listed = cache(partial(_name_list, bench, size // 8))
    compare(f"{position(size // 8, 'bytes')} of them", "{wc} --files0-from={file}", listed, rate=False)
    compare("one of 4 KiB", "{wc} {file}", cache(partial(_text_file, bench, 4096)), rate=False)


def _cold(bench: Bench, big: Callable[[], Path], size: int) -> None:
    bench.table(f"One file of {position(size, 'bytes')}, not cached")
    if not bench.wanted("wc"):
        return
    ours = _ours(bench, big())
    ours.prepare = partial(evict, big())
    dd = bench.peer("dd")
    copy = dd and Program("dd", [dd, f"if={big()}", f"of={os.devnull}", "bs=1M"], ours.prepare, statuses=[0])
    bench.compare("wc", ours, copy, same=None, target=None if bench.quick else 0.9, size=size)


def _memory(bench: Bench) -> None:
    bench.table("Peak memory")
    size = 1 << 30 if bench.quick else 10 << 30
    if bench.wanted(case := f"a sparse file of {position(size, 'bytes')}"):
        bench.progress(case)
        sparse = bench.scratch / "sparse"
        sparse.touch()
        os.truncate(sparse, size)
        _, peak = _ours(bench, sparse).observe(bench.environment)
        sparse.unlink()
        bench.record(case, "deja", [peak], "bytes", remark=_MEMORY_TARGET)
    files = 50_000 if bench.quick else 500_000
    if bench.wanted(case := f"{files:,} files, output stalled"):
        bench.progress(case)
        names = bench.scratch / "many"
        names.write_bytes((bytes(_text_file(bench, 1024)) + b"\0") * files)
        _, peak = _ours(bench, f"--files0-from={names}").observe(bench.environment, stall=1)
        bench.record(case, "deja", [peak], "bytes", remark=_MEMORY_TARGET)


def _text_file(bench: Bench, size: int) -> Path:
    path = joined_file(bench, size, bench.path)
    # Break up each character that straddles two of GNU wc's reads, since it miscounts a wide space there.
    with path.open("r+b") as file:
        for edge in range(_GNU_BUFFER, size, _GNU_BUFFER):
            if os.pread(file.fileno(), 1, edge)[0] & 0xC0 == 0x80:
                os.pwrite(file.fileno(), b" ", edge - 1)
    reload(path)
    return path


def _non_ascii_file(bench: Bench, size: int) -> Path:
    bench.need_room(size)
    words = ["пример ", "слово ", "λέξη ", "日本語の文章、", "한국어 ", "mot ", "été ", "😀", "\n"]
    sample = "".join(random.Random(0).choices(words, k=100_000)).encode()
    path = bench.scratch / "foreign.txt"
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(sample[: size - file.tell()])
    return path


def _name_list(bench: Bench, size: int) -> Path:
    path = bench.scratch / "names"
    path.write_bytes(b"\0".join(map(bytes, sorted(synthetic_tree(bench, size).rglob("*.[ch]")))))
    return path
