"""Mapped files and prefilters: the task sees all that matters, and a truncation is only a shorter file."""

import os
import random
import re
import signal
import sys

import pytest
from block_runs import copy, run, write
from commands import in_process
from programs import run as run_program

from dejafind import _native
from dejafind.blocks import large_files
from dejafind.blocks.jobs import Prefilter
from dejafind.match.pattern import compile_pattern
from dejafind.query.inputs import KINDS, Batch, ExplicitPaths
from dejafind.scan.grep_file import FileScan
from dejafind.scan.grep_piece import GrepPiece

pytestmark = pytest.mark.kernels


def prefilter(**fields):
    chosen = Prefilter(compile_pattern(["needle"]).matcher)
    vars(chosen).update(fields)
    return chosen


def test_only_a_plain_file_without_a_match_is_emptied(tmp_path):
    kept = [b"hay\na needle", b"hay\0", b"\xef\xbb\xbfhay", b"\xff\xfehh", b"\xfe\xffhh", b"hay\n" * 99]
    files = write(tmp_path, [*kept, *[b"hay\n" * 20] * 50, b"needle \n" * 10])
    results = run(
        [ExplicitPaths([name for name, _ in files])],
        copy,
        block_size=100,
        prefilter=prefilter(empties_files=True),
    )
    found = {}
    for _, parts in results:
        for name, text in parts:
            found[name] = found.get(name, b"") + text
    assert list(found.items()) == [(name, b"" if text == b"hay\n" * 20 else text) for name, text in files]


def walked(files):
    return Batch(b"".join(name + b"\0" for name, _ in files), len(files), bytes([KINDS["f"]]) * len(files))


def texts_given(files, chosen):
    found = dict.fromkeys([name for name, _ in files], b"")
    for _, parts in run([walked(files)], copy, cuts=b"\n", block_size=400, threads=1, prefilter=chosen):
        for name, text in parts:
            found[name] += text
    return list(found.values())


_CREDIT = [b"hay\n" * 50] * 120  # once these are emptied, a run risks a probe of 6,000 bytes


def test_a_probe_empties_a_long_file_only_if_it_is_plain_and_has_no_match(tmp_path):
    hay = b"some hay\n" * 100
    kept = [hay[:at] + b"needle" + hay[at:] for at in (*range(90, 110), 0, 897, 900)]
    kept += [hay + b"\0\n" + hay, b"\xff\xfe" + hay, hay + b"x" * 100 + b"\n", 9 * hay]
    emptied = [hay[:size] for size in (201, 297, 300, 400, 401, 899, 900)] + [hay + b"\xef\xbb\xbf\n" * 99]
    files = write(tmp_path, [*_CREDIT, *_CREDIT, *kept, *emptied])
    found = texts_given(files, prefilter(empties_files=True))
    assert found[2 * len(_CREDIT) :] == kept + [b""] * len(emptied)


def test_probes_end_once_they_have_lost_what_the_prefilter_saved(tmp_path):
    hay = b"some hay\n" * 100
    late = [hay + b"needle"] * 9
    found = texts_given(write(tmp_path, [hay, *_CREDIT, hay, *late, hay]), prefilter(empties_files=True))
    assert found == [hay, *[b""] * len(_CREDIT), b"", *late, hay]


@pytest.mark.parametrize("siblings", [1, 2])
def test_a_walked_binary_file_is_read_no_further_than_its_start(tmp_path, siblings):
    hay = b"hay\n" * 16_384
    for text, size in [(b"\0" + 9 * hay, 65_536), (hay + b"\0", 65_537), (b"\xff\xfe\0" + hay, 65_539)]:
        batch = walked(write(tmp_path, [text] * siblings))
        results = run([batch], copy, block_size=100_000, prefilter=prefilter(cuts_binaries=True))
        assert [part for _, parts in results for _, part in parts] == [text[:size]] * siblings


@pytest.mark.parametrize("block_size", [600, 1 << 20])
def test_walked_files_of_any_size_or_new_kind_are_read_whole(tmp_path, block_size):
    sizes = 0, 1, 511, 512, 599, 600, 601, 65535, 65536, 65537, 200_001
    files = write(tmp_path, [random.Random(size).randbytes(size) for size in sizes])
    with open("/proc/kallsyms", "rb") as file:  # its reads come short before its end
        files.append((bytes(tmp_path / "link"), file.read(20_000)))
    os.symlink("/proc/kallsyms", files[-1][0])
    found = {}
    for block, parts in run([walked(files)], copy, block_size=block_size):
        for name, text in parts:
            found[name] = found.get(name, b"") + text
        if len(found.get(files[-1][0], b"")) > 20_000 and block.source:
            block.source.cancel()
    found[files[-1][0]] = found[files[-1][0]][:20_000]
    assert list(found.items()) == files


def runs_of(block):
    return block.runs or [(bytes(block.data), 0, 0)]


