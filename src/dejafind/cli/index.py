"""deja index."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dejafind.bench.results import amount
from dejafind.cli import console
from dejafind.cli.cache import CACHE_DIR_FLAG
from dejafind.contents.background import adopt_job
from dejafind.contents.indexing import Progress, index
from dejafind.engine.session import Session
from dejafind.errors import UsageError
from dejafind.flags.parser import parse
from dejafind.flags.table import Command, Flag, sets, stores, whole_number
from dejafind.query import CacheOptions, WalkRules


class IndexFlags(WalkRules, CacheOptions):
    dialect = "rg"
    threads = 0
    job = ""


_NO_IGNORE = {"ignore_dot": False, "ignore_vcs": False}

COMMAND = Command(
    "index",
    "Index the contents of a tree now.",
    ["[FLAG...] [PATH...]"],
    {
        "Flags": (
            Flag("--hidden", "Index hidden files too.", sets(hidden=True)),
            Flag("--no-ignore", "Index ignored files too.", sets(**_NO_IGNORE)),
            Flag("-L --follow", "Follow symbolic links.", sets(follow=True)),
            Flag("-j --threads", "Use this many threads.", stores("threads", whole_number), "COUNT"),
            CACHE_DIR_FLAG,
            Flag("--in-background", "", stores("job"), "JOB"),
        )
    },
    description="Indexes the files that `deja grep` would read under each PATH, or brings the index up to "
    "date. It can be interrupted, and goes on from there the next time. Nobody has to run it: a grep that "
    "reads a lot starts it in the background, unless DEJA_AUTO_INDEX is 0.",
    examples=[("linux/", "Index a tree before the first search.")],
)


def run(arguments: list[str]) -> int:
    options = IndexFlags()
    paths = parse(COMMAND, arguments, options)
    if options.job:
        return _in_background(options)
    for path in paths or ["."]:
        with Session(
            options, lambda error: console.warn(console.describe(error)), options.threads
        ) as session:
            with _bar(path) as progress:
                done = index(session, os.fsencode(path), options, progress, on_wait=console.warn)
            assert done
        live = f", {done.left_out:,} left to be searched live" if done.left_out else ""
        size = amount(done.pool_size, "bytes")
        console.say(
            f"{path}: {done.files:,} files, {done.added:,} newly indexed{live}; the pool takes {size}"
        )
    return 0


def _in_background(options: IndexFlags) -> int:
    try:
        root, options.cache_dir, filters = adopt_job(options.job)
    except (ValueError, EOFError, TypeError):
        raise UsageError("--in-background is for dejafind's own use") from None
    with Session(options, lambda _: None) as session:
        # Progress is first reported after the walk, which alone may need the search's directory.
        index(session, root, filters, lambda done, total: os.chdir("/"), in_background=True)
    return 0


@contextmanager
def _bar(path: str) -> Iterator[Progress]:
    if not os.isatty(2):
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
