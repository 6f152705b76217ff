"""`deja find` and `deja grep` name the GNU command that was meant, and otherwise keep quiet."""

import os
import shlex

import pytest
from commands import CapturingWriter, in_process
from programs import peer, run


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.py").write_text("force_str(x)\nother\n")
    (tmp_path / "src/nothing").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dejafind.context.Context.has_piped_input", lambda _: False)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(CapturingWriter, "is_terminal", lambda _: True)


def advice_in(messages):
    return [line.partition(", run: ")[2] for line in messages.decode().splitlines() if ", run: " in line]


def check_that_it_works(advice):
    """The advised command finds what the real program does, and that is something."""
    _, command, *words = shlex.split(advice)
    theirs = run([peer(command.removeprefix("gnu-")), *words]).stdout
    assert theirs
    assert sorted(in_process(command, *words)[1].splitlines()) == sorted(theirs.splitlines())


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("find . -name '*.py'", "deja gnu-find . -name '*.py'"),
        ("find . -type f", "deja gnu-find . -type f"),
        (
            "find src -maxdepth 1 ! -newermt 2999-01-01",
            "deja gnu-find src -maxdepth 1 '!' -newermt 2999-01-01",
        ),
        ("grep -rn --include='*.py' force .", "deja gnu-grep -rn '--include=*.py' force ."),
        ("grep --exclude-dir x force", "deja gnu-grep -r --exclude-dir x force"),
        ("grep -R force", "deja gnu-grep -R force"),
        ("grep -E 'force|x' src/a.py", "deja gnu-grep -E 'force|x' src/a.py"),
        ("grep -r force", "deja gnu-grep -r force"),
        ("grep -2 force src/a.py", "deja gnu-grep -2 force src/a.py"),
    ],
)
def test_a_refusal_gives_the_command_on_its_one_line(line, meant):
    status, output, messages = in_process(*shlex.split(line))
    assert (status, output, messages.count(b"\n"), advice_in(messages)) == (2, b"", 1, [meant])
    check_that_it_works(meant)


ON_A_TERMINAL = [
    ("find src -empty", "deja gnu-find src -empty"),
    (r"grep 'force\|other'", r"deja gnu-grep -r 'force\|other'"),
    (r"grep 'o\{1\}ther' src/a.py", r"deja gnu-grep 'o\{1\}ther' src/a.py"),
    ("grep -rn force_str src/a.py", "deja gnu-grep -rn force_str src/a.py"),
    ("grep -r force_str .", "deja gnu-grep -r force_str ."),
    ("grep -r --include='*.py' force .", "deja gnu-grep -r '--include=*.py' force ."),
    ("grep -rn 'other$' src", "deja gnu-grep -rn 'other$' src"),
    ("grep -rnA1 force src", "deja gnu-grep -rnA1 force src"),
    ("grep -rne force src", "deja gnu-grep -rne force src"),
    ("grep -inr force_str .", "deja gnu-grep -inr force_str ."),
]


@pytest.mark.parametrize(("line", "meant"), ON_A_TERMINAL)
def test_on_a_terminal(terminal, line, meant):
    assert advice_in(in_process(*shlex.split(line))[2]) == [meant]


@pytest.mark.parametrize(("line", "meant"), ON_A_TERMINAL)
def test_a_script_hears_nothing(line, meant):
    assert in_process(*shlex.split(line))[2] == b""
    check_that_it_works(meant)


@pytest.mark.parametrize(
    "line",
    [
        "find -tf absent",
        "find -Hi absent",
        "find absent -x find -name x",
        "find -- -name",
        "find -g '*['",
        "grep absent",
        "grep --bogus x",
        r"grep -t py 'a\|b'",
        "grep -or '$0!' force",
        "grep -r new force",
        "grep -trust force",
        "grep -eforce",
        r"grep 'force_str\(x\)'",
        "wc --include x",
    ],
)
def test_no_advice_for_the_commands_own_syntax(terminal, line):
    assert advice_in(in_process(*shlex.split(line))[2]) == []


def test_a_glob_is_not_a_regex():
    status, _, messages = in_process("find", "*.py", "src")
    assert (status, messages.count(b"\n"), advice_in(messages)) == (1, 1, ["deja find --glob '*.py' src"])
    assert in_process("find", "--glob", "*.py", "src")[1] == b"src/a.py\n"


def test_the_advice_is_safe_to_paste():
    word = "$(touch made) 'a\nb\" \udcff"
    (advice,) = advice_in(in_process("find", ".", "-name", word)[2])
    pasted = run(["bash", "-c", 'deja() { printf %s "$4"; }; ' + advice]).stdout
    assert (pasted, os.listdir()) == (os.fsencode(word), ["src"])
