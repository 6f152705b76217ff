"""Puts into words what a search reused, reread and skipped."""

import os

from dejafind.contents.index_filter import IndexFilter
from dejafind.engine.session import Session
from dejafind.errors import describe
from dejafind.store.store import Store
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


def explain(session: Session) -> list[str]:
    tally = session.tally
    lines = [line for store in session.stores.values() for line in _about(store)]
    if not lines:
        why = "the settings or the operands leave nothing to remember" if session.home else "--no-cache"
        lines = [f"pool: none ({why})"]
    read = sum(tally.counts.get(code, 0) for code in _READ)
    lines.append(f"directories: {tally.counts.get(walk.REUSED, 0)} reused, {read} read")
    lines += _reasons(tally, _READ) if session.stores else []
    lines.append(f"skipped: {sum(tally.counts.get(code, 0) for code in _SKIPPED)}")
    lines += _reasons(tally, _SKIPPED)
    lines.append(f"files statted: {tally.statted}")
    for index_filter in session.index_filters.values():
        lines += _contents(index_filter) if index_filter.checked else []
    return lines + session.notes


def _contents(index_filter: IndexFilter) -> list[str]:
    by_past = ", with a past search for this pattern" if index_filter.recalled else ""
    read = index_filter.checked - index_filter.ruled_out
    return [
        f"files: {index_filter.checked} checked, {index_filter.ruled_out} ruled out, {read} read",
        f"  {index_filter.ruled_out - index_filter.by_pieces} ruled out by the index{by_past}",
        f"  {index_filter.by_pieces} ruled out by reading a few of their pieces",
        f"  {index_filter.unknown} read because they are new, changed or not indexed",
    ]


def _about(store: Store) -> list[str]:
    lines = [f"pool: {os.fsdecode(store.path)}, for {os.fsdecode(store.tree)}"]
    if store.problem:
        lines.append(f"  not used: {describe(store.problem)}")
    unsaved = store.unsaved
    lines.append(f"  not saved: {describe(unsaved)}" if unsaved else f"  {store.written} bytes written")
    return lines


def _reasons(tally: walk.WalkStats, reasons: dict[int, str]) -> list[str]:
    lines = []
    for code, reason in reasons.items():
        if count := tally.counts.get(code):
            examples = [repr(os.fsdecode(path)) for path in tally.examples[code]]
            lines.append(f"  {count} {reason}: {', '.join(examples)}{', ...' * (count > len(examples))}")
    return lines
