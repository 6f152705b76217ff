"""The task that grep runs on each block, and the merge that follows it in order."""

from dejafind.blocks.block import LEFT_OUT, PART_WORDS, Block
from dejafind.blocks.inputs import ExplicitPaths, was_walked
from dejafind.query import UNKNOWN
from dejafind.scan.grep_file import FileScan, Findings, Piece
from dejafind.scan.grep_plan import (
    NUL_HIDES,
    NUL_QUITS,
    NUL_SOUGHT_IN_LINES,
    TALLY_WORDS,
    FileProgress,
    FileReport,
    Plan,
    words_of,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    # For whole files, what they gave and the outcome of each. A piece must wait for those before it.
    Result: TypeAlias = tuple[Findings, bytes] | Piece

_ROW_WORDS = 4 + TALLY_WORDS
_WORTH_ITS_BUFFER = 16 << 10  # a smaller piece is copied, since many of those may be held at once
_BYTES_PER_OBJECT = 200  # about what a line costs when a format returns objects


class GrepTask:
    def __init__(self, plan: Plan, as_if_mapped: bool) -> None:
        """`as_if_mapped`: ripgrep would map the named files, which changes how it tells binary ones."""
        self._plan = plan
        self._as_if_mapped = as_if_mapped
        self._is_transcoded = plan.options.encoding not in ("auto", "none")
        self._scan: FileScan | None = None
        # Where a NUL ends the search or the line, a run of zeros need not be held as one long line.
        self.cuts = plan.terminator + b"\0" * (plan.detects_binary and not as_if_mapped)

    def __call__(self, block: Block) -> "Result":
        if block.source is None and not self._is_transcoded:
            return self._search_files(block)
        if block.first and block.last:
            return self._search_each(block)
        if len(block.data) > _WORTH_ITS_BUFFER:
            block.keep()
        piece = Piece(block.data, block) if block.kept else Piece(bytes(block.data))
        on_nul = self._on_nul(block)
        if not (self._is_transcoded or self._plan.multiline or (piece.nul >= 0 and on_nul == NUL_QUITS)):
            try:
                piece.select(self._plan, on_nul)
            except ValueError:  # the merge will meet it again, if the search gets this far
                pass
        return piece

    def weigh(self, result: "Result") -> int:
        if isinstance(result, Piece):
            return len(result.selected[1]) if result.selected else 0
        return sum(
            [
                len(item)
                if isinstance(item, bytes)
                else _BYTES_PER_OBJECT * len(item)
                if isinstance(item, list)
                else 0
                for item in result[0].items
            ]
        )

    def merge(self, block: Block, result: "Result") -> tuple[Findings, bytes]:
        """What a block adds, and the outcomes of the files that it ends. Call it for each block in order."""
        if not isinstance(result, Piece):
            return result
        if block.first:
            self._scan = FileScan(self._plan, block.names[:-1], self._on_nul(block))
        assert self._scan and block.source
        findings = Findings()
        if block.lines_before is not None:
            self._scan.skip_to(block.offset, block.lines_before)
        paused = block.paused or block.lines_before is not None
        self._scan.add(result, findings, last=block.last, paused=paused, error=block.error)
        if not self._scan.is_done:
            return findings, b""
        block.source.skip_rest()
        return findings, bytes([self._scan.outcome])

    def _on_nul(self, block: Block) -> int:
        if not self._plan.detects_binary:
            return 0
        on_nul = NUL_QUITS if self._plan.options.binary == "skip" and was_walked(block.origin) else NUL_HIDES
        is_mapped = self._as_if_mapped and isinstance(block.origin, ExplicitPaths)
        return on_nul | NUL_SOUGHT_IN_LINES if is_mapped or self._plan.multiline else on_nul

    def _search_files(self, block: Block) -> tuple[Findings, bytes]:
        plan, format, findings = self._plan, self._plan.format, Findings()
        (output, records, texts), rows, outcomes, totals = plan.kernel.search_files(
            block.data, block.parts, block.names, self._on_nul(block), format.tells_every_file
        )
        irregular, *counts = words_of(totals)
        findings.count(*counts)
        if not (irregular or records or (rows and format.frames_files)):
            findings.add(output or None)
            return findings, outcomes
        try:
            lines = plan.lines(records, texts)
        except ValueError:  # a matcher gave up, and only a search file by file can tell on which
            return self._search_each(block)

        errors, names, words = block.errors(), block.names.split(b"\0"), words_of(rows)
        known = bytearray(outcomes)
        output_start = lines_start = 0
        for at in range(0, len(words), _ROW_WORDS):
            index, is_irregular, output_end, lines_end = words[at : at + 4]
            if is_irregular:
                known[index] = self._search_one(block, index, errors.get(index), findings)
                continue
            file = FileReport(names[index], FileProgress(words[at + 4 : at + _ROW_WORDS]))
            if output_end > output_start or lines_end > lines_start:
                own_lines = lines[lines_start:lines_end]
                for line in own_lines:
                    line.position -= output_start
                findings.add(format.body(plan, file, output[output_start:output_end], own_lines))
            findings.add(format.end(plan, file))
            output_start, lines_start = output_end, lines_end
        return findings, bytes(known)

    def _search_each(self, block: Block) -> tuple[Findings, bytes]:
        findings, errors = Findings(), block.errors()
        outcomes = [
            UNKNOWN if error == LEFT_OUT else self._search_one(block, index, errors.get(index), findings)
            for index, error in enumerate(words_of(block.parts)[PART_WORDS - 1 :: PART_WORDS])
        ]
        return findings, bytes(outcomes)

    def _search_one(self, block: Block, index: int, error: Exception | None, into: Findings) -> int:
        name, data = block.part(index)
        scan = FileScan(self._plan, name, self._on_nul(block))
        scan.add(Piece(data), into, last=True, error=error)
        return scan.outcome
