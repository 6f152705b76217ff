"""A cgroup's CPU quota caps the number of threads."""

import os
import threading
import time

import pytest
from trees import make

import dejafind
from dejafind.system import cgroups, processors


def version_1(directory, quota):
    return {f"cpu/{directory}/cpu.cfs_quota_us": f"{quota}\n", f"cpu/{directory}/cpu.cfs_period_us": "1000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "1000 1000\n"}, 1),
        ("0::/\n", {"cpu.max": "10 1000\n"}, 1),
        ("0::/\n", {"cpu.max": "max 1000\n"}, 8),
        ("0::/\n", {"cpu.max": "99000 1000\n"}, 8),
        ("0::/a:b\n", {"a:b/cpu.max": "2500 1000\n"}, 3),
        ("0::/a/b/c\n", {"a/cpu.max": "2000 1000\n", "a/b/cpu.max": "5000 1000\n"}, 2),
        ("0::/a\n", {"other/cpu.max": "1000 1000\n"}, 8),
        ("3:cpuset:/\n2:cpu,cpuacct:/a/b\n0::/\n", version_1("a", 2000) | version_1("a/b", -1), 2),
        ("1:cpu:/docker/container\n", version_1(".", 1000), 1),
        ("", {}, 8),
    ],
)
def test_each_layout(tmp_path, monkeypatch, membership, files, expected):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", bytes(tmp_path / "membership"))
    monkeypatch.setattr(cgroups, "_MOUNTS", bytes(tmp_path))
    monkeypatch.setattr(processors, "_QUOTAS", processors._read_quotas())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert processors.count() == expected


def test_one_cpu_means_one_thread(tmp_path, monkeypatch):
    def task(_block):
        time.sleep(0.002)
        return threading.get_ident()

    monkeypatch.setattr(processors, "_QUOTAS", [1])
    (tmp_path / "lines").write_text("line\n" * 300)
    assert len({thread for _, thread in dejafind.map_blocks(task, tmp_path / "lines", block_size=64)}) == 1


def test_a_walk_counts_the_processors_once_it_has_work_for_a_second_thread(tmp_path, monkeypatch):
    counts = []
    monkeypatch.setattr(processors, "count", lambda: counts.append(2) or 2)
    root = make(tmp_path / "tree", {f"{number}/file": "" for number in range(200)})
    assert len(list(dejafind.find("file", root))) == 200
    assert counts == [2]
