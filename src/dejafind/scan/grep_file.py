"""Searches one file that the kernel cannot take in one go: it comes in pieces, or must be decoded.

Where a binary file stops is as in ripgrep, whatever the block size. ripgrep reads through a window of
64 KiB that slides by whole lines, and drops the window in which it meets a NUL. So a piece is held
back here until the window has passed it, or its source has paused. If only a few files are named, ripgrep
maps them instead, and looks for a NUL only in the first 64 KiB and in the lines that it shows.
"""

import os

from dejafind._native import (
    MARK_LENGTH,
    MATCHED,
    NO_MATCH,
    NUL_HIDES,
    NUL_QUITS,
    NUL_SOUGHT_IN_LINES,
    UNKNOWN,
    WINDOW,
    FileProgress,
    start_of_last_lines,
)
from dejafind.errors import DejaError
from dejafind.scan.grep_piece import HIT_SIZE, Ahead, Excerpt, GrepPiece, head_of
from dejafind.scan.grep_plan import Findings, Plan, carry_on

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.scan.grep_decoding import Decoder
    from dejafind.scan.grep_sparse import SparsePiece

_UTF8_MARK = b"\xef\xbb\xbf"
UTF16_MARKS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


class _EarlierLines:
    """The last lines that have not been shown, for the context before a hit. Few are worth a copy."""

    def __init__(self, wanted: int, terminator: int) -> None:
        self._wanted = wanted
        self._terminator = terminator
        self._runs: list[tuple[bytes | memoryview, int, object]] = []  # text, lines, and what keeps it valid
        self._lines = 0

    def add(self, text: bytes | memoryview, lines: int, owner: object) -> None:
        if lines >= self._wanted:
            start = start_of_last_lines(text, self._terminator, self._wanted)
            text, lines = memoryview(text)[start:], self._wanted
        if len(text) <= WINDOW:  # so that a few lines do not keep a whole block
            text, owner = bytes(text), None
        self._runs.append((text, lines, owner))
        self._lines += lines
        while self._lines - self._runs[0][1] >= self._wanted:
            self._lines -= self._runs.pop(0)[1]

    def take(self) -> bytes:
        """All of them, for a text with a hit, after which none is wanted again."""
        lines = b"".join([text for text, _, _ in self._runs])
        self.clear()
        return lines

    def clear(self) -> None:
        self._runs, self._lines = [], 0


