"""What a pattern needs, in the terms of the content index: and, or, and strings with ASCII in lower case."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from dejafind.match.nodes import Node
    from dejafind.match.pattern import Requirement
    from dejafind.match.required_literals import Need

_WIDE = {ord("k"): "\u212a".encode(), ord("s"): "\u017f".encode()}
_ENOUGH = 8  # bytes of a spelling with a wide letter: those are so rare that any gram rules them out


def of_strings(strings: "Iterable[bytes]", wide: bool) -> "Requirement | None":
    """For one of these strings. With `wide`, k and s may be U+212A and U+017F."""
    spellings = {string.lower() for string in strings}
    if wide:
        spellings.update([other for string in spellings for other in _wide_spellings(string)])
    return _joined("or", [*sorted(spellings)]) if spellings else None


def of_tree(tree: "Node", in_record: bool) -> "Requirement | None":
    from dejafind.match.required_literals import find_needs, has_wide_letters

    def of_all(needs: "list[Need]") -> "Requirement":
        return _joined("and", [*map(of_one, needs)])

    def of_one(need: "Need") -> "Requirement":
        if isinstance(need, list):
            return _joined("or", [*map(of_all, need)])
        return of_strings([string.encode(errors="surrogateescape") for string in need], wide) or b""

    wide = has_wide_letters(tree)
    needs = find_needs(tree, True, in_record)
    return of_all(needs) if needs else None


def _joined(operator: str, parts: "list[Requirement]") -> "Requirement":
    return parts[0] if len(parts) == 1 else (operator, parts)


def _wide_spellings(string: bytes) -> list[bytes]:
    """Strings of which one is in every spelling that has a wide letter: the part around the first such."""
    found = []
    for index, byte in enumerate(string):
        if byte in _WIDE:
            unfinished = [(string[max(0, index - _ENOUGH) : index] + _WIDE[byte], index + 1)]
            for start, at in unfinished:
                if (
                    at == len(string)
                    or (string[at] in _WIDE and len(start) >= _ENOUGH)
                    or at > index + _ENOUGH
                ):
                    found.append(start)
                    continue
                unfinished.append((start + string[at : at + 1], at + 1))
                if string[at] in _WIDE:
                    unfinished.append((start + _WIDE[string[at]], at + 1))
    return found
