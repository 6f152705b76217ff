"""Searches in this process through the server's models, each held to a live one."""

import contextlib
import os
import signal

import pytest
from commands import captured_context
from grep_cases import without_times
from watching import until

from dejafind.dialects.dispatch import dialect_of, guarded
from dejafind.engine import filtering
from dejafind.engine.resources import Resources
from dejafind.model import text_jobs, text_store
from dejafind.watch import tree, trees

REGION = 4096


class Modelled:
    def __init__(self, watched):
        self.trees = watched
        self.answered = 0

    def run(self, cwd, command, *arguments):
        ctx, dialect = captured_context(cwd), dialect_of(command)
        resources = Resources(models=self.trees)
        status = guarded(lambda: dialect.run(dialect.parse(arguments, ctx), ctx, resources), command, ctx)
        return status, without_times(bytes(ctx.out.written)), sorted(bytes(ctx.err.written).splitlines())

    def checked(self, cwd, command, *arguments):
        """The output of a search. The live one comes second, since its reads put every file in doubt."""
        result = self.run(cwd, command, *arguments)
        assert result == self.run(cwd, command, "--no-cache", *arguments), (cwd, command, arguments)
        return result[1]

    def explained(self, cwd, command, *arguments):
        return b"\n".join(self.run(cwd, command, "--explain", *arguments)[2]).decode()

    def catch_up(self):
        """Wait for the background work, and give the status of the latest tree."""
        return until(
            lambda: (found := self.trees.status()) and all(one["settled"] for one in found) and found[-1]
        )

    def warm(self, root):
        """Search until the model has all that it will get. Gives how many files stay in doubt."""
        for _ in range(3):
            told = self.explained(root, "grep", "no such text")
            self.catch_up()
        return int(told.partition(" of which ")[2].split()[0])


@contextlib.contextmanager
def modelled(*, regions=None, watches=None):
    """`regions` is how many of text there is room for, and `watches` the user's limit."""
    numbers = (signal.SIGIO, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
    handlers = {number: signal.getsignal(number) for number in numbers}
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "_QUIET_AFTER_EVENTS",
            "_QUIET_AFTER_A_SEARCH",
            "_BEFORE_RETRYING",
            "_BEFORE_RESTARTING",
        ):
            patch.setattr(tree, name, 0)
        patch.setattr(filtering, "_ASKING_COST", 0)
        patch.setattr(text_jobs, "_SHORTEST_RUN", b"\1")  # or one file in doubt hides the others' kept text
        if regions:
            size = max(REGION, os.sysconf("SC_PAGE_SIZE"))
            patch.setattr(text_store, "_LARGEST_REGION_SHIFT", size.bit_length() - 1)
            patch.setattr(text_store, "_SMALLEST_REGION_SHIFT", 0)
        patch.setattr(
            text_store.TextStore, "excess", lambda self: self.held_by() - ((regions or 100) << self.shift)
        )
        if watches:
            patch.setattr(trees.inotify, "watch_limit", lambda: watches)
        with contextlib.closing(trees.WatchedTrees(64 << 20)) as watched:
            yield Modelled(watched)
    for number, handler in handlers.items():
        signal.signal(number, handler)
