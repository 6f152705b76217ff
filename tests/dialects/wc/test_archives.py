"""deja wc -z: the counts are GNU wc's of the text, whether they are read or remembered."""

import gzip
import os
import subprocess

import pytest
from commands import in_process
from log_files import PACKERS, log_text
from programs import peer

from dejafind.contents import background

TEXTS = {
    "a.gz": log_text(0),
    "b.bz2": "né\u00a0à\u2003b\n".encode(),
    "c.xz": b"\xef\xbb\xbfmarked \xff and unfinished",
    "d.bz2": b"one two\n",
    "e.gz": b"",
    "f": b"plain text\n",
}


@pytest.fixture
def root(tmp_path):
    for directory in ("packed", "text"):
        (tmp_path / directory).mkdir()
    for name, text in TEXTS.items():
        (tmp_path / "text" / name).write_bytes(text)
        (tmp_path / "packed" / name).write_bytes(PACKERS.get(name.rpartition(".")[2], bytes)(text))
    return tmp_path / "packed"


def counted(root, *arguments):
    status, output, messages = in_process("wc", *arguments, cwd=root)
    assert status == 0
    return output.split(), messages.decode()


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_the_counts_are_those_of_the_text(root, locale, monkeypatch):
    monkeypatch.setenv("LC_ALL", locale)
    expected = {
        flags: subprocess.check_output([peer("wc"), flags, *TEXTS], cwd=root.parent / "text").split()
        for flags in ("-lwmc", "-c", "-l", "-L")
    }
    for indexing in ([], ["index"], ["index", "-z"]):
        assert not indexing or in_process(*indexing, root)[0] == 0
        for flags, words in expected.items():
            assert counted(root, flags, "-z", *TEXTS)[0] == counted(root, flags, "-zr")[0] == words
    assert counted(root, "-cr")[0][0] == b"%d" % (root / "a.gz").stat().st_size


@pytest.mark.parametrize("operands", [["-r"], TEXTS], ids=["walked", "named"])
def test_a_count_has_its_archives_indexed_and_then_opens_none(root, operands, monkeypatch):
    jobs = []
    monkeypatch.setenv("DEJA_AUTO_INDEX", "1")
    monkeypatch.setattr(background, "WORTH_INDEXING", 100_000)
    monkeypatch.setattr("dejafind.cli.recent_searches.count", lambda *_: None)
    monkeypatch.setattr("dejafind.system.processes.lower_priority", lambda *_, **__: None)
    monkeypatch.setattr("dejafind.system.processes.spawn_detached", lambda words, _: jobs.append(words))
    monkeypatch.chdir("/")  # the indexer changes it
    first, _ = counted(root, "-z", *operands)
    (words,) = jobs
    assert in_process(*map(os.fsdecode, words[words.index(b"index") :]))[0] == 0
    with monkeypatch.context() as patch:
        patch.delattr("dejafind.blocks.conversions.Reader")
        assert counted(root, "-lwcz", *operands)[0] == first
    (root / "a.gz").write_bytes(gzip.compress(b"changed\n"))
    assert counted(root, "-z", *operands)[0][:4] == [b"1", b"1", b"8", b"a.gz"]


def test_what_cannot_be_counted_is_reported_in_its_turn(root):
    (root / "cut.gz").write_bytes(gzip.compress(b"one\ntwo\n")[:-4])
    (root / "not.xz").write_bytes(b"text\n")
    (root / "directory").mkdir()
    for _ in range(2):
        status, output, messages = in_process(
            "wc", "-lz", "cut.gz", "not.xz", "missing.gz", "directory", "d.bz2", cwd=root
        )
        assert (status, output.split()) == (1, b"2 cut.gz 0 directory 1 d.bz2 3 total".split())
        assert [line.split(b": ")[1] for line in messages.splitlines()] == [
            *(b"cut.gz", b"not.xz", b"missing.gz", b"directory")
        ]
        in_process("index", "-z", root)
