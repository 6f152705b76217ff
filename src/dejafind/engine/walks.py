"""One search's walks: which source gives their files, which pools serve them, and when those are saved."""

from dejafind.engine.pools import SearchPools
from dejafind.query.specs import IndexQuery
from dejafind.tree.sources import LiveWalk, PooledWalk
from dejafind.tree.walk import WalkSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind import _native
    from dejafind.context import Context
    from dejafind.engine.resources import Resources
    from dejafind.query.specs import Query, Selection
    from dejafind.store.store import Store
    from dejafind.tree.sources import FileSource


class Walks(SearchPools):
    """The sources and pools of one search."""

    def __init__(self, query: "Query", ctx: "Context", resources: "Resources") -> None:
        assert query.rules
        self._rules = query.rules
        self._threads = query.threads
        super().__init__(query, ctx, resources)
        self._pooled: PooledWalk | None = None
        self.source: FileSource = LiveWalk()
        if pools := self._own_pools:
            self.source = self._pooled = PooledWalk(pools, must_learn=isinstance(query, IndexQuery))
            if self.models:
                self.source = self.models.source(self.source, pools.cache)

    def spec(
        self, root: bytes, where: "Selection", matchers: "tuple[_native.Matcher, ...]" = (), **more: object
    ) -> WalkSpec:
        """The walk of one root under the query's rules. `more` has any other fields."""
        real = self._ctx.cwd.resolve(root)
        spec = WalkSpec(
            root=root, real=real, rules=self._rules, where=where, matchers=matchers, threads=self._threads
        )
        return spec.replace(**more) if more else spec

    def _save_listings(self) -> "list[Store]":
        return self._pooled.save() if self._pooled else []

    def _let_go(self) -> None:
        super()._let_go()
        self.source, self._pooled = LiveWalk(), None
