"""deja cache."""

import os
import time

from dejafind.bench.results import amount
from dejafind.cli import console
from dejafind.contents.survey import Survey, survey
from dejafind.errors import UsageError
from dejafind.flags.parser import parse, suggestion
from dejafind.flags.table import CACHE_FLAGS, Command
from dejafind.query import CacheOptions
from dejafind.store.cache_directory import CacheDirectory, remove_pool, within

CACHE_DIR_FLAG = next(flag for flag in CACHE_FLAGS if "--cache-dir" in flag.names)

COMMAND = Command(
    "cache",
    "List, verify or clear the pools.",
    ["[FLAG...] list|verify|clear [PATH...]"],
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
        ("clear", "Remove pools."),
    ],
)


def run(arguments: list[str]) -> int:
    options = CacheOptions()
    action, *paths = parse(COMMAND, arguments, options) or ["list"]
    actions = {"list": _list, "verify": _verify, "clear": _clear}
    if action not in actions:
        raise UsageError(
            f"unknown action {action!r}{suggestion(action, actions) or '; use list, verify or clear'}"
        )
    home = CacheDirectory(options.cache_dir)
    pools = home.pools()[::-1]
    if paths:
        reals = [os.path.realpath(os.fsencode(path)) for path in paths]
        serving = {home.pool_of(home.tree_serving(real)) for real in reals}
        pools = [pool for pool in pools if pool[0] in serving or _is_under(survey(*pool).tree, reals)]
    if not pools:
        console.say(f"no pools{' for that' * bool(paths)} in {os.fsdecode(home.directory)}")
        return 0
    return actions[action](home, pools)


def _is_under(tree: bytes | None, directories: list[bytes]) -> bool:
    return tree is not None and any(within(tree, directory) for directory in directories)


def _name(found: Survey) -> str:
    name = os.fsdecode(found.tree or found.path)
    return name if name.isprintable() else repr(name)


def _list(home: CacheDirectory, pools: list[tuple[bytes, os.stat_result]]) -> int:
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
        console.say("  ".join([*map(str.rjust, cells, widths), tree]))
    total = sum(status.st_size for _, status in home.pools())
    console.say(
        f"{amount(total, 'bytes')} of {amount(home.cap, 'bytes')} used in {os.fsdecode(home.directory)}"
    )
    return 0


def _verify(home: CacheDirectory, pools: list[tuple[bytes, os.stat_result]]) -> int:
    status = 0
    for found in (survey(*pool, verify=True) for pool in pools):
        console.say(f"{_name(found)}: {'; '.join(found.faults) or 'intact'}")
        status |= bool(found.faults)
    if status:
        console.note("Searches read live whatever is damaged. `deja cache clear` starts afresh.")
    return status


def _clear(home: CacheDirectory, pools: list[tuple[bytes, os.stat_result]]) -> int:
    for path, _ in pools:
        remove_pool(path)
    freed = amount(sum(status.st_size for _, status in pools), "bytes")
    console.say(f"removed {len(pools)} pool{'s' * (len(pools) != 1)}, {freed}")
    return 0
