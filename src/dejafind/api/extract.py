"""`dejafind.extract`: a row for each match, as a stream of Arrow batches.

The kernels lay out the columns in pyarrow's buffers, and pyarrow does all else that is Arrow.
"""

import os
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from dejafind._native import MatchTable
from dejafind.api.arguments import Path, Source
from dejafind.api.line_search import LineSearch
from dejafind.errors import DejaError
from dejafind.match.pattern import Pattern
from dejafind.query.inputs import Stream
from dejafind.scan.grep_plan import Format, Plan
from dejafind.scan.grep_records import RecordFormat

if TYPE_CHECKING:
    import pyarrow
    from distributed import Client

_BATCH_SECONDS = 0.1  # a batch that is not full is given once the last one is this old


def extract(
    pattern: str | Iterable[str],
    paths: Source | Iterable[Source] | None = None,
    *,
    syntax: Literal["regex", "fixed", "pcre2"] = "regex",
    case: Literal["sensitive", "insensitive", "smart"] = "sensitive",
    word: bool = False,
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
) -> "Extraction":
    """A table with a row for each match: `path`, `line_number`, and a text column for each group.

    Give the result to pyarrow, pandas, Polars or DuckDB. The arguments are `grep`'s. See docs/python.md.
    """
    return Extraction(LineSearch(locals()))


class Extraction:
    """The rows of `extract`, as an Arrow stream. Each consumer runs the search anew, as far as it reads."""

    schema: "pyarrow.Schema"

    def __init__(self, search: LineSearch) -> None:
        pattern = Plan(search.query.match, Format()).shown
        try:
            import pyarrow
        except ImportError as error:
            raise DejaError("extract needs pyarrow: install dejafind[arrow]") from error
        path, line_number, *groups = _column_names(pattern)
        self.schema = pyarrow.schema(
            [(path, pyarrow.string()), (line_number, pyarrow.int64())]
            + [(name, pyarrow.string()) for name in groups]
        )
        self._search = search
        self._has_run = False

    def __repr__(self) -> str:
        return f"<dejafind.Extraction of {', '.join(self.schema.names)}>"

    def __iter__(self) -> NoReturn:
        """Refuses, since pandas.DataFrame(rows) would take each batch for a row."""
        raise TypeError("use rows.batches(), pyarrow.table(rows) or pandas.DataFrame.from_arrow(rows)")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow

        reader = pyarrow.RecordBatchReader.from_batches(self.schema, self.batches())
        return reader.__arrow_c_stream__(requested_schema)

    def batches(self) -> "Generator[pyarrow.RecordBatch, None, None]":
        """The rows in order. Errors keep their types here, which they lose in another library's hands."""
        self._refuse_spent_streams()
        search = self._search.prepare(RecordFormat(with_groups=True))
        table, due = MatchTable(search.plan.shown.group_count, search.plan.multiline), 0.0
        with search:
            for findings in search:
                for item in findings.items:
                    if isinstance(item, Exception):
                        yield from self._taken(table)
                        search.ctx.on_error(item)
                        continue
                    assert isinstance(item, tuple)
                    table.load(item)
                    while table.fill():
                        yield from self._taken(table)
                        due = time.monotonic() + _BATCH_SECONDS
                if time.monotonic() >= due:
                    for batch in self._taken(table):
                        yield batch
                        due = time.monotonic() + _BATCH_SECONDS
            yield from self._taken(table)

    def _refuse_spent_streams(self) -> None:
        """A second run would find the caller's streams at their ends, and so silently give too few rows."""
        for operand in self._search.query.operands if self._has_run else ():
            if isinstance(operand, Stream) and not operand.close:
                raise DejaError(
                    f"{os.fsdecode(operand.name)}: an open stream can be extracted from only once"
                )
        self._has_run = True

    def _taken(self, table: MatchTable) -> "list[pyarrow.RecordBatch]":
        """The table's rows as a batch, if it has any."""
        import pyarrow

        if not (taken := table.take(pyarrow.allocate_buffer)):
            return []
        rows, numbers, texts = taken
        paths, *groups = [_text_array(rows, buffers, is_ascii) for buffers, is_ascii in texts]
        line_numbers = pyarrow.Array.from_buffers(pyarrow.int64(), rows, [None, numbers])
        return [pyarrow.RecordBatch.from_arrays([paths, line_numbers, *groups], schema=self.schema)]


def _column_names(pattern: Pattern) -> list[str]:
    """A group always keeps its name. Our own columns give way, with underscores before theirs."""
    names = {number: name for name, number in pattern.group_names.items()}
    groups = [names.get(number, str(number)) for number in range(1, pattern.group_count + 1)] or ["match"]
    taken, own = {name.lower() for name in groups}, []  # SQL ignores case
    for name in ("path", "line_number"):
        while name in taken:
            name = f"_{name}"
        own.append(name)
    return own + groups


def _text_array(rows: int, buffers: list[Any], is_ascii: bool) -> "pyarrow.Array":
    """Arrow's text must be UTF-8, so U+FFFD takes the place of bytes that are not."""
    import pyarrow

    array = pyarrow.Array.from_buffers(pyarrow.string(), rows, buffers)
    try:
        array.validate(full=not is_ascii)
    except pyarrow.ArrowInvalid:
        values = array.view(pyarrow.binary()).to_pylist()
        texts = [value if value is None else value.decode(errors="replace") for value in values]
        return pyarrow.array(texts, pyarrow.string())
    return array
