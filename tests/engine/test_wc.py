import functools
import http.server
import io
import os
import threading

import pytest
from programs import deja
from wc_twin import counts_of, generated_text

import dejafind
from dejafind.context import process_context
from dejafind.engine.resources import Resources
from dejafind.engine.wc import WcSearch
from dejafind.query.inputs import batch_of
from dejafind.query.reading import IO_MODES, ReadSpec
from dejafind.query.wc import WcQuery
from dejafind.scan.wc import BYTES, COLUMNS, LINES, pack

pytestmark = pytest.mark.kernels

TEXTS = [generated_text(5, 40), b"", generated_text(7, 25), b"x", generated_text(0, 30)]


@pytest.fixture
def paths(tmp_path):
    for number, text in enumerate(TEXTS):
        (tmp_path / str(number)).write_bytes(text)
    return [os.fsencode(tmp_path / str(number)) for number in range(len(TEXTS))]


def counting(paths, columns, threads=0, **choices):
    query = WcQuery(operands=tuple(paths), columns=tuple(columns), threads=threads, read=ReadSpec(**choices))
    return WcSearch(query, process_context(), Resources())


@pytest.mark.parametrize("mode", IO_MODES)
def test_every_block_size_and_way_of_reading_gives_one_answer(paths, simd, mode):
    rows = b"".join(pack(counts_of(text)) for text in TEXTS)
    for size in range(1, max(map(len, TEXTS)) + 2, 7 if mode == "direct" else 1):  # that waits for the disk
        results = list(counting(paths, COLUMNS, io=mode, block_size=size, threads=1 + size % 3))
        assert b"".join(counted.rows for counted in results) == rows, size
        assert b"".join(counted.names for counted in results).split(b"\0")[:-1] == paths


@pytest.mark.parametrize("column", [LINES, BYTES])
@pytest.mark.parametrize("mode", ["auto", "direct"])
def test_batches_keep_their_shape_and_their_errors(paths, mode, column):
    groups = [paths[:2], [], [paths[2], paths[0] + b"-gone", *paths[3:]]]
    batches = [batch_of(group, walked=True) for group in groups]
    first, second = counting([], [column], io=mode, block_size=32).count_batches(batches)
    assert (first.names, second.names) == (batches[0].paths, batches[2].paths)
    rows = memoryview(first.rows + second.rows).cast("Q")
    assert list(rows[column::5]) == [counts_of(text)[column] for text in [*TEXTS[:3], b"", *TEXTS[3:]]]
    assert (first.errors, list(second.errors), second.unopened) == ({}, [1], {1})


def test_api_totals_paths_and_streams(tmp_path):
    (tmp_path / "a").write_text("één twee\n例\n")
    stream = io.BytesIO(b"skipped one")
    stream.seek(8)
    assert dejafind.wc(tmp_path / "a") == dejafind.Counts(lines=2, words=3, chars=11, bytes=15)
    assert dejafind.wc(str(tmp_path / "a"), stream, max_line_length=True) == (2, 4, 14, 18, 8)
    assert dejafind.wc(tmp_path / "a", utf8=False).chars == 15
    assert not stream.closed


def test_api_raises_for_what_it_cannot_count(tmp_path):
    with pytest.raises(FileNotFoundError):
        dejafind.wc(tmp_path / "missing")
    with pytest.raises(IsADirectoryError):
        dejafind.wc(tmp_path)
    with pytest.raises(TypeError, match="binary stream"):
        dejafind.wc(io.StringIO("text"))
    with pytest.raises(ValueError, match="threads"):
        dejafind.wc(tmp_path, threads=-1)


def test_a_fifo_is_read_to_its_end(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    writer = threading.Thread(target=(tmp_path / "fifo").write_bytes, args=[b"two words\n" * 100_000])
    writer.start()
    assert dejafind.wc(tmp_path / "fifo")[:2] == (100_000, 200_000)
    writer.join()


def test_a_url_is_counted_and_a_missing_one_gets_no_row(tmp_path):
    (tmp_path / "text").write_bytes(b"two words\n" * 1000)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        site = f"http://127.0.0.1:{server.server_port}"
        try:
            result = deja("wc", f"{site}/missing", f"{site}/text", env={"no_proxy": "127.0.0.1"})
        finally:
            server.shutdown()
    assert result.stdout.decode() == f"   1000    2000   10000 {site}/text\n   1000    2000   10000 total\n"
    assert (result.returncode, result.stderr.count(b"\n"), b"/missing" in result.stderr) == (1, 1, True)
