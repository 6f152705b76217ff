"""Output of any size is ripgrep's, and memory follows the longest line, not the number of matches."""

import os
import re
import subprocess
import sys
import zlib

import pytest
from commands import captured_context
from grep_cases import by_deja
from programs import DEJA, peer

from dejafind.cli import main
from dejafind.scan import grep_file

LINE = b"var e=1;" * 1250 + b"\n"  # with --vimgrep, 12 MB of output
# A child's peak memory starts at that of its parent, so a small process is put between.
MEASURE = """import os, sys
_, _, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss, file=sys.stderr)"""


def output_and_peak(command, cwd):
    """The size and checksum of the output, and the most bytes of memory."""
    measured, size, checksum = [sys.executable, "-Sc", MEASURE, *command], 0, 0
    with subprocess.Popen(measured, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while lines := process.stdout.read(1 << 20) + process.stdout.readline():
            lines = re.sub(rb'"elapsed(_total)?":{[^}]*}', b"", lines)
            size, checksum = size + len(lines), zlib.crc32(lines, checksum)
        return (size, checksum), 1024 * int(process.stderr.read())


def streamed_like_rg(arguments, cwd, ours=()):
    """Checks the output against rg's. Returns its size, and our peak of memory."""
    output, peak = output_and_peak([*DEJA, "grep", "--no-cache", "-j2", *ours, *arguments], cwd)
    assert output == output_and_peak([peer("rg"), "--sort=path", *arguments], cwd)[0]
    return output[0], peak


@pytest.mark.parametrize(
    "flags",
    [
        "--vimgrep",
        "--vimgrep --block-size=12K",
        "--vimgrep --color=always",
        f"--json -r {'x' * 6000}",
        f"-p -r {'x' * 6000}",
    ],
    ids=range(5),
)
def test_a_line_with_more_output_than_a_thread_may_hold(tree, flags):
    marked = ("\ufeff" + LINE.decode()).encode("utf-16-le")
    root = tree({"a": "e\n", "b": b"e\ne\n" + LINE + b"e\n" * 2000, "c": "e\n", "d": marked, "e": "e\n"})
    ours = [flag for flag in flags.split() if "block" in flag]
    arguments = [flag for flag in flags.split() if flag not in ours]
    assert streamed_like_rg([*arguments, "e", "."], root, ours)[0] > 14_000_000


@pytest.mark.parametrize("flags", ["-nH", "-nH -C1", "-c", "-nHv -m70000"])
def test_a_piece_with_more_hits_and_output_than_a_thread_may_hold(tree, flags):
    name = "n" * 150
    root = tree({name: "a\na\nb\nb\nb\nb\n" * 40_000})
    streamed_like_rg([*flags.split(), "a", name], root, ["--block-size=256K"])


def test_threads_report_the_pieces_of_a_large_file(tree, like_rg, monkeypatch):
    tree({"f": "a\nb\nb\nb\nb\n" * 20_000})
    merged, run_kernel = [], grep_file.FileScan._run_kernel

    def spy(scan, earlier, text, *rest):
        merged.append(len(text))
        run_kernel(scan, earlier, text, *rest)

    monkeypatch.setattr(grep_file.FileScan, "_run_kernel", spy)
    like_rg("-n", "-C1", "a", "f", ours=["--block-size=20K", "-j1", "--io=read"])
    assert 0 < sum(merged) < 1000


@pytest.mark.parametrize(
    ("unit", "count", "arguments"),
    [
        (b"var e=1;", 4000, "--vimgrep e"),
        (b"a", 5_000_000, "--count-matches a"),
        (b"a", 3_000_000, "-r b a"),
        (b"a\nb\n", 500_000, r"-U a\nb"),
        (b"\n", 4_000_000, "-c ^"),
    ],
)
def test_memory_does_not_follow_the_matches(tree, unit, count, arguments):
    assert streamed_like_rg([*arguments.split(), "f"], tree({"f": unit * count}))[1] < 50_000_000


def test_long_context_is_copied_once(tree, like_rg, monkeypatch):
    tree({"f": "x\n" * 100_000 + "a\n"})
    searched, start_of_last_lines = [], grep_file.start_of_last_lines
    monkeypatch.setattr(
        grep_file,
        "start_of_last_lines",
        lambda *given: searched.append(len(given[0])) or start_of_last_lines(*given),
    )
    for lines in (90_000, 100_000_000):
        like_rg("-n", f"-B{lines}", "a", "f", ours=["--block-size=2K", "--io=read"])
    assert sum(searched) < 250_000


@pytest.mark.parametrize(("change", "status"), [("truncate", 2), ("append", 0)])
def test_a_mapped_file_changes_while_its_multiline_matches_are_written(tree, change, status):
    text = b"a\nb\nc\n" * 200_000
    root = tree({"f": text})
    ctx, write = (ctx := captured_context(root)), ctx.out.write

    def change_and_write(data):
        with open(root / "f", "ab") as file:
            file.truncate(5000) if change == "truncate" else file.write(b"c\n")
        write(data)

    ctx.out.write = change_and_write
    arguments = ["grep", "--no-cache", "--block-size=64K", "--io=mmap", "-U", r"a\nb|\x00?c\nd", "-a", "f"]
    assert main.run(arguments, ctx) == status
    whole = text.replace(b"c\n", b"")
    assert whole.startswith(ctx.out.written) and (len(ctx.out.written) == len(whole)) == (status == 0)
    assert ctx.err.written == b"deja: f: the file was truncated while it was being searched\n" * (status == 2)


def test_a_multiline_search_needs_the_main_pattern_beside_a_condition(tree):
    root = tree({"f": "c\n-\na\nb c\n-\na\nb\n"})
    assert by_deja(["-Un", r"a\nb", "--and", "c", "f"], root, os.devnull) == (0, b"3:a\n4:b c\n")


@pytest.mark.parametrize("label", ["latin1", "koi8-r", "shift_jis"])
def test_a_file_that_is_only_partly_ascii_is_decoded_in_any_pieces(tree, like_rg, label):
    tree({"f": (b"plain a\n" * 9 + b"\x83\x41 a\n") * 20, "g": "a\n"})
    for size in ("30", "1M"):
        like_rg("-nb", "-E", label, "a", ours=[f"--block-size={size}"])
