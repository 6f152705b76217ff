"""Sets of characters or bytes. Each lists in order the start of each range and the first code past it."""

from dejafind.match.remembering import remembered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

Set = tuple[int, ...]

BYTES = (0, 0x100)
CHARACTERS = (0, 0xD800, 0xE000, 0x110000)
NOT_ASCII = (0x80, *CHARACTERS[1:])

_WIDE = {ord("k"): 0x212A, ord("s"): 0x17F}  # the two characters that Unicode folds into ASCII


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
    # The ranges of the longest set that lie past all the others need no sorting. In [\w.-] that is over 700.
    *others, longest = sorted(sets, key=len) or [()]
    last = max([members[-1] for members in others if members], default=0)
    cut = 0
    while cut < len(longest) and longest[cut] <= last:
        cut += 2
    bounds: list[int] = []
    for start, end in sorted([pair for members in (*others, longest[:cut]) for pair in ranges(members)]):
        if not bounds or start > bounds[-1]:
            bounds += start, end
        elif end > bounds[-1]:
            bounds[-1] = end
    return (*bounds, *longest[cut:])


def _flip(members: Set) -> Set:
    """The complement among all codes, surrogates included."""
    members = members[1:] if members[:1] == (0,) else (0, *members)
    return members[:-1] if members[-1:] == (0x110000,) else (*members, 0x110000)


def difference(left: Set, right: Set) -> Set:
    return _flip(union(_flip(left), right))


def intersection(left: Set, right: Set) -> Set:
    return difference(left, _flip(right))


@remembered
def symmetric_difference(left: Set, right: Set) -> Set:
    return tuple(sorted(set(left) ^ set(right)))


def complement(members: Set, unicode: bool) -> Set:
    return symmetric_difference(members, CHARACTERS if unicode else BYTES)


def case_variants(letters: "Iterable[str]") -> list[str]:
    """For each character, those that simple case folding makes equal to it, itself included."""
    from dejafind.match.unicode_cases import GROUPS

    variants = []
    for letter in letters:
        at = GROUPS.find(letter) if letter != " " else -1
        variants.append(GROUPS[GROUPS.rfind(" ", 0, at) + 1 : GROUPS.find(" ", at)] if at >= 0 else letter)
    return variants


@remembered
def fold(members: Set, unicode: bool) -> Set:
    """The set with every case of its letters."""
    if not members or members[-1] <= 0x80 or not unicode:
        letters = [
            code for start, end in ranges(members) for code in range(start, end) if 0x60 < code | 0x20 < 0x7B
        ]
        wide = [_WIDE[code | 0x20] for code in letters if unicode and code | 0x20 in _WIDE]
        return union(members, of_codes([code ^ 0x20 for code in letters] + wide))
    from dejafind.match.unicode_cases import CASED

    codes = [code for start, end in ranges(intersection(members, CASED)) for code in range(start, end)]
    return union(members, of_codes(map(ord, "".join(case_variants(map(chr, codes))))))
