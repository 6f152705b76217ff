"""`deja grep`: reads the command line, runs the search, and prints."""

import os
import stat
import time

from dejafind import _native
from dejafind.blocks.inputs import Descriptor, Named
from dejafind.cli import console
from dejafind.cli.grep_flags import COMMAND as COMMAND
from dejafind.cli.grep_options import Options
from dejafind.cli.grep_summary import SummaryFormat
from dejafind.cli.grep_text import TextFormat
from dejafind.cli.parser import parse
from dejafind.engine import grep
from dejafind.engine.session import Session
from dejafind.errors import UsageError
from dejafind.query import Entries
from dejafind.scan.grep_file import Findings
from dejafind.scan.grep_plan import Format

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.engine.inputs import Operand


def run(arguments: list[str]) -> int:
    options = Options()
    words = parse(COMMAND, arguments, options)
    complaints = _Complaints(options)
    if options.reads_config and (configured := _configured_arguments(complaints)):
        complaints.options = options = Options()
        words = parse(COMMAND, [*configured, *arguments], options)
    if options.mode in ("type-list", "pcre2-version", "generate"):
        return _tell(options)
    if options.mode != "files":
        options.patterns = _patterns(options, words)
    if options.type_changes:
        _apply_types(options)
    operands = _operands(options, words)
    is_one_file = len(operands) == 1 and not _is_directory(operands[0])
    options.settle(is_one_file=is_one_file, is_only_stdin=is_one_file and not isinstance(operands[0], bytes))

    search = None if options.mode == "files" else grep.Grep(options, _format(options))
    if search and (options.max_count == 0 or not (options.patterns or options.invert)):
        return 1
    with Session(options, complaints.add, options.threads) as session:
        session.count_skipped = not options.quiet and os.isatty(1) and os.isatty(2)
        if search:
            succeeded = _search(search, session, options, operands, complaints)
        else:
            succeeded = _list_files(session, options, operands, complaints)
        if not succeeded and session.count_skipped and session.skipped:
            skipped = (
                "1 hidden or ignored entry was"
                if session.skipped == 1
                else f"{session.skipped:,} hidden or ignored entries were"
            )
            console.warn(f"nothing found; {skipped} skipped (-uu takes in those too)")
        if options.explain:
            for line in session.explanation():
                console.warn(line)
    if succeeded and (options.quiet or not complaints.are_errors):
        return 0
    return 2 if complaints.are_errors else 1


class _Complaints:
    are_errors = False

    def __init__(self, options: Options) -> None:
        self.options = options

    def add(self, error: Exception) -> None:
        from dejafind.match.ignore import IgnoreWarning

        is_warning = isinstance(error, IgnoreWarning)
        self.are_errors |= not is_warning
        if self.options.messages and (self.options.ignore_messages or not is_warning):
            number = error.errno if isinstance(error, OSError) else None
            console.warn(console.describe(error) + (f" (os error {number})" if number else ""))


def _configured_arguments(complaints: _Complaints) -> list[str]:
    path = os.environ.get("RIPGREP_CONFIG_PATH")
    if not path:
        return []
    try:
        with open(path, "rb") as file:
            lines = [line.strip() for line in file.read().removeprefix(b"\xef\xbb\xbf").split(b"\n")]
    except OSError as error:
        if complaints.options.messages:
            console.warn(f"RIPGREP_CONFIG_PATH: {console.describe(error)}")
        return []
    if any(b"\0" in line for line in lines):
        raise UsageError(f"RIPGREP_CONFIG_PATH: {path}: holds a NUL byte, so it is not a text file in UTF-8")
    return [os.fsdecode(line) for line in lines if line and not line.startswith(b"#")]


def _tell(options: Options) -> int:
    if options.mode == "generate":
        from dejafind.cli.generate import render

        console.write(render(COMMAND, options.generate).encode())
    elif options.mode == "pcre2-version":
        version, has_jit = _native.pcre2_version()
        console.say(
            f"PCRE2 {version.split()[0]} is available (JIT is {'available' if has_jit else 'unavailable'})"
        )
    else:
        types = sorted(_apply_types(options).items())
        console.write(
            os.fsencode("".join([f"{name}: {', '.join(sorted(globs))}\n" for name, globs in types]))
        )
        return 0 if types else 1
    return 0


