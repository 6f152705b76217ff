"""The memory that a process may have, and when it is short."""

import pytest
from trees import make

from dejafind.system import cgroups, memory

GIB = 1 << 30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lays out the kernel's files for a machine of 16 GiB."""
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", bytes(tmp_path / "membership"))
    monkeypatch.setattr(cgroups, "_MOUNTS", bytes(tmp_path))
    monkeypatch.setattr(memory, "_MEMINFO", bytes(tmp_path / "meminfo"))
    monkeypatch.setattr(memory, "_installed", lambda: 16 * GIB)

    def lay_out(membership, files, available=8 * GIB):
        meminfo = f"MemTotal: 1 kB\nMemAvailable:   {available // 1024} kB\n"
        make(tmp_path, {"membership": membership, "meminfo": meminfo} | files)

    return lay_out


def version_1(directory, limit, usage, cache):
    statistics = f"inactive_file 7\ntotal_inactive_file {cache}\ntotal_active_file 0\n"
    files = {"limit_in_bytes": f"{limit}\n", "usage_in_bytes": f"{usage}\n", "stat": statistics}
    return {f"memory/{directory}/memory.{name}": text for name, text in files.items()}


def version_2(directory, limit, usage, cache, high="max"):
    statistics = f"file 99\ninactive_file {cache - 10}\nactive_file 10\n"
    files = {"max": f"{limit}\n", "high": f"{high}\n", "current": f"{usage}\n", "stat": statistics}
    return {f"{directory}/memory.{name}": text for name, text in files.items()}


@pytest.mark.parametrize(
    ("membership", "files", "limit", "shortfall"),
    [
        ("", {}, 16 * GIB, 0),
        ("0::/a\n", version_2("a", "max", 950, 10), 16 * GIB, 0),
        ("0::/a\n", version_2("a", 1000, 1000, 500), 1000, 0),
        ("0::/a\n", version_2("a", 1000, 990, 20), 1000, 70),
        ("0::/a\n", version_2("a", 5000, 990, 20, high=1000), 1000, 70),
        ("0::/a/b\n", version_2("a", 2000, 1950, 10) | version_2("a/b", 1000, 100, 10), 1000, 140),
        ("4:memory:/a\n0::/\n", version_1("a", 2**63 - 4096, 950, 0), 16 * GIB, 0),
        ("4:memory:/docker/container\n0::/\n", version_1(".", 1000, 990, 30), 1000, 60),
    ],
)
def test_each_layout(machine, membership, files, limit, shortfall):
    machine(membership, files)
    assert (memory.limit(), memory.shortfall()) == (limit, shortfall)


def test_a_machine_that_is_short(machine):
    machine("0::/\n", {}, available=GIB // 4)
    assert memory.shortfall() == GIB * 3 // 4


def test_resident_memory_grows_with_what_is_touched():
    before = memory.resident()
    held = b"x" * (64 << 20)
    assert 0.9 < (memory.resident() - before) / len(held) < 1.5
