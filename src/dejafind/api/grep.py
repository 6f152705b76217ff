"""`dejafind.grep` and `dejafind.count`."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from dejafind._native import RECORD_END, RECORD_FILE, RECORD_MATCH, WRITES_COUNTS
from dejafind.api.arguments import Path, Source
from dejafind.api.line_search import LineSearch
from dejafind.api.match import Match as Match
from dejafind.api.match import MatchFormat, reader_for
from dejafind.engine.grep import GrepSearch
from dejafind.scan.grep_plan import UNLIMITED, Format, Plan
from dejafind.scan.grep_records import Records

if TYPE_CHECKING:
    from distributed import Client


def grep(
    pattern: str | Iterable[str],
    paths: Source | Iterable[Source] | None = None,
    *,
    syntax: Literal["regex", "fixed", "pcre2"] = "regex",
    case: Literal["sensitive", "insensitive", "smart"] = "sensitive",
    word: bool = False,
    invert: bool = False,
    multiline: bool = False,
    crlf: bool = False,
    before: int = 0,
    after: int = 0,
    max_count: int | None = None,
    globs: str | Iterable[str] = (),
    types: str | Iterable[str] = (),
    extensions: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    hidden: bool = False,
    ignore: bool = True,
    follow: bool = False,
    max_depth: int | None = None,
    binary: bool = False,
    encoding: str | None = None,
    search_zip: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    cache: bool = True,
    cache_dir: Path | None = None,
    threads: int = 0,
    client: "Client | None" = None,
    on_error: Callable[[Exception], None] | None = None,
) -> Generator[Match, None, None]:
    """The lines that match, in path order, as `deja grep` finds them. See docs/python.md.

    A bad pattern or a missing path raises at once. The search goes only a little further than it is read.
    """
    search = LineSearch(locals()).prepare(MatchFormat())
    return _matches_in_context(search) if before or after else _matches(search)


def count(
    pattern: str | Iterable[str],
    paths: Source | Iterable[Source] | None = None,
    *,
    syntax: Literal["regex", "fixed", "pcre2"] = "regex",
    case: Literal["sensitive", "insensitive", "smart"] = "sensitive",
    word: bool = False,
    invert: bool = False,
    multiline: bool = False,
    crlf: bool = False,
    max_count: int | None = None,
    globs: str | Iterable[str] = (),
    types: str | Iterable[str] = (),
    extensions: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    hidden: bool = False,
    ignore: bool = True,
    follow: bool = False,
    max_depth: int | None = None,
    binary: bool = False,
    encoding: str | None = None,
    search_zip: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    cache: bool = True,
    cache_dir: Path | None = None,
    threads: int = 0,
    client: "Client | None" = None,
    on_error: Callable[[Exception], None] | None = None,
) -> Generator[tuple[str, int], None, None]:
    """(path, number of matching lines) for each file that has any, in path order. See docs/python.md."""
    return _counts(LineSearch(locals()).prepare(_CountFormat()))


def _matches(search: GrepSearch) -> Generator[Match, None, None]:
    reader = reader_for(search.plan)
    with search:
        for item in (item for findings in search for item in findings.items):
            if isinstance(item, Exception):
                search.ctx.on_error(item)
            else:
                assert isinstance(item, tuple)
                yield from reader.load(item)


def _matches_in_context(search: GrepSearch) -> Generator[Match, None, None]:
    reader, file = reader_for(search.plan), _FileContext(search.plan)
    with search:
        for item in (item for findings in search for item in findings.items):
            if isinstance(item, Exception):  # it ends any file
                yield from file.take()
                search.ctx.on_error(item)
                continue
            assert isinstance(item, tuple)
            reader.load(item)
            for kind in Records(*item).kinds:
                if kind == RECORD_FILE:
                    file = _FileContext(search.plan)
                elif kind == RECORD_END:
                    yield from file.take()
                else:
                    yield from file.add(next(reader), is_match=kind == RECORD_MATCH)
            next(reader, None)  # the last record may start a file


class _FileContext:
    """Gives each match of a file its own context, from lines that each come once."""

    def __init__(self, plan: Plan) -> None:
        self._after = plan.after
        self._matches_left = UNLIMITED if plan.multiline else plan.limit
        self._recent: deque[str] = deque(maxlen=plan.before)
        self._waiting: deque[tuple[Match, tuple[str, ...], list[str]]] = deque()

    def add(self, shown: Match, *, is_match: bool) -> Iterator[Match]:
        """Take the next line, and give the matches whose context is now complete."""
        text = shown.line
        lines = [line.removesuffix("\r") for line in text.split("\n")] if "\n" in text else [text]
        for _, _, following in self._waiting:
            following += lines
        if is_match and self._matches_left:  # past the limit, a match is shown only as context
            self._matches_left -= 1
            self._waiting.append((shown, tuple(self._recent), []))
        self._recent += lines
        return self.take(self._after)

    def take(self, least_after: int = 0) -> Iterator[Match]:
        """Give the waiting matches that have at least so many lines after them."""
        while self._waiting and len(self._waiting[0][2]) >= least_after:
            match, before, following = self._waiting.popleft()
            yield match._replace(before=before, after=tuple(following[: self._after]))


class _CountFormat(Format):
    """Each file's path and count, both ended by NUL."""

    writes = WRITES_COUNTS
    only_counts = True

    def settings_for(self, plan: Plan) -> dict[str, int | bytes]:
        return {"with_path": True, "path_end": b"\0", "line_end": b"\0"}


def _counts(search: GrepSearch) -> Generator[tuple[str, int], None, None]:
    unfinished = b""  # the kernel may hand its output over at any byte
    with search:
        for item in (item for findings in search for item in findings.items):
            if isinstance(item, Exception):
                search.ctx.on_error(item)
                continue
            assert isinstance(item, bytes)
            fields = (unfinished + item).split(b"\0")
            whole = (len(fields) - 1) // 2 * 2
            unfinished = b"\0".join(fields[whole:])
            yield from zip(map(os.fsdecode, fields[:whole:2]), map(int, fields[1:whole:2]), strict=True)
