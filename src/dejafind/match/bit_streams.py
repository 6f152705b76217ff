"""Plans a prefilter that needs no literal, which native/match/bit_streams.c runs on 64 bytes at a time.

As in Parabix, each class of bytes in the regex becomes a stream with a bit for each byte of the text, and the
positions that a match has reached are a stream too: reading a byte is a shift and an "and", and a repetition
is an addition. The streams know only ASCII. The other bytes that may matter are escapes, round which the
automaton decides.
"""

from dejafind._native import (
    SIDE_ASCII_WORD,
    SIDE_CARRIAGE_RETURN,
    SIDE_EDGE,
    SIDE_LINE_FEED,
    SIDE_OTHER,
    STREAM_AND,
    STREAM_CLASS,
    STREAM_FILL,
    STREAM_OR,
    STREAM_WORDS,
    assertion_mask,
)
from dejafind.match.nodes import (
    Assertion,
    Backreference,
    Choice,
    Concat,
    Group,
    LookAround,
    Node,
    OneOf,
    Repeat,
    Text,
)
from dejafind.match.remembering import remembered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeAlias

    from dejafind._native import StreamPlan
    from dejafind.match.sets import Set

    # Positions in the text: a stream, and by how many bytes (0 or 1) they lie past its bits. None is all.
    Positions: TypeAlias = tuple[int, int] | None

# Sets of bytes, as numbers with a bit for each.
_ALL = (1 << 256) - 1
_ASCII = (1 << 128) - 1
_HIGH = _ALL ^ _ASCII
_LETTERS = (1 << 26) - 1 << ord("A") | (1 << 26) - 1 << ord("a")
_WORD = _LETTERS | (1 << 10) - 1 << ord("0") | 1 << ord("_")
_WIDE_LEADS = {ord("k"): 1 << 0xE2, ord("s"): 1 << 0xC5}  # of the Kelvin sign and the long s

_MAX_COST = 80  # where a class costs 4 and another instruction 1; the DFA would cost about 100
_LONGEST_RUN = 32  # bytes of one class that an instruction reads
_MAX_OPTIONAL = 100  # a repetition with more optional copies is taken to have no end
_BROAD = 96  # a class with more bytes seldom ends a match


class _Unsuited(Exception):
    """The streams would cost too much, or cannot tell where a match may start."""


def _lead(code: int) -> int:
    """The first byte of a character beyond ASCII."""
    return 0xC0 | code >> 6 if code < 0x800 else 0xE0 | code >> 12 if code < 0x10000 else 0xF0 | code >> 18


def _first_bytes(node: OneOf) -> int:
    """The bytes that a member of the set may start with."""
    return (_leads_of if len(node.members) <= 8 else _remembered_leads_of)(node.members, node.unicode)


def _leads_of(members: "Set", unicode: bool) -> int:
    found = 0
    for at in range(0, len(members), 2):
        start, end = members[at], members[at + 1]
        if not unicode or end <= 128:
            found |= (1 << end) - (1 << start)
        elif len(members) > 200:  # so many ranges leave few bytes out
            return found | _HIGH | _ASCII >> start << start
        else:
            found |= _ASCII >> start << start | (2 << _lead(end - 1)) - (1 << _lead(max(start, 128)))
    return found


_remembered_leads_of = remembered(_leads_of)


def _bytes_at(node: Text, index: int) -> int:
    byte = node.data[index]
    if not node.caseless or not _LETTERS >> byte & 1:
        return 1 << byte
    return 1 << byte | 1 << (byte ^ 0x20) | _WIDE_LEADS.get(byte | 0x20, 0) * node.unicode


def _end_bytes(node: Node, end: int) -> int:
    """The bytes that a match in ASCII has at its start (0) or its end (-1); all if it may be empty."""
    if isinstance(node, OneOf):
        return _first_bytes(node) & _ASCII
    if isinstance(node, Text):
        return _bytes_at(node, end) & _ASCII
    if node.parts and (isinstance(node, Concat | Group) or (isinstance(node, Repeat) and node.least)):
        return _end_bytes(node.parts[end], end)
    return _ALL


