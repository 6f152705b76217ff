"""The directory of pools, and the settings that govern it."""

import os

from dejafind import _native
from dejafind.query.specs import CacheSettings
from dejafind.system.directory import within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.query.specs import CacheSpec

SUFFIX = b".pool"


def _xdg_directory(variable: bytes, fallback: bytes, ctx: "Context") -> bytes:
    """Our directory under an XDG base. As the specification says, a relative value counts as none."""
    base = ctx.env.get(variable, b"")
    return (base if base.startswith(b"/") else ctx.expand_user(fallback)) + b"/dejafind"


def _absolute(path: bytes, ctx: "Context") -> bytes:
    try:
        return ctx.cwd.absolute(path)
    except FileNotFoundError:  # the current directory is gone, so no pool will be found or made
        return path


def settings_path(ctx: "Context") -> bytes:
    """The caller's settings file, which need not exist. The path may be relative to `ctx.cwd`."""
    return (
        ctx.env.get(b"DEJA_CONFIG") or _xdg_directory(b"XDG_CONFIG_HOME", b"~/.config", ctx) + b"/config.toml"
    )


def pools_path(spec: "CacheSpec", ctx: "Context") -> bytes:
    """The caller's directory of pools, which need not exist. The path may be relative to `ctx.cwd`."""
    chosen = spec.directory or ctx.env.get(b"DEJA_CACHE_DIR")
    return chosen or _xdg_directory(b"XDG_CACHE_HOME", b"~/.cache", ctx)


def _read_settings(pools: bytes, ctx: "Context") -> CacheSettings:
    path = settings_path(ctx)
    if not (ctx.env.get(b"DEJA_CONFIG") or ctx.cwd.exists(path)):
        return CacheSettings()
    from dejafind.store import settings

    return settings.load(path, pools, ctx)


class CacheDirectory:
    """One caller's directory of pools. It keeps no context, so it can outlive the search that made it."""

    def __init__(self, spec: "CacheSpec", ctx: "Context") -> None:
        """Raises UsageError for a bad setting."""
        self._by_default = not (spec.directory or ctx.env.get(b"DEJA_CACHE_DIR"))
        path = pools_path(spec, ctx)
        self.directory = path if self._by_default and path.startswith(b"/") else _absolute(path, ctx)
        self.settings = spec.settings or _read_settings(self.directory, ctx)

    def forbids(self, real: bytes) -> bool:
        """Whether the settings say never to remember a resolved path."""
        return any(within(real, path) for path in self.settings.never)

    def pool_of(self, tree: bytes) -> bytes:
        """The path that a tree's pool has, or would have."""
        return b"%s/%016x%s" % (self.directory, _native.listing_key(b"%d:%s" % (os.geteuid(), tree)), SUFFIX)

    def tree_serving(self, real: bytes) -> bytes:
        """The nearest directory at or above a resolved path that has a pool; else the path itself."""
        tree = real
        while not os.access(self.pool_of(tree), os.F_OK):
            if tree == b"/":
                return real
            tree = os.path.dirname(tree)
        return tree

    def make(self) -> None:
        """Create the directory and any missing above it, for this user alone."""
        missing = []
        nearest = self.directory
        while nearest and not os.path.lexists(nearest):
            missing.append(nearest)
            nearest = os.path.dirname(nearest)
        # Under sudo with HOME kept, a directory made by root would lock its owner out.
        if self._by_default and missing and os.stat(nearest).st_uid not in (0, os.geteuid()):
            raise PermissionError(f"{os.fsdecode(nearest)} belongs to another user")
        for directory in reversed(missing):
            try:
                os.mkdir(directory, 0o700)
            except FileExistsError:
                pass

    def pools(self) -> list[tuple[bytes, os.stat_result]]:
        """This user's pools, the least recently used first."""
        found = []
        for name in os.listdir(self.directory) if os.path.isdir(self.directory) else ():
            if name[16:] == SUFFIX and not name[:16].strip(b"0123456789abcdef"):
                path = self.directory + b"/" + name
                try:
                    status = os.lstat(path)
                except FileNotFoundError:
                    continue
                if status.st_uid == os.geteuid():
                    found.append((path, status))
        return sorted(found, key=lambda pool: pool[1].st_mtime_ns)

    def keep_under_cap(self) -> None:
        """Remove the least recently used pools until the rest fit the cap."""
        pools = self.pools()
        total = sum(status.st_size for _, status in pools)
        for path, status in pools:
            if total > self.settings.cap:
                remove_pool(path)
                total -= status.st_size


def remove_pool(path: bytes) -> None:
    """Remove a pool and the files beside it. Searches that have it open keep their mapping."""
    for name in (path, path + b".new", path + b".lock"):
        try:
            os.unlink(name)
        except FileNotFoundError:
            pass
