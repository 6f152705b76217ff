"""GNU's regex syntaxes, beside GNU find. tests/dialects/gnu_grep has grep's side of them."""

import os
import random
import re
import subprocess

import pytest
from programs import peer

from dejafind.errors import PatternError
from dejafind.match.posix.locales import C_LOCALE, locale_of
from dejafind.match.posix.options import PosixOptions
from dejafind.match.posix.patterns import compile_path_regex, compile_posix
from dejafind.match.posix.syntaxes import EGREP, SYNTAXES

CASES = int(os.environ.get("DEJA_TEST_CASES", "25"))
UTF8 = locale_of({b"LC_ALL": b"C.UTF-8"})
_NAMES = r"a b A aa ab ba abab aab a+ a? a* *a a|b (a) a{2} a) { é É a\ a^ $a _ 1 -"
_PIECES = r"""a a b b . .* * + ? \+ \? | \| ( ) \( \) (a|b) \(a\|b\) \(.*\) (.*) {2} \{2\} {1,} \{,2\} { } \{
    ^ $ \1 [ab] [^a] [a-b] [b-a] [[:alpha:]] [\]] []a] [ \w \W \s \b \< \> \' é \\ A"""
NAMES, PIECES = [*_NAMES.split(), "a b", "a\nb"], _PIECES.split()


@pytest.mark.parametrize("name", SYNTAXES)
def test_each_syntax_selects_the_paths_that_find_does(name, tmp_path):
    for file in NAMES:
        (tmp_path / file).touch()
    paths = b"".join(os.fsencode(f"./{file}\0") for file in NAMES)
    chance = random.Random(name)
    for _ in range(CASES):
        pattern = "\\./" + "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
        test, env = chance.choice(["-regex", "-iregex"]), {b"LC_ALL": chance.choice([b"C", b"C.UTF-8"])}
        if "awk" in name and re.search(r"\\[bsw]", pattern):
            test = "-regex"  # in glibc, an escaped small letter matches nothing if case is ignored
        real = subprocess.run(
            [peer("find"), ".", "-mindepth", "1", "-regextype", name, test, pattern, "-print0"],
            cwd=tmp_path,
            env=env,
            capture_output=True,
        )
        case = pattern, test, env
        try:
            compiled = compile_path_regex(pattern.encode(), SYNTAXES[name], locale_of(env), test == "-iregex")
        except PatternError as error:
            assert real.stderr.decode().endswith(f": {error}\n"), case
            continue
        found = {paths[start:end] for start, end in compiled.matcher.records(paths)}
        assert (found, b"") == (set(real.stdout.split(b"\0")[:-1]), real.stderr), case


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("pattern", "subject", "matches"),
    [
        (b"a|ab|abc", b"xabcab", [b"abc", b"ab"]),
        (b"(a|ab)(c|bcd)", b"xxabcd", [b"abcd"]),
        (rb"\<(a|ab)", b"\xffab", [b"ab"]),
        (rb"(a|ab)\1?", b"xababa", [b"abab", b"a"]),
        (b"()\\1\xa9", "é".encode(), [b"\xa9"]),
        (rb"(a*)*b\1", b"a" * 60 + b"b", [b"a" * 60 + b"b"]),
        (rb"(a*)*(a*)*\1\2c", b"a" * 20 + b"bc", [b"c"]),
        (b"\xc3+|\xa9.", "é".encode() + b"\xc3 \xa9", [b"\xc3", b"\xc3"]),
    ],
)
def test_the_longest_match_wins(pattern, subject, matches):
    compiled = compile_posix([pattern], PosixOptions(syntax=EGREP, locale=UTF8))
    assert [subject[start:end] for start, end in compiled.matcher.spans(subject)] == matches


@pytest.mark.kernels
def test_cases_are_those_of_the_locale():
    text = "i I \u0131 \u0130 k K \u212a s \u017f".encode()

    def found(pattern, locale):
        compiled = compile_posix([pattern], PosixOptions(syntax=EGREP, locale=locale, caseless=True))
        return " ".join(text[start:end].decode() for start, end in compiled.matcher.spans(text))

    assert found(b"i|k|s", UTF8) == "i I \u0131 k K s \u017f"
    assert found(b"i|k|s", C_LOCALE) == "i I k K s"
    assert found(rb"(.) \1 \1", UTF8) == "i I \u0131"
