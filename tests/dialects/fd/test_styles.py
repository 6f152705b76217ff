"""Colours, hyperlinks and templates are printed as fd prints them."""

import os
import socket

import pytest
from programs import deja, peer, run

from dejafind.output.default_colors import default_colors

MODES = (0o644, 0o755, 0o610, 0o4644, 0o2644, 0o6755, 0o777, 0o1755, 0o1777)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Every class of entry, and every ending of the default colours. There are enough for threads to stat."""
    root = tmp_path_factory.mktemp("styles")
    keys = [item.partition("=")[0] for item in default_colors().decode().split(":")]
    endings = [key[1:] for key in keys if key.startswith("*")]
    for directory, spell in {"plain": str, "a b/upper": str.upper, "a b/é%": "x.y{}".format}.items():
        (root / directory).mkdir(parents=True)
        for ending in endings:
            (root / directory / spell(ending)).touch()
    for directory in (root, root / "plain", root / "a b/upper"):
        for mode in MODES:
            (directory / f"file-{mode:o}.c").touch()
            (directory / f"file-{mode:o}.c").chmod(mode)
            (directory / f"directory-{mode:o}.c").mkdir()
            (directory / f"directory-{mode:o}.c").chmod(mode | 0o700)
        (directory / "once").touch()
        os.link(directory / "once", directory / "twice.c")
        (directory / "link.c").symlink_to("file-755.c")
        (directory / "broken.c").symlink_to("nowhere")
        os.mkfifo(directory / "fifo.c")
    with socket.socket(socket.AF_UNIX) as listener:
        descriptor = os.open(root, os.O_PATH)
        listener.bind(f"/proc/self/fd/{descriptor}/socket")
        os.close(descriptor)
    return root


def assert_as_fd(tree, *arguments, env=None):
    ours = deja("find", "--no-cache", *arguments, cwd=tree, env=env).stdout.splitlines()
    theirs = run([peer("fd"), *arguments], cwd=tree, env=env).stdout.splitlines()
    assert ours
    assert sorted(ours) == sorted(theirs)


@pytest.mark.parametrize(
    "setting",
    [
        None,
        "",
        "mh=44:or=31:fi=35:su=0:tw=0:*.c=33:*.C=34:*.md=1:*.MD=1:*.h=0",
        "no=36:di=0:ln=0:ex=0:su=0:sg=0:st=0:ow=0:tw=0:*E=4",
        "*.c=33:*=35:*.h=36",
    ],
)
def test_colours(tree, setting):
    assert_as_fd(tree, "-H", "-j3", "--color=always", env=None if setting is None else {"LS_COLORS": setting})


@pytest.mark.parametrize(
    "arguments",
    [
        ["--hyperlink=always", "--color=always", "--path-separator=<>", "", "./a b/./", "plain//"],
        ["--hyperlink=always", "--absolute-path", "--format={/}"],
        ["--format={} {/} {//} {.} {/.} {{}} {}}", "", "./a b/./", "plain//"],
        ["--format={} {//} {.}", "--path-separator=<>", "", "./a b/./", "plain//"],
        ["--format={} {//} {.}", "--path-separator=<>", "-d1", "^usr$", "/"],
    ],
)
def test_links_templates_and_separators(tree, arguments):
    assert_as_fd(tree, "-H", *arguments)
