"""`deja index`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dejafind.cli.commands import CacheFlags
from dejafind.contents.background import read_job
from dejafind.contents.indexing import Progress
from dejafind.context import Context
from dejafind.dialects.walk_rules import RG_RULES, without_ignore_files
from dejafind.engine.indexing import NamedFiles, index
from dejafind.errors import UsageError, describe
from dejafind.flags.parser import parse
from dejafind.flags.table import CACHE_DIR_FLAG, Command, Flag, stores, whole_number
from dejafind.output.amounts import amount, number_of
from dejafind.query.specs import CacheSpec, IndexQuery


class IndexFlags(CacheFlags):
    """What the flags of `deja index` set."""

    hidden = follow = no_ignore = archives = False
    threads = 0
    job = ""


COMMAND = Command(
    "index",
    "Index the contents of a tree now.",
    ["[FLAG...] [PATH...]"],
    {
        "Flags": (
            Flag("--hidden", "Index hidden files too.", {"hidden": True}),
            Flag("--no-ignore", "Index ignored files too.", {"no_ignore": True}),
            Flag("-L --follow", "Follow symbolic links.", {"follow": True}),
            Flag("-z --search-zip", "Index the text of archives too, from now on.", {"archives": True}),
            Flag("-j --threads", "Use this many threads.", stores("threads", whole_number), "COUNT"),
            CACHE_DIR_FLAG,
            Flag("--in-background", "", stores("job"), "JOB"),
        )
    },
    description="Indexes the files that `deja grep` would read under each PATH, or brings the index up to "
    "date. It can be interrupted, and goes on from there the next time. Nobody has to run it: a grep that "
    "reads a lot starts it in the background, unless DEJA_AUTO_INDEX is 0, CI is set, or the settings say "
    "auto_start = false.",
    examples=[("linux/", "Index a tree before the first search."), ("-z logs/", "Rotated logs too.")],
)


def run(arguments: list[str], ctx: Context) -> int:
    """Index each path in turn, and tell what was done."""
    flags = IndexFlags()
    paths = parse(COMMAND, arguments, flags)
    if flags.job:
        return _in_background([flags.job, *paths], ctx)
    rules = without_ignore_files(RG_RULES) if flags.no_ignore else RG_RULES
    rules = rules.replace(hidden=flags.hidden, follow=flags.follow)
    reporting = ctx.replace(on_error=lambda error: ctx.warn(describe(error)))
    for path in paths or ["."]:
        query = IndexQuery(
            operands=(os.fsencode(path),), rules=rules, cache=flags.cache_spec(), threads=flags.threads
        )
        with _progress_bar(path, ctx) as progress:
            done = index(query, reporting, progress, archives=flags.archives, on_wait=ctx.warn)
        assert done
        live = f", {done.left_out:,} left to be searched live" if done.left_out else ""
        size = amount(done.pool_size, "bytes")
        files = number_of(done.files, "file")
        ctx.say(f"{path}: {files}, {done.added:,} newly indexed{live}; the pool takes {size}")
    return 0


def _in_background(words: list[str], ctx: Context) -> int:
    try:
        start, pools, job = read_job(words)
    except (ValueError, EOFError, TypeError):
        raise UsageError("--in-background is for dejafind's own use") from None
    # Only the walk may need the search's directory. Leaving it at the first report of progress, which comes
    # after the walk, lets its file system be unmounted.
    os.chdir(start)
    query = IndexQuery(
        operands=(job.root,), rules=job.rules, cache=CacheSpec(directory=pools), in_background=True
    )
    source = NamedFiles(job.files) if job.files else None
    index(query, ctx, lambda done, total: os.chdir("/"), source=source, archives=job.archives)
    return 0


@contextmanager
def _progress_bar(path: str, ctx: Context) -> Iterator[Progress]:
    if not ctx.err.is_terminal():
        yield lambda done, total: None
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("Indexing {task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    # It is redrawn with each segment. Redrawing by the clock would need a thread, and there may be none.
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, console=terminal, transient=True, auto_refresh=False) as bar:
        task = bar.add_task(repr(path)[1:-1], total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
