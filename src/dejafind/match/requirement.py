"""What a matching record must hold, for the content index: strings joined by "and" and "or"."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TypeAlias

    from dejafind.match.nodes import Node
    from dejafind.match.required_literals import Clause

    # What every matching record holds once its ASCII letters are in lower case: this string, or
    # ("and", all of these), or ("or", one of these).
    Requirement: TypeAlias = "bytes | tuple[str, list[Requirement]]"

_WIDE = {ord("k"): "\u212a".encode(), ord("s"): "\u017f".encode()}
_CONTEXT = 8  # bytes kept on each side of a wide letter, which is so rare that a few grams will do


def of_strings(strings: "Iterable[bytes]", wide: bool) -> "Requirement | None":
    """Requires one of the strings. With `wide`, k and s may be U+212A and U+017F."""
    spellings = {string.lower() for string in strings}
    if wide:
        spellings.update([other for string in spellings for other in _wide_spellings(string)])
    return _combined("or", [*sorted(spellings)]) if spellings else None


def of_tree(tree: "Node", in_record: bool, edges: bool = False) -> "Requirement | None":
    """The requirement of a parsed regex; None if it needs no string. Pattern.requirement explains `edges`."""
    from dejafind.match.required_literals import has_wide_letters, required_clauses

    def of_all(clauses: "list[Clause]") -> "Requirement":
        return _combined("and", [*map(of_one, clauses)])

    def of_one(clause: "Clause") -> "Requirement":
        if isinstance(clause, list):
            return _combined("or", [*map(of_all, clause)])
        return of_strings([string.encode(errors="surrogateescape") for string in clause], wide) or b""

    wide = has_wide_letters(tree)
    clauses = required_clauses(tree, True, in_record, edges)
    return of_all(clauses) if clauses else None


def _combined(operator: str, parts: "list[Requirement]") -> "Requirement":
    return parts[0] if len(parts) == 1 else (operator, parts)


def _wide_spellings(string: bytes) -> list[bytes]:
    """Covers the spellings of `string` with U+212A or U+017F, by the text around the first such letter."""
    found = []
    for index, byte in enumerate(string):
        if byte in _WIDE:
            unfinished = [(string[max(0, index - _CONTEXT) : index] + _WIDE[byte], index + 1)]
            for start, at in unfinished:
                if (
                    at == len(string)
                    or (string[at] in _WIDE and len(start) >= _CONTEXT)
                    or at > index + _CONTEXT
                ):
                    found.append(start)
                    continue
                unfinished.append((start + string[at : at + 1], at + 1))
                if string[at] in _WIDE:
                    unfinished.append((start + _WIDE[string[at]], at + 1))
    return found
