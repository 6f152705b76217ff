"""Assertions such as ^ and \\b. Each is a mask with a bit for every pair of kinds of character that it allows
before and after a position, so the kernels need know none of them.
"""

from dejafind.match.nodes import READS_BYTES, READS_CHARACTERS, Look

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from dejafind.match.pattern import Options
    from dejafind.match.sets import Set

# As in characters.h. EDGE is either end of the subject; INVALID is a byte that is not part of a character.
_KINDS = EDGE, LINE_FEED, CARRIAGE_RETURN, ASCII_WORD, WIDE_WORD, OTHER, INVALID = range(7)


def _mask(before: "Iterable[int]", after: "Iterable[int]") -> int:
    row = sum(1 << kind for kind in after)
    return sum(row << kind * len(_KINDS) for kind in before)


def anchor(start: bool, lines: bool = False, crlf: bool = False, terminated: bool = False) -> Look:
    """^ or $. `terminated` says that the subject had a line feed after it, which was left out."""
    breaks = [EDGE, LINE_FEED, CARRIAGE_RETURN][: 1 + lines + (lines and crlf)]
    mask = _mask(breaks, _KINDS) if start else _mask(_KINDS, breaks)
    if lines and crlf:
        mask &= ~_mask([CARRIAGE_RETURN], [LINE_FEED, EDGE] if terminated else [LINE_FEED])
    return Look(("^" if start else "$") + "m" * lines + "R" * (lines and crlf), mask)


def boundary(name: str, unicode: bool) -> Look:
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
    mask = sum(_mask(before, after) for before, after in pairs[name])
    splits_characters = mask & _mask([INVALID], [INVALID])
    return Look(name, mask, READS_CHARACTERS if unicode else READS_BYTES if splits_characters else 0)


def around_pattern(options: "Options") -> tuple[Look, Look]:
    """What -x or -w puts before and after the pattern."""
    if options.whole:
        lines, terminated = not options.names, not options.multiline
        return anchor(True, lines, options.crlf, terminated), anchor(False, lines, options.crlf, terminated)
    return boundary("start-half", options.unicode), boundary("end-half", options.unicode)


def word_set(assertions: "Iterable[Look]") -> "Set":
    """The characters of \\w, if any of these needs them."""
    if not any(look.reading == READS_CHARACTERS for look in assertions):
        return ()
    from dejafind.match.unicode_sets import WORD

    return WORD
