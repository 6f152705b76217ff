"""Help and man pages say all that the flag tables do, and mistakes get a pointer."""

import pytest
from commands import captured_context
from extras import lacking
from installed import program
from programs import deja, run

from dejafind import __version__
from dejafind.cli import commands
from dejafind.flags import help, outline
from dejafind.flags.generate import render
from dejafind.flags.table import Command, Flag

every_command = pytest.mark.parametrize(
    "command", commands.every_command(), ids=lambda command: command.name or "deja"
)


def texts_of(command):
    """Every piece of text in the table that a reader should get to see."""
    shown = [flag for flag in command.flags() if flag.help]
    yield command.summary.removesuffix(".")
    yield command.description
    yield from command.usage
    yield from (text for pair in (*command.examples, *command.subcommands) for text in pair)
    yield from (text for flag in shown for text in (flag.help, flag.value, *flag.names, *flag.choices))


def missing(command, page):
    words = " ".join(page.split())
    return [text for text in texts_of(command) if " ".join(text.split()) not in words]


def through_man(command):
    page = render(command, "man", commands.every_command)
    result = run([program("man"), "--warnings=all", "-l", "-"], input=page, text=True, env={"MANWIDTH": "80"})
    if "minimized" in result.stdout:
        lacking("a man that is not a placeholder")
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@every_command
def test_long_help_says_everything(command):
    assert missing(command, help.render(command, "--help", captured_context())) == []


@every_command
def test_the_man_page_says_everything(command):
    assert missing(command, through_man(command)) == []


def test_roff_takes_no_text_for_markup():
    flag = Flag("-. --dot", ".TH \\fB 'a' `b` \"c\" ^ ~ -- é.", {}, "A\\B")
    command = Command("odd", "Odd.", [".x"], {"'s": [flag]}, description="'br", examples=[("'\\d'", ".nf")])
    assert missing(command, through_man(command)) == []


@every_command
@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_fits_the_terminal(command, flag):
    examples = {f"  {outline.invocation(command, '')} {arguments}" for arguments, _ in command.examples}
    for width in (45, 80, 110):
        ctx = captured_context().replace(env={b"COLUMNS": b"%d" % width})
        lines = help.render(command, flag, ctx).splitlines()
        assert [line for line in lines if len(line) > width and line not in examples] == []


def test_short_help_has_first_sentences():
    text = deja("grep", "-h", env={"COLUMNS": "110"}).stdout.decode()
    assert " With -U, let . match a newline.\n" in text
    assert "Undo with" not in text


@every_command
def test_no_flag_is_defined_twice(command):
    names = [name for flag in outline.all_flags(command) for name in flag.names]
    assert sorted(names) == sorted(set(names))


@pytest.mark.parametrize(
    ("asked", "same"),
    [("help", "--help"), ("help find", "find --help"), ("help bench tree", "bench tree --help")],
)
def test_the_help_command(asked, same):
    result = deja(*asked.split())
    assert (result.returncode, result.stdout) == (0, deja(*same.split()).stdout)
    assert b"Usage:" in result.stdout


def test_the_version_is_our_own():
    assert deja("grep", "--version").stdout == deja("-V").stdout == f"dejafind {__version__}\n".encode()


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        ("", "see deja --help"),
        ("gerp", "unknown command 'gerp'; did you mean grep?"),
        ("rg x", "unknown command 'rg'; did you mean grep?"),
        ("help fnd", "did you mean find?"),
        ("help bench tre", "did you mean tree?"),
        ("grep --hiden x", "unrecognized flag --hiden; did you mean --hidden?"),
        ("find --type", "--type needs a value: TYPE"),
        ("find --hidden=1", "--hidden takes no value, but was given '1'"),
        ("find --gen-completions", "complete-powershell"),
    ],
)
def test_a_mistake_gets_one_line(arguments, ending):
    result = deja(*arguments.split(), env={"SHELL": "/bin/csh"})
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (2, b"", 1)
    assert result.stderr.decode().endswith(ending + "\n")


@pytest.mark.parametrize("line", ["find", "grep x", "wc -r", "index", "doctor", "watch start"])
def test_a_removed_current_directory_is_named(tmp_path, line):
    (gone := tmp_path / "gone").mkdir()
    result = deja(*line.split(), cwd=gone, preexec_fn=gone.rmdir)
    assert result.returncode > 0
    assert result.stderr == b"deja: the current directory has been removed\n"
