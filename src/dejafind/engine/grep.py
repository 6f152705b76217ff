"""Joins the walk, the pipeline and the grep task, and tells the session what the search learned."""

import os
import stat

from dejafind.blocks import pipeline
from dejafind.blocks.inputs import ReadOptions
from dejafind.engine import inputs
from dejafind.query import Batch, CacheOptions, WalkRules
from dejafind.scan.grep_file import WINDOW, Findings
from dejafind.scan.grep_plan import Format, Plan, SearchOptions
from dejafind.scan.grep_task import GrepTask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterable, Iterator, Sequence

    from dejafind.blocks.inputs import Input
    from dejafind.engine.inputs import Operand
    from dejafind.engine.session import ContentQuery, Session
    from dejafind.engine.sorting import Sorter

_MOST_MAPPED_FILES = 10  # ripgrep's limit
_LARGEST_BINARY_LINE = 64 << 20


class GrepOptions(SearchOptions, WalkRules, CacheOptions, ReadOptions):
    dialect = "rg"
    sort = "path"  # or "modified", "accessed" or "created"
    reverse = False
    search_zip = False
    pre = ""  # a program whose output is searched in place of each file
    pre_globs: "Sequence[bytes]" = ()
    may_map = True  # whether to treat binary files as ripgrep does those it maps
    exact_totals = False  # the totals will be shown

    @property
    def is_in_walk_order(self) -> bool:
        return self.sort == "path" and not self.reverse


class Grep:
    """One search. Making it compiles the patterns, and so may raise PatternError."""

    def __init__(self, options: GrepOptions, format: Format) -> None:
        self._options = options
        self.plan = Plan(options, format)

    def _wanted(self, leave_out: tuple[int, int]) -> "ContentQuery | None":
        """What the index may rule files out by, if a file without a match shows nothing."""
        from dejafind.engine.session import ContentQuery

        options, plan = self._options, self.plan
        shows_other_files = options.invert or plan.passthru or plan.format.tells_every_file
        if shows_other_files or options.search_zip or options.pre or options.encoding != "auto":
            return None
        if options.exact_totals and leave_out != (0, 0):  # the output may be among the files ruled out
            return None
        skips_binary = plan.detects_binary and options.binary == "skip"
        return ContentQuery(
            [plan.pattern, *plan.required],
            skips_binary=skips_binary,
            exact_totals=options.exact_totals,
            within_lines=not (options.multiline or options.null_data),
            lines_suffice=not (plan.before or plan.after or plan.per_file or options.stop_on_nonmatch),
        )

    def findings(
        self, session: "Session | None", operands: "Sequence[Operand]", leave_out: tuple[int, int] = (0, 0)
    ) -> "Generator[Findings, None, None]":
        """What each block gave, in order. `leave_out` is the (device, inode) of the output.

        Without a session no directory is walked.
        """
        options = self._options
        sorter, wanted = _sorter(options), self._wanted(leave_out) if session else None

        def walk(root: bytes) -> "Iterator[Batch]":
            assert session
            session.expect_reading()
            return session.files(root, options, stamps=options.sort == "modified", wanted=wanted)

        found: Iterable[Input] = inputs.gather(operands, walk if session else None)
        if sorter:
            found = sorter.arrange(found)
        if options.search_zip or options.pre:
            from dejafind.blocks.conversions import through_filters

            found = through_filters(found, options.pre, options.pre_globs)
        task = GrepTask(self.plan, options.may_map and would_be_mapped(operands))
        results = pipeline.run(
            inputs.as_chosen(found, options),
            task,
            options,
            cuts=task.cuts,
            weigh=task.weigh,
            leave_out=leave_out,
        )
        outcomes = bytearray()
        try:
            for block, result in results:
                findings, ended = task.merge(block, result)
                batch = block.origin
                if isinstance(batch, Batch) and batch.stamps and not self.plan.conditions:
                    outcomes += ended
                    if len(outcomes) == batch.count:
                        if batch.learn:
                            batch.learn(bytes(outcomes))
                        outcomes.clear()
                yield findings
        finally:
            results.close()


def files(
    session: "Session | None", options: GrepOptions, operands: "Sequence[Operand]"
) -> "Iterable[Input]":
    """What would be searched, in order."""
    with_stamps = options.sort == "modified"
    found = inputs.gather(
        operands, (lambda root: session.files(root, options, stamps=with_stamps)) if session else None
    )
    sorter = _sorter(options)
    return sorter.arrange(found) if sorter else found


def _sorter(options: GrepOptions) -> "Sorter | None":
    if options.is_in_walk_order:
        return None
    from dejafind.engine.sorting import Sorter

    return Sorter(options.sort, options.reverse)


def would_be_mapped(operands: "Sequence[Operand]") -> bool:
    """ripgrep maps a few named files. Lines then run across NULs, so a disk image is not treated so."""
    if len(operands) > _MOST_MAPPED_FILES:
        return False
    try:
        for operand in operands:
            if not isinstance(operand, bytes) or not stat.S_ISREG((status := os.stat(operand)).st_mode):
                return False
            if status.st_size > _LARGEST_BINARY_LINE:
                with open(operand, "rb") as file:
                    if b"\0" in file.read(WINDOW):
                        return False
    except OSError:
        return False
    return True
