"""A named file whose lines fit no buffer is searched in one mapping. Blocks of 4 KiB scale that down."""

import os

import pytest
from commands import captured_context, in_process
from gnu_grep_cases import assert_same
from grep_cases import by_deja

from dejafind.blocks import defaults
from dejafind.cli import main
from dejafind.scan import grep_mapped

SMALL_BLOCKS = ["--block-size=4K", "--io=mmap"]
LINES, HUGE = b"a needle\nhay\r\n\n" * 5000, b"hay " * 30_000
TEXTS = {
    "alone": HUGE + b"needle" + HUGE,
    "between": LINES + HUGE + b"needle\n" + HUGE + b"\n" + LINES,
    "holes": LINES + bytes(200_000) + b"needle\n",
    "binary": b"needle\n\0" + HUGE + b"needle\n",
    "marked": b"\xef\xbb\xbf" + HUGE + b"needle\xff\n\0",
    "wide": (HUGE + b"needle\n").decode().encode("utf-16"),  # the kernel declines it
}


@pytest.fixture
def mapped(monkeypatch):
    """The names of the files that were searched in one mapping."""
    names, search = set(), grep_mapped.search_mapped

    def noting(plan, source, *more):
        if outcome := search(plan, source, *more):
            names.add(source.name.decode())
        return outcome

    monkeypatch.setattr(grep_mapped, "search_mapped", noting)
    return names


@pytest.mark.parametrize(
    "flags",
    [
        *("-n", "-c", "-l", "-ob", "--count-matches", "-nC1", "-vc", "-an -m2 -A1", "--null-data -c"),
        *("--null-data -nb", "-a --passthru", "--json", "-r X -M50", "--files-without-match -x", "-E none"),
    ],
)
def test_the_output_is_that_of_ripgrep(tree, like_rg, mapped, flags):
    tree(TEXTS)
    like_rg(*flags.split(), "needle", *sorted(TEXTS), ours=SMALL_BLOCKS)
    assert mapped >= {"alone", "between", "marked"}


@pytest.mark.parametrize("flags", ["-an", "-acv", "-aobT", "-z", "-zc", "-zl", "-a -m1 -A1"])
def test_the_output_is_that_of_gnu_grep(tree, monkeypatch, mapped, flags):
    monkeypatch.setattr(defaults, "block_size", lambda: 4096)
    arguments, env = [*flags.split(), "needle", *TEXTS], {"LC_ALL": "C.UTF-8"}
    assert_same(arguments, tree(TEXTS), env, own_flags=["--no-cache"])
    assert mapped >= {"alone", "between", "marked"}


def test_a_file_of_short_lines_is_still_shared_by_the_threads(tree, mapped):
    assert by_deja([*SMALL_BLOCKS, "-c", "needle", "f"], tree({"f": LINES})) == (0, b"5000\n")
    assert not mapped


@pytest.mark.kernels
@pytest.mark.parametrize("new_size", [0, 5000, len(HUGE) - 2])
def test_a_truncation_before_any_output_gives_the_shorter_file(tree, monkeypatch, new_size):
    root, map_text = tree({"f": HUGE}), grep_mapped.map_text
    monkeypatch.setattr(
        grep_mapped, "map_text", lambda file: (map_text(file), os.truncate(root / "f", new_size))[0]
    )
    found = in_process("grep", "--no-cache", *SMALL_BLOCKS, "-a", r"hay|\x00", "f", cwd=root)
    assert found == ((0, HUGE[:new_size] + b"\n", b"") if new_size else (1, b"", b""))


def output_around_a_truncation(tree, flag):
    root = tree({"f": 30 * HUGE, "g": b"more hay"})
    ctx = captured_context(root)
    write = ctx.out.write
    ctx.out.write = lambda data: os.truncate(root / "f", 5000) or write(data)
    assert main.run(["grep", "--no-cache", *SMALL_BLOCKS, "-I", flag, "hay", "f", "g"], ctx) == 2
    assert ctx.err.written == b"deja: f: the file was truncated while it was being searched\n"
    return bytes(ctx.out.written)


@pytest.mark.parametrize(("flag", "end"), [("-N", b"\n"), ("--crlf", b"\r\n"), ("--null-data", b"\0")])
def test_a_truncation_during_the_output_is_an_error_and_ends_the_line(tree, flag, end):
    cut, following, _ = output_around_a_truncation(tree, flag).split(end)
    assert cut and (30 * HUGE).startswith(cut)
    assert following == b"more hay"


def test_a_truncation_spoils_no_record_of_the_next_file(tree):
    assert (
        b'{"type":"begin","data":{"path":{"text":"g"}}}' in output_around_a_truncation(tree, "--json").split()
    )


@pytest.mark.kernels
def test_the_end_of_a_line_of_megabytes_is_found_at_any_place(tree, like_rg):
    """Past its first MiB a line is searched in several pages at once, where a later end may be met first."""
    ends = [(1 << 20) + more for more in (-7, -6, 0, 4000, 32_761, 32_762, 70_000)]
    tree({"f": b"".join(b"needle" + b"x" * end + b"\n" + b"y" * 200 + b"\n" for end in ends)})
    like_rg("-nb", "-M9", "needle", "f")
