"""Keeps garbage collection off I/O threads while h5py is loaded.

h5py holds a global lock while it reads a Python file, and takes the same lock to free an object. If the
collector happens to run on the thread whose fetch that read is waiting for, both wait for ever (h5py issue
2019). Python cannot turn collection off for one thread. So it is off for all while a fetch may be running,
and readers collect on their own thread meanwhile.
"""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Pause:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holders = 0


_pause = _Pause()  # one for the process, as there is one garbage collector


@contextmanager
def paused() -> Iterator[None]:
    """Turn automatic collection off for the block, if h5py is loaded."""
    pause = _pause
    with pause.lock:
        holding = pause.holders > 0 or ("h5py" in sys.modules and gc.isenabled())
        if holding:
            gc.disable()
            pause.holders += 1
    try:
        yield
    finally:
        with pause.lock:
            if holding:
                pause.holders -= 1
                if not pause.holders:
                    gc.enable()


def collect_if_due() -> None:
    """Collect on this thread if collection is paused and Python would have collected by now."""
    if not _pause.holders:
        return
    young, middle, old = gc.get_count()
    young_limit, middle_limit, old_limit = gc.get_threshold()
    if young_limit and young > young_limit:
        # Python delays a full pass until the heap has grown. We cannot see that, so we raise the threshold.
        gc.collect(2 if old > 10 * max(old_limit, 10) else 1 if middle > middle_limit else 0)


def _resume_in_child() -> None:
    global _pause
    if _pause.holders:
        gc.enable()
    _pause = _Pause()


os.register_at_fork(after_in_child=_resume_in_child)
