"""-z and --pre: files of several streams, damaged ones, and URLs."""

import gzip
import io
import os
import random
import shutil
import subprocess
import tempfile
import zipfile

import pytest
from extras import lacking, need
from faulty_http import serve
from grep_cases import by_deja, by_ripgrep

from dejafind.scan.grep_file import FileScan

COMPRESSORS = {
    "gz": ["gzip"],
    "bz2": ["bzip2"],
    "xz": ["xz"],
    "lzma": ["xz", "--format=lzma"],
    "zst": ["zstd"],
    "lz4": ["lz4"],
}


def compressed(suffix, text):
    command = COMPRESSORS[suffix]
    if not shutil.which(command[0]):
        lacking(command[0])
    return subprocess.run([*command, "-c"], input=text, capture_output=True, check=True).stdout


def layouts(one, two):
    return {
        "two streams": one + two,
        "padding between": one + bytes(4) + two,
        "long padding between": one + bytes(200_000) + two,
        "odd padding between": one + bytes(3) + two,
        "padding at the end": one + bytes(8),
        "odd padding at the end": one + bytes(5),
        "junk at the end": one + b"junk, and then some more of it",
        "one byte of junk": one + b"j",
        "junk between": one + b"junk" + two,
        "second stream cut short": one + two[:11],
        "second stream cut in its magic": one + two[:2],
        "second stream damaged": one + two[:4] + b"\xff" * 8 + two[12:],
        "empty file": b"",
    }


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_what_follows_a_stream_is_treated_as_in_ripgrep(tree, suffix):
    one, two = compressed(suffix, b"one\n"), compressed(suffix, b"two\n")
    for layout, packed in layouts(one, two).items():
        root = tree({f"f.{suffix}": packed})
        arguments = ["-z", "one|two", f"f.{suffix}"]
        expected = by_ripgrep(arguments, root, os.devnull)
        for size in ("1M", "2"):
            said = bytearray()
            assert by_deja([f"--block-size={size}", *arguments], root, complaints=said) == expected, layout
            assert said.count(b"\n") == (expected[0] == 2), layout


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_streams_that_are_empty_or_longer_than_a_read(tree, like_rg, suffix):
    text = random.Random(0).randbytes(150_000).hex("\n", 20).encode() + b"\n"
    tree({f"f.{suffix}": (compressed(suffix, text) + compressed(suffix, b"")) * 2})
    assert like_rg("-zI", "", ours=["--block-size=50K"]) == (0, text * 2)


@pytest.fixture(params=["file", "http"])
def url_of(request, tmp_path):
    if request.param == "file":
        need("fsspec", "fsspec")
        yield lambda name: f"file://{tmp_path}/{name}"
    else:
        with serve(tmp_path) as server:
            yield lambda name: f"{server.url}/{name}?signature=a.b"


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_url_is_decompressed(tree, url_of, suffix):
    root = tree({f"f.{suffix}": compressed(suffix, b"one\ntwo\n"), "plain": "two\n"})
    urls = [url_of(f"f.{suffix}"), url_of("plain")]
    assert by_deja(["-zn", "two", *urls], root) == (0, f"{urls[0]}:2:two\n{urls[1]}:1:two\n".encode())
    said = bytearray()
    assert by_deja(["-z", "two", url_of(f"missing.{suffix}")], root, complaints=said) == (2, b"")
    assert b"missing" in said and said.count(b"\n") == 1


def test_a_preprocessor_gets_a_copy_of_a_url(tree, url_of, monkeypatch, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    script = '#!/bin/sh\nbasename "$1"; tr a-z A-Z <"$1"; tr a-z A-Z\n'
    root = tree({"a.pdf": "foo\n", "b.txt": "foo\n", "shout": script})
    (root / "shout").chmod(0o755)
    arguments = ["-I", "--pre-glob=*.pdf", "", url_of("a.pdf"), url_of("b.txt")]
    assert by_deja(["--pre=./shout", *arguments], root) == (0, b"a.pdf\nFOO\nFOO\nfoo\n")
    for failing in ("false", "no-such-program"):
        assert by_deja(["--pre", failing, *arguments], root) == (2, b"foo\n")
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("flags", [["-z"], ["--pre=false"], ["--pre=echo"], ["--pre=cat"]])
def test_the_password_of_a_filtered_url_is_not_printed(tree, flags):
    root = tree({"f.xz": "not compressed\n"})
    with serve(root) as server:
        said = bytearray()
        url = f"{server.url}/f.xz".replace("//", "//user:hunter2@")
        _, output = by_deja([*flags, "-H", "", url], root, complaints=said)
    assert b"f.xz" in output + said and b"hunter2" not in output + said


def many_lines(count=9000):
    chance = random.Random(0)
    return b"".join(b"%d GET /orders/%x ok\n" % (line, chance.getrandbits(60)) for line in range(count))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "lzma", "zst"])
def test_the_text_before_damage_is_what_ripgrep_searches(tree, suffix):
    packed, chance = compressed(suffix, many_lines()), random.Random(1)
    damaged = [packed[: chance.randrange(len(packed))] for _ in range(3)]
    # Versions of gzip differ on damage within the first 32 KiB of text.
    for at in [*chance.sample(range(20_000, len(packed)), 4), len(packed) - 3]:
        damaged += [packed[:at] + chance.randbytes(40) + packed[at + 40 :]]
    root = tree({f"{number}.{suffix}": data for number, data in enumerate(damaged)})
    for number in range(len(damaged)):
        arguments = ["-zan", "0 GET", f"{number}.{suffix}"]
        (status, ours), theirs = by_deja(arguments, root), by_ripgrep(arguments, root, os.devnull)
        if suffix == "zst" and number >= 3:  # whether zstd writes its last block depends on its version
            assert status == theirs[0] and (ours.startswith(theirs[1]) or theirs[1].startswith(ours))
        else:
            assert (status, ours) == theirs, number


def test_a_misnamed_archive_is_treated_as_in_ripgrep(tree):
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("member", "one\n")
    contents = {suffix: compressed(suffix, b"one\n") for suffix in COMPRESSORS}
    contents |= {"zip": zipped.getvalue(), "text": b"one\n", "zeros": bytes(100)}
    root = tree({f"{kind}.{suffix}": data for kind, data in contents.items() for suffix in COMPRESSORS})
    status, output = by_ripgrep(["-z", "--sort=path", "one"], root, os.devnull)
    assert by_deja(["-z", "one"], root) == (status, output) and b"zip.gz:one" in output


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_the_few_hits_of_a_long_archive_keep_their_place_and_context(tree, like_rg, start, monkeypatch):
    text = start + many_lines(30_000) + b"last"
    tree({"f.gz": gzip.compress(text, 1)})
    edge = text.count(b"\n", 0, 300_000)
    taken, add_sparse = [], FileScan.add_sparse
    monkeypatch.setattr(FileScan, "add_sparse", lambda *given: (taken.append(1), add_sparse(*given)))
    for pattern in (f"^({edge - 1}|0|17000|17004) ", f"^{edge + 1} |last", "000 GET"):
        for flags in ("-nb", "-nC3", "-A2", "-bB700", "-c", "-m2 -A1", "-l", "--json -C1", "--stats -o"):
            like_rg("-z", *flags.split(), pattern, ours=["--block-size=300000"])
    assert len(taken) > 50
