"""One walk's files and stamps, kept from search to search and patched by the watcher's changes."""

from dejafind import _native
from dejafind.query.inputs import KINDS, Batch
from dejafind.query.stamps import CTIME, STAMP_SIZE, field_of
from dejafind.query.statistics import Statistics
from dejafind.system.directory import inside
from dejafind.tree import freshness, scopes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import TypeAlias

    from dejafind.context import Context
    from dejafind.query.changes import ChangeSet
    from dejafind.tree.sources import FileSource
    from dejafind.tree.walk import WalkSpec

    LookUp: TypeAlias = Callable[[bytes], bytes]  # gives a 32-bit number for each stamp

# These say where the global ignore files are.
_VARIABLES = (b"HOME", b"XDG_CONFIG_HOME", b"GIT_CONFIG_GLOBAL", b"GIT_CONFIG_SYSTEM")
# The events that every search with these rules would count again.
_SKIPPED = (scopes.BY_GLOB, scopes.BY_TYPE, scopes.BY_IGNORE_FILE, scopes.BY_GIT, scopes.HIDDEN)


class TreeState:
    """The sum of the change sets of one watched tree. The fields mean what those of a ChangeSet do."""

    def __init__(self, root: bytes) -> None:
        self.root = root
        self.names_version = 0
        self.needs_stat: set[bytes] = set()
        self.unwatched_paths: tuple[bytes, ...] = ()

    def apply(self, change_set: "ChangeSet") -> None:
        """Add the next change set."""
        self.names_version = change_set.names_version
        self.needs_stat.difference_update(change_set.changed or ())
        self.needs_stat.update(change_set.needs_stat)
        self.unwatched_paths = tuple(change_set.unwatched_paths)


def can_be_kept(spec: "WalkSpec", tree: TreeState) -> bool:
    """Whether the root is watched, and names and ignore files alone decide which regular files it gives."""
    rules, where = spec.rules, spec.where
    return (
        set(where.types) == {"f"}
        and (rules.max_filesize, where.changed_after, where.changed_before) == (None, None, None)
        and not (where.sizes or where.user[0] or where.group[0])
        and not (rules.follow or rules.ignore_containing)
        and not inside(tree.root, spec.real).startswith(tree.unwatched_paths)
    )


def key_of(spec: "WalkSpec", ctx: "Context") -> object:
    """All that decides the paths of a walk, other than the files. Walks with one key are interchangeable."""
    try:
        here = ctx.cwd.path()
    except OSError:  # it was removed, which need not matter to a search of an absolute path
        here = b""
    # The records are spread out, since hashing and comparing them would run Python at each use of the key.
    fields = *spec.rules.as_dict().values(), *spec.where.as_dict().values()
    return spec.real, spec.shown, here, *fields, *map(ctx.env.get, _VARIABLES)


