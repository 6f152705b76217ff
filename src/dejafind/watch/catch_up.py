"""The work that a model's next search would otherwise do, or go without. Searches are right without it.

Each generator yields after about a millisecond, with the model's lock released.
"""

from collections.abc import Iterator
from contextlib import suppress

from dejafind._native import (
    ENTRY_CHANGED,
    ENTRY_IN_DOUBT,
    ENTRY_LACKS_TEXT,
    ENTRY_MAY_BE_MAPPED,
    ENTRY_NEEDED,
    ENTRY_OPENED,
    ENTRY_PRESUMED,
    ENTRY_REFUSED,
    ENTRY_STALE,
    ENTRY_TEXT_UNFIT,
    ENTRY_TEXT_WANTED,
    MOST_EXAMINED,
    PART_ALIGNMENT,
    STAMP_COLUMN,
)
from dejafind.context import Context
from dejafind.model.slots import WIDTH, Unanswerable, each, packed, runs
from dejafind.model.text_store import TextStore
from dejafind.model.tree_model import TreeModel
from dejafind.query import stamps
from dejafind.tree import freshness

LARGEST_TEXT = 64 << 20  # a larger file is read from the disk, in pieces
_LARGEST_RELOADED = 4 << 20  # after every change. A growing log would push all other text out
_LARGEST_BINARY = 1 << 20  # a search needs only the start of such a file, but opening it would cost more

_WORK_A_STEP = 50  # in the units of View.update
_STATS_A_STEP = 400
_BYTES_A_STEP = 1 << 20
_NEVER_SETTLED = -(1 << 63)


def update_views(model: TreeModel, ctx: Context) -> Iterator[None]:
    """List what has changed in each view, and enter what is new."""
    for view in reversed(list(model.views.values())):
        steps, has_more = view.update(ctx), True
        with suppress(Unanswerable):  # a search of it will say why
            while has_more:
                with model.lock:
                    work = 0
                    while work < _WORK_A_STEP and (has_more := view in model.views.values()):
                        if not (has_more := bool(step := next(steps, 0))):
                            break
                        work += step
                    if snapshot := view.snapshot:
                        if view.is_for_contents:
                            view.files_of(snapshot)
                        if view.is_for_names:
                            view.names_of(snapshot)
                        if view.is_for_programs:
                            view.outline_of(snapshot)
                yield


def examine_changed(model: TreeModel, *, retries_refused: bool) -> Iterator[None]:
    """Watch and examine the needed files that are new or changed, and take their stamps."""
    table, files = model.table, model.files
    with model.lock:
        changed = table.flagged(
            all=ENTRY_NEEDED | ENTRY_CHANGED, none=0 if retries_refused else ENTRY_REFUSED
        )
    for some in runs(changed, MOST_EXAMINED):
        with model.lock:
            files.examine(some)
        yield
    if model.is_overlay:
        with model.lock:
            unstamped = table.flagged(all=ENTRY_MAY_BE_MAPPED, none=ENTRY_CHANGED)
        yield from _restamp(model, unstamped)  # for their inodes
        with model.lock:
            files.rule_out_mappings(unstamped)
    with model.lock:
        stale = table.flagged(all=ENTRY_NEEDED | ENTRY_STALE, none=ENTRY_CHANGED)
    yield from _restamp(model, stale)


def _restamp(model: TreeModel, slots: bytes) -> Iterator[None]:
    for some in runs(slots, _STATS_A_STEP):
        with model.lock:
            model.files.restamp(some)
        yield


def confirm_ignore_files(model: TreeModel, ctx: Context) -> Iterator[None]:
    """Read again each ignore file that has been examined since it was read."""
    for verdicts in {view.verdicts for view in list(model.views.values())}:
        with model.lock:
            verdicts.check(b"", ctx)
        yield


def examine_opened(model: TreeModel, *, presumed: bool) -> Iterator[int]:
    """Take a lease on each file that was opened, and yield how many each step took.

    It takes either those that a search has presumed to be unchanged, or those that are still in doubt.
    """
    with model.lock:
        opened = model.table.flagged(any=ENTRY_PRESUMED if presumed else ENTRY_OPENED)
    for some in runs(opened, MOST_EXAMINED):
        with model.lock:
            model.files.examine(model.table.flagged(some, none=ENTRY_CHANGED))
        yield len(some) // WIDTH


def load_text(model: TreeModel, store: TextStore, *, wanted_only: bool) -> Iterator[None]:
    """Read needed files into memory. Those that a search had to read may evict what it did not use."""
    table = model.table
    needs = ENTRY_NEEDED | ENTRY_LACKS_TEXT | ENTRY_TEXT_WANTED * wanted_only
    hindrances = ENTRY_TEXT_UNFIT | (ENTRY_IN_DOUBT & ~ENTRY_OPENED)
    with model.lock:
        lacking = table.flagged(all=needs, none=hindrances)
        table.mark(lacking, 0, ENTRY_TEXT_WANTED)
    at = 0
    while at < len(lacking):
        with model.lock:
            some, size = _next_to_load(model, lacking[at : at + MOST_EXAMINED * WIDTH])
            at += len(some)
            if size > min(LARGEST_TEXT, store.budget // 4):
                table.mark(some, ENTRY_TEXT_UNFIT)
                continue
        if size > _LARGEST_RELOADED and not store.may_load_again(model, some):
            continue
        if not (room := store.reserve(model, size, may_evict=wanted_only)):
            return
        # An overlay's upper layer may be a tmpfs, where a store moves no stamp.
        settled = _NEVER_SETTLED if model.is_overlay else freshness.settled_before()
        with model.lock:
            some = table.flagged(some, none=hindrances)
            store.written(model, model.files.examine(some, (store.arena, *room, _LARGEST_BINARY, settled)))
        yield


def _next_to_load(model: TreeModel, slots: bytes) -> tuple[bytes, int]:
    """The first files that make a step, at least one, and the room that they need."""
    sizes, total = stamps.column(model.table.column(slots, STAMP_COLUMN), stamps.SIZE), 0
    for count, size in enumerate(sizes):
        if count and total + size > _BYTES_A_STEP:
            return packed(each(slots)[:count]), total
        total += size + PART_ALIGNMENT
    return slots, total
