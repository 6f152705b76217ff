"""How many threads can run at once: the affinity mask, capped by the CPU quota of the process's cgroups.

The quotas are read once, on import, so a search imports this only when it has work for a second thread.
"""

import os

from dejafind.system import cgroups

_QUOTA_AND_PERIOD = {1: [b"/cpu.cfs_quota_us", b"/cpu.cfs_period_us"], 2: [b"/cpu.max"]}


def _read_quotas() -> list[int]:
    """The quota of each enclosing cgroup that has one, in CPUs, rounded up."""
    directories, version = cgroups.enclosing(b"cpu")
    quotas = []
    for directory in directories:
        match b" ".join([cgroups.read(directory + name) for name in _QUOTA_AND_PERIOD[version]]).split():
            case [quota, period] if quota.isdigit():  # no limit is "max", or -1 in version 1
                quotas.append(-(-int(quota) // int(period)))
    return quotas


_QUOTAS = _read_quotas()


def count() -> int:
    """How many threads are worth running."""
    return min([len(os.sched_getaffinity(0)), *_QUOTAS])
