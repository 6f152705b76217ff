"""How modules are found when the launcher has started Python without `site`.

Imports are most of what a warm search adds to the start of Python, so two things are done differently here.
Neither changes which code runs, and `python -m dejafind` does without both.

- `site` runs every .pth file, which can take longer than the search. It waits for the first import from
  outside the standard library and this package.
- Our own modules are loaded straight from their bytecode. Python's search for a finder and a loader would
  take twice the system calls, and more time than most of these modules take to run.
"""

# What importlib.machinery and importlib.util are made of, without the 4 ms that they take to import.
import _frozen_importlib as bootstrap
import gc
import marshal
import posix
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import (
    EXTENSION_SUFFIXES,
    MAGIC_NUMBER,
    PathFinder,
    SourceFileLoader,
    spec_from_file_location,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType
    from typing import Any

_EXTENSION = "dejafind._native"
_BYTECODE_SUFFIX = f".{sys.implementation.cache_tag}.pyc"
_TIMESTAMP_HEADER = MAGIC_NUMBER + bytes(4)
_private: "Any" = bootstrap  # names that typeshed leaves out


def install(home: str) -> None:
    """`home` is the directory that holds this package."""
    gc.set_threshold(50_000)  # as main() will; collecting sooner would only sweep the modules being imported
    sys.meta_path.insert(0, _OwnPackage(home))
    sys.meta_path.append(_LateSite(home))
    if not sys.flags.verbose:  # -v reports only the ordinary imports
        _private._find_and_load = _QuickImports(_private._find_and_load).find_and_load


class _QuickImports:
    """Stands in for the function that the interpreter calls for a module that is not yet imported."""

    def __init__(self, ordinary: "Callable[..., object]") -> None:
        self._ordinary = ordinary
        self._is_loading = False

    def find_and_load(self, name: str, import_: object, **options: object) -> object:
        """Load our own modules without a lock while the process has one thread, and else as Python does.

        Python 3.15 gives `options` for a lazy import.
        """
        if options or not name.startswith("dejafind.") or name == _EXTENSION or name in sys.modules:
            return self._ordinary(name, import_, **options)
        if self._is_loading:  # none of our modules starts a thread when it is imported
            return _load(name) or self._ordinary(name, import_)
        self._is_loading = _has_one_thread()
        try:
            module = self._is_loading and _load(name)
        finally:
            self._is_loading = False
        return module or self._ordinary(name, import_)


def _has_one_thread() -> bool:
    """Asks the kernel, since Python does not count the walk's threads, or one that is just starting."""
    try:
        return posix.stat("/proc/self/task").st_nlink == 3  # a link from each thread, and the usual two
    except OSError:
        return False


def _load(name: str) -> "ModuleType | None":
    """Import a module as Python would. None if it has no current bytecode."""
    package, _, stem = name.rpartition(".")
    if package not in sys.modules:
        __import__(package)
    directories = getattr(sys.modules[package], "__path__", None)
    if not directories or name in sys.modules:
        return None
    directory, file = directories[0], stem
    is_package = package == "dejafind" and posix.access(f"{directory}/{stem}/__init__.py", posix.F_OK)
    if is_package:
        directory, file = f"{directory}/{stem}", "__init__"
    source, cached = f"{directory}/{file}.py", f"{directory}/__pycache__/{file}{_BYTECODE_SUFFIX}"
    if (code := _current_code(source, cached)) is None:
        return None
    spec = ModuleSpec(name, SourceFileLoader(name, source), origin=source)
    spec.has_location = True
    module = sys.modules[name] = type(sys)(name)
    module.__spec__, module.__loader__, module.__file__ = spec, spec.loader, source
    module.__package__ = name if is_package else package
    if sys.version_info < (3, 15):
        module.__cached__ = cached  # type: ignore[attr-defined]
    if is_package:
        module.__path__ = spec.submodule_search_locations = [directory]
    spec._initializing = False  # type: ignore[attr-defined]  # each import reads it, slowly if it is missing
    try:
        exec(code, module.__dict__)
    except BaseException:
        del sys.modules[name]
        raise
    setattr(sys.modules[package], stem, module)
    return module


def _current_code(source: str, cached: str) -> "CodeType | None":
    """The bytecode, if its header (PEP 552) holds the time and size that the source has now."""
    try:
        status = posix.stat(source)
        stamp = (status.st_size << 32 | int(status.st_mtime) & 0xFFFFFFFF).to_bytes(8, "little")
        file = posix.open(cached, posix.O_RDONLY)
        try:
            # Ask for more than any module needs, which saves a call. Bytecode that is cut short is refused.
            data = posix.read(file, 4 * status.st_size + 4096)
        finally:
            posix.close(file)
        return marshal.loads(data[16:]) if data[:16] == _TIMESTAMP_HEADER + stamp else None
    except (OSError, EOFError, ValueError):
        return None


class _OwnPackage:
    """Finds this package and its extension without listing a directory."""

    def __init__(self, home: str) -> None:
        self._directory = home + "/dejafind"

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == "dejafind":
            return spec_from_file_location(name, self._directory + "/__init__.py")
        if name == _EXTENSION:
            for suffix in EXTENSION_SUFFIXES:  # which one it has depends on the Python that built it
                if posix.access(file := f"{self._directory}/_native{suffix}", posix.F_OK):
                    return spec_from_file_location(name, file)
        return None


class _LateSite:
    """The last finder to be asked. It runs `site` once, and then looks for the module again."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._loaded = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        # `copy` and `pickle` try to import Jython's `org`.
        if path is not None or name in sys.stdlib_module_names or name == "org":
            return None
        if self._loaded:  # perhaps by another thread, after the other finders had failed this one
            return PathFinder.find_spec(name)
        self._loaded = True
        import os
        import site
        from importlib.util import find_spec

        sys.path.append(self._home)  # ahead of the others: what was installed with us is what we need
        site.ENABLE_USER_SITE = True  # -I turned it off; a virtual environment still does
        site.USER_BASE = os.path.expanduser("~/.local")
        site.main()
        return find_spec(name)
