"""The task that grep runs on each block, and the merge that follows it in order.

A thread stops when it has as much output as it may hold. The merge does the rest, and as its turn has come,
its output can be drained as it is made. The kernel takes most files whole, so grep_file.py is imported only
for the rest.
"""

import os

from dejafind._native import (
    MATCHED_UNSEEN,
    MOST_OUTPUT,
    NUL_HIDES,
    NUL_QUITS,
    NUL_SOUGHT_IN_LINES,
    UNKNOWN,
)
from dejafind.blocks.block import Block
from dejafind.errors import DejaError
from dejafind.query.inputs import ReadPlan, is_named_file, was_walked
from dejafind.scan.grep_plan import BinaryMatch, Findings, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    from dejafind.blocks.block import PieceSource
    from dejafind.scan.grep_file import FileScan
    from dejafind.scan.grep_piece import Excerpt, GrepPiece, LineNumbers
    from dejafind.scan.grep_plan import Drain
    from dejafind.scan.grep_sparse import SparsePiece

    # For whole files, the findings and the outcome of each that is done. A piece is finished by `merge`.
    Result: TypeAlias = tuple[Findings, bytes] | GrepPiece | Excerpt | SparsePiece

_LARGEST_COPIED = 16 << 10  # a piece up to this size is copied, since many may be held, each with a buffer


class _TooMuchOutput(Exception):
    """A file must wait for its turn."""


def _refuse_too_much(findings: Findings) -> None:
    if findings.size() > MOST_OUTPUT:
        raise _TooMuchOutput


