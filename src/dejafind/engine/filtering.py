"""Puts the content index between a walk and the pipeline, where that saves time."""

from dejafind.contents.background import IndexerLauncher
from dejafind.contents.index_filter import ContentQuery, IndexFilter
from dejafind.contents.segments import indexed_files
from dejafind.query.stamps import FILE_COST, cost_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.contents.index_filter import ContentFilter
    from dejafind.context import Context
    from dejafind.engine.walks import Walks
    from dejafind.query.grep import GrepQuery
    from dejafind.query.inputs import Batch, ReadPlan
    from dejafind.scan.grep_plan import Plan
    from dejafind.store.store import Store
    from dejafind.tree.sources import FileSource
    from dejafind.tree.walk import WalkSpec

# Opening the index takes about as long as reading this much for each file in it.
_OPENING_COST_PER_FILE = 512
# Asking an open index takes about as long as scanning this much text in memory.
_ASKING_COST = 1 << 20
_FEW_FILES = _ASKING_COST // FILE_COST
_SMALL_TREE = (
    8  # times that cost. Such a tree gets no index by itself, and even finding its pool is not worth it
)
_TOO_LITTLE = "index: not used, because scanning so little memory is quicker"


class FilteredWalks:
    """The walks of one grep, less the files that are known to have no match."""

    def __init__(
        self, walks: "Walks", query: "GrepQuery", plan: "Plan", ctx: "Context", follows_plans: bool
    ) -> None:
        """`follows_plans`: the pipeline is given each ReadPlan as it is."""
        self._walks = walks
        self._ctx = ctx
        self._launcher = IndexerLauncher(query.cache, ctx)
        match = query.match
        self._wanted = ContentQuery(
            patterns=(plan.pattern, *plan.required),
            by_file=plan.multiline or plan.per_file or match.null_data or match.invert,
            skips_binary=plan.detects_binary and match.binary == "skip",
            exact_totals=query.exact_totals,
            reports_every_file=plan.format.tells_every_file or match.invert,
            lines_suffice=not (plan.before or plan.after or match.stop_on_nonmatch),
        )
        # With further conditions or -v, a file that shows nothing may still match the first pattern.
        self._can_learn = follows_plans and not (plan.conditions or match.invert)
        self._planned_by: dict[ReadPlan, ContentFilter] = {}

    def files(self, source: "FileSource", spec: "WalkSpec") -> "Iterator[Batch]":
        """The files of one walk that must be read."""
        if (models := self._walks.models) and models.cost_of_tree(spec.real) <= _SMALL_TREE * _ASKING_COST:
            self._ctx.stats.notes.append(_TOO_LITTLE)
            return source.files(spec, self._ctx)
        store = self._walks.store_for_contents(spec.real)
        return self._through_index(store, source, spec) if store else source.files(spec, self._ctx)

    def record(self, plan: "ReadPlan", outcomes: bytes | None) -> None:
        """Tell the filter that made a plan what reading it found; None if nothing can be learned."""
        if (content_filter := self._planned_by.pop(plan, None)) and outcomes:
            content_filter.record(plan, outcomes)

    def _through_index(self, store: "Store", source: "FileSource", spec: "WalkSpec") -> "Iterator[Batch]":
        walks, ctx, stamped = self._walks, self._ctx, spec.replace(with_stamps=True)
        begun = None
        # A small part of a large tree is read sooner than the tree's index is opened.
        is_part = spec.real != store.tree and not (walks.models or store in walks.filters)
        if is_part and (opening_cost := indexed_files(store) * _OPENING_COST_PER_FILE):
            begun, is_worth_opening = _peek(source.files(stamped, ctx), opening_cost)
            if not is_worth_opening:
                ctx.stats.notes.append("index: not used, because reading so few files is quicker")
                yield from begun
                return
        if store not in walks.filters:
            walks.filters[store] = IndexFilter(walks.content_index(store), self._wanted, ctx)
        index_filter = walks.filters[store]
        index = index_filter.index
        # Without an index, files still go through the filter if an indexer could start, to be costed.
        if not index.files:
            is_used = self._launcher.can_start(store, spec)
        elif walks.models and (spec.real != store.tree or index.files <= _FEW_FILES):
            is_used = True  # and asked only about the files that the walk gives
        else:
            is_used = index_filter.is_worth_using(has_stamps=bool(walks.models))
        if not is_used:
            why = "it would rule out too little" if index.files else "there is none"
            ctx.stats.notes.append(f"index: not used, because {why}")
            yield from begun or source.files(spec, ctx)
            return
        before = index_filter.unknown_cost
        for batch in begun or source.files(stamped, ctx):
            if batch.text and batch.count <= _FEW_FILES and cost_of(batch.stamps) <= _ASKING_COST:
                ctx.stats.notes.append(_TOO_LITTLE)
                yield batch
                continue
            plan = index_filter.plan(batch)
            self._launcher.consider(store, spec, index_filter.unknown_cost - before, damaged=index.is_damaged)
            if plan.count:
                if self._can_learn:
                    self._planned_by[plan] = index_filter
                yield plan


def _peek(batches: "Iterator[Batch]", cost: int) -> "tuple[Iterator[Batch], bool]":
    """The same batches, and whether reading their files would cost that much."""
    seen = []
    for batch in batches:
        seen.append(batch)
        if (cost := cost - cost_of(batch.stamps)) <= 0:
            break
    return (batch for part in (seen, batches) for batch in part), cost <= 0
