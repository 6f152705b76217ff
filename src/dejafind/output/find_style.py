"""Prints the results of find with colours, hyperlinks, a template or another separator.

A style is compiled into the steps of native/output/names.h, which a kernel runs on each batch.
"""

import os

from dejafind import _native
from dejafind._native import STEP_TEXT
from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from dejafind.context import Context
    from dejafind.output.ls_colors import LsColors
    from dejafind.query.inputs import Batch


class FindStyle(Record):
    """How each result is printed."""

    colored: bool
    linked: bool
    template: bytes | None
    separator: bytes
    terminator: bytes
    max_results: int | None

    def print(self, batches: "Iterable[Batch]", ctx: "Context", threads: int) -> None:
        """Print the results, and take no more batches than `max_results` needs. 0 threads is one a core."""
        colors, left = None, self.max_results
        if self.colored and self.template is None:
            from dejafind.output.ls_colors import colors_for

            colors = colors_for(ctx.env.get(b"LS_COLORS"))
        steps = self._steps(colors, ctx)
        for batch in batches:
            paths, kinds = batch.paths, batch.kinds[:left]
            if colors:
                classes = colors.classes(paths, kinds, ctx.cwd, threads)
                ctx.out.write(_native.format_names(paths, classes, steps, self.separator, *colors.tables))
            else:
                ctx.out.write(_native.format_names(paths, kinds, steps, self.separator))
            if left is not None and (left := left - batch.count) <= 0:
                break

    def _steps(self, colors: "LsColors | None", ctx: "Context") -> tuple[tuple[int, bytes], ...]:
        if self.template is not None:
            from dejafind.output.find_template import PathTemplate

            steps = PathTemplate(self.template).steps
        elif colors:
            steps = [
                (_native.STEP_LEADING, colors.of_directory),
                (_native.STEP_COLORED_NAME, b""),
                (_native.STEP_IF_DIRECTORY, colors.as_directory(self.separator)),
            ]
        else:
            steps = [(_native.STEP_SPELLED, b""), (_native.STEP_IF_DIRECTORY, self.separator)]
        if self.linked:
            here = b"" if ctx.cwd.is_deleted() else os.path.join(ctx.cwd.path(), b"")
            start = b"\x1b]8;;file://" + os.fsencode(os.uname().nodename)
            link = [(STEP_TEXT, start), (_native.STEP_URL, here), (STEP_TEXT, b"\x1b\\")]
            steps = [*link, *steps, (STEP_TEXT, b"\x1b]8;;\x1b\\")]
        return (*steps, (STEP_TEXT, self.terminator))
