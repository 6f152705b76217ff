"""How clients and the server stall, fail and outlive each other."""

import contextlib
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from programs import deja
from watching import NOT_SERVED, Watcher, until

from dejafind.engine import server_link


@contextlib.contextmanager
def stalled(watcher, root, **options):
    """A client whose output nobody reads."""
    (root / "long").write_text("a line\n" * 200_000)
    with watcher.serving("grep", "line", "long", cwd=root, **options) as client:
        assert select.select([client.stdout], [], [], 60)[0]
        yield client


def fields_of(process):
    return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()


def answers(watcher, root):
    return watcher.deja("find", "top", cwd=root).stdout == b"top\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stalled_client_holds_up_nobody_and_its_work_ends_with_it(idle_watcher, small_tree, number):
    with stalled(idle_watcher, small_tree) as client:
        assert answers(idle_watcher, small_tree)
        assert idle_watcher.status()["searching"]
        client.send_signal(number)
        assert client.wait() == -number
        idle_watcher.finish()


def test_a_stopped_client_prints_the_rest_when_it_goes_on(idle_watcher, small_tree):
    with stalled(idle_watcher, small_tree, process_group=0) as client:
        client.send_signal(signal.SIGTSTP)
        until(lambda: fields_of(client.pid)[0] == "T")
        assert answers(idle_watcher, small_tree)
        client.send_signal(signal.SIGCONT)
        assert (client.stdout.read(), client.wait()) == (b"a line\n" * 200_000, 0)


@pytest.mark.parametrize("lines", [1, 16], ids=["on the request's thread", "on the pipeline's too"])
def test_ctrl_c_inside_a_slow_line(idle_watcher, tmp_path, lines):
    def ticks():
        return int(fields_of(idle_watcher.process.pid)[11])

    (tmp_path / "slow").write_text(("a" * 1_000_000 + "\n") * lines)
    words, before = ["grep", "--count-matches", "-j2", "a.{0,1000}z|a", "slow"], ticks()
    with idle_watcher.serving(*words, cwd=tmp_path) as client:
        until(lambda: ticks() > before + 10)
        client.send_signal(signal.SIGINT)
        assert (*client.communicate(timeout=20), client.returncode) == (b"", b"", -signal.SIGINT)
    before = ticks()
    idle_watcher.finish()
    tasks = Path(f"/proc/{idle_watcher.process.pid}/task")
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a spare thread has ended
        until(
            lambda: ticks() > before + 30 or all(fields_of(task.name)[0] == "S" for task in tasks.iterdir())
        )
    assert ticks() <= before + 30


def test_a_search_that_is_silent_for_long_is_waited_for(small_tree):
    slow = "import time; from dejafind.dialects import fd; run = fd.run\n"
    with Watcher(slow + "fd.run = lambda *given: time.sleep(0.3) or run(*given)") as watcher:
        assert answers(watcher, small_tree)


@pytest.mark.parametrize("is_named", [False, True])
def test_a_pipe_is_followed_line_by_line_and_not_read_after_the_client(idle_watcher, tmp_path, is_named):
    os.mkfifo(tmp_path / "fifo")
    with open(tmp_path / "fifo", "r+b", 0) as pipe:
        words, stdin = (["fifo"], subprocess.DEVNULL) if is_named else ([], pipe)
        for _ in range(10):
            with idle_watcher.serving("grep", "line", *words, cwd=tmp_path, stdin=stdin) as client:
                for line in (b"line 1\n", b"line 2\n"):
                    pipe.write(line)
                    assert client.stdout.readline() == line
            pipe.write(b"for the next reader\n")
            idle_watcher.finish()
            assert select.select([pipe], [], [], 0)[0]
            assert pipe.read(100) == b"for the next reader\n"
    assert str(tmp_path / "fifo") not in idle_watcher.open_files()


def test_a_writer_sees_the_end_of_a_search_that_stops_early(idle_watcher):
    with idle_watcher.serving("grep", "-m1", "line", stdin=subprocess.PIPE, bufsize=0) as client:
        client.stdin.write(b"a line\n")
        assert client.wait() == 0
        poll = select.poll()
        poll.register(client.stdin, select.POLLERR)
        assert poll.poll(10_000)


def test_past_the_limit_on_threads_a_client_is_declined_and_spare_ones_end(small_tree):
    with Watcher("from dejafind.server import request_threads; request_threads.MOST_THREADS = 5") as watcher:
        at_rest = watcher.threads()
        with contextlib.ExitStack() as clients:
            for _ in range(5):
                clients.enter_context(watcher.serving("wc", "-c", stdin=subprocess.PIPE))
            assert watcher.attempt("find", cwd=small_tree).returncode == NOT_SERVED
            assert watcher.threads() > at_rest
        until(lambda: watcher.threads() == at_rest)
        assert answers(watcher, small_tree)


