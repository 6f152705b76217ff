"""GNU grep's search of one file that the kernel cannot take in one go.

GNU grep reads 96 KiB at a time. A file is binary from the first line of the read that has a NUL, or from its
start if it has a hole. No byte-order mark has any effect.
"""

import errno
import os
import stat

from dejafind._native import GNU_WINDOW, start_of_last_lines
from dejafind.query.inputs import Descriptor
from dejafind.scan.grep_file import FileScan
from dejafind.scan.grep_plan import BinaryMatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.query.gnu_grep import GnuMatchSpec
    from dejafind.query.inputs import Input
    from dejafind.scan.grep_piece import Ahead, GrepPiece
    from dejafind.scan.grep_plan import Findings, Plan
    from dejafind.system.directory import Directory

_LARGEST_OFFSET = (1 << 63) - 1
_ERRORS_OF_READING = (errno.EISDIR, errno.EIO)  # a file that has been opened is counted and listed


class GnuFileScan(FileScan):
    """As FileScan. `input_starts` tells where the descriptors that are to be put back were found."""

    def __init__(
        self,
        plan: "Plan",
        spec: "GnuMatchSpec",
        name: bytes,
        on_nul: int,
        origin: "Input",
        cwd: "Directory",
        input_starts: dict[int, int],
    ) -> None:
        super().__init__(plan, name, on_nul)
        self._descriptor = origin.number if isinstance(origin, Descriptor) else -1
        self._spec = spec
        self._input_starts = input_starts
        self._has_told = False  # of text that is not shown
        progress = self._progress
        progress.window_size = progress.window_end = GNU_WINDOW
        progress.largest_number = _LARGEST_OFFSET
        try:
            status = os.fstat(self._descriptor) if self._descriptor >= 0 else cwd.stat(name)
            if stat.S_ISREG(status.st_mode):
                progress.largest_number = status.st_size + plan.format.numbers_lines
                if on_nul and 512 * status.st_blocks < status.st_size and self._has_hole(cwd, status.st_size):
                    progress.binary_offset, self._is_as_on_disk = 0, False
        except OSError:  # reading it will tell
            pass

    def _has_hole(self, cwd: "Directory", size: int) -> bool:
        # It is opened anew, since the search for a hole moves a descriptor.
        path = self._name if self._descriptor < 0 else b"/proc/self/fd/%d" % self._descriptor
        with open(path, "rb", 0, opener=cwd.open) as file:
            return os.lseek(file.fileno(), GNU_WINDOW, os.SEEK_HOLE) < size

    def add(
        self,
        piece: "GrepPiece",
        into: "Findings",
        *,
        last: bool,
        paused: bool = False,
        error: Exception | None = None,
    ) -> None:
        if isinstance(error, OSError) and error.errno in _ERRORS_OF_READING:
            into.add(error)
            error, self._is_as_on_disk = None, False
        super().add(piece, into, last=last, paused=paused, error=error)
        progress = self._progress
        if progress.hid_text and (progress.stopped or self.is_done) and not self._has_told:
            self._has_told = True
            into.add(BinaryMatch(self._name))

    def _sniff(self, piece: "GrepPiece") -> "GrepPiece":
        return piece

    def _slide_window(self, text: bytes | memoryview, start: int, clean_to: int) -> None:
        progress = self._progress
        if progress.window_end <= clean_to:
            edge = clean_to - (clean_to - progress.window_end) % GNU_WINDOW
            progress.window_start, progress.window_end = edge, edge + GNU_WINDOW
            if edge - start < len(text):
                to_edge = memoryview(text)[: edge - start + 1]
                progress.window_start = start + start_of_last_lines(to_edge, self._plan.terminator[0], 1)

    def _report(self, piece: "GrepPiece") -> None:
        if self._progress.stopped and not self.is_done:
            return
        super()._report(piece)
        # The writer of a pipe would be killed if we closed it early.
        if self._descriptor >= 0 and self._spec.drains_input and not self._has_reached_limit():
            self.is_done = self._progress.was_abandoned

    def _report_around(self, ahead: "Ahead", text: memoryview, hits: bytes) -> None:
        super()._report_around(ahead, text, hits)
        self._progress.hid_text |= ahead.progress.hid_text

    def _has_reached_limit(self) -> bool:
        return self._progress.hits == self._spec.max_count

    def _end(self, into: "Findings") -> None:
        super()._end(into)
        if self._descriptor in self._input_starts and self._has_reached_limit():
            self._input_starts[self._descriptor] += self._progress.last_hit_end
            os.lseek(self._descriptor, self._input_starts[self._descriptor], os.SEEK_SET)
