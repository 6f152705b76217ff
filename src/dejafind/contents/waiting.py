"""Tells whom the indexer is waiting for, when a lock stays taken."""

import os
import time
from collections.abc import Callable

_QUIET_SECONDS = 1.0
_POLL_SECONDS = 0.02


def try_quietly(attempt: Callable[[], bool], path: bytes, tell: Callable[[str], None]) -> bool:
    """Repeat an attempt that needs the lock on `path` for a moment. If it still fails, tell who has it."""
    deadline = time.monotonic() + _QUIET_SECONDS
    while not attempt():
        if time.monotonic() > deadline:
            tell(f"waiting for {_holder_of(path)} to release {os.fsdecode(path)}")
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _holder_of(path: bytes) -> str:
    try:
        # Only the inode is compared: on Btrfs, the device in /proc/locks is not the one that stat gives.
        inode = f":{os.stat(path).st_ino}"
        with open("/proc/locks") as locks:
            rows = map(str.split, locks)
            (process,) = {row[4] for row in rows if row[1] == "FLOCK" and row[5].endswith(inode)}
        with open(f"/proc/{process}/stat", "rb") as status:
            state = status.read().rpartition(b") ")[2][:1]
    except (OSError, ValueError):
        return "another process"
    return f"process {process}" + (", which is stopped," if state in (b"T", b"t") else "")
