"""How many threads can run at once: the affinity mask, capped by the CPU quota of the process's cgroups.

Cgroups are looked for only under /sys/fs/cgroup, since reading the mount table is slow. The quotas are
read once, on import, so a search imports this module only when it has work for a second thread.
"""

import os

_MEMBERSHIP = b"/proc/self/cgroup"
_MOUNTS = b"/sys/fs/cgroup"


def _read_quotas() -> list[int]:
    """The quota of each enclosing cgroup that has one, in CPUs, rounded up."""
    directory, files = _cpu_cgroup()
    quotas = []
    # Directories may be missing on the way up: a container can have its own cgroup mounted as the top.
    while directory.startswith(_MOUNTS):
        match b" ".join([_read(directory + name) for name in files]).split():
            case [quota, period] if quota.isdigit():  # no limit is "max", or -1 in version 1
                quotas.append(-(-int(quota) // int(period)))
        directory = directory.rpartition(b"/")[0]
    return quotas


def _cpu_cgroup() -> tuple[bytes, list[bytes]]:
    """The directory of the cgroup that limits CPU time, and the files that hold its quota and period."""
    unified = b""
    for line in _read(_MEMBERSHIP).split(b"\n"):
        controllers, _, path = line.partition(b":")[2].partition(b":")
        if b"cpu" in controllers.split(b","):
            return _MOUNTS + b"/cpu" + path.rstrip(b"/"), [b"/cpu.cfs_quota_us", b"/cpu.cfs_period_us"]
        if line.startswith(b"0::"):
            unified = _MOUNTS + path.rstrip(b"/")
    return unified, [b"/cpu.max"]


def _read(path: bytes) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 1 << 14)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


_QUOTAS = _read_quotas()


def count() -> int:
    """How many threads are worth running."""
    return min([len(os.sched_getaffinity(0)), *_QUOTAS])