class GrepTask:
    """Call it on each block, on any thread, and then `merge` each result in order."""

    def __init__(self, plan: Plan, as_if_mapped: bool, drain: "Drain | None" = None) -> None:
        """`as_if_mapped`: ripgrep would map the named files, which changes how it tells binary ones.

        `drain` is for the findings of `merge`, which without one hold all the output of their block.
        """
        self._plan = plan
        self._as_if_mapped = as_if_mapped
        self._drain = drain
        self._scan: FileScan | None = None
        self._line_numbers: dict[PieceSource, LineNumbers] = {}
        self._marked: dict[PieceSource | None, str] = {}  # the codec that a file's byte-order mark names
        # Also cut at a NUL where it ends the search or the line, so that zeros are not held as one line.
        self.cuts = plan.terminator + b"\0" * (plan.detects_binary and not as_if_mapped)

    def __call__(self, block: Block) -> "Result":
        if not (block.first and block.last):
            return self._search_piece(block)
        findings = Findings()
        outcomes = self._search_files(block, findings, b"", in_turn=False)
        if len(outcomes) < block.count:
            block.keep()
        return findings, outcomes

    def weigh(self, result: "Result") -> int:
        """About how many bytes a result holds."""
        return result[0].size() if isinstance(result, tuple) else result.size()

    def merge(self, block: Block, result: "Result") -> tuple[Findings, bytes]:
        """What a block adds, and the outcomes of the files that it ends. Call it for each block in order."""
        findings, outcomes = result if isinstance(result, tuple) else (Findings(), b"")
        findings.drain = self._drain
        if not isinstance(result, tuple):
            outcomes = self._merge_piece(block, result, findings)
        elif len(outcomes) < block.count:
            outcomes = self._search_files(block, findings, outcomes, in_turn=True)
        findings.drain = None
        return findings, outcomes

    def _on_nul(self, block: Block) -> int:
        """The NUL_ flags for the files of a block."""
        if not self._plan.detects_binary:
            return 0
        on_nul = NUL_QUITS if self._plan.spec.binary == "skip" and was_walked(block.origin) else NUL_HIDES
        is_mapped = self._as_if_mapped and is_named_file(block.origin)
        return on_nul | NUL_SOUGHT_IN_LINES if is_mapped or self._plan.multiline else on_nul

    def _search_files(self, block: Block, into: Findings, outcomes: bytes, *, in_turn: bool) -> bytes:
        """Search the files after those that have `outcomes`, and return those with the new ones."""
        plan, on_nul, errors = self._plan, self._on_nul(block), block.errors()
        sink, origin = into.sink if in_turn else None, block.origin
        ranges = origin.ranges if block.has_planned_stamps and isinstance(origin, ReadPlan) else b""
        while len(outcomes) < block.count:
            if into.results and plan.format.ends_at_first_result:
                return outcomes.ljust(block.count, bytes([UNKNOWN]))
            if not in_turn and outcomes and into.size() > MOST_OUTPUT:
                break
            if not block.error:
                found = plan.kernel.search_files(
                    block.data, block.parts, block.names, on_nul, len(outcomes), sink, ranges, block.index
                )
                into.add(found.output)
                into.count(found.totals)
                outcomes += found.outcomes
                if found.outcomes and found.outcomes[-1] == MATCHED_UNSEEN:
                    into.add(BinaryMatch(block.part(len(outcomes) - 1)[0]))
                    continue
                if found.is_full:
                    break
                if len(outcomes) == block.count or (into.results and plan.format.ends_at_first_result):
                    continue
                if found.failure:
                    into.add(DejaError(f"{os.fsdecode(block.part(len(outcomes))[0])}: {found.failure}"))
                    outcomes += bytes([UNKNOWN])
                    continue
            own = into if in_turn else Findings(_refuse_too_much)
            try:
                outcomes += self._search_one(block, len(outcomes), errors.get(len(outcomes)), own)
            except _TooMuchOutput:
                break
            if own is not into:
                into.items += own.items
                into.count(own.totals)
        return outcomes

    def _search_one(self, block: Block, index: int, error: Exception | None, into: Findings) -> bytes:
        from dejafind.scan.grep_piece import GrepPiece

        name, data = block.part(index)
        scan = self._new_scan(block, name)
        scan.add(GrepPiece(data), into, last=True, error=error)
        return bytes([scan.outcome])

    def _new_scan(self, block: Block, name: bytes) -> "FileScan":
        from dejafind.scan.grep_file import FileScan

        return FileScan(self._plan, name, self._on_nul(block))

    def _search_piece(self, block: Block) -> "GrepPiece | Excerpt | SparsePiece":
        from dejafind.scan.grep_file import UTF16_MARKS
        from dejafind.scan.grep_piece import GrepPiece

        plan, on_nul = self._plan, self._on_nul(block)
        if block.runs:
            return self._gathered(block, block.runs)
        if block.read_again:
            self._search_ahead(block, piece := GrepPiece(block.data), on_nul)
            return piece.out_of_mapping(plan)
        is_large = len(block.data) > _LARGEST_COPIED
        piece = GrepPiece(block.data, block) if is_large else GrepPiece(bytes(block.data))
        start = block.source and block.source.converted_start
        if start and start not in UTF16_MARKS and not plan.is_transcoded:
            self._search_ahead(block, piece, on_nul)
            if sparse := self._reduced(block, piece, on_nul):
                return sparse
            block.kept = is_large
            return piece
        block.kept = is_large
        if block.first and plan.spec.encoding != "none" and (codec := UTF16_MARKS.get(bytes(piece.raw[:2]))):
            self._marked[block.source] = codec
        if (codec := self._marked.get(block.source)) or plan.is_transcoded:
            self._decode_ahead(block, piece, codec or plan.spec.encoding, on_nul & ~NUL_SOUGHT_IN_LINES)
        else:
            self._search_ahead(block, piece, on_nul)
        return piece

    def _gathered(self, block: Block, runs: list[tuple[bytes, int, int]]) -> "SparsePiece":
        """So few lines are left to the merge. Later pieces need only their number."""
        from dejafind.scan.grep_sparse import SparsePiece

        if numbers := self._numbers_of(block):
            skipped, terminators = block.skipped or (0, 0)
            terminators += sum([text.count(self._plan.terminator) + lines for text, _, lines in runs])
            end = block.offset + sum([len(text) + size for text, size, _ in runs])
            numbers.add(block.offset - skipped, end, terminators)
        return SparsePiece(runs)

    def _reduced(self, block: Block, piece: "GrepPiece", on_nul: int) -> "SparsePiece | None":
        from dejafind.scan.grep_sparse import reduced

        try:
            return reduced(piece, self._plan, on_nul, is_first=block.first)
        except ValueError:  # a matcher gave up; `merge` reports that if the search gets this far
            return None

    def _decode_ahead(self, block: Block, piece: "GrepPiece", codec: str, on_nul: int) -> None:
        """Set the piece's `decoded`, and search that. The merge takes it only if the guesses here hold."""
        from dejafind.scan.grep_decoding import decoded_alone
        from dejafind.scan.grep_piece import Decoded, GrepPiece

        plan = self._plan
        if found := decoded_alone(piece.raw, block.offset, codec, plan.code_page, plan.terminator):
            text, start, end, lines_before = found
            piece.decoded = Decoded(codec, start, end, GrepPiece(text, piece.owner))
            may_report = text is piece.raw or not plan.shows_offsets
            self._search_ahead(block, piece.decoded.lines, on_nul, may_report, lines_before)

    def _search_ahead(
        self, block: Block, piece: "GrepPiece", on_nul: int, may_report: bool = True, lines_before: int = 0
    ) -> None:
        """`lines_before` of the block's lines end before the piece."""
        plan = self._plan
        if not (piece.raw or block.skipped):
            return
        has_nul = (plan.multiline or not on_nul & NUL_SOUGHT_IN_LINES) and piece.nul >= 0
        if plan.multiline or (has_nul and on_nul == NUL_QUITS):
            return
        may_report = may_report and plan.format.reports_ahead and not plan.spec.stop_on_nonmatch
        numbers = self._numbers_of(block) if may_report else None
        skipped, lines = block.skipped or (0, 0)
        start, line = block.offset - skipped, 1 + (block.lines_before or 0) * plan.format.numbers_lines
        if numbers:
            numbers.begin(start)
        try:
            _, hits, terminators = piece.select(plan, on_nul)
            if numbers:
                numbers.add(start, block.offset + len(block.data), lines + lines_before + terminators)
                line = numbers.first_line(start, waits=bool(hits or block.read_again))
                line = line and line + lines
            if may_report and line:
                piece.report_ahead(plan, block, line + lines_before * plan.format.numbers_lines, on_nul)
        except ValueError:  # a matcher gave up; `merge` reports that if the search gets this far
            if numbers:
                numbers.end(start)

    def _numbers_of(self, block: Block) -> "LineNumbers | None":
        """Where the threads collect the counts of a piece's file, if it needs them."""
        if not self._plan.format.numbers_lines or block.lines_before is not None:
            return None
        from dejafind.scan.grep_piece import LineNumbers

        assert block.source
        return self._line_numbers.setdefault(block.source, LineNumbers())

    def _merge_piece(self, block: Block, piece: "GrepPiece | Excerpt | SparsePiece", into: Findings) -> bytes:
        from dejafind.scan.grep_piece import Excerpt, GrepPiece

        assert block.source
        if block.offers_mapping or (block.first and self._plan.multiline):
            from dejafind.scan.grep_mapped import search_mapped

            if outcomes := search_mapped(self._plan, block.source, self._on_nul(block), into):
                block.source.cancel()
                return outcomes
            if block.offers_mapping:
                return b""
        if block.first:
            self._scan = self._new_scan(block, block.names[:-1])
        assert self._scan
        skipped, lines = block.skipped or (0, 0)
        if (not isinstance(piece, GrepPiece) or piece.raw or skipped) and (
            numbers := self._line_numbers.get(block.source)
        ):
            numbers.forget(block.offset - skipped)
        if skipped:
            self._scan.skip(skipped, lines, into)
        if block.lines_before is not None:
            self._scan.skip_to(block.offset, block.lines_before)
        paused = block.paused or block.lines_before is not None
        if self._scan.is_done:
            pass
        elif isinstance(piece, Excerpt):
            assert block.read_again
            self._scan.add_excerpt(piece, block.read_again, into)
        elif isinstance(piece, GrepPiece):
            self._scan.add(piece, into, last=block.last, paused=paused, error=block.error)
        else:
            self._scan.add_sparse(piece, into)
            if block.last and not self._scan.is_done:
                self._scan.add(GrepPiece(b""), into, last=True, error=block.error)
        if not self._scan.is_done:
            return b""
        block.source.cancel()
        for source in [source for source in list(self._line_numbers) if source.is_cancelled]:
            del self._line_numbers[source]
        self._marked.pop(block.source, None)
        outcome, self._scan = self._scan.outcome, None
        return bytes([outcome])
