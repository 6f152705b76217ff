"""Takes a directory's contents from the engine, for an expression that changes nothing.

The engine has made the tests, with a pool or a model to help, and gives the entries that reach an action. If
the only action prints no more than paths and stamps hold, whole batches are printed. Otherwise the expression
is applied again to each entry.
"""

import os

from dejafind import _native
from dejafind._native import LEFT_TO_CALLER
from dejafind.dialects.gnu_find.walking import LiveWalk
from dejafind.query.inputs import Batch
from dejafind.query.stamps import STAMP_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.dialects.gnu_find.actions import BatchPrinter
    from dejafind.dialects.gnu_find.running import Run
    from dejafind.dialects.gnu_find.walking import Ancestors
    from dejafind.engine.find import ProgramSearch

_NOT_OPEN = b"", -1


class BatchReader:
    """Applies the expression to all that lies under one starting point."""

    def __init__(self, run: "Run", printer: "BatchPrinter | None") -> None:
        self._run = run
        self._printer = printer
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

    def _take(self, batch: Batch) -> None:
        printer = self._printer
        if printer and batch.kinds.isascii():  # none has the high bit, LEFT_TO_CALLER
            printer.print_all(batch, self._run)
            return
        paths, start = batch.split(), 0  # those from `start` on are not yet printed
        for at, kind in enumerate(batch.kinds):
            if kind & LEFT_TO_CALLER or not printer:
                if printer and start < at:
                    printer.print_all(_part(batch, paths, start, at), self._run)
                self._visit(paths[at], kind)
                start = at + 1
        if printer and start < batch.count:
            printer.print_all(_part(batch, paths, start, batch.count), self._run)

    def _visit(self, path: bytes, kind: int) -> None:
        try:
            entry = self._entry(path, kind & ~LEFT_TO_CALLER)
            ancestors = self._ancestors(path) if kind & LEFT_TO_CALLER else None
        except OSError as error:  # its directory has just gone
            self._run.report(_native.Entry(-1, path, path, path, 1, 0, False), error.errno or 0)
            return
        if ancestors:
            LiveWalk(self._run, ancestors).walk(entry)
        else:
            self._run.evaluate(entry)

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


def _part(batch: Batch, paths: list[bytes], start: int, end: int) -> Batch:
    stamps = batch.stamps[start * STAMP_SIZE : end * STAMP_SIZE]
    return Batch(b"\0".join([*paths[start:end], b""]), end - start, batch.kinds[start:end], stamps)
