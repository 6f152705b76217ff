import os
import random
import re
from pathlib import Path

import pytest
import random_patterns
from content_searches import FILLER, Grepped, grep_checked
from hypothesis import given, settings
from hypothesis import strategies as st
from searches import store_of
from trees import make

import dejafind
from dejafind import _native
from dejafind.contents import building, queries
from dejafind.contents.segments import ContentIndex
from dejafind.contents.upkeep import compact

pytestmark = pytest.mark.kernels

LONG = "".join(f"line {number} of a long file\n" for number in range(30_000))
ODD_FILES = {
    "bom8": b"\xef\xbb\xbftest one\n",
    "bom16": "\ufefftest two\n".encode("utf-16-le"),
    "cyrillic": "Пример\n",
    "kelvin": "\u212aelvin ſcale\n",
    "dash": "e-x\n",
    "crlf": "one\r\n",
    "latin": b"caf\xe9 au lait\n",
    "binary": b"test\0three\n",
    "late-binary": LONG.encode() + b"\0test four\n",
    "long": LONG + "ending in PM_RESUME\n",
    "long-near-miss": LONG + "pm_resume\n",
    "one-line": "x" * 300_000 + " hidden far out",
    "noise": random.Random(0).randbytes(60_000).replace(b"\0", b" ") + b"\nburied treasure\n",
    "two-ends": "alpha\n" + LONG + "omega\n",
    "empty": "",
}


@pytest.fixture
def tree(tmp_path):
    dejafind.index(root := make(tmp_path / "tree", FILLER | ODD_FILES))
    return root


