"""Both ways to read a URL, against a real server with faults."""

import gzip
import os
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import fsspec
import pytest
from extras import need
from faulty_http import NO_END, dead_url, eventually, noise, serve, workers
from programs import deja, run

import dejafind.fsspec
from dejafind import readahead
from dejafind.bench.readahead.workloads import workloads
from dejafind.readahead import source
from dejafind.readahead.http_session import proxy_for

DATA = noise(3_000_001)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_PAUSES", (0, 0))
    (tmp_path / "data").write_bytes(DATA)
    os.utime(tmp_path / "data", (0, 0))
    with serve(tmp_path) as server:
        yield server


def with_fsspec(url):
    return fsspec.filesystem("http").open(url, cache_type="context")


@pytest.fixture(params=[readahead.open, with_fsspec])
def open_url(request):
    return request.param


def replace_data(server, data):
    """Replace the file as a whole, so that a reply in progress keeps the old bytes."""
    (server.directory / "new").write_bytes(data)
    (server.directory / "new").replace(server.directory / "data")


def read_all(file):
    return b"".join(iter(lambda: file.read(50_000), b""))


def test_the_counters_agree_with_the_server(server):
    with readahead.open(f"{server.url}/data") as file:
        assert read_all(file) == DATA
        counters = readahead.statistics(file)
    assert (counters.requests, counters.bytes_fetched) == server.take_counters()
    assert (counters.bytes_fetched, counters.bytes_wasted) == (len(DATA), 0)


@pytest.mark.parametrize("size", [0, 1, 65_536])
def test_a_small_file_takes_one_request(server, size):
    (server.directory / "data").write_bytes(DATA[:size])
    with readahead.open(f"{server.url}/data") as file:
        assert file.read() == DATA[:size]
    assert len(server.asked) == 1


def test_a_refused_first_range_is_not_taken_for_an_empty_file(server):
    server.fault = lambda start, end: "no overhang"
    (server.directory / "data").write_bytes(DATA[:100])
    with readahead.open(f"{server.url}/data") as file:
        assert file.read() == DATA[:100]


def test_options_go_through_fsspec_open(server):
    options = {"budget": 1 << 20, "connections": 2}
    with fsspec.open(f"{server.url}/data", cache_type="context", cache_options=options) as file:
        assert read_all(file) == DATA
        assert 0 < readahead.statistics(file).peak_memory <= 1 << 20


@pytest.mark.parametrize("fault", ["no ranges", "no ranges, no length", "less than asked"])
def test_a_server_with_poor_ranges_gives_the_right_bytes(server, open_url, fault):
    server.fault = lambda start, end: fault
    (server.directory / "data").write_bytes(data := DATA[:300_000])
    with open_url(f"{server.url}/data") as file:
        file.seek(200_000)
        assert file.read(10) == data[200_000:200_010]
        file.seek(0)
        assert read_all(file) == data
    if fault != "less than asked":
        assert len([asked for asked in server.asked if asked]) == 1


