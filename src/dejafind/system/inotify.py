"""inotify, which reports changes to files. The bits of its masks are the IN_ constants of `_native`."""

import os

from dejafind import _native


class Inotify:
    """A set of watches, and the queue of their events."""

    def __init__(self) -> None:
        self.descriptor = _native.inotify_open()

    def add(self, target: bytes | int, mask: int) -> int:
        """Watch a path, or the file behind an open descriptor, and give the number of the watch."""
        path = b"/proc/self/fd/%d" % target if isinstance(target, int) else target
        return _native.inotify_add(self.descriptor, path, mask)

    def remove(self, watch: int) -> None:
        """Remove a watch, unless it has gone already."""
        _native.inotify_remove(self.descriptor, watch)

    def directory_events(self, *, names_files: bool = False) -> list[tuple[int, int, bytes]]:
        """The watch, mask and name of the events queued by now. See `_native.directory_events`."""
        return _native.directory_events(self.descriptor, names_files)

    def close(self) -> None:
        """Remove all the watches."""
        os.close(self.descriptor)


def watch_limit() -> int:
    """How many watches this user may have, in all programs together."""
    limits = []
    for path in ("/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"):
        try:
            with open(path, "rb") as file:
                limits.append(int(file.read()))
        except OSError:
            pass
    return min(limits, default=8192)
