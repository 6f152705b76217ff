"""find on a cluster. The client opens the top of the tree, and workers walk the subtrees below it.

A subtree is walked as a root of its own. It then has the ignore rules of the whole search, since a walk reads
those of the directories above its root; `_why_not` lists the cases in which that does not hold.
"""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from dejafind.cluster import shares
from dejafind.cluster.helper import Job
from dejafind.cluster.link import Cluster, Task
from dejafind.cluster.worker_cache import RootedSession
from dejafind.engine.find import matchers_for
from dejafind.engine.session import Session
from dejafind.errors import DejaError
from dejafind.query import Batch, CacheOptions, Selection, WalkRules, fields_of
from dejafind.tree import freshness, git, scopes
from dejafind.tree.walk import KINDS, Walk

Fields = TypeVar("Fields")

_TASKS_PER_THREAD = 4
_LEVELS_OPENED = 3  # at most, by the client
_MOST_SUBTREES_PER_TASK = 256
_MOST_OUTPUT = 8 << 20  # a subtree that gives more is opened, and its parts go to later tasks
_LONGEST_OPENED_PATH = 3000  # its subtrees must still fit PATH_MAX


@dataclass
class _Subtree:
    """What lies below a directory."""

    path: bytes
    depth: int


_Step: TypeAlias = _Subtree | Batch | Exception


class FindJob(Job):
    def __init__(self, session: Session, walk: Walk) -> None:
        super().__init__(session, [walk.root, *walk.filters.ignore_files])
        self.root, self.real = walk.root, walk.real
        self.filters, self.selection = _only(WalkRules, walk.filters), _only(Selection, walk.selection)
        self.terminator, self.mark_directories = walk.terminator, walk.mark_directories
        self.environment = {
            "HOME": os.path.expanduser("~"),
            "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME"),
        }
        self.outside_rules = _outside_rules(self.filters, self.real)

    def prepare(self) -> None:
        seen = _outside_rules(self.filters, self.real)
        for path, text in self.outside_rules.items():
            if seen.get(path, b"") != text:
                raise DejaError(
                    f"a worker cannot see the ignore rules of {os.fsdecode(path)} as this machine does"
                )
        self.walker = _Walker(self, self.session)

    def walk_subtrees(self, steps: list[_Step]) -> list[_Step]:
        """The steps, with as many of the subtrees as there is room for replaced by what they hold."""
        done: list[_Step] = []
        room = _MOST_OUTPUT
        for step in steps:
            found = self.walker.walk(step) if isinstance(step, _Subtree) and room > 0 else [step]
            room -= sum(len(one.paths) for one in found if isinstance(one, Batch) and one is not step)
            done += found
        return done


class _Walker:
    def __init__(self, job: FindJob, session: RootedSession) -> None:
        self._job = job
        self._session = session
        self._matchers = matchers_for(job.selection)
        session.root = job.real

    def walk(self, subtree: _Subtree) -> list[_Step]:
        steps: list[_Step] = []
        size = 0
        walk = self._walk_of(subtree, steps)
        walk.terminator, walk.mark_directories = self._job.terminator, self._job.mark_directories
        for batch in RootedSession.walk(self._session, walk):
            steps.append(batch)
            if (size := size + len(batch.paths)) > _MOST_OUTPUT and len(subtree.path) < _LONGEST_OPENED_PATH:
                return self.open(subtree)
        return steps

    def open(self, subtree: _Subtree) -> list[_Step]:
        """The directory's own results, and between them the subtrees that the search enters."""
        job, steps = self._job, list[_Step]()
        found = self._list(self._walk_of(subtree, steps))
        entered: set[bytes] = set()
        if job.filters.max_depth is None or subtree.depth + 1 < job.filters.max_depth:
            walk = self._walk_of(subtree, [])
            walk.selection, walk.matchers = Selection(), ()
            walk.selection.types = ("d",)
            entered = {path for path in self._list(walk) if self._enters(path, is_found=path in found)}
        run: list[bytes] = []
        for path in sorted({*found, *entered}):
            run += [path] * (path in found)
            if path in entered:
                steps += [*self._entries(run, found), _Subtree(path, subtree.depth + 1)]
                run = []
        return steps + self._entries(run, found)

    def _enters(self, path: bytes, *, is_found: bool) -> bool:
        if is_found and self._job.selection.prune:
            return False
        try:
            return (
                not self._job.filters.one_file_system
                or os.stat(path).st_dev == os.stat(self._job.real).st_dev
            )
        except OSError:  # its own walk will report that
            return True

    def _list(self, walk: Walk) -> dict[bytes, int]:
        """The kind of each path one level down."""
        walk.filters.max_depth = 1
        return {
            path: kind
            for batch in RootedSession.walk(self._session, walk)
            for path, kind in zip(batch.paths.split(b"\0"), batch.kinds, strict=False)
        }

    def _entries(self, paths: list[bytes], kinds: dict[bytes, int]) -> list[_Step]:
        job = self._job
        ends = {KINDS["d"]: b"/" * job.mark_directories + job.terminator}
        text = b"".join([path + ends.get(kinds[path], job.terminator) for path in paths])
        return [Batch(text, len(paths), bytes(map(kinds.__getitem__, paths)))] if paths else []

    def _walk_of(self, subtree: _Subtree, errors: list[_Step]) -> Walk:
        job = self._job
        filters, selection = copy.copy(job.filters), copy.copy(job.selection)
        if filters.max_depth is not None:
            filters.max_depth -= subtree.depth
        selection.min_depth = max(selection.min_depth - subtree.depth, 0)
        # A search of the current directory shows no "./" in its results, but does in its errors.
        dot = "./" if subtree.depth and not job.root else ""

        def on_error(error: Exception) -> None:
            if isinstance(error, OSError):
                errors.append(OSError(error.errno, error.strerror, dot + os.fsdecode(error.filename)))
            elif not subtree.depth or str(error).startswith(os.fsdecode(subtree.path + b"/")):
                errors.append(type(error)(dot + str(error)))  # a bad rule further up has been told of

        return Walk(subtree.path, filters, selection, self._matchers, on_error)


