"""A command line is parsed before it is known to be served, so a declined one must leave no trace."""

import os

from watching import NOT_SERVED, Watcher

UNREADABLE_FLAGS = """
from dejafind.system.directory import Directory
def refuse(self, path, most=-1):
    raise PermissionError(13, "Permission denied", path)
Directory.read = refuse
"""


def test_a_warning_is_printed_only_if_the_command_is_served(small_tree):
    setting = {"cwd": small_tree, "env": {"RIPGREP_CONFIG_PATH": "top"}}
    with Watcher(UNREADABLE_FLAGS) as watcher:
        declined = watcher.attempt("grep", "--pre=cat", "text", **setting)
        assert (declined.returncode, declined.stderr) == (NOT_SERVED, b"")
        served = watcher.deja("grep", "text", "a", **setting)
        assert served.stderr == b"deja: RIPGREP_CONFIG_PATH: top: Permission denied\n"


def test_patterns_in_standard_input_are_left_unread(idle_watcher, small_tree):
    with open(small_tree / "top", "rb", 0) as patterns:
        assert (
            idle_watcher.attempt("grep", "-f-", ".", cwd=small_tree, stdin=patterns).returncode == NOT_SERVED
        )
        assert patterns.read() == b"old text\n"


def test_patterns_in_a_fifo_are_left_unread(idle_watcher, small_tree):
    os.mkfifo(small_tree / "fifo")
    with open(small_tree / "fifo", "r+b", 0) as fifo:
        fifo.write(b"old\n")
        assert idle_watcher.attempt("grep", "-f", "fifo", "a", cwd=small_tree).returncode == NOT_SERVED
        assert fifo.read(100) == b"old\n"
    assert idle_watcher.deja("grep", "-f", "top", "a", cwd=small_tree).stdout == b"a/one:old text\n"
