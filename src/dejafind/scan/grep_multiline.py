"""Matches that may span lines. Those on the same or adjacent lines are shown as one group."""

from array import array

from dejafind._native import HIT_END, HIT_LINE, HIT_LINES, HIT_START, HIT_WORDS, find_cut
from dejafind.scan.grep_plan import WRITES_NOTHING, FileProgress, Line, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.scan.grep_plan import Span


class MultilineMatches:
    """The matches in the whole text of a file. `hits` is for the kernel, which adds the context."""

    def __init__(self, plan: Plan, text: memoryview) -> None:
        self._plan = plan
        self._text = text
        groups = self._matched_groups()
        self._ranges = self._lines_outside(groups) if plan.spec.invert else groups
        hits, hit, at, number = array("q"), array("q", [0] * HIT_WORDS), 0, 0
        for start, end in self._ranges:
            number += self._count_lines(at, start)
            lines = self._count_lines(start, end - 1) + 1
            hit[HIT_START], hit[HIT_END], hit[HIT_LINE], hit[HIT_LINES] = start, end, number, lines
            hits += hit
            at, number = end, number + lines
        self.hits = hits.tobytes()

    def complete(self, progress: FileProgress, lines: list[Line]) -> None:
        """Add what the kernel cannot tell: the number of matches, and their spans."""
        plan, text = self._plan, self._text
        if progress.binary_offset < 0 and not plan.spec.invert:
            progress.searched = len(text)
        if plan.spec.invert or not plan.format.needs_spans:
            return
        matched = (line for line in lines if line.is_match)
        progress.matches = 0
        for start, end in self._ranges[: progress.hits]:
            spans = plan.spans(text, start, end, plan.groups)
            progress.matches += max(len(spans), plan.format.writes == WRITES_NOTHING)
            if line := next(matched, None):
                line.spans = [tuple([min(max(edge, start), end) - start for edge in span]) for span in spans]

    def _matched_groups(self) -> list[tuple[int, int]]:
        plan, text, terminator = self._plan, self._text, self._plan.terminator
        groups: list[tuple[int, int]] = []
        room, last_start, last_end = len(text) + 1 if plan.spec.invert else plan.limit, 0, 0
        for first, past in self._first_of_lines() if plan.spec.invert else plan.spans(text, 0, len(text) + 1):
            if not room:
                break
            room -= 1  # the limit counts matches, even those on one line
            if past < last_end:
                continue
            start = find_cut(text, terminator, last_start, first, True) or last_start
            end = find_cut(text, terminator, max(past - 1, first), len(text), False) or len(text)
            if start == end or end == last_end:
                continue
            if not self._meets_conditions(start, end):
                room += 1
                continue
            last_start, last_end = start, end
            groups.append((groups.pop()[0] if groups and groups[-1][1] >= start else start, end))
        return groups

    def _first_of_lines(self) -> "Iterator[Span]":
        """The matches for -v, where ripgrep resumes at the line after each one."""
        text, at = self._text, 0
        while at < len(text) and (found := self._plan.spans(text, at, len(text), most=1)):
            yield found[0]
            first, past = found[0]
            at = find_cut(text, self._plan.terminator, max(past - 1, first), len(text), False) or len(text)

    def _meets_conditions(self, start: int, end: int) -> bool:
        plan = self._plan
        return plan.per_file or all(
            plan.kernel.holds(number, self._text[start:end]) == wanted
            for number, wanted in enumerate(plan.conditions)
        )

    def _lines_outside(self, groups: list[tuple[int, int]]) -> list[tuple[int, int]]:
        lines, at = [], 0
        for start, end in [*groups, (len(self._text), 0)]:
            while at < start:
                line_end = find_cut(self._text, self._plan.terminator, at, start, False) or start
                lines.append((at, line_end))
                at = line_end
            at = end
        return lines

    def _count_lines(self, start: int, end: int) -> int:
        step = 1 << 20  # count in copies this large, since a memoryview has no count method
        return sum(
            bytes(self._text[at : min(at + step, end)]).count(self._plan.terminator)
            for at in range(start, end, step)
        )
