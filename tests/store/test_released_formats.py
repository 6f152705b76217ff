"""Pools that releases wrote must open whole in every later one. Never make a fixture anew: add another.

format-1.pool.gz is the pool of /tmp/example after `deja index` and one remembered search. Its stamps are of
files that are gone, so the tests ask it directly. format-1.settings is the parsed copy of a settings file.
format-2.pool.gz is the pool of /tmp/example after `deja index -z`, with format-2.log.gz as its one file.
"""

import gzip
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from commands import captured_context
from programs import deja
from searches import cache_directory
from trees import make

from dejafind import _native
from dejafind.blocks.archives import read_from
from dejafind.contents import log_writing, logs, queries, segments
from dejafind.contents.counts import KnownCounts
from dejafind.contents.index_filter import ContentQuery, IndexFilter
from dejafind.contents.log_building import LogBuild
from dejafind.contents.log_filter import LogFilter
from dejafind.match.pattern import compile_pattern
from dejafind.query.inputs import Batch
from dejafind.query.specs import CacheSettings
from dejafind.query.statistics import LogStats
from dejafind.scan import wc
from dejafind.store.store import Store
from dejafind.tree import catalog

FIXTURES = Path(__file__).parent / "fixtures"
TREE = b"/tmp/example"
FILES = [b"logs/long.log", b"notes.txt", b"src/image", b"src/main.c"]


def opened(name):
    cache = cache_directory()
    cache.make()
    with open(cache.pool_of(TREE), "wb") as file:
        file.write(gzip.decompress((FIXTURES / name).read_bytes()))
    return Store(cache, TREE)


@pytest.fixture
def store():
    return opened("format-1.pool.gz")


@pytest.fixture
def contents(store, monkeypatch):
    [segment] = segments.segments_in(store.read(store.manifest.segments))
    assert bytes(store.read(segment.paths)).split(b"\0")[:-1] == FILES
    monkeypatch.setattr(segments, "credentials_key", lambda: segment.trust_key)  # another user made it
    return segments.ContentIndex(store)


def test_the_file_has_the_same_name():
    assert _native.listing_key(b"0:" + TREE) == 0x37DA1A3C7D55AE2C
    assert (
        cache_directory()
        .pool_of(TREE)
        .endswith(b"/%016x.pool" % _native.listing_key(b"%d:" % os.geteuid() + TREE))
    )


def test_every_checksum_holds(store):
    result = deja("cache", "verify")
    assert (result.returncode, result.stdout) == (0, TREE + b": intact\n")


def test_the_names_are_there(store):
    found = {}
    for path in (b"", b"logs/", b"src/"):
        listing = _native.read_listing(
            store.pool.data, _native.find_listing(store.pool.data, store.tables(), path)
        )
        found[listing.path] = len(listing.kinds), catalog.subdirectories(listing)
    assert found == {b"": (3, {b"logs/", b"src/"}), b"logs/": (1, set()), b"src/": (2, set())}


@pytest.mark.parametrize(
    ("literal", "holders"),
    [
        (b"main(void)", [3]),
        ("héllo wide".encode(), [1]),
        (b"zebra", [0]),
        (b"quux", []),
        (b"\n29\n", [0, 1, 3]),
    ],
)
def test_the_grams_mean_the_same(contents, literal, holders):
    """The segment has no short grams, so it cannot rule out a word of two digits."""
    kernel = contents.kernel
    assert (
        memoryview(kernel.files_of(kernel.narrow(contents.all_pieces, (literal,)))).cast("I").tolist()
        == holders
    )


def test_the_pieces_have_their_places(contents):
    text = "".join(f"entry {number}\n" for number in range(30_000)) + "zebra crossing\n"
    ranges = contents.kernel.ranges(contents.kernel.narrow(contents.all_pieces, (b"zebra",)), bytes(4), b"\1")
    _, start, end, lines_before = memoryview(ranges).cast("I")
    assert (text[start - 1], end, lines_before) == ("\n", len(text), text.count("\n", 0, start))


