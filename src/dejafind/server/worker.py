"""A process that answers one client after another, and keeps a warm cache between them.

It is forked from the watcher with every module loaded. Each client has a worker to itself, so one that stops
reading holds up nobody else, and killing the worker ends the work. launcher/watcher.c has the protocol.
"""

import _thread
import gc
import os
import socket
import struct
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, NoReturn

from dejafind import _native
from dejafind.blocks.block import BufferPool
from dejafind.context import Context, new_context
from dejafind.dialects import dispatch
from dejafind.engine import watcher_link
from dejafind.engine.resources import Resources
from dejafind.engine.warm_cache import WarmCache
from dejafind.query.changes import Changes, Position, pack_changes, positions_after, unpack_changes
from dejafind.server.admission import Declined, admit
from dejafind.server.installation import Installation
from dejafind.server.warm_up import warm_up
from dejafind.system import daemons, mirroring, peer
from dejafind.system.directory import AT_CWD, Directory
from dejafind.system.sockets import peer_of

# The first byte of a verdict. The second is the exit status or the signal.
DECLINED, EXITED, SIGNALLED = b"D", b"E", b"S"
_PROTOCOL = b"dej1"
_KEPT_BUFFER_BYTES = 13 << 20
_THREADS_END_WITHIN_SECONDS = 0.05


class ClientSettings(NamedTuple):
    """Tells a worker to answer the client whose connection comes with the message."""

    umask: int
    processors: set[int]


class WarmUp(NamedTuple):
    """Tells a worker to get ready for searches."""

    pools: dict[bytes, bytes]  # the directory of the pools, by the root of each tree


class Worker:
    """The watcher's handle on a worker. Making it forks the process."""

    def __init__(self, installation: Installation, ctx: Context) -> None:
        self.channel, far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.client: socket.socket | None = None  # until the client closes the connection
        self.is_working = False  # until the worker says that it is done
        self.has_had_client = False
        self.positions: dict[bytes, Position] = {}  # up to which it has been sent each tree's changes
        parent = os.getpid()
        with far_end:
            self.process = os.fork()
            if not self.process:
                _run_worker(far_end.fileno(), parent, installation, ctx)
        self.channel.setblocking(False)

    @property
    def is_idle(self) -> bool:
        """Whether it can take a job."""
        return not (self.client or self.is_working)

    def assign(self, job: ClientSettings | WarmUp, changes: Changes, client: socket.socket | None) -> None:
        """Send it a job, and the changes since `positions`. After an OSError it must be ended."""
        message = pack_changes(changes), tuple(job)
        watcher_link.send(self.channel, message, [client.fileno()] if client else [])
        self.positions = positions_after(changes)
        self.client, self.is_working = client, True
        self.has_had_client |= client is not None


def _run_worker(channel: int, parent: int, installation: Installation, ctx: Context) -> NoReturn:
    try:
        gc.freeze()  # a collection would copy every page that is shared with the watcher
        channel = daemons.become_worker(parent, channel)
        _WorkerLoop(socket.socket(fileno=channel), installation, ctx).serve()
    except ConnectionError:  # the watcher has ended
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


