"""The watcher's loop. It waits for nobody: it follows events, and passes each client to a worker."""

import fcntl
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

from dejafind.engine import watcher_link
from dejafind.engine.watcher_link import News, Position
from dejafind.errors import DejaError
from dejafind.server.worker import EXITED, SIGNALLED, Commands, Worker
from dejafind.store.cache_directory import within
from dejafind.system import kernel, peer
from dejafind.system.mounts import Mounts
from dejafind.watch.tree import NEVER, Tree

_LONGEST_ADDRESS = 107
_MOST_INQUIRERS = 64
_TIDY_AFTER_SECONDS = 0.5
# Enough for a batch of files being examined, every worker with its client, and all the inquirers.
_FEWEST_DESCRIPTORS = 256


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
    lock = os.open(directory, os.O_RDONLY)  # which also keeps systemd-tmpfiles from clearing it out
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise AlreadyRunning("a watcher is running already; see deja watch status") from None
    return lock


def _listen(address: bytes, kind: socket.SocketKind) -> socket.socket:
    with suppress(FileNotFoundError):
        os.unlink(address)
    listener = socket.socket(socket.AF_UNIX, kind)
    listener.bind(address)
    listener.listen(128)
    listener.setblocking(False)
    return listener


# How a command may end its worker on purpose: wc dies of SIGPIPE, and a truncated pool exits with 2.
_CHOSEN_ENDS = {-signal.SIGPIPE: SIGNALLED + bytes([signal.SIGPIPE]), 2: EXITED + b"\2"}


