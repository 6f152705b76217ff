"""`deja cache`: lists, verifies, prunes or removes pools."""

import os
import time

from dejafind.cli.commands import CacheFlags
from dejafind.contents import pruning
from dejafind.contents.survey import Survey, survey
from dejafind.context import Context
from dejafind.errors import UsageError
from dejafind.flags.parser import parse, suggestion
from dejafind.flags.table import CACHE_DIR_FLAG, Command
from dejafind.output.amounts import amount, number_of
from dejafind.store.cache_directory import CacheDirectory, remove_pool
from dejafind.system.directory import within

COMMAND = Command(
    "cache",
    "List, verify, prune or clear the pools.",
    ["[FLAG...] list|verify|prune|clear [PATH...]"],
    {"Flags": (CACHE_DIR_FLAG,)},
    description="With a PATH, only the pool that serves it and the pools of the trees under it are meant. "
    "Clearing loses nothing but time, and is safe while searches run.",
    examples=[
        ("list", "See what is remembered, and how much room it takes."),
        ("clear ~/src", "Forget a tree."),
    ],
    subcommands=[
        ("list", "Show each pool's tree, coverage, size and last use."),
        ("verify", "Check every checksum. The status is 1 if a pool is damaged."),
        ("prune", "Remove the pools of trees that are gone."),
        ("clear", "Remove pools."),
    ],
)


def run(arguments: list[str], ctx: Context) -> int:
    """Apply an action to the pools that the arguments name."""
    flags = CacheFlags()
    action, *paths = parse(COMMAND, arguments, flags) or ["list"]
    actions = {"list": _list, "verify": _verify, "prune": _prune, "clear": _clear}
    if action not in actions:
        raise UsageError(
            f"unknown action {action!r}{suggestion(action, actions) or '; use list, verify, prune or clear'}"
        )
    cache = CacheDirectory(flags.cache_spec(), ctx)
    pools = cache.pools()[::-1]
    if paths:
        reals = [ctx.cwd.resolve(os.fsencode(path)) for path in paths]
        serving = {cache.pool_of(cache.tree_serving(real)) for real in reals}
        pools = [pool for pool in pools if pool[0] in serving or _is_under(survey(*pool).tree, reals)]
    if not pools:
        ctx.say(f"no pools{' for that' * bool(paths)} in {os.fsdecode(cache.directory)}")
        return 0
    return actions[action](cache, pools, ctx)


def _is_under(tree: bytes | None, directories: list[bytes]) -> bool:
    return tree is not None and any(within(tree, directory) for directory in directories)


def _name(found: Survey) -> str:
    return _shown(found.tree or found.path)


def _shown(path: bytes) -> str:
    name = os.fsdecode(path)
    return name if name.isprintable() else repr(name)


def _list(cache: CacheDirectory, pools: list[tuple[bytes, os.stat_result]], ctx: Context) -> int:
    rows = [("SIZE", "LAST USED", "NAMES", "INDEXED FILES", "OUTDATED", "TEXT", "QUERIES", "TREE")]
    for found in (survey(*pool) for pool in pools):
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(found.last_used))
        counts = f"{found.names:,}", f"{found.files:,}", f"{found.outdated:,}"
        tree = _name(found) + "".join(f" ({fault})" for fault in found.faults)
        rows.append(
            (
                amount(found.size, "bytes"),
                used,
                *counts,
                amount(found.text_bytes, "bytes"),
                str(found.queries),
                tree,
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, tree in rows:
        ctx.say("  ".join([*map(str.rjust, cells, widths), tree]))
    total = sum(status.st_size for _, status in cache.pools())
    used, cap = amount(total, "bytes"), amount(cache.settings.cap, "bytes")
    ctx.say(f"{used} of {cap} used in {os.fsdecode(cache.directory)}")
    return 0


def _verify(cache: CacheDirectory, pools: list[tuple[bytes, os.stat_result]], ctx: Context) -> int:
    status = 0
    for found in (survey(*pool, verify=True) for pool in pools):
        ctx.say(f"{_name(found)}: {'; '.join(found.faults) or 'intact'}")
        status |= bool(found.faults)
    if status:
        ctx.note("Searches read live whatever is damaged. `deja cache clear` starts afresh.")
    return status


def _prune(cache: CacheDirectory, pools: list[tuple[bytes, os.stat_result]], ctx: Context) -> int:
    removed = []
    for path, status in pools:
        if (outcome := pruning.prune(path)) and outcome.doubt:
            ctx.say(f"{_shown(outcome.tree)}: kept, since {outcome.doubt}")
        elif outcome:
            ctx.say(f"{_shown(outcome.tree)}: gone")
            removed.append(status)
    _tell_removed(removed, ctx)
    return 0


def _clear(cache: CacheDirectory, pools: list[tuple[bytes, os.stat_result]], ctx: Context) -> int:
    for path, _ in pools:
        remove_pool(path)
    _tell_removed([status for _, status in pools], ctx)
    return 0


def _tell_removed(pools: list[os.stat_result], ctx: Context) -> None:
    freed = amount(sum(status.st_size for status in pools), "bytes")
    ctx.say(f"removed {number_of(len(pools), 'pool')}, {freed}")
