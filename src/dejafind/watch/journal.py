"""The files of one tree that need a stat, and a log of changes to that set for readers to catch up from."""

import os

from dejafind.query.changes import ChangeSet, Position

# Beyond these, applying a change set would cost a reader more than statting every file.
_MOST_ENTRIES = 1 << 16
_MOST_UNWATCHED_PATHS = 16


class Journal:
    """It keeps nothing for each reader: a reader names the position that it has reached."""

    def __init__(self) -> None:
        self.needs_stat: set[bytes] = set()  # files that may change without an event
        self.names_version = 0  # goes up whenever a walk might give other names
        self.start_new_epoch()

    def start_new_epoch(self) -> None:
        """Make every position invalid, so that each reader drops what it knows."""
        self._epoch = os.urandom(8)
        self._entries: list[bytes] = []
        self._dropped = 0

    def mark_needs_stat(self, path: bytes) -> None:
        """Have readers stat a file in every search."""
        if path not in self.needs_stat:
            self.needs_stat.add(path)
            self._log(path)

    def mark_clean(self, path: bytes) -> None:
        """Have readers stat a file once more, for a change up to now. Any later one will bring an event."""
        self.needs_stat.discard(path)
        self._log(path)

    def _log(self, path: bytes) -> None:
        self._entries.append(path)
        if len(self._entries) > _MOST_ENTRIES:
            del self._entries[: _MOST_ENTRIES // 2]
            self._dropped += _MOST_ENTRIES // 2

    def changes(self, since: Position | None, unwatched_paths: list[bytes]) -> ChangeSet | None:
        """What happened after a position. None if too much of the tree is unwatched for that to help."""
        if len(unwatched_paths) > _MOST_UNWATCHED_PATHS or b"" in unwatched_paths:
            return None
        if since is None or since[0] != self._epoch or since[1] < self._dropped:
            changed, needs_stat = None, self.needs_stat
        else:
            logged = set(self._entries[since[1] - self._dropped :])
            changed, needs_stat = list(logged - self.needs_stat), logged & self.needs_stat
        return ChangeSet(
            position=(self._epoch, self._dropped + len(self._entries)),
            names_version=self.names_version,
            changed=changed,
            needs_stat=list(needs_stat),
            unwatched_paths=unwatched_paths,
        )
