"""Tells whether this process's sandbox and limits are fit to be inherited by a process that lives on."""

import os
import resource
from _socket import AF_UNIX, socket

from dejafind import _native
from dejafind.system import memory

FEWEST_DESCRIPTORS = 256
_LEAST_MEMORY = 256 << 20
_IDLE_IO_CLASS = 3
# These add up over a process's life, or would bind all its clients together.
_LIMITS = (resource.RLIMIT_CPU, resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_FSIZE)
# /proc does not show Landlock, but Landlock needs NoNewPrivs.
_CONFINEMENT = (b"NoNewPrivs:", b"Seccomp:", b"Seccomp_filters:", b"CapBnd:", b"Cpus_allowed:")


def is_held_back() -> bool:
    """Whether our priority is low, memory or CPU time is limited, or we may have few descriptors."""
    return (
        os.getpriority(os.PRIO_PROCESS, 0) > 0
        or os.sched_getscheduler(0) in (os.SCHED_IDLE, os.SCHED_BATCH)
        or _native.io_priority(0) >> 13 == _IDLE_IO_CLASS
        or any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in _LIMITS)
        or resource.getrlimit(resource.RLIMIT_NOFILE)[1] < FEWEST_DESCRIPTORS
        or memory.limit() < _LEAST_MEMORY
    )


def have_lasted_since(seconds_after_boot: float) -> bool:
    """Whether an ancestor, or process 1, already ran at that time, and is confined just as we are.

    There is none if each command gets a new sandbox. The namespaces' numbers cannot tell, since the kernel
    gives those of the last sandbox to the next. Raises OSError without /proc.
    """
    process = os.getpid()
    if os.readlink("/proc/self") != str(process):  # this /proc belongs to another PID namespace
        return False
    own, ticks = _confinement(process), seconds_after_boot * os.sysconf("SC_CLK_TCK")
    while True:
        fields = _read(process, "stat").rpartition(b") ")[2].split()
        parent, started = int(fields[1]), int(fields[19])
        if process != os.getpid() and started <= ticks and _confinement(process) == own:
            return True
        if process == 1:
            return False
        process = parent or 1  # a command that was put into a container has no parent there


def _confinement(process: int) -> list[bytes]:
    """Only what any user may read, since an ancestor may be root's. No two namespaces share a mount's id."""
    lines = [line for line in _read(process, "status").split(b"\n") if line.startswith(_CONFINEMENT)]
    if os.path.exists("/proc/self/uid_map"):
        lines.append(_read(process, "uid_map"))
    with open(f"/proc/{process}/mountinfo", "rb") as mounts:
        return [*lines, mounts.readline()]


def _read(process: int, name: str) -> bytes:
    with open(f"/proc/{process}/{name}", "rb", 0) as file:
        return file.readall()


def try_listening(address: bytes) -> None:
    """Raise OSError unless a Unix socket can be made at this path and connected to. Leaves none there."""
    listener, client = socket(AF_UNIX), socket(AF_UNIX)
    try:
        listener.bind(address)
        listener.listen()
        client.connect(address)
    finally:
        client.close()
        listener.close()
        if os.path.lexists(address):
            os.unlink(address)
