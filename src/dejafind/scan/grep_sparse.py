"""Reduces a piece of an archive to the few lines that matter, so that its block need not be kept.

While one archive is being unpacked, other threads work on later ones, and all their results must wait.
"""

from dejafind._native import HIT_END, HIT_START, HIT_WORDS, WINDOW, start_of_last_lines
from dejafind.scan.grep_piece import HIT_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.scan.grep_piece import GrepPiece
    from dejafind.scan.grep_plan import Plan

_SMALLEST_PIECE = 4 * WINDOW
_MOST_HITS = 64  # each costs a few calls in Python


class SparsePiece:
    """In turn, some lines, and the bytes and the lines of the text without a hit that follows them."""

    def __init__(self, parts: list[tuple[bytes, int, int]]) -> None:
        self.parts = parts

    def size(self) -> int:
        """The bytes that it holds."""
        return sum([len(text) for text, _, _ in self.parts])


def reduced(piece: "GrepPiece", plan: "Plan", on_nul: int, *, is_first: bool) -> SparsePiece | None:
    """None if too much of the piece matters. Its text must need no decoding."""
    spec, text = plan.spec, memoryview(piece.raw)
    needs_every_line = (
        plan.multiline or plan.passthru or plan.per_file or spec.invert or spec.stop_on_nonmatch
    )
    if needs_every_line or len(text) < _SMALLEST_PIECE or (on_nul and piece.nul >= 0):
        return None
    _, hits, terminators = piece.select(plan, on_nul)
    if len(hits) > _MOST_HITS * HIT_SIZE:
        return None
    words = memoryview(hits).cast("q")
    # Lines at either end may be the context of another piece's hit.
    ends = [_after_lines(text, 0, is_first, plan), *words[HIT_END::HIT_WORDS]]
    parts, kept_from = [], 0
    for end, start in zip(ends, [*words[HIT_START::HIT_WORDS], len(text)], strict=True):
        gap_start = _after_lines(text, end, plan.after, plan)
        gap_end = start_of_last_lines(text[:start], plan.terminator[0], plan.before) if plan.before else start
        if gap_start < gap_end:
            gap = text[gap_start:gap_end]
            missed, lines = plan.kernel.select(gap) if len(gap) < len(text) else (hits, terminators)
            if missed:  # the kernel gives only the first hits
                return None
            parts.append((bytes(text[kept_from:gap_start]), len(gap), lines))
            kept_from = gap_end
    return SparsePiece([*parts, (bytes(text[kept_from:]), 0, 0)]) if parts else None


def _after_lines(text: memoryview, start: int, count: int, plan: "Plan") -> int:
    """Where so many lines end; the end of the text if they are long."""
    if not count:
        return start
    near = bytes(text[start : start + WINDOW])
    *lines, rest = near.split(plan.terminator, min(count, WINDOW))
    return start + len(near) - len(rest) if len(lines) == count else len(text)
