"""Puts the content index between a walk and a scan."""

from dejafind.contents.background import IndexerLauncher
from dejafind.contents.index_filter import IndexFilter, cost_of
from dejafind.contents.segments import indexed_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.engine.session import ContentQuery, Session
    from dejafind.query import Batch
    from dejafind.store.store import Store
    from dejafind.tree.walk import Walk


# Opening the index takes about as long as reading this much for each file in it.
_OPENING_COST_PER_FILE = 512


def sifted(session: "Session", store: "Store", walk: "Walk", wanted: "ContentQuery") -> "Iterator[Batch]":
    """The walk's files, less those that are known to have no match."""
    begun = None
    is_part = walk.real != store.tree and not (session.resident or store in session.index_filters)
    if is_part and (worth := indexed_files(store) * _OPENING_COST_PER_FILE):
        walk.with_stamps = True
        begun, is_worth = _peek(session.walk(walk), worth)
        if not is_worth:
            session.notes.append("index: not used, because reading so few files is quicker")
            yield from begun
            return
    if store not in session.index_filters:
        session.index_filters[store] = IndexFilter(
            session.contents_of(store), wanted.patterns, wanted.skips_binary, wanted.exact_totals
        )
    index_filter = session.index_filters[store]
    starter = IndexerLauncher(session, store, walk)
    if not index_filter.is_worth_using and (index_filter.contents.files or not starter.is_ready()):
        why = "it would rule out too little" if index_filter.contents.files else "there is none"
        session.notes.append(f"index: not used, because {why}")
        yield from begun or session.walk(walk)
        return
    before = index_filter.unknown_cost
    for batch, numbers, table in session.numbered(walk, index_filter.contents, begun):
        kept = index_filter.plan(batch, numbers, table)
        if not wanted.lines_suffice:
            kept.excerpts = None
        starter.consider(index_filter.unknown_cost - before, damaged=index_filter.contents.index.met_damage())
        if kept.count:
            yield kept


def _peek(batches: "Iterator[Batch]", cost: int) -> "tuple[Iterator[Batch], bool]":
    """The same batches, and whether reading their files would cost that much."""
    seen = []
    for batch in batches:
        seen.append(batch)
        if (cost := cost - cost_of(batch.stamps)) <= 0:
            break
    return (batch for part in (seen, batches) for batch in part), cost <= 0
