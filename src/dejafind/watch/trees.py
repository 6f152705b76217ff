"""The server's trees: which have a model, how a search reaches one, and the thread that works on them all."""

import os
import select
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from dejafind import _native
from dejafind.contents.segments import ContentIndex
from dejafind.context import Context, new_context, process_context
from dejafind.dialects.walk_rules import FD_RULES, RG_RULES
from dejafind.errors import DejaError
from dejafind.model import batches
from dejafind.model.directories import EventsLost
from dejafind.model.open_indexes import OpenIndexes
from dejafind.model.slots import Unanswerable
from dejafind.model.text_store import TextStore
from dejafind.model.tree_model import TreeModel, WatchBudget
from dejafind.query.inputs import Batch
from dejafind.query.specs import REGULAR_FILES, CacheSpec
from dejafind.store.cache_directory import CacheDirectory
from dejafind.store.store import Store
from dejafind.system import inotify, leases
from dejafind.system import memory as machine_memory
from dejafind.system.directory import Directory, within
from dejafind.system.mounts import Mounts
from dejafind.tree.walk import WalkSpec
from dejafind.watch.status import TreeStatus
from dejafind.watch.tree import NEVER, Shared, WatchedTree, why_not_modelled

if TYPE_CHECKING:
    from dejafind.tree.sources import FileSource

_MOST_MEMORY, _SHARE_OF_MEMORY = 2_000_000_000, 0.1
# Of the trees that were taken on unasked. Each needs two inotify instances, and a user has 128.
_MOST_TREES, _MOST_CLOSING, _MOST_NEW_IN_A_SEARCH = 12, 4, 2

# All in seconds.
# Events are taken in batches. A program that reads files can fill a queue in 30 ms of one core's time.
_BETWEEN_DRAINS = max(0.001, 0.016 / (os.cpu_count() or 1))
_FOR_A_WAITING_SEARCH = 0.001  # to let it have the model's lock
_UNSEARCHED_FOR = 1800  # then a tree is dropped, unless it is watched by hand
_UNSEARCHED_WHEN_SHORT_FOR = 120  # likewise, if another tree lacks watches
_BETWEEN_MEMORY_CHECKS = 2.0
_TEXT_WORTH_CHECKING = 32 << 20  # with less, an idle server does not wake


def default_memory() -> int:
    """The budget for the whole process, if the settings give none."""
    return min(int(machine_memory.limit() * _SHARE_OF_MEMORY), _MOST_MEMORY)


