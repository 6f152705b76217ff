"""Prints the results of find with colours, hyperlinks, a template or another separator."""

import os

from dejafind.query.inputs import KINDS
from dejafind.query.record import Record
from dejafind.tree.walk import absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from dejafind.context import Context
    from dejafind.query.inputs import Batch

_PLAIN_IN_URL = frozenset(b"/:-._~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")


class FindStyle(Record):
    """How each result is printed."""

    colored: bool
    linked: bool
    template: bytes | None
    separator: bytes
    terminator: bytes
    max_results: int | None

    def print(self, batches: "Iterable[Batch]", ctx: "Context") -> None:
        """Print the results, and take no more batches than `max_results` needs."""
        formatter, left = _Formatter(self, ctx), self.max_results
        for batch in batches:
            ctx.out.write(b"".join(map(formatter.line, batch.split(), batch.kinds[:left])))
            if left is not None and (left := left - batch.count) <= 0:
                break


class _Formatter:
    def __init__(self, style: FindStyle, ctx: "Context") -> None:
        self._cwd = ctx.cwd
        self._terminator = style.terminator
        self._separator = style.separator
        self._host = os.fsencode(os.uname().nodename) if style.linked else None
        self._template = self._colors = None
        if style.template is not None:
            from dejafind.output.find_template import PathTemplate

            self._template = PathTemplate(style.template, style.separator)
        elif style.colored:
            from dejafind.output.ls_colors import LsColors

            self._colors = LsColors(ctx.env.get(b"LS_COLORS"), ctx.cwd)

    def line(self, path: bytes, kind: int) -> bytes:
        slash = self._separator if kind == KINDS["d"] else b""
        if self._template:
            text = self._template.fill(path)
        elif colors := self._colors:
            start = path.rfind(b"/") + 1
            while path.endswith(b"/./", 0, start):  # fd colours a "./" before the name as part of it
                start -= 2
            parent = path[:start].replace(b"/", self._separator)
            text = colors.directory(parent) + colors.entry(path, path[start:], kind) + colors.directory(slash)
        else:
            text = path.replace(b"/", self._separator) + slash
        if self._host is not None:
            whole = absolute(path, self._cwd)
            url = b"".join([b"%c" % x if x in _PLAIN_IN_URL else b"%%%02X" % x for x in whole])
            text = b"\x1b]8;;file://%s%s\x1b\\%s\x1b]8;;\x1b\\" % (self._host, url, text)
        return text + self._terminator
