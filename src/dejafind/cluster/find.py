"""find on a cluster. The client lists the top of the tree, and workers walk the subtrees below it.

A subtree is walked as a root of its own. It then has the ignore rules of the whole search, since a walk reads
those of the directories above its root; `_why_local` lists the cases in which that does not hold.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from dejafind.cluster import shares
from dejafind.cluster.job import ClusterJob
from dejafind.cluster.tasks import Task, TaskRunner
from dejafind.context import Context
from dejafind.errors import DejaError
from dejafind.query.inputs import KINDS, Batch
from dejafind.query.specs import FindQuery, Selection
from dejafind.tree import outside_rules
from dejafind.tree.name_matchers import matchers_for
from dejafind.tree.walk import WalkSpec

if TYPE_CHECKING:
    from dejafind.tree.sources import FileSource

_TASKS_PER_THREAD = 4
_LEVELS_EXPANDED = 3  # at most, by the client
_MOST_SUBTREES_PER_TASK = 256
_MOST_OUTPUT = 8 << 20  # bytes; a subtree that gives more is expanded, and its parts go to later tasks
_LONGEST_EXPANDED_PATH = 3000  # the paths of its subtrees must still fit PATH_MAX


@dataclass
class _Subtree:
    """What lies below a directory."""

    path: bytes
    depth: int


# Work that is still to do, or its result.
_Step: TypeAlias = _Subtree | Batch | Exception


class FindJob(ClusterJob):
    """The task of find, for one root."""

    def __init__(self, query: FindQuery, spec: WalkSpec, ctx: Context) -> None:
        super().__init__(query, [spec.root, *spec.rules.ignore_files], ctx)
        # These two lead to the global ignore files. An empty value counts as unset.
        self.variables = {
            b"HOME": ctx.expand_user(b"~"),
            b"XDG_CONFIG_HOME": ctx.env.get(b"XDG_CONFIG_HOME", b""),
        }
        self._spec = spec.replace(matchers=(), threads=1)
        self._outside_rules = outside_rules.texts(spec, ctx)

    def start(self, ctx: Context, pools: bytes) -> None:
        """Raises DejaError unless the ignore files outside the tree read here as they do on the client."""
        seen = outside_rules.texts(self._spec, ctx)
        for path, text in self._outside_rules.items():
            if seen.get(path, b"") != text:
                raise DejaError(
                    f"a worker cannot see the ignore rules of {os.fsdecode(path)} as this machine does"
                )
        super().start(ctx, pools)
        assert self.search.walks
        spec = self._spec.replace(matchers=matchers_for(self._spec.where))
        self._walker = _SubtreeWalker(self.search.walks.source, spec, ctx)

    def walk_subtrees(self, steps: list[_Step]) -> list[_Step]:
        """The same steps, with each subtree replaced by its results until there is enough output."""
        done: list[_Step] = []
        room = _MOST_OUTPUT
        for step in steps:
            found = self._walker.walk(step) if isinstance(step, _Subtree) and room > 0 else [step]
            room -= sum(len(one.paths) for one in found if isinstance(one, Batch) and one is not step)
            done += found
        return done


class _SubtreeWalker:
    """Walks parts of the tree that `spec` describes, and gives what the whole walk would give there."""

    def __init__(self, source: "FileSource", spec: WalkSpec, ctx: Context) -> None:
        self._source = source
        self._spec = spec
        self._ctx = ctx

    def walk(self, subtree: _Subtree) -> list[_Step]:
        """All its results; or, if those are too many, what `expand` gives."""
        steps: list[_Step] = []
        size = 0
        for batch in self._source.files(self._spec_of(subtree), self._context_for(subtree, steps)):
            steps.append(batch)
            size += len(batch.paths)
            if size > _MOST_OUTPUT and len(subtree.path) < _LONGEST_EXPANDED_PATH:
                return self.expand(subtree)
        return steps

    def expand(self, subtree: _Subtree) -> list[_Step]:
        """The directory's own results, and between them the subtrees that the search enters."""
        spec, steps = self._spec_of(subtree), list[_Step]()
        found = self._list(spec, self._context_for(subtree, steps))
        entered: set[bytes] = set()
        if spec.rules.max_depth is None or spec.rules.max_depth > 1:
            spec = spec.replace(where=Selection(types=("d",)), matchers=())
            directories = self._list(spec, self._context_for(subtree, []))
            entered = {path for path in directories if self._enters(path, is_found=path in found)}
        run: list[bytes] = []
        for path in sorted({*found, *entered}):
            run += [path] * (path in found)
            if path in entered:
                steps += [*self._entries(run, found), _Subtree(path, subtree.depth + 1)]
                run = []
        return steps + self._entries(run, found)

    def _enters(self, path: bytes, *, is_found: bool) -> bool:
        if is_found and self._spec.where.prune:
            return False
        stat = self._ctx.cwd.stat
        try:
            return not self._spec.rules.one_file_system or stat(path).st_dev == stat(self._spec.real).st_dev
        except OSError:  # its own walk will report that
            return True

    def _list(self, spec: WalkSpec, ctx: Context) -> dict[bytes, int]:
        """The kind of each path one level down."""
        spec = spec.replace(rules=spec.rules.replace(max_depth=1), terminator=b"\0", mark_directories=False)
        return {
            path: kind
            for batch in self._source.files(spec, ctx)
            for path, kind in zip(batch.split(), batch.kinds, strict=True)
        }

    def _entries(self, paths: list[bytes], kinds: dict[bytes, int]) -> list[_Step]:
        spec = self._spec
        ends = {KINDS["d"]: b"/" * spec.mark_directories + spec.terminator}
        text = b"".join([path + ends.get(kinds[path], spec.terminator) for path in paths])
        return [Batch(text, len(paths), bytes(map(kinds.__getitem__, paths)))] if paths else []

    def _spec_of(self, subtree: _Subtree) -> WalkSpec:
        """The walk of a subtree as a root of its own, which is remembered in the pool of the whole."""
        spec, max_depth = self._spec, self._spec.rules.max_depth
        return spec.replace(
            root=subtree.path,
            real=self._ctx.cwd.resolve(subtree.path),
            rules=spec.rules.replace(max_depth=None if max_depth is None else max_depth - subtree.depth),
            where=spec.where.replace(min_depth=max(spec.where.min_depth - subtree.depth, 0)),
            pool_root=spec.real,
        )

    def _context_for(self, subtree: _Subtree, errors: list[_Step]) -> Context:
        """A context that appends a subtree's errors to a list, worded as the whole walk would word them."""
        # A search of the current directory shows no "./" in its results, but does in its errors.
        dot = "./" if subtree.depth and not self._spec.root else ""

        def on_error(error: Exception) -> None:
            if isinstance(error, OSError):
                errors.append(OSError(error.errno, error.strerror, dot + os.fsdecode(error.filename)))
            elif not subtree.depth or str(error).startswith(os.fsdecode(subtree.path + b"/")):
                errors.append(type(error)(dot + str(error)))  # a bad rule further up is already reported

        return self._ctx.replace(on_error=on_error)


