"""`dejafind.Match`, and how it finds its groups only when it is asked for one.

A Match is a tuple of seven fields. What finds its groups lies beside them, in a `__dict__` that the
matches of one search share.
"""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, SupportsIndex, TypeVar, overload

from dejafind._native import LineReader, first_groups
from dejafind.errors import PatternError
from dejafind.match.pattern import Pattern
from dejafind.scan.grep_plan import Plan
from dejafind.scan.grep_records import RecordFormat

Default = TypeVar("Default")
_Spans = tuple[tuple[int, int], ...]
_UNSET = (-1, -1)


class _Groups:
    """The groups of one match, the whole match first. Pickles name this class and its attributes."""

    def __init__(self, names: Mapping[Any, int], spans: _Spans) -> None:
        self.names = names
        self.spans = spans

    def spans_in(self, line: str) -> _Spans:
        return self.spans


class _GroupFinder:
    """Finds the groups of a line by matching it again."""

    def __init__(self, pattern: Pattern, line_end: bytes) -> None:
        """`line_end` is what the search saw of the line's end."""
        self.names: Mapping[Any, int] = pattern.group_names
        self._pattern = pattern
        self._line_end = line_end
        self._last: tuple[str | None, _Spans] = None, ()  # a caller often asks for several groups in a row

    def spans_in(self, line: str) -> _Spans:
        last_line, spans = self._last
        if line is not last_line:
            raw, pattern = line.encode(errors="surrogateescape"), self._pattern
            try:
                spans = first_groups(
                    pattern._span_matcher, raw + self._line_end, len(raw), pattern.group_count
                )
            except ValueError as reason:
                raise PatternError(str(reason)) from None
            self._last = line, spans
        return spans


class _Fields(NamedTuple):
    path: str
    line_number: int
    line: str  # without its line end; with `multiline`, all the lines that a run of matches touches
    spans: tuple[tuple[int, int], ...]  # each match is line[start:end]
    byte_offset: int  # of the line in its file
    before: tuple[str, ...] = ()  # the lines around it, whether or not they match too
    after: tuple[str, ...] = ()


class Match(_Fields):
    """A line that matched. Bytes that are not UTF-8 are kept as with `errors="surrogateescape"`.

    The methods are those of `re.Match`, and speak of the line's first match.
    """

    __module__ = "dejafind.api.grep"  # as in the pickles of the first release
    _groups: _Groups | _GroupFinder = _Groups({}, ())  # a search sets it if its pattern has any

    @overload
    def group(self, group: int | str = 0, /) -> str | Any: ...
    @overload
    def group(self, first: int | str, second: int | str, /, *more: int | str) -> tuple[str | Any, ...]: ...
    def group(self, *groups: int | str) -> str | tuple[str | None, ...] | None:
        """The text of a group, or None if it took no part. Several groups give a tuple."""
        if len(groups) > 1:
            return tuple(map(self.group, groups))
        start, end = self.span(groups[0] if groups else 0)
        return None if start < 0 else self.line[start:end]

    @overload
    def groups(self) -> tuple[str | Any, ...]: ...
    @overload
    def groups(self, default: Default) -> tuple[str | Default, ...]: ...
    def groups(self, default: object = None) -> tuple[object, ...]:
        """The text of every group, with `default` for those that took no part."""
        line = self.line
        return tuple(
            [default if start < 0 else line[start:end] for start, end in self._groups.spans_in(line)[1:]]
        )

    @overload
    def groupdict(self) -> dict[str, str | Any]: ...
    @overload
    def groupdict(self, default: Default) -> dict[str, str | Default]: ...
    def groupdict(self, default: object = None) -> dict[str, Any]:
        """The text of every named group, by its name."""
        texts = self.groups(default)
        return {name: texts[number - 1] for name, number in self._groups.names.items()}

    def span(self, group: int | str = 0, /) -> tuple[int, int]:
        """Where a group lies in `line`, or (-1, -1) if it took no part."""
        if group == 0:
            return self.spans[0] if self.spans else _UNSET
        groups = self._groups
        number, spans = groups.names.get(group, group), groups.spans_in(self.line)
        if not (hasattr(number, "__index__") and 0 <= operator.index(number) < len(spans)):
            raise IndexError(f"no such group: {group!r}")
        return spans[number]

    def start(self, group: int | str = 0, /) -> int:
        """Where a group starts in `line`, or -1."""
        return self.span(group)[0]

    def end(self, group: int | str = 0, /) -> int:
        """Where a group ends in `line`, or -1."""
        return self.span(group)[1]

    def __getitem__(self, key: SupportsIndex | slice | str) -> Any:
        """A name gives a group. A number gives a field, as in any tuple."""
        return self.group(key) if isinstance(key, str) else tuple.__getitem__(self, key)

    def _replace(self, /, **changes: Any) -> Self:
        """A copy with some fields changed. It keeps the groups unless `line` or `spans` is among them."""
        copy = super()._replace(**changes)
        if type(self) is Match and "line" not in changes and "spans" not in changes:
            object.__setattr__(copy, "__dict__", self.__dict__)
        return copy

    __replace__ = _replace

    def __getstate__(self) -> object:
        """A pickle holds the groups, and not the pattern."""
        if "_groups" not in self.__dict__:
            return super().__getstate__()
        return {"_groups": _Groups(self._groups.names, self._groups.spans_in(self.line))}

    def __setattr__(self, name: str, value: object) -> None:
        """Refuses, since the `__dict__` may be shared. An instance of a subclass has its own."""
        if type(self) is Match:
            raise AttributeError(f"a Match cannot be changed, so {name!r} cannot be set")
        super().__setattr__(name, value)


# Polars takes the types of the columns from these, if it is given matches as rows.
Match.__annotations__ = _Fields.__annotations__


class MatchFormat(RecordFormat):
    """Records for `reader_for`. A match across lines may look at others, so its groups come with it."""

    def groups_for(self, plan: Plan) -> int:
        return plan.shown.group_count if plan.multiline else 0


def reader_for(plan: Plan) -> LineReader:
    """Makes a Match of each line in the records of a MatchFormat."""
    pattern = plan.shown
    if not pattern.group_count:
        return LineReader(Match, None, 0)
    if plan.multiline:
        names = pattern.group_names
        return LineReader(Match, lambda spans: {"_groups": _Groups(names, spans)}, pattern.group_count)
    line_ends = b"", b"" if plan.spec.crlf else b"\r"
    return LineReader(Match, tuple({"_groups": _GroupFinder(pattern, end)} for end in line_ends), 0)
