"""`dejafind.find`."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Literal

from dejafind.api.arguments import (
    Path,
    cache_spec,
    calling_context,
    check_choice,
    check_whole_numbers,
    resources_for,
    several,
)
from dejafind.dialects.walk_rules import FD_RULES, without_ignore_files
from dejafind.engine.find import FindSearch
from dejafind.query.specs import TYPE_NAMES, FindQuery, Selection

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
    ctx = calling_context(on_error)
    if isinstance(paths, str | bytes | os.PathLike):
        paths = [paths]
    roots = (b"",) if paths is None else tuple(map(os.fsencode, paths))
    for root in roots:
        os.close(ctx.cwd.open(root or b".", os.O_PATH | os.O_DIRECTORY))
    kinds = tuple(TYPE_NAMES.get(kind, kind) for kind in several(types))
    for kind in kinds:
        check_choice("types", kind, (*TYPE_NAMES, *TYPE_NAMES.values()))

    sizes = (min_size or 0, 1 << 63 if max_size is None else max_size)
    where = Selection(
        patterns=(pattern,),
        syntax=syntax,
        case=case,
        full_path=full_path,
        extensions=several(extensions),
        types=kinds,
        min_depth=min_depth,
        sizes=() if (min_size, max_size) == (None, None) else (sizes,),
        changed_after=None if changed_after is None else round(changed_after * 1e9),
        changed_before=None if changed_before is None else round(changed_before * 1e9),
    )
    rules = (FD_RULES if ignore else without_ignore_files(FD_RULES)).replace(
        hidden=hidden,
        follow=follow,
        max_depth=max_depth,
        globs=tuple((b"!" + os.fsencode(glob), False) for glob in several(exclude)),
        glob_base=roots[0] if roots else None,
    )
    query = FindQuery(
        operands=roots, rules=rules, where=where, cache=cache_spec(cache, cache_dir), threads=threads
    )
    return _paths(FindSearch(query, ctx, resources_for(client)))


def _paths(search: FindSearch) -> Iterator[str]:
    with search:
        for batch in search:
            yield from os.fsdecode(batch.paths[:-1]).split("\0")
