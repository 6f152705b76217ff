"""Prints the results of find with colours, hyperlinks, a template or another separator."""

import os

from dejafind.tree.walk import KINDS, absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.dialects.fd_flags import FdFlags
    from dejafind.query import Batch

_PLAIN_IN_URL = frozenset(b"/:-._~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")


class Style:
    def __init__(self, options: "FdFlags", ending: bytes, *, colored: bool, linked: bool) -> None:
        self._ending = ending
        self._separator = os.fsencode("/" if options.separator is None else options.separator)
        self._host = os.fsencode(os.uname().nodename) if linked else None
        self._template = self._colors = None
        if options.template is not None:
            from dejafind.output.find_template import Template

            self._template = Template(options.template, self._separator)
        elif colored:
            from dejafind.output.ls_colors import Colors

            self._colors = Colors(os.environb.get(b"LS_COLORS"))

    def lines(self, batch: "Batch", most: int | None) -> bytes:
        paths = batch.paths.split(b"\0")
        return b"".join(map(self._line, paths, batch.kinds[:most]))

    def _line(self, path: bytes, kind: int) -> bytes:
        slash = self._separator if kind == KINDS["d"] else b""
        if self._template:
            text = self._template.fill(path)
        elif colors := self._colors:
            start = path.rfind(b"/") + 1
            while path.endswith(b"/./", 0, start):  # fd counts such a part as the name's
                start -= 2
            parent = path[:start].replace(b"/", self._separator)
            text = colors.directory(parent) + colors.entry(path, path[start:], kind) + colors.directory(slash)
        else:
            text = path.replace(b"/", self._separator) + slash
        if self._host is not None:
            url = b"".join([b"%c" % x if x in _PLAIN_IN_URL else b"%%%02X" % x for x in absolute(path)])
            text = b"\x1b]8;;file://%s%s\x1b\\%s\x1b]8;;\x1b\\" % (self._host, url, text)
        return text + self._ending
