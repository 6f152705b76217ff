"""`deja shims`, and how deja behaves under another program's name."""

import os
import re

import pytest
from installed import install
from programs import peer, run

NAMES = ["fd", "fdfind", "rg", "wc"]


@pytest.fixture
def launcher(tmp_path):
    return install(tmp_path / "prefix")


def test_the_advice_puts_them_on_path(launcher, tmp_path):
    directory = tmp_path / "it's new/bin"
    result = run([launcher, "shims", "it's new/bin"], cwd=tmp_path, env={"SHELL": "/bin/zsh"}, text=True)
    assert (result.returncode, result.stderr, sorted(os.listdir(directory))) == (0, "", NAMES)
    assert "~/.zshrc" in result.stdout
    script = f'{result.stdout.splitlines()[-1]}; rg --version; "$0" shims "$1"'
    after = run(["sh", "-c", script, launcher, directory], text=True).stdout
    assert "(dejafind " in after
    assert after.endswith("so new shells will use them.\n")


def test_what_is_not_ours_is_left_alone(launcher, tmp_path):
    directory = tmp_path / "bin"
    directory.mkdir()
    (directory / "rg").write_text("real")
    (directory / "fd").symlink_to("gone")
    (tmp_path / "deja").write_text("another program of that name")
    (directory / "fdfind").symlink_to(tmp_path / "deja")
    result = run([launcher, "shims", directory])
    assert (result.returncode, result.stderr.count(b"was left alone\n")) == (2, 3)
    assert (directory / "wc").resolve() == launcher
    assert run([launcher, "shims", "--remove", directory]).returncode == 0
    assert sorted(os.listdir(directory)) == ["fd", "fdfind", "rg"]
    assert (directory / "rg").read_text() == "real"
    assert [os.readlink(directory / name) for name in NAMES[:2]] == ["gone", str(tmp_path / "deja")]


def test_links_to_an_older_installation_are_taken_over(launcher, tmp_path):
    (tmp_path / "rg").symlink_to(install(tmp_path / "older"))
    (tmp_path / "fd").symlink_to(tmp_path / "removed/bin/deja")
    assert run([launcher, "shims", tmp_path]).returncode == 0
    assert {(tmp_path / name).resolve() for name in NAMES} == {launcher}


@pytest.mark.parametrize("operands", [[], [""], ["a", "b"], ["file"], ["file/below"]], ids=str)
def test_bad_directories(launcher, tmp_path, operands):
    (tmp_path / "file").touch()
    result = run([launcher, "shims", *operands], cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (2, b"", 1)
    assert sorted(os.listdir(tmp_path)) == ["file", "prefix"]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("rg", r"ripgrep 15\.\d+\.\d+ "),
        ("fd", r"fd 10\.\d+\.\d+ "),
        ("fdfind", r"fd 10\.\d+\.\d+ "),
        ("wc", r"wc \(GNU coreutils\) 9\.11\n"),
    ],
)
def test_version_and_help(shims, name, start):
    assert re.match(start + ".*dejafind", run([shims / name, "--version"], text=True).stdout)
    assert f"Usage:\n  {name} [" in run([shims / name, "--help"], text=True).stdout


@pytest.mark.parametrize(
    ("line", "prefix"),
    [
        ("rg --bogus", b"rg: "),
        ("rg", b"rg: "),
        ("rg (", b"rg: "),
        ("rg x missing", b"rg: "),
        ("fd --bogus", b"[fd error]: "),
        ("fd (", b"[fd error]: "),
        ("fdfind x missing", b"[fd error]: "),
        ("wc --bogus", b"wc: "),
        ("wc missing", b"wc: "),
    ],
)
def test_errors_have_that_programs_prefix_and_status(shims, tmp_path, line, prefix):
    name, *arguments = line.split()
    ours = run([shims / name, *arguments], cwd=tmp_path)
    assert ours.stderr.startswith(prefix)
    assert ours.returncode == run([peer(name[:2]), *arguments], cwd=tmp_path).returncode


@pytest.mark.parametrize("line", ["fd file", "wc file"])
def test_a_full_disk_gives_that_programs_status(shims, tmp_path, line):
    name, *arguments = line.split()
    (tmp_path / "file").write_text("x\n")
    with open("/dev/full", "wb") as full:
        ours, theirs = (
            run([path, *arguments], cwd=tmp_path, stdout=full) for path in (shims / name, peer(name))
        )
    assert b"No space left on device" in ours.stderr
    assert ours.returncode == theirs.returncode
