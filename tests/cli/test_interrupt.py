"""Ctrl-C ends a command at once and in silence."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from installed import install
from programs import DEJA, run


@pytest.fixture
def launcher(tmp_path):
    return install(tmp_path / "prefix")


def start(*command, **options):
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    )


def interrupt(process):
    try:
        process.send_signal(signal.SIGINT)
        process.wait(10)
    finally:
        process.kill()
    return process.returncode, process.stderr.read()


def seconds_of_cpu(process):
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11]
    return int(ticks) / os.sysconf("SC_CLK_TCK")


def test_inside_a_slow_line(tmp_path):
    (tmp_path / "line").write_text("a" * 5_000_000)
    with start(*DEJA, "grep", "--count-matches", "a.{0,1000}z|a", tmp_path / "line") as process:
        while process.poll() is None and seconds_of_cpu(process) < 0.5:
            time.sleep(0.02)
        assert interrupt(process) == (-signal.SIGINT, b"")


def test_at_every_moment_of_starting(launcher):
    for milliseconds in range(40):
        with start(launcher, "grep", "needle") as process:
            time.sleep(milliseconds / 1000)
            assert interrupt(process) == (-signal.SIGINT, b""), milliseconds


@pytest.mark.parametrize(
    "prepare",
    [
        lambda: None,
        lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]),
    ],
    ids=["default", "ignored", "blocked"],
)
def test_a_program_that_is_run_gets_what_the_caller_gave(launcher, prepare):
    def state_of_sigint(*before):
        command = [*before, "grep", "-hE", "^Sig(Blk|Ign)", "/proc/self/status", launcher]
        masks = run(command, preexec_fn=prepare).stdout.split()[1:4:2]
        return [int(mask, 16) >> (signal.SIGINT - 1) & 1 for mask in masks]

    assert len(expected := state_of_sigint()) == 2
    assert state_of_sigint(launcher, "find", "--no-cache", "^deja$", launcher.parent, "-X") == expected


def test_an_ignored_interrupt_stays_ignored(launcher):
    with start(
        launcher, "grep", "x", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)
    ) as process:
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            os.write(process.stdin.fileno(), b"x\n")
            assert process.stdout.readline() == b"x\n"
        assert (*process.communicate(), process.returncode) == (b"", b"", 0)


def test_the_watcher_leaves_an_ignored_interrupt_ignored(tmp_path):
    with (
        tempfile.TemporaryDirectory() as runtime,  # a socket's path must be short
        start(
            *(*DEJA, "watch", "run", tmp_path),
            env=os.environ | {"XDG_RUNTIME_DIR": runtime},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        ) as process,
    ):
        try:
            while process.poll() is None and not is_in_mask(process, "SigCgt", signal.SIGCHLD):
                time.sleep(0.01)
            assert process.poll() is None
            assert is_in_mask(process, "SigIgn", signal.SIGINT)
        finally:
            process.terminate()


def is_in_mask(process, name, number):
    mask = Path(f"/proc/{process.pid}/status").read_text().partition(f"{name}:")[2].split()[0]
    return int(mask, 16) >> (number - 1) & 1
