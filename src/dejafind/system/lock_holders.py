"""Finds the process that holds the lock on a file, from /proc."""

import os


def holder_of(path: bytes) -> tuple[int, bool] | None:
    """Its id, and whether it is stopped; None unless exactly one is seen."""
    try:
        # Only the inode is compared: on Btrfs, the device in /proc/locks is not the one that stat gives.
        inode = f":{os.stat(path).st_ino}"
        with open("/proc/locks") as locks:
            rows = map(str.split, locks)
            (process,) = {row[4] for row in rows if row[1] == "FLOCK" and row[5].endswith(inode)}
        with open(f"/proc/{process}/stat", "rb") as status:
            state = status.read().rpartition(b") ")[2][:1]
    except (OSError, ValueError):
        return None
    return int(process), state in (b"T", b"t")
