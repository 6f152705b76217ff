"""What compile_pattern promises, case by case."""

# ruff: noqa: SIM905
import os
import random
import sys
import unicodedata

import pytest
import random_patterns as generate
from extras import lacking
from programs import peer, run

from dejafind import _native
from dejafind.errors import PatternError
from dejafind.match import sets, unicode_cases, unicode_sets
from dejafind.match.pattern import compile_pattern

pytestmark = pytest.mark.kernels


def found(source, text, **options):
    text = os.fsencode(text)
    matcher = compile_pattern([source], **options).matcher
    spans = matcher.spans(text)
    assert bool(spans) == bool(matcher.records(text))
    return [os.fsdecode(text[start:end]) for start, end in spans]


@pytest.mark.parametrize(
    ("source", "text", "options", "expected"),
    [
        ("one", "one\r", {"whole": True}, []),
        ("one", "one\r", {"whole": True, "crlf": True}, ["one"]),
        (r"one\z", "one\r", {"crlf": True}, ["one"]),
        ("^$", "one\r", {"crlf": True}, []),
        ("(?i:e.x|ex)", "e-x", {}, ["e-x"]),
        ("пример", "Пример", {"case": "insensitive"}, ["Пример"]),
        ("k", "\u212a", {"case": "insensitive"}, ["\u212a"]),
        ("k", "\u212a", {"case": "insensitive", "unicode": False}, []),
        (r"\w+", "caf\udce9 noir", {}, ["caf", "noir"]),
        ("caf\udce9", "CAF\udce9", {"case": "smart"}, ["CAF\udce9"]),
        ("a++a", "aaa", {}, ["aaa"]),
        ("(a){0}b", "ab", {}, ["b"]),
        (r"^a\.b$", "a.b", {}, ["a.b"]),
        (r"a\$", "a$ a", {}, ["a$"]),
        (r"a\\$", "a\\", {}, ["a\\"]),
        (r"^a|b$", "ab ab", {}, ["a", "b"]),
        (r"a\|b", "a|b", {}, ["a|b"]),
        ("a++a", "aaa", {"syntax": "pcre2"}, []),
        ("(?x) a [ b c ] # or so\n d", "abd a d", {}, ["abd"]),
        (r"(?<=\$)\d+(?!\d*%)", "$12 $34% 56", {}, ["12"]),
        (r"(?<=a|bc)\<x|(?<=a|bc)y", "ay bcy cy ax", {}, ["y", "y"]),
        (r"\b(\w+) \1\b", "это это the them", {}, ["это это"]),
        (r"(?P<q>['\"]).*?\k<q>|(?<d>\d)(?P=d)", "'a\"b' 11 12", {}, ["'a\"b'", "11"]),
        (r"(é)\1", "éÉ", {"case": "insensitive"}, ["éÉ"]),
        (r"[\w&&[^a]]+(?=[^\w-])", "aпb-abп!", {}, ["bп"]),
        (r"[\W_]+(?=a)", "b_ ☃a", {}, ["_ ☃"]),
        (r"(?-u)\xFF(?=a)", "\udcffa\udcff", {}, ["\udcff"]),
        (r"\w" * 40 + "(?=!)", "п" * 40 + "!", {}, ["п" * 40]),
        (r"(?<=é)a\b", "\udcfféa", {}, ["a"]),
        ("a.b", "a\nb", {"names": True, "terminator": b"\0"}, ["a\nb"]),
        ("^b|a$", "a\nb", {"names": True, "terminator": b"\0"}, []),
        (r"(?-u)^.*\.c$", "\udcff\n.c", {"names": True, "terminator": b"\0"}, ["\udcff\n.c"]),
    ],
)
def test_meaning(source, text, options, expected):
    assert found(source, text, **options) == expected


def test_a_union_holds_what_its_sets_do():
    rng = random.Random(1)
    for _ in range(500):
        codes = [rng.sample(range(40), rng.choice([0, 1, 3, 20])) for _ in range(rng.randrange(4))]
        assert sets.union(*map(sets.of_codes, codes)) == sets.of_codes(set().union(*codes))


@pytest.mark.parametrize("start", ["", "é", "яé"])
def test_a_record_as_short_as_a_match_is_not_passed_over(start):
    lines = [(start + "a" * length).encode() for length in [*range(30), *range(30, 0, -1)]]
    text = b"\n".join(["é".encode(), *lines] * 3)
    records = compile_pattern([r"\w{20}"]).matcher.records(text)
    assert [text[a:b] for a, b in records] == [line for line in lines if len(line.decode()) >= 20] * 3


def test_no_pattern_matches_nothing_and_an_empty_one_everything():
    for syntax in ("regex", "fixed", "pcre2"):
        assert compile_pattern([], syntax=syntax, word=True).matcher.records(b"a\n\n") == []
        assert compile_pattern([], syntax=syntax, whole=True, multiline=True).matcher.records(b"a\n\n") == []
        assert compile_pattern([""], syntax=syntax).matcher.records(b"a\n\nb") == [(0, 1), (2, 2), (3, 4)]