def test_a_prefilter_keeps_each_match_with_its_context_and_its_place(tmp_path):
    chance, skipped = random.Random(3), 0
    for _ in range(40):
        weights = chance.choice([0, 1, 5, 100]), 100, 10, chance.choice([0, 2])
        lines = chance.choices([b"a needle\n", b"hay\n", b"\n", b"x" * 700 + b"\n"], weights, k=400)
        [(name, text)] = write(tmp_path, [b"".join(lines)])
        before, after = chance.choices([0, 1, 7], k=2)
        chosen = prefilter(skips_lines=True, counts_lines=True, before=before, after=after)
        seen, offset, number = set(), 0, 0
        size = chance.choice([1, 9, 64, 150, 330]) + 20 * bool(weights[3])
        for block, runs in run(
            [ExplicitPaths([name])],
            runs_of,
            cuts=b"\n",
            io="mmap",
            block_size=size,
            prefilter=chosen,
            threads=2,
        ):
            assert block.first == (offset == 0)
            if block.skipped:
                offset, number = offset + block.skipped[0], number + block.skipped[1]
                assert block.offset == offset
            for data, bytes_after, lines_after in runs:
                own = data.splitlines(keepends=True)
                assert own == lines[number : number + len(own)]
                seen.update(range(number, number + len(own)))
                offset, number = offset + len(data) + bytes_after, number + len(own) + lines_after
        assert (offset, number, block.last) == (len(text), len(lines), True)
        for at in [at for at, line in enumerate(lines) if b"needle" in line]:
            assert seen >= set(range(max(at - before, 0), min(at + after + 1, len(lines))))
        skipped += len(lines) - len(seen)
    assert skipped > 2000


@pytest.mark.parametrize("new_size", [0, 5000, 32_700], ids=["to nothing", "with a fault", "without one"])
def test_a_truncation_under_the_task_gives_the_shorter_file(tmp_path, new_size):
    [(name, text)] = write(tmp_path, [b"x" * 100_000])
    mapped = []

    def task(block):
        mapped.append(isinstance(block.data.obj, _native.MappedText))
        os.truncate(name, new_size)
        return bytes(block.data)

    results = run([ExplicitPaths([name])], task, io="mmap", block_size=4096, threads=1, is_repeatable=True)
    assert (b"".join(data for _, data in results), mapped[:2]) == (text[:new_size], [True, False])


def test_a_truncation_under_the_prefilter_gives_the_shorter_file(tmp_path, monkeypatch):
    [(name, text)] = write(tmp_path, [b"hay\n" * 25_000])
    find = _native.candidate_ranges
    monkeypatch.setattr(_native, "candidate_ranges", lambda *given: os.truncate(name, 5000) or find(*given))
    chosen = prefilter(skips_lines=True)
    results = run(
        [ExplicitPaths([name])], copy, io="mmap", cuts=b"\n", block_size=4096, threads=1, prefilter=chosen
    )
    assert b"".join(parts[0][1] for _, parts in results) == text[:5000]


@pytest.mark.parametrize("mode", ["read", "mmap"])
def test_a_file_that_shrinks_and_grows_again_is_read_without_a_gap(tmp_path, mode):
    [(name, text)] = write(tmp_path, [b"x" * 1000])
    found = b""
    for block, data in run(
        [ExplicitPaths([name])],
        lambda block: bytes(block.data),
        io=mode,
        block_size=10,
        threads=1,
        is_repeatable=True,
    ):
        write(tmp_path, [text[:85] if block.offset < 80 else text])
        found += data
    assert found == text[:85]


@pytest.mark.parametrize("can_map", [True, False])
def test_a_file_on_disk_is_fetched_by_one_thread_for_the_others(tmp_path, monkeypatch, can_map):
    [(name, text)] = write(tmp_path, [random.Random(1).randbytes(100_000)])
    monkeypatch.setattr(large_files, "read_would_wait", lambda *_: True)
    if not can_map:
        monkeypatch.setattr(_native, "map_text", lambda _: None)
    results = run(
        [ExplicitPaths([name])],
        lambda block: (bytes(block.data), isinstance(block.data.obj, _native.MappedText)),
        block_size=700,
        is_repeatable=True,
    )
    texts, mapped = zip(*[result for _, result in results], strict=True)
    assert (b"".join(texts), mapped[0]) == (text, can_map)


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    chance, directory = random.Random(5), tmp_path_factory.mktemp("long")
    lines = chance.choices([b"a needle, a needle\n", b"some hay\r\n", b"hay\0\n"], [1, 700, 1], k=60_000)
    text = b"hay\n" * 17_000 + b"".join(lines) + b"needle\n" * 3000 + b"hay\n" * 9000 + b"needle"
    for name, start in {
        "plain": b"",
        "early": b"needle\n",
        "binary": b"hay\n" * 16_000 + b"\0",
        "marked": b"\xef\xbb\xbf",
    }.items():
        (directory / name).write_bytes(start + text)
    return directory


