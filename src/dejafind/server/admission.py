"""Decides which command lines the server answers. A client runs any other itself, as if there were no server.

So declining must leave no trace: nothing has been printed, and no input consumed.
"""

import os
from typing import TYPE_CHECKING

from dejafind._native import MAYBE_LINKED
from dejafind.context import Context
from dejafind.dialects.dispatch import dialect_of
from dejafind.dialects.request import Request
from dejafind.query.grep import GrepQuery
from dejafind.query.inputs import KINDS, Descriptor
from dejafind.query.specs import Query
from dejafind.query.wc import WcQuery
from dejafind.server.client import Declined
from dejafind.store.cache_directory import pools_path, settings_path
from dejafind.system.directory import Directory
from dejafind.system.own_paths import as_seen_by

if TYPE_CHECKING:
    from dejafind.dialects.request import Dialect

# Reading this much takes over ten times as long as starting Python, and is better done at the client's cost.
_MOST_NAMED_BYTES = 1 << 30
_NULL_DEVICE = os.makedev(1, 3)
_DEVICES = (KINDS["c"], KINDS["b"])
_PLAIN = bytes([KINDS["f"], KINDS["d"]])  # kinds that need no closer look


class ServedContext(Context):
    """Declines the command before its parser reads anything that could not be read a second time."""

    def read_file(self, path: bytes | str | None) -> bytes:
        if path is None or not _is_plain_file(os.fsencode(path), self.cwd, self.process):
            raise Declined
        return super().read_file(path)


class Admitted:
    """A command line of `deja` that the server can answer. Making it parses that, and may raise Declined."""

    dialect: "Dialect"
    request: Request

    def __init__(self, arguments: list[str], ctx: ServedContext, *, has_input: bool) -> None:
        """Without `has_input`, the context's input only stands in for the client's, and must not be read."""
        self.reads_fifo = False  # it names one
        self.reads_input = False  # that, or standard input. Either can be read only once
        self._ctx = ctx
        self._has_input = has_input
        try:
            dialect = dialect_of(arguments[0]) if arguments else None
            if dialect is None or b"DEJA_SIMD" in ctx.env:  # the level would hold for the whole process
                raise Declined
            self.dialect, self.request = dialect, dialect.parse(arguments[1:], ctx)
            if not self._can_serve(self.request):
                raise Declined
        except Exception:  # the client will meet it too, and report it or print the help
            raise Declined from None

    def _can_serve(self, request: Request) -> bool:
        """Whether it runs no program, and all its paths are known now and mean the same to us."""
        query, cwd = request.query, self._ctx.cwd
        if query is None or not request.suits_a_server:
            return False
        if request.base_directory is not None:
            if not is_same_to_us(request.base_directory, cwd, self._ctx.process):
                return False
            cwd = cwd.enter(request.base_directory)
        may_use_pools = (
            query.rules
            or isinstance(query, GrepQuery)
            or (isinstance(query, WcQuery) and query.read.decompress)
        )
        return (not may_use_pools or can_walk(query, cwd, self._ctx)) and self._can_read(query, cwd)

    def _can_read(self, query: Query, cwd: Directory) -> bool:
        operands = query.operands
        is_near_procfs = (cwd.path() + b"/").startswith((b"//", b"/proc/"))
        if operands == (b"",):
            return not is_near_procfs
        survey = cwd.survey(operands)
        size = survey.size
        if b"://" in survey.paths:
            return False
        if is_near_procfs or b"proc" in survey.paths or b"/" in operands:
            paths = [one for one in operands if isinstance(one, bytes)]
            if any(
                _is_in_procfs(one, cwd) for one in paths if is_near_procfs or b"proc" in one or one == b"/"
            ):
                return False
        for operand, kind in zip(operands, survey.kinds, strict=True) if survey.kinds.strip(_PLAIN) else ():
            if isinstance(operand, Descriptor):
                if not self._has_input:
                    return False
                self.reads_input = True
                size += os.fstat(operand.number).st_size
            elif not isinstance(operand, bytes) or (
                kind & MAYBE_LINKED
                and (not is_same_to_us(operand, cwd, self._ctx.process) or _is_in_procfs(operand, cwd))
            ):
                return False
            elif kind & ~MAYBE_LINKED == KINDS["p"]:
                self.reads_fifo = self.reads_input = True
            elif kind & ~MAYBE_LINKED in _DEVICES and cwd.stat(operand).st_rdev != _NULL_DEVICE:
                return False  # a terminal, or something without an end
        return size < _MOST_NAMED_BYTES


def can_walk(query: Query, cwd: Directory, ctx: Context) -> bool:
    """Whether the settings, the pools and the named ignore files are the same to us as to the client."""
    ignore_files = query.rules.ignore_files if query.rules else ()
    return (
        is_same_to_us(settings_path(ctx), cwd, ctx.process)
        and is_same_to_us(pools_path(query.cache, ctx), cwd, ctx.process)
        and all(_is_plain_file(path, cwd, ctx.process) for path in ignore_files)
    )


def is_same_to_us(path: bytes, cwd: Directory, process: int) -> bool:
    """Whether a path leads us where it leads the client, as one through /proc/self does not."""
    return as_seen_by(process, cwd.descriptor, path) == path


def _is_in_procfs(path: bytes, cwd: Directory) -> bool:
    """Whether it is in /proc or is `/`. A file there can depend on its reader, as /proc/sys/net does."""
    return (cwd.resolve(path) + b"/").startswith((b"//", b"/proc/"))


def _is_plain_file(path: bytes, cwd: Directory, process: int) -> bool:
    return is_same_to_us(path, cwd, process) and cwd.is_file(path)
