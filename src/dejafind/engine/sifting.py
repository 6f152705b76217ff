"""Puts the content index between a walk and a scan."""

from dejafind.contents.sieve import Sieve
from dejafind.engine.background import Starter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.engine.session import Session, Wanted
    from dejafind.query import Entries
    from dejafind.store.store import Store
    from dejafind.tree.walk import Walk


def sifted(session: "Session", store: "Store", walk: "Walk", wanted: "Wanted") -> "Iterator[Entries]":
    """The walk's files, less those that are known to have no match."""
    if store not in session.sieves:
        session.sieves[store] = Sieve(
            session.contents_of(store), wanted.patterns, wanted.skips_binary, wanted.exact_totals
        )
    sieve = session.sieves[store]
    starter = Starter(session, store, walk)
    if not sieve.pays and (sieve.contents.files or not starter.is_ready()):
        why = "it would rule out too little" if sieve.contents.files else "there is none"
        session.notes.append(f"index: not used, because {why}")
        yield from session.walk(walk)
        return
    before = sieve.unknown_cost
    for batch, numbers, table in session.numbered(walk, sieve.contents):
        kept = sieve.sift(batch, numbers, table)
        if not wanted.lines_suffice:
            kept.excerpts = None
        starter.consider(sieve.unknown_cost - before, damaged=sieve.contents.index.met_damage())
        if kept.count:
            yield kept