class WatchedTrees:
    """Any thread may call it. Make it on the main thread, which alone can set how signals are handled."""

    def __init__(self, memory: int | None) -> None:
        """`memory` is the budget of the whole process, in bytes."""
        leases.guard_against_signals()
        self._lock = threading.RLock()  # for changes to `_trees`, which is replaced and never changed
        self._trees: dict[bytes, WatchedTree] = {}
        self._retired: list[TreeModel] = []
        self._shared = Shared(
            watches=WatchBudget(inotify.watch_limit() // 2),
            text=TextStore(default_memory() if memory is None else memory),
            indexes=OpenIndexes(),
            mounts=Mounts(),
            ctx=process_context(),
            retire=self._retire,
        )
        self._tidy_at = NEVER
        self._is_closed = False
        self._wakeup = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._thread = threading.Thread(target=self._run, name="trees", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # the trees are still listed, but searches walk them
            self._shared = self._shared.replace(obstacle="the server cannot start a thread")

    # For the server.

    def add(self, root: bytes, pools: bytes, ctx: Context, *, is_indexed: bool = True) -> None:
        """Watch a resolved path until it is removed. `pools` is the directory of its pool."""
        cache = CacheDirectory(CacheSpec(directory=pools), ctx)
        with self._lock:
            if (around := self._tree_of(root)) and around.root != root and not around.is_by_hand:
                self.remove(around.root)
            tree = self._tree_of(root) or self._take_on(root, cache)
            tree.indexing_context, tree.cache = tree.indexing_context or ctx, cache
            with suppress(Unanswerable):  # searches of its other parts will then make their own views
                _check_settings(root, cache)
                self._prepare(tree, root, ctx, reads_text=True)
            if not is_indexed:
                tree.index_soon()
        self._wake()

    def adopt(self, real: bytes, ctx: Context, *, reads_text: bool) -> None:
        """Get ready for searches of a resolved path, if a search of it would have its tree taken on."""
        with suppress(Unanswerable, DejaError, OSError):
            self._adopt(real, CacheDirectory(CacheSpec(), ctx), ctx, reads_text)

    def remove(self, root: bytes) -> None:
        """Stop watching a tree."""
        with self._lock:
            if tree := self._trees.get(root):
                self._trees = {other: one for other, one in self._trees.items() if other != root}
                tree.close()
        self._wake()

    def roots(self, *, by_hand: bool = False) -> list[bytes]:
        """Those of all trees, or of those that are watched by hand."""
        return [root for root, tree in self._trees.items() if tree.is_by_hand or not by_hand]

    def status(self) -> list[TreeStatus]:
        """The state of each tree, with every event up to now."""
        for tree in self._trees.values():
            try:
                if model := tree.model:
                    with model.lock:
                        tree.drain()
                tree.check_identity()
            except (EventsLost, OSError):
                self._restart(tree)
        self._wake()
        return [tree.status() for tree in self._trees.values()]

    def watches(self) -> tuple[int, int]:
        """How many inotify watches are held, and how many may be."""
        return self._shared.watches.taken, self._shared.watches.most

    def memory(self) -> tuple[int, int]:
        """The bytes that the whole process holds, and its budget."""
        return machine_memory.resident(), self._shared.text.budget

    def child_ended(self, process: int) -> None:
        """Note that an indexer has been reaped, so that a pool may have a new index."""
        for tree in self._trees.values():
            if tree.indexer == process:
                tree.indexer_ended()
            tree.work_soon(0)
        self._wake()

    def close(self) -> None:
        """Drop every tree, and end the thread."""
        self._is_closed = True
        for root in self.roots():
            self.remove(root)
        self._wake()
        if self._thread.is_alive():
            self._thread.join()

    # For the engine: see TreeModels in engine/resources.py.

    def source(self, ordinary: "FileSource", cache: CacheDirectory) -> "FileSource":
        """See TreeModels."""
        self._shared.text.searches += 1
        return _ModelledFiles(self, ordinary, cache)

    def cost_of_tree(self, real: bytes) -> float:
        """See TreeModels."""
        return tree.cost if (tree := self._tree_of(real)) and tree.model else float("inf")

    def open_store(self, cache: CacheDirectory, tree: bytes) -> Store:
        """See TreeModels."""
        return self._shared.indexes.open_store(cache, tree)

    def content_index(self, store: Store) -> ContentIndex:
        """See TreeModels."""
        return self._shared.indexes.content_index(store)

    def _answer(self, tree: WatchedTree, spec: WalkSpec, ctx: Context) -> batches.Answer:
        answer = None
        tree.keeps_text |= spec.for_reading
        try:
            model = tree.model_for_search()
            _check_root(spec, model, ctx)
            answer = batches.Answer(model, self._shared.text, spec, ctx)
            return answer
        except EventsLost:
            self._restart(tree)
            raise Unanswerable("the tree must be scanned again") from None
        except OSError as error:
            raise Unanswerable(error.strerror) from None
        finally:
            left_work = not answer or answer.is_new
            if tree.note_search(left_work=left_work, met_doubts=bool(answer and answer.in_doubt)):
                self._wake()

    # Which trees there are.

    def _tree_of(self, real: bytes) -> WatchedTree | None:
        trees = self._trees
        return trees.get(real) or next((tree for root, tree in trees.items() if within(real, root)), None)

    def _adopt(self, real: bytes, cache: CacheDirectory, ctx: Context, reads_text: bool) -> WatchedTree:
        root = _root_for(real, ctx)
        _check_settings(root, cache)
        if why := why_not_modelled(root):
            raise Unanswerable(why)
        with self._lock:
            if not (tree := self._tree_of(real)):
                if any(within(other, root) for other in self.roots(by_hand=True)):
                    raise Unanswerable("a part of the tree is watched by hand")
                if len(self._retired) >= _MOST_CLOSING or self._is_closed:
                    raise Unanswerable("the server is busy with other trees")
                unasked = [one for one in self._trees.values() if not one.is_by_hand]
                if len(unasked) >= _MOST_TREES:
                    self.remove(min(unasked, key=lambda one: one.last_searched).root)
                tree = self._take_on(root, cache)
            self._prepare(tree, real, ctx, reads_text=reads_text)
        self._wake()
        return tree

    def _take_on(self, root: bytes, cache: CacheDirectory) -> WatchedTree:
        """Add a tree, in place of any under it."""
        for inner in [other for other in self._trees if within(other, root)]:
            self.remove(inner)
        tree = WatchedTree(root, cache, self._shared)
        tree.start()
        self._trees = self._trees | {root: tree}
        return tree

    def _prepare(self, tree: WatchedTree, real: bytes, ctx: Context, *, reads_text: bool) -> None:
        """Have this and each later model of the tree ready for a plain find and grep in a directory."""
        tree.keeps_text |= reads_text
        tree.prepare = partial(
            _make_views, real, new_context(Directory(), ctx.env, -1, -1, -1), tree.keeps_text
        )
        if tree.model:
            tree.prepare(tree.model)
            tree.note_search(left_work=True, met_doubts=True)

    def _restart(self, tree: WatchedTree) -> None:
        with self._lock:
            if self._trees.get(tree.root) is tree:
                tree.restart()
        self._wake()

    def _retire(self, model: TreeModel) -> None:
        self._retired.append(model)
        self._wake()

    # The thread.

    def _wake(self) -> None:
        os.eventfd_write(self._wakeup, 1)

    def _run(self) -> None:
        while not self._is_closed:
            trees = list(self._trees.values())
            ready = self._wait(trees)
            for tree in trees:
                self._serve(tree, has_events=tree in ready)
            if self._retired:
                self._close_retired()
            if time.monotonic() >= self._tidy_at:
                self._tidy()
        self._close_retired()

    def _wait(self, trees: list[WatchedTree]) -> list[WatchedTree]:
        """Wait until something is due, and give the trees that have events."""
        poll, by_descriptor = select.poll(), {}
        poll.register(self._wakeup, select.POLLIN)
        for tree in trees:
            for queue in (model.file_events, model.directories.inotify) if (model := tree.model) else ():
                poll.register(queue.descriptor, select.POLLIN)
                by_descriptor[queue.descriptor] = tree
        now = time.monotonic()
        if trees:
            holds_much = self._shared.text.held_by() >= _TEXT_WORTH_CHECKING
            is_busy = not all(tree.is_settled for tree in trees)
            pause = _BETWEEN_MEMORY_CHECKS if holds_much or is_busy else _UNSEARCHED_FOR
            self._tidy_at = min(self._tidy_at, now + pause)
        due = min([self._tidy_at, *[tree.next_work for tree in trees]])
        ready = dict(poll.poll(None if due == NEVER else max(0, due - now) * 1000))
        if ready.pop(self._wakeup, None):
            os.eventfd_read(self._wakeup)
        if ready:
            time.sleep(_BETWEEN_DRAINS)
        elif any(tree.model and tree.model.lock.waiting for tree in trees):
            time.sleep(_FOR_A_WAITING_SEARCH)
        return [by_descriptor[descriptor] for descriptor in ready]

    def _serve(self, tree: WatchedTree, *, has_events: bool) -> None:
        try:
            if has_events:
                tree.drain()
            if tree.is_due_to_start:
                with self._lock:
                    if self._trees.get(tree.root) is tree:
                        tree.start()
            if tree.has_gone and not tree.is_by_hand:
                self.remove(tree.root)
            tree.work()
        except (EventsLost, OSError, MemoryError):
            self._restart(tree)
        except Exception:  # a bug must not leave a model that nobody drains
            traceback.print_exc()
            self.remove(tree.root)

    def _close_retired(self) -> None:
        while self._retired:
            self._shared.text.drop(self._retired[0])
            self._retired[0].close()
            del self._retired[0]
        self._shared.indexes.close_unless(lambda tree: any(within(root, tree) for root in self._trees))
        _native.trim_heap()

    def _tidy(self) -> None:
        """Give memory back if it is short, and drop the trees that nobody searches."""
        self._tidy_at, now = NEVER, time.monotonic()
        self._shared.text.give_back_excess()
        trees = self._trees.values()
        is_short = self._shared.watches.left_for_files() <= 0
        longest = _UNSEARCHED_WHEN_SHORT_FOR if is_short else _UNSEARCHED_FOR
        latest = max([tree.last_searched for tree in trees], default=now) if is_short else now
        unused = [tree for tree in trees if not tree.is_by_hand and latest - tree.last_searched >= longest]
        for tree in unused:
            self.remove(tree.root)
        for tree in self._trees.values() if unused else ():
            if tree.model and tree.model.directories.unwatched:  # only a new model gives those a watch
                self._restart(tree)


class _ModelledFiles:
    """The FileSource of one search."""

    def __init__(self, trees: WatchedTrees, ordinary: "FileSource", cache: CacheDirectory) -> None:
        self._trees = trees
        self._ordinary = ordinary
        self._cache = cache
        self._adoptions_left = _MOST_NEW_IN_A_SEARCH

    def files(self, spec: WalkSpec, ctx: Context) -> Iterator[Batch]:
        try:
            batches.check_supported(spec)
            _check_settings(spec.real, self._cache)
            tree = self._trees._tree_of(spec.real) or self._adopt(spec, ctx)
            if not tree.is_by_hand:
                tree.cache = self._cache
            return self._trees._answer(tree, spec, ctx).batches(ctx)
        except Unanswerable as why:
            ctx.stats.notes.append(f"model: not used, because {why}")
            return self._ordinary.files(spec, ctx)

    def _adopt(self, spec: WalkSpec, ctx: Context) -> WatchedTree:
        if not self._adoptions_left:
            raise Unanswerable("the search has many roots")
        self._adoptions_left -= 1
        return self._trees._adopt(spec.real, self._cache, ctx, spec.for_reading)


def _root_for(real: bytes, ctx: Context) -> bytes:
    """The tree to take on for a directory: the repository that holds it, or else itself. Never / or home."""
    home = ctx.cwd.resolve(ctx.expand_user(b"~"))
    if within(home, real) or real == b"/":
        raise Unanswerable("the server does not take on / or the home directory unasked")
    root = real
    while not (within(home, root) or root == b"/"):
        if os.path.lexists(root + b"/.git"):
            return root
        if os.path.ismount(root):
            break
        root = os.path.dirname(root)
    return real


def _check_settings(real: bytes, cache: CacheDirectory) -> None:
    if any(within(real, path) or within(path, real) for path in cache.settings.never):
        raise Unanswerable("the settings say never to remember a part of the tree")


def _check_root(spec: WalkSpec, model: TreeModel, ctx: Context) -> None:
    """The caller's path must lead to the directory that the model knows by the resolved one.

    It does not if a mount hides the current directory, or a link was pointed elsewhere just now.
    """
    descriptor = ctx.cwd.open(spec.root or b".", os.O_PATH | os.O_DIRECTORY)
    try:
        is_same = os.path.samestat(os.fstat(descriptor), os.lstat(spec.real))
        if not is_same or _native.plain_mount_of(descriptor) != model.mount:
            raise Unanswerable("it lies on another mount than its tree, or is encrypted")
    finally:
        os.close(descriptor)


def _make_views(real: bytes, ctx: Context, reads_text: bool, model: TreeModel) -> None:
    with model.lock, suppress(Unanswerable, OSError):
        for rules in (FD_RULES.replace(glob_base=b""), RG_RULES):
            view = model.view_for(WalkSpec(root=b"", real=real, rules=rules, where=REGULAR_FILES), ctx)
            view.is_for_contents |= reads_text and rules is RG_RULES
            view.is_for_names |= rules is not RG_RULES
