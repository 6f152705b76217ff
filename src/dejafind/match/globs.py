"""Parses the globs of fd and ripgrep into steps, which then become a regex or an ignore rule.

A step is (STEP_ONE or STEP_MANY, the set of bytes it accepts as a 256-bit number), (STEP_DIRECTORIES, 0)
for `**/`, or a list of alternatives. Globs work on bytes, so `?` is one byte, as it is in those programs.
"""

from dejafind._native import STEP_CLOSE, STEP_DIRECTORIES, STEP_MANY, STEP_ONE, STEP_OPEN, STEP_OR
from dejafind.errors import PatternError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    Step: TypeAlias = tuple[int, int]
    Steps: TypeAlias = list["Step | list[Steps]"]

ANY_BYTE = (1 << 256) - 1
SLASH = 1 << ord("/")
MAX_NESTING = 100

_MAX_GROWTH = 16  # how many times longer a glob may become when its alternatives are written out
_IN_NAME = ANY_BYTE ^ SLASH
_UPPER = (1 << 26) - 1 << ord("A")
_ANY_DIRECTORIES = (STEP_DIRECTORIES, 0)


def _bytes_of(character: str) -> bytes:
    return character.encode("utf-8", "surrogateescape")


class _Parser:
    def __init__(self, glob: str, caseless: bool, lenient: bool) -> None:
        self.glob = glob
        self.caseless = caseless
        self.lenient = lenient
        self.at = 0

    def sequence(self, depth: int) -> "Steps":
        steps: Steps = []
        while character := self._peek():
            if depth and character in ",}":
                return steps
            self.at += 1
            if character == "*":
                self._star(steps, depth)
            elif character == "?":
                steps.append((STEP_ONE, _IN_NAME))
            elif character == "[" and (members := self._class()) is not None:
                steps.append((STEP_ONE, members))
            elif character == "{":
                steps.append(self._alternatives(depth + 1))
            elif character == "}":
                raise ValueError("unopened alternate group; missing '{' (maybe escape '}' with '[}]'?)")
            else:
                if character == "\\":
                    character = self._peek()
                    self.at += 1
                    if not character:
                        raise ValueError("dangling '\\'")
                steps += [(STEP_ONE, self._fold(1 << byte)) for byte in _bytes_of(character)]
        if depth:
            raise ValueError("unclosed alternate group; missing '}' (maybe escape '{' with '[{]'?)")
        return steps

    def _peek(self) -> str:
        return self.glob[self.at : self.at + 1]

    def _fold(self, members: int) -> int:
        return members | (members & _UPPER) << 32 | members >> 32 & _UPPER if self.caseless else members

    def _star(self, steps: "Steps", depth: int) -> None:
        if self._peek() != "*":
            steps.append((STEP_MANY, _IN_NAME))
            return
        starts_part = not steps or self.glob[self.at - 2] == "/"
        self.at += 1
        following = self._peek()
        if starts_part and following == "/":
            self.at += 1
            if steps[-1:] != [_ANY_DIRECTORIES]:
                steps.append(_ANY_DIRECTORIES)
        elif starts_part and (not following or (steps and depth and following in ",}")):
            steps.append((STEP_MANY, ANY_BYTE))
        else:
            steps.append((STEP_MANY, _IN_NAME))

    def _alternatives(self, depth: int) -> "list[Steps]":
        if depth > MAX_NESTING:
            raise ValueError(f"braces nest more than {MAX_NESTING} deep")
        branches = []
        while True:
            branches.append(self.sequence(depth))
            self.at += 1
            if self.glob[self.at - 1] == "}":
                return [branch for branch in branches if branch] or [[]]

    def _class(self) -> int | None:
        """The bytes of the class that starts here; None if it is unclosed and the parser is lenient."""
        negated = self._peek() in ("!", "^")
        start = self.at + negated
        end = self.glob.find("]", start + 1)
        if end < 0:
            if self.lenient:
                return None
            raise ValueError("unclosed character class; missing ']'")
        ranges = [[self.glob[start]] * 2]
        rest = iter(self.glob[start + 1 : end])
        for character in rest:
            if character == "-" and (last := next(rest, "")):
                ranges[-1][1] = last
                if last < ranges[-1][0]:
                    raise ValueError(f"invalid range; '{ranges[-1][0]}' > '{last}'")
            else:
                ranges.append([character] * 2)
        self.at = end + 1
        members = 0
        for first, last in ranges:
            low, high = _bytes_of(first), _bytes_of(last)
            for byte in (*low, *high, *(range(low[-1], high[0]) if first != last else ())):
                members |= 1 << byte
        return self._fold(members) ^ (ANY_BYTE if negated else 0)