@pytest.mark.parametrize(
    "flags",
    [
        *("-n", "-c", "-bo", "-nC3", "-anb -B90", "-an -A90", "-m9 -A2 --stats", "--json -aC1", "-l"),
        *("--vimgrep", "-n --stop-on-nonmatch", "-n --no-mmap", "-n --not=, -P", "--count-matches --crlf"),
        *("-vc", "-avn -C2", "-ab --passthru", "-n -m2000 -B2", "-c --stats -j1", "--null-data -nb"),
    ],
)
def test_grep_shows_the_same_with_a_prefilter_as_without(long_file, flags):
    def output(*more):
        arguments = "grep", *flags.split(), *more, "ne+dle", *sorted(os.listdir(long_file))
        status, out, said = in_process(*arguments, cwd=long_file)
        return status, re.sub(rb'[0-9.]+ seconds|"elapsed\w*":{.*?}', b"", out), said

    expected = output("--io=blocked")
    assert expected[0] == 0
    assert output("--io=mmap", "--block-size=4K") == expected


@pytest.mark.parametrize("new_size", [0, 20_001, 32_700])
@pytest.mark.parametrize("step", ["out_of_mapping", "add_excerpt"])
def test_grep_shows_no_line_that_a_truncation_spoils(tmp_path, monkeypatch, step, new_size):
    """The limit makes the merge refuse the excerpt, and so read its piece."""
    [(name, text)] = write(tmp_path, [b"".join(b"%9d\n" % number for number in range(10_000))])
    owner = GrepPiece if step == "out_of_mapping" else FileScan
    original = getattr(owner, step)
    monkeypatch.setattr(owner, step, lambda *given: os.truncate(name, new_size) or original(*given))
    flags = "-a -v -j1 --io=mmap --block-size=4K" + " -m500" * (owner is FileScan)
    _, out, said = in_process("grep", *flags.split(), "needle", os.fsdecode(name), cwd=tmp_path)
    expected = text[: new_size or 4100][: 5000 if owner is FileScan else None]
    assert (os.path.getsize(name), out.rstrip(b"\n"), said) == (new_size, expected.rstrip(b"\n"), b"")


@pytest.mark.parametrize("line", ["-c needle", "--stats ^needle", "-c ^$", "-c zzz --stats", "-an needle"])
@pytest.mark.parametrize("mark", [b"", b"\xff\xfe"])
def test_holes_are_skipped_only_where_that_changes_nothing(tmp_path, monkeypatch, line, mark):
    with open(tmp_path / "sparse", "wb") as file:
        for offset, text in {0: mark + b"hay\n", 199_999: b"needle", 409_600: b"needle\nhay"}.items():
            file.seek(offset)
            file.write(text)
        file.truncate(600_000)
    read_into, offsets = large_files.LargeFile.read_into, []
    monkeypatch.setattr(
        large_files.LargeFile, "read_into", lambda *given: offsets.append(given[-1]) or read_into(*given)
    )

    def output(*more):
        status, out, said = in_process("grep", "--no-mmap", *line.split(), *more, "sparse", cwd=tmp_path)
        return status, re.sub(rb"[0-9.]+ seconds", b"", out), said

    found = output("--io=read", "--block-size=4K")
    assert (40_960 in offsets) == bool(mark or line in ("-c ^$", "-an needle"))
    assert found == output("--io=blocked")


OTHER_HANDLERS = """
import faulthandler, mmap, os, signal, sys
from dejafind import _native

def opened(name):
    with open(name, "wb") as file:
        file.write(b"x" * 50_000)
    return os.open(name, os.O_RDWR)

ours, theirs = opened("ours"), opened("theirs")
%s
mapping = _native.map_text(ours)
os.ftruncate(ours, 0)
print(any(bytes(mapping)), mapping.is_intact(), flush=True)
%s
foreign = mmap.mmap(theirs, 0)
print(_native.map_text(theirs) is not None, flush=True)
os.ftruncate(theirs, 0)
foreign[0]
"""
BLOCK = "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGBUS])"


@pytest.mark.parametrize(
    ("earlier", "later", "maps_again", "status", "said"),
    [
        ("", "", True, -signal.SIGBUS, ""),
        ("faulthandler.enable()", "", True, -signal.SIGBUS, "Bus error"),
        ("faulthandler.enable()", "del mapping", True, -signal.SIGBUS, "Bus error"),
        ("", "faulthandler.enable()", False, -signal.SIGBUS, "Bus error"),
        ("_native.exit_on_bus_error(b'cut short')", "", True, 2, "cut short"),
        ("", BLOCK, False, -signal.SIGBUS, ""),
    ],
)
def test_any_other_bus_error_goes_where_it_would_have(tmp_path, earlier, later, maps_again, status, said):
    script = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))" + OTHER_HANDLERS % (
        earlier,
        later,
    )
    no_handler = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":handle_sigbus=0"}
    result = run_program([sys.executable, "-c", script], cwd=tmp_path, env=no_handler, text=True)
    assert (result.returncode, result.stdout) == (status, f"False False\n{maps_again}\n")
    assert said in result.stderr
