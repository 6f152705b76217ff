"""Decides what becomes of each FILE: it is read, walked, skipped, or stands for an error."""

import errno
import os
import stat

from dejafind._native import MAYBE_LINKED, Rules
from dejafind.query.inputs import KINDS, Descriptor, Stream
from dejafind.scan.gnu_grep import InputIsOutput
from dejafind.system.directory import within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.dialects.gnu_grep.flags import GnuFlags
    from dejafind.match.ignore import Rule
    from dejafind.query.inputs import Operand

_DEVICES = (KINDS["p"], KINDS["s"], KINDS["c"], KINDS["b"])


def choose_operands(
    paths: list[bytes], flags: "GnuFlags", rules: "tuple[Rule, ...]", output: tuple[int, int], ctx: "Context"
) -> "tuple[tuple[Operand, ...], bool]":
    """The operands for the engine, and whether any is to be walked. `output` is a file not to read."""
    recurses = flags.directories == "recurse"
    if not paths and recurses:
        return (b"",), True
    named: tuple[Operand, ...] = tuple(
        [Descriptor(flags.label, ctx.stdin) if path == b"-" else path for path in paths or [b"-"]]
    )
    survey = ctx.cwd.survey(named)
    if survey.are_all_files and not rules and output == (0, 0):
        return named, False
    filters = Rules(rules) if rules else None
    operands: list[Operand] = []
    walks = False
    for operand, linked_kind in zip(named, survey.kinds, strict=True):
        kind = linked_kind & ~MAYBE_LINKED
        is_directory = kind == KINDS["d"]
        if isinstance(operand, Descriptor):
            is_output = _is_output(operand.number, output, ctx)
            operands.append(_failing(operand.name, InputIsOutput(operand.name)) if is_output else operand)
        elif not isinstance(operand, bytes) or (kind in _DEVICES and flags.devices == "skip"):
            pass
        elif not kind:  # to the engine, it might mean the current directory or a URL
            operands.append(operand if operand and b"://" not in operand else _missing(operand))
        elif (is_directory and flags.directories == "skip") or (
            filters and filters.skips(operand, is_directory)
        ):
            pass
        elif is_directory and recurses:
            operands.append(operand.rstrip(b"/") + b"/" if operand[2:].endswith(b"/") else operand)
            walks = True
        else:
            is_output = _is_output(operand, output, ctx)
            operands.append(_failing(operand, InputIsOutput(operand)) if is_output else operand)
    return tuple(operands), walks


def _is_output(file: int | bytes, output: tuple[int, int], ctx: "Context") -> bool:
    if output == (0, 0):
        return False
    try:
        status = os.fstat(file) if isinstance(file, int) else ctx.cwd.stat(file)
    except OSError:
        return False
    return (status.st_dev, status.st_ino) == output


def _missing(path: bytes) -> Stream:
    return _failing(path, FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path))


def _failing(name: bytes, error: Exception) -> Stream:
    def fail() -> None:
        raise error

    return Stream(name, fail)


def _output_link(ctx: "Context") -> bytes:
    """A path to the caller's output. A server is given no descriptor of it."""
    return b"/proc/%d/fd/1" % ctx.process if ctx.process else b"/proc/self/fd/%d" % ctx.out.descriptor


def is_output_discarded(ctx: "Context") -> bool:
    """Whether it goes to /dev/null."""
    try:
        status = os.stat(_output_link(ctx) if ctx.process else ctx.out.descriptor)
        is_null = stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(1, 3)
        if is_null and not ctx.process:
            os.write(ctx.out.descriptor, b"")  # fails if it only stands in for an output that was closed
    except OSError:
        return False
    return is_null


def may_remember_output(operands: "tuple[Operand, ...]", follows: bool, ctx: "Context") -> bool:
    """Whether a walk may meet the output, a regular file, and rule it out from memory without a word."""
    from dejafind.tree.freshness import settled_before

    try:
        status, path = os.stat(_output_link(ctx)), os.readlink(_output_link(ctx))
    except OSError:
        return True
    if status.st_ctime_ns >= settled_before():  # as after `>`. Nothing is remembered of so new a file.
        return False
    roots = [ctx.cwd.resolve(root) for root in operands if isinstance(root, bytes)]
    return follows or status.st_nlink > 1 or any(within(path, root) for root in roots)
