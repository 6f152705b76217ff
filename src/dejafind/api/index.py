"""`dejafind.index`."""

from collections.abc import Callable

from dejafind.api.arguments import Path, cache_spec, calling_context, check_callables, path_of, whole_number
from dejafind.contents.indexing import Indexed
from dejafind.dialects.walk_rules import RG_RULES, without_ignore_files
from dejafind.engine.indexing import index as run_indexer
from dejafind.query.specs import IndexQuery

__all__ = ["Indexed", "index"]


def index(
    path: Path = ".",
    *,
    hidden: bool = False,
    ignore: bool = True,
    follow: bool = False,
    cache_dir: Path | None = None,
    threads: int = 0,
    on_progress: Callable[[int, int], None] | None = None,
    on_error: Callable[[Exception], None] | None = None,
) -> Indexed:
    """Index the files that `grep` would read under a directory, in this process. See docs/python.md.

    `on_progress` gets the work done and the total. If it raises, what is done so far is kept.
    """
    if on_progress:
        check_callables(on_progress=on_progress)
    rules = (RG_RULES if ignore else without_ignore_files(RG_RULES)).replace(hidden=hidden, follow=follow)
    query = IndexQuery(
        operands=(path_of("path", path),),
        rules=rules,
        cache=cache_spec(True, cache_dir),
        threads=whole_number("threads", threads),
    )
    ctx = calling_context(on_error)
    done = run_indexer(query, ctx, on_progress or (lambda done, total: None))
    assert done
    return done
