"""The task that grep runs on each block, and the merge that follows it in order.

The kernel takes most files whole, so grep_file.py is imported only for the rest.
"""

from dejafind._native import LEFT_OUT, NUL_HIDES, NUL_QUITS, NUL_SOUGHT_IN_LINES, UNKNOWN, file_rows
from dejafind.blocks.block import Block
from dejafind.query.inputs import ReadPlan, is_named_file, was_walked
from dejafind.scan.grep_plan import FileReport, Findings, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    from dejafind.scan.grep_file import FileScan, GrepPiece

    # For whole files, their findings and the outcome of each. A piece is finished by `merge`.
    Result: TypeAlias = tuple[Findings, bytes] | GrepPiece

_LARGEST_COPIED = 16 << 10  # a piece up to this size is copied, since many may be held, each with a buffer
_BYTES_PER_OBJECT = 200  # about what a line costs when a format returns objects


class GrepTask:
    """Call it on each block, on any thread, and then `merge` each result in order."""

    def __init__(self, plan: Plan, as_if_mapped: bool) -> None:
        """`as_if_mapped`: ripgrep would map the named files, which changes how it tells binary ones."""
        self._plan = plan
        self._as_if_mapped = as_if_mapped
        self._is_transcoded = plan.spec.encoding not in ("auto", "none")
        self._scan: FileScan | None = None
        # Also cut at a NUL where it ends the search or the line, so that zeros are not held as one line.
        self.cuts = plan.terminator + b"\0" * (plan.detects_binary and not as_if_mapped)

    def __call__(self, block: Block) -> "Result":
        if block.source is None and not self._is_transcoded:
            return self._search_files(block)
        if block.first and block.last:
            return self._search_each(block)
        from dejafind.scan.grep_file import GrepPiece

        if len(block.data) > _LARGEST_COPIED:
            block.keep()
        piece = GrepPiece(block.data, block) if block.kept else GrepPiece(bytes(block.data))
        on_nul = self._on_nul(block)
        if not (self._is_transcoded or self._plan.multiline or (piece.nul >= 0 and on_nul == NUL_QUITS)):
            try:
                piece.select(self._plan, on_nul)
            except ValueError:  # a matcher gave up; `merge` reports that if the search gets this far
                pass
        return piece

    def weigh(self, result: "Result") -> int:
        """About how many bytes a result holds."""
        if not isinstance(result, tuple):
            return len(result.selected[1]) if result.selected else 0
        items = result[0].items
        lines = sum([len(item) for item in items if isinstance(item, list)])
        return _BYTES_PER_OBJECT * lines + sum([len(item) for item in items if isinstance(item, bytes)])

    def merge(self, block: Block, result: "Result") -> tuple[Findings, bytes]:
        """What a block adds, and the outcomes of the files that it ends. Call it for each block in order."""
        if isinstance(result, tuple):
            return result
        if block.first:
            from dejafind.scan.grep_file import FileScan

            self._scan = FileScan(self._plan, block.names[:-1], self._on_nul(block))
        assert self._scan and block.source
        findings = Findings()
        if block.lines_before is not None:
            self._scan.skip_to(block.offset, block.lines_before)
        paused = block.paused or block.lines_before is not None
        self._scan.add(result, findings, last=block.last, paused=paused, error=block.error)
        if not self._scan.is_done:
            return findings, b""
        block.source.cancel()
        return findings, bytes([self._scan.outcome])

    def _on_nul(self, block: Block) -> int:
        """The NUL_ flags for the files of a block."""
        if not self._plan.detects_binary:
            return 0
        on_nul = NUL_QUITS if self._plan.spec.binary == "skip" and was_walked(block.origin) else NUL_HIDES
        is_mapped = self._as_if_mapped and is_named_file(block.origin)
        return on_nul | NUL_SOUGHT_IN_LINES if is_mapped or self._plan.multiline else on_nul

    def _search_files(self, block: Block) -> tuple[Findings, bytes]:
        plan, format, findings = self._plan, self._plan.format, Findings()
        ranges = (
            block.origin.ranges if block.has_planned_stamps and isinstance(block.origin, ReadPlan) else b""
        )
        found = plan.kernel.search_files(
            block.data,
            block.parts,
            block.names,
            self._on_nul(block),
            format.tells_every_file,
            ranges,
            block.index,
        )
        findings.count(found.files, found.matched_files, found.matched_lines, found.matches, found.searched)
        if not (found.irregular or found.records or (found.rows and format.frames_files)):
            findings.add(found.output or None)
            return findings, found.outcomes
        try:
            lines = plan.lines(found.records, found.texts)
        except ValueError:  # a matcher gave up, and only a search file by file can tell on which
            return self._search_each(block)

        errors, names, outcomes = block.errors(), block.names.split(b"\0"), bytearray(found.outcomes)
        output_start = lines_start = 0
        for row in file_rows(found.rows):
            if row.is_irregular:
                outcomes[row.place] = self._search_one(block, row.place, errors.get(row.place), findings)
                continue
            file = FileReport(names[row.place], row.progress)
            if row.output_end > output_start or row.records_end > lines_start:
                own_lines = lines[lines_start : row.records_end]
                for line in own_lines:
                    line.position -= output_start
                findings.add(format.body(plan, file, found.output[output_start : row.output_end], own_lines))
            findings.add(format.end(plan, file))
            output_start, lines_start = row.output_end, row.records_end
        return findings, bytes(outcomes)

    def _search_each(self, block: Block) -> tuple[Findings, bytes]:
        findings, errors = Findings(), block.errors()
        outcomes = [
            UNKNOWN if error == LEFT_OUT else self._search_one(block, index, errors.get(index), findings)
            for index, error in enumerate(block.error_numbers())
        ]
        return findings, bytes(outcomes)

    def _search_one(self, block: Block, index: int, error: Exception | None, into: Findings) -> int:
        from dejafind.scan.grep_file import FileScan, GrepPiece

        name, data = block.part(index)
        scan = FileScan(self._plan, name, self._on_nul(block))
        if block.has_planned_stamps and isinstance(block.origin, ReadPlan) and not error:
            ranges = block.origin.ranges_of(block.index + index)
            if ranges and ranges[0][1] - ranges[0][0] < len(data):  # the rest may not have been read
                for start, end, lines_before in [*ranges, (len(data), len(data), 0)]:
                    if not scan.is_done:
                        scan.skip_to(start, lines_before)
                        scan.add(GrepPiece(data[start:end]), into, last=start == end, paused=True)
                return scan.outcome
        scan.add(GrepPiece(data), into, last=True, error=error)
        return scan.outcome
