"""Writes what a search finds to the caller's output, as it arrives, and the totals of --stats."""

import time

from dejafind.context import Context
from dejafind.output.grep_spec import GrepOutput
from dejafind.query.grep import MatchSpec
from dejafind.query.inputs import Batch, ExplicitPaths
from dejafind.scan.grep_plan import Findings, Format

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from dejafind.query.inputs import Input


class GrepPrinter:
    """Prints one search, which must be made with `format`. Errors go to ctx.on_error, in their place."""

    def __init__(self, spec: GrepOutput, match: MatchSpec, ctx: Context) -> None:
        self._spec = spec
        self._ctx = ctx
        self._shows_lines = spec.mode in ("lines", "json") and not spec.quiet
        self._separator = b""  # to take off the start of the first write
        self._pending: list[bytes] = []
        self._printed = self._nanoseconds = 0
        self.totals = Findings()
        self.format: Format
        if not self._shows_lines:
            from dejafind.output.grep_summary import SummaryFormat

            self.format = SummaryFormat(spec, match)
        elif spec.mode == "json":
            from dejafind.output.grep_json import JsonFormat

            self.format = JsonFormat(spec)
        else:
            from dejafind.output.grep_text import TextFormat

            self.format = TextFormat(spec, match)
            self._separator = self.format.separator

    def print_findings(self, search: "Iterable[Findings]") -> bool:
        """Print the items of each block in one write. Returns whether the search succeeded."""
        spec, totals, started = self._spec, self.totals, time.monotonic_ns()
        stops_at_first = spec.quiet and not spec.stats
        for found in search:
            totals.count(found.files, found.matched_files, found.matched_lines, found.matches, found.searched)
            for item in found.items:
                if isinstance(item, Exception):
                    self._flush()
                    self._ctx.on_error(item)
                elif stops_at_first:
                    return True
                elif isinstance(item, bytes):
                    self._pending.append(item)
                    if spec.stats and self._shows_lines:
                        self._printed += self._counted_length(item)
            self._flush()
        totals.count(self._ctx.stats.ruled_out_files, 0, 0, 0, self._ctx.stats.ruled_out_bytes)
        self._nanoseconds = time.monotonic_ns() - started
        return totals.matched_files > 0 if self._shows_lines else self.format.succeeded

    def print_statistics(self) -> None:
        """Print the totals of what `print_findings` was given."""
        totals, seconds = self.totals, self._nanoseconds / 1e9
        if self._spec.mode == "json":
            from dejafind.output.grep_json import summary

            self._ctx.out.write(summary(totals, self._printed, self._nanoseconds))
            return
        self._ctx.say(
            f"\n{totals.matches} matches\n{totals.matched_lines} matched lines\n"
            f"{totals.matched_files} files contained matches\n{totals.files} files searched\n"
            f"{self._printed} bytes printed\n{totals.searched} bytes searched\n"
            f"{seconds:.6f} seconds spent searching\n{seconds:.6f} seconds total"
        )

    def _flush(self) -> None:
        if self._pending:
            text = b"".join(self._pending)
            self._pending.clear()
            if self._separator and text.startswith(self._separator):
                self._printed -= len(self._separator)
                text = text[len(self._separator) :]
            self._separator = b""
            self._ctx.out.write(text)

    def _counted_length(self, item: bytes) -> int:
        """As ripgrep counts the bytes printed: without escape sequences, or the JSON that ends a file."""
        if self._spec.mode == "json":
            return 0 if item.startswith(b'{"type":"end"') else len(item)
        if not self._spec.colors.end:
            return len(item)
        import re

        return len(re.sub(rb"\x1b(\[[\d;]+m|\]8;;[^\x1b]*\x1b\\)", b"", item))


def print_files(inputs: "Iterable[Input]", spec: GrepOutput, ctx: Context) -> bool:
    """Print the paths for --files. Returns whether there was one."""
    end, found = b"\0" if spec.null else b"\n", False
    for given in inputs:
        paths = given.paths if isinstance(given, Batch) else given.name + b"\0"
        if isinstance(given, ExplicitPaths):
            paths = b"".join([path + b"\0" for path in given.split() if _exists(path, ctx)])
        found = found or bool(paths)
        if spec.quiet:
            if found:
                break
        elif spec.colors.end or spec.path_separator:
            ctx.out.write(b"".join([spec.label(path) + end for path in paths.split(b"\0")[:-1]]))
        else:
            ctx.out.write(paths.replace(b"\0", end))
    return found


def _exists(path: bytes, ctx: Context) -> bool:
    try:
        ctx.cwd.stat(path)
    except OSError as error:
        ctx.on_error(error)
        return False
    return True
