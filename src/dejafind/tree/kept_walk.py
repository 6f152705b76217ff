"""One walk's files and stamps, kept from search to search and patched by the watcher's news."""

import os

from dejafind import _native
from dejafind.engine.session import inside
from dejafind.query import STAMP_SIZE, Batch, Selection, WalkRules, fields_of
from dejafind.tree import freshness, scopes
from dejafind.tree.walk import KINDS, WalkStats

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from dejafind.contents.segments import ContentIndex
    from dejafind.engine.session import Session
    from dejafind.engine.warm_cache import Watched
    from dejafind.tree.walk import Walk

# These say where the global ignore files are.
_VARIABLES = (b"HOME", b"XDG_CONFIG_HOME", b"GIT_CONFIG_GLOBAL", b"GIT_CONFIG_SYSTEM")
_SKIPPED = (scopes.BY_GLOB, scopes.BY_TYPE, scopes.BY_IGNORE_FILE, scopes.BY_GIT, scopes.HIDDEN)


def can_be_kept(walk: "Walk") -> bool:
    """Whether names and ignore files alone decide which regular files it gives."""
    filters, selection = walk.filters, walk.selection
    by_status = filters.max_filesize, selection.changed_after, selection.changed_before
    return (
        set(selection.types) == {"f"}
        and by_status == (None, None, None)
        and not (selection.sizes or selection.user[0] or selection.group[0])
        and not (filters.follow or filters.ignore_containing)
    )


def key_of(walk: "Walk") -> object:
    options = fields_of(walk.filters, WalkRules), fields_of(walk.selection, Selection)
    try:
        here = os.getcwdb()
    except OSError:  # it was removed, which a search of an absolute path need not mind
        here = b""
    return walk.real, walk.shown, here, repr(options), *map(os.environb.get, _VARIABLES)


