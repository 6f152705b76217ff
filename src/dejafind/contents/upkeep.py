"""Saves what a search learned, and compacts a pool once half of it is garbage."""

import os

from dejafind.store.store import Store
from dejafind.tree import catalog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.contents.index_filter import IndexFilter
    from dejafind.pool import Transaction
    from dejafind.store.manifest import Manifest

_NEGLIGIBLE = 64 << 10


def save_listings(store: Store, runs: list[bytes]) -> None:
    if store.update(lambda transaction, manifest: catalog.add(transaction, manifest, runs, store.allows)):
        compact_if_due(store)


def save_query(index_filter: "IndexFilter") -> None:
    if index_filter.store.update(index_filter.take_learned()):
        compact_if_due(index_filter.store)


def compact_if_due(store: Store, *, wait: bool = False, room: int | None = None) -> None:
    """`room` is about how many bytes are soon to be added, if garbage must not keep them out."""
    if store.pool and (garbage := store.manifest.garbage):
        is_tight = room is not None and store.pool.size + room + _NEGLIGIBLE > store.home.cap
        if is_tight or garbage > max(store.pool.size // 2, _NEGLIGIBLE):
            compact(store, wait=wait)


def compact(store: Store, *, wait: bool = False) -> bool:
    from dejafind.contents import writing

    def copy(rewrite: "Transaction", manifest: "Manifest") -> None:
        root = os.open(store.tree, os.O_PATH | os.O_DIRECTORY)
        try:
            catalog.copy_current(rewrite, manifest, root, store.allows)
        finally:
            os.close(root)
        writing.copy_all(rewrite, manifest)
        manifest.garbage = 0

    return store.update(copy, rewrite=True, wait=wait)
