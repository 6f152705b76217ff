"""The entries that one root and one set of rules leave of a tree. It is kept from search to search."""

import os
from collections.abc import Iterator

from dejafind import _native
from dejafind._native import ENTRY_CHANGED, ENTRY_GONE, ENTRY_NEEDED, ROOT_SLOT
from dejafind.context import Context
from dejafind.model.directories import Directories
from dejafind.model.slots import Unanswerable, each, packed
from dejafind.model.verdicts import Verdicts
from dejafind.query.inputs import KINDS
from dejafind.query.statistics import WalkStats
from dejafind.system.directory import inside
from dejafind.tree import walk
from dejafind.tree.scopes import IgnoreInputs, Scopes
from dejafind.tree.walk import WalkSpec

# These say where the global ignore files are.
_VARIABLES = (b"HOME", b"XDG_CONFIG_HOME", b"GIT_CONFIG_GLOBAL", b"GIT_CONFIG_SYSTEM")
_NO_LIMIT = 1 << 30

# The work of one step of `View.update`, in units of about 10 microseconds.
_TO_JUDGE, _TO_LIST = 1, 5


def key_of(spec: WalkSpec, ctx: Context) -> object:
    """Walks with equal keys share a view."""
    here = ctx.cwd.path() if spec.shown.startswith(b"/") and not ctx.cwd.is_deleted() else b""
    # The rules are spread out, since hashing and comparing a Record would run Python at each use of the key.
    return spec.real, spec.shown, here, *spec.rules.as_dict().values(), *map(ctx.env.get, _VARIABLES)


class Snapshot:
    """What a view selected at one time. Its entries never change, so it may be read without the lock."""

    def __init__(self, root: int, selected: "_native.Selected") -> None:
        self.root = root
        self.selected = selected
        # Each of these is worked out when it is first needed.
        self.names: bytes | None = None  # of `selected.kept`
        self.outline: _native.Outline | None = None  # of the same
        self.files: bytes | None = None  # the regular ones among those
        self.numbers: tuple[bytes, bytes, bytes] | None = None  # some slots, an index's column, and theirs
        self.events: WalkStats | None = None
        self.doubts = -1, b""  # the table's count of doubts, and which of `files` were then in doubt


