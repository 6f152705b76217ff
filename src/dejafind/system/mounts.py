"""The mount table, whose changes inotify does not report."""

import os
import re
import select

from dejafind.store.cache_directory import within


class Mounts:
    def __init__(self) -> None:
        self._descriptor = os.open("/proc/self/mountinfo", os.O_RDONLY)
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLPRI)
        self._changes = 0

    def changes(self) -> int:
        """A number that moves on with any mount, even one that came and went.

        It stays when a rename carries a mount point along.
        """
        if self._poll.poll(0):
            self._changes += 1
        return self._changes

    def around(self, root: bytes) -> dict[bytes, bytes]:
        """The mount points above, at and below a path, by the mounts' numbers."""
        return {
            key: point for key, point in self._read().items() if within(root, point) or within(point, root)
        }

    def _read(self) -> dict[bytes, bytes]:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        text = b"".join(iter(lambda: os.read(self._descriptor, 1 << 16), b""))
        rows = [line.split(b" ") for line in text.split(b"\n")[:-1]]
        return {
            row[0]: re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), row[4]) for row in rows
        }
