"""Parses one regex in any of GNU's syntaxes into the tree of match/nodes.py. The errors are regex.h's.

GNU grep reads each pattern twice. Its DFA selects lines and gives the warnings; regex.h gives the errors,
finds the matches in a line, and selects where the DFA cannot. The two disagree about some patterns that POSIX
leaves undefined, such as `^*a`, so the parser can take either side. Where the DFA cannot select, it still
rules lines out, reading each part that does not suit it as any text.
"""

from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.nodes import Assertion, Backreference, Concat, Group, Node, OneOf, Repeat, Text, choice
from dejafind.match.posix import syntaxes
from dejafind.match.posix.assertions import ANCHORS, BOUNDARIES
from dejafind.match.posix.brackets import Brackets, members_of
from dejafind.match.remembering import remembered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.match.posix.locales import Locale
    from dejafind.match.posix.options import PosixOptions

MAX_COUNT = 32767  # RE_DUP_MAX
TOO_BIG = "Regular expression too big"
BARE_CLASS = "character class syntax is [[:space:]], not [:space:]"  # a warning that is fatal to grep
_BAD_INTERVAL = "Invalid content of \\{\\}"
_BAD_REPEAT = "Invalid preceding regular expression"

_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_REPEATING = frozenset("*+?{")
_ASSERTIONS = {"`": "^", "'": "$", "b": "b", "B": "B", "<": "start", ">": "end"}
_TEXT, _END = "text", "end"  # kinds of token; that of an operator is its character


@remembered
def _operators(syntax: int) -> dict[str, str]:
    """The kind of token for each way to write an operator."""
    if syntax & syntaxes.FIXED:
        return {}
    spellings = [*"*.[^$", *[("" if syntax & syntaxes.BARE_GROUPS else "\\") + kind for kind in "()"]]
    if not syntax & syntaxes.ONLY_STAR:
        spellings += ["\\+", "\\?"] if syntax & syntaxes.ESCAPED_PLUS else "+?"
        spellings += "|" if syntax & syntaxes.BARE_BARS else ["\\|"]
    if syntax & syntaxes.INTERVALS:
        spellings += "{}" if syntax & syntaxes.BARE_BRACES else ["\\{", "\\}"]
    if not syntax & syntaxes.NO_BACKREFERENCES:
        spellings += ["\\" + digit for digit in "123456789"]
    if not syntax & syntaxes.NO_GNU_ESCAPES:
        spellings += ["\\" + letter for letter in "wWsSbB<>`'"]
    kinds = {spelling: spelling[-1] for spelling in spellings}
    return kinds | {"\n": "|"} if syntax & syntaxes.NEWLINE_ALTERNATES else kinds


def assertion(name: str, locale: "Locale") -> Assertion:
    """The node for a name in ANCHORS or BOUNDARIES."""
    if name in ANCHORS:
        return Assertion(name, ANCHORS[name], False)
    return Assertion(name, BOUNDARIES[name], locale.is_utf8)


