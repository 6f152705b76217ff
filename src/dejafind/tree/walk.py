"""Walks one root: writes the plan that native/tree runs, and turns what comes back into batches.

Without a pool the walk is the same, over an empty catalog.
"""

import errno
import os

from dejafind import _native
from dejafind.errors import PatternError, is_shortage
from dejafind.query import Batch
from dejafind.system import processors
from dejafind.tree import freshness
from dejafind.tree.scopes import IgnoreInputs, Scopes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

    from dejafind.query import Selection, WalkRules

# The codes of events, as in native/tree/visit.h. One above zero is an errno.
REUSED, READ_NEW, READ_CHANGED, READ_RECENT, READ_UNTRUSTED, READ_DAMAGED = range(-1, -7, -1)
LOOP, GAVE_UP, VETOED, OTHER_FILE_SYSTEM = range(-7, -11, -1)

# fd's letters for the types that a directory entry tells, and their d_type.
KINDS = {"p": 1, "c": 2, "d": 4, "b": 6, "f": 8, "l": 10, "s": 12}

# The first results should show at once; later, long slices waste less on starting threads.
_FIRST_SLICE, _LONGEST_SLICE = 4_000_000, 32_000_000
_NO_LIMIT = (1 << 63) - 1


class ListingCache:
    """What a walk may reuse, and where it sends what it learns. This one recalls nothing."""

    pool: bytes | memoryview = b""
    tables: tuple[tuple[int, int], ...] = ()
    inside = b""  # the walk's root, from the pool's
    extra_trusted: "Collection[str]" = ()
    learn: "Callable[[bytes], None] | None" = None
    must_learn = False  # a shortage that would keep the walk from trusting stamps is an error


class WalkStats:
    """How many paths had each event, with the first few, for --explain."""

    def __init__(self) -> None:
        self.counts: dict[int, int] = {}
        self.examples: dict[int, list[bytes]] = {}
        self.statted = 0

    def add(self, code: int, path: bytes) -> None:
        self.counts[code] = self.counts.get(code, 0) + 1
        if self.counts[code] <= 3:
            self.examples.setdefault(code, []).append(path)

    def add_all(self, other: "WalkStats", codes: "Iterable[int]") -> None:
        for code in other.counts.keys() & codes:
            self.counts[code] = self.counts.get(code, 0) + other.counts[code]
            self.examples[code] = [*self.examples.get(code, ()), *other.examples[code]][:3]