class ClusterSession(RootedSession):
    """A session whose walks run on a cluster."""

    def __init__(
        self, cache: CacheOptions, on_error: Callable[[Exception], None], threads: int, scheduler: object
    ) -> None:
        super().__init__(cache, on_error, threads)
        self._cluster = Cluster(scheduler)

    def walk(self, walk: Walk) -> Iterator[Batch]:
        self.root = None
        job = FindJob(self, walk)
        if reason := _why_not(walk, job):
            self.notes.append(f"cluster: not used, because {reason}")
            yield from super().walk(walk)
            return
        self._cluster.begin(job)
        walker = _Walker(job, self)
        steps: list[_Step] = [_Subtree(walk.root, 0)]
        for _ in range(_LEVELS_OPENED):
            if _subtrees_in(steps) < _TASKS_PER_THREAD * self._cluster.threads:
                steps = [
                    one
                    for step in steps
                    for one in (walker.open(step) if isinstance(step, _Subtree) else [step])
                ]
        for step in self._finished(steps):
            if isinstance(step, Batch):
                yield step
            else:
                self._cluster.check(step)
                walk.on_error(step)
        self.notes.append(self._cluster.summary())

    def _finished(self, steps: list[_Step], depth: int = 0) -> Iterator[Batch | Exception]:
        for step, result in self._cluster.in_order(self._tasks(steps), depth):
            yield from self._finished(result, depth + 1) if isinstance(step, Task) else [step]

    def _tasks(self, steps: list[_Step]) -> Iterator[Task | Batch | Exception]:
        even_share = _subtrees_in(steps) // (_TASKS_PER_THREAD * self._cluster.threads)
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
                yield Task(FindJob.walk_subtrees, (group,), self._cluster.place(paths[0]))
                group, paths = [], []


def _subtrees_in(steps: Iterable[_Step]) -> int:
    return sum(isinstance(step, _Subtree) for step in steps)


def _only(kind: type[Fields], options: Fields) -> Fields:
    plain = kind()
    vars(plain).update(fields_of(options, kind))
    return plain


def _why_not(walk: Walk, job: FindJob) -> str:
    filters = walk.filters
    if shares.is_local(walk.root):
        return "the path belongs to this machine"
    if filters.max_depth == 0 or not all(os.path.isfile(path) for path in filters.ignore_files):
        return "there is nothing to walk, or an ignore file is not a regular file"
    if filters.follow:
        return "a loop of links shows only from the top"
    if not filters.ignore_parent and (filters.ignore_dot or filters.ignore_vcs):
        return "a subtree needs the ignore files above it"
    # Rules that belong to no directory start from a base, unless the root lies above that.
    bases = [filters.glob_base or b""] if filters.globs else []
    if any(text for path, text in job.outside_rules.items() if path in _global_files(filters)):
        bases += [job.directory] if walk.root.startswith(b"/") else []
    root = walk.shown.removeprefix(b"./")
    for base in (base.removeprefix(b"./") for base in bases):
        if base != b"." and base.startswith(root) and len(base) > len(root):
            return "the path lies above the directory that some ignore rules start from"
    return ""


def _global_files(filters: WalkRules) -> list[bytes]:
    paths = list(filters.ignore_files)
    if filters.ignore_vcs and filters.ignore_global:
        paths.append(git.global_excludes(filters.dialect, _read))
    if filters.ignore_dot and filters.ignore_own_global:
        paths.append(git.config_home() + b"/fd/ignore")
    return paths


def _outside_rules(filters: WalkRules, real: bytes) -> dict[bytes, bytes]:
    """The ignore files that are not in the tree, which a worker must see too."""
    paths = _global_files(filters)
    names = [b".ignore", b".fdignore"] * filters.ignore_dot + [b".gitignore"] * filters.ignore_vcs
    while real != b"/":
        real = os.path.dirname(real)
        paths += [os.path.join(real, name) for name in names]
    return {path: _read(path) for path in paths}


def _read(path: bytes) -> bytes:
    """A FIFO is not even opened, or its writer would be gone when the local walk comes to read it."""
    return scopes.read_regular(freshness.AT_CWD, path) if os.path.isfile(path) else b""