FAULTS = [503, "hang up", "cut", "short, no length", "wrong range", "no ranges, cut"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(server, open_url, fault):
    with open_url(f"{server.url}/data") as file:
        faults = iter([fault] * 2)
        server.fault = lambda start, end: next(faults, None)
        file.seek(2_000_000)
        assert read_all(file) == DATA[2_000_000:]
    assert next(faults, None) is None


@pytest.mark.parametrize("fault", [*FAULTS, 403])
def test_a_lasting_fault_is_one_line_after_a_few_tries(server, open_url, fault):
    url = f"{server.url}/data"
    with open_url(url) as file:
        server.fault = lambda start, end: fault
        file.seek(2_000_000)
        with pytest.raises(OSError, match=r"^[^\n]+$") as raised:
            file.read(10)
    assert raised.value.filename == url
    assert len(server.asked) <= 9  # aiohttp itself tries again when a kept connection is dropped


def test_a_failed_prefetch_is_silent(server, open_url):
    server.fault = lambda start, end: 500 if end > 1 << 20 else None
    with open_url(f"{server.url}/data") as file:
        assert b"".join(file.read(4096) for _ in range(256)) == DATA[: 1 << 20]
        assert eventually(lambda: any(asked and asked[1] > 1 << 20 for asked in server.asked))
        with pytest.raises(OSError, match="HTTP 500"):
            file.read(1)


LONG_AGO = "Sun, 06 Nov 1994 08:49:37 GMT"


@pytest.mark.parametrize(
    ("before", "after", "size"),
    [
        ({}, {}, len(DATA)),
        ({"ETag": None, "Last-Modified": LONG_AGO}, {"Last-Modified": formatdate(0)}, len(DATA)),
        ({"ETag": '"same"'}, {}, 2_900_000),
        ({"ETag": '"same"'}, {}, 10),
    ],
)
def test_a_changed_file_is_an_error(server, open_url, before, after, size):
    server.reply_headers = before
    with open_url(f"{server.url}/data") as file:
        assert file.read(10) == DATA[:10]
        replace_data(server, noise(size, seed=1))
        server.reply_headers = before | after
        with pytest.raises(OSError, match="changed while"):
            read_all(file)


WEAK_VALIDATORS = {
    "a weak ETag": lambda: {"ETag": 'W/"same"', "Last-Modified": LONG_AGO},
    "a recent date": lambda: {"ETag": None, "Last-Modified": formatdate(time.time() + 60)},
    "a date out of range": lambda: {"ETag": None, "Last-Modified": LONG_AGO.replace("1994", "9" * 30)},
    "none": lambda: {"ETag": None},
}


@pytest.mark.parametrize("validator", WEAK_VALIDATORS)
def test_versions_are_not_mixed_without_a_strong_validator(server, open_url, validator):
    server.reply_headers = WEAK_VALIDATORS[validator]()
    with open_url(f"{server.url}/data") as file:
        head = file.read(10)
        replace_data(server, noise(len(DATA), seed=1))
        assert head + read_all(file) == DATA


@pytest.mark.parametrize("changes", [False, True])
def test_a_download_that_starts_again_must_repeat_what_was_read(server, open_url, changes):
    server.reply_headers = {"ETag": None}
    faults = iter(["no ranges, cut"])
    server.fault = lambda start, end: next(faults, None)
    with open_url(f"{server.url}/data") as file:
        head = file.read(10)
        if changes:
            replace_data(server, noise(len(DATA), seed=1))
            with pytest.raises(OSError, match="changed while"):
                read_all(file)
        else:
            assert head + read_all(file) == DATA


@pytest.mark.parametrize("size", [0, 100, 200_000])
def test_a_refusal_that_tells_no_size_is_not_taken_for_an_empty_file(server, size):
    server.fault = lambda start, end: None if end == NO_END else 416
    replace_data(server, DATA[:size])
    with readahead.open(f"{server.url}/data") as file:
        assert file.read() == DATA[:size]


@pytest.mark.parametrize("fault", [None, "no ranges"])
@pytest.mark.parametrize("header", ["Content-Encoding", "Transfer-Encoding"])
def test_an_encoded_reply_is_an_error(server, header, fault):
    server.fault = lambda start, end: fault
    server.reply_headers = {header: "gzip"} | ({"Content-Length": None} if "Transfer" in header else {})
    replace_data(server, gzip.compress(b"needle\n"))
    with pytest.raises(OSError, match=f"{header} 'gzip'"):
        readahead.open(f"{server.url}/data")


@pytest.mark.parametrize("spell", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_a_retry_waits_as_long_as_the_server_asks(server, spell):
    times = []

    def busy_at_first(start, end):
        times.append(time.monotonic())
        server.reply_headers = {"Retry-After": spell()}
        return 429 if len(times) == 1 else None

    server.fault = busy_at_first
    with readahead.open(f"{server.url}/data") as file:
        assert file.read(10) == DATA[:10]
    assert times[1] - times[0] >= 1


def test_a_long_retry_after_is_an_error_and_ends_the_requests(server):
    server.fault, server.reply_headers = lambda start, end: 503, {"Retry-After": "3600"}
    with pytest.raises(OSError, match=r"retry after 3\d\d\d s"):
        readahead.open(f"{server.url}/data")
    assert len(server.asked) == 1


def test_failures_to_open(server):
    with dead_url() as dead:
        causes = {dead: "Connection refused", f"{server.url}/no": "HTTP 404", "http://": "not a valid URL"}
        for url, cause in causes.items():
            with pytest.raises(OSError, match=cause) as raised:
                readahead.open(url)
            assert raised.value.filename == url


def test_this_machine_is_never_reached_through_a_proxy(server, open_url, monkeypatch):
    with dead_url() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy)
        monkeypatch.setenv("no_proxy", "near.invalid")
        with open_url(f"{server.url}/data") as file:
            assert file.read(10) == DATA[:10]
    assert [proxy_for(f"http://{host}/") for host in ("far.invalid", "near.invalid")] == [proxy, None]


def test_closing_ends_fetches_that_are_stuck(server):
    before = workers()
    with ThreadPoolExecutor(1) as pool:
        file = with_fsspec(f"{server.url}/data")
        server.fault = lambda start, end: "stall"
        reading = pool.submit(file.read, len(DATA))
        assert server.stalled.wait(20)
        file.close()
        with pytest.raises(ValueError, match="closed"):
            reading.result(20)
    assert eventually(lambda: workers() <= before)


def python(script, *arguments):
    result = run([sys.executable, "-W", "ignore::DeprecationWarning", "-c", script, *map(str, arguments)])
    assert (result.returncode, result.stderr) == (0, b"")


def test_exiting_does_not_wait_for_a_stuck_fetch(server):
    server.fault = lambda start, end: "stall" if start >= 65_536 else None
    script = """
import sys, time
from dejafind import readahead
file = readahead.open(sys.argv[1])
for _ in range(14): file.read(4096)
time.sleep(0.2)
"""
    python(script, f"{server.url}/data")
    assert eventually(server.stalled.is_set)


def test_parent_and_child_both_read_on_after_a_fork(server):
    server.delay = 0.02
    script = """
import os, sys, fsspec, dejafind.fsspec
from dejafind import readahead
url, path = sys.argv[1:]
data = open(path, "rb").read()
files = [readahead.open(url), fsspec.filesystem("http").open(url, cache_type="context")]
files.append(readahead.open(path, direct=True))
for _ in range(20):
    for file in files: file.read(10_000)
child = os.fork()
for file in files:
    assert file.read() == data[200_000:]
    file.close()
if child:
    assert os.waitpid(child, 0)[1] == 0
    assert readahead.open(url).read() == data
else:
    os._exit(0)
"""
    python(script, f"{server.url}/data", server.directory / "data")


def test_a_pickled_file_is_read_in_a_new_process(server):
    url = f"{server.url}/data"
    unopened = fsspec.open(url, cache_type=dejafind.fsspec.ContextCache.name)
    with with_fsspec(url) as file:
        file.seek(100)
        (path := server.directory / "pickles").write_bytes(pickle.dumps([file, unopened]))
    script = """
import pathlib, pickle, sys
file, unopened = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
assert file.read(10).hex() == sys.argv[2]
with unopened as other:
    assert other.read(110)[100:].hex() == sys.argv[2]
    assert file.cache.name == other.cache.name == "context"
"""
    python(script, path, DATA[100:110].hex())


@pytest.mark.parametrize("module", ["fsspec", "aiohttp"])
def test_a_missing_extra_says_what_to_install(server, module):
    script = f"""
import sys
sys.modules[{module!r}] = None
from dejafind import DejaError, readahead
try:
    readahead.open(sys.argv[1])
except DejaError as error:
    sys.exit("dejafind[remote]: pip install fsspec aiohttp" not in str(error))
sys.exit("opened")
"""
    python(script, f"{server.url}/data")


@pytest.mark.parametrize("work", workloads(4 << 20)[-5:], ids=lambda work: work.name)
def test_libraries_read_what_they_read_locally(server, open_url, work):
    need(work.needs or "zipfile", "test")
    work.write(path := server.directory / "archive", 4 << 20)
    with open_url(f"{server.url}/archive") as remote, path.open("rb") as local:
        assert work.read(remote) == work.read(local)
        assert readahead.statistics(remote).hits


def test_pandas_takes_the_cache_type(server):
    need("pandas", "test")
    import pandas

    frame = pandas.DataFrame({"a": range(100_000), "b": "text"})
    frame.to_parquet(server.directory / "frame")
    frame.to_csv(server.directory / "text", index=False)
    for name, read in (("frame", pandas.read_parquet), ("text", pandas.read_csv)):
        with with_fsspec(f"{server.url}/{name}") as file:
            assert read(file).equals(frame)


def test_other_file_systems_are_checked_and_read_on_one_thread(tmp_path):
    class File(fsspec.spec.AbstractBufferedFile):
        short = False

        def _fetch_range(self, start, end):
            return super()._fetch_range(start, end - self.short)

    (path := tmp_path / "data").write_bytes(DATA)
    before = workers()
    with File(fsspec.filesystem("file"), str(path), cache_type="context") as file:
        assert file.read(100_000) == DATA[:100_000]
        assert workers() <= before
        file.short = True
        with pytest.raises(OSError, match="bytes in place of"):
            file.read()


@pytest.mark.parametrize("argument", ["version_id", "generation"])
def test_an_older_version_is_checked_against_itself(argument):
    versions = {"old": DATA, None: b"the latest"}

    class Versioned(fsspec.AbstractFileSystem):
        def info(self, path, **options):
            return {"name": path, "type": "file", "size": len(versions[options.get(argument)])}

    class File(fsspec.spec.AbstractBufferedFile):
        def __init__(self, version):
            setattr(self, argument, version)  # as s3fs, adlfs and gcsfs do
            super().__init__(Versioned(), "data", cache_type="context", size=len(versions[version]))

        def _fetch_range(self, start, end):
            return versions[getattr(self, argument)][start:end]

    with File("old") as file:
        assert read_all(file) == DATA


COMMANDS = [
    ["wc"],
    ["wc", "-lL"],
    ["grep", "-n", "7.*needle"],
    ["grep", "-c", "needle"],
    ["grep", "-C1", "^9999 "],
]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_commands_print_the_same_for_a_url_and_for_direct_io(server, command):
    path, url = server.directory / "data", f"{server.url}/data"
    path.write_text("".join(f"{number} é {'needle' * (number % 97 == 0)}\n" for number in range(300_000)))
    plain = deja(*command, str(path))
    assert plain.returncode == 0
    for arguments in ([url], ["--io", "direct", str(path)]):
        result = deja(*command, *arguments)
        assert (result.returncode, result.stderr) == (0, b"")
        assert result.stdout.replace(url.encode(), bytes(path)) == plain.stdout


@pytest.mark.parametrize("command", [["wc"], ["grep", "needle"]], ids=" ".join)
def test_commands_fail_in_one_line(server, command):
    (server.directory / "data").write_bytes(b"hay\n" * 500_000)
    server.fault = lambda start, end: "cut" if end > 1 << 20 else None
    with dead_url() as dead:
        for url, cause in ((dead, b"Connection refused"), (f"{server.url}/data", b"cut short")):
            result = deja(*command, url)
            assert result.returncode == (1 if command == ["wc"] else 2)
            (line,) = result.stderr.splitlines()
            assert url.encode() in line
            assert cause in line
