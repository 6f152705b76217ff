"""Assertions such as ^ and \\b, as masks.

A mask has a bit for each pair of sides (kinds of character before and after a position) that the assertion
allows, so the kernels need no code for any one assertion.
"""

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.match import PatternOptions

NamedMask = tuple[str, int, bool]  # a name, the mask, and whether it needs to know \w beyond ASCII

# Sets of sides, with a bit for each. native/match/characters.h explains them.
_EDGE = 1 << _native.SIDE_EDGE
_LINE_FEED = 1 << _native.SIDE_LINE_FEED
_CARRIAGE_RETURN = 1 << _native.SIDE_CARRIAGE_RETURN
_ASCII_WORD = 1 << _native.SIDE_ASCII_WORD
_WIDE_WORD = 1 << _native.SIDE_WIDE_WORD
_INVALID = 1 << _native.SIDE_INVALID
_ANY = (1 << _native.SIDE_COUNT) - 1


def anchor(start: bool, lines: bool = False, crlf: bool = False, terminated: bool = False) -> NamedMask:
    """^ or $. `terminated` says that the subject had a line feed after it, which was left out."""
    breaks = _EDGE | _LINE_FEED * lines | _CARRIAGE_RETURN * (lines and crlf)
    mask = _native.assertion_mask(breaks, _ANY) if start else _native.assertion_mask(_ANY, breaks)
    if lines and crlf:
        mask &= ~_native.assertion_mask(_CARRIAGE_RETURN, _LINE_FEED | _EDGE * terminated)
    return ("^" if start else "$") + "m" * lines + "R" * (lines and crlf), mask, False


def boundary(name: str, unicode: bool) -> NamedMask:
    """\\b, \\B, or \\b{name}."""
    word = _ASCII_WORD | _WIDE_WORD * unicode
    other = _ANY & ~word
    # An assertion that needs no word character refuses invalid bytes, or it would hold inside a character.
    valid_other = other & ~_INVALID if unicode else other
    pairs = {
        "b": [(other, word), (word, other)],
        "B": [(word, word), (valid_other, valid_other)],
        "start": [(other, word)],
        "end": [(word, other)],
        "start-half": [(valid_other, _ANY)],
        "end-half": [(_ANY, valid_other)],
    }
    return name, sum(_native.assertion_mask(before, after) for before, after in pairs[name]), unicode


def around_pattern(options: "PatternOptions") -> tuple[NamedMask, NamedMask]:
    """The assertions that -w puts before and after the pattern; without -w, those of -x."""
    if not options.word:
        lines, terminated = not options.names, not options.multiline
        return anchor(True, lines, options.crlf, terminated), anchor(False, lines, options.crlf, terminated)
    return boundary("start-half", options.unicode), boundary("end-half", options.unicode)
