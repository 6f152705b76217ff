"""The settings in docs/integrations.md, copied from the page, work in the real programs."""

import os
import re
import time

import pytest
from documents import bash, claimed_by
from extras import lacking
from installed import program
from programs import run
from trees import make

import dejafind


@pytest.fixture(autouse=True)
def project(tmp_path, deja_on_path, monkeypatch):
    (tmp_path / "project/src").mkdir(parents=True)
    (tmp_path / "project/src/first file.c").write_text("hay\nhay\n  the Needle\n")
    (tmp_path / "project/other.txt").write_text("straw\n")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("SHELL", "/bin/sh")


@pytest.fixture
def shims_in_home(shims, private_home):
    (private_home / ".local/share/dejafind").mkdir(parents=True)
    (private_home / ".local/share/dejafind/bin").symlink_to(shims)


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self):
        self.tmux = [program("tmux"), "-S", "../tmux", "-f", os.devnull]
        run([*self.tmux, "new-session", "-d", "-x", "100", "-y", "20", "sh"], check=True)

    def type(self, text):
        run([*self.tmux, "send-keys", "-l", text], check=True)

    def shows(self, text):
        deadline = time.monotonic() + 60
        while text not in (screen := run([*self.tmux, "capture-pane", "-p"], text=True).stdout):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    run([*terminal.tmux, "kill-server"])


def test_the_shims_come_first_on_the_path(request):
    output = bash(claimed_by(request)[0] + "for name in rg fd fdfind wc; do $name -V; done")
    assert output.count(f"dejafind {dejafind.__version__}") == 4, output


def test_fzf_lists_files(terminal, tmp_path, request):
    program("fzf")
    (tmp_path / "recipe").write_text(claimed_by(request)[0])
    terminal.type('. ../recipe; echo "chose $(fzf)."\r')
    terminal.shows("2/2")
    terminal.type("frst")
    terminal.shows("1/2")
    terminal.type("\r")
    terminal.shows("chose src/first file.c.")


def test_fzf_searches_as_you_type_and_opens_vim(terminal, tmp_path, request):
    program("vim")
    if run([program("fzf"), "--bind", "enter:become(true)", "--filter", ""], input=b"x").returncode:
        lacking("fzf 0.38")
    (tmp_path / "recipe").write_text(claimed_by(request)[0])
    terminal.type(". ../recipe; live\r")
    terminal.shows("0/0")
    terminal.type("needle")
    terminal.shows("> src/first file.c:3:7:  the Needle")
    terminal.type("\r")
    terminal.shows("hay\nhay\n")
    terminal.type(":echo 'at' expand('%') line('.')\r")
    terminal.shows("at src/first file.c 3")


@pytest.mark.parametrize(("editor", "language"), [("vim", "vim"), ("nvim", "lua")])
def test_grep_fills_the_quickfix_list(terminal, tmp_path, shims_in_home, request, editor, language):
    for_vim, for_neovim = claimed_by(request)
    (tmp_path / f"recipe.{language}").write_text(for_vim if editor == "vim" else for_neovim)
    terminal.type(f"{program(editor)} -N -u ../recipe.{language} other.txt\r")
    terminal.shows("straw")
    terminal.type(":silent grep needle\r:redraw! | echo 'at' expand('%') line('.') col('.')\r")
    terminal.shows("at src/first file.c 3 7")
    if editor == "nvim":
        terminal.type(":echo system('rg -V')\r")
        terminal.shows("(dejafind ")


def test_emacs(tmp_path, shims_in_home, request):
    search = """
        (dolist (match (xref-matches-in-files "ne+dle" (directory-files-recursively default-directory "")))
          (princ (xref-location-line (xref-item-location match)))
          (princ (xref-item-summary match)))
        (princ (shell-command-to-string "rg -V"))
    """
    (tmp_path / "recipe.el").write_text("".join(claimed_by(request)) + search)
    result = run([program("emacs"), "--batch", "-Q", "-l", tmp_path / "recipe.el"], text=True)
    assert re.fullmatch(r"3  the Needleripgrep \S+ \(dejafind \S+\)\n", result.stdout), result.stderr


def test_an_agent_gets_every_shim(request):
    agent = "your-agent() { for name in rg fd wc grep find; do $name --version; done; }\n"
    output = bash(agent + claimed_by(request)[0])
    assert output.count(f"dejafind {dejafind.__version__}") == 5, output


def test_what_an_agent_is_told(request, tmp_path):
    make(tmp_path / "project", {"wanted": "A\nB\n", "with the third": "A\nB\nC\n", "only one": "A\n"})
    *commands, search = re.findall(r"`(deja .*?)`", claimed_by(request)[0])
    assert bash(search) == "wanted\n"
    assert commands
    for command in commands:
        assert f"  {command} " in bash(f"{command} --help")
