"""The kinds of work done on a remote file, and the files they need."""

import io
import random
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dejafind.bench.readahead import traces
from dejafind.bench.readahead.traces import KIB, MIB, Trace


class Workload(NamedTuple):
    name: str
    write: Callable[[Path, int], None]  # makes the file, of about that size
    read: Callable[[Any], object]  # returns something that tells whether the right bytes were read
    needs: str = ""  # a module
    budget: int | None = None

    @property
    def file_name(self) -> str:
        return self.write.__name__.strip("_")


def noise(path: Path, size: int) -> None:
    chance = random.Random(0)
    with path.open("wb") as file:
        for _, length in traces.sequential(size, MIB):
            file.write(chance.randbytes(length))


def _replay(trace: Trace, file: Any) -> int:
    check = 0
    for offset, length in trace:
        file.seek(offset)
        check = zlib.crc32(file.read(length)[-16:], check)
    return check


def _members(size: int) -> list[tuple[str, bytes]]:
    chance = random.Random(0)
    pool = chance.randbytes(MIB)
    return [
        (f"member-{number}", pool[number : number + chance.randrange(50_000, 250_000)])
        for number in range(size // 150_000)
    ]


def _zip(path: Path, size: int) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in _members(size):
            archive.writestr(name, data)


def _read_zip(file: Any) -> object:
    with zipfile.ZipFile(file) as archive:
        return [len(archive.read(name)) for name in random.Random(0).sample(archive.namelist(), 20)]


def _tar(path: Path, size: int) -> None:
    with tarfile.open(path, "w") as archive:
        for name, data in _members(size):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def _list_tar(file: Any) -> object:
    with tarfile.open(fileobj=file, mode="r:") as archive:
        return archive.getnames()


_CHUNK = 256


def _hdf5(path: Path, size: int) -> None:
    import h5py
    import numpy

    side = max(int((size / 7.5) ** 0.5) // _CHUNK, 2) * _CHUNK
    with h5py.File(path, "w") as file:
        values = numpy.random.default_rng(0).random((side, side), dtype="float32")
        file.create_dataset("matrix", data=values, chunks=(_CHUNK, _CHUNK))


def _read_hdf5(by_rows: bool, file: Any) -> object:
    import h5py

    with h5py.File(file) as opened:
        matrix = opened["matrix"]
        bands = [slice(first, first + _CHUNK) for first in range(0, len(matrix), _CHUNK)]
        return [float((matrix[band] if by_rows else matrix[:, band])[::64, ::64].sum()) for band in bands]


def _parquet(path: Path, size: int) -> None:
    import numpy
    import pyarrow.parquet

    rows = size // (20 * 8)
    chance = numpy.random.default_rng(0)
    table = pyarrow.table({f"c{number}": chance.random(rows) for number in range(20)})
    pyarrow.parquet.write_table(table, path, row_group_size=rows // 24 + 1, use_dictionary=False)


def _read_parquet(file: Any) -> object:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(file).read(columns=["c3", "c11"])
    return [zlib.crc32(column.to_numpy()[::64].tobytes()) for column in table.columns]


def workloads(size: int) -> list[Workload]:
    """For files of about `size` bytes. The names hold at 120 MiB; smaller files get less of everything."""

    def replaying(name: str, trace: Trace, budget: int | None = None) -> Workload:
        return Workload(name, noise, partial(_replay, trace), budget=budget)

    hot = size * 16 // 120
    return [
        replaying("sequential, 4 KiB reads", traces.sequential(size)),
        replaying("8 interleaved streams", traces.interleaved(size, 8)),
        replaying("64 interleaved streams", traces.interleaved(size, 64)),
        replaying("8 streams, 20 MiB of cache", traces.interleaved(size, 8), size // 6),
        replaying("64 streams, 20 MiB of cache", traces.interleaved(size, 64), size // 6),
        replaying("shuffled within 8 reads", traces.reordered(size)),
        replaying("read 8 KiB, skip 8 KiB", traces.sequential(size, 8 * KIB, 8 * KIB)),
        replaying("30 sparse random reads", traces.scattered(0, size, size // (4 * MIB))),
        replaying("4,000 random reads in 16 MiB", traces.scattered(size // 3, size // 3 + hot, 4000)),
        Workload("zipfile, 20 members", _zip, _read_zip),
        Workload("tarfile listing", _tar, _list_tar),
        Workload("h5py by rows", _hdf5, partial(_read_hdf5, True), "h5py"),
        Workload("h5py by columns", _hdf5, partial(_read_hdf5, False), "h5py"),
        Workload("Parquet, 2 of 20 columns", _parquet, _read_parquet, "pyarrow"),
    ]
