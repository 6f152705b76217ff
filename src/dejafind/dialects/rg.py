"""`deja grep`: reads the command line, runs the search, and prints."""

import os
import stat
import time

from dejafind import _native
from dejafind.blocks.inputs import ExplicitPaths
from dejafind.cli import console
from dejafind.dialects.rg_arguments import apply_types, operands_of, read_flags, take_patterns
from dejafind.dialects.rg_flags import COMMAND as COMMAND
from dejafind.dialects.rg_options import RgFlags
from dejafind.engine import grep
from dejafind.errors import UsageError
from dejafind.output.grep_summary import SummaryFormat
from dejafind.output.grep_text import TextFormat
from dejafind.query import Batch
from dejafind.scan.grep_file import Findings
from dejafind.scan.grep_plan import Format

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dejafind.engine.inputs import Operand
    from dejafind.engine.session import Session


def run(arguments: list[str]) -> int:
    options, words = read_flags(arguments)
    if options.mode in ("type-list", "pcre2-version", "generate"):
        return _tell(options)
    if options.mode != "files":
        options.patterns = take_patterns(options, words)
    if options.type_changes:
        apply_types(options)
    operands = operands_of(options, words)
    walks = any(map(_is_directory, operands))
    is_one_file = len(operands) == 1 and not walks
    options.settle(is_one_file=is_one_file, is_only_stdin=is_one_file and not isinstance(operands[0], bytes))

    search = None if options.mode == "files" else _grep(options)
    if search and (options.max_count == 0 or not (options.patterns or options.invert)):
        return 1
    complaints = _ErrorReporter(options)

    def carry_out(session: "Session | None") -> bool:
        if search:
            return _search(search, session, options, operands, complaints)
        return _list_files(session, options, operands, complaints)

    # Files and pipes need no session, whose imports would be a quarter of the start-up.
    succeeded = _in_session(carry_out, options, complaints) if walks or options.explain else carry_out(None)
    if succeeded and (options.quiet or not complaints.are_errors):
        return 0
    return 2 if complaints.are_errors else 1


def _in_session(
    carry_out: "Callable[[Session], bool]", options: RgFlags, complaints: "_ErrorReporter"
) -> bool:
    from dejafind.engine.session import Session

    tells_skipped = not options.quiet and os.isatty(1) and os.isatty(2)
    with Session(options, complaints.add, options.threads) as session:
        session.count_skipped |= tells_skipped
        succeeded = carry_out(session)
        if tells_skipped and not succeeded and (count := session.skipped):
            what = "file or directory" if count == 1 else "files and directories"
            console.warn(
                f"nothing found; the ignore and hidden rules skipped {count:,} {what} (-uu does not)"
            )
        if options.explain:
            for line in session.explanation():
                console.warn(line)
    return succeeded


class _ErrorReporter:
    are_errors = False

    def __init__(self, options: RgFlags) -> None:
        self.options = options

    def add(self, error: Exception) -> None:
        from dejafind.match.ignore import IgnoreWarning

        is_warning = isinstance(error, IgnoreWarning)
        self.are_errors |= not is_warning
        if self.options.messages and (self.options.ignore_messages or not is_warning):
            number = error.errno if isinstance(error, OSError) else None
            console.warn(console.describe(error) + (f" (os error {number})" if number else ""))


def _tell(options: RgFlags) -> int:
    if options.mode == "generate":
        from dejafind.flags.generate import render

        console.write(render(COMMAND, options.generate).encode())
    elif options.mode == "pcre2-version":
        version, has_jit = _native.pcre2_version()
        console.say(
            f"PCRE2 {version.split()[0]} is available (JIT is {'available' if has_jit else 'unavailable'})"
        )
    else:
        types = sorted(apply_types(options).items())
        console.write(
            os.fsencode("".join([f"{name}: {', '.join(sorted(globs))}\n" for name, globs in types]))
        )
        return 0 if types else 1
    return 0


def _is_directory(operand: "Operand") -> bool:
    return isinstance(operand, bytes) and os.path.isdir(operand or b".")


def _grep(options: RgFlags) -> grep.Grep:
    if not options.is_offloaded:
        return grep.Grep(options, _format(options))
    from dejafind.dialects.places import placed_grep

    return placed_grep(options, _format(options))


