"""Puts the content index between the files of a search and the pipeline, where that saves time."""

from dejafind.contents.background import IndexerLauncher, IndexJob
from dejafind.contents.index_filter import ContentQuery, IndexFilter
from dejafind.contents.segments import has_size_of_a_log, indexed_files
from dejafind.query.inputs import Batch, ExplicitPaths, ReadPlan
from dejafind.query.specs import WalkRules
from dejafind.query.stamps import FILE_COST, cost_of, stamp_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from dejafind.contents.index_filter import ContentFilter
    from dejafind.contents.log_filter import LogFilter
    from dejafind.context import Context
    from dejafind.engine.pools import SearchPools
    from dejafind.query.grep import GrepQuery
    from dejafind.query.inputs import Input
    from dejafind.scan.grep_plan import Plan
    from dejafind.store.store import Store
    from dejafind.tree.sources import FileSource
    from dejafind.tree.walk import WalkSpec

# Opening the index takes about as long as reading this much for each file in it.
_OPENING_COST_PER_FILE = 512
# Asking an open index takes about as long as scanning this much text in memory.
_ASKING_COST = 1 << 20
_FEW_FILES = _ASKING_COST // FILE_COST
# Times that cost. Such a tree gets no index by itself, and even finding its pool is not worth it.
_SMALL_TREE = 8
_MOST_DIRECTORIES = 16  # of a batch of named files, for each of which a pool is sought
_STAT_COST = FILE_COST // 5
_TOO_LITTLE = "scanning so little memory is quicker"
_TOO_FEW = "reading so few files is quicker"
_FORBIDDEN = "the settings say never to remember this path"