class KeptWalk:
    """The result of one walk in a watched tree."""

    count: int
    _table: _native.Paths  # finds a path by its place, and the reverse
    _stale: bytearray  # a 1 for each stamp that the next search must take again

    def __init__(
        self,
        spec: "WalkSpec",
        source: "FileSource",
        ctx: "Context",
        root: int,
        tree: TreeState,
        earlier: "KeptWalk | None",
    ) -> None:
        """Walk the names, and copy from an `earlier` walk the stamps it has. `root` is the open root."""
        self.tree = tree
        self.real = spec.real
        self._shown = spec.shown
        self._prefix = inside(tree.root, spec.real)  # the path from the tree's root to the walk's
        # None if the names must not be reused. Ignore files that the user names are not tracked.
        self._names_version = None if spec.rules.ignore_files else tree.names_version
        self._ignore_files = _IgnoreFiles(self._prefix, tree)
        self._numbers: tuple[LookUp, bytes] | None = None

        # The walk stats on all cores, which is quicker than copying if most stamps are stale.
        earlier = earlier if earlier and 2 * earlier._stale.count(1) < earlier.count else None
        settled = freshness.settled_before()
        spec = spec.replace(with_stamps=earlier is None, ignore_inputs=self._ignore_files.inputs)
        batches = self._walk(spec, source, ctx)
        self._ignore_files.switch_to_stamps(root, settled)
        self._paths = b"".join([batch.paths for batch in batches])
        self.count = sum([batch.count for batch in batches])
        self._table = (
            earlier._table if earlier and earlier._paths == self._paths else _native.Paths(self._paths)
        )
        self._kinds = bytes([KINDS["f"]]) * self.count

        self._needs_stat = bytearray(self.count)  # a 1 for each stamp that every search must take again
        self._stale = bytearray(self.count)
        self.mark_stale([], tree.needs_stat)
        if earlier:
            self._copy_stamps(earlier)
        else:
            self._stamps = b"".join([batch.stamps for batch in batches])
            self._stale = bytearray(self.count)

    def _walk(self, spec: "WalkSpec", source: "FileSource", ctx: "Context") -> list[Batch]:
        """Walk, counting the events apart from the search's: `refresh` adds the skips to each search."""

        def on_error(error: Exception) -> None:
            self._names_version = None  # the next search must walk again, to report the error too
            ctx.on_error(error)

        stats = Statistics(counts_walk=ctx.stats.walk is not None)
        self._events = stats.walk
        batches = list(source.files(spec, ctx.replace(on_error=on_error, stats=stats)))
        if self._events and ctx.stats.walk:
            ctx.stats.walk.add_all(self._events, self._events.counts.keys() - _SKIPPED)
            ctx.stats.walk.statted += self._events.statted
        return batches

    def _copy_stamps(self, earlier: "KeptWalk") -> None:
        """Take each file's stamp, staleness and number from a walk of this directory or of one above it."""
        earlier_spelling, paths = earlier._shown + inside(earlier.real, self.real), self._paths
        if earlier_spelling != self._shown:
            paths = (b"\0" + paths).replace(b"\0" + self._shown, b"\0" + earlier_spelling)[1:]
        places = earlier._table.number(paths)
        self._stamps = _native.gather(earlier._stamps, places, STAMP_SIZE)
        self._stale = bytearray(_native.gather(bytes(earlier._stale) + b"\1", places, 1))
        if earlier._numbers:
            self._numbers = earlier._numbers[0], _native.gather(earlier._numbers[1], places, 4)

    def mark_stale(self, changed: "Collection[bytes]", needs_stat: "Collection[bytes]") -> None:
        """Have the next search stat these files of a ChangeSet, and those under the unwatched paths."""
        prefix, cut = self._prefix, len(self._prefix)
        for paths, stays_stale in ((changed, b"\0"), (needs_stat, b"\1")):
            if ours := [path[cut:] for path in paths if path.startswith(prefix)] if prefix else paths:
                places = self._table.number(self._shown + (b"\0" + self._shown).join(ours) + b"\0")
                _native.scatter(self._stale, places, b"\1" * len(ours), 1)
                _native.scatter(self._needs_stat, places, stays_stale * len(ours), 1)
        for unwatched in self.tree.unwatched_paths:
            if unwatched.startswith(prefix) or prefix.startswith(unwatched):
                self._mark_stale_under(self._shown + unwatched[cut:])

    def _mark_stale_under(self, prefix: bytes) -> None:
        paths = b"\0" + self._paths
        first, last = paths.find(b"\0" + prefix), paths.rfind(b"\0" + prefix, 0, -1)
        if 0 <= first <= last:
            start, count = paths.count(0, 0, first), paths.count(0, first, last + 1)
            self._stale[start : start + count] = b"\1" * count

    def is_reusable(self, root: int, ctx: "Context") -> bool:
        """Whether walking again would give the same names and events, and be no quicker than `refresh`."""
        return (
            self._names_version == self.tree.names_version
            and not any(path.startswith(self._prefix) for path in self.tree.unwatched_paths)
            and not (ctx.stats.walk and self._events is None)
            and 2 * self._stale.count(1) <= max(self.count, 1000)
            and self._ignore_files.are_unchanged(root)
        )

    def refresh(self, ctx: "Context") -> None:
        """Stat the stale files, and add this walk to the statistics of the search."""
        places = _native.positions(bytes(self._stale))
        if places:
            stamps = _native.stamp_each(ctx.cwd.descriptor, self._table.pick(places))
            self._stamps = _patched(self._stamps, places, stamps, STAMP_SIZE)
            if self._numbers:
                look_up, numbers = self._numbers
                self._numbers = look_up, _patched(numbers, places, look_up(stamps), 4)
        self._stale[:] = self._needs_stat
        if self._events and ctx.stats.walk:
            ctx.stats.walk.add_all(self._events, _SKIPPED)
            ctx.stats.walk.statted += len(places) // 4
        ctx.stats.notes.append(f"watcher: {self.count} files, of which {len(places) // 4} were in doubt")

    def batch(self) -> Batch:
        """All the files, with their stamps as of the last `refresh`."""
        return _KeptBatch(self)

    def forget_numbers(self, look_up: "LookUp") -> None:
        """Drop the numbers that came from `look_up`, which would keep its index and pool open."""
        if self._numbers and self._numbers[0] == look_up:
            self._numbers = None


