"""Chosen command lines beside GNU grep: options, messages, and what becomes of the input and output."""

import os
import shlex

import programs
import pytest
from commands import captured_context, in_process
from gnu_grep_cases import assert_same, by_deja, outcome
from programs import peer, run
from trees import make, settle

from dejafind.cli import main
from dejafind.context import Writer

FILES = {
    "text": "alpha\nbeta\ngamma\n-x\nAlpha beta\n\nlast",
    "binary": b"alpha\n\0beta\n",
    "latin": b"alpha\ncaf\xe9 au lait\ncaf\xc3\xa9\n\xf4\x90\x80\x80 a\n\xed\xa0\x80 a\n",
    "records": b"a\nb\0b\na\0",
    "bad": "a\n[\nb\\\n",
    "blank": "\n",
    "globs": "te*  \n\n",
    "folder/inner": "alpha\n",
    "-n": "alpha\n",
}
LINES = r"""
    --no-such-flag a text
    -j a text
    -e
    --regexp
    --count=1 a text
    -E -F a text
    -E -E a text
    -n
    --col=always --line-n --fixed alpha text
    --cont 1 gamma text
    --regexp=alpha -e beta text
    -e=alpha text
    -1n2 gamma text
    -n -0 -1 gamma text
    -001 gamma text
    -A0 -C2 gamma text
    -A ' +1' gamma text
    -A -1 a text
    -A 99999999999999999999999 gamma text
    -123456789012345678901234 a text
    -m x a text
    -m -1 a text
    -m1 -A9 a text
    -d rec alpha folder
    -d read -c alpha folder text
    -D none a text
    --binary-files=maybe a text
    alpha text -c
    -- -x text
    '\-x' text
    alpha -- -n text
    -y -U --line-buffered ALPHA text
    -i --no-ignore-case ALPHA text
    a '' text
    a scheme://host/file
    -s a missing text
    -q a missing text
    -q a text missing
    -f missing text
    -f bad -e '\(' text
    -f /dev/null missing
    -c -f /dev/null text
    -L -f /dev/null text
    -v -f /dev/null text
    -f blank text
    -x -f blank -e beta text
    -wc -f blank -e beta text
    -v '' missing
    -xv '' text
    -L -m0 a text
    --exclude-from=globs a text folder/inner
    --include=inner --include=folder/inner -H a text folder/inner
    --exclude-dir=folder/ -r alpha folder
    a binary latin
    -I a binary latin
    -o 'caf.' latin
    -c '^caf.' latin
    -A1 alpha binary text
    -a -F -ob @\xa9 latin
    -a -ob @\xe9 latin
    -z '^b' records
    -z 'a$' records
    -zo 'a.b' records
    -zP 'a$' records
    -P -e a -e b text
    -P 'a(' text
    -Pi 'CAFÉ' latin
    -Px '\Qalpha' text
    -P '(*UTF)^.l' text
    -E 'a{32768}' text
    -E 'a{1\' text
    'a\{1,\' text
    -E '(a)|\1' text
    -e '\(a\)l' -e '\(m\)\1' text
    -Ei '[Z-a]' text
    '[:alpha:]' text
    -Tnb a text
"""


@pytest.fixture
def root(tmp_path):
    return make(tmp_path, FILES)


@pytest.mark.kernels
@pytest.mark.parametrize("line", [line.strip() for line in LINES.strip().split("\n")])
def test_a_command_line(root, line):
    words = [
        bytes.fromhex(word[3:]) if word[:1] == "@" else word
        for word in shlex.split(line.replace("@\\", "@."))
    ]
    assert_same(words, root, {"LC_ALL": "C.UTF-8"}, "text")


@pytest.mark.parametrize(
    ("line", "env"),
    [
        ("alpha text -c", {"POSIXLY_CORRECT": ""}),
        ("--color=always a text", {"GREP_COLOR": "36"}),
        ("--color=always a text", {"GREP_COLOR": "36", "GREP_COLORS": "mt=1"}),
        ("--color=always a text", {"GREP_COLOR": "36m"}),
        ("-c ^.....$ latin", {"LC_ALL": "no_SUCH.UTF-8"}),
        ("-d re a text", {"LC_ALL": "C"}),
    ],
)
def test_the_environment(root, line, env):
    assert_same(line.split(), root, env)


def test_patterns_from_standard_input(root):
    assert assert_same(["-f", "-", "text"], root, stdin="folder/inner").output == b"alpha\n"


