"""Which command lines a watcher takes on, and how it runs one in a process that has run others."""

import _locale
import errno
import importlib
import os
import stat
import sys
import sysconfig
from collections.abc import Callable, Iterable
from contextlib import suppress

from dejafind import _native
from dejafind.cli import console, main
from dejafind.dialects import fd_flags, rg_arguments, wc
from dejafind.errors import DejaError
from dejafind.flags.parser import InfoWanted, parse
from dejafind.server.worker import Commands
from dejafind.store.cache_directory import settings_path

# Loaded before workers are forked, so that they share them.
_SEARCH_MODULES = (
    *("dialects.fd", "dialects.rg", "dialects.wc_tree"),
    *("output.find_style", "output.grep_json", "output.grep_lines", "output.ls_colors"),
    *("engine.filtering", "contents.upkeep", "blocks.pieces", "pool.writer"),
    *("match.file_types", "match.globs", "match.parser", "match.regex"),
)
_REHEARSALS = [
    ["find", "--quiet", "^rehears(e|al)$"],
    ["grep", "--no-config", "--quiet", "rehears(e|al)\\d"],
    ["grep", "--no-config", "--quiet", "rehears(e|al)\\d", os.devnull],  # the one before reads no file
]
_CONTROLLING_TERMINAL = os.makedev(5, 0)  # /dev/tty
_MOST_LINKS = 40  # as in the kernel


def commands() -> Commands:
    for name in _SEARCH_MODULES:
        importlib.import_module(f"dejafind.{name}")
    return Commands(_Installation().is_same_installation, _accepts, _run, _REHEARSALS)


def own_script() -> bytes:
    """The script that this installation's launcher runs."""
    if os.path.basename(sys.argv[0]) == "dejafind":
        return os.fsencode(os.path.abspath(sys.argv[0]))
    return os.fsencode(os.path.join(sysconfig.get_path("scripts"), "dejafind"))


class _Installation:
    """An installer writes every file anew, so the stamps of two tell an upgrade, and another installation."""

    def __init__(self) -> None:
        self._stamps = self._look(own_script())

    @staticmethod
    def _look(script: bytes) -> list[bytes]:
        try:
            return [_native.stamp_at(-1, path)[:32] for path in (script, os.fsencode(main.__file__))]
        except OSError:
            return []

    def is_same_installation(self, script: bytes) -> bool:
        return self._look(script) == self._stamps


def _accepts(name: str, arguments: list[str], is_watched: Callable[[bytes], bool]) -> bool:
    """Only a search of watched paths that reads no input and runs no program, and no bad command line.

    Nor one that follows links, since any link in the tree might lead into /proc/self.
    """
    command, *words = [main.SHIMS[name][0], *arguments] if name in main.SHIMS else arguments or [""]
    try:
        paths = _PATHS_OF[command](words) if command in _PATHS_OF and _is_own_path(settings_path()) else None
        return bool(paths) and all(
            path != "-" and "://" not in path and _is_own_path(path) and is_watched(_real(path))
            for path in paths or ()
        )
    except (InfoWanted, DejaError, OSError, ValueError):
        return False


def _real(path: str) -> bytes:
    return os.getcwdb() if path == "." else os.path.realpath(os.fsencode(path))


def _is_own_path(path: str | bytes) -> bool:
    """Whether a path means the same in any process: no step of it, links followed, is in /proc or /dev/tty.

    os.path.realpath cannot tell, since it goes on through /proc/self/fd to the file that we have open there.
    """
    procfs = os.stat("/proc/self").st_dev
    reached, links = b"/" if os.path.isabs(path) else b".", 0
    steps = os.fsencode(path).split(b"/")[::-1]
    while steps:
        step = os.path.join(reached, steps.pop())
        try:
            status = os.lstat(step)
        except OSError as error:  # the client would fail here too, unless it is our spelling that is too long
            return error.errno != errno.ENAMETOOLONG
        if status.st_dev == procfs or status.st_rdev == _CONTROLLING_TERMINAL or links > _MOST_LINKS:
            return False
        if stat.S_ISLNK(status.st_mode):
            target, links = os.readlink(step), links + 1
            steps += target.split(b"/")[::-1]
            reached = b"/" if os.path.isabs(target) else reached
        else:
            reached = step
    return True


def _are_plain_files(paths: Iterable[str | bytes]) -> bool:
    return all(_is_own_path(path) and os.path.isfile(path) and path != "-" for path in paths)


def _paths_of_find(words: list[str]) -> list[str] | None:
    options = fd_flags.FdFlags()
    operands = parse(fd_flags.COMMAND, words, options)
    runs_programs = options.commands or options.batch_commands or options.list_details
    if runs_programs or options.follow or options.scheduler is not None or options.completions is not None:
        return None
    base = options.base_directory or ""
    ignore_files = [os.path.join(os.fsencode(base), path) for path in options.ignore_files]
    if not (options.use_cache and _is_own_path(base) and _are_plain_files(ignore_files)):
        return None
    return [os.path.join(base, path) for path in operands[1:] or options.search_paths or ["."]]


def _paths_of_grep(words: list[str]) -> list[str] | None:
    if not _are_plain_files(filter(None, [os.environ.get("RIPGREP_CONFIG_PATH")])):
        return None
    options, words = rg_arguments.read_flags(words)
    runs_programs = options.pre or options.search_zip or options.hostname_program
    if runs_programs or options.follow or options.is_offloaded or not options.use_cache:
        return None
    pattern_files = [path for path, is_file in options.pattern_sources if is_file]
    if not _are_plain_files([*pattern_files, *options.ignore_files]):
        return None
    if options.mode != "files" and not options.pattern_sources:
        words = words[1:]
    operands = rg_arguments.operands_of(options, words)
    return [os.fsdecode(one or b".") if isinstance(one, bytes) else "-" for one in operands]


def _paths_of_wc(words: list[str]) -> list[str] | None:
    options = wc.WcFlags()
    names = parse(wc.COMMAND, words, options)
    if options.name_list is not None or options.is_offloaded or "POSIXLY_CORRECT" in os.environ:
        return None
    if options.follow or not (options.use_cache and _are_plain_files(options.ignore_files)):
        return None
    return names or ["."] * options.recursive


_PATHS_OF = {"find": _paths_of_find, "grep": _paths_of_grep, "wc": _paths_of_wc}


def _run(name: str, arguments: list[str]) -> int:
    level = _native.current_simd()
    try:
        return main.run(main.called_as(name, arguments))
    finally:
        console.shim, console.prefix = "", "deja: "
        _native.use_simd(level)
        with suppress(Exception):
            _locale.setlocale(_locale.LC_ALL, "C")
