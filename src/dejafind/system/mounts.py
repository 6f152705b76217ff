"""The mount table, whose changes inotify does not report."""

import os
import re
import select
import threading

from dejafind.system.directory import within


class Mounts:
    """The mount table of this process's namespace. Threads may share it."""

    def __init__(self) -> None:
        self._descriptor = os.open("/proc/self/mountinfo", os.O_RDONLY)
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLPRI)
        self._changes = 0
        self._lock = threading.Lock()

    def changes(self) -> int:
        """A number that goes up after any mount or unmount, even a pair that cancels out.

        It does not go up when a rename moves a mount point.
        """
        with self._lock:
            self._changes += bool(self._poll.poll(0))
            return self._changes

    def around(self, root: bytes) -> dict[bytes, bytes]:
        """The mount points above, at and below a path, by mount id."""
        return {
            key: point for key, point in self._read().items() if within(root, point) or within(point, root)
        }

    def _read(self) -> dict[bytes, bytes]:
        with self._lock:
            os.lseek(self._descriptor, 0, os.SEEK_SET)
            text = b"".join(iter(lambda: os.read(self._descriptor, 1 << 16), b""))
        rows = [line.split(b" ") for line in text.split(b"\n")[:-1]]
        return {
            row[0]: re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), row[4]) for row in rows
        }