class Parser:
    """Parses a pattern into `tree`, or raises PatternError."""

    def __init__(self, pattern: bytes, options: "PosixOptions", as_dfa: bool = False) -> None:
        self._text, self._at = options.locale.decode(pattern), 0
        self._options, self._syntax, self._locale = options, options.syntax, options.locale
        self._operators = _operators(options.syntax)
        self._as_dfa = as_dfa
        self._group_count = 0
        self._closed_groups: set[int] = set()
        self._is_leading = True  # whether the branch has only assertions so far
        self._skipped_to = -1  # the end of the last repetition of nothing
        self.warnings: list[str] = []
        self.is_ambiguous = False  # whether the other reading may differ
        self.skips_brace = False  # whether a { is left out, which the DFA may take for text
        self.suits_dfa = True
        self.tree = self._alternatives(is_nested=False)

    def _token(self, at: int) -> tuple[str, int]:
        """The kind of the token at `at`, and its end."""
        text = self._text
        if at >= len(text):  # a trailing backslash ends past the text
            return _END, at
        end = at + 1 + (text[at] == "\\" and not self._syntax & syntaxes.FIXED)
        return self._operators.get(text[at:end], _TEXT), end

    def _alternatives(self, is_nested: bool) -> Node:
        closed_before, closed = self._closed_groups, set()
        branches = []
        while True:
            self._closed_groups = set(closed_before)  # a branch cannot refer to a group of another
            branches.append(self._branch(is_nested))
            closed |= self._closed_groups
            kind, end = self._token(self._at)
            if kind != "|":
                self._closed_groups = closed
                return choice(branches)
            self._at = end

    def _branch(self, is_nested: bool) -> Node:
        parts: list[Node | str] = []  # a string is one character of text
        start, skipped = self._at, False
        self._is_leading = True
        while True:
            at = self._at
            kind, end = self._token(at)
            if kind in (_END, "|") or (kind == ")" and is_nested and not skipped):
                return self._joined(parts)
            self._at, skipped = end, False
            if kind == _TEXT and self._text[at].isalnum():  # the usual case, taken without further calls
                while self._text[end : end + 1].isalnum():
                    end += 1
                parts += self._text[at:end]
                self._at, self._is_leading = end, False
                continue
            if kind not in _REPEATING:
                parts.append(self._atom(kind, at, is_first=at == start))
            elif self._as_dfa or (parts and not isinstance(parts[-1], Assertion) and at != self._skipped_to):
                self._repeat(parts, kind, at)
            else:
                skipped = self._repeat_nothing(parts, kind)

    def _repeat_nothing(self, parts: "list[Node | str]", kind: str) -> bool:
        """Reads a repetition at the start or after an assertion, as regex.h does. True if it is skipped."""
        self.is_ambiguous = True
        loose_interval = kind == "{" and self._syntax & syntaxes.REFUSES_LOOSE_INTERVAL
        if loose_interval or self._syntax & syntaxes.REFUSES_LEADING_REPEAT:
            raise PatternError(_BAD_REPEAT)
        if self._syntax & syntaxes.SKIPS_LEADING_REPEAT:
            self._skipped_to = self._at
            self.skips_brace |= kind == "{"
            return True
        parts.append(kind)
        return False

    def _repeat(self, parts: "list[Node | str]", kind: str, at: int) -> None:
        is_leading = self._as_dfa and self._is_leading
        counts = None
        if not is_leading or self._syntax & syntaxes.SKIPS_LEADING_REPEAT:
            counts = _REPEATS.get(kind) or self._interval()
        if counts is None:
            if self._text[at] == "\\":
                self._warn_of_backslash(kind)
            parts.append(kind)
            self._is_leading = False
            return
        if is_leading:
            self.warnings.append(f"{'{...}' if kind == '{' else kind} at start of expression")
            self._is_leading = kind != "{"
        if self._syntax & syntaxes.REFUSES_LOOSE_INTERVAL and self._token(self._at)[0] in ("*", "{"):
            raise PatternError(_BAD_REPEAT)
        body = self._joined(parts[-1:])
        if isinstance(body, Repeat) and body.least <= 1 and body.most is None and kind != "{":
            parts[-1] = Repeat(body.parts[0], body.least * counts[0], None, True)
        else:
            parts[-1:] = [Repeat(body, *counts, True)]

    def _interval(self) -> tuple[int, int | None] | None:
        """Reads what follows a {. None if that is to be text."""
        least, closing, end = self._number(self._at)
        most = least
        if closing == "," and least is not None:
            most, closing, end = self._number(end)
            least = least or "0"
        lenient = self._syntax & syntaxes.LENIENT_INTERVALS
        if least is None or most is None:
            if lenient:
                return None
            raise PatternError("Unmatched \\{" if closing == _END else _BAD_INTERVAL)
        low, high = (min(int(digits.lstrip("0")[:6] or 0), MAX_COUNT + 1) for digits in (least, most))
        if not least or closing != "}" or (most and low > high):
            if lenient and self._as_dfa:
                return None
            raise PatternError(_BAD_INTERVAL)
        if max(low, high) > MAX_COUNT:
            raise PatternError(TOO_BIG)
        self._at = end
        return low, high if most else None

    def _number(self, start: int) -> tuple[str | None, str, int]:
        """The digits up to a comma or }, or None if there is more; what ended them; and the end of that."""
        at = start
        while True:
            kind, end = self._token(at)
            if kind == _END:
                return None, kind, end
            if kind == "}" or self._text[end - 1 : end] == ",":
                digits = self._text[start:at]
                return None if digits.strip("0123456789") else digits, self._text[end - 1], end
            at = end

    def _atom(self, kind: str, at: int, is_first: bool) -> "Node | str":
        if kind in ("^", "$") and self._is_anchor(kind, is_first):
            return assertion(kind + "m" * self._options.anchors_at_newlines, self._locale)
        if kind in _ASSERTIONS:
            node = assertion(_ASSERTIONS[kind], self._locale)
            self.suits_dfa &= not node.unicode
            return Concat([]) if self._as_dfa and node.unicode else node
        atom = self._group() if kind == "(" else self._reading_atom(kind, at)
        self._is_leading = False
        return atom

    def _is_anchor(self, kind: str, is_first: bool) -> bool:
        if self._syntax & syntaxes.ANCHORS_ANYWHERE:
            return True
        return is_first if kind == "^" else self._token(self._at)[0] in (_END, "|", ")")

    def _reading_atom(self, kind: str, at: int) -> "Node | str":
        locale, caseless = self._locale, self._options.caseless
        if kind == ".":
            breaks = () if self._syntax & syntaxes.DOT_MATCHES_NEWLINE else sets.of_codes(b"\n")
            return OneOf(sets.complement(breaks, locale.is_utf8), locale.is_utf8)
        if kind == "[":
            brackets = Brackets(self._text, self._at, self._syntax, locale, caseless)
            self._at = brackets.at
            self.warnings += [BARE_CLASS] * brackets.resembles_class
            self.is_ambiguous |= caseless and not locale.is_utf8
            one = OneOf(brackets.members(self._as_dfa and not locale.is_utf8), locale.is_utf8)
            return one if brackets.suits_dfa else self._beyond_dfa(one)
        if kind in ("w", "W", "s", "S"):
            listed, name = (sets.of_codes(b"_"), "alnum") if kind in "wW" else ((), "space")
            one = OneOf(members_of(listed, (name,), kind.isupper(), locale, False), locale.is_utf8)
            return self._beyond_dfa(one) if locale.is_utf8 else one
        if kind.isdigit():
            if int(kind) not in self._closed_groups:
                raise PatternError("Invalid back reference")
            return self._beyond_dfa(Backreference(int(kind), caseless))
        if kind == ")" and not self._syntax & syntaxes.LENIENT_CLOSING:
            raise PatternError("Unmatched ) or \\)")
        if self._at > len(self._text):
            raise PatternError("Trailing backslash")
        character = self._text[self._at - 1]
        if self._at - at == 2 and character not in self._operators and character not in "\\]}":
            self._warn_of_backslash(character)
        return character

    def _beyond_dfa(self, atom: Node) -> Node:
        """Notes an atom that the DFA cannot match, and takes for any text."""
        self.suits_dfa = False
        return Repeat(OneOf(sets.complement((), False), False), 0, None, True) if self._as_dfa else atom

    def _warn_of_backslash(self, character: str) -> None:
        if not sets.holds(self._locale.members("print"), ord(character)):
            character = "unprintable character"
        elif sets.holds(self._locale.members("space"), ord(character)):
            character = "white space"
        self.warnings.append(f"stray \\ before {character}")

    def _group(self) -> Node:
        number = self._group_count = self._group_count + 1
        body = self._alternatives(is_nested=True)
        kind, self._at = self._token(self._at)
        if kind != ")":
            raise PatternError("Unmatched ( or \\(")
        if number > 9:  # nothing can refer to it
            return Concat([body])
        self._closed_groups.add(number)
        return Group(body, number)

    def _joined(self, parts: "list[Node | str]") -> Node:
        """The concatenation, with one Text node for each run of characters that can have one."""
        nodes: list[Node] = []
        run: list[str] = []
        caseless = self._options.caseless
        for part in [*parts, None]:
            if isinstance(part, str):
                is_ordinary = not caseless and " " <= part <= "~"
                if is_ordinary or not (special := self._special_character(part)):
                    run.append(part)
                    continue
                part = special
            if run:
                data = self._locale.encode("".join(run))
                nodes.append(Text(data, caseless, self._locale.is_utf8 and not data.isascii()))
                run = []
            nodes += [part] if part else []
        return nodes[0] if len(nodes) == 1 else Concat(nodes)

    def _special_character(self, character: str) -> Node | None:
        """The node for a character that Text would match wrongly, or else None."""
        code, locale = ord(character), self._locale
        if (
            0xDC80 <= code <= 0xDCFF
        ):  # as in glibc, a byte that is not UTF-8 also matches a part of a character
            return Text(locale.encode(character), False, False)
        if code == self._options.terminator[0]:
            return OneOf((), False)
        if self._options.caseless:
            cases = locale.cases(code)
            # Caseless Text is kept to ASCII, since with other characters it would match U+212A for k.
            if code >= 0x80 or len(cases) != 1 + character.isalpha() or max(cases) >= 0x80:
                return OneOf(sets.of_codes(cases), locale.is_utf8)
        return None
