"""Writes what a search finds to the caller's output, as it arrives, and the totals of --stats."""

import time

from dejafind._native import Grep
from dejafind.context import Context, Writer
from dejafind.output.grep_formats import format_for, path_settings
from dejafind.output.grep_spec import GrepOutput
from dejafind.query.grep import MatchSpec
from dejafind.query.inputs import Batch, ExplicitPaths
from dejafind.scan.grep_plan import BinaryMatch, Findings, Format

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from dejafind.query.inputs import Input

_JSON_SUMMARY = (
    b'{"data":{"elapsed_total":%b,"stats":{"bytes_printed":%d,"bytes_searched":%d,"elapsed":%b,'
    b'"matched_lines":%d,"matches":%d,"searches":%d,"searches_with_match":%d}},"type":"summary"}\n'
)
_LARGEST_JOINED = 1 << 16  # up to this many bytes, one copy costs less than several writes
# After so much output a pipe is widened, since its default size costs a context switch for every 64 KiB.
_MUCH_OUTPUT, _PIPE_SIZE = 4 << 20, 256 << 10


class GrepPrinter:
    """Prints one search, which must be made with `format`. Errors go to ctx.on_error, in their place."""

    def __init__(
        self, spec: GrepOutput, match: MatchSpec, ctx: Context, format: Format | None = None
    ) -> None:
        self._spec = spec
        self._ctx = ctx
        self._nanoseconds = self._written = 0
        self.totals = Findings()
        self.format = format or format_for(spec, match)
        # To take off the start of the first write.
        self._separator = self.format.separator

    def print_findings(self, search: "Iterable[Findings]") -> bool:
        """Print all that a search yields. Returns whether it succeeded."""
        totals, started = self.totals, time.monotonic_ns()
        for found in search:
            totals.count(found.totals)
            self.drain(found)
            if totals.results and self.format.ends_at_first_result:
                return True
        totals.files += self._ctx.stats.ruled_out_files
        totals.searched += self._ctx.stats.ruled_out_bytes
        self._nanoseconds = time.monotonic_ns() - started
        return totals.results > 0

    def drain(self, found: Findings) -> int | None:
        """Print the items and take them out. A search calls this when one block has very much output.

        Returns the output's descriptor, once writing to it is all that is left to do.
        """
        self._ctx.cancellation.check()
        items, found.items = found.items, []
        text: bytes | memoryview = b""
        for item in items:
            if isinstance(item, bytes) and len(text) + len(item) <= _LARGEST_JOINED:
                text = b"".join([text, item]) if text else item
                continue
            self._write(text)
            text = item if isinstance(item, bytes | memoryview) else b""
            if isinstance(item, BinaryMatch):  # to GNU grep, its lines were a group
                self._separator = b""
            if isinstance(item, Exception):
                self._ctx.on_error(item)
        self._write(text)
        out = self._ctx.out
        return out.descriptor if type(out) is Writer and self._written > _MUCH_OUTPUT else None

    def print_statistics(self) -> None:
        """Print the totals of what `print_findings` was given."""
        totals, seconds = self.totals, self._nanoseconds / 1e9
        if self._spec.mode == "json":
            whole, rest = divmod(self._nanoseconds, 10**9)
            elapsed = b'{"human":"%.6fs","nanos":%d,"secs":%d}' % (seconds, rest, whole)
            counts = totals.matched_lines, totals.matches, totals.files, totals.matched_files
            self._ctx.out.write(_JSON_SUMMARY % (elapsed, totals.printed, totals.searched, elapsed, *counts))
            return
        self._ctx.say(
            f"\n{totals.matches} matches\n{totals.matched_lines} matched lines\n"
            f"{totals.matched_files} files contained matches\n{totals.files} files searched\n"
            f"{totals.printed} bytes printed\n{totals.searched} bytes searched\n"
            f"{seconds:.6f} seconds spent searching\n{seconds:.6f} seconds total"
        )

    def _write(self, text: bytes | memoryview) -> None:
        if text:
            skipped = len(self._separator) if text[: len(self._separator)] == self._separator else 0
            self._separator = b""
            self.totals.printed -= skipped
            self._written += len(text)
            if self._written - len(text) <= _MUCH_OUTPUT < self._written and self._ctx.out.descriptor >= 0:
                from dejafind.system.read_hints import resize_pipe

                resize_pipe(self._ctx.out.descriptor, _PIPE_SIZE)
            self._ctx.out.write(memoryview(text)[skipped:])


def print_files(inputs: "Iterable[Input]", spec: GrepOutput, ctx: Context) -> bool:
    """Print the paths for --files. Returns whether there was one."""
    end, found = b"\0" if spec.null else b"\n", False
    is_styled = spec.colors.end or spec.path_separator
    kernel = Grep(None, None, (), {**path_settings(spec), "line_end": end}) if is_styled else None
    for given in inputs:
        paths = given.paths if isinstance(given, Batch) else given.name + b"\0"
        if isinstance(given, ExplicitPaths):
            paths = b"".join([path + b"\0" for path in given.split() if _exists(path, ctx)])
        found = found or bool(paths)
        if spec.quiet:
            if found:
                break
        elif kernel:
            ctx.out.write(kernel.list_paths(paths, ctx.out.write))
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
