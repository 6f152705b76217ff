"""The engine's entry for indexing a tree."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from dejafind.contents.indexing import Indexed, Indexer, Progress
from dejafind.context import Context
from dejafind.engine.resources import Resources
from dejafind.engine.search import Search
from dejafind.query.specs import REGULAR_FILES, IndexQuery

if TYPE_CHECKING:
    from dejafind.tree.sources import FileSource


def index(
    query: IndexQuery,
    ctx: Context,
    progress: Progress,
    *,
    source: "FileSource | None" = None,
    on_wait: Callable[[str], None] = lambda _: None,
) -> Indexed | None:
    """Build or refresh the index of the files that a walk gives, or that `source` does.

    While another indexer is at work, one in the background returns None. Any other waits, and after a moment
    gives `on_wait` a line that says for whom.
    """
    with Search(query, ctx, Resources()) as search:
        walks = search.walks
        assert walks and walks.pools
        spec = walks.spec(query.operands[0], REGULAR_FILES, with_stamps=True, keeps_atimes=True)
        indexer = Indexer(source or walks.source, spec, ctx, on_wait, in_background=query.in_background)
        return indexer.run(walks.pools, progress, after_walk=walks.save)
