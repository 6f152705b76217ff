"""Searches in this process that also tell what the pool did for them."""

import os

from dejafind.engine.find import matchers_for
from dejafind.engine.session import Session
from dejafind.query import CacheOptions, Selection, WalkRules
from dejafind.store.cache_directory import CacheDirectory
from dejafind.store.store import Store
from dejafind.tree import walk


def with_fields(thing, **fields):
    for name, value in fields.items():
        assert hasattr(thing, name), name
        setattr(thing, name, value)
    return thing


class Found:
    """One search by name. Each field is set on the Filters or the Selection, whichever has it."""

    def __init__(self, root, *, cache=True, **fields):
        filters, selection = WalkRules(), Selection()
        for name, value in fields.items():
            with_fields(filters if hasattr(filters, name) else selection, **{name: value})
        self.errors, self.paths = [], []
        with Session(
            with_fields(CacheOptions(), use_cache=cache, explain=True), self.errors.append
        ) as session:
            one = walk.Walk(
                os.fsencode(root), filters, selection, matchers_for(selection), self.errors.append
            )
            for batch in session.walk(one):
                self.paths += [os.fsdecode(path[len(one.shown) :]) for path in batch.paths.split(b"\0")[:-1]]
        self.session = session
        self.counts = session.tally.counts
        self.reused = self.counts.get(walk.REUSED, 0)
        self.written = sum(store.written for store in session.stores.values())


def checked(root, **fields):
    """A search with the pool, held to the same search without."""
    pooled, live = Found(root, **fields), Found(root, cache=False, **fields)
    assert pooled.paths == live.paths
    assert list(map(str, pooled.errors)) == list(map(str, live.errors))
    return pooled


def store_of(root):
    return Store(CacheDirectory(), os.fsencode(os.path.realpath(root)))
