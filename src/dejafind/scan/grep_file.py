"""Searches one file that the kernel cannot take in one go: it is large, encoded, or partly binary.

Where a binary file stops is as in ripgrep, whatever the block size. ripgrep reads through a window of
64 KiB that slides by whole lines, and drops the window in which it meets a NUL. So a piece is held
back here until the window has passed it, or its source has paused. If only a few files are named, ripgrep
maps them instead, and looks for a NUL only in the first 64 KiB and in the lines that it shows.
"""

import os

from dejafind._native import (
    MATCHED,
    NO_MATCH,
    NUL_HIDES,
    NUL_QUITS,
    NUL_SOUGHT_IN_LINES,
    UNKNOWN,
    WINDOW,
    FileProgress,
    find_cut,
    start_of_last_lines,
)
from dejafind.errors import DejaError
from dejafind.scan.grep_plan import FileReport, Findings, Line, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.scan.grep_decoding import Decoder

_UTF8_MARK = b"\xef\xbb\xbf"
_UTF16_MARKS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


class GrepPiece:
    """Whole lines of a file, and what can be learned of them without the lines before."""

    def __init__(self, raw: bytes | memoryview, owner: object = None) -> None:
        self.raw = raw
        self.owner = owner  # keeps `raw` valid
        self.nul = find_cut(raw, b"\0", 0, len(raw), False) - 1  # where the first NUL is, or -1
        self.selected: tuple[bytes | memoryview, bytes, int] | None = None  # text, hits, terminators

    def select(self, plan: Plan, on_nul: int) -> tuple[bytes | memoryview, bytes, int]:
        """The text to search, its hits, and its number of terminators. They are worked out only once."""
        if self.selected is None:
            splits_at_nul = self.nul >= 0 and on_nul == NUL_HIDES
            text = bytes(self.raw).replace(b"\0", plan.terminator) if splits_at_nul else self.raw
            self.selected = text, *plan.kernel.select(text, True)
        return self.selected


