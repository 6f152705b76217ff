"""Searches one file that the kernel cannot take in one go: it is large, encoded, or partly binary.

Where a binary file stops is as in ripgrep, whatever the block size. ripgrep reads through a window of
64 KiB that slides by whole lines, and drops the window in which it meets a NUL. So a piece is held
back here until the window has passed it, or its source has paused. A few files named on the command
line it maps instead, and then looks for a NUL only in the first 64 KiB and in the lines it shows.
"""

import os

from dejafind._native import find_cut, start_of_last_lines
from dejafind.errors import DejaError
from dejafind.query import MATCHED, NO_MATCH, UNKNOWN
from dejafind.scan.grep_plan import (
    NUL_HIDES,
    NUL_QUITS,
    NUL_SOUGHT_IN_LINES,
    FileProgress,
    FileReport,
    Line,
    Plan,
    words_of,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.scan.grep_decoding import Decoder

WINDOW = 1 << 16
_UTF8_MARK = b"\xef\xbb\xbf"
_UTF16_MARKS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


class Findings:
    """What some files gave: the format's items and the errors, in order, and the totals."""

    files = matched_files = matched_lines = matches = searched = 0

    def __init__(self) -> None:
        self.items: list[object] = []

    def count(self, files: int, matched_files: int, matched_lines: int, matches: int, searched: int) -> None:
        self.files += files
        self.matched_files += matched_files
        self.matched_lines += matched_lines
        self.matches += matches
        self.searched += searched

    def add(self, item: object) -> None:
        if item is not None:
            self.items.append(item)


class Piece:
    """Whole lines of a file, and what can be learned of them without the lines before."""

    def __init__(self, raw: bytes | memoryview, owner: object = None) -> None:
        self.raw = raw
        self.owner = owner  # keeps `raw` valid
        self.nul = find_cut(raw, b"\0", 0, len(raw), False) - 1
        self.selected: tuple[bytes | memoryview, bytes, int] | None = None  # text, hits, terminators

    def select(self, plan: Plan, on_nul: int) -> tuple[bytes | memoryview, bytes, int]:
        if self.selected is None:
            splits_at_nul = self.nul >= 0 and on_nul == NUL_HIDES
            text = bytes(self.raw).replace(b"\0", plan.terminator) if splits_at_nul else self.raw
            self.selected = text, *plan.kernel.select(text, True)
        return self.selected


class FileScan:
    """Takes the pieces of a file in order."""

    def __init__(self, plan: Plan, name: bytes, on_nul: int) -> None:
        self._plan = plan
        self._file = FileReport(name, FileProgress())
        self._file.tally.on_nul = on_nul
        self._decoder: Decoder | None = None
        self._is_first = True
        self._is_as_on_disk = True
        self._items: list[object] = []
        self._earlier = b""
        self._found = [False] * len(plan.conditions) if plan.per_file else []

        self._held: list[Piece] = []
        self._held_from = self._seen = 0  # where the held pieces start and end
        self._passed = 0  # where the window starts
        self._window_size = self._window_end = WINDOW

        self.is_done = False
        self.outcome = UNKNOWN

    def add(
        self,
        piece: Piece,
        into: Findings,
        *,
        last: bool,
        paused: bool = False,
        error: Exception | None = None,
    ) -> None:
        """Put what is now known in `into`. Nothing more is wanted once `is_done`."""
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
            tally = self._file.tally
            tally.hits = tally.matched_lines = tally.matches = self._file.printed = 0
            self._items.clear()
        into.items += self._items
        self._items.clear()
        if self.is_done:
            self._end(into)

    def skip_to(self, offset: int, lines_before: int) -> None:
        """Pass over plain text that has no match. The source must have paused, so that nothing is held."""
        tally = self._file.tally
        tally.searched = tally.offset = offset
        tally.line = lines_before + 1
        self._is_first = False

    def _end(self, into: Findings) -> None:
        tally = self._file.tally
        if tally.on_nul & NUL_SOUGHT_IN_LINES and tally.binary_offset >= 0:
            tally.searched = min(tally.searched, tally.binary_offset)
        into.count(1, tally.hits > 0, tally.matched_lines, tally.matches, tally.searched)
        into.add(self._plan.format.end(self._plan, self._file))
        if self._is_as_on_disk:
            self.outcome = MATCHED if tally.hits else NO_MATCH

    def _decoded(self, piece: Piece, last: bool) -> Piece:
        if self._is_first:
            self._is_first = False
            piece = self._sniff(piece)
        if self._decoder:
            piece = Piece(self._decoder.whole_lines(piece.raw, last))
        self._is_as_on_disk &= piece.nul < 0
        return piece

    def _sniff(self, piece: Piece) -> Piece:
        plan, tally, start = self._plan, self._file.tally, bytes(piece.raw[:3])
        codec, mark = plan.options.encoding, 0
        if codec != "none" and start == _UTF8_MARK:
            mark = 3
        elif codec != "none" and start[:2] in _UTF16_MARKS:
            codec, mark = _UTF16_MARKS[start[:2]], 2
        if codec not in ("auto", "none"):
            from dejafind.scan.grep_decoding import Decoder

            self._decoder = Decoder(codec, plan.terminator + b"\0" * (tally.on_nul > 0))
        if mark or self._decoder:
            self._is_as_on_disk = False
            tally.on_nul &= ~0 if plan.multiline else ~NUL_SOUGHT_IN_LINES
        elif tally.on_nul == NUL_HIDES:
            self._window_end = len(_UTF8_MARK)  # what ripgrep reads first, to look for a mark
        return Piece(piece.raw[mark:], piece.owner) if mark else piece

    def _take(self, piece: Piece, last: bool, paused: bool) -> None:
        tally, start = self._file.tally, self._seen
        self._seen += len(piece.raw)
        if piece.raw:
            self._held.append(piece)
        nul = start + piece.nul if piece.nul >= 0 and tally.on_nul and tally.binary_offset < 0 else -1
        if tally.on_nul & NUL_SOUGHT_IN_LINES:
            if 0 <= nul < WINDOW:
                tally.binary_offset = nul
                self.is_done = tally.was_abandoned
            self._passed = self._seen if self._seen >= WINDOW else 0
        elif tally.on_nul and tally.binary_offset < 0:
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

    def _slide_window(self, piece: Piece, start: int, clean_to: int) -> None:
        while self._window_end <= clean_to:
            line_end = start + find_cut(piece.raw, self._plan.terminator, 0, self._window_end - start, True)
            if line_end > self._passed:
                self._passed = line_end
            elif self._window_end - self._passed >= self._window_size:  # it grows to hold a long line
                self._window_size *= 3
            self._window_end = self._passed + self._window_size

    def _turn_binary(self, nul: int) -> None:
        text = self._release_all()
        edge = len(text) - (self._seen - self._passed)
        self._report(Piece(text[:edge]))
        if not self._file.tally.stopped:
            self._file.tally.binary_offset = nul
        self.is_done |= bool(self._file.tally.on_nul & NUL_QUITS)
        self._report(Piece(text[edge:]))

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

    def _report(self, piece: Piece) -> None:
        if self.is_done or not piece.raw:
            return
        plan = self._plan
        text, hits, terminators = piece.select(plan, self._file.tally.on_nul)
        self._test_conditions(text)
        tally = self._file.tally
        may_show = hits or tally.after_left or plan.passthru or plan.options.stop_on_nonmatch
        if may_show and not tally.stopped:
            self._show(*self._run_kernel(text, hits, terminators))
        elif not tally.stopped:  # as with most pieces; calling the kernel would cost a handover of the GIL
            tally.line += terminators
            tally.searched = tally.offset = tally.offset + len(text)
        if plan.before:
            start = start_of_last_lines(text, plan.terminator[0], plan.before)
            self._earlier = bytes(text[start:]) if start else self._earlier + text
            self._earlier = self._earlier[
                start_of_last_lines(self._earlier, plan.terminator[0], plan.before) :
            ]
        # With --per-file the rest still decides whether anything is shown.
        self.is_done = (bool(self._file.tally.stopped) and all(self._found)) or self._file.tally.was_abandoned

    def _report_whole(self, text: memoryview) -> None:
        from dejafind.scan.grep_multiline import Matches

        self._test_conditions(text)
        matches = Matches(self._plan, text)
        output, lines = self._run_kernel(text, matches.hits, 0)
        matches.complete(self._file.tally, lines)
        self._show(output, lines)

    def _test_conditions(self, text: bytes | memoryview) -> None:
        self._found = [found or self._plan.kernel.holds(at, text) for at, found in enumerate(self._found)]

    def _run_kernel(
        self, text: bytes | memoryview, hits: bytes, terminators: int
    ) -> tuple[bytes, list[Line]]:
        file = self._file
        (output, records, texts), tally = self._plan.kernel.report(
            file.tally.packed(), file.name, self._earlier, text, hits, terminators
        )
        file.tally = FileProgress(words_of(tally))
        return output, self._plan.lines(records, texts)

    def _show(self, output: bytes, lines: list[Line]) -> None:
        if output or lines:
            self._items.append(self._plan.format.body(self._plan, self._file, output, lines))
