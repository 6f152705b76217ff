"""The watcher's loop, which never blocks on anyone: it follows events, and passes each client to a worker."""

import os
import resource
import select
import signal
import socket
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dejafind import _native
from dejafind.contents.background import spawn_indexer
from dejafind.context import Context
from dejafind.dialects.walk_rules import RG_RULES
from dejafind.engine import watcher_link
from dejafind.errors import DejaError
from dejafind.query.changes import Changes, Position, pack_changes
from dejafind.server.installation import Installation
from dejafind.server.warm_up import import_search_modules
from dejafind.server.worker import EXITED, ClientSettings, WarmUp, Worker
from dejafind.system import daemons, inotify, leases, peer
from dejafind.system.directory import within
from dejafind.system.mounts import Mounts
from dejafind.system.sockets import peer_of
from dejafind.watch.status import WatcherStatus
from dejafind.watch.tree import NEVER, WatchedTree

_LONGEST_ADDRESS = 107
_MOST_CONTROL_CLIENTS = 64
_TIDY_AFTER_SECONDS = 0.5
# Enough for a batch of files being examined, every worker with its client, and all the control clients.
_FEWEST_DESCRIPTORS = 256
_POOL_TRUNCATED = 2  # the status of a worker that read beyond the end of a pool, and has told its client


class AlreadyRunning(DejaError):
    """This user has a watcher."""


