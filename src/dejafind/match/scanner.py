"""Reads the parts of a regex that stand for one character: escapes and classes. parser.py reads the rest."""

from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.sets import Set

MAX_NESTING = 250

_CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_OPERATORS = {"&&": sets.intersection, "--": sets.difference, "~~": sets.symmetric_difference}
_POSIX = {  # the first and last of each range
    "alnum": b"09AZaz",
    "alpha": b"AZaz",
    "ascii": b"\0\x7f",
    "blank": b"\t\t  ",
    "cntrl": b"\0\x1f\x7f\x7f",
    "digit": b"09",
    "graph": b"!~",
    "lower": b"az",
    "print": b" ~",
    "punct": b"!/:@[`{~",
    "space": b"\t\r  ",
    "upper": b"AZ",
    "word": b"09AZ__az",
    "xdigit": b"09AFaf",
}
_PERL = {"d": "digit", "s": "space", "w": "word"}


def _posix(name: str) -> Set:
    return tuple(code + index % 2 for index, code in enumerate(_POSIX[name]))


def is_raw_byte(character: str) -> bool:
    """Whether this is how os.fsdecode spells a byte that is not UTF-8. We spell (?-u:\\xFF) so too."""
    return "\udc80" <= character <= "\udcff"


def pattern_error(reason: str, text: str, at: int) -> PatternError:
    start = max(0, at - 40)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[start : at + 40])
    shown = "..." * (start > 0) + shown + "..." * (len(text) > at + 40)
    return PatternError(f"regex parse error: {reason}, at character {at + 1} of '{shown}'")