class _WorkerLoop:
    def __init__(self, channel: socket.socket, installation: Installation, ctx: Context) -> None:
        self._channel = channel
        self._installation = installation
        self._warm = WarmCache()
        self._buffers = BufferPool()
        self._resources = Resources(buffers=self._buffers, warm=self._warm)
        # The latest client's environment, as sent and as parsed. The next client most likely has the same.
        self._entries: list[bytes] | None = None
        self._env = ctx.env
        self._null = os.open(os.devnull, os.O_RDWR)
        mirroring.release_standard(self._null)

    def serve(self) -> None:
        while True:
            (changes, job), attached = watcher_link.receive(self._channel)
            client = socket.socket(fileno=attached[0]) if attached else None
            inherited = _greet(client) if client else None
            # Apply the changes even if the client has gone: the watcher will not send them again.
            self._warm.apply_changes(unpack_changes(changes))
            verdict = DECLINED + b"\0"
            if not client:
                self._warm_up(WarmUp(*job))
            elif inherited is not None:
                with suppress(Declined):
                    status = self._answer(client, inherited, ClientSettings(*job))
                    verdict = (SIGNALLED if status < 0 else EXITED) + bytes([abs(status)])
            # Tell the watcher first. Otherwise it would think that the client gave up, and kill us.
            self._channel.send(b"done")
            if client:
                with client, suppress(OSError):
                    client.send(verdict)
            self._tidy()

    def _answer(self, client: socket.socket, inherited: list[int], settings: ClientSettings) -> int:
        """Run the client's command, and give the dialect's status. Raises Declined."""
        to_close: list[int] = []
        cwd, simd = None, _native.current_simd()
        try:
            try:
                (script, name, count, *words), (*standard, directory) = _receive_request(client, to_close)
                cwd = mirroring.mirror_standard(standard, directory, inherited)
                _close_all(to_close)  # the client may use their numbers
                mirroring.mirror_others(peer_of(client)[0], inherited, to_close)
                peer.adopt_settings(*settings)
                arguments, env = words[: int(count)], self._environment_of(words[int(count) :])
            except (OSError, ValueError) as error:
                raise Declined from error
            if not self._installation.is_same_installation(script):
                raise Declined
            ctx = new_context(cwd, env, *mirroring.STANDARD)
            return self._run(*dispatch.called_as(os.fsdecode(name), list(map(os.fsdecode, arguments)), ctx))
        finally:
            _native.use_simd(simd)
            _close_all(to_close)
            mirroring.release_standard(self._null)
            # A reference cycle may keep `cwd` open past the verdict, and it must then keep no mount busy.
            if cwd and cwd.descriptor != AT_CWD:
                os.dup2(self._null, cwd.descriptor, inheritable=False)

    def _run(self, arguments: list[str], ctx: Context) -> int:
        dialect, request = admit(arguments, ctx, self._warm.covers)

        def run() -> int:
            dispatch.choose_simd(ctx)
            return dialect.run(request, ctx, self._resources)

        status = dispatch.guarded(run, arguments[0], ctx)
        if request.base_directory is not None:  # free any cycle that keeps that directory open
            gc.collect()
        return status

    def _environment_of(self, entries: list[bytes]) -> Mapping[bytes, bytes]:
        if entries != self._entries:
            # As in the C library, the first of two with one name counts.
            parts = [entry.partition(b"=") for entry in reversed(entries)]
            self._entries, self._env = entries, {key: value for key, equals, value in parts if key and equals}
        return self._env

    def _warm_up(self, job: WarmUp) -> None:
        for root, pools in job.pools.items():
            ctx = new_context(Directory(), self._env, self._null, self._null, self._null)
            warm_up(root, pools, ctx, self._resources)
        _native.trim_heap()

    def _tidy(self) -> None:
        """Wait for the search's threads, free memory, and reap any indexer that a search started.

        A search that ended early may have left a thread stuck in a read. Only exiting is rid of that.
        """
        deadline = time.monotonic() + _THREADS_END_WITHIN_SECONDS
        while _thread._count():
            if time.monotonic() > deadline:
                os._exit(0)
            time.sleep(0.0001)
        gc.collect()  # a cycle may be all that keeps an old pool mapped
        self._buffers.trim(_KEPT_BUFFER_BYTES)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _close_all(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())


def _greet(client: socket.socket) -> list[int] | None:
    """Ask for the request, and give the descriptors that the client inherited; None if it has gone.

    They are listed first, because the launcher opens one of its own once it is greeted.
    """
    try:
        inherited = mirroring.inherited_by(peer_of(client)[0])
        client.send(_PROTOCOL + struct.pack("i", os.getpid()))
    except OSError:
        return None
    return inherited


def _receive_request(client: socket.socket, to_close: list[int]) -> tuple[list[bytes], list[int]]:
    """The words of the request, and its four descriptors, which are also added to `to_close`."""
    head, attached, _, _ = client.recvmsg(4, socket.CMSG_LEN(16))
    descriptors = memoryview(attached[0][2]).cast("i").tolist() if attached else []
    to_close += descriptors
    size = int.from_bytes(head, "little")
    body = client.recv(size, socket.MSG_WAITALL) if len(head) == 4 and size < 1 << 28 else b""
    if not body or len(body) != size or len(descriptors) != 4:
        raise ValueError("the request is not whole")
    return body.split(b"\0")[:-1], descriptors
