"""`deja bench readahead`: over HTTP beside fsspec's caches, on a simulated disk, and with O_DIRECT."""

import mmap
import os
from functools import partial
from pathlib import Path

from dejafind import readahead
from dejafind.bench.contenders import Call
from dejafind.bench.readahead import simulation
from dejafind.bench.readahead.traces import KIB, MIB
from dejafind.bench.readahead.workloads import noise
from dejafind.bench.runner import Bench


def run(bench: Bench) -> None:
    try:
        from dejafind.bench.readahead import remote
    except ImportError:
        bench.note("HTTP was left out. It needs the extra dejafind[remote]: pip install fsspec aiohttp")
    else:
        remote.run(bench)
    simulation.run(bench)
    _direct(bench)


def _read_plainly(path: Path, length: int) -> int:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    try:
        with mmap.mmap(-1, length) as aligned:
            return sum(iter(partial(os.readv, descriptor, [aligned]), 0))
    finally:
        os.close(descriptor)


def _read_ahead(path: Path, length: int) -> int:
    with readahead.open(path, direct=True) as file:
        return sum(iter(partial(file.readinto, bytearray(length)), 0))


def _direct(bench: Bench) -> None:
    bench.table("O_DIRECT")
    small, large = (8 * MIB, 32 * MIB) if bench.quick else (64 * MIB, 512 * MIB)
    for name, length, size, target in (
        ("4 KiB reads", 4 * KIB, small, 10),
        ("1 MiB reads", MIB, large, None),
    ):
        if not bench.wanted(name):
            continue
        path = (bench.scratch_in(bench.path) if bench.path else bench.scratch) / "direct"
        bench.need_room(size, where=path.parent)
        noise(path, size)
        try:
            _read_plainly(path, MIB)  # which also writes it out
        except OSError as error:
            bench.note(f"O_DIRECT was left out: {error.strerror}.")
            return
        bench.compare(
            name,
            Call("context", partial(_read_ahead, path, length)),
            Call("plain O_DIRECT", partial(_read_plainly, path, length)),
            same=int,
            target=target,
            size=size,
        )
