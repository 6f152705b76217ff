"""Answers a walk from a model, with the batches that the walk itself would give."""

from collections.abc import Iterator
from typing import Any

from dejafind import _native
from dejafind.context import Context
from dejafind.model.directories import LONGEST_PATH
from dejafind.model.files import LookUp
from dejafind.model.selecting import ProgramPass
from dejafind.model.slots import WIDTH, Unanswerable, each, runs
from dejafind.model.text_jobs import ModelText
from dejafind.model.text_store import TextStore
from dejafind.model.tree_model import TreeModel
from dejafind.model.view import Snapshot, View
from dejafind.query.inputs import KINDS, Batch
from dejafind.query.specs import REGULAR_FILES
from dejafind.query.stamps import STAMP_SIZE
from dejafind.tree import walk
from dejafind.tree.walk import WalkSpec

_ENTRIES_A_BATCH = 8192
_IS_NOT_REGULAR = bytes([kind != KINDS["f"] for kind in range(256)])
_LOCK_WITHIN_SECONDS = 0.1  # a search that would wait longer for another takes the ordinary walk


def check_supported(spec: WalkSpec) -> None:
    """Raise Unanswerable for a walk that depends on more than a model knows."""
    rules, where = spec.rules, spec.where
    goes_elsewhere = rules.follow or rules.one_file_system or rules.ignore_containing or where.prune
    tests_status = where.user[0] or where.group[0] or "x" in where.types or "e" in where.types
    stamps_others = (spec.with_stamps or spec.for_reading) and set(where.types) != {"f"}
    if goes_elsewhere or tests_status or stamps_others or rules.ignore_files or rules.max_depth == 0:
        raise Unanswerable("these flags need a walk")
    if spec.contents_first:
        raise Unanswerable("a model gives a directory before what it holds")
    if len(spec.shown) > LONGEST_PATH:
        raise Unanswerable("the path is very long")


