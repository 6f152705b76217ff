"""`dejafind.extract`, into the real pyarrow, pandas, Polars and DuckDB."""

import gc
import io
import os
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from extras import without
from faulty_http import eventually
from programs import run
from trees import settle

import dejafind
from dejafind import _native
from dejafind.query.grep import MatchSpec
from dejafind.scan.grep_plan import Plan
from dejafind.scan.grep_records import RecordFormat

PATTERN = r"(?P<key>\w+)=(?:(?P<number>\d+)|x)"


@pytest.fixture(autouse=True)
def in_the_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def by_pyarrow(rows):
    import pyarrow

    table = pyarrow.table(rows)
    table.validate(full=True)
    return table.column_names, list(zip(*table.to_pydict().values(), strict=True))


def by_pandas(rows):
    import pandas

    frame = pandas.DataFrame.from_arrow(rows).astype(object)
    return list(frame), list(frame.where(frame.notna(), None).itertuples(index=False, name=None))


def by_polars(rows):
    import polars

    frame = polars.DataFrame(rows)
    return frame.columns, frame.rows()


def by_duckdb(rows):
    import duckdb

    with duckdb.connect() as database:
        found = database.sql("select * from rows")
        return found.columns, found.fetchall()


CONSUMERS = [by_pyarrow, by_pandas, by_polars, by_duckdb]


