"""Generated patterns, flags and files, beside GNU grep."""

import pytest
from gnu_grep_cases import LOCALES, WORDS, assert_same, chances, some, text_of
from trees import make

_ATOMS = r"""a a b b ab c A é σ i _ 1 . . [ab] [^a] [a-c] [^[:alpha:]] [[:upper:]]
    [[:punct:][:space:]] []a] [a-] [éß] \w \W \s \S \. \* \\ \^ \$ \["""
ATOMS = [*_ATOMS.split(), " "]
ASSERTIONS = [r"^", r"$", r"\<", r"\>", r"\b", r"\B", r"\`", r"\'"]
_TOKENS = r"""a a b 1 , . * * + ? { } {1} {1,} {,2} {2,1} {} ( ) | ^ $ [ ] [^ - \ \( \) \| \{ \} \{1\}
    \{,\} \+ \? \1 \a \< \b [:alpha:] [[:alpha:]] [[:a:]] [[.a.]] [[=a=]] [[.ab.]] [b-a] : [: :]"""
TOKENS = _TOKENS.split()


def regex(chance, is_extended, depth=2):
    """A pattern that POSIX defines, or that has GNU's escapes."""
    escape = "" if is_extended else "\\"

    def piece():
        if depth == 2 and chance.random() < 0.12:  # glibc errs with some assertions inside repetitions
            return chance.choice(ASSERTIONS)
        is_group = depth and chance.random() < 0.25
        atom = (
            f"{escape}({regex(chance, is_extended, depth - 1)}{escape})" if is_group else chance.choice(ATOMS)
        )
        counts = chance.choice(["2", "1,", "0,2", ",1", "1,3"])
        return atom + chance.choice(
            [*[""] * 6, "*", "*", escape + "+", escape + "?", f"{escape}{{{counts}{escape}}}"]
        )

    branches = (
        "".join(piece() for _ in range(chance.randint(1, 3))) for _ in range(chance.choice([1, 1, 2, 3]))
    )
    return (escape + "|").join(branches)


@pytest.mark.parametrize("syntax", ["-G", "-E"])
def test_regexes(tmp_path, syntax):
    for chance in chances(syntax, 60):
        (tmp_path / "text").write_bytes(text_of(chance, 40))
        flags = some(chance, ["-i", "-x", "-v"], 0.15) + chance.choice([["-n"], ["-ob"], ["--color=always"]])
        assert_same(
            [syntax, *flags, "-e", regex(chance, syntax == "-E"), "text"], tmp_path, chance.choice(LOCALES)
        )


def test_words(tmp_path):
    """GNU grep errs if a word may be empty, and with -o if a later word is shorter than the match."""
    for chance in chances("words", 40):
        (tmp_path / "text").write_bytes(text_of(chance, 40))
        pattern = f"{chance.choice(ATOMS)}({regex(chance, True, 1)})"
        assert_same(
            ["-Ewn", *some(chance, ["-i", "-v"]), "-e", pattern, "text"], tmp_path, chance.choice(LOCALES)
        )


def test_back_references(tmp_path):
    bodies = ["a", "a*", "[ab]", "[ab]*", ".", "..", ".+", "a|b", "a|ab", r"\w+", "é"]
    for chance in chances("references", 40):
        (tmp_path / "text").write_text(
            "".join("".join(chance.choices("aabbAé É", k=6)) + "\n" for _ in range(40))
        )
        parts = [f"({chance.choice(bodies)})" for _ in range(chance.randint(1, 2))]
        parts += [f"\\{chance.randint(1, len(parts))}" for _ in range(chance.randint(1, 2))]
        parts.insert(chance.randint(0, len(parts)), chance.choice(["", "b", ".*", " ?", "^", "$"]))
        flags = some(chance, ["-i", "-x", "-o", "-o"])
        assert_same(["-En", *flags, "".join(parts), "text"], tmp_path, chance.choice(LOCALES))


@pytest.mark.parametrize("syntax", ["-G", "-E"])
def test_doubtful_patterns_get_the_same_errors_and_warnings(tmp_path, syntax):
    for chance in chances("doubtful" + syntax, 100):
        (tmp_path / "text").write_bytes(text_of(chance, 60))
        pattern = "".join(chance.choices(TOKENS, k=chance.randint(1, 4)))
        assert_same([syntax, "-n", "-e", pattern, "text"], tmp_path, LOCALES[0])


def test_a_brace_with_nothing_to_repeat_must_be_in_the_line(tmp_path):
    """People type such patterns to find code and JSON."""
    tails = r"""\s*$ "[^"]*" [^}]*} {.\w+ [a-z]+} \w\b a*\> (\w)\1 é\W . [[.a.]]"""
    for chance in chances("brace", 60):
        (tmp_path / "text").write_bytes(text_of(chance, 80, [*[b"{", b"}", b'"'] * 4, b"\xa9"]))
        pattern = chance.choice(["", "", "^", r"\b", "ab|"]) + "{" + chance.choice(tails.split())
        flags = some(chance, ["-i", "-x", "-v", "-o"], 0.15)
        assert_same(["-Ean", *flags, "-e", pattern, "text"], tmp_path, chance.choice(LOCALES))


