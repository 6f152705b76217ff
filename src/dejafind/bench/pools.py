"""The pools that a benchmark's programs make in its scratch directory."""

from pathlib import Path

from dejafind.bench.runner import Bench
from dejafind.contents.queries import write_list
from dejafind.query.specs import CacheSpec
from dejafind.store.cache_directory import CacheDirectory
from dejafind.store.store import Store


def store_of(bench: Bench, tree: Path) -> Store:
    """The tree's pool, as it is now."""
    return Store(CacheDirectory(CacheSpec(directory=bytes(bench.pools)), bench.ctx), bytes(tree.resolve()))


def erase_queries(bench: Bench, tree: Path) -> None:
    """Remove the past queries from the tree's pool, so that every pattern is new. The index stays."""
    if (store := store_of(bench, tree)).manifest.queries:
        store.update(lambda transaction, manifest: write_list(transaction, manifest, {}), wait=True)
