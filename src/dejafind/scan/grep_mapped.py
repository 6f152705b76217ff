"""A search of a large file through one mapping, if it is multiline or has huge lines. That saves copies.

Output goes out as it is found, each part once the file has proved to be no shorter than it was.
"""

import os

from dejafind._native import MATCHED_UNSEEN, UNKNOWN, WRITES_TEXT, map_text
from dejafind.blocks.block import PieceSource, piece
from dejafind.errors import DejaError
from dejafind.scan.grep_plan import BinaryMatch, Findings, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind._native.grep import Output


class _Truncated(Exception):
    pass


def search_mapped(plan: Plan, source: PieceSource, on_nul: int, into: Findings) -> bytes:
    """Returns the file's outcome; or nothing, with nothing added, if its pieces must be searched instead."""
    if not source.mappable or (mapping := map_text(source.mappable.number)) is None:
        return b""
    whole = piece(source, memoryview(mapping), 0, True, True)
    line_end = plan.line_end if plan.format.writes == WRITES_TEXT else b"\n"
    has_output = is_within_line = False

    def sink(output: "Output") -> None:
        nonlocal has_output, is_within_line
        if mapping.has_lost_text():
            raise _Truncated
        has_output = True
        if output and isinstance(output, bytes):
            is_within_line = output[-1] != line_end[-1]
        into.sink(output)

    try:
        found = plan.kernel.search_files(whole.data, whole.parts, whole.names, on_nul, 0, sink)
        if not (found.outcomes or found.failure):
            return b""
        sink(found.output)
        into.count(found.totals)
        if MATCHED_UNSEEN in found.outcomes:
            into.add(BinaryMatch(source.name))
        failure = found.failure
    except _Truncated:
        if not has_output:
            return b""
        if is_within_line:  # or the next file's first line would continue it
            into.add(line_end)
        failure = "the file was truncated while it was being searched"
    if failure:
        into.add(DejaError(f"{os.fsdecode(source.name)}: {failure}"))
    return bytes([UNKNOWN]) if failure else found.outcomes