class View:
    """Its methods need the model's lock."""

    def __init__(
        self,
        table: _native.Table,
        directories: Directories,
        verdicts: Verdicts,
        tree: bytes,
        spec: WalkSpec,
        ctx: Context,
    ) -> None:
        self._table = table
        self._directories = directories
        self.verdicts = verdicts
        self._shown = spec.shown
        self.inside = inside(verdicts.base, spec.real)
        self._way_to_base = inside(tree, verdicts.base).split(b"/")[:-1]
        self._max_depth = min(_NO_LIMIT if spec.rules.max_depth is None else spec.rules.max_depth, _NO_LIMIT)
        self.depth = inside(tree, spec.real).count(b"/")  # of its root
        self.is_for_contents = False  # its files are to be watched, and their text kept
        self.is_for_names = False  # patterns are matched against its names
        self.is_for_programs = False  # they are run over its outline

        self._inputs, problems = IgnoreInputs(), list[Exception]()
        self._layers = Scopes(
            spec.rules,
            ctx,
            root=self._inputs,
            shown=spec.shown,
            real=spec.real,
            open_flags=os.O_NOATIME,
            warn=problems.append,
        ).outer_layers()
        if problems:
            raise Unanswerable("a global ignore file has a bad line")

        self._snapshot: Snapshot | None = None
        self._versions = -1, -1  # of the directories and the verdicts, when that was taken
        self._decisions, self._revisions = bytearray(), 0

    def has_same_rules(self, ctx: Context) -> bool:
        """Whether the ignore files that belong to no directory are as they were."""
        return self._inputs.are_unchanged(ctx)

    @property
    def snapshot(self) -> Snapshot | None:
        """None until `update` has run to its end."""
        return (
            self._snapshot if self._versions == (self._directories.version, self.verdicts.version) else None
        )

    def update(self, ctx: Context) -> Iterator[int]:
        """List and judge what it enters. The tree may change at each yield, which gives the work done."""
        while not self.snapshot:
            base, root, pending = self._find_root()
            if not pending:
                pending = self._select(root)
            parents = each(self._table.column(pending, _native.PARENT_COLUMN))
            for directory, parent in zip(each(pending), parents, strict=True):
                yield self._visit(base, directory, parent, ctx)

    def _find_root(self) -> tuple[int, int, bytes]:
        """The slots of the base and the root, as far as known, and the first on the way to visit."""
        base, slot = 0, ROOT_SLOT
        way = [*self._way_to_base, *self.inside.split(b"/")[:-1], None]
        for depth, name in enumerate(way):
            if depth == len(self._way_to_base):
                base = slot
            if self._table.flagged(one := packed([slot]), all=ENTRY_CHANGED):
                return base, slot, one
            if slot in self._directories.denied or slot in self._directories.foreign:
                raise Unanswerable("its path leads through a directory that is not watched")
            if base and not self.verdicts.is_judged(slot):
                return base, slot, one
            if name is not None:
                child = self._table.of_kinds(self._table.children(slot, (name,)), 1 << KINDS["d"])
                if not child:
                    raise Unanswerable("its directory has just moved")
                slot = each(child)[0]
        return base, slot, b""

    def _select(self, root: int) -> bytes:
        """Take a snapshot, or else give the directories that need a visit first."""
        if self._revisions != self.verdicts.revisions:
            self._decisions, self._revisions = bytearray(), self.verdicts.revisions
        selected = self._table.select(
            root, self._max_depth, self._layers, self.verdicts.column, self._decisions
        )
        if not selected.pending:
            # Saving a file by renaming changes no slot, so all that was worked out still holds.
            if not (self._snapshot and (self._snapshot.root, self._snapshot.selected) == (root, selected)):
                self._snapshot = Snapshot(root, selected)
            self._versions = self._directories.version, self.verdicts.version
        return selected.pending

    def _visit(self, base: int, directory: int, parent: int, ctx: Context) -> int:
        one, work = packed([directory]), _TO_JUDGE
        if self._table.flagged(one, all=ENTRY_GONE):
            return work
        if self._table.flagged(one, all=ENTRY_CHANGED):
            self._directories.relist(directory, parent)
            work += _TO_LIST
        if base:
            self.verdicts.judge(base, directory, parent, ctx)
        return work

    def files_of(self, snapshot: Snapshot) -> bytes:
        """The regular files, which are from now on watched."""
        if snapshot.files is None:
            snapshot.files = self._table.of_kinds(snapshot.selected.kept, 1 << KINDS["f"])
            self._table.mark(snapshot.files, ENTRY_NEEDED)
            self.is_for_contents = True
        return snapshot.files

    def names_of(self, snapshot: Snapshot) -> bytes:
        """The names of all its entries, each ended by NUL."""
        if snapshot.names is None:
            snapshot.names = self._table.spell(snapshot.selected.kept, 0)
            self.is_for_names = True
        return snapshot.names

    def outline_of(self, snapshot: Snapshot) -> _native.Outline:
        """Its entries, for a program to run over."""
        if snapshot.outline is None:
            kept = snapshot.selected.kept
            columns = [self._table.column(kept, one) for one in (_native.PARENT_COLUMN, _native.KIND_COLUMN)]
            snapshot.outline = _native.Outline(kept, columns[0], columns[1], self.names_of(snapshot))
            self.is_for_programs = True
        return snapshot.outline

    def events_of(self, snapshot: Snapshot) -> WalkStats:
        """What a walk would have counted."""
        if snapshot.events is None:
            snapshot.events = events = WalkStats()
            skipped, reasons = each(snapshot.selected.skipped), snapshot.selected.reasons
            for reason in set(reasons):
                at = -1
                while events.wants_example(-reason) and (at := reasons.find(reason, at + 1)) >= 0:
                    events.add(
                        -reason, self._table.spell(packed([skipped[at]]), snapshot.root, self._shown)[:-1]
                    )
                events.counts[-reason] = reasons.count(reason)
            events.add(walk.REUSED, self._shown or b"./")
            events.counts[walk.REUSED] = snapshot.selected.entered
        return snapshot.events
