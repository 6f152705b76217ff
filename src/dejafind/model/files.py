"""Decides which of a table's files need no stat and no read.

A file is out of doubt only while any change to it must bring an event. A store through a mapping brings none,
and inotify does not tell whether an open is for writing. So a file is in doubt at first, and again after any
event, even an open. Examining takes it out of doubt: it must have one link, a watch of its own, which reports
opens under any name, and a lease, which is granted only if nobody has it open or mapped for writing.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from dejafind import _native
from dejafind._native import (
    ENTRY_CHANGED,
    ENTRY_IN_DOUBT,
    ENTRY_MAY_BE_MAPPED,
    ENTRY_OPENED,
    ENTRY_PRESUMED,
    ENTRY_REFUSED,
    ENTRY_STALE,
    MOST_EXAMINED,
    STAMP_COLUMN,
)
from dejafind.model.slots import WIDTH, each, packed, runs
from dejafind.query import stamps
from dejafind.system import leases, processors, writers
from dejafind.system.directory import within
from dejafind.tree import freshness

LookUp = Callable[[bytes], bytes]  # gives the 32-bit number that an index has for each stamp

_SECONDS_TO_EXAMINE = 7e-6  # one file
_FIRST_GUESS_AT_SURVEY_SECONDS = 0.002
_STATS_A_THREAD = 1000
_SUSPECT_BUCKETS = 1 << 18  # a file that shares a writer's bucket is examined for nothing


class Files:
    """The files of one table."""

    def __init__(self, table: _native.Table, root: bytes, spare_watches: Callable[[], int]) -> None:
        self._table = table
        self._root = root
        self._spare_watches = spare_watches
        self._started = freshness.settled_before()
        self._survey_seconds = _FIRST_GUESS_AT_SURVEY_SECONDS
        self.counts = table.counts()  # as of the last drain; it can be read without the model's lock
        self._look_up: LookUp | None = None
        self._numbers = b""  # by slot, from `_look_up`
        self._restamped: list[bytes] = []  # the slots whose numbers are out of date

    def drain(self) -> None:
        """Apply the queued events."""
        self._table.drain()
        self.counts = self._table.counts()

    def settle(self, slots: bytes) -> bytes:
        """Make these files' stamps current as of the last drain. Gives those that needed a stat."""
        table = self._table
        if not (doubtful := table.flagged(slots, any=ENTRY_IN_DOUBT)):
            return doubtful
        opened = table.flagged(doubtful, all=ENTRY_OPENED)
        if len(opened) // WIDTH * _SECONDS_TO_EXAMINE > self._survey_seconds:
            self._presume(opened)
            doubtful = table.flagged(doubtful, any=ENTRY_IN_DOUBT)
            opened = table.flagged(doubtful, all=ENTRY_OPENED)
        for some in runs(opened, MOST_EXAMINED):
            self.examine(some)
        self.restamp(doubtful := table.flagged(doubtful, any=ENTRY_IN_DOUBT))
        return doubtful

    def _presume(self, opened: bytes) -> None:
        """Take out of doubt, until leases are taken later, the files that two signs show to have no writer.

        Each open was followed by a reader's close, and /proc shows no writer. Neither sign is enough alone:
        inotify merges two opens that follow each other, and /proc hides other users' processes.
        """
        began = time.thread_time()
        suspects = self._suspects(writers.survey())
        self._survey_seconds = time.thread_time() - began
        self._table.mark(self._table.closed(opened, suspects), ENTRY_PRESUMED, ENTRY_OPENED)
        self.drain()  # a writer may have closed its file just before the survey

    def _suspects(self, seen: writers.Writers) -> bytes:
        inodes = set(seen.inodes)
        for path in seen.mapped_paths:  # under overlayfs a mapping may show another inode number
            if within(path, self._root):
                with suppress(OSError):
                    inodes.add(os.lstat(path.replace(b"\\012", b"\n")).st_ino)
        buckets = bytearray(_SUSPECT_BUCKETS)
        for inode in inodes:
            buckets[inode % _SUSPECT_BUCKETS] = 1
        return bytes(buckets)

    def rule_out_mappings(self, stamped: bytes) -> None:
        """Finish examining the files of an overlay, where a mapping can outlive its file's last event.

        Only /proc tells of those. If it hides a process, a file written to in our time stays in doubt.
        """
        table = self._table
        if not (files := table.flagged(stamped, all=ENTRY_MAY_BE_MAPPED, none=ENTRY_CHANGED)):
            return
        seen = writers.survey()
        unmapped = table.closed(files, self._suspects(seen))
        if not seen.is_complete:
            generations = each(table.column(unmapped, _native.GENERATION_COLUMN))
            ctimes = stamps.column(table.column(unmapped, STAMP_COLUMN), stamps.CTIME)
            rows = zip(each(unmapped), generations, ctimes, strict=True)
            unmapped = packed(
                [slot for slot, earlier, ctime in rows if not earlier and ctime < self._started]
            )
        table.mark(unmapped, 0, ENTRY_MAY_BE_MAPPED)
        table.mark(table.flagged(files, all=ENTRY_MAY_BE_MAPPED), ENTRY_CHANGED | ENTRY_STALE | ENTRY_REFUSED)

    def examine(self, slots: bytes, room: tuple[memoryview, int, int, int, int] | tuple[()] = ()) -> int:
        """Examine a few files. With the `room` of `Table.examine`, read their text, and give its end."""
        with leases.being_taken:
            end = self._table.examine(slots, self.counts.watches + self._spare_watches(), *room)
        self.counts = self._table.counts()
        return end

    def restamp(self, slots: bytes) -> None:
        """Stat these files."""
        threads = len(slots) // WIDTH // _STATS_A_THREAD
        changed = slots and self._table.restamp(slots, min(threads, processors.count()) if threads > 1 else 1)
        if changed and self._look_up:
            self._restamped.append(changed)

    def numbers(self, look_up: LookUp) -> bytes:
        """By slot, the number that an index has for each entry. It is the same object until one changes."""
        if look_up != self._look_up:
            self._look_up, self._numbers, self._restamped = look_up, b"", []
        known, count = len(self._numbers) // WIDTH, self._table.counts().slots
        if known < count or self._restamped:
            slots = b"".join([*self._restamped, _native.positions(bytes(known) + b"\1" * (count - known))])
            numbers = bytearray(self._numbers.ljust(count * WIDTH))
            _native.scatter(numbers, slots, look_up(self._table.column(slots, STAMP_COLUMN)), WIDTH)
            self._numbers, self._restamped = bytes(numbers), []
        return self._numbers

    def forget_numbers(self) -> None:
        """Let go of the index that they came from."""
        self._look_up, self._numbers, self._restamped = None, b"", []
