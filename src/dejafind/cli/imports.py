"""How modules are found when the launcher has started Python without `site`.

Imports are most of what a warm search adds to the start of Python, so two things are done differently here.
Neither changes which code runs, and `python -m dejafind` does without both.

- `site` runs every .pth file, which can take longer than the search. It waits for the first import from
  outside the standard library and this package.
- Our own modules are read straight from their bytecode, with 4 system calls where Python makes 13.
"""

import marshal
import posix
import sys

# What importlib.machinery and importlib.util export, without the 4 ms that they take to import.
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType

_LARGEST_BYTECODE = 100_000  # a larger file is left to Python; a larger buffer would be mapped for each read


def install(home: str) -> None:
    """`home` is the directory that holds this package."""
    sys.meta_path.insert(0, _OwnModules(home))
    sys.meta_path.append(_LateSite(home))


class _OwnModules:
    """Finds each of our modules whose bytecode is current, and leaves the rest to Python."""

    def __init__(self, home: str) -> None:
        self._home = home

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("dejafind."):
            return None
        place = f"{self._home}/{name.replace('.', '/')}"
        is_package = name.count(".") == 1 and posix.access(f"{place}/__init__.py", posix.F_OK)
        directory, _, stem = (f"{place}/__init__" if is_package else place).rpartition("/")
        source = f"{directory}/{stem}.py"
        cached = f"{directory}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
        code = _current_code(source, cached)
        if code is None:
            return None
        loader = _ReadyLoader(name, source)
        loader.code = code
        spec = ModuleSpec(name, loader, origin=source)
        spec.has_location, spec.cached = True, cached
        spec.submodule_search_locations = [place] if is_package else None
        return spec


class _ReadyLoader(SourceFileLoader):
    code: "CodeType"

    def exec_module(self, module: "ModuleType") -> None:
        exec(self.code, module.__dict__)


def _current_code(source: str, cached: str) -> "CodeType | None":
    """The bytecode, if its header (PEP 552) holds the time and size that the source has now."""
    try:
        status = posix.stat(source)
        file = posix.open(cached, posix.O_RDONLY)
        try:
            data = posix.read(file, _LARGEST_BYTECODE)
        finally:
            posix.close(file)
        stamp = (status.st_size << 32 | int(status.st_mtime) & 0xFFFFFFFF).to_bytes(8, "little")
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