@remembered
def _neighbours(assertion: int, terminator: int, multiline: bool) -> list[tuple[int, int]]:
    """Pairs of sets of bytes. The assertion holds between a byte of the first and one of the second."""
    line_feed, carriage_return = 1 << ord("\n"), 1 << ord("\r")
    kinds = {
        SIDE_LINE_FEED: line_feed,
        SIDE_CARRIAGE_RETURN: carriage_return,
        SIDE_ASCII_WORD: _WORD,
        SIDE_OTHER: _ALL ^ _WORD ^ line_feed ^ carriage_return,
    }
    # The kernel puts terminators round the text, so across lines a terminator may be either side.
    sides = [(1 << side, members if multiline else members & ~terminator) for side, members in kinds.items()]
    sides.append((1 << SIDE_EDGE, terminator))
    befores: dict[int, int] = {}  # by the bytes that may follow them
    for side, members in sides:
        after = 0
        for other, others in sides:
            after |= others if assertion & assertion_mask(side, other) else 0
        befores[after] = befores.get(after, 0) | members
    return [(before, after) for after, before in befores.items()]


def _flattened(node: Node) -> list[Node]:
    if isinstance(node, Concat | Group):
        return [inner for part in node.parts for inner in _flattened(part)]
    return [node]


class _Builder:
    def __init__(self, terminator: int, multiline: bool) -> None:
        self.terminator = 1 << terminator
        self.multiline = multiline
        self.readable = _ASCII if multiline else _ASCII ^ self.terminator
        self.code: list[int] = []
        self.streams: dict[tuple[int, int, int, int], int] = {}
        self.classes: dict[int, int] = {}
        self.escapes = self.crossed = self.cost = 0
        self.is_exact = not multiline
        self.optional = 0  # how many choices and optional parts lie round what is being built

    def emit(self, operation: int, first: int, second: int = 0, shift: int = 0) -> int:
        key = operation, first, second, shift
        if key not in self.streams:
            self.cost += 4 if operation == STREAM_CLASS else 1
            if self.cost > _MAX_COST:
                raise _Unsuited
            self.streams[key] = len(self.streams)
            self.code += *key, not self.optional
        return self.streams[key]

    def of_class(self, members: int) -> int:
        return self.emit(STREAM_CLASS, self.classes.setdefault(members, len(self.classes) + 2))

    def of_run(self, members: int, count: int) -> int:
        """The stream of the bytes that end `count` members in a row."""
        if count == 1:
            self.escapes |= members & _HIGH
            self.crossed |= members & self.readable
            return self.of_class(members & self.readable)
        half = self.of_run(members, (count + 1) // 2)
        return self.emit(STREAM_AND, half, half, count // 2)

    def joined(self, operation: int, one: "Positions", other: "Positions") -> "Positions":
        """The intersection or the union."""
        if one is None or other is None:
            return one or other if operation == STREAM_AND else None
        (first, lag), (second, least_lag) = (one, other) if one[1] >= other[1] else (other, one)
        return self.emit(operation, first, second, lag - least_lag), least_lag

    def read(self, at: "Positions", members: int, count: int = 1) -> "Positions":
        while count:
            step = min(count, _LONGEST_RUN)
            run = self.of_run(members, step)
            at = self.emit(STREAM_AND, at[0], run, at[1] + step - 1) if at else run, 1
            count -= step
        return at

    def read_many(self, at: "Positions", members: int, least: int) -> "Positions":
        self.optional += not least
        first = self.read(at, members, least or 1)
        assert first
        many = self.emit(STREAM_FILL, first[0], self.of_run(members, 1)), 1
        self.optional -= not least
        return many if least else self.joined(STREAM_OR, at, many)

    def build(self, node: Node, at: "Positions") -> "Positions":
        """The positions that a match of `node` from `at` leads to."""
        if isinstance(node, Text):
            for index in range(len(node.data)):
                at = self.read(at, _bytes_at(node, index))
        elif isinstance(node, OneOf):
            at = self.read(at, _first_bytes(node))
        elif isinstance(node, Choice):
            self.optional += 1
            reached = self.build(node.parts[0], at)
            for part in node.parts[1:]:
                reached = self.joined(STREAM_OR, reached, self.build(part, at))
            self.optional -= 1
            return reached
        elif isinstance(node, Repeat):
            return self.repeat(node.parts[0], node.least, node.most, at)
        elif isinstance(node, Backreference):
            raise _Unsuited
        elif not isinstance(node, LookAround):  # which the automaton leaves out too
            parts = _flattened(node)
            for index in range(len(parts)):
                at = self.part(parts, index, at)
        return at

    def part(self, parts: "Sequence[Node]", index: int, at: "Positions") -> "Positions":
        node = parts[index]
        if not isinstance(node, Assertion):
            return self.build(node, at)
        before = _end_bytes(parts[index - 1], -1) if index else _ALL
        after = _end_bytes(parts[index + 1], 0) if index + 1 < len(parts) else _ALL
        return self.joined(STREAM_AND, at, self.assertion(node, before, after))

    def assertion(self, node: Assertion, known_before: int, known_after: int) -> "Positions":
        """Where it holds, given that the bytes on either side are among those known."""
        self.escapes |= _HIGH * node.unicode
        self.optional += 1
        ways = [
            self.joined(
                STREAM_AND,
                (self.of_class(before), 1) if known_before & ~before else None,
                (self.of_class(after), 0) if known_after & ~after else None,
            )
            for before, after in _neighbours(node.mask, self.terminator, self.multiline)
            if before & known_before and after & known_after
        ] or [(self.of_class(0), 0)]
        while len(ways) > 1:
            ways.append(self.joined(STREAM_OR, ways.pop(), ways.pop()))
        self.optional -= 1
        return ways[0]

    def repeat(self, body: Node, least: int, most: int | None, at: "Positions") -> "Positions":
        if at is None and not least:
            if self.multiline:  # it cannot rule a match out, but the search must go back over it to the start
                members = self.bytes_in(body)
                self.escapes |= members & _HIGH
                self.crossed |= members & self.readable
            return None
        if least > _MAX_COST * _LONGEST_RUN:
            raise _Unsuited
        if most is not None and most - least > _MAX_OPTIONAL:
            most, self.is_exact = None, False
        while isinstance(body, Group):
            body = body.parts[0]
        if isinstance(body, OneOf) or (isinstance(body, Text) and len(body.data) == 1):
            members = _first_bytes(body) if isinstance(body, OneOf) else _bytes_at(body, 0)
            if most is None:
                return self.read_many(at, members, least)
            at = self.read(at, members, least)
            self.optional += 1
            covered = 0
            while step := min(covered + 1, most - least - covered):
                at = self.joined(STREAM_OR, at, self.read(at, members, step))
                covered += step
            self.optional -= 1
            return at

        if least > _MAX_COST:
            raise _Unsuited
        for _ in range(least):
            at = self.build(body, at)
        if most is None:  # any run of the body's bytes stands for the other copies
            self.is_exact = False
            return self.read_many(at, self.bytes_in(body), 0)
        self.optional += 1
        for _ in range(most - least):
            if (at := self.joined(STREAM_OR, at, self.build(body, at))) is None:
                break
        self.optional -= 1
        return at

    def bytes_in(self, tree: Node) -> int:
        members = 0
        for node in tree.walk():
            if isinstance(node, Backreference):
                raise _Unsuited
            if isinstance(node, OneOf):
                members |= _first_bytes(node)
            for index in range(len(node.data) if isinstance(node, Text) else 0):
                members |= _bytes_at(node, index)  # type: ignore[arg-type]
        return members


def plan_streams(tree: Node, terminator: bytes, multiline: bool) -> "StreamPlan | None":
    """Streams that mark the ends of the tree's matches, or of as much of their start as is cheap to follow.

    None if they would mark every position.
    """
    builder = _Builder(terminator[0], multiline)
    parts = _flattened(tree)
    if parts and isinstance(last := parts[-1], Repeat):  # a match is certain after the least number of copies
        parts[-1] = Repeat(last.parts[0], last.least, last.least, True)
    at: Positions = None
    size = crossed = count = 0
    try:
        while count < len(parts):
            reached = builder.part(parts, count, at)
            is_open = builder.crossed & builder.terminator and builder.crossed.bit_count() > _BROAD
            if is_open and Concat(parts[: count + 1]).lengths()[1] is None:
                raise _Unsuited
            at, size, crossed, count = reached, len(builder.code), builder.crossed, count + 1
    except _Unsuited:
        builder.is_exact = False
    if at is None:
        return None

    code, classes = builder.code[:size], [builder.escapes, crossed, *builder.classes]
    shortest, longest = Concat(parts[:count]).lengths()
    stream, lag = at
    if lag and not shortest:  # the byte before an empty match may belong to another record
        code += STREAM_CLASS, len(classes), 0, 0, False, STREAM_AND, stream, size // STREAM_WORDS, 1, False
        classes.append(_ALL)
    elif stream != size // STREAM_WORDS - 1:
        code += STREAM_AND, stream, stream, 0, False
    return {
        "code": code,
        "bitmaps": b"".join([members.to_bytes(32, "little") for members in classes]),
        "longest": -1 if longest is None else longest,
        "shortest": 0 if multiline else shortest,
        "is_exact": builder.is_exact,
    }
