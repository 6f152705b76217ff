"""Starts background processes, and keeps them out of other programs' way."""

import os
import sys

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

# A tenth of a busy core. At idle priority an indexer would starve behind a long build, holding its locks.
NICENESS = 10

_detached: set[int] = set()  # the children that nobody else waits for


def own_command() -> list[str]:
    """The words that run this installation again: as the launcher did, if it was the one to start Python."""
    if sys.flags.no_site and sys.orig_argv[1:2] == ["-ISXutf8"]:
        return [sys.executable, *sys.orig_argv[1:3]]
    return [sys.executable, "-P", "-m", "dejafind"]


def spawn_detached(command: "Sequence[bytes]", env: "Mapping[bytes, bytes]") -> int:
    """Start a program in a session of its own, and give its id.

    It starts in `/` with none of our descriptors, so that it keeps no lock taken and no mount busy.
    """
    variables = tuple([name + b"=" + value for name, value in env.items()])
    closed = b"".join([number.to_bytes(4, sys.byteorder) for number in _open_descriptors()])
    _detached.add(child := _native.spawn_detached(tuple(command), variables, closed))
    return child


def reap_detached() -> list[int]:
    """Those of the detached children that have ended. Any other child's status is left to its own waiter."""
    ended = []
    for child in list(_detached):
        try:
            ended += [child] * bool(os.waitpid(child, os.WNOHANG)[0])
        except ChildProcessError:
            ended.append(child)
    _detached.difference_update(ended)
    return ended


def lower_priority(pid: int, *, own_session: bool) -> None:
    """Give a process at least NICENESS, if that is allowed.

    The kernel shares the CPU equally among sessions, so one that has its own needs that lowered too.
    """
    try:
        os.setpriority(os.PRIO_PROCESS, pid, max(NICENESS, os.nice(0)))
        if own_session:
            with open(f"/proc/{pid}/autogroup", "wb", 0) as group:
                group.write(b"%d" % NICENESS)
    except OSError:
        pass


def become_expendable() -> None:
    """Be the first that the kernel kills when memory runs out, and block no signal that the caller did."""
    import signal

    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    try:
        with open("/proc/self/oom_score_adj", "wb", 0) as score:
            score.write(b"1000")
    except OSError:
        pass


def _open_descriptors() -> tuple[int, ...]:
    """Those above the standard three. Without /proc, all that a shell is likely to have passed on."""
    try:
        return tuple(number for number in map(int, os.listdir("/proc/self/fd")) if number > 2)
    except FileNotFoundError:
        return tuple(range(3, min(os.sysconf("SC_OPEN_MAX"), 1024)))