def _format(options: RgFlags) -> Format:
    if options.quiet or options.mode not in ("lines", "json"):
        return SummaryFormat(options)
    if options.mode == "lines":
        return TextFormat(options)
    from dejafind.output.grep_json import JsonFormat

    return JsonFormat(options)


def _output_file() -> tuple[int, int]:
    """The device and inode of the output if it is a file, since searching that would never end."""
    try:
        status = os.fstat(1)
    except OSError:
        return 0, 0
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else (0, 0)


def _search(
    search: grep.Grep,
    session: "Session | None",
    options: RgFlags,
    operands: "Sequence[Operand]",
    complaints: _ErrorReporter,
) -> bool:
    started, format, totals = time.monotonic_ns(), search.plan.format, Findings()
    output = _Output(format.separator if isinstance(format, TextFormat) else b"")
    stops_at_first, printed = options.quiet and not options.stats, 0
    results = search.findings(session, operands, _output_file())
    try:
        for found in results:
            totals.count(found.files, found.matched_files, found.matched_lines, found.matches, found.searched)
            for item in found.items:
                if isinstance(item, Exception):
                    output.flush()
                    complaints.add(item)
                elif stops_at_first:
                    return True
                elif isinstance(item, bytes):
                    output.pending.append(item)
                    printed += _counted_length(item, options) if options.stats else 0
            output.flush()
    finally:
        results.close()

    if session:
        totals.count(session.ruled_out_files, 0, 0, 0, session.ruled_out_bytes)
    if operands == [b""] and not totals.files and not complaints.are_errors:
        complaints.add(
            UsageError("no files were searched; --files shows what the ignore rules and filters leave")
        )
    if options.stats:
        printed = 0 if isinstance(format, SummaryFormat) else printed - output.dropped
        console.write(_statistics(options, totals, printed, time.monotonic_ns() - started))
    return format.succeeded if isinstance(format, SummaryFormat) else totals.matched_files > 0


class _Output:
    """Writes what one block gave at once."""

    def __init__(self, separator: bytes) -> None:
        self._separator = separator
        self.pending: list[bytes] = []
        self.dropped = 0

    def flush(self) -> None:
        if self.pending:
            text = b"".join(self.pending)
            self.pending.clear()
            if self._separator and text.startswith(self._separator):  # nothing comes before the first file
                self.dropped = len(self._separator)
                text = text[self.dropped :]
            self._separator = b""
            console.write(text)


def _counted_length(item: bytes, options: RgFlags) -> int:
    """As ripgrep counts the bytes printed: without escape sequences, or the JSON that ends a file."""
    if options.mode == "json":
        return 0 if item.startswith(b'{"type":"end"') else len(item)
    if not options.colors.end:
        return len(item)
    import re

    return len(re.sub(rb"\x1b(\[[\d;]+m|\]8;;[^\x1b]*\x1b\\)", b"", item))


def _statistics(options: RgFlags, totals: Findings, printed: int, nanoseconds: int) -> bytes:
    if options.mode == "json":
        from dejafind.output.grep_json import summary

        return summary(totals, printed, nanoseconds)
    return (
        f"\n{totals.matches} matches\n{totals.matched_lines} matched lines\n"
        f"{totals.matched_files} files contained matches\n{totals.files} files searched\n"
        f"{printed} bytes printed\n{totals.searched} bytes searched\n"
        f"{nanoseconds / 1e9:.6f} seconds spent searching\n{nanoseconds / 1e9:.6f} seconds total\n"
    ).encode()


def _list_files(
    session: "Session | None", options: RgFlags, operands: "Sequence[Operand]", complaints: _ErrorReporter
) -> bool:
    end, found = b"\0" if options.null else b"\n", False
    for given in grep.files(session, options, operands):
        paths = given.paths if isinstance(given, Batch) else given.name + b"\0"
        if isinstance(given, ExplicitPaths):
            paths = b"".join([path + b"\0" for path in paths.split(b"\0")[:-1] if _exists(path, complaints)])
        found = found or bool(paths)
        if options.quiet:
            if found:
                break
        elif options.colors.end or options.path_separator:
            console.write(b"".join([options.label(path) + end for path in paths.split(b"\0")[:-1]]))
        else:
            console.write(paths.replace(b"\0", end))
    return found


def _exists(path: bytes, complaints: _ErrorReporter) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        complaints.add(error)
        return False
    return True
