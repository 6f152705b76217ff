"""dejafind.find."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Literal

from dejafind.api.arguments import Path, check_choice, check_whole_numbers, several
from dejafind.engine.find import matchers_for
from dejafind.engine.session import Session
from dejafind.query import TYPE_NAMES, CacheOptions, Selection, WalkRules
from dejafind.tree.walk import Walk

if TYPE_CHECKING:
    from distributed import Client


def find(
    pattern: str = "",
    paths: Path | Iterable[Path] | None = None,
    *,
    syntax: Literal["regex", "glob", "fixed"] = "regex",
    case: Literal["smart", "sensitive", "insensitive"] = "smart",
    full_path: bool = False,
    types: str | Iterable[str] = (),
    extensions: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    hidden: bool = False,
    ignore: bool = True,
    follow: bool = False,
    min_depth: int = 0,
    max_depth: int | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
    changed_after: float | None = None,
    changed_before: float | None = None,
    cache: bool = True,
    cache_dir: Path | None = None,
    threads: int = 0,
    client: "Client | None" = None,
    on_error: Callable[[Exception], None] | None = None,
) -> Iterator[str]:
    """The paths whose names match, in path order, as `deja find` gives them. See docs/python.md.

    A bad pattern, or a path that is no directory, raises at once. The walk goes only as far as it is read.
    """
    check_choice("syntax", syntax, ("regex", "glob", "fixed"))
    check_choice("case", case, ("smart", "sensitive", "insensitive"))
    check_whole_numbers(min_depth=min_depth, max_depth=max_depth, threads=threads)
    check_whole_numbers(min_size=min_size, max_size=max_size)
    roots = [b""] if paths is None else [os.fsencode(path) for path in _several_paths(paths)]
    for root in roots:
        os.close(os.open(root or b".", os.O_PATH | os.O_DIRECTORY))

    selection = Selection()
    selection.patterns, selection.syntax, selection.case = [pattern], syntax, case
    selection.full_path, selection.min_depth = full_path, min_depth
    selection.extensions = several(extensions)
    selection.types = [TYPE_NAMES.get(kind, kind) for kind in several(types)]
    for kind in selection.types:
        check_choice("types", kind, (*TYPE_NAMES, *TYPE_NAMES.values()))
    if (min_size, max_size) != (None, None):
        selection.sizes = [(min_size or 0, 1 << 63 if max_size is None else max_size)]
    selection.changed_after = None if changed_after is None else round(changed_after * 1e9)
    selection.changed_before = None if changed_before is None else round(changed_before * 1e9)

    filters = WalkRules()
    filters.hidden, filters.follow, filters.max_depth = hidden, follow, max_depth
    filters.ignore_dot = filters.ignore_vcs = ignore
    filters.globs = [(b"!" + os.fsencode(glob), False) for glob in several(exclude)]
    filters.glob_base = roots[0] if roots else None

    options = CacheOptions()
    options.use_cache = cache
    options.cache_dir = None if cache_dir is None else os.fsencode(cache_dir)
    on_error = on_error or (lambda _: None)
    if client is None:
        session = Session(options, on_error, threads)
    else:
        from dejafind.cluster.find import ClusterSession

        session = ClusterSession(options, on_error, threads, client)
    matchers = matchers_for(selection)
    return _paths(session, [Walk(root, filters, selection, matchers, session.on_error) for root in roots])


def _paths(session: Session, walks: list[Walk]) -> Iterator[str]:
    with session:
        for walk in walks:
            for batch in session.walk(walk):
                yield from os.fsdecode(batch.paths[:-1]).split("\0")


def _several_paths(given: Path | Iterable[Path]) -> list[Path]:
    return [given] if isinstance(given, str | bytes | os.PathLike) else list(given)
