"""`deja bench frames`: from a log to Python values and to a table, beside a loop and the frame libraries."""

import random
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dejafind
from dejafind.bench.contenders import Call, Program
from dejafind.bench.runner import Bench
from dejafind.errors import DejaError, UsageError

# Each matches every line once.
_WITH_GROUPS = {
    "three fields": r"(?P<method>GET|POST|PUT) (?P<url>\S+) status=(?P<status>\d+)",
    "whole line": r"^(?P<day>\S+) \S+ (?P<level>\w+) .* took=(?P<ms>\d+)ms",
}
_PATTERNS = _WITH_GROUPS | {"one word": "status"}

_STREAMING_SCRIPT = """
import sys, dejafind, pyarrow
rows = dejafind.extract(sys.argv[1], sys.argv[2], cache=False)
print(sum(batch.num_rows for batch in pyarrow.RecordBatchReader.from_stream(rows)))
"""


def run(bench: Bench) -> None:
    if bench.path:
        raise UsageError("bench frames takes no PATH: it writes its own log")
    if not find_spec("pyarrow"):
        raise DejaError("bench frames needs pyarrow: install dejafind[arrow]")
    size = 1_000_000 if bench.quick else 200_000_000
    bench.need_room(11 * size)
    log = _write_log(bench.scratch / "access.log", size)
    compare = partial(bench.compare, size=log.stat().st_size)

    def target(ratio: float) -> float | None:
        return None if bench.quick else ratio

    bench.table("Iterating grep, reading .line")
    for case, pattern in _PATTERNS.items():
        ours, loop = partial(_length_by_grep, pattern, log), partial(_length_by_loop, pattern, log)
        compare(case, Call("deja", ours), Call("re.search loop", loop), target=target(0.5))

    bench.table("count")
    for case, pattern in _PATTERNS.items():
        ours, loop = partial(_count, pattern, log), partial(_count_by_loop, pattern, log)
        compare(case, Call("deja", ours), Call("re.search loop", loop), target=target(10))

    bench.table("extract of three groups, reading included")
    extractors = _installed_extractors(bench)
    for case, pattern in _WITH_GROUPS.items():
        calls = [Call(label, partial(extract, pattern, log)) for label, extract in extractors.items()]
        compare(case, *calls, same=_group_columns, target=target(10) if "pandas" in extractors else None)

    bench.table("Peak memory while streaming extract")
    if bench.wanted():
        _measure_memory(bench, log, "the log")
        _measure_memory(bench, _write_log(bench.scratch / "long.log", 10 * size), "ten times the log")
    bench.note("No pool is used. The loop has one core, and the libraries take as many as they choose.")


def _write_log(path: Path, size: int) -> Path:
    """A web server's log of about `size` bytes, in lines of about 100."""
    rng = random.Random(0)
    words = ["api", "cart", "health", "images", "items", "login", "orders", "reports", "search", "users"]

    def line(number: int) -> str:
        day, clock = 1 + number // 2000, f"{number // 84 % 24:02}:{number % 60:02}:{rng.random() * 60:06.3f}"
        level, status = rng.choice(["INFO", "INFO", "WARN", "ERROR"]), rng.choice([200, 200, 301, 404, 500])
        address = ".".join(str(rng.randrange(256)) for _ in range(3))
        url = "/".join(
            [*rng.choices(words, k=rng.randint(1, 3)), str(rng.randrange(10 ** rng.randint(1, 6)))]
        )
        return (
            f"2026-03-{day:02} {clock} {level} 10.{address} "
            f"{rng.choice(['GET', 'GET', 'POST', 'PUT'])} /{url} status={status} "
            f"took={int(rng.lognormvariate(4, 1.5))}ms user={rng.choice(words)}{rng.randrange(1000)}\n"
        )

    part = "".join(map(line, range(min(size // 100, 50_000)))).encode()
    with path.open("wb") as file:
        for _ in range(max(1, round(size / len(part)))):
            file.write(part)
    return path


def _length_by_grep(pattern: str, log: Path) -> int:
    length = 0
    for match in dejafind.grep(pattern, log, cache=False):
        length += len(match.line) + 1
    return length


def _length_by_loop(pattern: str, log: Path) -> int:
    search, length = re.compile(pattern).search, 0
    with log.open(encoding="utf-8") as lines:
        for line in lines:
            if search(line):
                length += len(line)
    return length


def _count(pattern: str, log: Path) -> int:
    return sum(lines for _, lines in dejafind.count(pattern, log, cache=False))


def _count_by_loop(pattern: str, log: Path) -> int:
    search, count = re.compile(pattern).search, 0
    with log.open(encoding="utf-8") as lines:
        for line in lines:
            if search(line):
                count += 1
    return count


def _by_deja(pattern: str, log: Path) -> Any:
    import pyarrow

    return pyarrow.table(dejafind.extract(pattern, log, cache=False))


def _by_pandas(pattern: str, log: Path) -> Any:
    import pandas

    return pandas.Series(log.read_text(encoding="utf-8").splitlines()).str.extract(pattern)


def _by_polars(pattern: str, log: Path) -> Any:
    import polars

    lines = polars.scan_csv(
        log, has_header=False, separator="\t", quote_char=None, schema={"line": polars.String}
    )
    return lines.select(polars.col("line").str.extract_groups(pattern)).unnest("line").collect()


def _by_duckdb(pattern: str, log: Path) -> Any:
    import duckdb

    query = """select unnest(regexp_extract(line, $pattern, $names))
        from read_csv($log, columns = {'line': 'varchar'}, header = false, delim = '\t', quote = '')"""
    values = {"pattern": pattern, "names": list(re.compile(pattern).groupindex), "log": str(log)}
    with duckdb.connect() as database:
        return database.sql(query, params=values).to_arrow_table()


def _installed_extractors(bench: Bench) -> dict[str, Callable[[str, Path], Any]]:
    extractors: dict[str, Callable[[str, Path], Any]] = {"deja": _by_deja}
    bench.results.machine["pyarrow"] = version("pyarrow")
    for label, extract in (("pandas", _by_pandas), ("Polars", _by_polars), ("DuckDB", _by_duckdb)):
        if find_spec(label.lower()):
            extractors[label] = extract
            bench.results.machine[label] = version(label.lower())
        else:
            bench.note(f"{label} is not installed, so nothing was compared with it.")
    return extractors


def _group_columns(frame: Any) -> Any:
    """The last three columns of any library's table, in a form that can be compared."""
    import pyarrow

    return [column.cast(pyarrow.string()) for column in pyarrow.table(frame).columns[-3:]]


def _measure_memory(bench: Bench, log: Path, case: str) -> None:
    program = Program("deja", [sys.executable, "-c", _STREAMING_SCRIPT, _PATTERNS["three fields"], log])
    runs = [program.observe(bench.environment) for _ in range(1 if bench.quick else 3)]
    lines = dejafind.wc(log).lines
    if any(int(output) != lines for output, _ in runs):
        raise DejaError(f"{case}: the stream did not have a row for each line")
    bench.record(case, "deja", [peak for _, peak in runs], "bytes", remark=f"{lines:,} rows")
