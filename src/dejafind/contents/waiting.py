"""How the indexer waits for a lock: in silence for a moment, and then saying for whom."""

import os
import time
from collections.abc import Callable

from dejafind.system import locks
from dejafind.system.lock_holders import holder_of

_QUIET_SECONDS = 1.0
_POLL_SECONDS = 0.02


def take_indexer_lock(lock: int, path: bytes, tell: Callable[[str], None], *, wait: bool) -> bool:
    """Lock the open lock file of a pool. Without `wait`, False if another indexer has it."""
    if wait:
        if not try_quietly(lambda: locks.try_lock(lock), path, tell):
            locks.lock(lock)
        return True
    for _ in range(5):  # a search holds it for an instant, to see if an indexer does
        if locks.try_lock(lock):
            return True
        time.sleep(_POLL_SECONDS)
    return False


def try_quietly(attempt: Callable[[], bool], path: bytes, tell: Callable[[str], None]) -> bool:
    """Repeat an attempt that needs the lock on `path` for a moment. If it still fails, tell who has it."""
    deadline = time.monotonic() + _QUIET_SECONDS
    while not attempt():
        if time.monotonic() > deadline:
            tell(f"waiting for {_describe_holder(path)} to release {os.fsdecode(path)}")
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _describe_holder(path: bytes) -> str:
    if (holder := holder_of(path)) is None:
        return "another process"
    process, is_stopped = holder
    return f"process {process}" + (", which is stopped," if is_stopped else "")
