"""From what the user typed to a matcher."""

from dejafind import _native
from dejafind.errors import PatternError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeAlias

    Requirement: TypeAlias = "bytes | tuple[str, list[Requirement]]"


class Pattern:
    def __init__(self, matcher: _native.Matcher, key: bytes, can_match_terminator: bool) -> None:
        self.matcher = matcher
        self.key = key
        self.can_match_terminator = can_match_terminator
        self.group_names: dict[str, int] = {}
        self.group_count = matcher.group_count()

    def requirement(self) -> "Requirement | None":
        """What every match holds, with ASCII case folded. None promises nothing."""
        return None


def compile_pattern(
    patterns: "Sequence[str]",
    *,
    syntax: str = "regex",
    case: str = "sensitive",
    word: bool = False,
    whole: bool = False,
    terminator: bytes = b"\n",
    multiline: bool = False,
    dotall: bool = False,
    crlf: bool = False,
    unicode: bool = True,
    names: bool = False,
) -> Pattern:
    caseless = case == "insensitive" or (case == "smart" and all(text == text.lower() for text in patterns))
    if syntax == "fixed":
        patterns = ["".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text) for text in patterns]
    source = "|".join(f"(?:{text.removeprefix('(?-u)')})" for text in patterns) or "(?!)"
    if whole:
        source = f"^(?:{source})$"
    elif word:
        source = rf"(?<!\w)(?:{source})(?!\w)"
    flags = "i" * caseless + "s" * (names or dotall) + "m" * (not names)
    encoded = f"{'(*ANYCRLF)' * crlf}(?{flags}){source}".encode(errors="surrogateescape")
    try:
        return Pattern(_native.Matcher(encoded, terminator), terminator + encoded, multiline)
    except ValueError as error:
        raise PatternError(f"bad regex: {error}") from None
