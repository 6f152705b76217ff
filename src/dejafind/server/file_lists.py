"""Tells `dejafind.find` and `dejafind.grep` which files a walk would give. engine/served_files.py asks.

Only a model answers. A caller does any other walk itself, since it can then stop early.
"""

import _thread
import os
import socket
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from dejafind.context import Context, new_context
from dejafind.engine import served_files, server_link
from dejafind.engine.find import FindSearch
from dejafind.engine.grep import GrepSearch
from dejafind.engine.resources import Resources
from dejafind.errors import DejaError
from dejafind.query.grep import GrepQuery, MatchSpec
from dejafind.query.inputs import Batch, ExplicitPaths
from dejafind.query.specs import CacheSpec, FindQuery, Query, Selection, WalkRules
from dejafind.scan.grep_plan import Format
from dejafind.server.admission import can_walk, is_same_to_us
from dejafind.server.answering import Answerer
from dejafind.server.client import Declined
from dejafind.store.cache_directory import CacheDirectory
from dejafind.system.directory import AT_CWD, Directory
from dejafind.system.sockets import peer_of
from dejafind.tree.walk import WalkSpec
from dejafind.watch.trees import WatchedTrees

if TYPE_CHECKING:
    from dejafind.tree.sources import FileSource

_MOST_AT_ONCE = 16

_Reply = list[tuple[bytes, int, bytes]]  # the paths, count and kinds of each batch


class FileLists:
    """Answers each question on a thread of its own."""

    def __init__(self, trees: WatchedTrees, answerer: Answerer, after_each: Callable[[], None]) -> None:
        self._resources = Resources(models=_OnlyModels(trees))
        self._answerer = answerer
        self._after_each = after_each
        self._free = threading.Semaphore(_MOST_AT_ONCE)

    def answer_soon(self, connection: socket.socket, question: dict[str, Any]) -> None:
        """Take the connection over. Closing it without a reply is the way to decline."""
        if self._free.acquire(blocking=False):
            try:
                _thread.start_new_thread(self._answer, (connection, question))
                return
            except RuntimeError:
                self._free.release()
        connection.close()

    def _answer(self, connection: socket.socket, question: dict[str, Any]) -> None:
        try:
            with suppress(Declined, DejaError, OSError):
                reply = self._files(peer_of(connection)[0], question)
                self._answerer.answered += 1
                server_link.send(connection, reply, [])
        except Exception:
            traceback.print_exc()
        finally:
            connection.close()
            self._free.release()
            self._after_each()

    def _files(self, process: int, question: dict[str, Any]) -> _Reply:
        if (
            not process
            or not served_files.INSTALLATION
            or question["installation"] != served_files.INSTALLATION
        ):
            raise Declined
        env, root, number = question["env"], question["root"], question["directory"]
        self._answerer.check_client(process, env)
        link = b"/proc/%d/cwd" % process if number == AT_CWD else b"/proc/%d/fd/%d" % (process, number)
        cwd = Directory(os.open(link, os.O_PATH | os.O_DIRECTORY))
        ctx = new_context(cwd, env, -1, -1, -1).replace(on_error=_decline, process=process)
        rules, cache = WalkRules(**question["rules"]), CacheSpec(directory=question["pools"])
        query = Query(operands=(root,), rules=rules, cache=cache)
        if not (can_walk(query, cwd, ctx) and is_same_to_us(root, cwd, process)):
            raise Declined
        fields: dict[str, Any] = query.as_dict()
        if "Selection" in question:
            finding = FindQuery(where=Selection(**question["Selection"]), **fields)
            with FindSearch(finding, ctx, self._resources) as found:
                return _packed(found)
        searching = GrepQuery(match=MatchSpec(**question["MatchSpec"]), **fields)
        with GrepSearch(searching, Format(), ctx, self._resources) as search:
            return _packed(search.inputs(searching.operands))


def _packed(inputs: Iterable[object]) -> _Reply:
    batches = []
    for batch in inputs:
        if not isinstance(batch, Batch) or isinstance(batch, ExplicitPaths):  # it is no longer a directory
            raise Declined
        batches.append((batch.paths, batch.count, batch.kinds))
    return batches


def _decline(error: Exception) -> NoReturn:
    """The caller's own walk will meet the error too, and pass it to its `on_error`."""
    raise Declined


class _OnlyModels:
    """The server's models, as TreeModels that decline in place of an ordinary walk."""

    def __init__(self, trees: WatchedTrees) -> None:
        self._trees = trees
        self.open_store = trees.open_store
        self.content_index = trees.content_index

    def cost_of_tree(self, real: bytes) -> float:
        return float("inf")  # the caller reads from the disk, so an index is worth asking in any tree

    def source(self, ordinary: "FileSource", cache: CacheDirectory) -> "FileSource":
        return self._trees.source(self, cache)

    def files(self, spec: WalkSpec, ctx: Context) -> Iterator[Batch]:
        raise Declined
