"""Compiles lines in the syntax of .gitignore into the rules that native/match/glob.c runs.

A big repository has thousands of such lines, read on every search. Nearly all are a name with at most one
star, which compile without the glob parser.
"""

from dejafind import _native
from dejafind.errors import DejaError, PatternError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias

    from dejafind.match.globs import Step

    Rule: TypeAlias = tuple[int, bytes, bytes, bytes]  # flags, prefix, steps, suffix

KEEPS = _native.RULE_KEEPS
DIRECTORIES_ONLY = _native.RULE_DIRECTORIES_ONLY
FILES_ONLY = _native.RULE_FILES_ONLY
WHOLE_PATH = _native.RULE_WHOLE_PATH


class IgnoreWarning(DejaError):
    """An ignore file, or a line of one, cannot be used. The search goes on without it."""


def _pack(kind: int, members: int) -> bytes:
    return _native.pack_glob_step(kind, members.to_bytes(32, "little"))


def _any_but(character: str) -> int:
    return (1 << 256) - 1 ^ 1 << ord(character)


_STAR = _pack(_native.STEP_MANY, _any_but("/"))
_SPECIAL = frozenset("?[{}\\")

EVERY_FILE: "Rule" = (FILES_ONLY, b"", _STAR, b"")
# fd and ripgrep do not hide a name that also ends in a dot.
HIDDEN: "Rule" = (0, b".", _STAR + _pack(_native.STEP_ONE, _any_but(".")), b"")


def file_rules(text: bytes, caseless: bool, report: "Callable[[str], None]") -> "list[Rule]":
    """The rules of an ignore file. Like fd and ripgrep, it stops at a line that is not UTF-8."""
    try:
        lines = text.decode().split("\n")
    except UnicodeDecodeError as error:
        lines = text[: error.start].decode().split("\n")[:-1]
        report(f"line {len(lines) + 1}: stream did not contain valid UTF-8")
    rules = []
    for number, line in enumerate(lines, 1):
        if line and line[0] != "#":
            try:
                line = line.lstrip("\ufeff") if number == 1 else line
                rules += line_rules(line.removesuffix("\r"), caseless, lenient=True)
            except PatternError as error:
                report(f"line {number}: {error}")
    return rules


def line_rules(line: str, caseless: bool, *, lenient: bool = False) -> "list[Rule]":
    """The rules of one line. `lenient` reads an unclosed `[` as itself, as git does."""
    glob = line if line.endswith("\\ ") else line.rstrip()
    if not glob or glob[0] == "#":
        return []
    flags = 0
    if glob[0] == "!":
        flags, glob = KEEPS, glob[1:]
    if glob[:1] == "/":
        flags, glob = flags | WHOLE_PATH, glob[1:]
    if glob[-1:] == "/":
        flags, glob = flags | DIRECTORIES_ONLY, glob[:-1].removesuffix("\\")
    if "/" in glob:
        flags |= WHOLE_PATH
        if glob.endswith("/**"):
            glob += "/*"
    elif not glob and not flags & WHOLE_PATH:
        glob = "*"
    return glob_rules(glob, flags, caseless, lenient=lenient, shown=line)


def glob_rules(
    glob: str, flags: int, caseless: bool, *, lenient: bool = False, shown: str = ""
) -> "list[Rule]":
    """The rules of one glob, matched against the name unless the flags say WHOLE_PATH."""
    if not caseless and _SPECIAL.isdisjoint(glob):
        prefix, star, suffix = glob.encode("utf-8", "surrogateescape").partition(b"*")
        if not star:
            return [(flags, prefix[:-1], b"", prefix[-1:])]  # split, so that both ends are prefiltered
        if b"*" not in suffix:
            return [(flags, prefix, _STAR, suffix)]
    from dejafind.match import globs

    rules = []
    for steps in globs.flat_ways(globs.parse(glob, caseless=caseless, lenient=lenient, shown=shown)):
        if not flags & WHOLE_PATH and any(members & globs.SLASH for _, members in steps):
            rules.append(_rule_of([(_native.STEP_DIRECTORIES, 0), *steps], flags | WHOLE_PATH, shown or glob))
        else:
            rules.append(_rule_of(steps, flags, shown or glob))
    return rules


def _rule_of(steps: "list[Step]", flags: int, shown: str) -> "Rule":
    """Literal bytes at either end become the prefix and the suffix, which reject most paths at once."""
    wildcards = [
        at for at, (kind, members) in enumerate(steps) if kind != _native.STEP_ONE or members.bit_count() != 1
    ]
    start, end = (wildcards[0], wildcards[-1] + 1) if wildcards else (0, 0)
    if end - start > _native.MAX_GLOB_STEPS:
        reason = f"it has more than {_native.MAX_GLOB_STEPS} bytes from its first wildcard to its last"
        raise PatternError(f"error parsing glob {shown!r}: {reason}")
    prefix, suffix = (bytes(bit.bit_length() - 1 for _, bit in part) for part in (steps[:start], steps[end:]))
    return flags, prefix, b"".join([_pack(*step) for step in steps[start:end]]), suffix
