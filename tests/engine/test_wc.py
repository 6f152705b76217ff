import functools
import http.server
import io
import os
import threading

import pytest
from programs import deja
from wc_twin import counts_of, generated_text

import dejafind
from dejafind.blocks.inputs import IO_MODES, ReadOptions
from dejafind.engine.wc import Counting, count, count_batches
from dejafind.query import Batch
from dejafind.scan.wc import BYTES, COLUMNS, LINES, pack

pytestmark = pytest.mark.kernels

TEXTS = [generated_text(5, 40), b"", generated_text(7, 25), b"x", generated_text(0, 30)]


@pytest.fixture
def paths(tmp_path):
    for number, text in enumerate(TEXTS):
        (tmp_path / str(number)).write_bytes(text)
    return [os.fsencode(tmp_path / str(number)) for number in range(len(TEXTS))]


def reading(**choices):
    options = ReadOptions()
    vars(options).update(choices)
    return options


@pytest.mark.parametrize("mode", IO_MODES)
def test_every_block_size_and_way_of_reading_gives_one_answer(paths, simd, mode):
    rows = b"".join(pack(counts_of(text)) for text in TEXTS)
    for size in range(1, max(map(len, TEXTS)) + 2, 7 if mode == "direct" else 1):  # that waits for the disk
        options = reading(io=mode, block_size=size, threads=1 + size % 3)
        results = list(count(paths, Counting(COLUMNS, utf8=True), options))
        assert b"".join(counted.rows for counted in results) == rows, size
        assert b"".join(counted.names for counted in results).split(b"\0")[:-1] == paths


@pytest.mark.parametrize("column", [LINES, BYTES])
@pytest.mark.parametrize("mode", ["auto", "direct"])
def test_batches_keep_their_shape_and_their_errors(paths, mode, column):
    groups = [paths[:2], [], [paths[2], paths[0] + b"-gone", *paths[3:]]]
    batches = [Batch(b"".join(path + b"\0" for path in group), len(group)) for group in groups]
    first, second = count_batches(batches, Counting([column], utf8=True), reading(io=mode, block_size=32))
    assert (first[0], second[0]) == (batches[0], batches[2])
    rows = memoryview(first[1].rows + second[1].rows).cast("Q")
    assert list(rows[column::5]) == [counts_of(text)[column] for text in [*TEXTS[:3], b"", *TEXTS[3:]]]
    assert (first[1].errors, list(second[1].errors), second[1].unopened) == ({}, [1], {1})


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
