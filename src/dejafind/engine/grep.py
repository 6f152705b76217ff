"""The engine's entry for a search of contents: it joins the walk, the index, the pipeline and the task."""

import stat

from dejafind._native import WINDOW
from dejafind.blocks import pipeline
from dejafind.engine.operands import inputs_of
from dejafind.engine.search import Search
from dejafind.query.inputs import ExplicitPaths, ReadPlan
from dejafind.query.specs import REGULAR_FILES
from dejafind.query.stamps import ARCHIVE_COST
from dejafind.scan.grep_plan import Plan
from dejafind.scan.grep_task import GrepTask
from dejafind.scan.prefilter import prefilter_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterable, Iterator, Sequence

    from dejafind.context import Context
    from dejafind.engine.filtering import FilteredFiles
    from dejafind.engine.resources import Resources
    from dejafind.query.grep import GrepQuery
    from dejafind.query.inputs import Input, Operand
    from dejafind.scan.grep_plan import Drain, Findings, Format
    from dejafind.system.directory import Directory, Survey
    from dejafind.tree.sources import FileSource

_MOST_MAPPED_FILES = 10  # ripgrep's limit
_LARGEST_BINARY_LINE = 64 << 20
# Named files of fewer bytes are read sooner than the code for pools is loaded, or in a server, than it runs.
_WORTH_A_POOL, _WORTH_A_POOL_IF_SERVED = 16 << 20, 2 << 20


class _FileSearch(Search):
    """Finds the files of a GrepQuery, in the order that it asks for."""

    query: "GrepQuery"
    _filtered: "FilteredFiles | None" = None
    _reads = _filters_named = False
    _wanted_files = REGULAR_FILES

    def inputs(self, operands: "Sequence[Operand]", source: "FileSource | None" = None) -> "Iterable[Input]":
        """What must be read of some operands. `source` gives the files of directories, if not a walk."""
        query, ctx, walks = self.query, self.ctx, self.walks

        def walk(root: bytes) -> "Iterable[Input]":
            assert walks
            may_ask = not (source or query.read.converts)  # a server would judge the files' own bytes
            if may_ask and (served := self._from_server(root, query, query.match)) is not None:
                return served
            spec = walks.spec(
                root, self._wanted_files, with_stamps=query.sort == "modified", for_reading=self._reads
            )
            if self._filtered:
                return self._filtered.walked(source or walks.source, spec)
            return (source or walks.source).files(spec, ctx)

        found = inputs_of(operands, ctx, walk if walks else None)
        if self._filtered and self._filters_named and operands is query.operands:
            found = _with_named_files_filtered(found, self._filtered)
        if query.is_in_walk_order:
            return found
        from dejafind.engine.sorting import sorted_inputs

        return sorted_inputs(found, query.sort, ctx.cwd, reverse=query.reverse)


class FileListing(_FileSearch):
    """Yields what a query would search, without reading it."""

    def __init__(self, query: "GrepQuery", ctx: "Context", resources: "Resources") -> None:
        super().__init__(query, ctx, resources)
        self.query = query

    def __iter__(self) -> "Iterator[Input]":
        return self._closed_at_end(given for given in self.inputs(self.query.operands, None))


