"""Reads a bracket expression, such as [^a-z[:digit:]]. Ranges go by code, in every locale."""

from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.posix.syntaxes import ESCAPES_IN_BRACKETS, NAMED_CLASSES, REFUSES_EMPTY_RANGE
from dejafind.match.remembering import remembered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.match.posix.locales import Locale

CLASSES = frozenset("alpha upper lower digit xdigit alnum space blank punct print graph cntrl".split())  # noqa: SIM905
_UNCLOSED = "Unmatched [, [^, [:, [., or [="
_BAD_RANGE = "Invalid range end"
_LONGEST_NAME = 31


class Brackets:
    """The expression that starts after the [ at `text[at - 1]`. Afterwards `at` is past its ]."""

    def __init__(self, text: str, at: int, syntax: int, locale: "Locale", caseless: bool) -> None:
        self._text, self._syntax, self._locale, self._caseless = text, syntax, locale, caseless
        self.is_negated = text.startswith("^", at)
        self.at = start = at + self.is_negated
        self._codes: list[int] = []
        self._ranges: list[tuple[int, int]] = []
        self._classes: list[str] = []
        self._has_symbols = False
        if start == len(text):
            raise PatternError("Invalid regular expression")
        while self.at == start or not text.startswith("]", self.at):
            self._read_item(is_first=self.at == start)
        inside = text[start : self.at]
        self.at += 1
        is_list = not (self._ranges or self._classes or self._has_symbols)
        # Whether it is like [:space:], which is nearly always a mistake.
        self.resembles_class = is_list and inside[0] == inside[-1] == ":" and bool(inside.strip(":"))
        has_only_digits = set(self._classes) <= {"digit"} and all(
            0x30 <= code <= 0x39 for ends in self._ranges for code in ends
        )
        is_simple = has_only_digits and not self.is_negated
        self.suits_dfa = not self._has_symbols and (is_simple or not locale.is_utf8)  # see parser.py

    def _read_item(self, is_first: bool) -> None:
        text = self._text
        if not is_first and text.startswith("-", self.at) and not text.startswith("-]", self.at):
            raise PatternError(_BAD_RANGE)
        kind, name = self._element()
        if kind in ("", ".") and text.startswith("-", self.at) and not text.startswith("-]", self.at):
            self.at += 1
            last_kind, last = self._element()
            if last_kind in (":", "="):
                raise PatternError(_BAD_RANGE)
            self._add_range(self._code(name), self._code(last))
        elif kind == ":":
            if name not in CLASSES:
                raise PatternError("Invalid character class name")
            self._classes.append("alpha" if self._caseless and name in ("upper", "lower") else name)
        elif self.at == len(text):
            raise PatternError(_UNCLOSED)
        else:
            self._codes.append(self._code(name))

    def _element(self) -> tuple[str, str]:
        """Reads one character, whose kind is empty; or a name, whose kind is the :, . or = around it."""
        text, at = self._text, self.at
        if at == len(text):
            raise PatternError(_UNCLOSED)
        kind = text[at + 1 : at + 2] if text[at] == "[" else ""
        if kind in (".", "=") or (kind == ":" and self._syntax & NAMED_CLASSES):
            end = text.find(kind + "]", at + 2, at + 4 + _LONGEST_NAME)
            if end < 0:
                raise PatternError(_UNCLOSED)
            self.at = end + 2
            self._has_symbols |= kind != ":"
            return kind, text[at + 2 : end]
        at += text[at] == "\\" and bool(self._syntax & ESCAPES_IN_BRACKETS) and at + 1 < len(text)
        self.at = at + 1
        return "", text[at]

    def _code(self, name: str) -> int:
        if len(name) != 1:
            raise PatternError("Invalid collation character")
        return ord(name)

    def _upper(self, code: int) -> int:
        return self._locale.uppers().get(code, code) if self._caseless else code

    def _add_range(self, low: int, high: int) -> None:
        if 0xDC80 <= low <= 0xDCFF or 0xDC80 <= high <= 0xDCFF:
            raise PatternError("Invalid collation character")
        if self._upper(low) > self._upper(high) and self._syntax & REFUSES_EMPTY_RANGE:
            raise PatternError(_BAD_RANGE)
        self._ranges.append((low, high))

    def members(self, as_dfa: bool) -> sets.Set:
        """What it matches. Without case, regex.h takes [A-z] for [A-Z], and GNU's DFA does not."""
        ranges = self._ranges if as_dfa else [(self._upper(a), self._upper(b)) for a, b in self._ranges]
        listed = sets.union(sets.of_codes(self._codes), *[(a, b + 1) for a, b in ranges if a <= b])
        return members_of(listed, tuple(self._classes), self.is_negated, self._locale, self._caseless)


@remembered
def members_of(
    listed: sets.Set, classes: tuple[str, ...], is_negated: bool, locale: "Locale", caseless: bool
) -> sets.Set:
    """The listed codes and those of the classes; or all the others."""
    if caseless:
        if sets.size(listed) < 256:
            codes = [code for start, end in sets.ranges(listed) for code in range(start, end)]
        else:
            codes = [code for pair in locale.uppers().items() for code in pair if sets.holds(listed, code)]
        listed = sets.union(listed, sets.of_codes(case for code in codes for case in locale.cases(code)))
    if listed and listed[-1] > 0xD800:  # a byte that is not UTF-8 is in no set
        listed = sets.intersection(listed, sets.CHARACTERS)
    members = sets.union(listed, *map(locale.members, classes))
    return sets.complement(members, locale.is_utf8) if is_negated else members
