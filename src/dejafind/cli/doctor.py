"""`deja doctor`: tells what this machine and its file systems give a search."""

import os
import platform
import tempfile

from dejafind import __version__, _native, pool
from dejafind.cli import auto_start, server_control
from dejafind.cli.commands import CacheFlags
from dejafind.contents.guards import why_untrusted
from dejafind.context import Context
from dejafind.errors import DejaError, describe
from dejafind.flags.parser import parse
from dejafind.flags.table import CACHE_DIR_FLAG, Command
from dejafind.output.amounts import amount
from dejafind.server import report
from dejafind.store.cache_directory import CacheDirectory, settings_path
from dejafind.system import processors
from dejafind.system.file_systems import ADMISSIBLE, kind_of
from dejafind.tree import freshness

COMMAND = Command(
    "doctor",
    "Tell what this machine gives dejafind.",
    ["[FLAG...] [PATH...]"],
    {"Flags": (CACHE_DIR_FLAG,)},
    description="Tells the SIMD level, PCRE2's version, where pools go and how they are flushed, what the "
    "server holds, and whether the file system of each PATH is trusted. "
    "The status is 1 if PCRE2 is missing or no pool can be written.",
    examples=[("/mnt/share", "See why searches of a tree are not getting faster.")],
)

_WHY_UNTRUSTED = {
    ("vfat", "exfat"): "its stamps are coarse, and can be put back",
    ("proc", "sysfs"): "its stamps say nothing of its contents",
    ("nfs", "smb", "fuse", "9p", "ceph", "lustre", "gpfs"): "its stamps can lag behind a change",
}


def run(arguments: list[str], ctx: Context) -> int:
    """Print the report."""
    flags = CacheFlags()
    paths = parse(COMMAND, arguments, flags) or ["."]
    cache = CacheDirectory(flags.cache_spec(), ctx)
    trust = [line for path in paths for line in _trust(cache, path, ctx)]
    settings = os.fsdecode(settings_path(ctx))
    regexes, has_regexes = _regexes()
    flushing, can_write = _flushing(cache)
    used = amount(sum(status.st_size for _, status in cache.pools()), "bytes")
    lines = [
        ("dejafind", f"{__version__} on Python {platform.python_version()}, {platform.machine()}"),
        ("cores", str(processors.count())),
        ("SIMD", f"{_native.current_simd()} (this CPU runs {', '.join(_native.simd_levels())})"),
        ("PCRE2", regexes),
        ("settings", settings + " (not there, so the defaults hold)" * (not ctx.cwd.exists(settings))),
        ("pools", f"{os.fsdecode(cache.directory)}: {used} of {amount(cache.settings.cap, 'bytes')} used"),
        ("flush", flushing),
        *_server(cache, ctx),
        *trust,
    ]
    ctx.say("\n".join(f"{label:<10}{text}" for label, text in lines))
    return 0 if has_regexes and can_write else 1


def _regexes() -> tuple[str, bool]:
    try:
        version, has_jit = _native.pcre2_version()
    except OSError as error:
        return f"missing, so some patterns are refused: {error}", False
    return f"{version}, {'with' if has_jit else 'without'} its JIT", True


def _flushing(cache: CacheDirectory) -> tuple[str, bool]:
    """How pools are flushed, and whether one can be written. It makes one, since only a mapping can tell."""
    try:
        cache.make()
        with tempfile.TemporaryDirectory(dir=cache.directory) as scratch:
            method = pool.open(scratch + b"/probe", create=True).flush_method
    except (OSError, pool.PoolError) as error:
        return f"no pool can be written, so every search reads live: {describe(error)}", False
    if method != "msync":
        return f"{method} and a fence: the pools are on persistent memory", True
    return (
        f"msync: the pools are not on a DAX mapping (this CPU has {', '.join(_native.flush_methods())})",
        True,
    )


def _server(cache: CacheDirectory, ctx: Context) -> list[tuple[str, str]]:
    try:
        status = server_control.status(ctx)
    except (DejaError, OSError) as error:
        return [("server", describe(error))]
    if status:
        details = [*map(report.about_tree, status["trees"]), report.obstacle(status)]
        return [("server", report.summary(status)), *[("", line) for line in details if line]]
    return [("server", f"none is running; {auto_start.outlook(cache.settings, ctx)}")]


def _trust(cache: CacheDirectory, path: str, ctx: Context) -> list[tuple[str, str]]:
    descriptor = ctx.cwd.open(path, os.O_PATH)
    try:
        kind = kind_of(descriptor)
        of_contents = why_untrusted(descriptor, cache.settings.extra_trusted)
    finally:
        os.close(descriptor)
    real = ctx.cwd.resolve(os.fsencode(path))
    if cache.forbids(real):
        verdict = "nothing is remembered: never_remember in the settings covers it"
    elif not freshness.trusts_names(kind, cache.settings.extra_trusted):
        why = next(
            (why for kinds, why in _WHY_UNTRUSTED.items() if kind in kinds), "its stamps have not been tested"
        )
        verdict = f"not trusted, so everything is read live: {why}"
        if kind in ADMISSIBLE:
            verdict += f'. To trust it anyway, set trust_file_systems = ["{kind}"]'
    else:
        verdict = f"trusted for names, but not for contents: {of_contents}" if of_contents else "trusted"
    return [("path", os.fsdecode(real)), ("", f"on {kind}: {verdict}")]
