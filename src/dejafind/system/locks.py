"""Advisory locks on whole files.

A lock belongs to the open file, not to the process: duplicates of the descriptor, a forked child's copy and a
mapping all keep it, until it is unlocked or the last of them is closed.
"""

import fcntl


def lock(descriptor: int) -> None:
    """Take the exclusive lock, waiting for as long as another holds a lock on the file."""
    fcntl.flock(descriptor, fcntl.LOCK_EX)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Take the lock without waiting. Return False if another holds one that conflicts with it."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    """Release the lock, even if copies of the descriptor are still open."""
    fcntl.flock(descriptor, fcntl.LOCK_UN)
