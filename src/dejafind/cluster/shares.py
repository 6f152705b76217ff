"""Cuts what grep and wc read into work for a cluster.

The client handles only names, since it could not stat files as fast as many workers read them. It sends
batches of names. A worker reads about one share of a batch, a share being the work that suits one task, and
hands back the rest as further shares and large files. Sizes are in blocks, so --block-size scales them.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

from dejafind.blocks import pipeline
from dejafind.blocks.block import Block
from dejafind.cluster.worker_cache import FileGroup
from dejafind.engine.search import Search
from dejafind.query.inputs import Stream
from dejafind.query.reading import ReadSpec
from dejafind.query.specs import Selection
from dejafind.query.stamps import FILE_COST
from dejafind.system.directory import Directory
from dejafind.tree.name_matchers import matchers_for

if TYPE_CHECKING:
    from dejafind.query.inputs import Operand

SHARE_BLOCKS = 96
RANGE_BLOCKS = 16
RANGE_COST = RANGE_BLOCKS / SHARE_BLOCKS  # the cost of a task is counted in shares
BATCH_COST = 0.4  # assumed until the task reports its own; about right for source code
_GROUP_BLOCKS = 4
_BLOCK_BYTES_PER_NAME = 512  # so a batch has 2,048 to 4,096 names
_LOCAL_DIRECTORIES = (b"/dev/", b"/proc/", b"/sys/")


@dataclass
class NameBatch:
    """Paths whose sizes are not known yet."""

    root: bytes | None  # as in a FileGroup
    paths: list[bytes]


@dataclass
class Share:
    """The small files of one task."""

    groups: list[FileGroup]


@dataclass
class LargeFile:
    """A file that several tasks read, a range each."""

    root: bytes | None  # as in a FileGroup
    path: bytes
    size: int
    is_plain: bool = True  # no survey has yet found it binary, encoded or unreadable
    has_ended: bool = False  # its later ranges are not wanted

    def ranges(self, block_size: int) -> Iterator[tuple[int, int | None]]:
        """The start and end of each range. The last has no end, in case the file grows."""
        step = RANGE_BLOCKS * block_size
        for start in range(0, self.size, step):
            yield start, start + step if start + step < self.size else None


@dataclass
class LocalOperand:
    """An operand that only the client can read, or on which the client should be the one to fail."""

    operand: "Operand"


def is_local(path: bytes, cwd: Directory) -> bool:
    """Whether a path would mean something else on another machine."""
    forms = cwd.absolute(path), cwd.resolve(path)
    return any((form + b"/").startswith(_LOCAL_DIRECTORIES) for form in forms)


def is_shared_tree(operand: "Operand", search: Search) -> bool:
    """Whether an operand is a directory that the search walks, and whose files workers can read."""
    if not (search.walks and isinstance(operand, bytes)):
        return False
    return search.ctx.cwd.is_directory(operand or b".") and not is_local(operand, search.ctx.cwd)


def batches(
    operands: "Iterable[Operand]", search: Search, where: Selection, block_size: int
) -> Iterator[NameBatch | LocalOperand]:
    """Cut operands into batches, on the client. Walks use the rules and pools of `search`."""
    most, cwd = max(block_size // _BLOCK_BYTES_PER_NAME, 2), search.ctx.cwd

    def is_shared_file(operand: "Operand") -> bool:
        return isinstance(operand, bytes) and cwd.is_file(operand) and not is_local(operand, cwd)

    for are_files, group in groupby(operands, is_shared_file):
        if are_files:
            yield from _cut(None, [cast("list[bytes]", list(group))], most)
            continue
        for operand in group:
            if is_shared_tree(operand, search):
                assert search.walks and isinstance(operand, bytes)
                spec = search.walks.spec(operand, where, matchers_for(where))
                found = search.walks.source.files(spec, search.ctx)
                yield from _cut(operand, (batch.split() for batch in found), most)
            else:
                yield LocalOperand(operand)


def _cut(root: bytes | None, runs: Iterable[list[bytes]], most: int) -> Iterator[NameBatch]:
    """Batches of at least half of `most` paths, each ending before the path that hashes lowest.

    So a new or removed file changes only the batches around it, and the others keep their workers.
    """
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
    batch: NameBatch, block_size: int, cwd: Directory, output_inode: int = 0
) -> Iterator[Share | LargeFile | FileGroup]:
    """Cut a batch by the sizes of its files, on a worker.

    A file that may be the output comes as a group outside any share, since only the client can tell if it is.
    """
    groups, cost = list[FileGroup](), 0
    for path in batch.paths:
        try:
            status = cwd.stat(path)
            size, may_be_output = status.st_size, status.st_ino == output_inode
        except OSError:  # reading will report it
            size, may_be_output = 0, False
        stands_alone = may_be_output or size > RANGE_BLOCKS * block_size
        if groups and (stands_alone or cost >= SHARE_BLOCKS * block_size):
            yield Share(groups)
            groups, cost = [], 0
        if stands_alone:
            yield FileGroup(batch.root, [path]) if may_be_output else LargeFile(batch.root, path, size)
            continue
        if not groups or groups[-1].cost > _GROUP_BLOCKS * block_size:
            groups.append(FileGroup(batch.root))
        groups[-1].paths.append(path)
        groups[-1].cost += size + FILE_COST
        cost += size + FILE_COST
    if groups:
        yield Share(groups)


def cost_of(groups: Iterable[FileGroup], block_size: int) -> float:
    """The work of reading some groups, in shares."""
    return sum(group.cost for group in groups) / (SHARE_BLOCKS * block_size)


def read_range(
    path: bytes, start: int, end: int | None, read: ReadSpec, search: Search, cuts: bytes = b""
) -> Iterator[Block]:
    """The pieces of part of a file. The last one holds any error."""
    ctx, buffers = search.ctx, search.resources.buffers
    stream = Stream(path, lambda: _RangeReader(ctx.cwd, path, start, end))
    for block, _ in pipeline.run([stream], Block.keep, read, ctx, threads=1, buffers=buffers, cuts=cuts):
        yield block
        block.release()


class _RangeReader:
    def __init__(self, cwd: Directory, path: bytes, start: int, end: int | None) -> None:
        self._file = open(path, "rb", buffering=0, opener=cwd.open)  # noqa: SIM115 (the pipeline closes it)
        self._file.seek(start)
        self._end = end
        self.close = self._file.close

    def readinto(self, room: Any) -> int | None:
        return self._file.readinto(room if self._end is None else room[: self._end - self._file.tell()])
