"""-z, and the hint that suggests it, with and without a server."""

import gzip
import os
import pty
import subprocess

import pytest
from log_files import PACKERS
from programs import deja
from trees import make


@pytest.fixture
def logs(tmp_path):
    packed = {f"old/app.{suffix}": pack(b"needle\n" * 50) for suffix, pack in PACKERS.items()}
    return make(
        tmp_path / "logs", packed | {"app.log": "hay\n", "old/cut.gz": gzip.compress(b"needle\n")[:-1]}
    )


@pytest.mark.parametrize(
    "line", ["grep -zc needle", "grep -zn needle old/cut.gz", "wc -zr", "wc -z old/app.gz"]
)
def test_the_server_unpacks_archives(watcher, logs, line):
    ours, plain = (run(*line.split(), cwd=logs) for run in (watcher.deja, deja))
    assert (ours.returncode, ours.stdout, ours.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    assert plain.stdout


@pytest.mark.parametrize("is_served", [False, True])
def test_an_empty_result_on_a_terminal_suggests_z(watcher, logs, is_served):
    def hint(*arguments, on_terminal=True):
        ours, theirs = pty.openpty()
        messages = theirs if on_terminal else subprocess.PIPE
        done = (watcher.deja if is_served else deja)(
            "grep", *arguments, cwd=logs, stdout=theirs, stderr=messages
        )
        os.write(theirs, b".")
        shown = b""
        while not shown.endswith(b"."):
            shown += os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        return (shown + (done.stderr or b"")).partition(
            b"-z also searches inside compressed files, such as "
        )[2]

    assert hint("absent") == hint("absent") == b"old/app.bz2\r\n."
    assert hint("absent", "app.log", "old/app.xz") == b"old/app.xz\r\n."
    assert not hint("absent", on_terminal=False)
    for arguments in (["hay"], ["-z", "absent"], ["-q", "absent"], ["-g*.log", "absent"]):
        assert not hint(*arguments)
