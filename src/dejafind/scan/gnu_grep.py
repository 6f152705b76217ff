"""Where GNU grep's search of a block differs from ripgrep's. gnu_grep_file.py takes large files."""

import os

from dejafind._native import LEFT_OUT, NUL_HIDES, NUL_QUITS, UNKNOWN
from dejafind.errors import DejaError
from dejafind.scan.grep_plan import Findings, Format, Plan
from dejafind.scan.grep_task import GrepTask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.blocks.block import Block
    from dejafind.context import Context
    from dejafind.match.pattern import Pattern
    from dejafind.query.gnu_grep import GnuMatchSpec
    from dejafind.scan.grep_file import FileScan
    from dejafind.scan.grep_plan import Drain
    from dejafind.scan.grep_task import Result


class InputIsOutput(DejaError):
    """Searching a file would add to it without end."""

    def __init__(self, name: bytes) -> None:
        super().__init__(f"{os.fsdecode(name)}: input file is also the output")


class GnuPlan(Plan):
    """A plan whose pattern is compiled already."""

    spec: "GnuMatchSpec"

    def __init__(self, spec: "GnuMatchSpec", pattern: "Pattern", format: Format) -> None:
        self.pattern = pattern
        super().__init__(spec, format)

    def _compile(self, patterns: "Sequence[str]", syntax: str = "") -> "Pattern":
        return self.pattern


class GnuTask(GrepTask):
    """As GrepTask."""

    _plan: GnuPlan

    def __init__(self, plan: GnuPlan, ctx: "Context", drain: "Drain | None") -> None:
        super().__init__(plan, False, drain)
        self._cwd = ctx.cwd
        # Where standard input stands, if it is to be put back; the pipeline moves it ahead of the search.
        self._input_starts: dict[int, int] = {}
        if plan.spec.repositions_input:
            try:
                self._input_starts[ctx.stdin] = os.lseek(ctx.stdin, 0, os.SEEK_CUR)
            except OSError:  # it is a pipe
                pass

    def __call__(self, block: "Block") -> "Result":
        if block.source and (self._input_starts or self._plan.format.needs_sizes):
            return self._search_piece(block)
        return super().__call__(block)

    def _on_nul(self, block: "Block") -> int:
        if not self._plan.detects_binary:
            return 0
        return NUL_QUITS if self._plan.spec.binary == "skip" else NUL_HIDES

    def _search_one(self, block: "Block", index: int, error: Exception | None, into: Findings) -> bytes:
        if block.error_numbers()[index] != LEFT_OUT:
            return super()._search_one(block, index, error, into)
        into.add(InputIsOutput(block.part(index)[0]))
        return bytes([UNKNOWN])

    def _new_scan(self, block: "Block", name: bytes) -> "FileScan":
        from dejafind.scan.gnu_grep_file import GnuFileScan

        plan, on_nul = self._plan, self._on_nul(block)
        return GnuFileScan(plan, plan.spec, name, on_nul, block.origin, self._cwd, self._input_starts)
