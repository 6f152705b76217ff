"""The directory of pools, and the settings that govern it."""

import os

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

SUFFIX = b".pool"


def _base(variable: bytes, fallback: bytes) -> bytes:
    base = os.environb.get(variable, b"")
    return base if base.startswith(b"/") else os.path.expanduser(fallback)


def _absolute(path: bytes) -> bytes:
    try:
        return os.path.abspath(path)
    except FileNotFoundError:  # the current directory is gone, so no pool will be found or made
        return path


def settings_path() -> bytes:
    return (
        os.environb.get(b"DEJA_CONFIG") or _base(b"XDG_CONFIG_HOME", b"~/.config") + b"/dejafind/config.toml"
    )


def within(path: bytes, directory: bytes) -> bool:
    return (path + b"/").startswith(os.path.join(directory, b""))


class CacheDirectory:
    cap = 2_000_000_000
    never: "Sequence[bytes]" = ()  # resolved paths of which nothing is remembered
    extra_trusted: "Sequence[str]" = ()  # further file systems to trust

    def __init__(self, chosen: bytes | None = None) -> None:
        """Raises UsageError for a bad setting."""
        chosen = chosen or os.environb.get(b"DEJA_CACHE_DIR")
        self._by_default = not chosen
        self.directory = _absolute(chosen) if chosen else _base(b"XDG_CACHE_HOME", b"~/.cache") + b"/dejafind"
        if os.environb.get(b"DEJA_CONFIG") or os.access(settings_path(), os.F_OK):
            from dejafind.store import settings

            cap, self.never, self.extra_trusted = settings.load(settings_path(), self.directory)
            self.cap = self.cap if cap is None else cap

    def forbids(self, real: bytes) -> bool:
        return any(within(real, path) for path in self.never)

    def pool_of(self, tree: bytes) -> bytes:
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
        pools = self.pools()
        total = sum(status.st_size for _, status in pools)
        for path, status in pools:
            if total > self.cap:
                remove_pool(path)
                total -= status.st_size


def remove_pool(path: bytes) -> None:
    """Searches that have it open keep their mapping."""
    for name in (path, path + b".new", path + b".lock"):
        try:
            os.unlink(name)
        except FileNotFoundError:
            pass
