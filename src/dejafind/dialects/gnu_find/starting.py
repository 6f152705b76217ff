"""Runs a command line of find: each starting point in turn, and then the commands that wait."""

import _signal  # type: ignore[import-not-found]
import errno
import os

from dejafind import _native
from dejafind.dialects.gnu_find.actions import BatchPrinter
from dejafind.dialects.gnu_find.batches import BatchReader
from dejafind.dialects.gnu_find.expression import numbered
from dejafind.dialects.gnu_find.running import Quit, Run
from dejafind.dialects.gnu_find.walking import UNKNOWN_KIND, LiveWalk
from dejafind.errors import DejaError, describe
from dejafind.query.statistics import Statistics

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.context import Context
    from dejafind.dialects.gnu_find.parsing import FindRequest
    from dejafind.engine.find import ProgramSearch
    from dejafind.engine.resources import Resources

_READ_SIZE = 1 << 16


def run(request: "FindRequest", ctx: "Context", resources: "Resources") -> int:
    """Apply the expression to each starting point, and to all under it."""
    if request.text:
        ctx.say(request.text)
        return 0
    for warning in request.warnings:
        ctx.warn(warning)
    ctx = ctx.replace(
        stats=Statistics(counts_walk=request.explain), on_error=lambda error: state.fail(describe(error))
    )
    state: Run = Run(request.options, request.locale, ctx)
    try:
        try:
            _Starts(request, state, resources).walk()
        finally:
            state.close()
    except BrokenPipeError:  # GNU find is ended by the signal, and scripts see that in its status
        return -int(_signal.SIGPIPE)
    if request.explain:
        from dejafind.output.explain import explain

        live = ["pool: none (the expression needs a live walk)"]
        for line in live if request.is_live else explain(ctx.stats, request.query.cache):
            ctx.note(line)
    return state.status


class _Starts:
    def __init__(self, request: "FindRequest", state: Run, resources: "Resources") -> None:
        self._request = request
        self._run = state
        self._resources = resources
        self._search: ProgramSearch | None = None  # made for the first directory, since its imports are slow
        steps = numbered(request.steps)
        if {"tree", "opt", "all"} & set(request.options.debug):
            for number, (*fields, if_false, if_true) in enumerate(steps):
                state.ctx.note(f"step {number}: {fields}; if true {if_true}, if false {if_false}")
        program = _native.Program(steps, request.matchers, request.locale)
        pairs = zip(request.steps, steps, strict=True)
        state.prepare(program, [(step.action, step.needs_status, fields[-2:]) for step, fields in pairs])
        actions = [step.action for step in request.steps if step.action]
        self._printer = actions[0] if len(actions) == 1 and isinstance(actions[0], BatchPrinter) else None

    def walk(self) -> None:
        request, state = self._request, self._run
        failure: type[BaseException] | None = None
        try:
            try:
                for start in request.query.operands if request.options.start_list is None else self._listed():
                    self._walk_from(start)
            except Quit:
                pass
            for action in state.at_end:
                action()
            state.flush()  # before the pool is saved, so that a reader need not wait for that
        except BaseException as error:
            failure = type(error)
            raise
        finally:
            if self._search:
                self._search.__exit__(failure)

    def _walk_from(self, start: bytes) -> None:
        state = self._run
        if not start or len(start) >= _native.PATH_MAX:
            problem = os.strerror(errno.ENAMETOOLONG if start else errno.ENOENT)
            state.fail(f"{state.quote(start)}: {problem}")
            return
        for action in state.on_moving:
            action()
        state.start = start
        name = os.path.basename(start.rstrip(b"/")) or b"/"
        follows = state.options.links != "P"
        entry = _native.Entry(state.ctx.cwd.descriptor, start, name, start, 0, UNKNOWN_KIND, follows)
        LiveWalk(state, {}).walk(entry, None if self._request.is_live else self._from_engine)

    def _from_engine(self, start: _native.Entry) -> bool:
        request, state = self._request, self._run
        if not self._search:
            from dejafind.engine.find import ProgramSearch

            self._search = ProgramSearch(
                request.query,
                state.ctx,
                self._resources,
                program=state.program,
                contents_first=request.options.contents_first,
                tests_stamps=request.tests_stamps,
                prints_stamps=bool(self._printer and self._printer.needs_stamps),
            )
        return BatchReader(state, self._printer).read(self._search)

    def _listed(self) -> "Iterator[bytes]":
        """The starting points of -files0-from, each as soon as it can be read."""
        state, path = self._run, self._request.options.start_list
        assert path is not None
        shown = state.quote(b"(standard input)" if path == b"-" else path)
        try:
            descriptor = state.ctx.stdin if path == b"-" else state.ctx.cwd.open(path)
        except OSError as error:
            raise DejaError(f"cannot open {shown} for reading: {error.strerror}") from None
        try:
            if self._request.asks and _is_same_file(descriptor, state.ctx.stdin):
                raise DejaError(
                    "option -files0-from: standard input must not refer to the same file when combined with "
                    f"-ok, -okdir: {shown}"
                )
            for number, name in enumerate(_names_in(descriptor), 1):
                if name:
                    yield name
                else:
                    state.fail(f"{shown}:{number}: invalid zero-length file name")
        except BrokenPipeError:
            raise
        except OSError as error:
            state.fail(f"{shown}: read error: {error.strerror}")
        finally:
            if path != b"-":
                os.close(descriptor)


def _is_same_file(one: int, other: int) -> bool:
    return other >= 0 and os.path.sameopenfile(one, other)


def _names_in(descriptor: int) -> "Iterator[bytes]":
    unfinished = bytearray()
    while block := os.read(descriptor, _READ_SIZE):
        whole, end, rest = block.rpartition(b"\0")
        if end:
            yield from bytes(unfinished + whole).split(b"\0")
            unfinished.clear()
        unfinished += rest
    if unfinished:
        yield bytes(unfinished)
