"""A process that runs one command after another, each as if it were the client.

It is forked from the watcher with every module loaded. It takes on a client's descriptors, directory and
environment, so a client that stops reading holds only this worker, and killing it ends the work. The talk
with the client is described in launcher/watcher.c.
"""

import _thread
import gc
import os
import signal
import socket
import struct
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from mmap import mmap
from typing import NamedTuple, NoReturn

from dejafind.blocks.block import Buffers
from dejafind.engine import warm_cache, watcher_link
from dejafind.engine.session import Session
from dejafind.server import descriptors
from dejafind.system import kernel, peer
from dejafind.tree.walk import Walk

DECLINED, EXITED, SIGNALLED = b"D", b"E", b"S"
_PROTOCOL = b"dej1"
_CHANNEL = 3
_KEPT_BUFFER_BYTES = 13 << 20
_THREADS_END_WITHIN = 0.05


class Commands(NamedTuple):
    """What the watcher needs of the command line, which lies above it."""

    # Given the script that a launcher would have run.
    is_own: Callable[[bytes], bool]
    # Given the name called, the arguments and a test for a watched path. It must read no input.
    accepts: Callable[[str, list[str], Callable[[bytes], bool]], bool]
    run: Callable[[str, list[str]], int]
    # Searches that make a worker ready for the next one in the current directory.
    rehearsals: list[list[str]]


class Worker:
    """The watcher's handle on one."""

    def __init__(self, commands: Commands) -> None:
        self.channel, far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.client: socket.socket | None = None
        self.is_working = False
        self.has_had_client = False
        self.positions: dict[bytes, watcher_link.Position] = {}
        parent = os.getpid()
        with far_end:
            self.process = os.fork()
            if not self.process:
                _live(far_end.fileno(), parent, commands)

    @property
    def is_idle(self) -> bool:
        return not (self.client or self.is_working)