def test_a_literal_never_reaches_into_the_next_record():
    assert compile_pattern([r"a\x00b"], names=True, terminator=b"\0").matcher.records(b"a\0b\0") == []
    assert compile_pattern([r"qq\nq|qq$"], syntax="pcre2").matcher.records(b"qq\nq\n") == [(0, 2)]


@pytest.mark.parametrize("syntax", ["regex", "pcre2"])
@pytest.mark.parametrize("ending", ["", "(?!x)"])
def test_groups(syntax, ending):
    pattern = compile_pattern(["(a)|(?<last>b)" + ending, "(c)"], syntax=syntax)
    assert (pattern.group_count, pattern.group_names) == (3, {"last": 2})
    assert pattern.matcher.spans(b"abc", 2) == [(-1, -1), (1, 2), (-1, -1)]
    assert pattern.matcher.spans(b"a", 4) == [(-1, -1)]


@pytest.mark.parametrize(
    ("source", "crosses"), [("a", False), ("a.b", False), (r"a\sb", True), (r"a\nb", True), ("^a", True)]
)
def test_can_match_terminator(source, crosses):
    assert compile_pattern([source], multiline=True).can_match_terminator == crosses


@pytest.mark.parametrize(
    ("source", "options", "reason"),
    [
        ("foo(", {}, r"unclosed group, at character 4 of 'foo\('"),
        ("a{", {}, "needs a number"),
        (r"\p{Nope}", {}, "property not found"),
        ("a\nb", {"syntax": "fixed"}, "-U"),
        (r"a\x00", {"refuse_nul": True}, "--text"),
        ("(" * 251 + ")" * 251, {}, "nest"),
        ("[" * 2000, {}, "nest"),
        ("a" + "*" * 5000, {}, "nest"),
        ("((a{1000}){1000}){1000}", {}, "too large"),
        ("a{99999999999}", {}, "too large"),
        ("\ud800", {}, "surrogate"),
        (r"(a)\2", {}, "non-existent"),
        (r"\k<x>", {}, "no group is named x"),
        ("(?<=a+)b", {}, "lookbehind"),
        (r"é(?-u:\xFF)(?=a)", {}, "mix"),
        ("[\n", {"syntax": "pcre2"}, "PCRE2 cannot compile"),
        ("(\n" + "x" * 500, {}, r"'\(\\nx+\.\.\.'"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_pattern_gets_one_line(source, options, reason):
    with pytest.raises(PatternError, match=reason) as caught:
        compile_pattern([source], **options)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("letter", "aп")
def test_a_pattern_that_would_backtrack_is_answered(letter):
    run_of = letter.encode() * 50_000
    for source in (f"({letter}+)+$", f"({letter}+)+$(?<!x)"):
        assert compile_pattern([source]).matcher.records(run_of + b"b") == []
    matcher = compile_pattern([f"({letter}+)+$"]).matcher
    assert matcher.spans(run_of + b"b" + run_of, 1) == [(len(run_of) + 1, 2 * len(run_of) + 1)]


def test_pcre2_says_why_it_gave_up():
    with pytest.raises(ValueError, match=r"gave up.*limit"):
        compile_pattern([r"(a+)+(?!a|b)"]).matcher.records(b"a" * 100 + b"b")


@pytest.mark.parametrize("source", ["(a|b)*c", "(a|bb?)*(?=c)c"])
def test_a_long_line_overflows_no_stack(source):
    line = b"ab" * 500_000 + b"c"
    assert compile_pattern([source]).matcher.spans(line) == [(0, len(line))]


def test_pcre2_sees_matches_on_the_edges_of_its_slices():
    matcher = compile_pattern([r"(?<=п)(?>x)"], syntax="pcre2").matcher
    for count in range(505, 520):
        for lead in (b"", b"-"):
            text = lead + "п".encode() * count + b"x" * 2000
            assert matcher.spans(text) == [(len(text) - 2000, len(text) - 1999)]


@pytest.mark.parametrize("form", ["w{}x", r"w{}\w\b"])
def test_thousands_of_patterns(form):
    pattern = compile_pattern([form.format(number * 7) for number in range(5000)], case="insensitive")
    assert pattern.matcher.records(b"w34992x\nW34993X\n") == [(8, 15)]
    assert len(pattern.requirement()[1]) == 5000


def test_too_many_regexes_are_refused_but_not_escaped_text():
    with pytest.raises(PatternError, match=r"50,001 regexes are too many: the limit is 50,000.*-F"):
        compile_pattern([rf"{number}\d" for number in range(50_001)])
    assert compile_pattern(["a"] * 50_000 + [r"a\.b", "b+"]).matcher.spans(b"b") == [(0, 1)]


@pytest.fixture(scope="module")
def every_character():
    codes = [*range(1, 0xD800), *range(0xE000, 0x33000), *range(0xE0000, 0xE0200), 0xF0000, 0x10FFFF]
    return "".join(chr(code) + "\n" for code in codes if code != 10)


def lines_of_ripgrep(source, text):
    output = run([peer("rg"), "--text", "--encoding=none", source], input=text.encode()).stdout
    return set(output.decode().split("\n")[:-1])


@pytest.mark.parametrize("source", [r"\w", r"\d", r"\s"])
def test_the_unicode_tables_are_ripgreps(every_character, source):
    members = {r"\w": unicode_sets.WORD, r"\d": unicode_sets.DIGIT, r"\s": unicode_sets.SPACE}[source]
    assert sets.of_codes(map(ord, lines_of_ripgrep(source, every_character) | {"\n"})) == sets.union(
        members, (10, 11)
    )


@pytest.mark.parametrize(
    "source",
    r"\pN \p{Letter} \p{isGreek} \p{sc!=Han} \p{gc:Lu} (?i)\p{Lu} \p{WSpace} \p{Co} \p{scx=Hira}".split(),
)
def test_properties(every_character, source):
    """Uses only the characters of Unicode 3.2, since PCRE2 and ripgrep may know different versions."""
    old = unicodedata.ucd_3_2_0.category
    text = "".join(f"{c}\n" for c in every_character[::14] if old(c) != "Cn").encode()
    records = compile_pattern([source]).matcher.records(text)
    assert {text[start:end].decode() for start, end in records} == lines_of_ripgrep(source, text.decode())


def test_case_folding_is_ripgreps(every_character):
    """For each low bit, folds the letters whose code has it set. A wrong pair differs in one such bit."""
    cased = unicode_cases.GROUPS.replace(" ", "")
    for bit in range(8):
        chosen = sets.of_codes(ord(c) for c in cased if ord(c) >> bit & 1)
        source = "(?i)[" + "".join(rf"\x{{{a:x}}}-\x{{{b - 1:x}}}" for a, b in sets.ranges(chosen)) + "]"
        expected = lines_of_ripgrep(source, every_character[:0x3E000])
        assert sets.fold(chosen, True) == sets.of_codes(map(ord, expected))


def test_names_match_as_in_fd(tmp_path):
    rng = random.Random(0)
    names = set(generate.text(rng, lines=200, extra=[b"\n", b"\xff"], terminator=b"\0").split(b"\0"))
    names = sorted(names - {b"", b".", b".."})
    for name in names:
        (tmp_path / os.fsdecode(name)).touch()
    text = b"\0".join(names)
    for _ in range(120):
        source = generate.regex(rng, [r"\n", *generate.BYTES[:5]], depth=1)
        theirs = run([peer("fd"), "-u0", "-j1", "--strip-cwd-prefix", "--", source], cwd=tmp_path)
        matcher = compile_pattern([source], case="smart", names=True, terminator=b"\0").matcher
        ours = {text[start:end] for start, end in matcher.records(text)}
        assert ours == {name.removeprefix(b"./") for name in theirs.stdout.split(b"\0")[:-1]}, source


def loaded_by(arguments):
    script = f"""
import sys
from dejafind import _native, errors
from dejafind.query import record
before = set(sys.modules)
from dejafind.match.pattern import compile_pattern
compile_pattern({arguments}).matcher.records("é PM_RESUME".encode())
print(*set(sys.modules) - before, *["pcre2"] * ("libpcre2" in open("/proc/self/maps").read()))
"""
    return set(run([sys.executable, "-c", script], check=True).stdout.decode().split()) - {"dejafind.match"}


@pytest.mark.parametrize(
    "arguments", ["['nvme'], case='smart'", r"[r'a\.b']", "['pm_resume|x'], case='insensitive'"]
)
def test_plain_text_loads_one_module(arguments):
    assert loaded_by(arguments) == {"dejafind.match.pattern"}


def test_a_regex_loads_only_our_own_modules():
    assert all(name.startswith("dejafind.match.") for name in loaded_by(r"[r'^\w+é\b'], case='smart'"))


def test_pcre2_tells_its_version():
    assert _native.pcre2_version()[0].startswith("10.")


def test_only_patterns_that_need_pcre2_miss_it(tmp_path):
    (tmp_path / "libpcre2-8.so.0").touch()
    script = """
from dejafind.match.pattern import compile_pattern
for source in r"\\w+", "a(?=b)", r"\\pL":
    try:
        print(compile_pattern([source]).matcher.spans(b"ab"))
    except ValueError as error:
        print("install PCRE2" in str(error))
"""
    path = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    assert (
        run([sys.executable, "-c", script], env={"LD_LIBRARY_PATH": path}).stdout == b"[(0, 2)]\nTrue\nTrue\n"
    )


def test_pcre2_works_where_it_may_not_generate_code():
    script = """
import ctypes
from dejafind.match.pattern import compile_pattern
PR_SET_MDWE = 65
if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0:
    print(compile_pattern([r"(?<=é)(\\w)\\1"]).matcher.spans(b"\\xff" + "ab".encode() * 900 + "éпп".encode()))
"""
    output = run([sys.executable, "-c", script], check=True).stdout
    if not output:
        lacking("Linux 6.3 to forbid executable memory")
    assert output == b"[(1803, 1807)]\n"
