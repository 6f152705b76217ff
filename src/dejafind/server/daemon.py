"""The server's life, on its main thread: signals, the control socket, hang-ups, tidying and the idle clock.

It never blocks on anyone. Commands are answered on the threads of request_threads.py, and do not wake it.
"""

import gc
import os
import resource
import select
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dejafind import _native
from dejafind.blocks.block import BufferPool
from dejafind.context import Context
from dejafind.engine import served_files, server_link
from dejafind.engine.resources import Resources
from dejafind.errors import DejaError
from dejafind.server import report, warm_up
from dejafind.server.answering import Answerer
from dejafind.server.file_lists import FileLists
from dejafind.server.installation import Installation
from dejafind.server.request_threads import RequestThreads
from dejafind.server.sockets import Sockets
from dejafind.system import daemons, peer, processes
from dejafind.system.sockets import peer_of
from dejafind.system.surroundings import FEWEST_DESCRIPTORS
from dejafind.watch.status import ServerStatus
from dejafind.watch.trees import WatchedTrees

IDLE_SECONDS = 15 * 60.0
_BETWEEN_CHECKS_SECONDS = 60.0  # how soon a server notices a removed installation
# An installer may remove the old release before it builds the new. What was begun by hand outwaits that.
_LONGEST_INSTALL_SECONDS = 5 * 60.0
_TIDY_AFTER_SECONDS = 5.0  # not between the searches of one burst, which would fault the memory in again
_BETWEEN_LOOKS_WHILE_ENDING_SECONDS = 0.01
_NEVER = float("inf")

# A thread that comes back from a system call waits this long for one that runs Python. The default is 5 ms.
_SWITCH_SECONDS = 0.0002
_KEPT_BUFFER_BYTES = 13 << 20
# A page of fresh memory costs more than scanning it, so malloc is to reuse what a search frees.
_LARGEST_REUSED_BYTES, _KEPT_FREE_BYTES = 8 << 20, 32 << 20
_MOST_CONTROL_CLIENTS = 64


