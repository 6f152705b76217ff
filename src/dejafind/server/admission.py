"""Decides which command lines a worker answers. A client runs any other itself, as if there were no watcher.

So declining must leave no trace: nothing has been printed, and no input consumed.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from dejafind.context import Context, Writer
from dejafind.dialects.dispatch import dialect_of
from dejafind.dialects.request import Request
from dejafind.store.cache_directory import settings_path
from dejafind.system.directory import Directory
from dejafind.system.mirroring import is_same_in_any_process

if TYPE_CHECKING:
    from dejafind.dialects.request import Dialect


class Declined(Exception):
    """The command is left to the client."""


class _ParsingContext(Context):
    """Declines the command before it reads anything that could not be read a second time."""

    def read_file(self, path: bytes | str | None) -> bytes:
        if path is None or not _is_plain_file(os.fsencode(path), self.cwd):
            raise Declined
        return super().read_file(path)


class _HeldWriter(Writer):
    """Holds back what is written, and still answers questions about the real output."""

    def __init__(self, writer: Writer, held: list[tuple[Writer, bytes]]) -> None:
        super().__init__(writer.descriptor)
        self._writer = writer
        self._held = held

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._held.append((self._writer, bytes(data)))


def admit(
    arguments: list[str], ctx: Context, is_watched: Callable[[bytes], bool]
) -> "tuple[Dialect, Request]":
    """Parse a command line of `deja`, and print what that had to say. Raises Declined, with nothing printed.

    `is_watched` is asked about resolved paths.
    """
    held: list[tuple[Writer, bytes]] = []
    fields = ctx.as_dict() | {"out": _HeldWriter(ctx.out, held), "err": _HeldWriter(ctx.err, held)}
    try:
        dialect = dialect_of(arguments[0]) if arguments else None
        request = dialect and dialect.parse(arguments[1:], _ParsingContext(**fields))  # type: ignore[arg-type]
        if not (dialect and request and _can_serve(request, ctx, is_watched)):
            raise Declined
    except Exception as error:  # the client will meet it too, and report it or print the help
        raise Declined from error
    for writer, data in held:
        with suppress(OSError):  # these are warnings, for which a closed output does no harm
            writer.write(data)
    return dialect, request


def _can_serve(request: Request, ctx: Context, is_watched: Callable[[bytes], bool]) -> bool:
    """Whether it searches only watched paths, with a pool, and reads no input and runs no program.

    Nor may it follow links, since any link in the tree might lead into /proc/self.
    """
    query, cwd = request.query, ctx.cwd
    if query is None or request.runs_programs or request.reads_input or request.is_offloaded:
        return False
    if not (query.operands and query.cache.enabled) or (query.rules and query.rules.follow):
        return False
    if request.base_directory is not None:
        if not is_same_in_any_process(request.base_directory, cwd.descriptor):
            return False
        cwd = cwd.enter(request.base_directory)
    return (
        is_same_in_any_process(settings_path(ctx), cwd.descriptor)
        and all(_is_plain_file(path, cwd) for path in (query.rules.ignore_files if query.rules else ()))
        and all(
            isinstance(path, bytes)
            and b"://" not in path
            and is_same_in_any_process(path, cwd.descriptor)
            and is_watched(cwd.resolve(path))
            for path in query.operands
        )
    )


def _is_plain_file(path: bytes, cwd: Directory) -> bool:
    return is_same_in_any_process(path, cwd.descriptor) and cwd.is_file(path)
