"""Generated searches give ripgrep's answer, however the bytes are read."""

import itertools
import random
from collections import Counter

import grep_cases
import pytest
from grep_cases import by_deja, difference, random_case
from grep_excuses import EXCUSES, pcre2_leaves_marks_out_of_words

pytestmark = pytest.mark.kernels

IO_MODES = ["read", "blocked", "mmap", "auto"]


# A seed that needs each excuse. Most excuses are too rare to come up in the first 600.
NEEDED_BY = {
    "panic": 977,
    "marks_in_pcre2": 1076,
    "binary_file_with_context_before": 629,
    "bare_line_feed_under_crlf": 5782,
    "pcre2_start_of_an_empty_line": 3944,
    "links_with_a_path_separator": 2206,
    "bytes_searched_up_to_a_limit": 1193,
    "totals_of_an_inverted_search": 15413,
    "line_start_inside_a_record": 10289,
    "inverted_search_past_a_limit": 675,
    "multiline_match_in_the_last_context": 22549,
    "multiline_replacement_past_a_limit": 40243,
    "long_multiline_match_for_vim": 13318,
}


@pytest.mark.parametrize(
    ("first", "counts"), [(0, {}), (150, {}), (300, {}), (450, {"inverted_search_past_a_limit": 1})]
)
def test_bytes_and_status_are_those_of_ripgrep(tmp_path, first, counts):
    excused = Counter()
    for seed in range(first, first + 150):
        assert difference(seed, tmp_path, excused) is None, seed
    assert excused == counts


@pytest.mark.parametrize("name", [excuse.__name__ for excuse in EXCUSES])
def test_an_excuse_is_still_needed_and_hides_no_other_fault(tmp_path, monkeypatch, name):
    seed, excused = NEEDED_BY[name], Counter()
    assert difference(seed, tmp_path, excused) is None
    assert excused == (
        {} if name == "marks_in_pcre2" and not pcre2_leaves_marks_out_of_words() else {name: 1}
    )
    for fault in (
        lambda status, output: (status ^ 1, output),
        lambda status, output: (status, output + b"x\n"),
    ):
        monkeypatch.setattr(grep_cases, "by_deja", lambda *given, fault=fault: fault(*by_deja(*given)))
        assert difference(seed, tmp_path) is not None


def test_block_size_io_and_threads_change_nothing(tmp_path):
    for seed in range(1000, 1140):  # enough for every block size, twice
        arguments, stdin = random_case(seed, tmp_path)
        expected = by_deja(["--no-cache", *arguments], tmp_path, stdin)
        for size in (1, 2 + seed % 70):
            reading = [f"--block-size={size}", f"--io={IO_MODES[seed % 4]}", f"-j{1 + seed % 3}"]
            assert by_deja(["--no-cache", *reading, *arguments], tmp_path, stdin) == expected, (seed, size)


@pytest.mark.parametrize("flags", ["-nb -B3 -A1", "-n -v -C1", "-n -m2 -A3", "--json --passthru"])
def test_every_block_size(tree, like_rg, flags):
    text = "a\nfoo\n\n\nb\nc\nlonger line foo foo\nd\ne\nf\ng\nfoo\nfoo"
    root = tree({"f": text})
    expected = like_rg(*flags.split(), "foo", "f")
    for size, mode in zip(range(1, len(text) + 2), itertools.cycle(IO_MODES)):
        assert by_deja([f"--block-size={size}", f"--io={mode}", *flags.split(), "foo", "f"], root) == expected


def test_direct_io_changes_nothing(tree, like_rg):
    tree({"a": "foo\n" * 3000, "binary": "foo \0", "empty": ""})
    like_rg("-n", "foo", ".", ours=["--io=direct", "--block-size=4K"])


def test_line_numbers_at_each_simd_level(tree, simd):
    chance = random.Random(0)
    gaps = [*range(70), 255 * 32 - 1, 255 * 32, 255 * 32 + 1, 20_000]
    text = "".join("\n" * gap + "x" * chance.randrange(40) + "foo\n" for gap in gaps)
    expected = [f"{number}:{line}" for number, line in enumerate(text.split("\n"), 1) if line]
    for size in ("1M", "9K"):
        _, output = by_deja(["-n", "--block-size", size, "foo", "f"], tree({"f": text}))
        assert output.decode().splitlines() == expected


@pytest.mark.parametrize("nul_at", [65_535, 65_536, 65_600, 131_000, 200_000])
@pytest.mark.parametrize(
    "flags", ["-n .", "-n --binary .", "-n f", "-n --no-mmap f", "-c .", "-l .", "-c -", "--json ."]
)
def test_a_late_nul_ends_the_output_where_ripgrep_does(tree, like_rg, nul_at, flags):
    chance = random.Random(nul_at)
    text = "".join(
        chance.choice(["foo", "bar", "bar"]) + "x" * chance.randrange(900) + "\n" for _ in range(600)
    )
    root = tree({"f": text[:nul_at] + "\0" + text[nul_at:]})
    expected = like_rg("foo", *flags.split(), stdin=root / "f")
    for size in ("3000", "64K", "100K"):
        assert (
            by_deja(["--no-cache", "--block-size", size, "foo", *flags.split()], root, root / "f") == expected
        )


@pytest.mark.parametrize(
    "flags", ["-n", "-c", "--files-without-match", "-n --binary", "-an", "-c --null-data", "-nw --crlf"]
)
def test_long_files_after_many_without_a_match(tree, like_rg, flags):
    """Those before let the pipeline probe the long ones, here in chunks of 1 KiB."""
    hay = b"some hay\r\n" * 900
    texts = [hay[:at] + b"needle" + hay[at:] for at in (0, 1015, 1020, 1021, 5000, 9000)]
    texts += [hay, hay + b"\0", hay + b"\0needle\n", b"needle\n" + hay + b"\0", hay.replace(b"\n", b"\0")]
    texts += [(hay + b"needle\n").decode().encode("utf-16"), b"x" * 3000 + b"needle" + hay]
    early = {f"a{number}": b"hay\n" * 500 for number in range(120)}
    tree(early | {f"b{number:02}": text for number, text in enumerate(texts)})
    assert like_rg(*flags.split(), "needle", ours=["--block-size=4K", "-j1"])[0] == 0