class GrepSearch(_FileSearch):
    """Yields what each block gave, in order. Making it compiles the patterns, and may raise PatternError."""

    _reads = True

    def __init__(
        self,
        query: "GrepQuery",
        format: "Format",
        ctx: "Context",
        resources: "Resources",
        drain: "Drain | None" = None,
    ) -> None:
        """`drain` takes the items of findings that are not complete yet, so that none grows without bound."""
        self.drain = drain
        self.plan = self._new_plan(query, format)
        if device := resources.device:
            self.plan.kernel = device.grep_kernel(self.plan)
            query = query.replace(read=device.reading(query.read))
        super().__init__(query, ctx, resources)
        self.query = query
        # Sorting and direct I/O make inputs of their own from a ReadPlan.
        self._follows_plans = query.is_in_walk_order and query.read.io != "direct"
        if query.cache.enabled:
            self._choose_filters()

    def _choose_filters(self) -> None:
        query, ctx, resources = self.query, self.ctx, self.resources
        if obstacle := self._obstacle_to_index():
            ctx.stats.notes.append(f"index: not used, because {obstacle}")
            return
        survey = ctx.cwd.survey(query.operands)
        cost = survey.size * (ARCHIVE_COST if query.read.decompress else 1)
        least = _WORTH_A_POOL_IF_SERVED if resources.models else _WORTH_A_POOL
        self._filters_named = cost >= least and not resources.cluster
        if not self._filters_named and ctx.stats.walk:
            ctx.stats.notes += _why_not_for_named(query, survey, resources)
        if self._filters_named and not self._pools:
            from dejafind.engine.named_files import may_have_index

            if not may_have_index([path for path in survey.paths.split(b"\0") if path], query.cache, ctx):
                return
            from dejafind.engine.pools import SearchPools

            self._pools = SearchPools(query, ctx, resources)
        if self._pools:
            from dejafind.engine.filtering import FilteredFiles

            self._filtered = FilteredFiles(self._pools, query, self.plan, ctx, self._follows_plans)

    def _new_plan(self, query: "GrepQuery", format: "Format") -> Plan:
        return Plan(query.match, format)

    def _new_task(self, as_if_mapped: bool) -> GrepTask:
        return GrepTask(self.plan, as_if_mapped, self.drain)

    def _obstacle_to_index(self) -> str:
        """Why it would not help to know which files have no match; empty if it would."""
        query, match, plan = self.query, self.query.match, self.plan
        if query.read.preprocessor or match.encoding != "auto":
            return "the text that is searched is not the files' own"
        if query.exact_totals and query.output_file != (0, 0):
            return "the totals depend on which file is the output"
        # With -v, it is enough to know that a file is not empty only if no line is shown or counted.
        first_line_decides = plan.format.first_hit_is_enough and not (
            plan.conditions or plan.multiline or match.stop_on_nonmatch
        )
        if plan.passthru or (match.invert and not first_line_decides):
            return "the lines without a match are needed"
        if (match.invert or plan.format.tells_every_file) and not self._follows_plans:
            return "every file is reported, and would be read anyway"
        return ""

    def __iter__(self) -> "Iterator[Findings]":
        if cluster := self.resources.cluster:
            return self._closed_at_end(cluster.grep(self._with_settings(self.query), self))
        return self._closed_at_end(self.findings(self.query.operands))

    def findings(
        self, operands: "Sequence[Operand]", source: "FileSource | None" = None
    ) -> "Generator[Findings, None, None]":
        """Search some operands in this process. `source` gives the files of directories, if not a walk."""
        query = self.query
        as_if_mapped = query.may_map and would_be_mapped(query.operands, self.ctx.cwd)
        task = self._new_task(as_if_mapped)
        results = pipeline.run(
            self.inputs(operands, source),
            task,
            query.read,
            self.ctx,
            threads=query.threads,
            buffers=self.resources.buffers,
            cuts=task.cuts,
            weigh=task.weigh,
            leave_out=query.output_file,
            prefilter=None if self.resources.device else prefilter_for(query, self.plan, as_if_mapped),
            is_repeatable=True,
        )
        outcomes, stamp_mismatch = bytearray(), False
        try:
            for block, result in results:
                findings, ended = task.merge(block, result)
                if self._filtered and isinstance(plan := block.origin, ReadPlan):
                    outcomes += ended
                    stamp_mismatch |= block.stamp_mismatch
                    if len(outcomes) == plan.count:
                        # After a mismatch, what was found is not true of the files that have those stamps.
                        self._filtered.record(plan, None if stamp_mismatch else bytes(outcomes))
                        outcomes, stamp_mismatch = bytearray(), False
                yield findings
        finally:
            results.close()


def _with_named_files_filtered(inputs: "Iterable[Input]", filtered: "FilteredFiles") -> "Iterator[Input]":
    for given in inputs:
        yield from filtered.named(given) if isinstance(given, ExplicitPaths) else [given]


def _why_not_for_named(query: "GrepQuery", survey: "Survey", resources: "Resources") -> list[str]:
    """For --explain, if there are operands that are not directories."""
    if all(not one or survey.is_directory(place) for place, one in enumerate(query.operands)):
        return []
    why = "reading so little is quicker" if survey.size else "they have no size, or are no files"
    why = "a cluster reads them" if resources.cluster else why
    return [f"index: not used for the named inputs, because {why}"]


def would_be_mapped(operands: "Sequence[Operand]", cwd: "Directory") -> bool:
    """Whether ripgrep would map these files, as it does a few named ones.

    Lines of a mapped file run across NULs, and a disk image would be one huge line. So it is not treated so.
    """
    if len(operands) > _MOST_MAPPED_FILES:
        return False
    survey = cwd.survey(operands)
    if not survey.are_all_files or survey.size <= _LARGEST_BINARY_LINE:
        return survey.are_all_files
    try:
        for operand in operands:
            if not isinstance(operand, bytes) or not stat.S_ISREG((status := cwd.stat(operand)).st_mode):
                return False
            if status.st_size > _LARGEST_BINARY_LINE and b"\0" in cwd.read(operand, WINDOW):
                return False
    except OSError:  # reading the file will report it
        return False
    return True
