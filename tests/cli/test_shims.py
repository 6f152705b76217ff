"""`deja shims`, and how deja behaves under another program's name."""

import os
import re
import shutil

import pytest
from installed import install, program
from programs import peer, run
from trees import mount, with_own_mounts

NAMES = ["fd", "fdfind", "rg", "wc"]
CONFIGURE = """
AC_INIT([sample], [1])
AC_PROG_EGREP
AC_PROG_FGREP
AC_EGREP_HEADER([f?printf], [stdio.h], [AC_DEFINE([HAS_PRINTF])])
AC_SUBST([sources], [$(find . -name '?.c')])
AC_SUBST([users], [$($GREP -rl --include='?.c' stdio .)])
AC_CONFIG_FILES([result])
AC_OUTPUT
"""


@pytest.fixture(scope="module")
def gnu_shims(shims, tmp_path_factory):
    directory = tmp_path_factory.mktemp("gnu")
    run([shims.parent / "bin/deja", "shims", directory, "find", "grep"], check=True)
    return directory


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


def test_only_the_named_links_are_made_or_removed(launcher, tmp_path):
    directory = tmp_path / "bin"
    assert run([launcher, "shims", directory, "grep", "find", "rg", "grep"]).returncode == 0
    assert sorted(os.listdir(directory)) == ["find", "grep", "rg"]
    assert run([launcher, "shims", "--remove", directory, "find"]).returncode == 0
    assert sorted(os.listdir(directory)) == ["grep", "rg"]
    assert run([launcher, "shims", "--remove", directory]).returncode == 0
    assert os.listdir(directory) == []


@pytest.mark.parametrize(
    ("line", "is_handed_over"),
    [
        ("grep -c needle small", True),
        ("grep --color=never -e needle", True),
        ("grep -c needle large", False),
        ("grep -nr needle .", False),
        ("grep --recursive needle", False),
        ("grep -d recurse needle", False),
        ("find . -name small", False),
        ("find . -name small -exec echo {} +", True),
        ("find . -name absent -delete", True),
    ],
)
def test_what_the_systems_program_does_sooner_goes_to_it(gnu_shims, tmp_path, line, is_handed_over):
    name, *arguments = line.split()
    (tmp_path / "small").write_text("needle\n")
    (tmp_path / "large").touch()
    os.truncate(tmp_path / "large", 40 << 20)
    options = {"cwd": tmp_path, "input": b"needle\n"}
    ours, theirs = (run([path, *arguments], **options) for path in (gnu_shims / name, peer(name)))
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    only_ours_refuses = run([gnu_shims / name, *arguments], env={"DEJA_SIMD": "bogus"}, **options)
    assert (b"DEJA_SIMD" not in only_ours_refuses.stderr) == is_handed_over


@pytest.mark.parametrize("name", ["grep", "busybox"])
def test_nothing_goes_to_a_link_to_another_program(gnu_shims, tmp_path, name):
    shutil.copy("/bin/echo", tmp_path / name)
    if name != "grep":
        (tmp_path / "grep").symlink_to(name)

    def check():
        mount("--bind", tmp_path, "/usr/bin")
        result = run([gnu_shims / "grep", "needle"], input=b"")
        assert (result.stdout == b"needle\n") == (name == "grep")

    with_own_mounts(check)


def test_a_configure_script_gives_the_same_result(gnu_shims, tmp_path):
    (tmp_path / "configure.ac").write_text(CONFIGURE)
    (tmp_path / "result.in").write_text("@DEFS@ @sources@ @users@\n")
    (tmp_path / "a.c").write_text("#include <stdio.h>\n")
    run([program("autoconf")], cwd=tmp_path, check=True)
    results = []
    for path in (f"{gnu_shims}:{os.environ['PATH']}", os.environ["PATH"]):
        done = run(["./configure"], cwd=tmp_path, env={"PATH": path}, text=True)
        assert (f"{gnu_shims}/grep" in done.stdout) == (not results)
        results.append((done.returncode, done.stderr, (tmp_path / "result").read_text()))
    assert results[0] == results[1]
    assert results[0][2].endswith("-DHAS_PRINTF=1 ./a.c ./a.c\n")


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
        ("find", r"find \(GNU findutils\) 4\.10\.0\n"),
        ("grep", r"grep \(GNU grep\) 3\.12\n"),
    ],
)
def test_version_and_help(shims, gnu_shims, name, start):
    shims = shims if name in NAMES else gnu_shims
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
