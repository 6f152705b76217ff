"""Counts the files of a tree, reading only those whose counts the index does not hold."""

from dejafind import _native
from dejafind.contents.background import IndexerLauncher
from dejafind.contents.counts import KnownCounts
from dejafind.contents.index_filter import cost_of
from dejafind.contents.segments import ContentIndex
from dejafind.engine.wc import Counted, Counting, count_batches
from dejafind.query import STAMP_SIZE, Batch
from dejafind.scan.wc import COUNT_WIDTH, ROW_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.blocks.inputs import ReadOptions
    from dejafind.engine.session import Numbered, Session
    from dejafind.tree.walk import Walk


def count_tree(
    session: "Session", walk: "Walk", counting: Counting, options: "ReadOptions"
) -> "Iterator[Counted]":
    # Widths depend on the C library's tables, so they are not remembered.
    store = None if counting.rules & COUNT_WIDTH else session.store_to_read(walk.real)
    if store:
        contents, starter = session.contents_of(store), IndexerLauncher(session, store, walk)
        if contents.files or starter.is_ready():
            batches = session.numbered(walk, contents)
            yield from _count_unknown(session, batches, contents, starter, counting, options)
            return
    for _, counted in count_batches(session.walk(walk), counting, options):
        yield counted


def _count_unknown(
    session: "Session",
    batches: "Iterator[Numbered]",
    contents: ContentIndex,
    starter: IndexerLauncher,
    counting: Counting,
    options: "ReadOptions",
) -> "Iterator[Counted]":
    known = KnownCounts(contents, counting.rules)
    unindexed_cost = files = read = 0
    for batch, numbers, _ in batches:
        rows, wanted = known.look_up(numbers)
        counted = Counted(batch.paths, b"")
        if 1 in wanted:
            unindexed = _native.gather(bytes(contents.files) + b"\1", numbers, 1)
            unindexed_cost += cost_of(_native.compress(batch.stamps, unindexed, STAMP_SIZE))
            starter.consider(unindexed_cost)
            some = Batch(_native.compress(batch.paths, wanted, 0), wanted.count(1))
            places = _native.positions(wanted)
            for _block, live in count_batches([some], counting, options):
                _native.scatter(rows, places, live.rows, ROW_SIZE)
                place_of = memoryview(places).cast("I")
                counted.errors = {place_of[row]: error for row, error in live.errors.items()}
                counted.unopened = {place_of[row] for row in live.unopened}
            read += some.count
        files += batch.count
        counted.rows = bytes(rows)
        yield counted
    session.notes.append(f"files: {files} checked, {files - read} counted from the index, {read} read")
