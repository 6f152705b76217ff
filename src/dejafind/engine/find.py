"""The engine's entry for a search by name."""

from dejafind.engine.search import Search
from dejafind.tree.name_matchers import matchers_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

    from dejafind.context import Context
    from dejafind.engine.resources import Resources
    from dejafind.engine.walks import Walks
    from dejafind.query.inputs import Batch
    from dejafind.query.specs import FindQuery


class FindSearch(Search):
    """Yields the selected entries in batches, in path order. Making it may raise PatternError."""

    walks: "Walks"

    def __init__(self, query: "FindQuery", ctx: "Context", resources: "Resources") -> None:
        self.query = query
        self._matchers = matchers_for(query.where)
        super().__init__(query, ctx, resources)
        self._source = self.walks.source
        if resources.cluster:
            self._source = resources.cluster.file_source(self._with_settings(query), self._source)

    def __iter__(self) -> "Iterator[Batch]":
        return self._closed_at_end(self._batches())

    def _batches(self) -> "Generator[Batch, None, None]":
        query = self.query
        for root in query.operands:
            if (served := self._from_server(root, query, query.where)) is not None:
                yield from served
                continue
            spec = self.walks.spec(
                root,
                query.where,
                self._matchers,
                terminator=query.terminator,
                mark_directories=query.mark_directories,
            )
            yield from self._source.files(spec, self.ctx)


class ProgramSearch(Search):
    """Yields the entries on which a program reaches an action, for one directory at a time."""

    walks: "Walks"

    def __init__(self, query: "FindQuery", ctx: "Context", resources: "Resources", **program: object) -> None:
        """`program` has the fields of WalkSpec that describe it."""
        self._where = query.where
        self._program = program
        super().__init__(query, ctx, resources)

    def under(self, root: bytes) -> "Iterator[Batch]":
        """As FileSource.files. Raises OSError if the root cannot be resolved."""
        spec = self.walks.spec(root, self._where, (), **self._program)
        return self._closed_at_end(batch for batch in self.walks.source.files(spec, self.ctx))
