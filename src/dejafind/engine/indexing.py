"""The engine's entry for indexing a tree."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from dejafind.contents.indexing import Indexed, Indexer, Progress
from dejafind.context import Context
from dejafind.engine.named_files import trusted_stamps
from dejafind.engine.resources import Resources
from dejafind.engine.search import Search
from dejafind.query.inputs import Batch, batch_of
from dejafind.query.specs import REGULAR_FILES, CacheSpec, IndexQuery
from dejafind.store.cache_directory import CacheDirectory
from dejafind.tree.walk import WalkSpec

if TYPE_CHECKING:
    from dejafind.tree.sources import FileSource


class NamedFiles:
    """A FileSource that gives some operands, in place of any walk."""

    def __init__(self, operands: Iterable[object]) -> None:
        self._paths = [one for one in operands if isinstance(one, bytes)]

    def files(self, spec: WalkSpec, ctx: Context) -> Iterator[Batch]:
        """One batch. Each path starts as the walk's would, and leads from there to its file."""

        @cache
        def way_to(directory: bytes) -> bytes:
            way = os.path.relpath(ctx.cwd.resolve(directory), spec.real)
            return spec.shown + (b"" if way == b"." else way + b"/")

        paths = [way_to(directory) + name for directory, name in map(os.path.split, self._paths)]
        batch = batch_of([*dict.fromkeys(paths)], walked=True)
        batch.stamps = trusted_stamps(batch, ctx.cwd, CacheDirectory(CacheSpec(), ctx).settings.extra_trusted)
        yield batch


def index(
    query: IndexQuery,
    ctx: Context,
    progress: Progress,
    *,
    source: "FileSource | None" = None,
    archives: bool = False,
    on_wait: Callable[[str], None] = lambda _: None,
) -> Indexed | None:
    """Build or refresh the index of the files that a walk gives, or that `source` does.

    The text of archives is indexed with `archives`, or if the pool has that of any already.

    While another indexer is at work, one in the background returns None. Any other waits, and after a moment
    gives `on_wait` a line that says for whom.
    """
    with Search(query, ctx, Resources()) as search:
        walks = search.walks
        assert walks and walks.pools
        spec = walks.spec(query.operands[0], REGULAR_FILES, with_stamps=True, keeps_atimes=True)
        indexer = Indexer(
            source or walks.source, spec, ctx, on_wait, in_background=query.in_background, archives=archives
        )
        return indexer.run(walks.pools, progress, after_walk=walks.save)
