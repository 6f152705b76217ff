"""How modules are found when the launcher has started Python without `site`.

Imports are most of what a warm search adds to the start of Python, so two things are done differently here.
Neither changes which code runs, and `python -m dejafind` does without both.

- `site` runs every .pth file, which can take longer than the search. It waits for the first import from
  outside the standard library and this package.
- Our own modules are read straight from their bytecode, with half of the system calls that Python makes.
"""

import gc
import marshal
import posix
import sys

# What importlib.machinery and importlib.util export, without the 4 ms that they take to import.
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_SEEK_END = 2


def install(home: str) -> None:
    """`home` is the directory that holds this package."""
    gc.set_threshold(50_000)  # as main() will; collecting sooner would only sweep the modules being imported
    sys.meta_path.insert(0, _OwnModules(home))
    sys.meta_path.append(_LateSite(home))


class _OwnModules:
    def __init__(self, home: str) -> None:
        self._home = home

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        parts = name.split(".")
        if parts[0] != "dejafind":
            return None
        place = "/".join((self._home, *parts))
        if name == "dejafind._native":
            return spec_from_file_location(name, f"{place}.abi3.so")
        is_package = len(parts) < 3 and posix.access(f"{place}/__init__.py", posix.F_OK)
        directory, _, stem = (f"{place}/__init__" if is_package else place).rpartition("/")
        source = f"{directory}/{stem}.py"
        try:
            status = posix.stat(source)
        except OSError:
            return None
        cached = f"{directory}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
        spec = ModuleSpec(
            name, _Loader(name, source), origin=source, loader_state=_current_code(cached, status)
        )
        spec.has_location, spec.cached = True, cached
        spec.submodule_search_locations = [place] if is_package else None
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: "ModuleType") -> None:
        code = module.__spec__ and module.__spec__.loader_state
        if code:
            exec(code, module.__dict__)
        else:
            super().exec_module(module)  # which compiles the source, and saves the bytecode


def _current_code(cached: str, source: posix.stat_result) -> object:
    """The bytecode, if its header (PEP 552) holds the time and size that the source has now."""
    stamp = (source.st_size << 32 | int(source.st_mtime) & 0xFFFFFFFF).to_bytes(8, "little")
    try:
        file = posix.open(cached, posix.O_RDONLY)
        try:
            data = posix.pread(file, posix.lseek(file, 0, _SEEK_END), 0)
        finally:
            posix.close(file)
        return marshal.loads(data[16:]) if data[:16] == MAGIC_NUMBER + bytes(4) + stamp else None
    except (OSError, EOFError, ValueError):
        return None


class _LateSite:
    """The last finder to be asked."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._loaded = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        # `copy` and `pickle` try to import Jython's `org`.
        if self._loaded or path is not None or name in sys.stdlib_module_names or name == "org":
            return None
        self._loaded = True
        import os
        import site
        from importlib.util import find_spec

        sys.path.append(self._home)  # ahead of the others: what was installed with us is what we need
        site.ENABLE_USER_SITE = True  # -I turned it off; a virtual environment still does
        site.USER_BASE = os.path.expanduser("~/.local")
        site.main()
        return find_spec(name)