def _live(channel: int, parent: int, commands: Commands) -> NoReturn:
    try:
        gc.freeze()  # a collection would copy every page that is shared with the watcher
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        os.setsid()  # or writing to a client's terminal could stop it, should that be the watcher's too
        kernel.die_with(parent)
        os.set_inheritable(os.dup2(channel, _CHANNEL), False)
        # Some Pythons try each number in turn, and a million would outlast the client's patience.
        os.closerange(_CHANNEL + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
        _WorkerLoop(socket.socket(fileno=_CHANNEL), commands).serve()
    except ConnectionError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


class _WorkerLoop:
    def __init__(self, channel: socket.socket, commands: Commands) -> None:
        self._channel = channel
        self._commands = commands
        self._memory = warm_cache.WarmCache()
        self._buffers: dict[int, list[mmap]]
        self._environment: list[bytes] | None = None
        self._nowhere = os.open(os.devnull, os.O_RDWR)
        Session.resident = self._memory
        Buffers.kept = self._buffers = {}
        self._point_standard_descriptors([self._nowhere] * 3)

    def serve(self) -> None:
        while True:
            (news, manners), attached = watcher_link.receive(self._channel)
            client = socket.socket(fileno=attached[0]) if attached else None
            inherited = _greet(client) if client else None
            # Apply the changes even if the client has gone: the watcher will not send them again.
            self._memory.apply_changes(news)
            verdict = self._answer(client, inherited, *manners) if client else self._warm_up(manners)
            self._point_standard_descriptors([self._nowhere] * 3)
            os.chdir("/")
            # Said first, so that the watcher does not take the client's leaving for giving up.
            self._channel.send(b"done")
            if client:
                try:
                    client.send(verdict)
                except OSError:
                    pass
                client.close()
            self._tidy()

    def _answer(
        self, client: socket.socket, inherited: list[int] | None, umask: int, processors: set[int]
    ) -> bytes:
        if inherited is None:
            return DECLINED + b"\0"
        with ExitStack() as cleanup:
            try:
                command = self._take_request(client)
                os.umask(umask)
                os.sched_setaffinity(0, processors)
                cleanup.enter_context(descriptors.mirrored(peer.identify(client)[0], inherited))
            except (OSError, ValueError):
                return DECLINED + b"\0"
            return EXITED + bytes([self._commands.run(*command)])

    def _take_request(self, client: socket.socket) -> tuple[str, list[str]]:
        """Take on the client's directory, environment and standard descriptors, and give its command.

        Raises ValueError for a request that is not whole, or that a worker must not run.
        """
        received: list[int] = []
        try:
            script, name, count, *words = _receive_request(client, received)
            *standard, directory = received
            os.fchdir(directory)
            self._take_environment(words[int(count) :])
            called, arguments = os.fsdecode(name), [os.fsdecode(word) for word in words[: int(count)]]
            os.dup2(standard[0], 0)
            if not (
                self._commands.is_own(script)
                and self._commands.accepts(called, arguments, self._memory.covers)
            ):
                raise ValueError("the command is left to the client")
            self._point_standard_descriptors(standard)
            return called, arguments
        finally:
            for descriptor in received:
                os.close(descriptor)

    def _warm_up(self, trees: dict[bytes, bytes]) -> bytes:
        """Warm this worker on each tree. Nobody asked for these searches, so they move no access time."""
        Walk.keeps_atimes = self._memory.is_rehearsing = True
        for root, pools in trees.items():
            try:
                os.chdir(root)
            except OSError:
                continue
            for words in self._commands.rehearsals:
                self._commands.run("deja", [*words, f"--cache-dir={os.fsdecode(pools)}"])
        Walk.keeps_atimes = self._memory.is_rehearsing = False
        kernel.give_back_memory()
        return b""

    def _take_environment(self, entries: list[bytes]) -> None:
        if entries == self._environment:
            return
        # As in the C library, the first of two with one name counts.
        parts = [entry.partition(b"=") for entry in reversed(entries)]
        wanted = {name: value for name, equals, value in parts if name and equals}
        for name in os.environb.keys() - wanted.keys():
            del os.environb[name]
        os.environb.update(wanted.items() - os.environb.items())
        time.tzset()
        self._environment = entries

    def _point_standard_descriptors(self, targets: list[int]) -> None:
        for standard, target in enumerate(targets):
            os.dup2(target, standard)

    def _tidy(self) -> None:
        """A search that ended early may have left a thread in a read, and one may have started an indexer."""
        deadline = time.monotonic() + _THREADS_END_WITHIN
        while _thread._count():
            if time.monotonic() > deadline:
                os._exit(0)
            time.sleep(0.0001)
        gc.collect()  # a cycle may be all that keeps an old pool mapped
        for size, free in list(self._buffers.items()):
            del free[: -(_KEPT_BUFFER_BYTES // size) or None]
            if not free or len(self._buffers) > 1:
                del self._buffers[size]
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            pass


def _greet(client: socket.socket) -> list[int] | None:
    """Ask for the request, and give the descriptors that the client inherited; None if it has gone.

    They are listed first, because the launcher opens one of its own once it is greeted.
    """
    try:
        inherited = descriptors.inherited_by(peer.identify(client)[0])
        client.send(_PROTOCOL + struct.pack("i", os.getpid()))
    except OSError:
        return None
    return inherited


def _receive_request(client: socket.socket, to_close: list[int]) -> list[bytes]:
    head, received, _, _ = socket.recv_fds(client, 4, 4)
    to_close += received
    for descriptor in received:
        os.set_inheritable(descriptor, False)
    size = int.from_bytes(head, "little")
    body = client.recv(size, socket.MSG_WAITALL) if len(head) == 4 and size < 1 << 28 else b""
    if not body or len(body) != size or len(received) != 4:
        raise ValueError("the request is not whole")
    return body.split(b"\0")[:-1]
