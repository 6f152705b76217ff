"""`deja bench opencl`: --device opencl beside the CPU's kernels, as whole commands and as kernels alone."""

import mmap
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from dejafind import _native
from dejafind.bench.contenders import Call, Program
from dejafind.bench.corpus import joined_file, source_tree
from dejafind.bench.results import position
from dejafind.bench.runner import Bench
from dejafind.blocks.defaults import block_size
from dejafind.opencl.device import OpenClDevice
from dejafind.opencl.grep import DeviceGrep
from dejafind.opencl.wc import DeviceCounter
from dejafind.query.grep import MatchSpec
from dejafind.scan import wc
from dejafind.scan.grep_plan import Format, Plan

_STRINGS = ("PM_RESUME", "return")


def run(bench: Bench) -> None:
    device = OpenClDevice()
    bench.results.machine["OpenCL device"] = device.name
    if device.is_cpu:
        bench.note("The OpenCL device is this machine's CPU, so these figures say nothing of a GPU.")
    size = 64 << 20 if bench.quick else 256 << 20
    big = cache(partial(joined_file, bench, size, bench.path))

    def compare(line: str, path: Callable[[], Path], size: int | None = None) -> None:
        if bench.wanted(line):
            command: list[str | Path] = [*bench.deja, *line.split(), path()]
            bench.compare(
                line,
                Program("CPU", command, env={"LC_ALL": "C.UTF-8"}),
                Program("OpenCL", [*command, "--device", "opencl"], env={"LC_ALL": "C.UTF-8"}),
                same=bytes,
                size=size,
                runs=3 if bench.quick else None,
            )

    bench.table(f"One cached file of {position(size, 'bytes')}")
    for line in ("wc", *(f"grep -Fn {string}" for string in _STRINGS)):
        compare(line, big, size)
    bench.table("A tree")
    compare(f"grep --no-cache -Fn {_STRINGS[0]}", partial(source_tree, bench))
    bench.table("A file of 4 KiB, which shows the start-up")
    compare("wc", partial(joined_file, bench, 4096, bench.path))
    _kernels(bench, device, big)


def _kernels(bench: Bench, device: OpenClDevice, big: Callable[[], Path]) -> None:
    bench.table(f"One block of {position(block_size(), 'bytes')} in memory, with its transfers")
    if not bench.wanted("count", *(f"search for {string}" for string in _STRINGS)):
        return
    block = memoryview(mmap.mmap(-1, block_size()))
    with big().open("rb") as file:
        file.readinto(block)

    def compare(case: str, on_cpu: Callable[[], object], on_device: Callable[[], object]) -> None:
        bench.compare(
            case, Call("CPU", on_cpu, repeat=20), Call("OpenCL", on_device, repeat=20), size=len(block)
        )

    arguments = wc.NOTHING, block, wc.COUNT_WORDS | wc.COUNT_UTF8
    compare(
        "count",
        partial(_native.count_text, *arguments),
        partial(DeviceCounter(device).count_text, *arguments),
    )
    for string in _STRINGS:
        plan = Plan(MatchSpec(patterns=(string,)), _Numbered())
        on_cpu, on_device = plan.kernel.select, DeviceGrep(device, plan).select
        compare(f"search for {string}", partial(on_cpu, block), partial(on_device, block))


class _Numbered(Format):
    numbers_lines = True
