"""From the command line of `deja grep`, and the files it names, to options and operands."""

import os
import stat

from dejafind.blocks.inputs import Descriptor
from dejafind.cli import console
from dejafind.dialects.rg_flags import COMMAND
from dejafind.dialects.rg_options import RgFlags
from dejafind.errors import UsageError, is_shortage
from dejafind.flags.parser import parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.engine.inputs import Operand


def read_flags(arguments: list[str]) -> tuple[RgFlags, list[str]]:
    """The options, and the words that are not flags. Those of the config file come first."""
    options = RgFlags()
    words = parse(COMMAND, arguments, options)
    if options.reads_config and (configured := _configured_arguments(options)):
        options = RgFlags()
        words = parse(COMMAND, [*configured, *arguments], options)
    return options, words


def _configured_arguments(options: RgFlags) -> list[str]:
    path = os.environ.get("RIPGREP_CONFIG_PATH")
    if not path:
        return []
    try:
        with open(path, "rb") as file:
            lines = [line.strip() for line in file.read().removeprefix(b"\xef\xbb\xbf").split(b"\n")]
    except OSError as error:
        if is_shortage(error):
            raise
        if options.messages:
            console.warn(f"RIPGREP_CONFIG_PATH: {console.describe(error)}")
        return []
    if any(b"\0" in line for line in lines):
        raise UsageError(f"RIPGREP_CONFIG_PATH: {path}: holds a NUL byte, so it is not a text file in UTF-8")
    return [os.fsdecode(line) for line in lines if line and not line.startswith(b"#")]


def apply_types(options: RgFlags) -> dict[str, list[str]]:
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


def take_patterns(options: RgFlags, words: list[str]) -> list[str]:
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


def operands_of(options: RgFlags, words: list[str]) -> "list[Operand]":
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
