"""Finds git's ignore files that lie outside the work tree, the way fd and ripgrep do."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.context import Context


def config_home(ctx: "Context") -> bytes:
    """The directory of the caller's configuration files."""
    return ctx.env.get(b"XDG_CONFIG_HOME") or ctx.expand_user(b"~/.config")


def global_excludes(read: "Callable[[bytes], bytes]", ctx: "Context", *, system_config: bool) -> bytes:
    """The file that core.excludesFile names, or else git's default. `read` gives b"" for a missing file.

    With `system_config`, the setting is also sought in GIT_CONFIG_GLOBAL and in the system's config.
    """
    home = ctx.expand_user(b"~")
    configs = [home + b"/.gitconfig", config_home(ctx) + b"/git/config"]
    if system_config:
        configs.insert(0, ctx.env.get(b"GIT_CONFIG_GLOBAL", b""))
        configs.append(ctx.env.get(b"GIT_CONFIG_SYSTEM") or b"/etc/gitconfig")
    for config in map(ctx.cwd.absolute, filter(None, configs)):
        for line in read(config).splitlines():
            key, _, value = line.partition(b"=")
            words = value.strip().removeprefix(b'"').removesuffix(b'"').split()
            if key.strip().lower() == b"excludesfile" and len(words) == 1:
                return ctx.cwd.absolute(words[0].replace(b"~", home))
    return config_home(ctx) + b"/git/ignore"


def local_excludes(directory: bytes, read: "Callable[[bytes], bytes]", require_git: bool) -> bytes:
    """The info/exclude of the repository in `directory`.

    A linked work tree shares that of its main one. With --no-require-git, fd and ripgrep do not look there.
    """
    pointer = read(directory + b".git").partition(b"\n")[0].removesuffix(b"\r") if require_git else b""
    if not pointer.startswith(b"gitdir: "):
        return directory + b".git/info/exclude"
    private = os.path.join(directory, pointer.removeprefix(b"gitdir: "))
    common = read(private + b"/commondir").partition(b"\n")[0].removesuffix(b"\r")
    return os.path.join(private, common, b"info/exclude") if common else b""