def raise_descriptor_limit() -> None:
    """Take all the descriptors that we may have, since all clients share them."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < FEWEST_DESCRIPTORS:
        raise DejaError(f"the server needs {FEWEST_DESCRIPTORS} open files, but ulimit -n allows {most}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Server:
    """Making it claims the sockets, and raises AlreadyRunning if another server has them."""

    def __init__(
        self, ctx: Context, *, ends_with_last_tree: bool, by_itself: bool = False, memory: int | None = None
    ) -> None:
        """A server that started `by_itself` also ends by itself. `memory` is the setting, in bytes.

        With `ends_with_last_tree` it ends when told to stop watching the last tree that was added by hand.
        """
        raise_descriptor_limit()
        self._ctx = ctx
        self._by_itself = by_itself
        self._ends_with_last_tree = ends_with_last_tree
        self._installation = Installation()
        self._buffers = BufferPool()
        _native.keep_free_memory(_LARGEST_REUSED_BYTES, _KEPT_FREE_BYTES)
        # Before there are sockets, since a client would have to wait for this.
        warm_up.import_search_modules()
        warm_up.run_sample_searches(Resources(buffers=self._buffers))
        gc.collect()
        gc.freeze()

        directory = server_link.runtime_directory(ctx.env)
        self._sockets = Sockets(directory)
        self._signals = daemons.become_daemon()
        sys.setswitchinterval(_SWITCH_SECONDS)
        self.trees = WatchedTrees(memory)
        self._pools: bytes | None = None  # of the latest tree that was added by hand
        self._alarm = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        resources = Resources(buffers=self._buffers, models=self.trees)
        self._answerer = Answerer(
            resources, self._installation, directory + server_link.STALLED, self._wake, self._explanation
        )
        self._threads = RequestThreads(
            self._sockets.commands, self._answerer.answer, self._answerer.conclude, self._note_use
        )
        self._file_lists = FileLists(self.trees, self._answerer, self._note_use)
        self._has_threads = False
        self._control_clients: list[socket.socket] = []
        self._last_use = self._last_check = self._last_answer = time.monotonic()
        self._answered_by_last_check = 0
        self._changed_since = _NEVER  # when a check first found the installation changed
        self._is_tidy = False
        self._is_ending = False

    def add(self, root: bytes, pools: bytes, *, is_indexed: bool = True) -> None:
        """Watch a resolved path until told to stop. `pools` is the directory of its pool."""
        self.trees.add(root, pools, self._ctx, is_indexed=is_indexed)
        self._pools = pools

    def serve(self) -> None:
        """Run until it is time to end. After an upgrade, this may become the new release's server instead."""
        if self._by_itself:
            daemons.report_removals(self._sockets.lock)
            self._end_if_unreachable()
        self._has_threads = self._threads.start()
        try:
            while not (self._is_ending or self._answerer.is_outdated):
                self._turn(self._next_duty())
            successor = None if self._is_ending else self._successor()
            if not successor:  # otherwise the sockets stay, so that no other server takes their place
                self._sockets.give_up()
                self._threads.stop_accepting()
            while self._threads.busy and not self._is_ending:
                self._turn(time.monotonic() + _BETWEEN_LOOKS_WHILE_ENDING_SECONDS)
        finally:
            self._sockets.give_up()
            self.trees.close()
        if successor and not self._is_ending:
            os.execve(successor[0], successor, self._ctx.env)

    def _successor(self) -> list[bytes] | None:
        """The command that carries on after an upgrade what was begun by hand; None if nothing was."""
        roots = [root for root in self.trees.roots(by_hand=True) if os.path.isdir(root)]
        is_in_background = self._by_itself or self._ends_with_last_tree
        if (is_in_background and not roots) or not os.access(self._installation.launcher, os.X_OK):
            return None
        flags = [b"--detached"] * is_in_background + ([b"--cache-dir=" + self._pools] if self._pools else [])
        return [self._installation.launcher, b"watch", b"run", *flags, *roots]

    def _turn(self, due: float) -> None:
        """Wait until `due` at the latest, and handle what has come."""
        waits: dict[int, Callable[[], object]] = {
            self._answerer.hang_ups.fileno(): self._answerer.hang_ups.cancel_ended,
            self._signals: self._take_signals,
            self._alarm: partial(os.eventfd_read, self._alarm),
            **{one.fileno(): partial(self._answer_control, one) for one in self._control_clients},
            self._sockets.control.fileno(): self._take_control_client,
        }
        if not self._has_threads:
            waits[self._sockets.commands.fileno()] = self._decline_command
        poll = select.poll()
        for descriptor in waits:
            poll.register(descriptor, select.POLLIN)
        ready = dict(poll.poll(None if due == _NEVER else max(0, due - time.monotonic()) * 1000))
        for descriptor, handle in waits.items():
            if descriptor in ready:
                handle()
        self._do_duties(time.monotonic())

    def _wake(self) -> None:
        os.eventfd_write(self._alarm, 1)

    def _note_use(self) -> None:
        """Called by each request's thread. Only the first since the last tidying wakes the main thread."""
        self._last_use = time.monotonic()
        if self._is_tidy:
            self._is_tidy = False
            self._wake()

    def _next_duty(self) -> float:
        tidy_at = _NEVER if self._is_tidy else self._last_use + _TIDY_AFTER_SECONDS
        check_at = self._last_check + min(_BETWEEN_CHECKS_SECONDS, IDLE_SECONDS / 4)
        return min(tidy_at, check_at)

    def _do_duties(self, now: float) -> None:
        if not self._is_tidy and now >= self._last_use + _TIDY_AFTER_SECONDS:
            self._is_tidy = True
            gc.collect()  # a cycle may be all that keeps an old pool mapped
            self._buffers.trim(_KEPT_BUFFER_BYTES)
            _native.trim_heap()
        if now >= self._last_check + min(_BETWEEN_CHECKS_SECONDS, IDLE_SECONDS / 4):
            self._last_check = now
            self._end_if_unreachable()
            is_asked_for = not self._by_itself or bool(self.trees.roots(by_hand=True))
            self._changed_since = (
                min(self._changed_since, now) if self._installation.has_changed() else _NEVER
            )
            self._answerer.is_outdated |= now >= self._changed_since + is_asked_for * _LONGEST_INSTALL_SECONDS
            # Declined commands do not count, or a server that is of no use would keep out one that is.
            if self._answerer.answered != self._answered_by_last_check:
                self._answered_by_last_check, self._last_answer = self._answerer.answered, self._last_use
            is_idle = now >= self._last_answer + IDLE_SECONDS and not self._threads.busy
            self._is_ending |= is_idle and not is_asked_for

    def _end_if_unreachable(self) -> None:
        if self._by_itself and not (self._answerer.is_outdated or self._sockets.are_reachable()):
            self._is_ending = True

    def _take_signals(self) -> None:
        self._is_ending |= bool(daemons.ENDING & set(os.read(self._signals, 4096)))
        self._end_if_unreachable()
        for process in processes.reap_detached():
            self.trees.child_ended(process)

    def _decline_command(self) -> None:
        with suppress(OSError):
            self._answerer.conclude(self._sockets.commands.accept()[0])

    def _take_control_client(self) -> None:
        with suppress(OSError):
            self._control_clients.append(self._sockets.control.accept()[0])
            self._control_clients[-1].setblocking(False)
        if len(self._control_clients) > _MOST_CONTROL_CLIENTS:
            self._control_clients.pop(0).close()

    def _answer_control(self, control_client: socket.socket) -> None:
        self._control_clients.remove(control_client)
        with control_client, suppress(OSError, ValueError, TypeError):
            if peer_of(control_client)[1] == os.geteuid():
                (question, *details), _ = server_link.receive(control_client)
                if question == served_files.QUESTION and len(details) == 1:
                    self._file_lists.answer_soon(control_client.dup(), *details)
                else:
                    server_link.send(control_client, self._reply(control_client, question, details), [])

    def _reply(self, control_client: socket.socket, question: str, details: list[Any]) -> object:
        """Answer a question from this release or any other. One that we do not know gets an empty dict."""
        if question not in ("start", "stop", "status"):
            return {}
        differs = peer.obstacle(control_client, self._answerer.identity)
        if question == "start" and not differs:
            self.add(*details)
        elif question == "stop":
            for root in self.trees.roots():
                if root in details or not details:
                    self.trees.remove(root)
            is_unwanted = self._ends_with_last_tree and not self._by_itself
            self._is_ending = not details or (is_unwanted and not self.trees.roots(by_hand=True))
        is_own = question == "status" and self._installation.is_same_installation(*details)
        return self._status(differs, is_own)

    def _explanation(self) -> list[str]:
        return report.explanation(self._status("", is_own=True))

    def _status(self, differs: str, is_own: bool) -> ServerStatus:
        return {
            "process": os.getpid(),
            "differs": differs,
            "is_own": is_own,
            "ready": True,
            "workers": [],
            "clients": self._answerer.received,
            "watches": self.trees.watches(),
            "trees": self.trees.status(),
            "answered": self._answerer.answered,
            "searching": self._threads.busy,
            "by_itself": self._by_itself,
            "memory": self.trees.memory(),
        }
