"""What any thread can do for one piece of a large file, before the pieces ahead of it are done.

It selects the lines and reports them, or with context all that follows the first hit, since that depends on
no earlier text but for the line numbers. The threads tell each other those. The merge in grep_file.py takes
this work only if it finds that the file had got to where the thread supposed.
"""

import _thread

from dejafind._native import (
    HIT_END,
    HIT_LINE,
    HIT_WORDS,
    NUL_HIDES,
    NUL_SOUGHT_IN_LINES,
    FileProgress,
    first_nul,
    start_of_last_lines,
    without_nuls,
)
from dejafind.scan.grep_plan import Plan, size_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind._native.grep import Output
    from dejafind.blocks.block import Block

HIT_SIZE = 8 * HIT_WORDS
_LONGEST_WAIT = 0.005  # seconds, for another thread's count; about what the merge takes to report a piece


def head_of(plan: Plan, hits: bytes) -> tuple[int, int]:
    """The bytes and the lines at the start of a piece that a report ahead leaves to the merge."""
    if plan.hits_stand_alone:
        return 0, 0
    first = memoryview(hits).cast("q")
    return first[HIT_END], first[HIT_LINE] + 1


class Ahead:
    """The report of a piece, from its first hit on unless hits stand alone."""

    def __init__(self, start: tuple[int, int, int], progress: FileProgress, output: "Output") -> None:
        self.start = start  # the offset, line and on_nul that it supposes
        self.progress = progress  # where it ended, which is within the piece if it had enough output
        self.output = output


class Decoded:
    """The lines of a piece that could be decoded without the text before it."""

    def __init__(self, codec: str, start: int, end: int, lines: "GrepPiece") -> None:
        self.codec = codec
        self.start, self.end = start, end  # where they lie in the piece
        self.lines = lines


class Excerpt:
    """All that the merge needs of a mapped piece that was reported ahead to its end."""

    def __init__(self, plan: Plan, piece: "GrepPiece", ahead: Ahead, hits: bytes, terminators: int) -> None:
        head_size, head_lines = head_of(plan, hits)
        rest = piece.raw[head_size:]
        self.ahead = ahead
        self.head = bytes(piece.raw[:head_size])
        self.rest_size, self.rest_lines = len(rest), terminators - head_lines
        unshown = piece.raw[max(ahead.progress.shown_to - ahead.start[0], 0) :]
        self.tail = bytes(unshown[start_of_last_lines(unshown, plan.terminator[0], plan.before) :])
        self.may_have_nul = bool(ahead.start[2] & NUL_SOUGHT_IN_LINES) or piece.nul >= 0

    def size(self) -> int:
        """The bytes that it holds."""
        return len(self.head) + len(self.tail) + size_of(self.ahead.output)


class GrepPiece:
    """Whole lines of a file, and what has been learned of them."""

    ahead: Ahead | None = None
    decoded: Decoded | None = None
    _nul: int | None = None
    _selected: tuple[bytes | memoryview, bytes, int] | None = None
    _is_split = False
    _copied = 0

    def __init__(self, raw: bytes | memoryview, owner: object = None) -> None:
        self.raw = raw
        self.owner = owner  # keeps `raw` valid

    @property
    def nul(self) -> int:
        """Where the first NUL is, or -1."""
        if self._nul is None:
            self._nul = first_nul(self.raw)
        return self._nul

    def select(self, plan: Plan, on_nul: int) -> tuple[bytes | memoryview, bytes, int]:
        """The text to search, its hits, and its number of terminators. They are worked out only once."""
        is_split = on_nul == NUL_HIDES and self.nul >= 0
        if self._selected is None or is_split != self._is_split:
            text = without_nuls(self.raw, plan.terminator[0]) if is_split else self.raw
            self._selected, self._is_split = (text, *plan.kernel.select(text)), is_split
        return self._selected

    def report_ahead(self, plan: Plan, block: "Block", line: int, on_nul: int) -> None:
        """Set `ahead`, if the text is plain and that saves the merge some work or a copy of a mapping."""
        text, hits, terminators = self.select(plan, on_nul)
        is_worth_it = hits or (plan.hits_stand_alone and (plan.passthru or block.read_again))
        if self._is_split or not is_worth_it:
            return
        name, offset = block.names[:-1], block.offset
        progress = FileProgress()
        progress.offset, progress.line, progress.on_nul = offset, line, on_nul
        output = plan.kernel.report_ahead(progress, name, text, hits, terminators)
        if output is not None and progress.binary_offset < 0 and not progress.stopped:
            self.ahead = Ahead((offset, line, on_nul), progress, output)

    def out_of_mapping(self, plan: Plan) -> "GrepPiece | Excerpt":
        """An excerpt if that is enough, or else this piece with a copy of its text."""
        ahead, (text, hits, terminators) = self.ahead, self._selected or (b"", b"", 0)
        if ahead and ahead.progress.offset == ahead.start[0] + len(self.raw) and not ahead.progress.hid_text:
            return Excerpt(plan, self, ahead, hits, terminators)
        self.raw = bytes(self.raw)
        if self._selected:
            self._selected = text if self._is_split else self.raw, hits, terminators
        self._copied = len(self.raw)
        return self

    def size(self) -> int:
        """The bytes that it holds beside its block."""
        if self.decoded:
            lines = self.decoded.lines
            return len(lines.raw) * (lines.raw is not self.raw) + lines.size()
        text, hits, _ = self._selected or (b"", b"", 0)
        output = size_of(self.ahead.output) if self.ahead else 0
        return self._copied + len(text) * self._is_split + len(hits) + output


class LineNumbers:
    """The number of the first line of each piece of one file, from counts that come in any order."""

    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()
        self._counted: dict[int, tuple[int, int]] = {}  # by its start, the end and terminators of a piece
        self._counting: dict[int, _thread.LockType] = {}  # each is held until its piece has been counted
        self._first_lines: dict[int, int] = {}
        self._offset, self._line = 0, 1  # the first piece that has not been counted

    def begin(self, start: int) -> None:
        """Announce that a thread is counting a piece, so that its count is worth waiting for."""
        with self._lock:
            self._counting[start] = pending = _thread.allocate_lock()
            pending.acquire()

    def add(self, start: int, end: int, terminators: int) -> None:
        """Take a piece's count."""
        with self._lock:
            self._counted[start] = end, terminators
            while self._offset in self._counted:
                self._first_lines[self._offset] = self._line
                self._offset, terminators = self._counted.pop(self._offset)
                self._line += terminators
        self.end(start)

    def end(self, start: int) -> None:
        """Let no thread wait for the count of a piece any longer."""
        with self._lock:
            if pending := self._counting.pop(start, None):
                pending.release()

    def first_line(self, start: int, *, waits: bool) -> int:
        """That of a piece that was added, or 0 if an earlier piece has not been counted yet."""
        while True:
            with self._lock:
                line, pending = self._first_lines.get(start, 0), self._counting.get(self._offset)
            if line or not (waits and pending and pending.acquire(timeout=_LONGEST_WAIT)):
                return line
            pending.release()

    def forget(self, start: int) -> None:
        """Drop what is known of a piece that has been merged."""
        with self._lock:
            self._counted.pop(start, None)
            self._first_lines.pop(start, None)