class Scanner:
    """A position in a regex, and the flags that are in force there."""

    def __init__(self, flags: frozenset[str], is_pcre2: bool) -> None:
        self.text = ""
        self.at = 0
        self.depth = 0
        self.flags = flags
        # Whether the text is in PCRE2's syntax. The tree may then match more than PCRE2, but never less.
        self.is_pcre2 = is_pcre2
        self.literals: list[str] = []  # every character that was written as itself, for smart case
        self.used_properties = False

    def error(self, reason: str, at: int | None = None) -> PatternError:
        return pattern_error(reason, self.text, max(0, self.at - 1) if at is None else at)

    def refuse_if_pcre2(self) -> None:
        """Raises under -P. Called at syntax that PCRE2 reads in another way."""
        if self.is_pcre2:
            raise self.error("this means something else to PCRE2")

    def peek(self) -> str:
        """The next character, past what (?x) ignores; "" at the end."""
        if "x" in self.flags:
            while (character := self.text[self.at : self.at + 1]).isspace() or character == "#":
                self.at = (
                    self.at + 1 if character != "#" else self.text.find("\n", self.at) + 1 or len(self.text)
                )
        return self.text[self.at : self.at + 1]

    def take(self, expected: str) -> bool:
        found = self.peek() == expected[0] and self.text.startswith(expected, self.at)
        self.at += found * len(expected)
        return found

    def next(self, missing: str) -> str:
        if not (character := self.peek()):
            raise self.error(missing)
        self.at += 1
        return character

    def until(self, closing: str, missing: str) -> str:
        return "".join(iter(lambda: self.next(missing), closing))

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"more than {MAX_NESTING} levels of nesting")

    def escape(self) -> str | Set:
        """Reads what follows a backslash: a character or a set."""
        letter = self.text[self.at : self.at + 1]
        if not letter:
            raise self.error("incomplete escape sequence")
        self.at += 1
        if letter in "vuUpP":
            self.refuse_if_pcre2()
        if letter in "dswDSW":
            return self._perl_class(letter)
        if letter in "pP":
            return self._property(letter == "P")
        if letter in _HEX_DIGITS:
            return self._hex(letter)
        if letter in _CONTROLS or (letter.isascii() and not letter.isalnum() and letter not in "<>"):
            return _CONTROLS.get(letter, letter)
        raise self.error("unrecognized escape sequence")

    def _hex(self, letter: str) -> str:
        missing = "incomplete hexadecimal escape"
        braced = self.take("{")
        digits = (
            self.until("}", missing) if braced else "".join(map(self.next, [missing] * _HEX_DIGITS[letter]))
        )
        if not digits or digits.strip("0123456789abcdefABCDEF"):
            raise self.error("invalid hexadecimal digit")
        code = int(digits, 16)
        if not sets.holds(sets.CHARACTERS, code):
            raise self.error("hexadecimal escape is not a Unicode character")
        is_byte = code >= 0x80 and letter == "x" and not braced and "u" not in self.flags
        return chr(0xDC00 + code if is_byte else code)

    def _perl_class(self, letter: str) -> Set:
        if "u" in self.flags:
            from dejafind.match.unicode_sets import DIGIT, SPACE, WORD

            members = {"d": DIGIT, "s": SPACE, "w": WORD}[letter.lower()]
        else:
            members = _posix(_PERL[letter.lower()])
        return self._negated(members, letter.isupper())

    def _negated(self, members: Set, negated: bool) -> Set:
        members = sets.complement(members, "u" in self.flags) if negated else members
        return sets.union(members, sets.NOT_ASCII) if self.is_pcre2 else members

    def _folded(self, members: Set) -> Set:
        return sets.fold(members, "u" in self.flags) if "i" in self.flags else members

    def _property(self, negated: bool) -> Set:
        from dejafind.match.properties import members_of

        start, missing = self.at - 2, "incomplete Unicode property"
        query = self.until("}", missing) if self.take("{") else self.next(missing)
        if "u" not in self.flags:
            raise self.error("Unicode properties need Unicode to be on", start)
        members = members_of(query.replace("!=", "="))
        if members is None:
            raise self.error("Unicode property not found", start)
        self.used_properties = True
        return self._negated(self._folded(members), negated != ("!=" in query))

    def bracketed(self) -> Set:
        """Reads what follows a "[". The set operators have equal precedence and group from the left."""
        start = self.at - 1
        self.descend()
        negated = self.take("^")
        items: list[Set] = []
        while self.take("-") or (not items and self.take("]")):
            if items or self.text[self.at - 1] == "]":
                self.refuse_if_pcre2()
            self.literals.append(self.text[self.at - 1])
            items.append(sets.of_codes([ord(self.literals[-1])]))
        left: Set = ()
        operator = ""
        while True:
            if not self.peek():
                raise self.error("unclosed character class", start)
            following = self.text[self.at : self.at + 2]
            if following[0] != "]" and following not in _OPERATORS:
                items.append(self._item())
                continue
            left = _OPERATORS[operator](left, sets.union(*items)) if operator else sets.union(*items)
            if self.take("]"):
                self.depth -= 1
                return self._negated(left, True) if negated else left
            self.refuse_if_pcre2()
            self.at += 2
            operator, items = following, []

    def _item(self) -> Set:
        if self.take("["):
            self.refuse_if_pcre2()
            end = self.text.find(":]", self.at + 1, self.at + 10)
            name = self.text[self.at + 1 : end] if self.text.startswith(":", self.at) and end > 0 else ""
            if name.removeprefix("^") not in _POSIX:
                return self.bracketed()
            self.at = end + 2
            return self._negated(self._folded(_posix(name.removeprefix("^"))), name[0] == "^")
        first = last = self._member()
        before_dash = self.at
        if self.take("-") and self.peek() not in ("]", "-"):
            last = self._member()
        else:
            self.at = before_dash
            if not isinstance(first, int):
                return first
        if not isinstance(first, int) or not isinstance(last, int):
            raise self.error("a range must lie between two single characters")
        if first > last:
            raise self.error("a range must not end before it starts")
        members = (first, last + 1)
        return self._folded(sets.intersection(members, sets.CHARACTERS) if last >= 0xD800 else members)

    def _member(self) -> int | Set:
        member: str | Set = self.next("unclosed character class")
        if member == "\\":
            member = self.escape()
        if not isinstance(member, str):
            return member
        self.literals.append(member)
        if member.isascii():
            return ord(member)
        if is_raw_byte(member) == ("u" in self.flags):
            raise self.error("a class holds characters, or with Unicode off bytes, but not both")
        return ord(member) - 0xDC00 * is_raw_byte(member)
