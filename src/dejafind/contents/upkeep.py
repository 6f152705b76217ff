"""Compacts a pool once half of it is garbage."""

import os

from dejafind.store.store import Store
from dejafind.tree import catalog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.pool import Transaction
    from dejafind.store.manifest import Manifest

_NEGLIGIBLE = 64 << 10


def compact_if_due(
    store: Store, *, wait: bool = False, room: int | None = None, most_garbage: float = 0.5
) -> None:
    """Compact if that share is garbage, or if garbage leaves no `room` under the cap for bytes to come."""
    if store.pool and (garbage := store.manifest.garbage):
        is_tight = room is not None and store.pool.size + room + _NEGLIGIBLE > store.cache.settings.cap
        if is_tight or garbage > max(store.pool.size * most_garbage, _NEGLIGIBLE):
            compact(store, wait=wait)


def compact(store: Store, *, wait: bool = False) -> bool:
    """Rewrite the pool with only what is current and intact. False if that failed."""
    from dejafind.contents import log_writing, writing

    def copy(rewrite: "Transaction", manifest: "Manifest") -> None:
        root = os.open(store.tree, os.O_PATH | os.O_DIRECTORY)
        try:
            catalog.copy_current(rewrite, manifest, root, store.allows)
        finally:
            os.close(root)
        writing.copy_all(rewrite, manifest)
        log_writing.copy_all(rewrite, manifest, store.allows)
        manifest.garbage = 0

    return store.update(copy, rewrite=True, wait=wait)