def test_our_own_flags_take_no_abbreviation_from_gnu_grep(root):
    assert assert_same(["--no-f", "a", "text", "-n"], root, own_flags=["--no-cache"]).status == 0
    assert outcome(by_deja, ["--no-cach", "a"], root).messages.startswith(b"grep: unrecognized option")
    assert b"ambiguous; possibilities: '--file' '--files-" in outcome(by_deja, ["--fil"], root).messages


def test_a_file_with_a_hole_is_binary_from_its_start(root):
    with open(root / "sparse", "wb") as file:
        file.write(b"alpha\n" * 40_000)
        file.truncate(8 << 20)
    for flags in [], ["-I"], ["-c"]:
        assert b"alpha" not in assert_same([*flags, "alpha", "sparse"], root).output


def test_a_walk_reads_devices_only_if_asked(root):
    os.symlink(os.devnull, root / "folder/null")
    for flags in ["-r"], ["-R"], ["-R", "-Dskip"]:
        found = assert_same([*flags, "-c", "a", "folder"], root, in_any_order=True)
        assert (b"null:0" in found.output) == (flags == ["-R"])


def test_each_class_has_the_members_that_the_locale_gives_it(tmp_path):
    codes = [*range(11, 0x3000, 7), *range(0xE000, 0x110000, 997)]
    make(tmp_path, {"all": "".join(chr(code) + "\n" for code in codes)})
    for name in (
        "alpha",
        "upper",
        "lower",
        "digit",
        "alnum",
        "space",
        "blank",
        "punct",
        "print",
        "graph",
        "cntrl",
    ):
        assert_same(["-n", f"[[:{name}:]]", "all"], tmp_path)
    assert_same(["-rn", "--include=[[:alpha:]é-ü]l[!é]", "\\w"], tmp_path)


SCRIPTS = [
    "(grep -m2 a >/dev/null; cat) <text",
    "(grep -c -m1 beta; grep -m1 -A1 a; cat) <text",
    "(grep -m2 a; cat) <binary",
    "seq 400000 >long; (grep -m1 ^399997$; cat) <long",
    "yes | grep -m1 y",
    "(seq 400000; echo $? >&2) | grep 1 >/dev/null",
    "echo a | grep -T -n --label=in -H a",
    "grep a text >/dev/full",
    "grep --version >/dev/full",
    "grep a text >&-",
    "seq 400000 >long; grep . long | :; echo ${PIPESTATUS[0]}",
    "grep a text latin >>text; grep a <text >>text; grep -m1 a text >>text; cat text",
    "grep -r alpha folder >folder/out; cat folder/out",
    "mkfifo fifo; grep -D skip a fifo text",
    "mkfifo folder/fifo; echo alpha >folder/fifo & grep -rh -D read alpha folder",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script(tmp_path, script):
    def result(name, command):
        program = f'grep() {{ {command} "$@"; }}; {script}'
        done = run(["bash", "-c", program], cwd=make(tmp_path / name, FILES))
        return done.returncode, done.stdout, done.stderr

    real = result("real", shlex.join(["bash", "-c", 'exec -a grep "$0" "$@"', peer("grep")]))
    assert result("ours", shlex.join([*programs.DEJA, "gnu-grep"])) == real


def test_an_output_that_the_index_has_is_still_refused(tmp_path, quick_settling):
    root = make(tmp_path / "tree", {f"file{number}": "text\n" for number in range(20)} | {"log": "old\n"})
    settle()
    assert in_process("index", root)[0] == 0
    with open(root / "log", "ab") as log:
        ctx = captured_context(root).replace(out=Writer(log.fileno()))
        assert main.run(["gnu-grep", "-r", "needle"], ctx) == 2
    assert ctx.err.written == b"deja: log: input file is also the output\n"


def test_the_index_spares_reading(tmp_path, quick_settling):
    root = make(
        tmp_path / "tree", {f".file{number}": "text\n" * 99 for number in range(20)} | {"a": "NEEDLE\n"}
    )
    settle()
    assert in_process("index", "--hidden", root)[0] == 0
    for pattern in ["-i", "needle"], ["-E", "NE+DLE"], [r"N\(E\)\1DLE"], ["-P", r"N\KEEDLE"]:
        status, output, messages = in_process("gnu-grep", "-r", "--explain", *pattern, cwd=root)
        assert (status, output) == (0, b"a:NEEDLE\n")
        assert b"20 ruled out" in messages


def test_a_long_list_of_regexes(tmp_path):
    patterns = [f"^{number}é.{number % 7}" for number in range(300)] + ["ab", "abc", "abé", "abè", "a.*d"]
    make(tmp_path, {"list": "\n".join(patterns), "text": "12é-5\n12é-4\nxabc abè\nabcd\n299é-5x\n"})
    assert assert_same(["-of", "list", "text"], tmp_path).output.count(b"\n") == 5
