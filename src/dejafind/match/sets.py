"""Sets of characters or bytes. Each lists in order the start of each range and the first code past it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

Set = tuple[int, ...]

BYTES = (0, 0x100)
CHARACTERS = (0, 0xD800, 0xE000, 0x110000)
NOT_ASCII = (0x80, *CHARACTERS[1:])

# The blocks that hold letters with a case.
_CASED = (
    *(0x41, 0x590, 0x10A0, 0x1100, 0x13A0, 0x1400, 0x1C80, 0x2190, 0x24B6, 0x24EA, 0x2C00, 0x2D30),
    *(0xA640, 0xA800, 0xAB50, 0xABC0, 0xFB05, 0xFB07, 0xFF21, 0xFF5B, 0x10400, 0x105C0, 0x10C80, 0x10D90),
    *(0x118A0, 0x118E0, 0x16E40, 0x16E80, 0x1E900, 0x1E944),
)
# Letters that Unicode 16 folds together, where lower() and upper() of Python 3.11 say otherwise.
_IRREGULAR = (
    "Kk\u212a Ss\u017f \xb5\u039c\u03bc \xc5\xe5\u212b \xdf\u1e9e \u0131 \u0345\u0399\u03b9\u1fbe "
    "\u0392\u03b2\u03d0 \u0395\u03b5\u03f5 \u0398\u03b8\u03d1\u03f4 \u039a\u03ba\u03f0 \u03a0\u03c0\u03d6 "
    "\u03a1\u03c1\u03f1 \u03a3\u03c2\u03c3 \u03a6\u03c6\u03d5 \u03a9\u03c9\u2126 \u0412\u0432\u1c80 "
    "\u0414\u0434\u1c81 \u041e\u043e\u1c82 \u0421\u0441\u1c83 \u0422\u0442\u1c84\u1c85 \u042a\u044a\u1c86 "
    "\u0462\u0463\u1c87 \u1c88\ua64a\ua64b \u1e60\u1e61\u1e9b \u0390\u1fd3 \u03b0\u1fe3 \ufb05\ufb06 "
    "\u0264\ua7cb \u019b\ua7dc \u1c89\u1c8a \ua7cc\ua7cd \ua7da\ua7db"
)
_WIDE = {ord("k"): 0x212A, ord("s"): 0x17F}
_GARAY = [chr(capital) + chr(capital + 0x20) for capital in range(0x10D50, 0x10D66)]
_VARIANTS = {letter: group for group in _IRREGULAR.split() + _GARAY for letter in group}


def ranges(members: Set) -> "Iterable[tuple[int, int]]":
    return zip(members[::2], members[1::2], strict=True)


def size(members: Set) -> int:
    return sum(members[1::2]) - sum(members[::2])


def holds(members: Set, code: int) -> bool:
    for index, bound in enumerate(members):
        if bound > code:
            return index % 2 == 1
    return False


def of_codes(codes: "Iterable[int]") -> Set:
    members = set(codes)
    return tuple(sorted(members ^ {code + 1 for code in members}))


def union(*sets: Set) -> Set:
    if len(sets) == 1:
        return sets[0]
    bounds: list[int] = []
    for start, end in sorted([pair for members in sets for pair in ranges(members)]):
        if not bounds or start > bounds[-1]:
            bounds += start, end
        elif end > bounds[-1]:
            bounds[-1] = end
    return tuple(bounds)


def _flip(members: Set) -> Set:
    members = members[1:] if members[:1] == (0,) else (0, *members)
    return members[:-1] if members[-1:] == (0x110000,) else (*members, 0x110000)


def difference(left: Set, right: Set) -> Set:
    return _flip(union(_flip(left), right))


def intersection(left: Set, right: Set) -> Set:
    return difference(left, _flip(right))


def symmetric_difference(left: Set, right: Set) -> Set:
    return tuple(sorted(set(left) ^ set(right)))


def complement(members: Set, unicode: bool) -> Set:
    return symmetric_difference(members, CHARACTERS if unicode else BYTES)


def case_variants(letter: str) -> "Iterable[str]":
    """The characters that simple case folding makes equal to this one, itself included."""
    cases = (letter, letter.lower(), letter.upper(), letter.title())
    return _VARIANTS.get(letter) or {case for case in cases if len(case) == 1}


def fold(members: Set, unicode: bool) -> Set:
    """The set with every case of its letters."""
    if not members or members[-1] <= 0x80 or not unicode:
        letters = [
            code for start, end in ranges(members) for code in range(start, end) if 0x60 < code | 0x20 < 0x7B
        ]
        wide = [_WIDE[code | 0x20] for code in letters if unicode and code | 0x20 in _WIDE]
        return union(members, of_codes([code ^ 0x20 for code in letters] + wide))
    letters = [code for start, end in ranges(intersection(members, _CASED)) for code in range(start, end)]
    return union(members, of_codes(ord(other) for code in letters for other in case_variants(chr(code))))