class Walk:
    """A walk of the directory `root`; b"" is the current one, spelled without "./"."""

    terminator = b"\0"
    mark_directories = False
    with_stamps = False
    keeps_atimes = False  # open directories and ignore files with O_NOATIME, where that is allowed
    threads = 0
    tally: WalkStats | None = None
    ignore_inputs: IgnoreInputs | None = None

    def __init__(
        self,
        root: bytes,
        filters: "WalkRules",
        selection: "Selection",
        matchers: "Sequence[_native.Matcher]",
        on_error: "Callable[[Exception], None]",
    ) -> None:
        self.root = root
        self.filters = filters
        self.selection = selection
        self.matchers = matchers
        self.on_error = on_error
        self.shown = os.path.join(root, b"")
        self.real = os.path.realpath(root or b".")

    def batches(self, recall: ListingCache) -> "Iterator[Batch]":
        filters = self.filters
        if filters.max_depth == 0 or any(os.path.exists(self.shown + x) for x in filters.ignore_containing):
            return
        try:
            root = os.open(self.root or b".", os.O_PATH | os.O_DIRECTORY)
        except OSError as error:
            self._pass_over(error)
            return
        try:
            # Worker threads find these; the caller hears of them on its own thread.
            warnings: list[Exception] = []
            walk = self._start(root, recall, warnings.append)
            duration, statted, ended = _FIRST_SLICE, 0, False
            while not ended:
                before = statted
                paths, kinds, stamps, events, learned, statted, ended = walk.advance(
                    duration, self.terminator, self.mark_directories
                )
                duration = min(2 * duration, _LONGEST_SLICE)
                while warnings:
                    self.on_error(warnings.pop(0))
                self._report(events)
                if self.tally:
                    self.tally.statted += statted - before
                if learned and recall.learn:
                    recall.learn(learned)
                if kinds:
                    yield Batch(paths, len(kinds), kinds, stamps)
        finally:
            os.close(root)

    def _start(self, root: int, recall: ListingCache, warn: "Callable[[Exception], None]") -> _native.Walk:
        filters, selection = self.filters, self.selection
        open_flags = os.O_NOATIME if self.keeps_atimes else 0
        scopes = Scopes(
            filters,
            root,
            self.shown or b"./",
            os.path.join(self.real, b""),
            warn,
            self.ignore_inputs,
            open_flags,
        )
        sizes = [*selection.sizes, *([] if filters.max_filesize is None else [(0, filters.max_filesize)])]
        after, before = selection.changed_after, selection.changed_before
        trust_keys: dict[tuple[int, bool], int] = {}

        def trust_key(device: int, path: bytes, whole_second: bool) -> int:
            key = device, whole_second
            if recall.learn and key not in trust_keys:
                trust_keys[key] = freshness.trust_key(
                    root, path, device, recall.extra_trusted, whole_second, recall.must_learn
                )
            return trust_keys.get(key, 0)

        return _native.Walk(
            root=root,
            root_device=os.fstat(root).st_dev,
            shown=self.shown,
            absolute=absolute(self.shown) if selection.full_path else b"",
            pooled=recall.inside,
            depths=(selection.min_depth, _NO_LIMIT if filters.max_depth is None else filters.max_depth),
            kinds=_kinds_of(selection.types),
            follow=filters.follow,
            lists_dangling=filters.dialect == "fd",
            one_file_system=filters.one_file_system,
            prune=selection.prune,
            full_path=selection.full_path,
            with_stamps=self.with_stamps,
            with_notes=self.tally is not None,
            sizes=(
                bool(sizes),
                _clamp(max((low for low, _ in sizes), default=0)),
                _clamp(min((high for _, high in sizes), default=_NO_LIMIT)),
            ),
            times=(
                (after, before) != (None, None),
                _clamp(-_NO_LIMIT - 1 if after is None else after),
                _clamp(_NO_LIMIT if before is None else before),
            ),
            user=selection.user,
            group=selection.group,
            executable="x" in selection.types,
            empty="e" in selection.types,
            matchers=tuple(self.matchers),
            markers=scopes.markers,
            vetoes=tuple(filters.ignore_containing),
            pool=recall.pool,
            tables=recall.tables,
            settled=freshness.settled_before(),
            scope=scopes.outermost(),
            enter=scopes.enter,
            trust_key=trust_key,
            threads=self.threads or processors.count(),
            open_flags=open_flags,
        )

    def _report(self, events: bytes) -> None:
        at = 0
        while at < len(events):
            length, code, detail = memoryview(events)[at : at + 12].cast("i")
            at += 12 + length
            inside = events[at - length : at]
            if code > 0 or code in (LOOP, GAVE_UP):
                self._pass_over(self._error(code, inside, detail))
            elif self.tally:
                self.tally.add(code, self.shown + inside or b"./")

    def _pass_over(self, error: Exception) -> None:
        """Go on without a path, unless resources ran out: `on_error` may be silent, as find's is."""
        if is_shortage(error):
            raise error
        self.on_error(error)

    def _error(self, code: int, inside: bytes, depth: int) -> Exception:
        def spell(parts: list[bytes]) -> str:
            return os.fsdecode((self.shown or b"./") + b"/".join(parts) if parts else self.root or b"./")

        parts = [part for part in inside.split(b"/") if part]
        if code == GAVE_UP:
            raise PatternError(f"{spell(parts)}: the pattern backtracks too much on this name")
        if code == LOOP:
            where = f"{spell(parts)} points to an ancestor {spell(parts[:depth])}"
            return OSError(errno.ELOOP, f"File system loop found: {where}")
        return OSError(code, os.strerror(code), spell(parts))


def absolute(path: bytes) -> bytes:
    """As fd makes a path absolute: neither links nor `..` are resolved."""
    return path if path.startswith(b"/") else os.path.join(os.getcwdb(), path.removeprefix(b"./"))


def _clamp(number: int) -> int:
    return max(-_NO_LIMIT - 1, min(number, _NO_LIMIT))


def _kinds_of(types: "Sequence[str]") -> int:
    letters = {"f" if letter == "x" else letter for letter in types}
    if "e" in letters and not letters & {"f", "d"}:
        letters |= {"f", "d"}
    return sum(1 << KINDS[letter] for letter in letters - {"e"}) if letters else 0xFFFF
