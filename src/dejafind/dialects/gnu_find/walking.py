"""The live walk: one directory at a time, in step with the actions, so that it sees what they do.

A file is reached only by its name and its directory's descriptor, and a directory is opened with O_NOFOLLOW.
So no action can be led out of the tree by a directory that is swapped for a link. Only two directories are
open at any time. One that was closed is found again by ".." or by its path, and used only if it is the same
directory.
"""

import errno
import os

from dejafind import _native
from dejafind.errors import DejaError
from dejafind.query.inputs import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias

    from dejafind.dialects.gnu_find.running import Run

    Ancestors: TypeAlias = dict[
        tuple[int, int], bytes
    ]  # their paths, by device and inode, the outermost first

UNKNOWN_KIND = 0
_DIRECTORY, _LINK = KINDS["d"], KINDS["l"]
_TO_LIST = os.O_RDONLY | os.O_DIRECTORY | os.O_NOCTTY | os.O_NONBLOCK
_CLOSED = -1


class _Level:
    """A directory that the walk is in."""

    def __init__(self, entry: _native.Entry, descriptor: int, entries: _native.Entries) -> None:
        self.entry = entry
        self.descriptor = descriptor
        self.entries = entries
        self._status: os.stat_result | None = None

    def close(self) -> None:
        if self.descriptor != _CLOSED:
            os.close(self.descriptor)
            self.descriptor = _CLOSED

    def set_aside(self) -> None:
        """Close it until `reopen`."""
        if self.descriptor != _CLOSED:
            self._status = self._status or os.fstat(self.descriptor)
            self.close()

    def reopen(self, directory: int, path: bytes) -> bool:
        """Whether the path leads to it, in which case it is open again."""
        try:
            self.descriptor = _native.open_below(directory, path, os.O_PATH | os.O_DIRECTORY)
        except OSError:
            return False
        if not (self._status and os.path.samestat(os.fstat(self.descriptor), self._status)):
            self.close()
        return self.descriptor != _CLOSED


class LiveWalk:
    """Walks one entry and all under it."""

    def __init__(self, run: "Run", ancestors: "Ancestors") -> None:
        self._run = run
        self._options = run.options
        self._ancestors = ancestors
        self._levels: list[_Level] = []

    def walk(self, top: _native.Entry, take_over: "Callable[[_native.Entry], bool] | None" = None) -> None:
        """`take_over` is offered the contents of `top`, and tells whether it has dealt with them."""
        levels, options, run = self._levels, self._options, self._run
        try:
            self._visit(top, take_over)
            while levels:
                level = levels[-1]
                program = run.program if level.entry.depth + 1 >= options.min_depth else None
                if not (entry := level.entries.next(level.descriptor, program)):
                    self._leave()
                elif _may_be_directory(entry):
                    self._visit(entry, None)
                else:
                    run.evaluate(entry)
        finally:
            for level in levels:
                level.close()

    def _evaluate(self, entry: _native.Entry) -> None:
        if entry.depth >= self._options.min_depth:
            self._run.evaluate(entry)

    def _visit(self, entry: _native.Entry, take_over: "Callable[[_native.Entry], bool] | None") -> None:
        if _may_be_directory(entry) and not self._identify(entry):
            return
        if entry.kind != _DIRECTORY:
            self._evaluate(entry)
        elif (ancestor := self._ancestors.get(entry.status()[:2])) is not None:
            here, there = self._run.quote(entry.path), self._run.quote(ancestor)
            self._run.fail(
                f"File system loop detected; {here} is part of the same file system loop as {there}."
            )
        else:
            if not self._options.contents_first:
                self._evaluate(entry)
            is_done = self._stays_out(entry) or (take_over and take_over(entry)) or not self._enter(entry)
            if is_done and self._options.contents_first:
                self._evaluate(entry)

    def _stays_out(self, entry: _native.Entry) -> bool:
        options, device = self._options, entry.status().device
        return (
            (entry.is_pruned and not options.contents_first)
            or entry.depth >= options.max_depth
            or (options.one_file_system and device != next(iter(self._ancestors), (device,))[0])
        )

    def _identify(self, entry: _native.Entry) -> bool:
        """Stat an entry. Whether it is to be evaluated, as it is after most errors, with its type unknown."""
        try:
            entry.status()
            if entry.follows and entry.kind == _LINK:  # only a link to a missing file passes in silence
                try:
                    os.stat(entry.from_directory, dir_fd=entry.directory)
                except FileNotFoundError:
                    pass
        except OSError as error:
            self._run.report(entry, error.errno or 0)
            if not entry.has_status:
                entry.kind = UNKNOWN_KIND
            return entry.depth > 0 and error.errno != errno.ELOOP
        return True

    def _enter(self, entry: _native.Entry) -> bool:
        """False, after a message, if it cannot be read."""
        self._run.ctx.cancellation.check()
        if len(self._levels) > 1:
            self._levels[-2].set_aside()
        descriptor = _CLOSED
        try:
            flags = _TO_LIST if entry.follows else _TO_LIST | os.O_NOFOLLOW
            descriptor = os.open(entry.from_directory, flags, dir_fd=entry.directory)
            prefix = entry.path if entry.path.endswith(b"/") else entry.path + b"/"
            entries = _native.Entries(descriptor, prefix, entry.depth + 1, self._options.links == "L")
        except OSError as error:
            if descriptor != _CLOSED:
                os.close(descriptor)
            self._run.report(entry, error.errno or 0, again=True)
            return False
        self._ancestors[entry.status()[:2]] = entry.path
        self._levels.append(_Level(entry, descriptor, entries))
        self._note_move(entries)
        return True

    def _leave(self) -> None:
        levels = self._levels
        level = levels[-1]
        self._note_move(level.entries)
        if len(levels) > 1:
            above, cwd = levels[-2], self._run.ctx.cwd.descriptor
            if above.descriptor == _CLOSED and not (
                above.reopen(level.descriptor, b"..") or above.reopen(cwd, above.entry.path)
            ):
                raise DejaError(f"{self._run.quote(above.entry.path)}: it moved during the walk")
            level.entry.directory = above.descriptor
        levels.pop().close()
        self._ancestors.popitem()
        if self._options.contents_first:
            self._evaluate(level.entry)

    def _note_move(self, entries: _native.Entries) -> None:
        for action in self._run.on_moving if entries.count else ():
            action()


def _may_be_directory(entry: _native.Entry) -> bool:
    return entry.kind in (_DIRECTORY, UNKNOWN_KIND) or (entry.follows and entry.kind == _LINK)
