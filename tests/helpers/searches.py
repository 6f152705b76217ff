"""Searches by name in this process that also tell what the pool did for them."""

import os

from dejafind.context import process_context
from dejafind.dialects.walk_rules import FD_RULES
from dejafind.engine.find import FindSearch
from dejafind.engine.resources import Resources
from dejafind.query.specs import CacheSpec, FindQuery, Selection, WalkRules
from dejafind.query.statistics import Statistics
from dejafind.store.cache_directory import CacheDirectory
from dejafind.store.store import Store
from dejafind.tree import walk


class Found:
    """One search by name. Each field is one of WalkRules or of Selection."""

    def __init__(self, root, *, cache=True, **fields):
        fields = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
        rules = FD_RULES.replace(**{name: fields.pop(name) for name in WalkRules._fields if name in fields})
        root = os.fsencode(root)
        query = FindQuery(
            operands=(root,), rules=rules, where=Selection(**fields), cache=CacheSpec(enabled=cache)
        )
        self.errors, self.stats = [], Statistics(counts_walk=True)
        ctx = process_context().replace(on_error=self.errors.append, stats=self.stats)
        shown = len(os.path.join(root, b""))
        with FindSearch(query, ctx, Resources()) as search:
            self.paths = [os.fsdecode(path[shown:]) for batch in search for path in batch.split()]
        self.counts, self.statted = self.stats.walk.counts, self.stats.walk.statted
        self.reused = self.counts.get(walk.REUSED, 0)
        self.written = sum(pool.written for pool in self.stats.pools)


def checked(root, **fields):
    """A search with the pool, held to the same search without."""
    pooled, live = Found(root, **fields), Found(root, cache=False, **fields)
    assert pooled.paths == live.paths
    assert list(map(str, pooled.errors)) == list(map(str, live.errors))
    return pooled


def cache_directory():
    """The one that the environment names."""
    return CacheDirectory(CacheSpec(), process_context())


def store_of(root):
    return Store(cache_directory(), os.fsencode(os.path.realpath(root)))
