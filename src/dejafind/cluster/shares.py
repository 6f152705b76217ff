"""Cuts what grep and wc read into work for a cluster.

The client knows only names, since it could not stat files as fast as many workers read them. It sends
batches of names. A worker does about a share of a batch, and hands back the rest as shares and large files.
All sizes are so many blocks, so --block-size scales them.
"""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeVar, cast

from dejafind.blocks import pipeline
from dejafind.blocks.block import Block
from dejafind.blocks.inputs import ReadOptions, Stream
from dejafind.cluster.worker_cache import FileGroup
from dejafind.contents.index_filter import FILE_COST
from dejafind.query import Batch

if TYPE_CHECKING:
    from dejafind.engine.inputs import Operand

Options = TypeVar("Options", bound=ReadOptions)

SHARE_BLOCKS = 96
RANGE_BLOCKS = 16
RANGE_COST = RANGE_BLOCKS / SHARE_BLOCKS  # the cost of a task is counted in shares
BATCH_COST = 0.4  # until it is known; right for source code
_LOT_BLOCKS = 4
_BLOCK_BYTES_PER_NAME = 512  # so a batch has 2,048 to 4,096 names
_OF_ONE_MACHINE = (b"/dev/", b"/proc/", b"/sys/")


@dataclass
class NameBatch:
    root: bytes | None  # as in a Lot
    paths: list[bytes]


@dataclass
class Share:
    lots: list[FileGroup]


@dataclass
class LargeFile:
    root: bytes | None
    path: bytes
    size: int
    is_plain: bool = True  # as far as is known
    has_ended: bool = False  # its later ranges are not wanted

    def ranges(self, block_size: int) -> Iterator[tuple[int, int | None]]:
        """The last is open, in case the file grows."""
        step = RANGE_BLOCKS * block_size
        for start in range(0, self.size, step):
            yield start, start + step if start + step < self.size else None


@dataclass
class Local:
    """An operand that only the client can read, or on which the client should be the one to fail."""

    operand: "Operand"


def is_local(path: bytes) -> bool:
    forms = os.path.abspath(path), os.path.realpath(path)
    return any((form + b"/").startswith(_OF_ONE_MACHINE) for form in forms)


def for_workers(options: Options) -> Options:
    """A copy that can be sent. A task takes one thread, as Dask expects."""
    sent = object.__new__(type(options))
    vars(sent).update(vars(options), scheduler=None, threads=1)
    return sent


def batches(
    operands: "Iterable[Operand]", walk: Callable[[bytes], Iterable[Batch]] | None, block_size: int
) -> Iterator[NameBatch | Local]:
    """The client's cut. `walk` is as for `inputs_of`."""
    most = max(block_size // _BLOCK_BYTES_PER_NAME, 2)
    for is_file, group in groupby(operands, _is_shared_file):
        if is_file:
            yield from _cut(None, [cast("list[bytes]", list(group))], most)
            continue
        for operand in group:
            if (
                walk
                and isinstance(operand, bytes)
                and os.path.isdir(operand or b".")
                and not is_local(operand)
            ):
                yield from _cut(operand, (found.paths.split(b"\0")[:-1] for found in walk(operand)), most)
            else:
                yield Local(operand)


def _is_shared_file(operand: "Operand") -> bool:
    return isinstance(operand, bytes) and os.path.isfile(operand) and not is_local(operand)


def _cut(root: bytes | None, runs: Iterable[list[bytes]], most: int) -> Iterator[NameBatch]:
    """A batch ends before the name that hashes lowest. So files that come and go change only the batches
    around them, and the others still go to the workers that know them."""
    paths: list[bytes] = []
    for run in runs:
        paths += run
        while len(paths) > most:
            end = paths.index(min(paths[most // 2 : most + 1], key=zlib.crc32), most // 2)
            yield NameBatch(root, paths[:end])
            del paths[:end]
    if paths:
        yield NameBatch(root, paths)


def divide(
    batch: NameBatch, block_size: int, output_inode: int = 0
) -> Iterator[Share | LargeFile | FileGroup]:
    """A worker's cut. A bare lot is a file that may be the output, which only the client can tell."""
    lots, cost = list[FileGroup](), 0
    for path in batch.paths:
        try:
            status = os.stat(path)
            size, may_be_output = status.st_size, status.st_ino == output_inode
        except OSError:  # reading will report it
            size, may_be_output = 0, False
        stands_alone = may_be_output or size > RANGE_BLOCKS * block_size
        if lots and (stands_alone or cost >= SHARE_BLOCKS * block_size):
            yield Share(lots)
            lots, cost = [], 0
        if stands_alone:
            yield FileGroup(batch.root, [path]) if may_be_output else LargeFile(batch.root, path, size)
            continue
        if not lots or lots[-1].cost > _LOT_BLOCKS * block_size:
            lots.append(FileGroup(batch.root))
        lots[-1].paths.append(path)
        lots[-1].cost += size + FILE_COST
        cost += size + FILE_COST
    if lots:
        yield Share(lots)


def cost_of(lots: Iterable[FileGroup], block_size: int) -> float:
    return sum(lot.cost for lot in lots) / (SHARE_BLOCKS * block_size)


def read_range(
    path: bytes, start: int, end: int | None, options: ReadOptions, cuts: bytes = b""
) -> Iterator[Block]:
    """The pieces of part of a file. The last one holds any error."""
    for block, _ in pipeline.run(
        [Stream(path, lambda: _Range(path, start, end))], Block.keep, options, cuts=cuts
    ):
        yield block
        block.release()


class _Range:
    def __init__(self, path: bytes, start: int, end: int | None) -> None:
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115 (the pipeline closes it)
        self._file.seek(start)
        self._end = end
        self.close = self._file.close

    def readinto(self, room: Any) -> int | None:
        return self._file.readinto(room if self._end is None else room[: self._end - self._file.tell()])