def raise_descriptor_limit() -> None:
    """Take all the descriptors that we may have, so that a worker has no fewer than its clients."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < _FEWEST_DESCRIPTORS:
        raise DejaError(f"the watcher needs {_FEWEST_DESCRIPTORS} open files, but ulimit -n allows {most}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _claim(directory: bytes) -> int:
    """Make the private directory of the sockets, and give the lock that admits one watcher."""
    name = os.fsdecode(directory)
    if len(directory + watcher_link.CONTROL) > _LONGEST_ADDRESS:
        raise DejaError(f"{name}: too long a path for a socket; set XDG_RUNTIME_DIR to a shorter one")
    with suppress(FileExistsError):
        os.mkdir(directory, 0o700)
    status = os.lstat(directory)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise DejaError(f"{name}: not a directory that only this user may enter")
    try:
        return daemons.lock_directory(directory)
    except BlockingIOError:
        raise AlreadyRunning("a watcher is running already; see deja watch status") from None


def _listen(address: bytes, kind: socket.SocketKind) -> socket.socket:
    with suppress(FileNotFoundError):
        os.unlink(address)
    listener = socket.socket(socket.AF_UNIX, kind)
    listener.bind(address)
    listener.listen(128)
    listener.setblocking(False)
    return listener


class Server:
    """The watcher. Making it claims the sockets, and raises AlreadyRunning if another has them."""

    def __init__(self, ctx: Context, *, ends_with_last_tree: bool) -> None:
        import_search_modules()
        raise_descriptor_limit()
        self._directory = watcher_link.runtime_directory(ctx.env)
        self._lock = _claim(self._directory)
        self._ctx = ctx
        self._installation = Installation()
        self._ends_with_last_tree = ends_with_last_tree
        self._identity = peer.ProcessIdentity(os.getpid())
        self._mounts = Mounts()
        self._budget = inotify.watch_limit() // 2
        # Past this many, a client is no slower for starting its own Python.
        self._most_workers = max(4, min(2 * len(self._identity.processors), 16))
        self._trees: dict[bytes, WatchedTree] = {}
        self._workers: list[Worker] = []  # the first is used most, so its cache is the warmest
        self._control_clients: list[socket.socket] = []
        self._tidy_at = NEVER
        self._needs_warm_up = False
        self._served = 0
        self._is_ending = False
        self._searches = _listen(self._directory + watcher_link.SEARCH, socket.SOCK_STREAM)
        self._control = _listen(self._directory + watcher_link.CONTROL, socket.SOCK_SEQPACKET)

    def serve(self) -> None:
        """Run until a signal or a control client asks for the end."""
        self._signals = daemons.become_daemon()
        leases.ignore_lease_breaks()
        try:
            while not self._is_ending:
                self._turn()
        finally:
            for name in (watcher_link.SEARCH, watcher_link.CONTROL):
                with suppress(FileNotFoundError):
                    os.unlink(self._directory + name)
            for worker in list(self._workers):
                self._end(worker)
            for root in list(self._trees):
                self._drop(root)
            os.close(self._lock)

    def _turn(self) -> None:
        # In the order to be handled: a worker that has just become free should get the next client.
        waits: list[tuple[int, int, Callable[[], None]]] = []
        for worker in self._workers:
            # The worker's "done" is read when its client closes, which spares waking twice.
            if worker.client:
                waits.append((worker.client.fileno(), select.POLLRDHUP, partial(self._release, worker)))
            elif worker.is_working:
                waits.append((worker.channel.fileno(), select.POLLIN, partial(self._expect_done, worker)))
        waits.append((self._signals, select.POLLIN, self._take_signals))
        waits.append((self._searches.fileno(), select.POLLIN, self._take_search))
        waits += [(one.fileno(), select.POLLIN, partial(self._answer, one)) for one in self._control_clients]
        waits.append((self._control.fileno(), select.POLLIN, self._take_control_client))

        poll = select.poll()
        for descriptor, events, _ in waits:
            poll.register(descriptor, events)
        for tree in self._trees.values():
            if tree.descriptor is not None:
                poll.register(tree.descriptor, select.POLLIN)
        due = min([self._tidy_at, *[tree.next_work for tree in self._trees.values()]])
        ready = dict(poll.poll(None if due == NEVER else max(0, due - time.monotonic()) * 1000))

        for descriptor, _, handle in waits:
            if descriptor in ready:
                handle()
        for tree in self._trees.values():
            tree.work(has_events=tree.descriptor in ready)
        if time.monotonic() >= self._tidy_at:
            self._tidy()

    def add(self, root: bytes, pools: bytes, *, is_indexed: bool = True) -> None:
        """Watch a resolved path, in place of any trees under it. `pools` is the directory of its pool."""
        if not any(within(root, watched) for watched in self._trees):
            for inner in [watched for watched in self._trees if within(watched, root)]:
                self._drop(inner)
            indexer = partial(spawn_indexer, root, RG_RULES, pools, self._ctx)
            self._trees[root] = WatchedTree(root, pools, self._mounts, self._budget, self._watches, indexer)
            if not is_indexed:
                self._trees[root].index_soon(time.monotonic())
        self._warm_up_soon()

    def _drop(self, root: bytes) -> None:
        tree = self._trees.pop(root)
        tree.close()
        if tree.indexer:
            os.kill(tree.indexer, signal.SIGTERM)

    def _watches(self) -> int:
        return sum([tree.tracker.watches for tree in self._trees.values() if tree.tracker])

    def _changes(self, positions: dict[bytes, Position]) -> Changes:
        """They include every change that finished before this call."""
        return {root: tree.changes(positions.get(root)) for root, tree in self._trees.items()}

    def _take_search(self) -> None:
        """Pass a client to a worker, or close its connection, which makes it run the command itself."""
        try:
            client, _ = self._searches.accept()
        except OSError:
            return
        identity = peer.admit(client, self._identity)
        if isinstance(identity, peer.ProcessIdentity) and self._dispatch(
            ClientSettings(identity.umask, identity.processors), client
        ):
            self._served += 1
        else:
            client.close()

    def _dispatch(self, job: ClientSettings | WarmUp, client: socket.socket | None = None) -> bool:
        """Give a job to an idle worker or a new one. False if there is none to be had."""
        self._tidy_at = time.monotonic() + _TIDY_AFTER_SECONDS
        worker = next((worker for worker in self._workers if worker.is_idle), None)
        if worker is None:
            if len(self._workers) >= self._most_workers:
                return False
            try:
                self._workers.append(worker := Worker(self._installation, self._ctx))
            except OSError:
                return False
        changes = self._changes(worker.positions)
        try:
            worker.assign(job, changes, client)
        except OSError:
            self._end(worker)
            return False
        return True

    def _expect_done(self, worker: Worker) -> None:
        """End a worker unless it has said that it is done."""
        with suppress(OSError):
            worker.is_working = not worker.channel.recv(16)
        if worker.is_working:
            self._end(worker)

    def _release(self, worker: Worker) -> None:
        """The client has closed its connection. Kill its worker if that is still searching."""
        assert worker.client
        worker.client.close()
        worker.client = None
        self._expect_done(worker)

    def _end(self, worker: Worker) -> None:
        os.kill(worker.process, signal.SIGKILL)
        self._forget(worker)

    def _forget(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.channel.close()
        if worker.client:
            worker.client.close()
        # Replace the last worker only if it had a client. One that died warming up may have lacked threads
        # or memory, and each replacement would die in turn.
        if worker.has_had_client and not self._workers:
            self._warm_up_soon()

    def _take_signals(self) -> None:
        self._is_ending |= bool(set(os.read(self._signals, 4096)) - {signal.SIGCHLD})
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._reap(*ended)

    def _reap(self, process: int, status: int) -> None:
        for worker in [worker for worker in self._workers if worker.process == process]:
            if worker.client and os.waitstatus_to_exitcode(status) == _POOL_TRUNCATED:
                with suppress(OSError):
                    worker.client.send(EXITED + bytes([_POOL_TRUNCATED]), socket.MSG_DONTWAIT)
            self._forget(worker)
        for tree in self._trees.values():
            if tree.indexer == process:
                tree.indexer_ended()
                self._warm_up_soon()

    def _warm_up_soon(self) -> None:
        self._needs_warm_up = True
        self._tidy_at = min(self._tidy_at, time.monotonic() + _TIDY_AFTER_SECONDS / 10)

    def _tidy(self) -> None:
        """Once searches pause, keep one worker, and have it ready."""
        self._tidy_at = NEVER
        for worker in [worker for worker in self._workers if worker.is_idle][1:]:
            self._end(worker)
        if self._needs_warm_up and self._trees:
            if all(tree.is_settled for tree in self._trees.values()):
                pools = {root: tree.pools for root, tree in self._trees.items()}
                # Try again later if the workers are busy, but not if none could be started.
                self._needs_warm_up = not self._dispatch(WarmUp(pools)) and bool(self._workers)
            else:
                self._warm_up_soon()
        _native.trim_heap()

    def _take_control_client(self) -> None:
        with suppress(OSError):
            self._control_clients.append(self._control.accept()[0])
            self._control_clients[-1].setblocking(False)
        if len(self._control_clients) > _MOST_CONTROL_CLIENTS:
            self._control_clients.pop(0).close()

    def _answer(self, control_client: socket.socket) -> None:
        self._control_clients.remove(control_client)
        with control_client, suppress(OSError, ValueError, TypeError):
            if peer_of(control_client)[1] == os.geteuid():
                (question, *details), _ = watcher_link.receive(control_client)
                watcher_link.send(control_client, self._reply(control_client, question, details), [])

    def _reply(self, control_client: socket.socket, question: str, details: list[Any]) -> object:
        """Answer a question from this release or any other. One that we do not know gets an empty dict."""
        identity = peer.admit(control_client, self._identity)
        differs = identity if isinstance(identity, str) else ""
        if question == watcher_link.CHANGES:
            return pack_changes({} if differs else self._changes(*details))
        if question not in ("start", "stop", "status"):
            return {}
        if question == "start" and not differs:
            self.add(*details)
        elif question == "stop":
            for root in self._trees.keys() & (details or self._trees):
                self._drop(root)
            self._is_ending = not details or (self._ends_with_last_tree and not self._trees)
        is_own = question == "status" and self._installation.is_same_installation(*details)
        return self._status(differs, is_own)

    def _status(self, differs: str, is_own: bool) -> WatcherStatus:
        is_warming_up = any(worker.is_working and not worker.client for worker in self._workers)
        return {
            "process": os.getpid(),
            "differs": differs,
            "is_own": is_own,
            "ready": not (self._needs_warm_up or is_warming_up),
            "workers": [worker.process for worker in self._workers],
            "clients": self._served,
            "watches": (self._watches(), self._budget),
            "trees": [tree.status() for tree in self._trees.values()],
        }