@pytest.mark.parametrize(
    ("pattern", "flags", "expected"),
    [
        ("^test", "", "bom16 bom8"),
        ("test", "-a", "binary bom16 bom8 late-binary"),
        ("three", "--binary", "binary"),
        ("пример", "-i", "cyrillic"),
        ("kelvin scale", "-i", "kelvin"),
        ("(?i:e.x|ex)$", "-g dash", "dash"),
        ("one", "-x --crlf", "crlf"),
        ("au lait", "--stats", "latin"),
        ("PM_RESUME", "", "long"),
        (r"[A-Z]+_RESUME\b", "-w --stats", "long"),
        ("far out|buried treasure", "", "noise one-line"),
        ("alpha", "--and omega --per-file", "two-ends"),
        ([f"absent{number}" for number in range(6000)] + ["omega"], "-F", "two-ends"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_no_size_or_encoding_hides_a_file(tree, pattern, flags, expected):
    for _ in range(2):  # the second time with what the first taught
        assert grep_checked(tree, pattern, "-l", *flags.split()).output.decode().split() == expected.split()


def unread(found):
    return found.filter_stats.ruled_out + found.filter_stats.reported_unread if found.filter_stats else 0


def test_flags_that_look_at_other_files_or_other_text_stay_right(tree):
    helped = [
        ["alpha[^z]*omega", "-U", "-l"],
        [r"alpha\nline 0(?s:.*)29999 of a long file\nomega", "-U", "-c", "--stats"],
        ["alpha[^z]*omega", "--null-data", "-l"],
        ["omega", "-v", "-l"],
        ["e-x", "-v", "-l", "--null-data"],
        ["e-x", "-v", "--files-without-match"],
        ["omega", "-c", "--include-zero"],
        ["omega", "-c", "--include-zero", "--stats", "--binary"],
        ["omega", "--files-without-match"],
        ["alpha", "--files-without-match", "--and=omega", "--per-file"],
        ["omega", "-n", "-C2", "--sortr=modified"],
    ]
    others = [
        ["omega", "-v", "-c"],
        ["café", "-E", "latin1"],
        ["omega", "--files-without-match", "--sortr=path"],
    ]
    for arguments in helped + others:
        found = grep_checked(tree, *arguments)
        assert found.output, arguments
        assert (unread(found) >= len(FILLER)) == (arguments in helped), arguments
        assert (arguments in helped) != any("index: not used, because" in note for note in found.notes), (
            arguments
        )


def test_a_match_that_spans_two_pieces_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "PIECE_BYTES", 1)
    dejafind.index(
        root := make(tmp_path, FILLER | {"it": "first\nof\nthree lines\n", "near": "first\nthree\n"})
    )
    for flag in ("-U", "--null-data"):
        found = grep_checked(root, r"rst\nof\nthr", flag, "-l")
        assert (found.read, found.output[:2]) == (1, b"it")


def test_a_file_that_is_reported_without_a_match_is_not_read(tree):
    def bytes_read(*flags):
        before = int(Path("/proc/self/io").read_text().split()[1])
        assert b"\nlong\n" in Grepped(tree, "omega", "--files-without-match", *flags).output
        return int(Path("/proc/self/io").read_text().split()[1]) - before

    assert bytes_read("--no-cache") - bytes_read() > 2 * len(LONG)


def test_short_words_and_pairs_of_bytes_rule_files_out(tmp_path):
    texts = {
        "alone": "to",
        "line": "x\nto\n",
        "wide": "é to-é",
        "inside": "stop\n",
        "one": "(e)\n",
        "three": "o hin\n",
        "four": "wxyz",
        "five": "vwxyz wxyz0\n",
    }
    dejafind.index(root := make(tmp_path, dict.fromkeys(FILLER, "nothing at all, see wxy_xyz\n") | texts))
    for pattern, flags, expected in [
        ("to", "-w", "alone line wide"),
        (r"\bTO\b", "-i", "alone line wide"),
        ("^to$", "", "alone line"),
        (r"(^|-)to\>|\<e\b", "", "alone line one"),
        ("e", "-w", "one"),
        ("hin", "-w", "three"),
        ("wxyz", "-w", "four"),
        (r"\b[v_]?wxyz\b", "", "five four"),
        ("to", "", "alone inside line wide"),
        (r"\Bto\B", "", "inside"),
    ]:
        found = grep_checked(root, pattern, "-l", *flags.split())
        assert found.output.decode().split() == expected.split()
        assert (found.read <= 4, found.filter_stats.used_past_query) == (True, False), pattern


def test_random_patterns_with_assertions_find_what_they_do_live(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "PIECE_BYTES", 1)
    chance, atoms = random.Random(0), [*random_patterns.LOOKS, *random_patterns.BYTES[-2:], "ab", "k", "s1"]
    dejafind.index(
        root := make(tmp_path, FILLER | {str(n): random_patterns.text(chance, lines=300) for n in range(4)})
    )
    helped = 0
    for _ in range(80):
        pattern = "".join(chance.choices([*atoms, *random_patterns.LETTERS[:18]], k=chance.randint(2, 4)))
        pattern += chance.choice(["", "", "|" + chance.choice(atoms[-3:]) + r"\b", r"\s?a"])
        flags = chance.sample(["-w", "-i", "-x", "-U", "--crlf", "--no-unicode", "-b", "-o", "-A1"], k=2)
        found = grep_checked(root, pattern, "-n", *flags)
        helped += bool(found.output and found.ruled_out)
    assert helped > 10


def test_a_new_pattern_reads_few_files(tree):
    found = grep_checked(tree, "PM_RESUME")
    assert found.read <= 6  # the match, a near miss, and those without grams


@pytest.mark.parametrize(
    "flags",
    ["-nb", "-c --stats", "-n -m2 --stats", "-no --and mark", "-l", "-n -C1", "-n --stop-on-nonmatch"],
)
def test_a_large_file_is_read_only_where_it_may_match(tmp_path, monkeypatch, flags):
    monkeypatch.setattr(building, "PIECE_BYTES", 1000)
    lines = ["\ufeff" * (number > 0) + "x" * (number % 70) + "\n" for number in range(5000)]
    for number in (0, 1, 900, 901, 2500, 4999):
        lines[number] = lines[number].replace("\n", " landmark\n")
    texts = {"all": "".join(lines), "late": "".join(lines[2:]).removeprefix("\ufeff").rstrip()}
    dejafind.index(root := make(tmp_path, FILLER | texts))

    reads = []
    monkeypatch.setattr(os, "preadv", lambda *given, real=os.preadv: reads.append(given) or real(*given))
    Grepped(root, "landmark", "--block-size=8K", *flags.split())
    assert bool(reads) == ("-C1" in flags or "--stop" in flags)
    # Last, since a live search that ends early may leave a thread in one more read.
    for size in ("8K", "1M"):  # in the larger block the file is whole, or has gaps
        assert grep_checked(root, "^\ufeff?x* landmark", f"--block-size={size}", *flags.split()).output


def test_a_matcher_that_gives_up_in_a_range_is_reported_as_it_is_live(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "PIECE_BYTES", 100)
    dejafind.index(
        root := make(tmp_path, FILLER | {"it": "padding\n" * 50 + "landmark " + "a" * 100 + "!\n"})
    )
    assert grep_checked(root, r"landmark (a+)+(?!a|!)", "-n", "--auto-hybrid-regex").errors


def test_a_subdirectory_uses_the_index_above_it(tree):
    assert grep_checked(tree / "filler", "PM_RESUME").read == 0


def test_a_small_subdirectory_does_not_open_a_large_index(tree):
    dejafind.index(make(tree, {"small/one": "PM_RESUME\n"}))
    found = grep_checked(tree / "small", "PM_RESUME")
    assert (found.output, found.filter_stats) == (b"one:PM_RESUME\n", None)


@pytest.mark.parametrize("pattern", [r"^\w\W\w$", r"^\w \w$"])
def test_a_repeated_regex_without_a_useful_literal_rereads_only_matches_and_changes(tree, pattern):
    first, second = (grep_checked(tree, pattern, "-l") for _ in range(2))
    assert first.read > 30
    assert (second.read <= 5, second.written) == (True, 0)
    make(tree, {"filler/3": "a b\n"})
    assert b"filler/3" in grep_checked(tree, pattern, "-l").output
    assert not Grepped(tree, pattern, "-i").filter_stats.used_past_query


def test_past_queries_are_bounded_and_their_text_is_not_stored(tree, monkeypatch):
    monkeypatch.setattr(queries, "MOST_QUERIES", 3)
    patterns = [rf"^\d{{{count}}}\s$" for count in range(40, 45)]
    for pattern in patterns:
        Grepped(tree, pattern)
    store = store_of(tree)
    assert len(queries.listed(store.pool, store.manifest)) == 3
    assert patterns[-1].encode() not in bytes(store.pool.data)
    assert compact(store)
    assert [
        Grepped(tree, pattern).filter_stats.used_past_query for pattern in (patterns[-1], patterns[0])
    ] == [
        True,
        False,
    ]


def test_one_change_costs_a_small_write(tree):
    before = store_of(tree).pool.size
    make(tree, {"dash": "changed\n"})
    done = dejafind.index(tree)
    assert (done.added, done.pool_size - before < 100_000) == (1, True)
    assert dejafind.index(tree) == (done.files, 0, 0, done.pool_size)


def test_a_renamed_directory_stays_indexed(tmp_path):
    dejafind.index(tree := make(tmp_path, FILLER))
    os.rename(tree / "filler", tree / "moved")
    dejafind.index(tree)
    assert grep_checked(tree, "needle").read == 0


def test_indexing_one_subtree_keeps_the_others(tmp_path):
    dejafind.index(tree := make(tmp_path, FILLER))
    for number in range(12):
        dejafind.index(make(tree / f"new{number}", {"it": "text"}))
    assert grep_checked(tree, "needle").read == 0


def test_a_pool_at_its_cap_makes_room_from_what_is_outdated(tmp_path, monkeypatch):
    monkeypatch.setattr("dejafind.query.specs.CacheSettings.cap", 160_000)
    for _ in range(3):
        assert dejafind.index(make(tmp_path, FILLER)).added == len(FILLER)


def test_outdated_and_small_segments_are_folded_away(tree):
    for number in range(30):
        make(tree, {f"filler/{number}": f"version {number}\n"})
        dejafind.index(tree)
    assert len(ContentIndex(store_of(tree)).heads) <= 10
    assert store_of(tree).pool.size < 2_000_000
    assert grep_checked(tree, "version 7").filter_stats.unknown == 0


def test_an_interrupted_build_goes_on_from_where_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "SEGMENT_COST", 40_000)
    tree = make(tmp_path, FILLER)

    def interrupt(done, total):
        if done > total / 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dejafind.index(tree, on_progress=interrupt)
    assert 0 < grep_checked(tree, "see, 19").filter_stats.unknown == dejafind.index(tree).added < len(FILLER)


def test_any_damage_gives_the_live_answer_and_is_mended(tmp_path):
    tree = make(tmp_path / "tree", FILLER | {"it": "a needle\n"})
    dejafind.index(tree)
    Grepped(tree, r"^\w\W\w")
    store = store_of(tree)
    whole = bytes(store.pool.data)
    [head] = ContentIndex(store).heads
    for part in (*head.segment.parts, store.manifest.segments, store.manifest.queries):
        os.unlink(store.path)
        with open(store.path, "wb") as file:
            file.write(whole[: part.offset] + bytes(part.length) + whole[part.offset + part.length :])
        assert (
            grep_checked(tree, "needle", "-l").output
            == grep_checked(tree, r"^\w\W\w", "-l").output
            == b"it\n"
        )
        dejafind.index(tree)
        assert grep_checked(tree, "needle").read == 1


def test_a_fuzzed_segment_is_refused_or_read_within_its_bounds(tree):
    store = store_of(tree)
    [head] = ContentIndex(store).heads
    place, chance, accepted = head.segment, random.Random(2), 0
    places = [(place.head.offset, place.head.length, place.rows.offset, place.rows.length)]
    table = 16 + len(head.stamps)
    for _ in range(500):
        data = bytearray(store.pool.data)
        at = chance.choice([chance.randrange(16), table + chance.randrange(16 * (head.pieces + 1))])
        data[place.head.offset + at] = chance.randrange(256)
        try:
            index = _native.Index(bytes(data), places)
        except ValueError:
            continue
        pieces = index.narrow(index.all_pieces(), (b"long file",))
        accepted += bool(index.ranges(pieces, index.files_of(pieces), b"\1" * head.files))
    assert 0 < accepted < 500


@given(
    st.lists(
        st.binary(max_size=40) | st.text("aA_é1 \n", max_size=3000).map(str.encode), min_size=1, max_size=5
    ),
    st.integers(1, 3000),
    st.randoms(use_true_random=True),
)
@settings(max_examples=60)
def test_a_filter_passes_every_part_of_every_line(tmp_path_factory, texts, piece_bytes, chance):
    root = make(
        tmp_path_factory.mktemp("texts"), {str(n): b"." + x.replace(b"\0", b"") for n, x in enumerate(texts)}
    )
    paths = [bytes(root / str(number)) for number in range(len(texts))]
    stamps = b"".join(_native.stamp_at(-100, path) for path in paths)
    limits = piece_bytes, 1 << 20, 0, 100
    _, head, rows, _ = _native.build_segment(
        b"\0".join(paths), stamps, bytes(len(paths)), limits, building._weights, bytearray(1)
    )
    index = _native.Index(rows + head, [(len(rows), len(head), 0, len(rows))])
    for number, path in enumerate(paths):
        with open(path, "rb") as file:
            lines = file.read().split(b"\n")
        for line in chance.choices(lines, k=20):
            start = chance.randint(0, len(line))
            pieces = index.narrow(index.all_pieces(), (line[start : start + chance.randint(1, 12)].lower(),))
            assert number in memoryview(index.files_of(pieces)).cast("I")
            for word in re.findall(rb"\w+", line)[-3:]:
                pieces = index.narrow(index.all_pieces(), (b"absent", b"\n" + word.lower() + b"\n"))
                assert number in memoryview(index.files_of(pieces)).cast("I")


def test_each_simd_level_passes_the_same_pieces(tmp_path, monkeypatch, simd):
    monkeypatch.setattr(building, "PIECE_BYTES", 30_000)
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(6000)]
    texts = {
        str(n): "\n".join(chance.choices(words, k=chance.choice([0, 1, 9, 90, 1500, 6000])))
        for n in range(150)
    }
    dejafind.index(root := make(tmp_path, texts))
    index = ContentIndex(store_of(root))
    literals = [(word[start:].encode(),) for word in words[:40] for start in (0, 2)]
    passed = [index.kernel.narrow(index.all_pieces, literal) for literal in literals]
    _native.use_simd(_native.simd_levels()[0])
    assert passed == [index.kernel.narrow(index.all_pieces, literal) for literal in literals]
    assert index.no_pieces != passed[0] != index.all_pieces