class Endless(io.RawIOBase):
    """Lines without end, or up to an error."""

    def __init__(self, reads=float("inf")):
        self.reads_left = reads

    def readinto(self, room):
        self.reads_left -= 1
        if self.reads_left < 0:
            raise OSError(5, "the disk went away")
        text = (b"key=1" + b" " * 94 + b"\n") * (len(room) // 100) or b" "
        room[: len(text)] = text
        return len(text)


@pytest.mark.parametrize("consume", CONSUMERS)
def test_each_library_takes_the_rows(tree, consume):
    tree({"a": "clé=1 b=x\nnothing\nc=22", "d/none": "", "d/e": "\nf=3\r\n"})
    rows, names = dejafind.extract(PATTERN), ["path", "line_number", "key", "number"]
    expected = [("a", 1, "clé", "1"), ("a", 1, "b", None), ("a", 3, "c", "22"), ("d/e", 2, "f", "3")]
    assert consume(rows) == consume(rows) == (names, expected)
    assert consume(dejafind.extract(PATTERN, "d/none")) == (names, [])
    assert consume(dejafind.extract(PATTERN, io.BytesIO(b"a=1"))) == (names, [("<stream>", 1, "a", "1")])


@pytest.mark.parametrize("consume", CONSUMERS)
def test_an_error_in_mid_stream_reaches_each_library(consume):
    # Polars turns it into a panic, which is no Exception.
    with pytest.raises(BaseException, match="the disk went away"):
        consume(dejafind.extract(PATTERN, Endless(reads=2)))


def test_batches_raise_the_error_itself_after_the_rows_before_it(tree):
    tree({"a": "a=1\n", "gone": "", "z": "z=1\n"})
    errors = []
    strict, lenient = (
        dejafind.extract(PATTERN, ["a", "gone", "z"], on_error=one) for one in (None, errors.append)
    )
    os.unlink("gone")
    batches = strict.batches()
    assert next(batches)["key"].to_pylist() == ["a"]
    with pytest.raises(FileNotFoundError):
        next(batches)
    assert ([row[2] for row in by_pyarrow(lenient)[1]], len(errors)) == (["a", "z"], 1)


def test_many_batches_have_the_rows_that_re_finds(tree):
    rng = random.Random(0)
    bits = ["a=1", "é=x", " ", " ", "long" * 12 + "=22", "=", "b"]
    some = ["".join(rng.choices(bits, k=rng.randrange(8))) for _ in range(500)]
    files = {"a": some * 150, "b": ["k=1 " * 70_000], "c": some}
    tree({name: "\n".join(lines) for name, lines in files.items()})
    groups = {line: [match.groups() for match in re.finditer(PATTERN, line)] for line in [*some, *files["b"]]}
    expected = [
        (name, number, *found)
        for name, lines in files.items()
        for number, line in enumerate(lines, 1)
        for found in groups[line]
    ]
    rows = dejafind.extract(PATTERN, threads=3)
    assert by_pyarrow(rows)[1] == expected
    assert max(map(len, rows.batches())) == 1 << 15


@pytest.mark.parametrize(
    ("pattern", "keywords", "text", "expected"),
    [
        (r"=(.*)", {}, b"a=1\r\nb=\r\n", [(1, "1"), (2, "")]),
        (r"(\d*)", {}, b"a\r\n", [(1, ""), (1, "")]),
        (r"(\d)$", {"crlf": True}, b"1\r\n2\n", [(1, "1"), (2, "2")]),
        (r"^(é)", {}, "é\né\n".encode("utf-16"), [(1, "é"), (2, "é")]),
        (r"^(é)", {}, "é\n".encode("utf-8-sig"), [(1, "é")]),
        (r"=(.*)", {"encoding": "latin1"}, b"=caf\xe9s\n", [(1, "cafés")]),
        (r"=(.*)", {}, b"=caf\xe9s\n", [(1, "caf")]),
        (r"=(.*)", {"encoding": "utf-8"}, b"=caf\xe9s\n", [(1, "caf\ufffds")]),
        (r"(?-u)=(.+)?", {}, b"=caf\xe9s\n=\n=\xc3\xa9\n", [(1, "caf\ufffds"), (2, None), (3, "é")]),
        (r"(?-u)(.)", {}, "é".encode(), [(1, "\ufffd"), (1, "\ufffd")]),
        (r"(\w\n)\w", {"multiline": True}, b"-\na\nb c\nd\n\ne\nf", [(2, "a\n"), (3, "c\n"), (6, "e\n")]),
        (r"(?<=k=)\d", {}, b"k=1 k=2\nk=3\nk=4", [(1, "1"), (1, "2"), (2, "3"), (3, "4")]),
        (r"\d", {"max_count": 1, "syntax": "pcre2"}, b"1 2\n3\n", [(1, "1"), (1, "2")]),
    ],
)
def test_what_a_group_holds(tree, pattern, keywords, text, expected):
    tree({"\udcff": text})
    assert by_pyarrow(dejafind.extract(pattern, **keywords))[1] == [("\ufffd", *row) for row in expected]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("a", "path line_number match"),
        ("(a)(?P<b>)()", "path line_number 1 b 3"),
        ("(?P<path>a)(?P<_path>)(?P<Line_Number>)", "__path _line_number path _path Line_Number"),
    ],
)
def test_a_group_keeps_its_name(tree, pattern, names):
    tree({"f": "a"})
    for consume in CONSUMERS:
        columns, (row,) = consume(dejafind.extract(pattern))
        assert (columns, row[:3]) == (names.split(), ("f", 1, "a"))


def test_the_index_spares_reading_and_changes_no_row(tree, quick_settling, monkeypatch):
    filler = "".join(f"line {number} of plain words\n" for number in range(4000))
    tree({"a": filler + "needle=1\n" + filler * 30 + "needle=2\n"} | {f"b{n}": filler for n in range(9)})
    settle()
    dejafind.index()
    searches, prepare = [], dejafind.api.line_search.LineSearch.prepare
    monkeypatch.setattr(
        "dejafind.api.line_search.LineSearch.prepare",
        lambda *given: searches.append(prepare(*given)) or searches[-1],
    )
    assert by_duckdb(dejafind.extract(r"needle=(\d)"))[1] == [("a", 4001, "1"), ("a", 124_002, "2")]
    assert searches[-1].ctx.stats.ruled_out_files == 9
    assert list(dejafind.count("needle")) == [("a", 2)]
    assert searches[-1].ctx.stats.ruled_out_files == 9