def parse(glob: str, *, caseless: bool = False, lenient: bool = False, shown: str = "") -> "Steps":
    """`lenient` reads an unclosed `[` as itself, as git does. An error quotes `shown`, or else the glob."""
    try:
        steps = _Parser(glob, caseless, lenient).sequence(0)
    except ValueError as error:
        raise PatternError(f"error parsing glob {shown or glob!r}: {error}") from None
    return [(STEP_MANY, ANY_BYTE)] if steps == [_ANY_DIRECTORIES] else steps


def flat_ways(steps: "Steps") -> "list[list[Step]]":
    """Lists of steps without nesting, of which a path must match one.

    Each combination of alternatives is a list of its own, since the kernel rules most of those out by their
    ends. If they would be too many, there is one list, with steps for the braces and commas.
    """
    flat = _with_braces(steps)
    return _expand(steps) if _expanded_size(steps)[1] <= _MAX_GROWTH * (len(flat) + 1) else [flat]


def _with_braces(steps: "Steps") -> "list[Step]":
    flat: list[Step] = []
    for step in steps:
        if isinstance(step, list):
            for index, branch in enumerate(step):
                flat += (STEP_OR if index else STEP_OPEN, 0), *_with_braces(branch)
        flat.append((STEP_CLOSE, 0) if isinstance(step, list) else step)
    return flat


def _expanded_size(steps: "Steps") -> tuple[int, int]:
    """The number of combinations of alternatives, and that plus all their steps."""
    count = size = 1
    for step in steps:
        ways, length = (
            map(sum, zip(*map(_expanded_size, step), strict=True)) if isinstance(step, list) else (1, 2)
        )
        count, size = count * ways, size * ways + (length - ways) * count
    return count, size


def _expand(steps: "Steps") -> "list[list[Step]]":
    ways: list[list[Step]] = [[]]
    for step in steps:
        if isinstance(step, list):
            ways = [way + tail for branch in step for tail in _expand(branch) for way in ways]
        else:
            for way in ways:
                way.append(step)
    return ways


def to_regex(glob: str) -> str:
    """A regex that matches the same whole names or paths as the glob."""
    return f"(?s-u)^{_regex_of(parse(glob))}$"


def _regex_of(steps: "Steps") -> str:
    parts = []
    for step in steps:
        if isinstance(step, list):
            parts.append(f"(?:{'|'.join(map(_regex_of, step))})")
        elif step == _ANY_DIRECTORIES:
            parts.append("(?:.*/)?")
        else:
            parts.append(_class_of(step[1]) + "*" * (step[0] == STEP_MANY))
    return "".join(parts)


def _class_of(members: int) -> str:
    if members.bit_count() == 1:
        return f"\\x{members.bit_length() - 1:02x}"
    if members in (ANY_BYTE, _IN_NAME):
        return "." if members == ANY_BYTE else "[^/]"
    negated = members & 1  # no path holds a NUL, so only a negated class does
    listed = "".join(f"\\x{byte:02x}" for byte in range(256) if members >> byte & 1 != negated)
    return f"[{'^' * negated}{listed}]"
