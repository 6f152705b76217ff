"""The machine that figures were measured on."""

import os
import platform
from pathlib import Path

from dejafind import __version__, _native
from dejafind.output.amounts import amount
from dejafind.system import processors


def describe() -> dict[str, str]:
    return {
        "processor": f"{processors.count()} x {_processor()}",
        "SIMD": _native.current_simd(),
        "memory": amount(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "bytes"),
        "system": f"{platform.system()} {platform.release()}",
        "Python": platform.python_version(),
        "dejafind": __version__,
    }


def file_system(path: Path) -> str:
    """The type of the file system that holds `path`."""
    kind, longest = "unknown", 0
    path = path.resolve()
    for line in _lines("/proc/self/mounts"):
        _, place, mounted = line.split(" ")[:3]
        if len(place) >= longest and path.is_relative_to(place.replace("\\040", " ")):
            kind, longest = mounted, len(place)
    return kind


def _processor() -> str:
    models = (line.partition(":")[2].strip() for line in _lines("/proc/cpuinfo") if "model name" in line)
    return next(models, platform.machine())


def _lines(path: str) -> list[str]:
    try:
        return os.fsdecode(Path(path).read_bytes()).split("\n")[:-1]
    except OSError:
        return []
