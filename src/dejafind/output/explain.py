"""Puts into words what a search reused, reread and skipped."""

import os

from dejafind.context import Context
from dejafind.errors import describe
from dejafind.output.amounts import amount
from dejafind.query.specs import CacheSpec
from dejafind.query.statistics import FilterStats, LogStats, PoolStats, Statistics, WalkStats
from dejafind.tree import scopes, walk

_READ = {
    walk.READ_NEW: "not in the pool",
    walk.READ_CHANGED: "changed",
    walk.READ_RECENT: "changed too lately to remember",
    walk.READ_UNTRUSTED: "on a file system whose stamps are not trusted",
    walk.READ_DAMAGED: "damaged in the pool",
}
_SKIPPED = {
    scopes.HIDDEN: "hidden",
    scopes.BY_GIT: "by git's ignore rules",
    scopes.BY_IGNORE_FILE: "by other ignore files",
    scopes.BY_GLOB: "by a glob",
    scopes.BY_TYPE: "by file type",
    walk.VETOED: "for a name they hold",
    walk.OTHER_FILE_SYSTEM: "on another file system",
}


def explain(stats: Statistics, cache: CacheSpec) -> list[str]:
    """The lines of --explain, for a search that has closed."""
    events = stats.walk or WalkStats()
    lines = [line for pool in stats.pools for line in _about_pool(pool)]
    if not lines:
        why = "this search needs none, or the settings forbid one" if cache.enabled else "--no-cache"
        lines = [f"pool: none ({why})"]
    lines.append(f"directories: {events.total([walk.REUSED])} reused, {events.total(_READ)} read")
    lines += _reasons(events, _READ) if stats.pools else []
    lines.append(f"skipped: {events.total(_SKIPPED)}")
    lines += _reasons(events, _SKIPPED)
    lines.append(f"files statted: {events.statted}")
    for files in stats.filters:
        lines += _about_files(files) if files.checked else []
    return lines + _about_logs(stats.logs) + stats.notes


def tell(command: str, lines: list[str], ctx: Context) -> None:
    """Add lines to the --explain of a command. Only grep's start with the program's name."""
    for line in lines:
        (ctx.warn if command.endswith("grep") else ctx.note)(line)


def _about_files(files: FilterStats) -> list[str]:
    by_past = ", with a past search for this pattern" if files.used_past_query else ""
    ruled_out = files.ruled_out + files.reported_unread
    return [
        f"files: {files.checked} checked, {ruled_out} ruled out, {files.checked - ruled_out} read",
        f"  {ruled_out} ruled out by the index{by_past}",
        f"  {files.unknown} read because they are new, changed or not indexed",
    ]


def _about_logs(logs: LogStats) -> list[str]:
    whole = sum(map(len, logs.whole.values()))
    if not (whole or logs.excerpted or logs.ruled_out):
        return []
    lines = [f"logs: {logs.ruled_out} ruled out, {logs.excerpted} read in part, {whole} read whole"]
    if logs.text_bytes:
        lines.append(
            f"  {amount(logs.read_bytes, 'bytes')} read of {amount(logs.text_bytes, 'bytes')} indexed"
        )
    return lines + [_reason(len(paths), reason, paths[:3]) for reason, paths in logs.whole.items()]


def _about_pool(pool: PoolStats) -> list[str]:
    lines = [f"pool: {os.fsdecode(pool.path)}, for {os.fsdecode(pool.tree)}"]
    if pool.open_error:
        lines.append(f"  not used: {describe(pool.open_error)}")
    error = pool.save_error
    lines.append(f"  not saved: {describe(error)}" if error else f"  {pool.written} bytes written")
    return lines


def _reasons(events: WalkStats, reasons: dict[int, str]) -> list[str]:
    met = [event for event in reasons if events.counts.get(event)]
    return [_reason(events.counts[event], reasons[event], events.examples[event]) for event in met]


def _reason(count: int, reason: str, paths: list[bytes]) -> str:
    examples = [repr(os.fsdecode(path)) for path in paths]
    return f"  {count} {reason}: {', '.join(examples)}{', ...' * (count > len(examples))}"
