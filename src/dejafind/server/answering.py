"""Answers one connection, on the calling thread, through the same dialects and engine as the command."""

import gc
import os
import select
import traceback
import weakref
from _socket import MSG_DONTWAIT, socket
from collections.abc import Callable, Mapping
from contextlib import suppress

from dejafind import _native
from dejafind.context import Cancellation
from dejafind.dialects import dispatch
from dejafind.engine.resources import Resources
from dejafind.output import explain
from dejafind.query.statistics import Statistics
from dejafind.server.admission import Admitted, ServedContext
from dejafind.server.client import (
    DECLINED,
    OTHER_INPUT,
    TEXT_INPUT,
    Client,
    Declined,
    PromptCancellation,
    has_hung_up,
)
from dejafind.server.installation import Installation
from dejafind.system.directory import Directory
from dejafind.system.peer import ProcessIdentity
from dejafind.system.restrictions import Allowance
from dejafind.system.sockets import peer_of


class HangUps:
    """Cancels the searches whose clients have gone. The main thread waits on it, and calls `cancel_ended`."""

    def __init__(self) -> None:
        self._poll = select.epoll()
        self._searches: dict[int, tuple[socket, Cancellation]] = {}

    def fileno(self) -> int:
        """A descriptor that is readable when a client has gone."""
        return self._poll.fileno()

    def add(self, connection: socket, cancellation: Cancellation) -> None:
        """Cancel a search when its connection closes. This wakes nobody."""
        self._searches[connection.fileno()] = connection, cancellation
        self._poll.register(connection, select.EPOLLRDHUP | select.EPOLLONESHOT)

    def remove(self, connection: socket) -> None:
        """Undo `add`."""
        self._poll.unregister(connection)
        del self._searches[connection.fileno()]

    def cancel_ended(self) -> None:
        """Look again at each connection, since its number may have passed to another client meanwhile."""
        for number, _ in self._poll.poll(0):
            with suppress(KeyError, ValueError):  # its search has ended
                connection, cancellation = self._searches[number]
                if has_hung_up(connection):
                    cancellation.set()


