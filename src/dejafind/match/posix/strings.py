"""Compiles patterns that are only text, for the literal search. Of those at one place, the longest wins."""

from dejafind import _native
from dejafind._native import ANYWHERE
from dejafind.match.pattern import Pattern, literal_plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.match.posix.locales import Locale
    from dejafind.match.posix.options import PosixOptions
    from dejafind.match.requirement import Requirement

_FEW = 8  # caseless strings, for which SIMD and an automaton are quicker than folding the text


def compile_strings(
    strings: "Sequence[bytes]", options: "PosixOptions", anchors: tuple[bool, bool] = (False, False)
) -> Pattern | None:
    """A pattern that needs only the literal search. None if that cannot match these strings."""
    locale = options.locale
    joined = b"".join(strings)
    if options.terminator in joined:
        return None
    if options.caseless and locale.is_utf8 and not _is_utf8(b" ".join(strings)):
        return None
    folds = _folds(locale.decode(joined), locale) if options.caseless else {}
    if folds is None or (folds and len(strings) <= _FEW):
        return None
    if folds:
        strings = [string.decode().translate(folds).encode() for string in strings]
    plan = literal_plan(sorted(filter(None, strings), key=len, reverse=True), options.caseless, False)
    plan["has_empty"] = has_empty = b"" in strings
    for code, folded in sorted(folds.items()):
        plan["folds"] += code, int.from_bytes(chr(folded).encode(), "little")
    at_start, at_end = (True, True) if options.word or options.whole else anchors
    by_word = options.word and not options.whole
    if at_start or at_end:
        from dejafind.match.posix.assertions import ANCHORS, BOUNDARIES

        plan["before"] = BOUNDARIES["start-half"] if by_word else ANCHORS["^"] if at_start else ANYWHERE
        plan["after"] = BOUNDARIES["end-half"] if by_word else ANCHORS["$"] if at_end else ANYWHERE

    def requirement(edges: bool) -> "Requirement | None":
        from dejafind.match.requirement import of_strings

        start, end = b"\n" * (edges and at_start), b"\n" * (edges and at_end)
        return None if folds or has_empty else of_strings([start + string + end for string in strings], False)

    word = locale.word() if by_word and locale.is_utf8 else ()
    pattern = Pattern(_native.Matcher(options.terminator, posix=True, word=word, literals=plan), requirement)
    pattern.is_text = not options.word and not options.whole
    pattern.key = b"%x" % hash((word, *folds.items()))  # the locale's tables may change
    return pattern


def _is_utf8(data: bytes) -> bool:
    return len(data.decode(errors="ignore").encode()) == len(data)


def _folds(text: str, locale: "Locale") -> dict[int, int] | None:
    """What the other cases of the letters, beyond ASCII, are compared as. None if the kernel cannot do it."""
    folds: dict[int, int] = {}
    for letter in set(text):
        cases = locale.cases(ord(letter))
        narrow = [code for code in cases if code < 0x80]
        if len(narrow) == 1 and chr(narrow[0]).isalpha():  # as in Turkish, where I is not the capital of i
            return None
        if len(cases) > 1:
            folds |= {code: max(narrow) if narrow else cases[0] for code in cases if code >= 0x80}
    return None if folds and not locale.is_utf8 else folds
