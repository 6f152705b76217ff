"""`dejafind.find`."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from dejafind.api.arguments import (
    Path,
    cache_spec,
    calling_context,
    check_choice,
    compiled_pattern_error,
    limit_of,
    paths_of,
    resources_for,
    strings_of,
    whole_number,
    wrong_type,
)
from dejafind.dialects.walk_rules import FD_RULES, without_ignore_files
from dejafind.engine.find import FindSearch
from dejafind.errors import PatternError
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
    changed_after: datetime | float | None = None,
    changed_before: datetime | float | None = None,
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
    min_size, max_size = limit_of("min_size", min_size), limit_of("max_size", max_size)
    if isinstance(pattern, re.Pattern):
        raise compiled_pattern_error(pattern)
    if not isinstance(pattern, str | None):
        raise wrong_type("pattern", "a str", pattern)
    ctx = calling_context(on_error)
    if pattern and "/" in pattern and not full_path and ctx.cwd.is_directory(pattern):
        raise PatternError(
            f"no name holds the slash of {pattern!r}: give it as paths=, or set full_path=True"
        )
    roots = (b"",) if paths is None else paths_of("paths", paths)
    for root in roots:
        os.close(ctx.cwd.open(root or b".", os.O_PATH | os.O_DIRECTORY))
    kinds = tuple(TYPE_NAMES.get(kind, kind) for kind in strings_of("types", types))
    for kind in kinds:
        check_choice("types", kind, (*TYPE_NAMES, *TYPE_NAMES.values()))

    sizes = (min_size or 0, 1 << 63 if max_size is None else max_size)
    where = Selection(
        patterns=(pattern,),
        syntax=syntax,
        case=case,
        full_path=full_path,
        extensions=strings_of("extensions", extensions),
        types=kinds,
        min_depth=whole_number("min_depth", min_depth),
        sizes=() if (min_size, max_size) == (None, None) else (sizes,),
        changed_after=_nanoseconds("changed_after", changed_after),
        changed_before=_nanoseconds("changed_before", changed_before),
    )
    rules = (FD_RULES if ignore else without_ignore_files(FD_RULES)).replace(
        hidden=hidden,
        follow=follow,
        max_depth=limit_of("max_depth", max_depth),
        globs=tuple((b"!" + glob, False) for glob in paths_of("exclude", exclude)),
        glob_base=roots[0] if roots else None,
    )
    query = FindQuery(
        operands=roots,
        rules=rules,
        where=where,
        cache=cache_spec(cache, cache_dir),
        threads=whole_number("threads", threads),
    )
    return _paths(FindSearch(query, ctx, resources_for(client)))


def _nanoseconds(name: str, time: datetime | float | None) -> int | None:
    """Since 1970. A datetime without a zone is in local time."""
    if isinstance(time, datetime):
        if not datetime.min.year < time.year < datetime.max.year:  # its local time may be out of range
            time = time.replace(tzinfo=time.tzinfo or UTC)
        return round(time.timestamp() * 1e6) * 1000
    try:
        if time is None or math.isfinite(time):
            return None if time is None else round(time * 1e9)
    except TypeError:
        raise wrong_type(name, "a datetime or seconds since 1970", time) from None
    raise ValueError(f"{name} must be a finite number of seconds, not {time!r}")


def _paths(search: FindSearch) -> Iterator[str]:
    with search:
        for batch in search:
            yield from os.fsdecode(batch.paths[:-1]).split("\0")
