"""Answers a walk that has a program, by running that over a copy of a snapshot's entries."""

import os
from collections.abc import Iterator

from dejafind import _native
from dejafind.context import Context
from dejafind.model.slots import Unanswerable, packed
from dejafind.model.tree_model import TreeModel
from dejafind.model.view import Snapshot, View
from dejafind.query.inputs import Batch
from dejafind.tree.walk import WalkSpec


class ProgramPass:
    """Making it needs the model's lock, and may raise Unanswerable. Reading it needs no lock."""

    def __init__(self, model: TreeModel, view: View, snapshot: Snapshot, spec: WalkSpec) -> None:
        left = model.directories.denied | model.directories.unsearchable
        if snapshot.root in left:
            raise Unanswerable("its directory may not be searched")
        self._spec = spec
        self._left = packed(sorted(left))
        self._outline = view.outline_of(snapshot)
        kept, needs_stamps = snapshot.selected.kept, spec.tests_stamps or spec.prints_stamps
        self._count = len(memoryview(kept).cast("I"))
        self._stamps = model.table.column(kept, _native.STAMP_COLUMN) if needs_stamps else b""

    def batches(self, ctx: Context) -> Iterator[Batch]:
        """As FileSource.files."""
        spec, at = self._spec, 0
        assert spec.program
        ctx.stats.notes.append(f"model: {self._count} names")
        root = ctx.cwd.open(spec.root or b".", os.O_PATH | os.O_DIRECTORY)
        try:
            while at < self._count:
                ctx.cancellation.check()
                paths, kinds, stamps, at = self._outline.select(
                    spec.program,
                    root,
                    spec.shown,
                    spec.where.min_depth,
                    self._stamps,
                    self._left,
                    spec.prints_stamps,
                    at,
                )
                if kinds:
                    yield Batch(paths, len(kinds), kinds, stamps)
        finally:
            os.close(root)