class FileScan:
    """The search of one file, which takes its pieces in order."""

    def __init__(self, plan: Plan, name: bytes, on_nul: int) -> None:
        self._plan = plan
        self._file = FileReport(name, FileProgress())
        self._file.progress.on_nul = on_nul
        self._decoder: Decoder | None = None
        self._is_first = True
        self._is_as_on_disk = True
        self._items: list[object] = []
        self._earlier = b""  # the last lines seen, for context
        # With --per-file, whether the file has matched each condition so far.
        self._found = [False] * len(plan.conditions) if plan.per_file else []

        self._held: list[GrepPiece] = []
        self._held_from = self._seen = 0  # where the held pieces start and end
        self._passed = 0  # where the window starts
        self._window_size = self._window_end = WINDOW

        self.is_done = False
        self.outcome = UNKNOWN

    def add(
        self,
        piece: GrepPiece,
        into: Findings,
        *,
        last: bool,
        paused: bool = False,
        error: Exception | None = None,
    ) -> None:
        """Take the next piece, and put what is now known in `into`. Once `is_done`, give it no more."""
        try:
            self._take(self._decoded(piece, last), last, paused)
        except ValueError as reason:  # a matcher gave up
            error, self.is_done = DejaError(f"{os.fsdecode(self._file.name)}: {reason}"), False
        if error and not self.is_done:
            self.is_done = True
            into.items += [error] if self._found else [*self._items, error]
            return
        self.is_done |= last
        if self._found and not self.is_done:
            return
        if self._found and self._found != self._plan.conditions:
            progress = self._file.progress
            progress.hits = progress.matched_lines = progress.matches = self._file.printed = 0
            self._items.clear()
        into.items += self._items
        self._items.clear()
        if self.is_done:
            self._end(into)

    def skip_to(self, offset: int, lines_before: int) -> None:
        """Pass over plain text that has no match. The source must have paused, so that nothing is held."""
        progress = self._file.progress
        progress.searched = progress.offset = offset
        progress.line = lines_before + 1
        self._is_first = False

    def _end(self, into: Findings) -> None:
        progress = self._file.progress
        if progress.on_nul & NUL_SOUGHT_IN_LINES and progress.binary_offset >= 0:
            progress.searched = min(progress.searched, progress.binary_offset)
        into.count(1, progress.hits > 0, progress.matched_lines, progress.matches, progress.searched)
        into.add(self._plan.format.end(self._plan, self._file))
        if self._is_as_on_disk:
            self.outcome = MATCHED if progress.hits else NO_MATCH

    def _decoded(self, piece: GrepPiece, last: bool) -> GrepPiece:
        if self._is_first:
            self._is_first = False
            piece = self._sniff(piece)
        if self._decoder:
            piece = GrepPiece(self._decoder.whole_lines(piece.raw, last))
        self._is_as_on_disk &= piece.nul < 0
        return piece

    def _sniff(self, piece: GrepPiece) -> GrepPiece:
        """Choose the encoding from the first piece, and return that piece without its byte-order mark."""
        plan, progress, start = self._plan, self._file.progress, bytes(piece.raw[:3])
        codec, mark = plan.spec.encoding, 0
        if codec != "none" and start == _UTF8_MARK:
            mark = 3
        elif codec != "none" and start[:2] in _UTF16_MARKS:
            codec, mark = _UTF16_MARKS[start[:2]], 2
        if codec not in ("auto", "none"):
            from dejafind.scan.grep_decoding import Decoder

            self._decoder = Decoder(codec, plan.terminator + b"\0" * (progress.on_nul > 0))
        if mark or self._decoder:
            self._is_as_on_disk = False
            progress.on_nul &= ~0 if plan.multiline else ~NUL_SOUGHT_IN_LINES
        elif progress.on_nul == NUL_HIDES:
            self._window_end = len(_UTF8_MARK)  # what ripgrep reads first, to look for a mark
        return GrepPiece(piece.raw[mark:], piece.owner) if mark else piece

    def _take(self, piece: GrepPiece, last: bool, paused: bool) -> None:
        """Hold the piece, and report those that ripgrep's window has now passed."""
        progress, start = self._file.progress, self._seen
        self._seen += len(piece.raw)
        if piece.raw:
            self._held.append(piece)
        nul = start + piece.nul if piece.nul >= 0 and progress.on_nul and progress.binary_offset < 0 else -1
        if progress.on_nul & NUL_SOUGHT_IN_LINES:
            if 0 <= nul < WINDOW:
                progress.binary_offset = nul
                self.is_done = progress.was_abandoned
            self._passed = self._seen if self._seen >= WINDOW else 0
        elif progress.on_nul and progress.binary_offset < 0:
            self._slide_window(piece, start, nul if nul >= 0 else self._seen)
            if nul >= 0:
                self._turn_binary(nul)
        else:
            self._passed = self._seen

        if self._plan.multiline:
            if last and not self.is_done:
                self._report_whole(self._release_all())
            return
        if last or paused:
            self._passed, self._window_end = self._seen, self._seen + self._window_size
        while self._held and self._held_from + len(self._held[0].raw) <= self._passed:
            self._held_from += len(self._held[0].raw)
            self._report(self._held.pop(0))

    def _slide_window(self, piece: GrepPiece, start: int, clean_to: int) -> None:
        """Move the window as ripgrep would over the text before `clean_to`, which has no NUL."""
        while self._window_end <= clean_to:
            line_end = start + find_cut(piece.raw, self._plan.terminator, 0, self._window_end - start, True)
            if line_end > self._passed:
                self._passed = line_end
            elif self._window_end - self._passed >= self._window_size:  # it grows to hold a long line
                self._window_size *= 3
            self._window_end = self._passed + self._window_size

    def _turn_binary(self, nul: int) -> None:
        """Report the held text: as plain up to the window with the NUL, and as binary from there."""
        text = self._release_all()
        edge = len(text) - (self._seen - self._passed)
        self._report(GrepPiece(text[:edge]))
        if not self._file.progress.stopped:
            self._file.progress.binary_offset = nul
        self.is_done |= bool(self._file.progress.on_nul & NUL_QUITS)
        self._report(GrepPiece(text[edge:]))

    def _release_all(self) -> memoryview:
        held, self._held, self._held_from = self._held, [], self._seen
        if len(held) == 1 and held[0].owner is None:
            return memoryview(held[0].raw)
        text = bytearray()
        held.reverse()
        while held:
            text += held[-1].raw
            held.pop()
        return memoryview(text)

    def _report(self, piece: GrepPiece) -> None:
        if self.is_done or not piece.raw:
            return
        plan, progress = self._plan, self._file.progress
        text, hits, terminators = piece.select(plan, progress.on_nul)
        self._test_conditions(text)
        may_show = hits or progress.after_left or plan.passthru or plan.spec.stop_on_nonmatch
        if may_show and not progress.stopped:
            self._show(*self._run_kernel(text, hits, terminators))
        elif not progress.stopped:  # the usual case: skip the kernel, whose call would hand over the GIL
            progress.line += terminators
            progress.searched = progress.offset = progress.offset + len(text)
        if plan.before:
            start = start_of_last_lines(text, plan.terminator[0], plan.before)
            self._earlier = bytes(text[start:]) if start else self._earlier + text
            self._earlier = self._earlier[
                start_of_last_lines(self._earlier, plan.terminator[0], plan.before) :
            ]
        # With --per-file, read on past the limit, since the rest may decide whether anything is shown.
        self.is_done = (bool(progress.stopped) and all(self._found)) or progress.was_abandoned

    def _report_whole(self, text: memoryview) -> None:
        from dejafind.scan.grep_multiline import MultilineMatches

        self._test_conditions(text)
        matches = MultilineMatches(self._plan, text)
        output, lines = self._run_kernel(text, matches.hits, 0)
        matches.complete(self._file.progress, lines)
        self._show(output, lines)

    def _test_conditions(self, text: bytes | memoryview) -> None:
        self._found = [found or self._plan.kernel.holds(at, text) for at, found in enumerate(self._found)]

    def _run_kernel(
        self, text: bytes | memoryview, hits: bytes, terminators: int
    ) -> tuple[bytes, list[Line]]:
        file = self._file
        output, records, texts = self._plan.kernel.report(
            file.progress, file.name, self._earlier, text, hits, terminators
        )
        return output, self._plan.lines(records, texts)

    def _show(self, output: bytes, lines: list[Line]) -> None:
        if output or lines:
            self._items.append(self._plan.format.body(self._plan, self._file, output, lines))
