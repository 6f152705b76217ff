"""Tells whether a process has asked for less of the machine than we may take, as `nice` and `taskset` do."""

import os
import time

from dejafind import _native
from dejafind.system import cgroups

_UNLIMITED = float("inf")
_LIMITS_HOLD_FOR_SECONDS = 10
_MOST_REMEMBERED = 64
_POLICY_RANKS = {os.SCHED_BATCH: 1, os.SCHED_IDLE: 2}
_BEST_EFFORT, _MIDDLE_LEVEL = 2, 4  # the I/O class and level of a process that has set none

# By the version of cgroups.
_CPU_QUOTA = {1: [b"/cpu.cfs_quota_us", b"/cpu.cfs_period_us"], 2: [b"/cpu.max"]}
_MEMORY_LIMITS = {1: [b"/memory.limit_in_bytes"], 2: [b"/memory.max", b"/memory.high"]}


class Allowance:
    """This process's priorities, processors and cgroup limits, as they were when the object was made."""

    def __init__(self) -> None:
        self._ranks = _ranks_of(os.getpid())
        self._processors = os.sched_getaffinity(0)
        self._membership = cgroups.read(b"/proc/self/cgroup")
        self._is_tighter: dict[bytes, tuple[bool, float]] = {}  # by membership, with when to look again

    def exceeds_that_of(self, process: int) -> bool:
        """Whether working for a process would give it more than it may have. OSError if it has gone."""
        ranks = _ranks_of(process)
        if ranks != self._ranks and any(its > ours for its, ours in zip(ranks, self._ranks, strict=True)):
            return True
        if not os.sched_getaffinity(process) >= self._processors:
            return True
        membership = cgroups.read(b"/proc/%d/cgroup" % process)
        return membership != self._membership and self._has_tighter_limits(membership)

    def _has_tighter_limits(self, membership: bytes) -> bool:
        """Another cgroup is no obstacle in itself: under systemd, each terminal has its own."""
        is_tighter, holds_until = self._is_tighter.get(membership, (False, 0.0))
        if (now := time.monotonic()) >= holds_until:
            pairs = zip(_limits_of(membership), _limits_of(self._membership), strict=True)
            is_tighter = any(its < ours for its, ours in pairs)
            if len(self._is_tighter) >= _MOST_REMEMBERED:
                self._is_tighter.clear()
            self._is_tighter[membership] = is_tighter, now + _LIMITS_HOLD_FOR_SECONDS
        return is_tighter


def _ranks_of(process: int) -> tuple[int, int, int]:
    """Its niceness, scheduling policy and I/O priority. In each, more means that it yields more to others."""
    policy = os.sched_getscheduler(process) & ~os.SCHED_RESET_ON_FORK
    io_class, io_level = divmod(_native.io_priority(process), 1 << 13)
    io_rank = 8 * io_class + (io_level & 7) if io_class else 8 * _BEST_EFFORT + _MIDDLE_LEVEL
    return os.getpriority(os.PRIO_PROCESS, process), _POLICY_RANKS.get(policy, 0), io_rank


def _limits_of(membership: bytes) -> tuple[float, float]:
    """The CPUs and the bytes that the enclosing cgroups allow. No limit is "max", or -1 in version 1."""
    processors, memory = [_UNLIMITED], [_UNLIMITED]
    directories, version = cgroups.enclosing(b"cpu", membership)
    for directory in directories:
        match b" ".join([cgroups.read(directory + name) for name in _CPU_QUOTA[version]]).split():
            case [quota, period] if quota.isdigit():
                processors.append(int(quota) / int(period))
    directories, version = cgroups.enclosing(b"memory", membership)
    for directory in directories:
        words = [cgroups.read(directory + name).strip() for name in _MEMORY_LIMITS[version]]
        memory += [int(word) for word in words if word.isdigit()]
    return min(processors), min(memory)