class KeptWalk:
    count: int
    table: _native.Paths
    _stale: bytearray  # a 1 for each stamp that must be taken again

    def __init__(
        self, session: "Session", walk: "Walk", root: int, tree: "Watched", donor: "KeptWalk | None"
    ) -> None:
        """Walks the names, and takes from the donor the stamps that it has."""
        self.tree = tree
        self.real = walk.real
        self._shown = walk.shown
        self._way = inside(tree.root, walk.real)
        self._names: int | None = None if walk.filters.ignore_files else tree.names
        self._tally = WalkStats() if session.count_skipped else None
        self._rules = _IgnoreFiles(self._way, tree)
        self._numbered: tuple[ContentIndex, bytes] | None = None

        # The walk stats on all cores, which is quicker if most files need it.
        donor = donor if donor and 2 * donor._stale.count(1) < donor.count else None
        settled = freshness.settled_before()
        batches = self._walk(session, walk, with_stamps=donor is None)
        self._rules.trust_stamps(root, settled)
        self._paths = b"".join([batch.paths for batch in batches])
        self.count = sum([batch.count for batch in batches])
        self.table = donor.table if donor and donor._paths == self._paths else _native.Paths(self._paths)
        self._kinds = bytes([KINDS["f"]]) * self.count

        self._needs_stat = bytearray(self.count)
        self._stale = bytearray(self.count)
        self.doubt([], tree.needs_stat)
        if donor:
            self._inherit(donor)
        else:
            self._stamps = b"".join([batch.stamps for batch in batches])
            self._stale = bytearray(self.count)

    def _walk(self, session: "Session", walk: "Walk", *, with_stamps: bool) -> list[Batch]:
        def on_error(error: Exception) -> None:
            self._names = None  # the next search must meet it too
            session_on_error(error)

        session_on_error, walk.on_error = walk.on_error, on_error
        walk.with_stamps, walk.ignore_inputs = with_stamps, self._rules.ignore_inputs
        pending = session.walk(walk)
        walk.tally = self._tally
        batches = list(pending)
        if self._tally:
            session.tally.add_all(self._tally, self._tally.counts.keys() - _SKIPPED)
            session.tally.statted += self._tally.statted
        return batches

    def _inherit(self, donor: "KeptWalk") -> None:
        as_it_spells, paths = donor._shown + inside(donor.real, self.real), self._paths
        if as_it_spells != self._shown:
            paths = (b"\0" + paths).replace(b"\0" + self._shown, b"\0" + as_it_spells)[1:]
        there = donor.table.number(paths)
        self._stamps = _native.gather(donor._stamps, there, STAMP_SIZE)
        self._stale = bytearray(_native.gather(bytes(donor._stale) + b"\1", there, 1))
        if donor._numbered:
            self._numbered = donor._numbered[0], _native.gather(donor._numbered[1], there, 4)

    def doubt(self, changed: "Collection[bytes]", needs_stat: "Collection[bytes]") -> None:
        """Take in the news. Its paths are from the root of the tree."""
        way, cut = self._way, len(self._way)
        for paths, stays in ((changed, b"\0"), (needs_stat, b"\1")):
            if ours := [path[cut:] for path in paths if path.startswith(way)] if way else paths:
                places = self.table.number(self._shown + (b"\0" + self._shown).join(ours) + b"\0")
                _native.scatter(self._stale, places, b"\1" * len(ours), 1)
                _native.scatter(self._needs_stat, places, stays * len(ours), 1)
        for blind in self.tree.blind:
            if blind.startswith(way) or way.startswith(blind):
                self._doubt_under(self._shown + blind[cut:])

    def _doubt_under(self, prefix: bytes) -> None:
        paths = b"\0" + self._paths
        first, last = paths.find(b"\0" + prefix), paths.rfind(b"\0" + prefix, 0, -1)
        if 0 <= first <= last:
            start, count = paths.count(0, 0, first), paths.count(0, first, last + 1)
            self._stale[start : start + count] = b"\1" * count

    def still_holds(self, root: int, *, needs_tally: bool) -> bool:
        """Whether walking again would give the same names."""
        return (
            self._names == self.tree.names
            and not any(blind.startswith(self._way) for blind in self.tree.blind)
            and not (needs_tally and self._tally is None)
            and 2 * self._stale.count(1) <= max(self.count, 1000)
            and self._rules.are_unchanged(root)
        )

    def refresh(self, session: "Session") -> None:
        """Stat the files that are in doubt."""
        places = _native.positions(bytes(self._stale))
        stamps = _native.stamp_each(freshness.AT_CWD, self.table.pick(places))
        self._stamps = _patched(self._stamps, places, stamps, STAMP_SIZE)
        if self._numbered and places:
            contents, numbers = self._numbered
            self._numbered = contents, _patched(numbers, places, contents.index.number(stamps), 4)
        self._stale[:] = self._needs_stat
        if self._tally and session.count_skipped:
            session.tally.add_all(self._tally, _SKIPPED)
        session.tally.statted += len(places) // 4
        session.notes.append(f"watcher: {self.count} files, of which {len(places) // 4} were in doubt")

    def numbered(self, contents: "ContentIndex") -> tuple[Batch, bytes]:
        """All the files as one batch, and their numbers in the index."""
        if self._numbered is None or self._numbered[0] is not contents:
            self._numbered = contents, contents.index.number(self._stamps)
        return Batch(self._paths, self.count, self._kinds, self._stamps), self._numbered[1]

    def forget(self, contents: "ContentIndex") -> None:
        if self._numbered and self._numbered[0] is contents:
            self._numbered = None


def _patched(table: bytes, places: bytes, items: bytes, width: int) -> bytes:
    if _native.gather(table, places, width) == items:
        return table
    copy = bytearray(table)
    _native.scatter(copy, places, items, width)
    return bytes(copy)


class _IgnoreFiles:
    """Tells whether all that a walk read or looked for, inside the tree or out, is as it was."""

    def __init__(self, way: bytes, tree: "Watched") -> None:
        self.ignore_inputs = scopes.IgnoreInputs()
        self._way = way
        self._tree = tree
        self._stamped = self._stamps = b""

    def are_unchanged(self, root: int) -> bool:
        settled = freshness.settled_before()
        if _native.stamp_each(root, self._stamped) != self._stamps or not self.ignore_inputs.are_unchanged(
            root
        ):
            return False
        self.trust_stamps(root, settled)
        return True

    def trust_stamps(self, root: int, settled: int) -> None:
        """A file that had no writer, and was old when it was read, cannot change and keep its stamp.

        Reading it every time would not only be slower, but keep the watcher in doubt of it.
        """
        tree, texts = self._tree, self.ignore_inputs.texts
        for path in [path for path in texts if scopes.lies_in_walk(path) and texts[path]]:
            if self._way + path in tree.needs_stat or (self._way + path).startswith(tuple(tree.blind)):
                continue
            stamp = _native.stamp_each(root, path + b"\0")
            try:
                is_no_link = stamp == _native.stamp_at(root, path)
            except OSError:
                continue
            if is_no_link and memoryview(stamp).cast("q")[4] < settled:
                self._stamped, self._stamps = self._stamped + path + b"\0", self._stamps + stamp
                del texts[path]