class ClusterWalk:
    """A FileSource that walks on a cluster. `local` walks the top of each tree, and what cannot be sent."""

    def __init__(self, runner: TaskRunner, query: FindQuery, local: "FileSource") -> None:
        self._runner = runner
        self._query = query
        self._local = local

    def files(self, spec: WalkSpec, ctx: Context) -> Iterator[Batch]:
        """As FileSource.files."""
        job = FindJob(self._query, spec, ctx)
        if reason := _why_local(spec, job.directory, ctx):
            ctx.stats.notes.append(f"cluster: not used, because {reason}")
            yield from self._local.files(spec, ctx)
            return
        self._runner.begin(job, ctx)
        walker = _SubtreeWalker(self._local, spec, ctx)
        steps: list[_Step] = [_Subtree(spec.root, 0)]
        for _ in range(_LEVELS_EXPANDED):
            if _subtrees_in(steps) < _TASKS_PER_THREAD * self._runner.threads:
                steps = [
                    one
                    for step in steps
                    for one in (walker.expand(step) if isinstance(step, _Subtree) else [step])
                ]
        for step in self._finished(steps):
            if isinstance(step, Batch):
                yield step
            else:
                self._runner.raise_if_worker_only(step)
                ctx.on_error(step)
        ctx.stats.notes.append(self._runner.summary())

    def _finished(self, steps: list[_Step], depth: int = 0) -> Iterator[Batch | Exception]:
        """The results of some steps in order, with every subtree walked."""
        for step, result in self._runner.in_order(self._tasks(steps), depth):
            yield from self._finished(result, depth + 1) if isinstance(step, Task) else [step]

    def _tasks(self, steps: list[_Step]) -> Iterator[Task | Batch | Exception]:
        """Group runs of steps into tasks, so that each of the cluster's threads gets a few."""
        even_share = _subtrees_in(steps) // (_TASKS_PER_THREAD * self._runner.threads)
        per_task = min(even_share, _MOST_SUBTREES_PER_TASK)
        group: list[_Step] = []
        paths: list[bytes] = []
        for number, step in enumerate(steps, 1):
            if isinstance(step, _Subtree):
                paths.append(step.path)
            elif not group:
                yield step
                continue
            group.append(step)
            if len(paths) >= per_task or number == len(steps):
                yield Task(FindJob.walk_subtrees, (group,), self._runner.place(paths[0]))
                group, paths = [], []


def _subtrees_in(steps: Iterable[_Step]) -> int:
    return sum(isinstance(step, _Subtree) for step in steps)


def _why_local(spec: WalkSpec, directory: bytes, ctx: Context) -> str:
    """Why a walk cannot be divided among workers; empty if it can. `directory` is the caller's."""
    rules = spec.rules
    if shares.is_local(spec.root, ctx.cwd):
        return "the path belongs to this machine"
    if rules.max_depth == 0 or not all(map(ctx.cwd.is_file, rules.ignore_files)):
        return "there is nothing to walk, or an ignore file is not a regular file"
    if rules.follow:
        return "a loop of links shows only from the top"
    if not rules.ignore_parent and (rules.ignore_names or rules.git_ignore):
        return "a subtree needs the ignore files above it"
    # Rules that belong to no directory see paths less a base, unless the root lies above that base. A subtree
    # of such a root may lie below it, and would then be matched differently.
    bases = [rules.glob_base or b""] if rules.globs else []
    if spec.root.startswith(b"/") and any(outside_rules.global_texts(rules, ctx).values()):
        bases.append(directory)
    root = spec.shown.removeprefix(b"./")
    for base in (base.removeprefix(b"./") for base in bases):
        if base != b"." and base.startswith(root) and len(base) > len(root):
            return "the path lies above the directory that some ignore rules start from"
    return ""