class Answer:
    """The entries of one walk. Making it raises Unanswerable or EventsLost, and leaves no other trace."""

    def __init__(self, model: TreeModel, text: TextStore, spec: WalkSpec, ctx: Context) -> None:
        self.model = model
        self.spec = spec
        self._text = text
        self._needs_stamps = spec.with_stamps or spec.for_reading
        sizes, times = walk.size_bounds(spec), walk.time_bounds(spec)
        self.in_doubt = 0  # how many files were statted
        self.is_new = False  # the view has files that no search of contents had selected
        if not model.lock.acquire(_LOCK_WITHIN_SECONDS):
            raise Unanswerable("the server is busy with this tree")
        try:
            view, self.snapshot = model.snapshot_for(spec, ctx)
            self._errors = [] if spec.program else model.errors_in(self.snapshot, spec.shown)
            self._events = view.events_of(self.snapshot) if ctx.stats.walk else None
            names = view.names_of(self.snapshot) if spec.matchers and not spec.where.full_path else None
            if self._needs_stamps or sizes or times or spec.tests_stamps or spec.prints_stamps:
                self.is_new = self.snapshot.files is None
                self._slots = view.files_of(self.snapshot)
                self.in_doubt = model.settle(self.snapshot, self._slots)
            self._pass = spec.program and ProgramPass(model, view, self.snapshot, spec)
        finally:
            model.lock.release()
        if self._pass:
            return
        if not (self._needs_stamps and spec.where is REGULAR_FILES):
            self._slots = self._selected(view, self.snapshot, names, ctx)
        if sizes or times:
            self._slots = self._within(sizes, times, ctx)

    def _selected(self, view: View, snapshot: Snapshot, names: bytes | None, ctx: Context) -> bytes:
        """The patterns are matched without the lock, since one may be slow."""
        where, slots = self.spec.where, snapshot.selected.kept
        base, prefix = (
            (snapshot.root, walk.absolute(self.spec.shown, ctx.cwd)) if where.full_path else (0, b"")
        )
        for matcher in self.spec.matchers:
            if names is None:
                with self.model.lock:
                    names = self.model.table.spell(slots, base, prefix)
            try:
                slots, names = _native.matching(matcher, slots, names), None
            except ValueError:  # the walk tells on which name
                raise Unanswerable("the pattern backtracks too much") from None
        if not (where.types or where.min_depth > 1):
            return slots
        min_depth = view.depth + min(where.min_depth, LONGEST_PATH)
        with self.model.lock:
            return self.model.table.of_kinds(slots, walk.kinds_of(where.types), min_depth)

    def _within(self, sizes: tuple[int, int] | None, times: tuple[int, int] | None, ctx: Context) -> bytes:
        """The entries with such a size and mtime. Only regular files have stamps, so others are statted."""
        table, slots = self.model.table, self._slots
        with self.model.lock:
            if sizes:
                slots = table.of_kinds(slots, walk.kinds_of("fl"))
            stamps = bytearray(table.column(slots, _native.STAMP_COLUMN))
            places = _native.positions(table.column(slots, _native.KIND_COLUMN).translate(_IS_NOT_REGULAR))
            paths = table.spell(_native.gather(slots, places, WIDTH), self.snapshot.root, self.spec.shown)
        _native.scatter(stamps, places, _native.stamp_each(ctx.cwd.descriptor, paths), STAMP_SIZE)
        passed = bytearray(
            _native.stamps_within(bytes(stamps), sizes or walk.ANY_NUMBER, times or walk.ANY_NUMBER)
        )
        for place, path in zip(each(places), paths.split(b"\0"), strict=False) if sizes else ():
            passed[place] = passed[place] and ctx.cwd.is_file(path)  # as in fd, only a link to one has a size
        return _native.compress(slots, bytes(passed), WIDTH)

    def batches(self, ctx: Context) -> Iterator[Batch]:
        """As FileSource.files. With stamps, it is one batch, for an index to pick from."""
        for error in self._errors:
            ctx.on_error(error)
        if self._events and ctx.stats.walk:
            ctx.stats.walk.add_all(self._events)
            ctx.stats.walk.statted += self.in_doubt
        if self._pass:
            yield from self._pass.batches(ctx)
            return
        count = len(self._slots) // WIDTH
        what = (
            f"{count} files, of which {self.in_doubt} were in doubt"
            if self._needs_stamps
            else f"{count} names"
        )
        ctx.stats.notes.append(f"model: {what}")
        for slots in runs(self._slots, (count if self.spec.with_stamps else 0) or _ENTRIES_A_BATCH):
            ctx.cancellation.check()
            yield self.batch_of(slots)

    def batch_of(self, slots: bytes) -> Batch:
        """Some of its entries."""
        text = ModelText(self.model, self._text, slots) if self._needs_stamps else None
        return _ModelBatch(self, slots, text)


class _ModelBatch(Batch):
    """Takes its paths, kinds and stamps from the table when they are first read."""

    __slots__ = ("_answer", "_slots")

    def __init__(self, answer: Answer, slots: bytes, text: ModelText | None) -> None:
        self._answer = answer
        self._slots = slots
        self.count = len(slots) // WIDTH
        self.text = text

    def __getattr__(self, name: str) -> Any:
        model, spec = self._answer.model, self._answer.spec
        with model.lock:
            if name == "paths":
                root = self._answer.snapshot.root
                value = model.table.spell(
                    self._slots, root, spec.shown, spec.terminator, spec.mark_directories
                )
            elif name == "kinds":
                value = model.table.column(self._slots, _native.KIND_COLUMN)
            elif name == "stamps":
                value = model.table.column(self._slots, _native.STAMP_COLUMN) if self.text else b""
            else:
                raise AttributeError(name)
            setattr(self, name, value)
        return value

    def subset(self, mask: bytes) -> Batch:
        if self._has_read_stamps():  # the subset must have the same, though the table may have newer ones
            return super().subset(mask)
        return self._answer.batch_of(_native.gather(self._slots, _native.positions(mask), WIDTH))

    def numbered(self, look_up: LookUp) -> bytes:
        if self._has_read_stamps():
            return look_up(self.stamps)
        model, snapshot = self._answer.model, self._answer.snapshot
        with model.lock:
            column, known = model.files.numbers(look_up), snapshot.numbers
        if known and known[0] is self._slots and known[1] is column:
            return known[2]
        numbers = _native.gather(column, self._slots, WIDTH)
        if self._slots is snapshot.files:
            snapshot.numbers = self._slots, column, numbers
        return numbers

    def _has_read_stamps(self) -> bool:
        try:
            return bool(object.__getattribute__(self, "stamps"))
        except AttributeError:
            return False