def _apply_types(options: Options) -> dict[str, list[str]]:
    """Set the globs of -t and -T, and return those of every type."""
    from dejafind.match.file_types import FileTypes

    types, chosen = FileTypes(), []
    for change, value in options.type_changes:
        if change == "add":
            types.add(value)
        elif change == "clear":
            types.clear(value)
        else:
            chosen.append((value, change == "select"))
    options.type_globs = types.choose(chosen)
    return types.globs


def _patterns(options: Options, words: list[str]) -> list[str]:
    """Those of -e and -f, or else the first of `words`, which is taken off."""
    if not options.pattern_sources:
        if not words:
            raise UsageError("expected a pattern to search for")
        return [words.pop(0)]
    if options.pattern_sources.count(("-", True)) + ("-" in words) > 1:
        raise UsageError("standard input can be read only once: for patterns, or as text to search")
    patterns = []
    for text, is_file in options.pattern_sources:
        patterns += _patterns_in(text) if is_file else [text]
    return list(dict.fromkeys(patterns))


def _patterns_in(path: str) -> list[str]:
    with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
        lines = [line[:-2] if line.endswith(b"\r\n") else line.removesuffix(b"\n") for line in file]
    patterns = []
    for number, line in enumerate(lines, 1):
        try:
            patterns.append(line.decode())
        except UnicodeDecodeError:
            raise UsageError(
                f"{path}:{number}: the pattern is not UTF-8; write a byte as (?-u:\\xFF)"
            ) from None
    return patterns


def _operands(options: Options, words: list[str]) -> "list[Operand]":
    if "" in words:  # it would mean the current directory to the engine
        raise UsageError("a path cannot be empty")
    if not words:
        is_free = options.mode != "files" and ("-", True) not in options.pattern_sources
        if not (is_free and _stdin_has_text()):
            return [b""]
    return [Descriptor(b"<stdin>", 0) if word == "-" else os.fsencode(word) for word in words or ["-"]]


def _stdin_has_text() -> bool:
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _is_directory(operand: "Operand") -> bool:
    return isinstance(operand, bytes) and os.path.isdir(operand or b".")


def _format(options: Options) -> Format:
    if options.quiet or options.mode not in ("lines", "json"):
        return SummaryFormat(options)
    if options.mode == "lines":
        return TextFormat(options)
    from dejafind.cli.grep_json import JsonFormat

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
    session: Session,
    options: Options,
    operands: "Sequence[Operand]",
    complaints: _Complaints,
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


def _counted_length(item: bytes, options: Options) -> int:
    """As ripgrep counts the bytes printed: without escape sequences, or the JSON that ends a file."""
    if options.mode == "json":
        return 0 if item.startswith(b'{"type":"end"') else len(item)
    if not options.colors.end:
        return len(item)
    import re

    return len(re.sub(rb"\x1b(\[[\d;]+m|\]8;;[^\x1b]*\x1b\\)", b"", item))


def _statistics(options: Options, totals: Findings, printed: int, nanoseconds: int) -> bytes:
    if options.mode == "json":
        from dejafind.cli.grep_json import summary

        return summary(totals, printed, nanoseconds)
    return (
        f"\n{totals.matches} matches\n{totals.matched_lines} matched lines\n"
        f"{totals.matched_files} files contained matches\n{totals.files} files searched\n"
        f"{printed} bytes printed\n{totals.searched} bytes searched\n"
        f"{nanoseconds / 1e9:.6f} seconds spent searching\n{nanoseconds / 1e9:.6f} seconds total\n"
    ).encode()


def _list_files(
    session: Session, options: Options, operands: "Sequence[Operand]", complaints: _Complaints
) -> bool:
    end, found = b"\0" if options.null else b"\n", False
    for given in grep.files(session, options, operands):
        paths = given.paths if isinstance(given, Entries) else given.name + b"\0"
        if isinstance(given, Named):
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


def _exists(path: bytes, complaints: _Complaints) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        complaints.add(error)
        return False
    return True