class Server:
    def __init__(self, commands: Commands, *, ends_with_last_tree: bool) -> None:
        raise_descriptor_limit()
        self._directory = watcher_link.runtime_directory()
        self._lock = _claim(self._directory)
        self._commands = commands
        self._ends_with_last_tree = ends_with_last_tree
        self._standing = peer.ProcessIdentity(os.getpid())
        self._mounts = Mounts()
        self._budget = kernel.watch_limit() // 2
        # Past this many, a client is no slower for starting its own Python.
        self._most_workers = max(4, min(2 * len(self._standing.processors), 16))
        self._trees: dict[bytes, Tree] = {}
        self._workers: list[Worker] = []  # the first has been used most, and knows most
        self._inquirers: list[socket.socket] = []
        self._tidy_at = NEVER
        self._needs_rehearsal = False
        self._served = 0
        self._is_ending = False
        self._searches = _listen(self._directory + watcher_link.SEARCH, socket.SOCK_STREAM)
        self._control = _listen(self._directory + watcher_link.CONTROL, socket.SOCK_SEQPACKET)

    def serve(self) -> None:
        self._signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGIO, signal.SIG_IGN)  # for a lease that a writer came upon
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            if (number, signal.getsignal(number)) != (signal.SIGINT, signal.SIG_IGN):  # as the caller asked
                signal.signal(number, lambda *_: None)
        os.chdir("/")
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
            if worker.client:  # its word that it is done can wait, which spares waking twice
                waits.append((worker.client.fileno(), select.POLLRDHUP, partial(self._release, worker)))
            elif worker.is_working:
                waits.append((worker.channel.fileno(), select.POLLIN, partial(self._hear_from, worker)))
        waits.append((self._signals, select.POLLIN, self._take_signals))
        waits.append((self._searches.fileno(), select.POLLIN, self._take_search))
        waits += [(one.fileno(), select.POLLIN, partial(self._answer, one)) for one in self._inquirers]
        waits.append((self._control.fileno(), select.POLLIN, self._take_inquirer))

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
        if not any(within(root, watched) for watched in self._trees):
            for inner in [watched for watched in self._trees if within(watched, root)]:
                self._drop(inner)
            self._trees[root] = Tree(root, pools, self._mounts, self._budget, self._watches)
            if not is_indexed:
                self._trees[root].index_soon(time.monotonic())
        self._rehearse_soon()

    def _drop(self, root: bytes) -> None:
        tree = self._trees.pop(root)
        tree.close()
        if tree.indexer:
            os.kill(tree.indexer, signal.SIGTERM)

    def _watches(self) -> int:
        return sum([tree.tracker.watches for tree in self._trees.values() if tree.tracker])

    def _news(self, positions: dict[bytes, Position]) -> dict[bytes, News]:
        """Everything that finished before this call is in it."""
        return {root: tree.news(positions.get(root)) for root, tree in self._trees.items()}

    def _take_search(self) -> None:
        """Hanging up on a client sends it the ordinary way."""
        try:
            client, _ = self._searches.accept()
        except OSError:
            return
        standing = peer.admit(client, self._standing)
        if isinstance(standing, peer.ProcessIdentity) and self._dispatch(
            client, (standing.umask, standing.processors)
        ):
            self._served += 1
        else:
            client.close()

    def _dispatch(self, client: socket.socket | None, manners: object) -> bool:
        self._tidy_at = time.monotonic() + _TIDY_AFTER_SECONDS
        worker = next((worker for worker in self._workers if worker.is_idle), None)
        if worker is None:
            if len(self._workers) >= self._most_workers:
                return False
            try:
                self._workers.append(worker := Worker(self._commands))
            except OSError:
                return False
            worker.channel.setblocking(False)
        news = self._news(worker.positions)
        worker.positions = watcher_link.positions_after(news)
        try:
            watcher_link.send(worker.channel, (news, manners), [client.fileno()] if client else [])
        except OSError:
            self._end(worker)
            return False
        worker.client, worker.is_working = client, True
        worker.has_had_client |= client is not None
        return True

    def _hear_from(self, worker: Worker) -> None:
        with suppress(OSError):
            worker.is_working = not worker.channel.recv(16)
        if worker.is_working:
            self._end(worker)

    def _release(self, worker: Worker) -> None:
        """The client has left. If its answer is not finished, nobody wants it."""
        assert worker.client
        worker.client.close()
        worker.client = None
        self._hear_from(worker)

    def _end(self, worker: Worker) -> None:
        os.kill(worker.process, signal.SIGKILL)
        self._forget(worker)

    def _forget(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.channel.close()
        if worker.client:
            worker.client.close()
        # One that died with no client may have lacked threads or memory, and so would the next, for ever.
        if worker.has_had_client and not self._workers:
            self._rehearse_soon()

    def _take_signals(self) -> None:
        self._is_ending |= bool(set(os.read(self._signals, 4096)) - {signal.SIGCHLD})
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._reap(*ended)

    def _reap(self, process: int, status: int) -> None:
        for worker in [worker for worker in self._workers if worker.process == process]:
            if worker.client and (verdict := _CHOSEN_ENDS.get(os.waitstatus_to_exitcode(status))):
                with suppress(OSError):
                    worker.client.send(verdict, socket.MSG_DONTWAIT)
            self._forget(worker)
        for tree in self._trees.values():
            if tree.indexer == process:
                tree.indexer_ended()
                self._rehearse_soon()

    def _rehearse_soon(self) -> None:
        self._needs_rehearsal = True
        self._tidy_at = min(self._tidy_at, time.monotonic() + _TIDY_AFTER_SECONDS / 10)

    def _tidy(self) -> None:
        """Once searches pause, keep one worker, and have it ready."""
        self._tidy_at = NEVER
        for worker in [worker for worker in self._workers if worker.is_idle][1:]:
            self._end(worker)
        if self._needs_rehearsal and self._trees:
            if all(tree.is_settled for tree in self._trees.values()):
                pools = {root: tree.pools for root, tree in self._trees.items()}
                # Try again later if the workers are busy, but not if none could be started.
                self._needs_rehearsal = not self._dispatch(None, pools) and bool(self._workers)
            else:
                self._rehearse_soon()
        kernel.give_back_memory()

    def _take_inquirer(self) -> None:
        with suppress(OSError):
            self._inquirers.append(self._control.accept()[0])
            self._inquirers[-1].setblocking(False)
        if len(self._inquirers) > _MOST_INQUIRERS:
            self._inquirers.pop(0).close()

    def _answer(self, control_client: socket.socket) -> None:
        self._inquirers.remove(control_client)
        with control_client, suppress(OSError, ValueError, TypeError):
            if peer.identify(control_client)[1] == os.geteuid():
                (question, *details), _ = watcher_link.receive(control_client)
                watcher_link.send(control_client, self._reply(control_client, question, details), [])

    def _reply(self, control_client: socket.socket, question: str, details: list[Any]) -> object:
        """Any release may ask for the status or a stop, so that a new one can replace this."""
        standing = peer.admit(control_client, self._standing)
        differs = standing if isinstance(standing, str) else ""
        if question == watcher_link.NEWS:
            return {} if differs else self._news(*details)
        if question == "start" and not differs:
            self.add(*details)
        elif question == "stop":
            for root in self._trees.keys() & (details or self._trees):
                self._drop(root)
            self._is_ending = not details or (self._ends_with_last_tree and not self._trees)
        is_rehearsing = any(worker.is_working and not worker.client for worker in self._workers)
        return {
            "process": os.getpid(),
            "differs": differs,
            "is_own": question == "status" and self._commands.is_own(*details),
            "ready": not (self._needs_rehearsal or is_rehearsing),
            "workers": [worker.process for worker in self._workers],
            "clients": self._served,
            "watches": (self._watches(), self._budget),
            "trees": [tree.status() for tree in self._trees.values()],
        }
