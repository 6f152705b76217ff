"""Walks one root: writes the plan that native/tree runs, and turns what comes back into batches.

Without a pool the walk is the same, with no listings to reuse.
"""

import os

from dejafind import _native
from dejafind.errors import LoopError, PatternError, is_shortage
from dejafind.query.inputs import KINDS, Batch
from dejafind.query.record import Record
from dejafind.tree import freshness
from dejafind.tree.scopes import Scopes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator, Sequence

    from dejafind.context import Context
    from dejafind.query.specs import Selection, WalkRules
    from dejafind.system.directory import Directory

# The events that `ctx.stats.walk` counts, beside those of scopes.py. native/tree/visit.h describes them.
REUSED = _native.WALK_REUSED
READ_NEW = _native.WALK_READ_NEW
READ_CHANGED = _native.WALK_READ_CHANGED
READ_RECENT = _native.WALK_READ_RECENT
READ_UNTRUSTED = _native.WALK_READ_UNTRUSTED
READ_DAMAGED = _native.WALK_READ_DAMAGED
VETOED = _native.WALK_VETOED
OTHER_FILE_SYSTEM = _native.WALK_OTHER_FILE_SYSTEM

# In nanoseconds. The first results should show at once; later, long slices waste less on starting threads.
_FIRST_SLICE, _LONGEST_SLICE = 4_000_000, 32_000_000
_NO_LIMIT = (1 << 63) - 1
ANY_NUMBER = -_NO_LIMIT - 1, _NO_LIMIT


class WalkSpec(Record):
    """One directory to walk, and what to give of it."""

    root: bytes  # as given; b"" is the current directory, with its paths spelled without "./"
    real: bytes  # the root, resolved
    rules: "WalkRules"
    where: "Selection"
    matchers: tuple[_native.Matcher, ...] = ()  # `where`'s patterns and extensions, from `matchers_for`
    with_stamps: bool = False
    terminator: bytes = b"\0"  # ends each path
    mark_directories: bool = False  # with a final slash
    keeps_atimes: bool = False  # open directories and ignore files with O_NOATIME, where that is allowed
    threads: int = 0  # 0 is one for each core
    pool_root: bytes | None = None  # the resolved path whose pool remembers the walk, if not `real`
    for_reading: bool = False  # the files will be read, so a source that has their text should bring it
    # Gives the entries on which it reaches an action, in place of all of `where` but `min_depth`. One that
    # meets an error has LEFT_TO_CALLER in its kind, and nothing under it is given.
    program: "_native.Program | None" = None
    contents_first: bool = False  # with a program, a directory comes after what it holds
    tests_stamps: bool = False  # the program tests sizes or times that a stamp holds
    prints_stamps: bool = False  # its action does, so each entry comes with its own

    @property
    def shown(self) -> bytes:
        """What each path starts with: the root and a slash, or nothing."""
        return os.path.join(self.root, b"")


class ListingCache(Record):
    """The listings that a walk may reuse, and where it sends new ones. By default there are none."""

    pool: bytes | memoryview = b""
    tables: tuple[tuple[int, int], ...] = ()  # from `Store.tables`
    inside: bytes = b""  # the walk's root, relative to the pool's tree
    extra_trusted: "Collection[str]" = ()
    learn: "Callable[[bytes], None] | None" = None  # takes new listings, packed end to end
    must_learn: bool = False  # a shortage that would keep the walk from trusting stamps is an error


def walk(spec: WalkSpec, listings: ListingCache, ctx: "Context") -> "Iterator[Batch]":
    """The entries that `spec` selects, in path order. Nothing runs while the caller holds a batch."""
    rules = spec.rules
    if rules.max_depth == 0 or any(ctx.cwd.exists(spec.shown + name) for name in rules.ignore_containing):
        return
    try:
        root = ctx.cwd.open(spec.root or b".", os.O_PATH | os.O_DIRECTORY)
    except OSError as error:
        _pass_over(error, ctx)
        return
    try:
        # The walk's threads add to this list, so that `on_error` is called only on the caller's thread.
        warnings: list[Exception] = []
        kernel = _native.Walk(_plan(spec, root, listings, warnings.append, ctx))
        duration, ended = _FIRST_SLICE, False
        while not ended:
            ctx.cancellation.check()
            found = kernel.advance(duration)
            duration, ended = min(2 * duration, _LONGEST_SLICE), found.ended
            while warnings:
                ctx.on_error(warnings.pop(0))
            _report(found, spec, ctx)
            if found.listings and listings.learn:
                listings.learn(found.listings)
            if found.kinds:
                yield Batch(found.paths, len(found.kinds), found.kinds, found.stamps)
    finally:
        os.close(root)


def absolute(path: bytes, cwd: "Directory") -> bytes:
    """The path from `/`. As in fd, neither links nor `..` are resolved."""
    return path if path.startswith(b"/") else os.path.join(cwd.path(), path.removeprefix(b"./"))


