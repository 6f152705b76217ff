"""How much memory there is, how much of it we hold, and whether others need it. All figures are in bytes."""

import os

from dejafind.system import cgroups

_MEMINFO = b"/proc/meminfo"
_PAGE = os.sysconf("SC_PAGE_SIZE")
_MOST_RESERVE = 1 << 30

# By the version of cgroups.
_LIMITS = {1: [b"/memory.limit_in_bytes"], 2: [b"/memory.max", b"/memory.high"]}
_USAGE = {1: b"/memory.usage_in_bytes", 2: b"/memory.current"}
_RECLAIMABLE = {
    1: [b"total_active_file", b"total_inactive_file"],
    2: [b"active_file", b"inactive_file", b"slab_reclaimable"],
}


def limit() -> int:
    """The machine's memory, or what the enclosing cgroups allow if that is less."""
    return min([_installed(), *[most for _, _, most in _limited_cgroups()]])


def resident() -> int:
    """This process's resident set, with the mapped files in it. 0 without /proc."""
    sizes = cgroups.read(b"/proc/self/statm").split()
    return int(sizes[1]) * _PAGE if sizes else 0


def shortfall() -> int:
    """How much to give back now, so that the machine and each enclosing cgroup have their reserve again."""
    lacking = [0]
    if (available := _field(cgroups.read(_MEMINFO), b"MemAvailable:")) is not None:
        lacking.append(_reserve(_installed()) - available * 1024)
    for directory, version, most in _limited_cgroups():
        statistics = cgroups.read(directory + b"/memory.stat")
        cache = sum([_field(statistics, name) or 0 for name in _RECLAIMABLE[version]])
        used = int(cgroups.read(directory + _USAGE[version]) or 0) - cache
        lacking.append(_reserve(most) - (most - used))
    return max(lacking)


def _installed() -> int:
    return os.sysconf("SC_PHYS_PAGES") * _PAGE


def _reserve(total: int) -> int:
    """With less than this available, memory is short."""
    return min(total // 10, _MOST_RESERVE)


def _limited_cgroups() -> list[tuple[bytes, int, int]]:
    """The directory, version and limit of each enclosing cgroup that allows less than the machine has."""
    directories, version = cgroups.enclosing(b"memory")
    found = []
    for directory in directories:
        words = [cgroups.read(directory + name).strip() for name in _LIMITS[version]]
        limits = [int(word) for word in words if word.isdigit()]  # no limit is "max", or huge in version 1
        if limits and min(limits) < _installed():
            found.append((directory, version, min(limits)))
    return found


def _field(table: bytes, name: bytes) -> int | None:
    """The number after a name that starts a line."""
    rest = (b"\n" + table).partition(b"\n" + name + b" ")[2]
    return int(rest.split(None, 1)[0]) if rest else None
