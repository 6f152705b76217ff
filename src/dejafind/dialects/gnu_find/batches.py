"""Takes a directory's contents from the engine, for an expression that changes nothing.

The engine has made the tests, with a pool or a model to help, and gives the entries that reach an action. If
the only action prints paths, whole batches are printed. Otherwise the expression is applied again to each
entry.
"""

import os

from dejafind import _native
from dejafind._native import LEFT_TO_CALLER
from dejafind.dialects.gnu_find.walking import LiveWalk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.dialects.gnu_find.actions import Print
    from dejafind.dialects.gnu_find.running import Run
    from dejafind.dialects.gnu_find.walking import Ancestors
    from dejafind.engine.find import ProgramSearch
    from dejafind.query.inputs import Batch

_NOT_OPEN = b"", -1


class BatchReader:
    """Applies the expression to all that lies under one starting point."""

    def __init__(self, run: "Run", only_action: "Print | None") -> None:
        self._run = run
        self._only_action = only_action
        self._prefix = os.path.join(run.start, b"")
        self._parent = _NOT_OPEN  # the path and the descriptor of the last entry's directory

    def read(self, search: "ProgramSearch") -> bool:
        """False if the engine cannot read the starting point itself, and nothing has been done."""
        try:
            batches = search.under(self._run.start)
        except OSError:  # as when the current directory has been removed
            return False
        try:
            for batch in batches:
                if batch.count == 1 and batch.paths == self._prefix + b"\0":
                    return False
                self._take(batch)
                self._run.flush()
        finally:
            self._close_parent()
        return True

    def _take(self, batch: "Batch") -> None:
        run, printer = self._run, self._only_action
        if printer and batch.kinds.isascii():  # none has the high bit, LEFT_TO_CALLER
            printer.print_all(batch.paths, run)
            return
        printed = bytearray()
        for path, kind in zip(batch.split(), batch.kinds, strict=True):
            if printer and kind < LEFT_TO_CALLER:
                printed += path + b"\0"
                continue
            if printer and printed:
                printer.print_all(bytes(printed), run)
                printed.clear()
            try:
                entry = self._entry(path, kind & ~LEFT_TO_CALLER)
                ancestors = self._ancestors(path) if kind & LEFT_TO_CALLER else None
            except OSError as error:  # its directory has just gone
                run.report(_native.Entry(-1, path, path, path, 1, 0, False), error.errno or 0)
                continue
            if ancestors:
                LiveWalk(run, ancestors).walk(entry)
            else:
                run.evaluate(entry)
        if printer:
            printer.print_all(bytes(printed), run)

    def _entry(self, path: bytes, kind: int) -> _native.Entry:
        cut = path.rfind(b"/") + 1
        if (parent := path[:cut]) != self._parent[0]:
            self._close_parent()
            self._parent = parent, _native.open_below(self._run.ctx.cwd.descriptor, parent, os.O_PATH)
        name, depth = path[cut:], path.count(b"/", len(self._prefix)) + 1
        return _native.Entry(self._parent[1], name, name, path, depth, kind, self._run.options.links == "L")

    def _close_parent(self) -> None:
        if self._parent is not _NOT_OPEN:
            os.close(self._parent[1])
            self._parent = _NOT_OPEN

    def _ancestors(self, path: bytes) -> "Ancestors":
        paths, at = [self._run.start], len(self._prefix)
        while (at := path.find(b"/", at + 1)) > 0:
            paths.append(path[:at])
        cwd = self._run.ctx.cwd.descriptor
        return {_native.Entry(cwd, one, one, one, 0, 0, True).status()[:2]: one for one in paths}
