"""Parses ripgrep's regex syntax, with look-around and back-references added, into the tree of nodes.py."""

from dejafind.match import sets
from dejafind.match.nodes import (
    Assertion,
    Backreference,
    Concat,
    Group,
    LookAround,
    Node,
    OneOf,
    Repeat,
    Text,
    choice,
    concat,
)
from dejafind.match.scanner import Scanner, is_raw_byte

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.match import PatternOptions

_SPECIAL = frozenset("\\.+*?()[{^$|")
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_BOUNDARIES = {"b": "b", "B": "B", "<": "start", ">": "end"}
_MAX_COUNT = 2**32 - 1


class Parser(Scanner):
    """Parses the alternatives of one search into `tree`. Their groups are numbered as one."""

    def __init__(self, patterns: "Sequence[str]", options: "PatternOptions", caseless: bool) -> None:
        wanted = {
            "i": caseless,
            "m": not options.names,
            "s": options.dotall,
            "R": options.crlf,
            "u": options.unicode,
        }
        flags = frozenset(flag for flag in wanted if wanted[flag])
        super().__init__(flags, is_pcre2=options.syntax == "pcre2")
        self.options = options
        self.group_count = 0
        self.group_names: dict[str, int] = {}
        branches = []
        for text in patterns:
            self.text, self.at, self.flags = text, 0, flags
            branches.append(self._literal(text) if options.syntax == "fixed" else self._alternatives())
            if self.at < len(text) and options.syntax != "fixed":
                raise self.error("unopened group", self.at)
        self.tree = choice(branches)

    def _alternatives(self) -> Node:
        branches: list[Node] = []
        parts: list[Node] = []
        repeatable = False
        while (character := self.peek()) not in ("", ")"):
            self.at += 1
            if character == "|":
                branches.append(concat(parts))
                parts, repeatable = [], False
            elif character in "*+?{":
                if not repeatable:
                    raise self.error("repetition operator missing expression")
                parts[-1] = self._repeat(parts[-1], character)
            else:
                part = self._group() if character == "(" else self._atom(character)
                repeatable = part is not None
                parts += [part] if part else []
        return choice([*branches, concat(parts)])

    def _atom(self, character: str) -> Node:
        unicode = "u" in self.flags
        if character == "[":
            return OneOf(self.bracketed(), unicode)
        if character == ".":
            breaks = b"" if "s" in self.flags else b"\r\n" if "R" in self.flags else b"\n"
            return OneOf(sets.complement(sets.of_codes(breaks), unicode), unicode)
        if character in "^$":
            return self._anchor(character == "^", "m" in self.flags)
        if character == "\\":
            return self._escaped()
        # Take a run of plain characters at once, but leave its last one if a repetition follows.
        text, start = self.text, self.at - 1
        end = start + 1
        while "x" not in self.flags and end < len(text) and text[end] not in _SPECIAL:
            end += 1
        self.at = end - (end > start + 1 and text.startswith(("*", "+", "?", "{"), end))
        return self._literal(text[start : self.at])

    def _literal(self, text: str) -> Node:
        self.literals.append(text)
        caseless, unicode = "i" in self.flags, "u" in self.flags
        if text.isascii() or not unicode:
            data = text.encode(errors="surrogateescape")
            return Text(data, caseless, unicode) if data else Concat([])
        parts: list[Node] = []
        for character, variants in zip(text, sets.case_variants(text) if caseless else text, strict=True):
            if len(variants) > 1 and not character.isascii():
                parts.append(OneOf(sets.of_codes(map(ord, variants)), True))
            else:
                parts.append(
                    Text(character.encode(errors="surrogateescape"), caseless, not is_raw_byte(character))
                )
        return concat(parts)

    def _escaped(self) -> Node:
        letter = self.text[self.at : self.at + 1]
        if letter in ("A", "z"):
            self.at += 1
            # The kernels see a line's last carriage return, though under --crlf it is no part of the line.
            return self._anchor(letter == "A", letter == "z" and self.options.drops_carriage_return())
        if letter in _BOUNDARIES:
            self.at += 1
            return self._boundary(letter)
        if "1" <= letter <= "9":
            return Backreference(self._decimal(), "i" in self.flags)
        if self.text.startswith("k<", self.at):
            self.at += 2
            return Backreference(self._name(">"), "i" in self.flags)
        escaped = self.escape()
        return self._literal(escaped) if isinstance(escaped, str) else OneOf(escaped, "u" in self.flags)

    def _anchor(self, start: bool, lines: bool) -> Node:
        from dejafind.match.assertions import anchor

        options = self.options
        terminated = options.terminator == b"\n" and not options.multiline
        if self.is_pcre2 and (options.crlf or not terminated):
            return Concat([])
        return Assertion(*anchor(start, lines, "R" in self.flags, terminated))

    def _boundary(self, letter: str) -> Node:
        from dejafind.match.assertions import boundary

        name, before_brace = _BOUNDARIES[letter], self.at
        if letter == "b" and self.take("{") and (self.peek().isalpha() or self.peek() == "-"):
            name = self.until("}", "unclosed word boundary")
            if name not in ("start", "end", "start-half", "end-half"):
                raise self.error("a word boundary is one of start, end, start-half and end-half")
        else:
            self.at = before_brace
        if name not in ("b", "B"):
            self.refuse_if_pcre2()
        return Concat([]) if self.is_pcre2 else Assertion(*boundary(name, "u" in self.flags))

    def _repeat(self, body: Node, operator: str) -> Node:
        least, most = _REPEATS.get(operator) or self._counts()
        lazy = self.text.startswith("?", self.at) if operator != "{" else self.peek() == "?"
        self.at += lazy
        return Repeat(body, least, most, greedy=lazy == ("U" in self.flags))

    def _counts(self) -> tuple[int, int | None]:
        least = self._count()
        most = least if not self.take(",") else None if self.peek() == "}" else self._count()
        if not self.take("}"):
            raise self.error("unclosed counted repetition")
        if most is not None and most < least:
            raise self.error("a repetition's least count is more than its most")
        return least, most

    def _count(self) -> int:
        self._skip_spaces()
        count = self._decimal()
        self._skip_spaces()
        return count

    def _skip_spaces(self) -> None:
        while self.peek().isspace():
            self.refuse_if_pcre2()
            self.at += 1

    def _decimal(self) -> int:
        if not "0" <= self.peek() <= "9":
            raise self.error("a counted repetition needs a number; write \\{ for a brace")
        number = 0
        while "0" <= (digit := self.peek()) <= "9":
            self.at += 1
            if (number := number * 10 + int(digit)) > _MAX_COUNT:
                raise self.error("the number is too large")
        return number

    def _group(self) -> Node | None:
        """Reads what follows a "(". None is for (?flags), which lasts to the end of the enclosing group."""
        start, outer_flags = self.at - 1, self.flags
        if self.take("?P="):
            return Backreference(self._name(")"), "i" in self.flags)
        around = next((opening for opening in ("=", "!", "<=", "<!") if self.take("?" + opening)), "")
        named = not around and (self.take("?P<") or self.take("?<"))
        number = 0
        if not around and not named and self.take("?"):
            if self._flags() == ")":
                return None
        elif not around:
            number = self.group_count = self.group_count + 1
            if named and self.group_names.setdefault(self._name(">"), number) != number:
                raise self.error("duplicate capture group name")
        self.descend()
        body = self._alternatives()
        if not self.take(")"):
            raise self.error("unclosed group", start)
        self.depth -= 1
        self.flags = outer_flags
        return LookAround(body, around) if around else Group(body, number) if number else body

    def _name(self, closing: str) -> str:
        name = self.until(closing, "unclosed capture group name")
        if not (name[:1].isalpha() or name[:1] == "_") or not all(c.isalnum() or c in "_.[]" for c in name):
            raise self.error("invalid capture group name")
        return name

    def _flags(self) -> str:
        """Reads and applies the flags after "(?", and returns the ")" or ":" that ends them."""
        seen = ""
        while (flag := self.next("unclosed group")) not in ":)":
            if flag not in "imsUuxR-" or flag in seen:
                raise self.error("repeated flag" if flag in seen else "unrecognized flag")
            if flag in "uxR":
                self.refuse_if_pcre2()
            seen += flag
        if seen.endswith("-") or seen + flag == ")":
            raise self.error("a flag is missing")
        on, _, off = seen.partition("-")
        self.flags = self.flags.union(on).difference(off)
        return flag
