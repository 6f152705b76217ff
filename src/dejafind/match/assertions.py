"""Assertions such as ^ and \\b. Each is a mask with a bit for every pair of kinds of character that it allows
before and after a position, so the kernels need know none of them.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from dejafind.match.pattern import Options

Assertion = tuple[str, int, bool]  # a name, the mask, and whether it needs to know \w beyond ASCII

# As in characters.h. EDGE is either end of the subject; INVALID is a byte that is not part of a character.
_KINDS = EDGE, LINE_FEED, CARRIAGE_RETURN, ASCII_WORD, WIDE_WORD, OTHER, INVALID = range(7)


def _mask(before: "Iterable[int]", after: "Iterable[int]") -> int:
    row = sum(1 << kind for kind in after)
    return sum(row << kind * len(_KINDS) for kind in before)


def anchor(start: bool, lines: bool = False, crlf: bool = False, terminated: bool = False) -> Assertion:
    """^ or $. `terminated` says that the subject had a line feed after it, which was left out."""
    breaks = [EDGE, LINE_FEED, CARRIAGE_RETURN][: 1 + lines + (lines and crlf)]
    mask = _mask(breaks, _KINDS) if start else _mask(_KINDS, breaks)
    if lines and crlf:
        mask &= ~_mask([CARRIAGE_RETURN], [LINE_FEED, EDGE] if terminated else [LINE_FEED])
    return ("^" if start else "$") + "m" * lines + "R" * (lines and crlf), mask, False


def boundary(name: str, unicode: bool) -> Assertion:
    """\\b, \\B, or \\b{name}."""
    word = {ASCII_WORD, WIDE_WORD} if unicode else {ASCII_WORD}
    other = set(_KINDS) - word
    # So that nothing matches inside a character, an invalid byte is not enough where no word is asked for.
    clear = other - {INVALID} if unicode else other
    pairs: dict[str, list[tuple[Iterable[int], Iterable[int]]]] = {
        "b": [(other, word), (word, other)],
        "B": [(word, word), (clear, clear)],
        "start": [(other, word)],
        "end": [(word, other)],
        "start-half": [(clear, _KINDS)],
        "end-half": [(_KINDS, clear)],
    }
    return name, sum(_mask(before, after) for before, after in pairs[name]), unicode


def around_pattern(options: "Options") -> tuple[Assertion, Assertion]:
    """What -w puts before and after the pattern, or else -x."""
    if not options.word:
        lines, terminated = not options.names, not options.multiline
        return anchor(True, lines, options.crlf, terminated), anchor(False, lines, options.crlf, terminated)
    return boundary("start-half", options.unicode), boundary("end-half", options.unicode)
