"""Puts the content index between a walk and a scan."""

from dejafind.contents.background import Starter
from dejafind.contents.index_filter import Sieve, cost_of
from dejafind.contents.segments import indexed_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.engine.session import Session, Wanted
    from dejafind.query import Entries
    from dejafind.store.store import Store
    from dejafind.tree.walk import Walk


# Opening the index takes about as long as reading this much for each file in it.
_OPENING_COST_PER_FILE = 512


def sifted(session: "Session", store: "Store", walk: "Walk", wanted: "Wanted") -> "Iterator[Entries]":
    """The walk's files, less those that are known to have no match."""
    begun = None
    is_part = walk.real != store.tree and not (session.resident or store in session.sieves)
    if is_part and (worth := indexed_files(store) * _OPENING_COST_PER_FILE):
        walk.with_stamps = True
        begun, is_worth = _peek(session.walk(walk), worth)
        if not is_worth:
            session.notes.append("index: not used, because reading so few files is quicker")
            yield from begun
            return
    if store not in session.sieves:
        session.sieves[store] = Sieve(
            session.contents_of(store), wanted.patterns, wanted.skips_binary, wanted.exact_totals
        )
    sieve = session.sieves[store]
    starter = Starter(session, store, walk)
    if not sieve.pays and (sieve.contents.files or not starter.is_ready()):
        why = "it would rule out too little" if sieve.contents.files else "there is none"
        session.notes.append(f"index: not used, because {why}")
        yield from begun or session.walk(walk)
        return
    before = sieve.unknown_cost
    for batch, numbers, table in session.numbered(walk, sieve.contents, begun):
        kept = sieve.sift(batch, numbers, table)
        if not wanted.lines_suffice:
            kept.excerpts = None
        starter.consider(sieve.unknown_cost - before, damaged=sieve.contents.index.met_damage())
        if kept.count:
            yield kept


def _peek(batches: "Iterator[Entries]", cost: int) -> "tuple[Iterator[Entries], bool]":
    """The same batches, and whether reading their files would cost that much."""
    seen = []
    for batch in batches:
        seen.append(batch)
        if (cost := cost - cost_of(batch.stamps)) <= 0:
            break
    return (batch for part in (seen, batches) for batch in part), cost <= 0
