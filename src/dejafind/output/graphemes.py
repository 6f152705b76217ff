"""The tables with which the kernel counts grapheme clusters, for --max-columns-preview.

The rules are those of Unicode Standard Annex #29 as ripgrep has them, so without the one from version 15.1
that lets a virama join two consonants.

CLASSES has a 32-bit word for each run of characters: its first code times 16, plus its class. RULES has a
byte at 16 times a state plus a class: the next state, plus 16 if a cluster starts there. The first state is
0.
"""

from array import array

from dejafind.match.unicode_graphemes import STARTS

# The classes, as scripts/make_unicode_tables.py numbers them. A state is the class of the last character,
# but marks after a pictograph leave it as it is, and a joiner after those has a state of its own.
(CONTROL, CR, LF, EXTEND, JOINER, REGIONAL, PREPEND, SPACING, L, V, T, LV, LVT, PICTOGRAPH, OTHER) = range(15)
JOINED_PICTOGRAPH = 15

_JOINS = {
    L: (L, V, LV, LVT),
    V: (V, T),
    LV: (V, T),
    T: (T,),
    LVT: (T,),
    REGIONAL: (REGIONAL,),
    JOINED_PICTOGRAPH: (PICTOGRAPH,),
}
_NEXT_STATES = {
    (PICTOGRAPH, EXTEND): PICTOGRAPH,
    (PICTOGRAPH, JOINER): JOINED_PICTOGRAPH,
    (REGIONAL, REGIONAL): OTHER,  # they join in pairs
}


def _joins(state: int, following: int) -> bool:
    if state in (CONTROL, CR, LF) or following in (CONTROL, CR, LF):
        return (state, following) == (CR, LF)
    return state == PREPEND or following in (EXTEND, JOINER, SPACING, *_JOINS.get(state, ()))


CLASSES = array("I", STARTS).tobytes()
RULES = bytes(
    [
        _NEXT_STATES.get((state, following), following) + 16 * (not _joins(state, following))
        for state in range(16)
        for following in range(16)
    ]
)
