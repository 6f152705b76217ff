"""`dejafind.grep`."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from dejafind._native import RECORD_END, RECORD_FILE, RECORD_MATCH
from dejafind.api.arguments import (
    Path,
    Source,
    cache_spec,
    calling_context,
    check_choice,
    check_whole_numbers,
    operands_of,
    resources_for,
    several,
)
from dejafind.dialects.walk_rules import RG_RULES, without_ignore_files
from dejafind.engine.grep import GrepSearch
from dejafind.errors import is_shortage
from dejafind.match.file_types import FileTypes
from dejafind.match.ignore import IgnoreWarning
from dejafind.query.grep import GrepQuery, MatchSpec
from dejafind.query.inputs import Descriptor, Stream
from dejafind.scan.grep_decoding import codec_for
from dejafind.scan.grep_plan import UNLIMITED, Plan
from dejafind.scan.grep_records import RecordFormat, Records

if TYPE_CHECKING:
    from distributed import Client


class Match(NamedTuple):
    """A line that matched. Bytes that are not UTF-8 are kept as with `errors="surrogateescape"`."""

    path: str
    line_number: int
    line: str  # without its line end; with `multiline`, all the lines that a run of matches touches
    spans: tuple[tuple[int, int], ...]  # each match is line[start:end]
    byte_offset: int  # of the line in its file
    before: tuple[str, ...] = ()  # the lines around it, whether or not they match too
    after: tuple[str, ...] = ()


def grep(
    pattern: str | Iterable[str],
    paths: Source | Iterable[Source] | None = None,
    *,
    syntax: Literal["regex", "fixed", "pcre2"] = "regex",
    case: Literal["sensitive", "insensitive", "smart"] = "sensitive",
    word: bool = False,
    invert: bool = False,
    multiline: bool = False,
    before: int = 0,
    after: int = 0,
    max_count: int | None = None,
    globs: str | Iterable[str] = (),
    types: str | Iterable[str] = (),
    hidden: bool = False,
    ignore: bool = True,
    follow: bool = False,
    max_depth: int | None = None,
    binary: bool = False,
    encoding: str | None = None,
    cache: bool = True,
    cache_dir: Path | None = None,
    threads: int = 0,
    client: "Client | None" = None,
    on_error: Callable[[Exception], None] | None = None,
) -> Generator[Match, None, None]:
    """The lines that match, in path order, as `deja grep` finds them. See docs/grep.md.

    A bad pattern or a missing path raises at once. The search goes only a little further than it is read.
    """
    check_choice("syntax", syntax, ("regex", "fixed", "pcre2"))
    check_choice("case", case, ("sensitive", "insensitive", "smart"))
    check_whole_numbers(before=before, after=after, max_count=max_count, max_depth=max_depth, threads=threads)
    patterns = several(pattern)
    if isinstance(pattern, bytes) or not all(isinstance(text, str) for text in patterns):
        raise TypeError("a pattern must be a str")
    match = MatchSpec(
        patterns=patterns,
        engine="pcre2" if syntax == "pcre2" else "default",
        fixed=syntax == "fixed",
        case=case,
        boundary="word" if word else "",
        multiline=bool(multiline),
        invert=bool(invert),
        max_count=max_count,
        before=before,
        after=after,
        binary="text" if binary else "skip",
        encoding="auto" if encoding is None else codec_for(encoding),
    )
    rules = (RG_RULES if ignore else without_ignore_files(RG_RULES)).replace(
        hidden=hidden,
        follow=follow,
        max_depth=max_depth,
        globs=tuple((os.fsencode(glob), False) for glob in several(globs)),
        type_globs=tuple(FileTypes().choose([(name, True) for name in several(types)])),
    )
    ctx = calling_context()
    operands = (b"",) if paths is None else operands_of(paths, ctx)
    query = GrepQuery(
        operands=operands if max_count != 0 else (),
        rules=rules,
        match=match,
        cache=cache_spec(cache, cache_dir),
        threads=threads,
    )
    ctx = ctx.replace(on_error=on_error or _raise_unless_walked(operands))
    return _matches(GrepSearch(query, RecordFormat(), ctx, resources_for(client)))


def _raise_unless_walked(operands: Sequence[bytes | Descriptor | Stream]) -> Callable[[Exception], None]:
    """The default `on_error`: it passes over what a walk could not read, and raises all else."""
    named = {operand if isinstance(operand, bytes) else operand.name for operand in operands}

    def on_error(error: Exception) -> None:
        is_walked = isinstance(error, OSError) and error.filename and os.fsencode(error.filename) not in named
        if is_shortage(error) or not (is_walked or isinstance(error, IgnoreWarning)):
            raise error

    return on_error


def _matches(search: GrepSearch) -> Generator[Match, None, None]:
    with search:
        file = _FileMatches(search.plan, b"")
        for item in (item for findings in search for item in findings.items):
            if isinstance(item, Exception):  # it ends any file
                yield from file.take()
                search.ctx.on_error(item)
                continue
            assert isinstance(item, tuple)
            for kind, number, offset, text, edges in _rows(Records(*item)):
                if kind == RECORD_FILE:
                    file = _FileMatches(search.plan, text)
                elif kind == RECORD_END:
                    yield from file.take()
                else:
                    yield from file.add(kind == RECORD_MATCH, number, offset, text, edges)


def _rows(records: Records) -> Iterator[tuple[int, int, int, bytes, Sequence[int]]]:
    text_start = spans_start = 0
    columns = records.kinds, records.line_numbers, records.offsets, records.text_ends, records.span_ends
    for kind, number, offset, text_end, spans_end in zip(*columns, strict=True):
        edges = records.edges[2 * spans_start : 2 * spans_end]
        yield kind, number, offset, records.texts[text_start:text_end], edges
        text_start, spans_start = text_end, spans_end


class _FileMatches:
    """Gives each match of a file its own context, from lines that each come once."""

    def __init__(self, plan: Plan, name: bytes) -> None:
        self._plan = plan
        self._path = os.fsdecode(name)
        self._matches_left = UNLIMITED if plan.multiline else plan.limit
        self._recent: deque[str] = deque(maxlen=plan.before)
        self._waiting: deque[tuple[Match, list[str]]] = deque()

    def add(
        self, is_match: bool, number: int, offset: int, line: bytes, edges: Sequence[int]
    ) -> Iterator[Match]:
        """Take the next line, and give the matches whose context is now complete."""
        raw = line.removesuffix(b"\n")
        text = _decoded(raw).removesuffix("\r") if line.endswith(b"\r\n") else _decoded(raw)
        parts = [part.removesuffix("\r") for part in text.split("\n")] if "\n" in text else [text]
        for _, following in self._waiting:
            following += parts
        if is_match and self._matches_left:  # past the limit, a match is shown only as context
            self._matches_left -= 1
            spans = _in_characters(raw, edges, len(text))
            self._waiting.append((Match(self._path, number, text, spans, offset, tuple(self._recent)), []))
        self._recent += parts
        return self.take(self._plan.after)

    def take(self, least_after: int = 0) -> Iterator[Match]:
        """Give the waiting matches that have at least so many lines after them."""
        while self._waiting and len(self._waiting[0][1]) >= least_after:
            match, following = self._waiting.popleft()
            yield match._replace(after=tuple(following[: self._plan.after])) if following else match


def _decoded(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _in_characters(raw: bytes, byte_edges: Sequence[int], most: int) -> tuple[tuple[int, int], ...]:
    """Turn the starts and ends of matches, in bytes, into spans of characters, none past `most`."""
    edges, at, characters = [], 0, 0
    is_ascii = raw.isascii()
    for edge in byte_edges:
        while not is_ascii and at < edge < len(raw) and _splits_a_character(raw, edge):
            edge -= 1
        characters = edge if is_ascii else characters + len(_decoded(raw[at:edge]))
        at = max(at, edge)
        edges.append(min(characters, most))
    return tuple(zip(edges[::2], edges[1::2], strict=True))


def _splits_a_character(raw: bytes, edge: int) -> bool:
    left, right = raw[max(edge - 3, 0) : edge], raw[edge : edge + 3]
    return len(_decoded(left + right)) < len(_decoded(left)) + len(_decoded(right))