class FilteredFiles:
    """The files of one grep, less those and the parts of those that are known to have no match."""

    def __init__(
        self, pools: "SearchPools", query: "GrepQuery", plan: "Plan", ctx: "Context", follows_plans: bool
    ) -> None:
        """`follows_plans`: the pipeline is given each ReadPlan as it is."""
        self._pools = pools
        self._query = query
        self._ctx = ctx
        self._launcher = IndexerLauncher(query.cache, ctx)
        match = query.match
        by_file = plan.multiline or plan.per_file or match.null_data or match.invert
        self._wanted = ContentQuery(
            patterns=(plan.pattern, *plan.required),
            by_file=by_file,
            skips_binary=plan.detects_binary and match.binary == "skip",
            exact_totals=query.exact_totals,
            reports_every_file=plan.format.tells_every_file or match.invert,
            lines_suffice=not (plan.before or plan.after or match.stop_on_nonmatch),
            unpacks=query.read.decompress,
            detects_binary=plan.detects_binary,
            takes_excerpts=not (by_file or match.stop_on_nonmatch or query.read.io == "direct"),
            before=plan.before,
            after=plan.after,
            output_file=query.output_file,
        )
        # With further conditions or -v, a file that shows nothing may still match the first pattern.
        self._can_learn = follows_plans and not (plan.conditions or match.invert or query.read.decompress)
        self._planned_by: dict[Batch, ContentFilter] = {}
        self._log_filters: dict[Store, LogFilter] = {}
        self._named: dict[Store, _NamedFiles] = {}
        self._named_directory: bytes | None = None

    def record(self, plan: "ReadPlan", outcomes: bytes | None) -> None:
        """Tell the filter that made a plan what reading it found; None if nothing can be learned."""
        if (content_filter := self._planned_by.pop(plan, None)) and outcomes:
            content_filter.record(plan, outcomes)

    def _explain(self, why: str, store: "Store | None" = None) -> None:
        subject = "used only for logs" if store and store.manifest.logs else "not used"
        self._ctx.stats.note_once(f"index: {subject}, because {why}")

    def walked(self, source: "FileSource", spec: "WalkSpec") -> "Iterator[Input]":
        """What must be read of the files of one walk."""
        models = self._pools.models
        if (
            models
            and not self._wanted.unpacks
            and models.cost_of_tree(spec.real) <= _SMALL_TREE * _ASKING_COST
        ):
            self._explain(_TOO_LITTLE)
        elif store := self._pools.store_for_contents(spec.real):
            return self._through_index(store, source, spec)
        else:
            self._explain(_FORBIDDEN)
        return source.files(spec, self._ctx)

    def _through_index(self, store: "Store", source: "FileSource", spec: "WalkSpec") -> "Iterator[Input]":
        pools, ctx, stamped = self._pools, self._ctx, spec.replace(with_stamps=True)
        begun, segments, why_not = None, None, ""
        # A small part of a large tree is read sooner than the tree's index is opened.
        is_part = spec.real != store.tree and not (pools.models or store in pools.filters)
        if is_part and (opening_cost := indexed_files(store) * _OPENING_COST_PER_FILE):
            begun, is_worth_opening = _peek(source.files(stamped, ctx), opening_cost)
            why_not = "" if is_worth_opening else _TOO_FEW
        if not why_not:
            if store not in pools.filters:
                pools.filters[store] = IndexFilter(pools.content_index(store), self._wanted, ctx)
            segments = pools.filters[store]
            why_not = self._why_not_for_walk(segments, spec)
        if why_not and not (begun or self._may_gain_by_logs(store)):
            self._explain(why_not)
            yield from source.files(spec, ctx)
            return
        if why_not == _TOO_FEW or (why_not and not (store.manifest.logs or self._wanted.unpacks)):
            self._explain(why_not, store)
            segments = None
        job = IndexJob(root=spec.root, rules=spec.rules, archives=self._wanted.unpacks)
        before = self._unindexed_cost(store, segments)
        for batch in begun or source.files(stamped, ctx):
            is_tiny = batch.text and batch.count <= _FEW_FILES and cost_of(batch.stamps) <= _ASKING_COST
            if is_tiny and not self._wanted.unpacks:
                self._explain(_TOO_LITTLE)
                yield batch
                continue
            inputs = self._filtered(store, batch, segments)
            cost = self._unindexed_cost(store, segments) - before
            self._launcher.consider(store, spec.real, job, cost, damaged=self._is_damaged(store, segments))
            yield from inputs

    def _why_not_for_walk(self, segments: IndexFilter, spec: "WalkSpec") -> str:
        """Why the segments would not save a walk time; empty if they would."""
        index, is_served = segments.index, bool(self._pools.models)
        # Without an index, files still go through the filter if an indexer could start, to be costed.
        if not index.files:
            why = self._launcher.obstacle(index.store, spec.real)
            return why and f"there is none, and {why}"
        if is_served and (spec.real != index.store.tree or index.files <= _FEW_FILES):
            return ""  # it is asked only about the files that the walk gives
        return "" if segments.is_worth_using(has_stamps=is_served) else "it would rule out too little"

    def _may_gain_by_logs(self, store: "Store") -> bool:
        """Whether what a pool's logs may spare is worth a stat of every file."""
        if self._wanted.unpacks:
            return bool(store.manifest.logs or store.manifest.segments)
        if not store.manifest.logs:
            return False
        logs = self._logs(store)
        return logs.is_damaged or logs.index.text_size > indexed_files(store) * _STAT_COST

    def named(self, files: ExplicitPaths) -> "Iterator[Input]":
        """What must be read of some of the files that the user named."""
        from dejafind.engine import named_files

        cwd = self._ctx.cwd
        if self._named_directory is None:
            survey = cwd.survey(self._query.operands)
            paths = survey.paths.split(b"\0")
            if not survey.are_all_files:
                paths = [path for place, path in enumerate(paths) if path and not survey.is_directory(place)]
            self._named_directory = named_files.directory_for(paths, cwd) or b""
        if self._named_directory:
            yield from self._named_in(self._named_directory, files, self._query.operands)
        elif len(runs := [*named_files.by_directory(files.split())]) > _MOST_DIRECTORIES:
            self._explain("the named files lie in many directories that share only /")
            yield files
        else:
            for run in runs:
                yield from self._named_in(
                    named_files.directory_for(run, cwd) or b"/", ExplicitPaths(run), tuple(run)
                )

    def _named_in(
        self, real: bytes, files: ExplicitPaths, operands: "tuple[object, ...]"
    ) -> "Iterable[Input]":
        """`operands` are all those for the pool of this directory."""
        from dejafind.engine.named_files import trusted_stamps

        if not (store := self._pools.store_for_contents(real)):
            self._explain(_FORBIDDEN)
            return [files]
        if not (store.manifest.segments or store.manifest.logs) and (
            why := self._launcher.obstacle(store, real)
        ):
            self._explain(f"there is none, and {why}")
            return [files]
        named = self._named.setdefault(store, _NamedFiles())
        files.stamps = trusted_stamps(files, self._ctx.cwd, store.cache.settings.extra_trusted)
        if not named.segments and self._is_worth_opening_for(files, store):
            wanted = self._wanted.replace(skips_binary=False)
            named.segments = IndexFilter(self._pools.content_index(store), wanted, self._ctx)
        before = self._unindexed_cost(store, named.segments)
        inputs = self._filtered(store, files, named.segments)
        named.unindexed_cost += self._unindexed_cost(store, named.segments) - before
        is_damaged = self._is_damaged(store, named.segments)
        if named.unindexed_cost > 0 or is_damaged:
            # A job holds only so many names, so it starts with the first batch that is not indexed.
            named.job = named.job or IndexJob(
                root=real,
                rules=WalkRules(),
                archives=self._wanted.unpacks,
                files=operands[operands.index(files.split()[0]) :],
            )
            self._launcher.consider(store, real, named.job, named.unindexed_cost, damaged=is_damaged)
        return inputs

    def _is_worth_opening_for(self, files: ExplicitPaths, store: "Store") -> bool:
        """Whether the segments are. The files may be the first of many such batches."""
        cost = cost_of(files.stamps) - (self._logs(store).known_cost(files) if store.manifest.logs else 0)
        cost *= max(1, len(self._query.operands) // files.count)
        opening_cost = 0 if self._pools.models else indexed_files(store) * _OPENING_COST_PER_FILE
        if 0 < cost <= opening_cost:
            self._explain(_TOO_FEW, store)
        return cost > opening_cost

    def _logs(self, store: "Store") -> "LogFilter":
        if store not in self._log_filters:
            from dejafind.contents.log_filter import LogFilter

            self._log_filters[store] = LogFilter(
                store, self._wanted, self._ctx.stats.logs, is_served=bool(self._pools.models)
            )
        return self._log_filters[store]

    def _unindexed_cost(self, store: "Store", segments: IndexFilter | None) -> int:
        logs = self._log_filters.get(store)
        return (segments.unknown_cost if segments else 0) + (logs.unindexed_cost if logs else 0)

    def _is_damaged(self, store: "Store", segments: IndexFilter | None) -> bool:
        logs = self._log_filters.get(store)
        return bool((segments and segments.index.is_damaged) or (logs and logs.is_damaged))

    def _is_worth_asking_logs(self, store: "Store", batch: "Batch") -> bool:
        if self._wanted.unpacks:
            return True
        if store.manifest.logs and not (batch.text and self._logs(store).index.is_small):
            return True
        return has_size_of_a_log(batch.stamps)

    def _filtered(self, store: "Store", batch: "Batch", segments: IndexFilter | None) -> "list[Input]":
        """Put a batch with stamps through the segments, and what they pass through the logs."""
        unpacks = self._wanted.unpacks
        if segments and unpacks:
            from dejafind.blocks.conversions import archives_in

            batch = segments.plan(batch, archives_in(batch))
        elif segments:
            batch = segments.plan(batch)
        inputs: list[Input | None] = [batch]
        index = segments.index if segments else None
        if self._is_worth_asking_logs(store, batch) and (taken := self._logs(store).take_logs(batch, index)):
            pairs = zip(batch.parts(taken), [*taken.values(), None], strict=True)
            inputs = [given for pair in pairs for given in pair]
            if segments:
                segments.hand_over(b"".join([stamp_number(batch.stamps, place) for place in taken]))
        kept = [given for given in inputs if given and (not isinstance(given, Batch) or given.count)]
        if segments and self._can_learn and not isinstance(batch, ExplicitPaths):
            self._planned_by |= {plan: segments for plan in kept if isinstance(plan, ReadPlan)}
        return kept


class _NamedFiles:
    """What a search has made so far of the named files that one pool serves."""

    segments: IndexFilter | None = None
    job: IndexJob | None = None
    unindexed_cost = 0


def _peek(batches: "Iterator[Batch]", cost: int) -> "tuple[Iterator[Batch], bool]":
    """The same batches, and whether reading their files would cost that much."""
    seen = []
    for batch in batches:
        seen.append(batch)
        if (cost := cost - cost_of(batch.stamps)) <= 0:
            break
    return (batch for part in (seen, batches) for batch in part), cost <= 0