def _plan(
    spec: WalkSpec, root: int, listings: ListingCache, warn: "Callable[[Exception], None]", ctx: "Context"
) -> "_native.WalkPlan":
    rules, where = spec.rules, spec.where
    sizes, times = size_bounds(spec), time_bounds(spec)
    open_flags = os.O_NOATIME if spec.keeps_atimes else 0
    scopes = Scopes(
        rules,
        ctx,
        root=root,
        shown=spec.shown,
        real=spec.real,
        open_flags=open_flags,
        warn=warn,
    )
    trust_keys: dict[tuple[int, bool], int] = {}

    def trust_key(device: int, path: bytes, whole_second: bool) -> int:
        key = device, whole_second
        if listings.learn and key not in trust_keys:
            trust_keys[key] = freshness.trust_key(
                root, path, device, listings.extra_trusted, whole_second, listings.must_learn
            )
        return trust_keys.get(key, 0)

    return {
        "root": root,
        "root_device": os.fstat(root).st_dev,
        "open_flags": open_flags,
        "threads": spec.threads,
        "count_processors": _count_processors,
        "max_depth": _NO_LIMIT if rules.max_depth is None else rules.max_depth,
        "follow": rules.follow,
        "one_file_system": rules.one_file_system,
        "prune": where.prune,
        "ignore_containing": rules.ignore_containing,
        "markers": scopes.markers,
        "scope": scopes.outermost(),
        "enter": scopes.enter,
        "min_depth": where.min_depth,
        "kinds": kinds_of(where.types),
        "lists_dangling": rules.lists_dangling,
        "follows_as_fts": rules.follows_as_fts,
        "matchers": spec.matchers,
        "full_path": where.full_path,
        "absolute": absolute(spec.shown, ctx.cwd) if where.full_path else b"",
        "by_size": bool(sizes),
        "sizes": sizes or ANY_NUMBER,
        "by_time": bool(times),
        "times": times or ANY_NUMBER,
        "user": where.user,
        "group": where.group,
        "executable": "x" in where.types,
        "empty": "e" in where.types,
        "program": spec.program,
        "contents_first": spec.contents_first,
        "shown": spec.shown,
        "terminator": spec.terminator,
        "mark_directories": spec.mark_directories,
        "with_stamps": spec.with_stamps or spec.prints_stamps,
        "with_all_events": ctx.stats.walk is not None,
        "pool": listings.pool,
        "tables": listings.tables,
        "pooled": listings.inside,
        "settled": freshness.settled_before(),
        "learns": listings.learn is not None,
        "trust_key": trust_key,
    }


def _count_processors() -> int:
    from dejafind.system import processors

    return processors.count()


def _report(found: "_native.WalkSlice", spec: WalkSpec, ctx: "Context") -> None:
    """Pass a slice's errors to the caller, and count its other events."""
    stats, shown = ctx.stats.walk, spec.shown
    for event in found.events:
        if event.code > 0 or event.code in (_native.WALK_LOOP, _native.WALK_GAVE_UP):
            _pass_over(_error(event, spec), ctx)
        elif stats:
            stats.add(event.code, shown + event.path or b"./")
    if stats:
        stats.statted += found.statted


def _pass_over(error: Exception, ctx: "Context") -> None:
    """Go on without a path, unless resources ran out: `on_error` may be silent, as find's is."""
    if is_shortage(error):
        raise error
    ctx.on_error(error)


def _error(event: "_native.WalkEvent", spec: WalkSpec) -> Exception:
    """The error for a path that is passed over. A pattern that gives up ends the search, so that raises."""

    def spell(parts: list[bytes]) -> str:
        return os.fsdecode((spec.shown or b"./") + b"/".join(parts) if parts else spec.root or b"./")

    parts = [part for part in event.path.split(b"/") if part]
    if event.code == _native.WALK_GAVE_UP:
        raise PatternError(f"{spell(parts)}: the pattern backtracks too much on this name")
    if event.code == _native.WALK_LOOP:
        import errno

        where = f"{spell(parts)} points to an ancestor {spell(parts[: event.depth])}"
        loop = LoopError(errno.ELOOP, f"File system loop found: {where}")
        loop.path = spell(parts)
        return loop
    return OSError(event.code, os.strerror(event.code), spell(parts))


def size_bounds(spec: WalkSpec) -> tuple[int, int] | None:
    """The least and the greatest size that the walk gives; None if it does not ask."""
    most = spec.rules.max_filesize
    if not (sizes := spec.where.sizes if most is None else (*spec.where.sizes, (0, most))):
        return None
    return _clamp(max([low for low, _ in sizes])), _clamp(min([high for _, high in sizes]))


def time_bounds(spec: WalkSpec) -> tuple[int, int] | None:
    """What an mtime must lie strictly between; None if the walk does not ask."""
    after, before = spec.where.changed_after, spec.where.changed_before
    if after is None and before is None:
        return None
    return ANY_NUMBER[0] if after is None else _clamp(after), _NO_LIMIT if before is None else _clamp(before)


def _clamp(number: int) -> int:
    return max(-_NO_LIMIT - 1, min(number, _NO_LIMIT))


def kinds_of(types: "Sequence[str]") -> int:
    """A bit for each d_type that entries of these types can have."""
    letters = {"f" if letter == "x" else letter for letter in types}
    if "e" in letters and not letters & {"f", "d"}:
        letters |= {"f", "d"}
    return sum(1 << KINDS[letter] for letter in letters - {"e"}) if letters else 0xFFFF
