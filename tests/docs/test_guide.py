"""The guide's answers to "why was this search not faster?" and "how do I remove it all?" are true."""

import fcntl
import os
import re
from contextlib import suppress
from pathlib import Path

import pytest
from documents import bash, blocks, claimed_by
from installed import CHECKOUT
from runtime_directories import listener_in
from trees import make
from watching import needs_events, until

from dejafind.engine.server_link import runtime_directory

# For each line that the guide explains, commands that end with a search that prints it.
CAUSES = {
    "server: none is running": "deja find --explain socket app",
    "index: not used, because ...": "deja grep --explain -v socket app/net",
    "... on a file system whose stamps are not trusted": "deja find --explain -d1 . /proc/sys",
    "not saved: ...": "deja find --explain --cache-dir a.log/pools socket app",
    "index: being built in the background": "DEJA_AUTO_INDEX=1 deja grep --explain socket app",
    "0 ruled out by the index": "deja watch start app; deja grep --explain -l '\\w+\\s\\w+' app",
    "... read because they are new, changed or not indexed": "deja grep --explain socket app",
    "logs: ... read whole": "DEJA_AUTO_INDEX=1 deja grep --explain -z ERROR logs",
    "server: not used": "deja find --explain --follow socket app",
    "model: not used, because ...": "deja find --explain --prune socket app",
}

# Does what systemd would for the two commands in the manual, and never talks to the real one.
SYSTEMCTL = """\
#!/bin/sh -e
cd ~/.config/systemd/user
case "$*" in
"--user enable --now dejafind")
    mkdir default.target.wants
    ln -s ../dejafind.service default.target.wants
    $(sed -n 's/^ExecStart=//p' dejafind.service) </dev/null >/dev/null 2>&1 &
    echo $! >"$0.pid" ;;
"--user disable --now dejafind")
    rm default.target.wants/dejafind.service
    kill "$(cat "$0.pid")" ;;
*) exit 1 ;;
esac
"""


@pytest.fixture(autouse=True)
def in_project(example_files, deja_on_path, monkeypatch):
    needs_events(example_files)
    monkeypatch.chdir(example_files)


def test_explain_prints_each_line_that_the_guide_explains():
    lines = re.findall(r"^\| `(.*?)` \|", (CHECKOUT / "docs/guide.md").read_text(), re.M)
    assert sorted(lines) == sorted(CAUSES)
    for line, commands in CAUSES.items():
        output = bash(f"{commands} >/dev/null")
        pattern = ".+".join(map(re.escape, line.split("...")))
        assert re.search(rf"^(deja: )? *{pattern}(: .*)?$", output, re.M), f"{line}\n{output}"


def processes_with(home):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if os.fsencode(f"HOME={home}") in environment.read_bytes().split(b"\0"):
                found.append(environment.parent.name)
    return found


@pytest.mark.parametrize("has_unit", [False, True], ids=["started by itself", "started by systemd"])
def test_removal_leaves_nothing(request, has_unit, private_home, runtime, tmp_path, monkeypatch):
    settings, make_unit, remove_unit, remove_the_rest = claimed_by(request)
    make(tmp_path, {"systemctl": SYSTEMCTL})
    (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{private_home}/.local/share/dejafind/bin:{os.environ['PATH']}")
    monkeypatch.delenv("DEJA_AUTO_INDEX")
    make(private_home, {".config/dejafind/config.toml": settings})
    bash("deja shims ~/.local/share/dejafind/bin rg fd find grep")
    bash(make_unit if has_unit else "fd socket app; fd main app; fd part app")
    until(lambda: listener_in(runtime))
    bash("rg socket app")
    [lock] = until(lambda: [*private_home.glob(".cache/dejafind/*.lock")])

    with open(lock) as of_indexer:
        bash(remove_unit * has_unit + remove_the_rest)
        fcntl.flock(of_indexer, fcntl.LOCK_EX | fcntl.LOCK_NB)  # this raises if the indexer is still at work

    until(lambda: not processes_with(private_home), seconds=10)
    left = [*private_home.rglob("*"), *runtime.rglob("*")]
    assert [path for path in left if "dejafind" in path.name or not path.is_dir()] == []


def test_removal_names_the_sockets_without_a_runtime_directory(monkeypatch):
    """The commands are only printed, since that directory may hold the sockets of the user's own server."""
    monkeypatch.delenv("XDG_RUNTIME_DIR")
    [script] = [block.text for block in blocks("docs/guide.md") if block.text.startswith("deja watch stop")]
    printed = bash(f'deja() {{ :; }}; find() {{ :; }}; rm() {{ echo "$@"; }}\n{script}')
    assert printed.split()[-1] == os.fsdecode(runtime_directory({}))