def test_fixed_strings(tmp_path):
    for chance in chances("fixed", 50):
        (tmp_path / "text").write_bytes(text_of(chance, 40))
        count = chance.choice([1, 2, 3, 12, 90])
        strings = ["".join(chance.choices(WORDS, k=chance.choice([0, *[1, 2, 3] * 9]))) for _ in range(count)]
        (tmp_path / "strings").write_text("".join(string + "\n" for string in strings))
        flags = some(chance, ["-i", "-x", "-v"]) + chance.choice([[], ["-ob"], ["-w"] * all(strings)])
        assert_same(["-Fn", *flags, "-f", "strings", "text"], tmp_path, chance.choice(LOCALES))


def test_perl_patterns(tmp_path):
    pieces = [
        *ATOMS,
        r"\d",
        r"\D",
        r"[\d_]",
        r"[^\D]",
        r"a\K",
        "(?<=a)",
        "(?!b)",
        "a+?",
        "(a|ab)",
        "^",
        "$",
        r"\b",
    ]
    for chance in chances("perl", 50):
        (tmp_path / "text").write_bytes(text_of(chance, 40, ["٣".encode()]))
        pattern = "".join(chance.choices(pieces, k=chance.randint(1, 3))).replace("[:upper:]", "[:digit:]")
        flags = some(chance, ["-i", "-w", "-x", "-v", "-ob", "-az"], 0.2)
        assert_same(
            ["-Pn", *flags, "-e", pattern.replace("[:digit:]", "0-9"), "text"],
            tmp_path,
            chance.choice(LOCALES),
        )


RESULT_FLAGS = ["-c", "-l", "-L", "-q", "-m0", "-m1", "-m2", "-s", "-I", "-a", "-z"]
LINE_FLAGS = ["-n", "-b", "-H", "-h", "-T", "-Z", "-o", "-v", "--color=always", "--label=in"]
CONTEXT_FLAGS = ["-A1", "-B2", "-C0", "-1", "--group-separator=", "--no-group-separator"]
COLORS = ["", "sl=1:cx=2", "rv:sl=1:cx=2:mc=4", "ne:mt=7", "ms=:fn=:se=", "ln=3:bn=5:x:sl=z:cx=1"]


@pytest.mark.parametrize("block_size", [0, pytest.param(64, marks=pytest.mark.kernels)])
def test_flags(tmp_path, monkeypatch, block_size):
    if block_size:
        monkeypatch.setattr("dejafind.blocks.defaults.block_size", lambda: block_size)
    make(tmp_path, {"folder/file": "a\n", "empty": ""})
    for chance in chances(f"flags{block_size}", 100):
        flags = (
            some(chance, RESULT_FLAGS, 0.08) + some(chance, LINE_FLAGS) + some(chance, CONTEXT_FLAGS, 0.15)
        )
        # GNU grep loses its place in the context at a line that it does not show.
        odd = [b"\r", b"\0"] + [b"\xff"] * set(flags).isdisjoint(CONTEXT_FLAGS)
        for name in "one", "two", "input":
            (tmp_path / name).write_bytes(
                text_of(chance, 15, chance.choice([[], [], *[[byte] for byte in odd]]))
            )
        files = chance.sample(["one", "two", "-", "one", "empty", "missing", "folder"], chance.randint(0, 3))
        words = [*flags, *files]
        chance.shuffle(words)
        env = chance.choice(LOCALES) | {"GREP_COLORS": chance.choice(COLORS)}
        assert_same(
            ["-e", chance.choice(["a", "b*", "^$", "ab*$", "", "a.", "zzz"]), *words], tmp_path, env, "input"
        )


def test_a_late_nul_makes_the_rest_of_a_file_binary(tmp_path, monkeypatch):
    for chance in chances("late", 12):
        monkeypatch.setattr("dejafind.blocks.defaults.block_size", lambda: chance.choice([20_000, 1 << 20]))  # noqa: B023
        text = bytearray((text_of(chance, 100) * 900)[:250_000])
        text[chance.choice([1, 2]) * 98304 + chance.choice([-1, 0, 1, 3000])] = 0
        (tmp_path / "text").write_bytes(text)
        flags = some(chance, ["-n", "-c", "-I", "-v", "-b", "-L", "-m9000", "-B1"], 0.2)
        assert_same([*flags, "ab", *chance.choice([[], ["text"]])], tmp_path, chance.choice(LOCALES), "text")