class Answerer:
    """What all requests share. Any thread may call `answer`."""

    def __init__(
        self,
        resources: Resources,
        installation: Installation,
        stalled_mark: bytes,
        wake: Callable[[], None],
        explanation: Callable[[], list[str]],
    ) -> None:
        """`wake` wakes the main thread, and is called once the installation has changed.

        `explanation` gives what --explain is to say of the server.
        """
        self.identity = ProcessIdentity()
        self.hang_ups = HangUps()
        self.received = self.answered = 0  # commands of clients that may be served, and those not declined
        self.is_outdated = False
        self._resources = resources
        self._installation = installation
        self._stalled_mark = stalled_mark
        self._wake = wake
        self._explanation = explanation
        self._allowance = Allowance()
        self._preloaded = os.environb.get(b"LD_PRELOAD")  # noqa: TID251 (it is the process's own that matters)
        self._null = os.open(os.devnull, os.O_RDONLY)

    def answer(self, connection: socket) -> None:
        """Run the client's command or decline it, and close the connection."""
        held = _Held()
        try:
            verdict = self._verdict(connection, held)
        except (Declined, OSError):
            verdict = DECLINED
        except Exception:
            traceback.print_exc()
            verdict = DECLINED
        is_kept = held.release(self._null)
        self.conclude(connection, verdict)
        if is_kept and held.may_have_cycles:
            gc.collect(1)

    def conclude(self, connection: socket, verdict: bytes = DECLINED) -> None:
        """Send the last frame and close the connection."""
        try:
            connection.sendall(verdict, MSG_DONTWAIT if verdict is DECLINED else 0)
        except OSError:  # perhaps it gave up on us
            with suppress(OSError):
                os.unlink(self._stalled_mark)
        finally:
            connection.close()

    def check_client(self, process: int, env: Mapping[bytes, bytes]) -> None:
        """Raise Declined unless a process sees and may do what we do, and has not asked for less."""
        if (
            self.identity.difference(process)
            or self._allowance.exceeds_that_of(process)
            or env.get(b"LD_PRELOAD") != self._preloaded  # as fakeroot does, it may show other files
        ):
            raise Declined
        self.received += 1

    def _verdict(self, connection: socket, held: "_Held") -> bytes:
        process = self._own_launcher(connection)
        client = Client(connection)
        if client.input == TEXT_INPUT:  # the launcher wakes and sends it while we check on it
            client.ask_for_input()
        self.check_client(process, client.env)
        cwd = Directory(os.open(b"/proc/%d/cwd" % process, os.O_PATH), client.directory)
        held.directories.append(weakref.ref(cwd))
        if client.input == TEXT_INPUT:
            held.input = client.receive_input()
        arguments, ctx = dispatch.called_as(
            client.name,
            client.arguments,
            ServedContext(
                cwd=cwd,
                env=client.env,
                stdin=self._null if held.input < 0 else held.input,
                out=client.out,
                err=client.err,
                cancellation=Cancellation(),
                stats=Statistics(),
                on_error=_pass_over,
                process=process,
            ),
        )
        admitted = Admitted(arguments, ctx, has_input=client.input != OTHER_INPUT)
        if base := getattr(admitted.request, "base", None):
            held.directories.append(weakref.ref(base))
        if (
            admitted.reads_fifo and held.input < 0
        ):  # only the launcher's reply proves that it has not given up
            client.ask_for_input()
            held.input = client.receive_input()
        if admitted.reads_input:
            ctx = ctx.replace(cancellation=PromptCancellation(connection))
        client.accept(*dispatch.on_write_failure(arguments[0], ctx))
        self.answered += 1
        self.hang_ups.add(connection, ctx.cancellation)
        try:
            status = self._run(admitted, arguments[0], arguments[1:], ctx)
            held.may_have_cycles = client.err.has_written or admitted.reads_input or ctx.cancellation.is_set
            return client.verdict(status)
        except Exception:  # a bug, which ends only this command
            if not (client.has_printed or admitted.reads_input):
                raise
            ctx.note(traceback.format_exc().rstrip())
            return client.verdict(2)
        finally:
            self.hang_ups.remove(connection)
            _native.cancel_on(None)

    def _own_launcher(self, connection: socket) -> int:
        """The client's process, if it is this user's and runs the launcher of the code that is loaded."""
        process, user = peer_of(connection)
        if user != self.identity.user or not process:
            raise Declined
        if self.is_outdated or self._installation.has_changed():
            self.is_outdated = True
            self._wake()
            raise Declined
        if not self._installation.is_launcher(process):
            raise Declined
        return process

    def _run(self, admitted: Admitted, command: str, words: list[str], ctx: ServedContext) -> int:
        _native.cancel_on(ctx.cancellation.flag)

        def action() -> int:
            status = admitted.dialect.run(admitted.request, ctx, self._resources)
            if admitted.request.explain:
                explain.tell(command, self._explanation(), ctx)
            return status

        return dispatch.guarded(action, command, ctx, words)


class _Held:
    """What a request has opened of its client's. It would keep a pipe open or a mount busy."""

    def __init__(self) -> None:
        self.input = -1
        self.may_have_cycles = True  # an exception's traceback makes one, which may hold an open file
        self.directories: list[weakref.ref[Directory]] = []

    def release(self, null: int) -> bool:
        """Let go of all of it. Returns whether anything still refers to the request.

        A directory closes itself. But a reference cycle or a thread that is ending may have kept one, so its
        number is pointed at `null`, an open /dev/null.
        """
        if self.input >= 0:
            os.close(self.input)
        kept = [directory for reference in self.directories if (directory := reference())]
        for directory in kept:
            os.dup2(null, directory.descriptor, inheritable=False)
        return bool(kept)


def _pass_over(error: Exception) -> None:
    pass
