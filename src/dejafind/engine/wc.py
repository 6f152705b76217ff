"""The engine's entry for counting: it runs the wc task on the pipeline, and joins the pieces of a file."""

import os
import stat

from dejafind import _native
from dejafind.blocks import pipeline
from dejafind.engine.operands import inputs_of
from dejafind.engine.search import Search
from dejafind.query.inputs import Batch, Descriptor, ExplicitPaths, Stream
from dejafind.scan import wc
from dejafind.scan.wc import BYTES, ROW_SIZE, Counted, Counting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterable, Iterator

    from dejafind.blocks.block import Block
    from dejafind.context import Context
    from dejafind.engine.resources import Resources
    from dejafind.query.inputs import Input, Operand
    from dejafind.query.wc import WcQuery
    from dejafind.tree.sources import FileSource

_ONLY_FOR_ARCHIVES = "index: not used for the named inputs, because none is an archive that -z unpacks"


class WcSearch(Search):
    """Yields the counts of every operand in order, as soon as they are known."""

    def __init__(self, query: "WcQuery", ctx: "Context", resources: "Resources") -> None:
        self.counting = Counting(query.columns, utf8=query.utf8, posix=query.posix)
        if device := resources.device:
            self.counting.kernels = device.count_kernels(self.counting)
            query = query.replace(read=device.reading(query.read))
        if self.counting.by_size and query.read.io == "direct":  # only files without a true size are read
            query = query.replace(read=query.read.replace(io="auto"))
        self.query = query
        if query.rules:
            from dejafind.tree.name_matchers import matchers_for

            self._matchers = matchers_for(query.where)
        super().__init__(query, ctx, resources)
        if query.read.decompress and not self._pools:
            from dejafind.engine.pools import SearchPools

            self._pools = SearchPools(query, ctx, resources)
        if self._pools:
            from dejafind.engine.wc_tree import IndexedCounter

            self._indexed = IndexedCounter(self._pools, query, self.counting.rules, self.count_batches, ctx)

    def __iter__(self) -> "Iterator[Counted]":
        if (cluster := self.resources.cluster) and not (self.counting.by_size or self.query.read.decompress):
            return self._closed_at_end(cluster.count(self._with_settings(self.query), self))
        return self._closed_at_end(self.counts(self.query.operands))

    def counts(
        self, operands: "Iterable[Operand]", source: "FileSource | None" = None
    ) -> "Generator[Counted, None, None]":
        """Count some operands in this process. `source` gives the files of directories, if not a walk."""
        if not (walks := self.walks):
            yield from self._count_named(operands)
            return
        from itertools import groupby

        for are_trees, group in groupby(operands, self._is_tree):
            if not are_trees:
                yield from self._count_named(group)
                continue
            for root in group:
                assert isinstance(root, bytes)
                spec = walks.spec(
                    root, self.query.where, self._matchers, for_reading=not self.counting.by_size
                )
                yield from self._indexed.walked(source or walks.source, spec)

    def _count_named(self, operands: "Iterable[Operand]") -> "Iterator[Counted]":
        inputs = inputs_of(operands, self.ctx)
        if not self.query.read.decompress:
            self.ctx.stats.note_once(_ONLY_FOR_ARCHIVES)
            yield from self._count(inputs)
            return
        for given in inputs:
            if isinstance(given, Batch) and self._has_archives(given):
                yield from self._indexed.named(given)
            else:
                self.ctx.stats.note_once(_ONLY_FOR_ARCHIVES)
                yield from self._count([given])

    def _has_archives(self, batch: Batch) -> bool:
        """Whether any of its files is to be unpacked."""
        if not self.query.read.decompress:
            return False
        from dejafind.blocks.conversions import archives_in

        return 1 in archives_in(batch)

    def _is_tree(self, operand: "Operand") -> bool:
        return isinstance(operand, bytes) and self.ctx.cwd.is_directory(operand or b".")

    def count_batches(self, batches: "Iterable[Batch]") -> "Iterator[Counted]":
        """One result for each batch that is not empty. Later batches are read meanwhile."""
        waiting: list[Batch] = []

        def noted() -> "Iterator[Batch]":
            for batch in batches:
                if batch.count:
                    waiting.append(batch)
                    yield batch

        whole, rows = Counted(b"", b""), bytearray()
        for some in self._count(noted()):
            start = len(rows) // ROW_SIZE
            whole.errors.update({start + row: error for row, error in some.errors.items()})
            whole.unopened.update(start + row for row in some.unopened)
            rows += some.rows
            if len(rows) == waiting[0].count * ROW_SIZE:
                whole.names, whole.rows = waiting.pop(0).paths, bytes(rows)
                yield whole
                whole, rows = Counted(b"", b""), bytearray()

    def _count(self, inputs: "Iterable[Input]") -> "Iterator[Counted]":
        if not self.counting.by_size:
            yield from self._read(inputs)
            return
        for given in inputs:
            if isinstance(given, Batch) and not self._has_archives(given):
                yield from self._sizes(given.paths)
            else:
                skipped = _skip_known_bytes(given.number) if isinstance(given, Descriptor) else 0
                start = [skipped * (column in (wc.CHARS, BYTES)) for column in range(len(wc.NOTHING))]
                yield from self._read([given], tuple(start))

    def _read(self, inputs: "Iterable[Input]", start: "wc.Running" = wc.NOTHING) -> "Iterator[Counted]":
        rules, kernels, running = self.counting.rules, self.counting.kernels, start
        results = pipeline.run(
            inputs,
            lambda block: wc.scan(block, rules, kernels),
            self.query.read,
            self.ctx,
            threads=self.query.threads,
            buffers=self.resources.buffers,
            weigh=wc.weigh,
            is_repeatable=not self.resources.device,
        )
        for block, result in results:
            if not isinstance(result, bytes):
                running = result.added_to(start if block.first else running, rules)
                if not block.last:
                    continue
            counted = Counted(block.names, result if isinstance(result, bytes) else wc.pack(running))
            counted.errors = block.errors()
            counted.unopened = {
                row for row in counted.errors if not self._was_opened(block, row, running[BYTES])
            }
            yield counted

    def _was_opened(self, block: "Block", row: int, bytes_read: int) -> bool:
        """Whether a file failed only after it was open, in which case GNU wc prints a row for it."""
        if block.source:
            return bool(bytes_read) or not isinstance(block.origin, Stream)
        try:
            os.close(self.ctx.cwd.open(block.part(row)[0], os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
        except OSError:
            return False
        return True

    def _sizes(self, paths: bytes) -> "Iterator[Counted]":
        """Take the sizes of files from stat, and read those for which it cannot tell."""
        at = 0
        while at < len(paths):
            rows, end = _native.size_files(self.ctx.cwd.descriptor, paths, at)
            if rows:
                yield Counted(paths[at:end], rows)
            at = paths.find(0, end) + 1 or len(paths)
            if end < at:
                yield from self._read([ExplicitPaths([paths[end : at - 1]])])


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
