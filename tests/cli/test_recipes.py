"""The settings in docs/recipes.md, copied from the page, work in the real programs."""

import os
import re
import time

import pytest
from extras import lacking
from installed import CHECKOUT, program
from programs import run


def recipes(language):
    page = (CHECKOUT / "docs/recipes.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def project(tmp_path, shims, private_home, monkeypatch):
    (tmp_path / "project/src").mkdir(parents=True)
    (tmp_path / "project/src/first file.c").write_text("hay\nhay\n  the Needle\n")
    (tmp_path / "project/other.txt").write_text("straw\n")
    (private_home / ".local/share/dejafind").mkdir(parents=True)
    (private_home / ".local/share/dejafind/bin").symlink_to(shims)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("PATH", f"{shims.parent}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("SHELL", "/bin/sh")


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


def test_fzf_lists_files(terminal, tmp_path):
    program("fzf")
    (tmp_path / "recipe").write_text(recipes("sh")[0])
    terminal.type('. ../recipe; echo "chose $(fzf)."\r')
    terminal.shows("2/2")
    terminal.type("frst")
    terminal.shows("1/2")
    terminal.type("\r")
    terminal.shows("chose src/first file.c.")


def test_fzf_searches_as_you_type_and_opens_vim(terminal, tmp_path):
    program("vim")
    if run([program("fzf"), "--bind", "enter:become(true)", "--filter", ""], input=b"x").returncode:
        lacking("fzf 0.38")
    (tmp_path / "recipe").write_text(recipes("sh")[1])
    terminal.type(". ../recipe; live\r")
    terminal.shows("0/0")
    terminal.type("needle")
    terminal.shows("> src/first file.c:3:7:  the Needle")
    terminal.type("\r")
    terminal.shows("hay\nhay\n")
    terminal.type(":echo 'at' expand('%') line('.')\r")
    terminal.shows("at src/first file.c 3")


@pytest.mark.parametrize(("editor", "language"), [("vim", "vim"), ("nvim", "lua")])
def test_grep_fills_the_quickfix_list(terminal, tmp_path, editor, language):
    (tmp_path / f"recipe.{language}").write_text("".join(recipes(language)))
    terminal.type(f"{program(editor)} -N -u ../recipe.{language} other.txt\r")
    terminal.shows("straw")
    terminal.type(":silent grep needle\r:redraw! | echo 'at' expand('%') line('.') col('.')\r")
    terminal.shows("at src/first file.c 3 7")
    if editor == "nvim":
        terminal.type(":echo system('rg -V')\r")
        terminal.shows("(dejafind ")


def test_emacs(tmp_path):
    search = """
        (dolist (match (xref-matches-in-files "ne+dle" (directory-files-recursively default-directory "")))
          (princ (xref-location-line (xref-item-location match)))
          (princ (xref-item-summary match)))
        (princ (shell-command-to-string "rg -V"))
    """
    (tmp_path / "recipe.el").write_text("".join(recipes("elisp")) + search)
    result = run([program("emacs"), "--batch", "-Q", "-l", tmp_path / "recipe.el"], text=True)
    assert re.fullmatch(r"3  the Needleripgrep \S+ \(dejafind \S+\)\n", result.stdout), result.stderr