@pytest.mark.parametrize("line", ["find", "grep old", "wc top"])
@pytest.mark.parametrize("output", ["full disk", "closed pipe", "read-only"])
def test_a_failed_write_ends_a_command_as_it_would_alone(idle_watcher, small_tree, line, output):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full, open(small_tree / "top") as text:
        stdout = {"full disk": full, "closed pipe": closed, "read-only": text}[output]
        ours, plain = (run(*line.split(), cwd=small_tree, stdout=stdout) for run in (idle_watcher.deja, deja))
    assert (ours.returncode, ours.stderr) == (plain.returncode, plain.stderr)


def test_an_output_that_does_not_block_loses_nothing(idle_watcher, small_tree):
    with stalled(idle_watcher, small_tree, preexec_fn=lambda: os.set_blocking(1, False)) as client:
        assert (client.stdout.read(), client.wait()) == (b"a line\n" * 200_000, 0)


def test_death_in_the_middle_of_an_answer_is_status_2(small_tree):
    with Watcher() as watcher, stalled(watcher, small_tree) as client:
        watcher.process.kill()
        output, message = client.communicate()
        assert (client.returncode, set(output.splitlines())) == (2, {b"a line"})
        assert message == b"deja: the server ended before the answer was whole; run the command again\n"


FAULTY = """
from dejafind.dialects import fd
run = fd.run
def faulty(request, ctx, resources):
    if request.query.where.patterns == ("late",):
        ctx.say("a start")
    return 1 / 0 if request.query.where.patterns[0] in ("early", "late") else run(request, ctx, resources)
fd.run = faulty
"""


def test_a_bug_ends_only_its_own_command(small_tree):
    with Watcher(FAULTY) as watcher:
        assert watcher.attempt("find", "early", cwd=small_tree).returncode == NOT_SERVED
        with watcher.serving("find", "late", cwd=small_tree) as client:
            output, message = client.communicate()
        assert (client.returncode, output) == (2, b"a start\n")
        assert message.endswith(b"ZeroDivisionError: division by zero\n")
        assert answers(watcher, small_tree)


def test_a_hung_or_dead_server_leaves_the_ordinary_path(small_tree):
    with Watcher(falls_back=True) as watcher, open(small_tree.parent / "output", "w+b") as output:
        mark = watcher.home / "dejafind/stalled"
        watcher.process.send_signal(signal.SIGSTOP)
        until(lambda: fields_of(watcher.process.pid)[0] == "T")
        with watcher.start("grep", "-m1", "a", stdin=subprocess.PIPE, stdout=output, bufsize=0) as client:
            client.stdin.write(b"a line\n")
            assert client.wait() == 0
            with pytest.raises(BrokenPipeError):  # no request that waits for the server holds the pipe
                client.stdin.write(b"another\n")
        left = mark.stat().st_mtime_ns
        assert watcher.attempt("find", "top", cwd=small_tree).stdout == b"top\n"
        assert (watcher.fallbacks(), mark.stat().st_mtime_ns) == (2, left)

        watcher.process.send_signal(signal.SIGCONT)
        until(lambda: not mark.exists())
        watcher.finish()
        assert os.pread(output.fileno(), 100, 0) == b"a line\n"  # and not again, now that it has woken
        watcher.process.kill()
        watcher.process.wait()
        assert watcher.attempt("find", "top", cwd=small_tree).stdout == b"top\n"


def test_a_server_that_is_stopped_after_it_read_the_request_leaves_the_ordinary_path(small_tree):
    stops = "import signal; from dejafind.server.answering import Answerer\n"
    stops += "Answerer.check_client = lambda *_: signal.raise_signal(signal.SIGSTOP)"
    with Watcher(stops, falls_back=True) as watcher:
        assert watcher.attempt("find", "top", cwd=small_tree).stdout == b"top\n"
        assert (watcher.fallbacks(), fields_of(watcher.process.pid)[0]) == (1, "T")


def test_the_mark_of_a_time_out_turns_one_client_away_at_once(idle_watcher, small_tree):
    (mark := idle_watcher.home / "dejafind/stalled").touch()
    assert idle_watcher.attempt("find", cwd=small_tree).returncode == NOT_SERVED
    until(lambda: not mark.exists())
    assert answers(idle_watcher, small_tree)


@pytest.mark.parametrize("junk", [b"", b"\0", b"\xff" * 99, b"N", b")\x01z\x05start"])
def test_a_garbled_request_harms_nobody(idle_watcher, small_tree, junk):
    for name, kind in (
        (server_link.SEARCH, socket.SOCK_STREAM),
        (server_link.CONTROL, socket.SOCK_SEQPACKET),
    ):
        with socket.socket(socket.AF_UNIX, kind) as connection, contextlib.suppress(BrokenPipeError):
            connection.connect(bytes(idle_watcher.home) + b"/dejafind" + name)
            connection.send(junk)
        assert answers(idle_watcher, small_tree)
