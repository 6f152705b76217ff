"""What the engine's entries share: how a search begins, walks a root and ends."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any, Self, TypeVar

    from dejafind.context import Context
    from dejafind.engine.pools import SearchPools
    from dejafind.engine.resources import Resources
    from dejafind.engine.walks import Walks
    from dejafind.query.inputs import Batch
    from dejafind.query.record import Record
    from dejafind.query.specs import Query

    Results = TypeVar("Results", bound=Generator[Any, None, None])
    SomeQuery = TypeVar("SomeQuery", bound=Query)


class Search:
    """One run of a query. Iterating gives the results lazily, so a caller that stops early ends the work.

    Use it as a context manager, and write the output inside: leaving saves what the search learned.
    """

    walks: "Walks | None" = None  # None if the query has no rules
    _pools: "SearchPools | None" = None  # the walks, or what a search of named files has in their place
    _results: "Generator[Any, None, None] | None" = None
    _may_ask = True  # no server has failed to tell the files of a root

    def __init__(self, query: "Query", ctx: "Context", resources: "Resources") -> None:
        """Raises UsageError for a bad setting."""
        self.ctx = ctx
        self.resources = resources
        if query.rules:
            # Imported here, because for a search of files and pipes it would be a quarter of the start-up.
            from dejafind.engine.walks import Walks

            self.walks = self._pools = Walks(query, ctx, resources)

    def _closed_at_end(self, results: "Results") -> "Results":
        self._results = results
        return results

    def _from_server(self, root: bytes, query: "Query", wanted: "Record") -> "list[Batch] | None":
        """The files of a root, if the query is to ask a server and one tells them."""
        if not (query.cache.asks_server and query.cache.enabled and self._may_ask) or self.resources.cluster:
            return None
        from dejafind.engine.served_files import files_from_server

        batches = files_from_server(root, query, wanted, self.ctx)
        self._may_ask = batches is not None
        return batches

    def _with_settings(self, query: "SomeQuery") -> "SomeQuery":
        """The query with what the settings file said, for a process that may not see that file."""
        pools = self.walks and self.walks.pools
        return query.replace(cache=query.cache.replace(settings=pools.cache.settings)) if pools else query

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.ctx.cwd.surveyed = None
        if self._results:
            self._results.close()
        # A generator that was left open is closed at exit, when nothing can be imported any more.
        if self._pools and kind is not KeyboardInterrupt and not sys.is_finalizing():
            self._pools.close(is_answer_wanted=kind not in (GeneratorExit, BrokenPipeError))
