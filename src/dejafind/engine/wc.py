"""Counts files: runs the wc task on the pipeline, and joins the pieces of each large file."""

import os
import stat

from dejafind import _native
from dejafind.blocks import pipeline
from dejafind.blocks.inputs import Descriptor, ExplicitPaths, ReadOptions, Stream
from dejafind.engine.inputs import inputs_of
from dejafind.query import Batch
from dejafind.scan import wc
from dejafind.scan.wc import BYTES, CHARS, ROW_SIZE, WIDTH, WORDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterable, Iterator, Sequence

    from dejafind.blocks.block import Block
    from dejafind.blocks.inputs import Input
    from dejafind.engine.inputs import Operand


class Counting:
    """Which columns of a row are wanted, and by which locale's rules. Other columns may hold anything."""

    kernels: "wc.Kernels" = _native

    def __init__(self, columns: "Sequence[int]", *, utf8: bool, posix: bool = False) -> None:
        self.columns = sorted(set(columns))
        self.rules = (
            (WORDS in columns) * wc.COUNT_WORDS
            | (CHARS in columns) * wc.COUNT_CHARS
            | (WIDTH in columns) * wc.COUNT_WIDTH
            | utf8 * wc.COUNT_UTF8
            | posix * wc.COUNT_POSIX
        )
        self.by_size = all(column == BYTES or (column == CHARS and not utf8) for column in columns)


class Counted:
    """The counts of some files, in order."""

    __slots__ = ("errors", "names", "rows", "unopened")

    def __init__(self, names: bytes, rows: bytes) -> None:
        self.names = names  # each ends with NUL
        self.rows = rows  # one for each name: see scan/wc.py
        self.errors: dict[int, Exception] = {}  # by row, which holds what was counted before the error
        self.unopened: set[int] = set()  # those of the errors that came before any reading


def count(
    operands: "Iterable[Operand]",
    counting: Counting,
    options: ReadOptions,
    walk: "Callable[[bytes], Iterable[Batch]] | None" = None,
) -> "Generator[Counted, None, None]":
    """The counts of every operand, as soon as they are known. `walk` is as for `inputs_of`."""
    if not counting.by_size:
        yield from _read(inputs_of(operands, options, walk), counting, options)
        return
    for given in inputs_of(operands, ReadOptions(), walk):
        if isinstance(given, Batch):
            yield from _sizes(given, counting, options)
        else:
            skipped = _skip_known_bytes(given.number) if isinstance(given, Descriptor) else 0
            yield from _read([given], counting, options, (0, 0, skipped, skipped, 0, 0, 0))


def count_batches(
    batches: "Iterable[Batch]", counting: Counting, options: ReadOptions
) -> "Iterator[tuple[Batch, Counted]]":
    """Each batch that is not empty, with its counts. Later batches are read meanwhile."""
    waiting: list[Batch] = []

    def walk(_: bytes) -> "Iterator[Batch]":
        for batch in batches:
            if batch.count:
                waiting.append(batch)
                yield batch

    whole, rows = Counted(b"", b""), bytearray()
    for some in count([b""], counting, options, walk):
        start = len(rows) // ROW_SIZE
        whole.errors.update({start + row: error for row, error in some.errors.items()})
        whole.unopened.update(start + row for row in some.unopened)
        rows += some.rows
        if len(rows) == waiting[0].count * ROW_SIZE:
            whole.names, whole.rows = waiting[0].paths, bytes(rows)
            yield waiting.pop(0), whole
            whole, rows = Counted(b"", b""), bytearray()


def _read(
    inputs: "Iterable[Input]", counting: Counting, options: ReadOptions, start: "wc.Running" = wc.NOTHING
) -> "Iterator[Counted]":
    rules, running = counting.rules, start
    results = pipeline.run(
        inputs, lambda block: wc.scan(block, rules, counting.kernels), options, weigh=wc.weigh
    )
    for block, result in results:
        if isinstance(result, wc.Piece):
            running = result.added_to(start if block.first else running, rules)
            if not block.last:
                continue
        counted = Counted(block.names, result if isinstance(result, bytes) else wc.pack(running))
        counted.errors = block.errors()
        counted.unopened = {row for row in counted.errors if not _was_opened(block, row, running[BYTES])}
        yield counted


def _was_opened(block: "Block", row: int, bytes_read: int) -> bool:
    """GNU wc prints a row for a file that fails after it is open. The pipeline does not tell which it was."""
    if block.source:
        return bool(bytes_read) or not isinstance(block.origin, Stream)
    try:
        os.close(os.open(block.part(row)[0], os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
    except OSError:
        return False
    return True


def _sizes(entries: Batch, counting: Counting, options: ReadOptions) -> "Iterator[Counted]":
    paths, at = entries.paths, 0
    while at < len(paths):
        rows, end = _native.size_files(paths, at)
        if rows:
            yield Counted(paths[at:end], rows)
        at = paths.find(0, end) + 1 or len(paths)
        if end < at:
            yield from _read([ExplicitPaths([paths[end : at - 1]])], counting, options)


def _skip_known_bytes(descriptor: int) -> int:
    """Seek over what a regular file surely holds, and say how much that was."""
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return 0
        here, last = os.lseek(descriptor, 0, os.SEEK_CUR), status.st_size - 1
        if last <= here or not os.pread(descriptor, 1, last):  # files of /sys claim more than they hold
            return 0
        return os.lseek(descriptor, last, os.SEEK_SET) - here
    except OSError:  # reading will report it
        return 0