class FileScan:
    """The search of one file, which takes its pieces in order."""

    def __init__(self, plan: Plan, name: bytes, on_nul: int) -> None:
        self._plan = plan
        self._name = name
        self._progress = FileProgress()
        self._progress.on_nul = on_nul
        self._decoder: Decoder | None = None
        self._is_first = True
        # Only a walked file's outcome is remembered, so a named one need not be searched for NULs.
        self._is_as_on_disk = plan.multiline or not on_nul & NUL_SOUGHT_IN_LINES
        self._earlier = _EarlierLines(plan.before, plan.terminator[0])
        # With --per-file, whether the file has matched each condition so far, and its output until its end.
        self._found = [False] * len(plan.conditions) if plan.per_file else []
        self._withheld = self._into = Findings()

        self._held: list[GrepPiece] = []
        self._held_from = self._seen = 0  # where the held pieces start and end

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
        self._into = self._withheld if self._found else into
        try:
            *parts, final = self._decoded(piece, last)
            for part in parts:
                self._take(part, False, False)
                if self.is_done:
                    break
            else:
                self._take(final, last, paused)
        except ValueError as reason:  # a matcher gave up
            error, self.is_done = self._gave_up(reason), False
        if error and not self.is_done:
            self.is_done = True
            into.add(error)
            return
        self.is_done |= last
        if self.is_done:
            self._end(into)

    def skip_to(self, offset: int, lines_before: int) -> None:
        """Pass over plain text that has no match. The source must have paused, so that nothing is held."""
        progress = self._progress
        progress.searched = progress.offset = offset
        progress.line = lines_before + 1
        self._is_first = False

    def skip(self, size: int, lines: int, into: Findings) -> None:
        """Pass over text that a prefilter has left out. It does so only where no window can drop a piece."""
        self.add(GrepPiece(b""), into, last=False, paused=True)
        if not self.is_done:
            self._pass_over(size, lines)

    def _pass_over(self, size: int, lines: int) -> None:
        self.skip_to(self._progress.offset + size, self._progress.line - 1 + lines)
        self._held_from = self._seen = self._seen + size

    def add_sparse(self, piece: "SparsePiece", into: Findings) -> None:
        """As `add`, and then pause. ripgrep reads such text from a pipe, which may pause anywhere."""
        progress, last = self._progress, len(piece.parts) - 1
        for number, (text, size, lines) in enumerate(piece.parts):
            if number in (0, last):
                self.add(GrepPiece(text), into, last=False, paused=True)
            else:
                self._add_between_gaps(text, into)
            if self.is_done:
                return
            if size:
                self._pass_over(size, lines)
                progress.window_start, progress.window_end = self._seen, self._seen + progress.window_size

    def _add_between_gaps(self, text: bytes, into: Findings) -> None:
        """A quicker `add`, for plain lines that hold all of their own context."""
        self._seen += len(text)
        self._is_as_on_disk = self._is_as_on_disk and 0 not in text
        try:
            self._run_kernel(b"", text, None, text.count(self._plan.terminator))
        except ValueError as reason:
            self.add(GrepPiece(b""), into, last=True, error=self._gave_up(reason))
        else:
            if self._progress.stopped:
                self.add(GrepPiece(b""), into, last=True)

    def _gave_up(self, reason: ValueError) -> DejaError:
        return DejaError(f"{os.fsdecode(self._name)}: {reason}")

    def add_excerpt(self, excerpt: Excerpt, read_again: "Callable[[int], bytes]", into: Findings) -> None:
        """As `add`. If the thread was wrong about how far the file has got, the rest is read."""
        progress, ahead = self._progress, excerpt.ahead
        self.add(GrepPiece(b""), into, last=False, paused=True)
        holds, shift = self._can_take(ahead), progress.offset - ahead.start[0]
        if excerpt.head and not self.is_done:
            self.add(GrepPiece(excerpt.head), into, last=False, paused=True)
        if self.is_done:
            return
        if holds and progress.binary_offset < 0 and not progress.stopped:
            self._take_report(ahead, shift)
            self._held_from = self._seen = self._seen + excerpt.rest_size
            self._is_as_on_disk &= not excerpt.may_have_nul
            self._keep_unshown(excerpt.tail, excerpt.rest_lines, None)
            return
        try:
            rest = read_again(len(excerpt.head))
        except OSError as error:
            self.add(GrepPiece(b""), into, last=True, error=OSError(error.errno, error.strerror, self._name))
        else:
            self.add(GrepPiece(rest), into, last=len(rest) < excerpt.rest_size)

    def _end(self, into: Findings) -> None:
        progress = self._progress
        if self._found and self._found != self._plan.conditions:
            progress.hits = progress.matched_lines = progress.matches = progress.printed = 0
            progress.shown_to = -1
        else:
            into.items += self._withheld.items
        output, totals = self._plan.kernel.end_of_file(progress, self._name)
        into.add(output)
        into.count(totals)
        if self._is_as_on_disk:
            self.outcome = MATCHED if progress.hits else NO_MATCH

    def _decoded(self, piece: GrepPiece, last: bool) -> list[GrepPiece]:
        """The text that the piece completes, in UTF-8, in one part or more."""
        raw, ready = piece.raw, piece.decoded
        if self._is_first:
            self._is_first = False
            piece = self._sniff(piece)
        decoder, mark = self._decoder, len(raw) - len(piece.raw)
        if not decoder:
            self._is_as_on_disk = self._is_as_on_disk and piece.nul < 0
            return [piece]
        if not (ready and ready.codec == decoder.codec and ready.start >= mark):
            return [GrepPiece(decoder.whole_lines(piece.raw, last))]
        parts, rest = [GrepPiece(decoder.whole_lines(raw[mark : ready.start], False))], ready.start
        if decoder.holds_nothing():  # or else the thread began in the middle of a character or a line
            parts, rest = [*parts, ready.lines], ready.end
        parts.append(GrepPiece(decoder.whole_lines(raw[rest:], last)))
        return [part for part in parts if part.raw] or parts[:1]

    def _sniff(self, piece: GrepPiece) -> GrepPiece:
        """Choose the encoding from the first piece, and return that piece without its byte-order mark."""
        plan, progress, start = self._plan, self._progress, bytes(piece.raw[:MARK_LENGTH])
        codec, mark = plan.spec.encoding, 0
        if codec != "none" and start == _UTF8_MARK:
            mark = MARK_LENGTH
        elif codec != "none" and start[:2] in UTF16_MARKS:
            codec, mark = UTF16_MARKS[start[:2]], 2
        if codec not in ("auto", "none"):
            from dejafind.scan.grep_decoding import Decoder

            self._decoder = Decoder(codec, plan.terminator + b"\0" * (progress.on_nul > 0))
        if mark or self._decoder:
            self._is_as_on_disk = False
            progress.on_nul &= ~0 if plan.multiline else ~NUL_SOUGHT_IN_LINES
        elif progress.on_nul == NUL_HIDES:
            progress.window_end = MARK_LENGTH
        return GrepPiece(piece.raw[mark:], piece.owner) if mark else piece

    def _take(self, piece: GrepPiece, last: bool, paused: bool) -> None:
        """Hold the piece, and report those that ripgrep's window has now passed."""
        progress, start = self._progress, self._seen
        self._seen += len(piece.raw)
        if piece.raw:
            self._held.append(piece)
        if progress.on_nul & NUL_SOUGHT_IN_LINES:
            if progress.binary_offset < 0 and start < WINDOW and 0 <= piece.nul < WINDOW - start:
                progress.binary_offset = start + piece.nul
                self.is_done = progress.was_abandoned
            progress.window_start = self._seen if self._seen >= WINDOW else 0
        elif progress.on_nul and progress.binary_offset < 0:
            clean_to = start + piece.nul if piece.nul >= 0 else self._seen
            self._slide_window(piece.raw, start, clean_to)
            if piece.nul >= 0:
                self._turn_binary(clean_to)
        else:
            progress.window_start = self._seen

        if self._plan.multiline:
            if last and not self.is_done:
                text = self._release_all()
                self._test_conditions(text)
                self._run_kernel(b"", text, None, 0)
            return
        if last or paused:
            progress.window_start, progress.window_end = self._seen, self._seen + progress.window_size
        while self._held and self._held_from + len(self._held[0].raw) <= progress.window_start:
            self._held_from += len(self._held[0].raw)
            self._report(self._held.pop(0))

    def _slide_window(self, text: bytes | memoryview, start: int, clean_to: int) -> None:
        self._progress.slide_window(text, start, clean_to, self._plan.terminator[0])

    def _turn_binary(self, nul: int) -> None:
        """Report the held text: as plain up to the window with the NUL, and as binary from there."""
        text, progress = self._release_all(), self._progress
        edge = len(text) - (self._seen - progress.window_start)
        self._report(GrepPiece(text[:edge]))
        if not progress.stopped:
            progress.binary_offset = nul
        self.is_done |= bool(progress.on_nul & NUL_QUITS)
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
        plan, progress = self._plan, self._progress
        text, hits, terminators = piece.select(plan, progress.on_nul)
        self._test_conditions(text)
        if progress.stopped:
            pass
        elif piece.ahead and self._can_take(piece.ahead):
            self._report_around(piece.ahead, memoryview(text), hits)
        elif hits or progress.after_left or plan.passthru or plan.spec.stop_on_nonmatch:
            self._run_kernel(self._earlier.take() if hits else b"", text, hits, terminators)
        else:  # the usual case: skip the kernel, whose call would hand over the GIL
            progress.line += terminators
            progress.searched = progress.offset = progress.offset + len(text)
        self._keep_unshown(text, terminators, piece.owner)
        # With --per-file, read on past the limit, since the rest may decide whether anything is shown.
        self.is_done = (bool(progress.stopped) and all(self._found)) or progress.was_abandoned

    def _keep_unshown(self, text: bytes | memoryview, lines: int, owner: object) -> None:
        """Keep the end of the text that was just reported, as context for a later hit."""
        if not self._plan.before:
            return
        progress = self._progress
        if (shown := progress.shown_to - (progress.offset - len(text))) >= 0:
            self._earlier.clear()
            text = memoryview(text)[shown:]
        self._earlier.add(text, lines, owner)

    def _can_take(self, ahead: Ahead) -> bool:
        progress = self._progress
        line = progress.line if self._plan.format.numbers_lines else 1
        offset = progress.offset if self._plan.shows_offsets else ahead.start[0]  # decoding moves it
        is_plain = progress.binary_offset < 0 and ahead.start == (offset, line, progress.on_nul)
        hits_in_head = not self._plan.hits_stand_alone
        return is_plain and progress.hits + hits_in_head + ahead.progress.hits < self._plan.limit

    def _take_report(self, ahead: Ahead, shift: int) -> None:
        progress = self._progress
        if progress.shown_to < 0 <= ahead.progress.shown_to and self._plan.hits_stand_alone:
            self._into.add(self._plan.kernel.start_of_file(progress, self._name))
        self._into.lend(ahead.output)
        carry_on(progress, ahead.progress, shift)

    def _report_around(self, ahead: Ahead, text: memoryview, hits: bytes) -> None:
        """Report the head of a piece, take what was reported ahead, and report any rest."""
        progress, start, (size, lines) = self._progress, self._progress.offset, head_of(self._plan, hits)
        if size:
            self._run_kernel(self._earlier.take(), text[:size], hits[:HIT_SIZE], lines)
        if progress.binary_offset < 0:
            self._take_report(ahead, start - ahead.start[0])
        if not progress.stopped and (rest := text[progress.offset - start :]):
            self._run_kernel(b"", rest, *self._plan.kernel.select(rest))

    def _test_conditions(self, text: bytes | memoryview) -> None:
        self._found = [found or self._plan.kernel.holds(at, text) for at, found in enumerate(self._found)]

    def _run_kernel(self, earlier: bytes, text: bytes | memoryview, hits: bytes | None, lines: int) -> None:
        kernel, into = self._plan.kernel, self._into
        into.add(kernel.report(self._progress, self._name, earlier, text, hits, lines, into.sink))