def test_the_counts_are_there(contents):
    numbers = contents.kernel.number(bytes(contents.heads[0].stamps))
    rows, _ = KnownCounts(contents, wc.COUNT_WORDS | wc.COUNT_UTF8).look_up(numbers)
    assert memoryview(rows)[wc.ROW_SIZE :].cast("Q")[:4].tolist() == [1, 3, 17, 18]


def test_the_past_query_is_there(store, contents, monkeypatch):
    [digest] = queries.listed(store.pool, store.manifest)
    monkeypatch.setattr(queries, "_digest", lambda _: digest)  # which names the release that asked
    assert segments.as_bytes(queries.recall(contents, b""), 4) == bytes([0, 1, 0, 1])


def test_it_takes_a_new_commit(store):
    generation = store.pool.generation
    assert store.update(lambda transaction, manifest: queries.write_list(transaction, manifest, {}))
    assert Store(store.cache, TREE).pool.generation == generation + 1


def content_query(text):
    flags = dict.fromkeys(("by_file", "skips_binary", "exact_totals", "reports_every_file"), False)
    return ContentQuery(
        patterns=(compile_pattern([text]),), lines_suffice=True, unpacks=True, takes_excerpts=True, **flags
    )


def test_a_search_uses_its_index_before_and_after_it_gains_a_log(store, contents):
    files = Batch(b"\0".join([*FILES, b""]), len(FILES), stamps=bytes(contents.heads[0].stamps))
    build = LogBuild(b"new.log", bytes(40), "")
    for version in (1, 2):
        again = Store(store.cache, TREE)
        assert (again.pool.root[8], again.tables()) == (version, store.tables())
        plan = IndexFilter(segments.ContentIndex(again), content_query("zebra"), captured_context()).plan(
            files
        )
        assert plan.split() == [b"logs/long.log", b"src/image"]
        assert store.update(partial(log_writing.add, builds=[(bytes(56), logs.BINARY, build)]))


@pytest.mark.parametrize(("text", "line"), [("id=00000000000000000000000000000000", None), ("zebra", 29_000)])
def test_a_log_of_format_2_means_the_same(monkeypatch, text, line):
    store = opened("format-2.pool.gz")
    [entry] = logs.entries_in(store.read(store.manifest.logs))
    monkeypatch.setattr(segments, "credentials_key", lambda: int.from_bytes(entry.key[48:], "little"))
    log_filter = LogFilter(store, content_query(text), LogStats(), is_served=False)
    assert log_filter.index.counts(entry.stamp, "gzip") == (30_000, 150_000, entry.size, entry.size)
    [excerpts] = log_filter.take_logs(Batch(b"a.gz\0", 1, stamps=entry.stamp), None).values()
    assert deja("cache", "verify").returncode == 0
    assert bool(excerpts) == bool(line)
    for offset, point, [(start, end, lines_before)] in excerpts.runs if excerpts else ():
        with open(FIXTURES / "format-2.log.gz", "rb") as file:
            piece = b"".join(read_from(file.fileno(), "gzip", point))[start - offset : end - offset]
        assert offset and b"zebra" in piece.split(b"\n")[line - lines_before]


def test_the_parsed_copy_of_the_settings_is_still_used(private_home, monkeypatch):
    text = 'cap = "5MB"\nnever_remember = ["/vault"]\ntrust_file_systems = ["zfs"]\n'
    make(private_home, {".config/dejafind/config.toml": text, ".cache/dejafind/": ""})
    copy = private_home / ".cache/dejafind/dejafind-settings"
    shutil.copy(FIXTURES / "format-1.settings", copy)
    monkeypatch.delattr("dejafind.store.settings_syntax.parse")
    expected = CacheSettings(cap=5_000_000, never=(b"/vault",), extra_trusted=("zfs",))
    assert cache_directory().settings == expected
