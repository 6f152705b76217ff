"""A search of a URL whose file changes meanwhile."""

from email.utils import formatdate

import pytest
from commands import in_process
from faulty_http import NO_END, serve

OLD = b"".join(b"line %d\n" % number for number in range(100_000))
MORE = b"line added\n"


def counted(tmp_path, changed, from_request, headers=None):
    """The search's status, output and messages, if the file changes before each request from one on."""
    (log := tmp_path / "log").write_bytes(OLD)
    with serve(tmp_path) as server:

        def change(start, end):
            if from_request(start, end):
                (tmp_path / "next").write_bytes(changed(log.read_bytes()))
                (tmp_path / "next").rename(log)

        server.fault, server.reply_headers = change, headers or {}
        return in_process("grep", "-c", "--block-size=65536", "^line", f"{server.url}/log")


def test_a_log_that_changed_lately_gives_the_lines_that_it_had_at_the_start(tmp_path):
    fresh = {"Last-Modified": formatdate(usegmt=True), "Date": formatdate(usegmt=True)}
    assert counted(tmp_path, lambda text: text + MORE, lambda start, _: start, fresh) == (0, b"100000\n", b"")


def test_a_log_that_starts_to_grow_gives_one_whole_version(tmp_path):
    status, output, _ = counted(tmp_path, lambda text: text + MORE, lambda start, end: start or end == NO_END)
    assert status == 0 and int(output) > 100_000


@pytest.mark.parametrize(
    "changed", [lambda text: text.replace(b"line 1\n", b"LINE 1\n") + MORE, lambda _: MORE]
)
def test_a_change_to_what_has_been_searched_is_an_error(tmp_path, changed):
    status, _, messages = counted(tmp_path, changed, lambda start, _: start)
    assert status == 2 and b"the file changed while it was being read" in messages
