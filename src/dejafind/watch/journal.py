"""What is in doubt in one tree, and what has been, for readers that ask what is new since last time."""

import os

from dejafind.engine.watcher_link import News, Position

# Longer news would cost a reader more than looking at every file.
_MOST_ENTRIES = 1 << 16
_MOST_BLIND = 16


class Journal:
    def __init__(self) -> None:
        self.needs_stat: set[bytes] = set()  # files that may change without an event
        self.names = 0  # moves on whenever a walk might give other names
        self.begin_anew()

    def begin_anew(self) -> None:
        """Make every reader forget what it knows."""
        self._epoch = os.urandom(8)
        self._entries: list[bytes] = []
        self._dropped = 0

    def doubt(self, path: bytes) -> None:
        if path not in self.needs_stat:
            self.needs_stat.add(path)
            self._note(path)

    def settle(self, path: bytes) -> None:
        """From now on an event will tell of a change. Readers look once more, for one that came before."""
        self.needs_stat.discard(path)
        self._note(path)

    def _note(self, path: bytes) -> None:
        self._entries.append(path)
        if len(self._entries) > _MOST_ENTRIES:
            del self._entries[: _MOST_ENTRIES // 2]
            self._dropped += _MOST_ENTRIES // 2

    def news(self, since: Position | None, blind: list[bytes]) -> News:
        """`blind` is the paths under which a change might bring no event."""
        if len(blind) > _MOST_BLIND or b"" in blind:
            return None
        now = self._epoch, self._dropped + len(self._entries)
        if since is None or since[0] != self._epoch or since[1] < self._dropped:
            return now, self.names, None, list(self.needs_stat), blind
        changed = set(self._entries[since[1] - self._dropped :])
        return now, self.names, list(changed - self.needs_stat), list(changed & self.needs_stat), blind
