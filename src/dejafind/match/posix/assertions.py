"""GNU's assertions, as the masks of match/assertions.py. A byte that is not UTF-8 is no part of a word."""

from dejafind._native import (
    SIDE_ASCII_WORD,
    SIDE_COUNT,
    SIDE_EDGE,
    SIDE_LINE_FEED,
    SIDE_WIDE_WORD,
    assertion_mask,
)

_ANY = (1 << SIDE_COUNT) - 1
_EDGE = 1 << SIDE_EDGE
_BREAK = _EDGE | 1 << SIDE_LINE_FEED
_WORD = 1 << SIDE_ASCII_WORD | 1 << SIDE_WIDE_WORD
_OTHER = _ANY ^ _WORD

ANCHORS = {
    "^": assertion_mask(_EDGE, _ANY),
    "$": assertion_mask(_ANY, _EDGE),
    "^m": assertion_mask(_BREAK, _ANY),
    "$m": assertion_mask(_ANY, _BREAK),
}
# Those that must know the characters beyond ASCII.
BOUNDARIES = {
    "b": assertion_mask(_OTHER, _WORD) | assertion_mask(_WORD, _OTHER),
    "B": assertion_mask(_WORD, _WORD) | assertion_mask(_OTHER, _OTHER),
    "start": assertion_mask(_OTHER, _WORD),
    "end": assertion_mask(_WORD, _OTHER),
    "start-half": assertion_mask(_OTHER, _ANY),
    "end-half": assertion_mask(_ANY, _OTHER),
}
