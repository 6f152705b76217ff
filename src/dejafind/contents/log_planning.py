"""Which files of a walk the indexer is to build as logs."""

import os
import time
from collections.abc import Callable

from dejafind.contents import logs
from dejafind.contents.log_building import LogBuild, has_room, is_full_of_ids
from dejafind.contents.log_filter import candidates
from dejafind.contents.logs import Entry, LogIndex
from dejafind.contents.segments import HAS_GRAMS, IS_BINARY, MOST_TEXT, ContentIndex
from dejafind.query.inputs import Batch
from dejafind.query.stamps import ARCHIVE_COST, CTIME, DEVICE, INODE, SIZE, cost_of, field_of
from dejafind.system import writers
from dejafind.tree import freshness

_MOST_STRAY = 0.01  # of a tree's cost


class LogPlan:
    """The logs that one walk finds. Paths start at the pool's tree."""

    def __init__(
        self,
        segments: ContentIndex,
        is_trusted: Callable[[bytes, bytes], bool],
        *,
        archives: bool,
        in_background: bool,
    ) -> None:
        """`is_trusted` takes a path and a stamp. In the background, a log that is growing is let be."""
        self._segments = segments
        self._index = LogIndex(segments.store)
        self._is_trusted = is_trusted
        self._archives = archives or self._index.has_archives
        self._in_background = in_background
        self._settled, self._now = freshness.settled_before(), time.time_ns()
        self._untrusted_cost = self._tree_cost = 0
        self.builds: list[LogBuild] = []
        self._planned: set[tuple[bytes, str]] = set()  # a file may have several names
        self._stamps: set[bytes] = set()  # of all plain logs, whether new or not
        self.being_written: set[bytes] = set()  # the stamps of those that no search will hold against us
        self.newest = 0  # the latest ctime that will soon be old enough to be trusted

    @property
    def size(self) -> int:
        """The bytes to read."""
        return sum(field_of(build.stamp, SIZE) for build in self.builds if build.is_open)

    @property
    def left_out_of_segments(self) -> set[bytes]:
        """The stamps of the logs whose grams no segment is to hold.

        A source tree may have a stray table of numbers that counts as a log. That gets grams in a segment
        too, so that a search for a word rules it out with the other files, and need not ask the logs.
        """
        cost = cost_of(b"".join(self._stamps))
        return set() if cost <= min(logs.ASKING_COST, _MOST_STRAY * self._tree_cost) else self._stamps

    def add(self, batch: Batch, from_tree: Callable[[bytes], bytes]) -> None:
        """Plan the logs of a batch. `from_tree` gives the way to one of its paths."""
        self._tree_cost += cost_of(batch.stamps)
        for _, shown, stamp, format in candidates(batch, unpacks=self._archives):
            path, entry = from_tree(shown), self._index.find(stamp, format)
            if entry and not self._is_worth_another_try(entry):
                self._stamps.add(stamp)
                if entry.state == logs.BEING_WRITTEN:
                    self.being_written.add(stamp)
            elif not self._is_trusted(path, stamp):
                self._untrusted_cost += self._cost_beyond_segments(stamp, format)
            elif self._in_background and self._index.is_growing(stamp, path):
                self.being_written.add(stamp)
            elif (stamp, format) not in self._planned and (format or self._is_log(path, stamp)):
                self._plan(LogBuild(path, stamp, format))

    def _is_worth_another_try(self, entry: Entry) -> bool:
        """Whether what kept a log from being indexed may be over."""
        if not self._in_background:
            return entry.state in (logs.BEING_WRITTEN, logs.NO_ROOM)
        # An archive's size is not known, so each try must be able to get twice as far as the last.
        text_size = 2 * entry.size if entry.format else field_of(entry.stamp, SIZE)
        return entry.state == logs.NO_ROOM and has_room(self._segments.store, text_size)

    def _is_log(self, path: bytes, stamp: bytes) -> bool:
        kind, size = self._segments.kind_of(stamp) or 0, field_of(stamp, SIZE)
        if kind & IS_BINARY or size > MOST_TEXT:
            return not kind & IS_BINARY
        return not kind & HAS_GRAMS and is_full_of_ids(os.path.join(self._segments.store.tree, path), size)

    def _plan(self, build: LogBuild) -> None:
        self._planned.add((build.stamp, build.format))
        self.builds.append(build)
        self._stamps.add(build.stamp)
        if (ctime := field_of(build.stamp, CTIME)) >= self._settled:
            self.newest = max(self.newest, ctime if ctime <= self._now else 0)
            self.being_written.add(build.stamp)
            build.end(logs.BEING_WRITTEN)

    def leave_out_written(self) -> None:
        """End the builds of the files that /proc shows to be open for writing."""
        inodes = {field_of(build.stamp, INODE) for build in self.builds}
        written = (inodes and writers.open_for_writing(inodes)) or set()
        for build in self.builds:
            if (field_of(build.stamp, DEVICE), field_of(build.stamp, INODE)) in written:
                build.end(logs.BEING_WRITTEN)

    def _cost_beyond_segments(self, stamp: bytes, format: str) -> int:
        """What a search adds to the cost of a file that a segment lacks, if it has no entry either."""
        return cost_of(stamp) * (ARCHIVE_COST - 1) if format else 0

    def unindexable_cost(self) -> int:
        """After the building, how a search will reckon the logs that were left out, beyond the segments.

        It adds the cost of unpacking those without an entry, and does not count those being written.
        """
        cost = self._untrusted_cost
        for build in self.builds:
            if build.state is None:
                cost += self._cost_beyond_segments(build.stamp, build.format)
            elif build.state == logs.BEING_WRITTEN and build.stamp not in self.being_written:
                cost -= cost_of(build.stamp)
        return cost

    def added_to_known_files(self) -> int:
        """After the building, how many of the new logs had been in a segment already."""
        indexed = [build for build in self.builds if build.state == logs.INDEXED]
        return sum(self._segments.kind_of(build.stamp) is not None for build in indexed)