class _KeptBatch(Batch):
    """Numbers and picks its files from the tables of a kept walk, without a pass over all of them."""

    __slots__ = ("_walk",)

    def __init__(self, walk: KeptWalk) -> None:
        super().__init__(walk._paths, walk.count, walk._kinds, walk._stamps)
        self._walk = walk

    def _pick(self, mask: bytes, places: bytes) -> bytes:
        return self._walk._table.pick(places)

    def numbered(self, look_up: "LookUp") -> bytes:
        walk = self._walk
        if self.stamps is not walk._stamps:  # the walk has been refreshed since, for a repeated operand
            return look_up(self.stamps)
        if walk._numbers is None or walk._numbers[0] != look_up:
            walk._numbers = look_up, look_up(self.stamps)
        return walk._numbers[1]


def _patched(table: bytes, places: bytes, items: bytes, width: int) -> bytes:
    if _native.gather(table, places, width) == items:
        return table
    copy = bytearray(table)
    _native.scatter(copy, places, items, width)
    return bytes(copy)


class _IgnoreFiles:
    """Tells whether each ignore file that a walk read or looked for, in the tree or not, is unchanged."""

    def __init__(self, prefix: bytes, tree: TreeState) -> None:
        self.inputs = scopes.IgnoreInputs()  # the files that are checked by reading them
        self._prefix = prefix
        self._tree = tree
        self._stamped = self._stamps = b""  # the paths that are checked by stamp, and their stamps

    def are_unchanged(self, root: int) -> bool:
        settled = freshness.settled_before()
        if _native.stamp_each(root, self._stamped) != self._stamps or not self.inputs.are_unchanged(root):
            return False
        self.switch_to_stamps(root, settled)
        return True

    def switch_to_stamps(self, root: int, settled: int) -> None:
        """From now on, check by stamp each file in the tree that was old and had no writer when it was read.

        Such a file cannot change and keep its stamp. Reading it in every search would be slower, and each
        open would make the watcher examine it again.
        """
        tree, texts = self._tree, self.inputs.texts
        for path in [path for path in texts if path in self.inputs.in_walk and texts[path]]:
            in_tree = self._prefix + path
            if in_tree in tree.needs_stat or in_tree.startswith(tree.unwatched_paths):
                continue
            stamp = _native.stamp_each(root, path + b"\0")
            try:
                is_no_link = stamp == _native.stamp_at(root, path)
            except OSError:
                continue
            if is_no_link and field_of(stamp, CTIME) < settled:
                self._stamped, self._stamps = self._stamped + path + b"\0", self._stamps + stamp
                del texts[path]
