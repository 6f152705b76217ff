"""`dejafind.wc`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from dejafind.api.arguments import (
    Source,
    calling_context,
    operands_of,
    options_of,
    resources_for,
    whole_number,
)
from dejafind.engine.wc import WcSearch
from dejafind.query.wc import WcQuery
from dejafind.scan.wc import BYTES, CHARS, COLUMNS, LINES, WIDTH, WORDS, add_rows

if TYPE_CHECKING:
    from distributed import Client


class Counts(NamedTuple):
    """What `wc -lwmcL` prints, in that order."""

    lines: int
    words: int
    chars: int
    bytes: int
    max_line_length: int | None = None  # in columns; None unless it was asked for


def wc(
    *sources: Source | Iterable[Source],
    utf8: bool = True,
    max_line_length: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    threads: int = 0,
    client: "Client | None" = None,
) -> Counts:
    """Count paths, URLs or binary streams as GNU wc does, and return their total.

    sources          each is one source, or a list or an iterator of them
    utf8             the rules of a UTF-8 locale; if false, those of the C locale
    max_line_length  also find the widest line, which is several times slower
    storage_options  for the fsspec file system of a URL
    threads          how many to use; 0 is one for each core
    client           count on the workers of this Dask client

    A stream is read from where it stands, and left open. A source that cannot be read raises OSError.
    """
    ctx, options = calling_context(), options_of(storage_options)
    query = WcQuery(
        operands=tuple(one for given in sources for one in operands_of("sources", given, ctx, options)),
        columns=tuple(COLUMNS) if max_line_length else (LINES, WORDS, CHARS, BYTES),
        utf8=utf8,
        threads=whole_number("threads", threads),
    )
    totals = [0] * len(COLUMNS)
    with WcSearch(query, ctx, resources_for(client)) as search:
        for counted in search:
            if counted.errors:
                raise counted.errors[min(counted.errors)]
            add_rows(totals, counted.rows)
    lines, words, chars, size = totals[:WIDTH]
    return Counts(lines, words, chars, size, totals[WIDTH] if max_line_length else None)