def test_any_thread_may_pull_and_leaving_early_ends_the_work(tree):
    import pyarrow

    def held():
        gc.collect()
        return len(os.listdir("/proc/self/fd")), len(sys._current_frames())

    tree({"f": ("key=1" + " " * 94 + "\n") * 300_000})
    before, numbers = held(), []
    reader = pyarrow.RecordBatchReader.from_stream(dejafind.extract(PATTERN, "f", threads=3))
    for _ in range(4):
        with ThreadPoolExecutor(1) as other:
            numbers += other.submit(reader.read_next_batch).result()["line_number"].to_pylist()
    assert numbers == list(range(1, len(numbers) + 1)) and len(numbers) < 300_000
    with ThreadPoolExecutor(1) as other:
        other.submit(reader.close).result()
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))


def test_a_program_ends_cleanly_with_streams_left_open(tree):
    tree({"f": ("key=1" + " " * 94 + "\n") * 300_000})
    program = (
        "import dejafind, duckdb, pyarrow\n"
        "rows = dejafind.extract(r'key=(\\d)', 'f')\n"
        "reader, batches = pyarrow.RecordBatchReader.from_stream(rows), rows.batches()\n"
        "reader.read_next_batch(), next(batches)\n"
        "print(duckdb.sql('select line_number from rows limit 1').fetchall())\n"
    )
    result = run([sys.executable, "-c", program])
    assert (result.returncode, result.stdout, result.stderr) == (0, b"[(1,)]\n", b"")


def test_what_would_take_batches_for_rows_is_told_the_right_way():
    import pandas

    with pytest.raises(TypeError, match="from_arrow"):
        pandas.DataFrame(dejafind.extract(PATTERN))


def test_a_stream_is_not_read_twice():
    rows = dejafind.extract(PATTERN, io.BytesIO(b"a=1"))
    assert sum(map(len, rows.batches())) == 1
    with pytest.raises(dejafind.DejaError, match="only once"):
        next(rows.batches())


def test_a_consumer_may_ask_for_other_types(tree):
    import pyarrow

    tree({"f": "a=1 b=x"})
    rows = dejafind.extract(PATTERN)
    schema = rows.schema.set(3, pyarrow.field("number", pyarrow.int32()))
    assert pyarrow.table(rows, schema=schema)["number"].to_pylist() == [1, None]


def test_without_pyarrow_the_extra_is_named(tmp_path):
    program = "import dejafind\nlist(dejafind.count('x'))\ndejafind.extract('x')"
    result = run([sys.executable, "-c", program], env=without("pyarrow", tmp_path))
    assert result.stderr.endswith(b"extract needs pyarrow: install dejafind[arrow]\n")


@pytest.mark.kernels
def test_the_kernel_lays_out_full_and_partial_batches():
    plan = Plan(MatchSpec(patterns=("(a+)|b",)), RecordFormat(with_groups=True))
    text, table = (b"a" * 40 + b" b\n") * 20_000 + b"a", _native.MatchTable(1, False)
    records = plan.kernel.report(_native.FileProgress(), b"f", b"", text, None, 0, pytest.fail)
    table.load(records)
    assert table.fill() and table.take(bytearray)[0] == 1 << 15 and not table.fill()
    rows, numbers, (_, ((present, ends, values), is_ascii)) = table.take(bytearray)
    assert (rows, memoryview(numbers).cast("q")[-1], is_ascii) == (40_001 - (1 << 15), 20_001, True)
    assert (present[0], list(memoryview(ends).cast("i")[:4])) == (0b01010101, [0, 40, 40, 80])
    assert values == b"a" * (rows // 2 * 40 + 1) and table.take(bytearray) is None
    with pytest.raises(IndexError):
        table.load((records[0], b"", records[2]))
