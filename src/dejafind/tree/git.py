"""Finds git's ignore files that lie outside the work tree, the way fd and ripgrep do."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def config_home() -> bytes:
    return os.environb.get(b"XDG_CONFIG_HOME") or os.path.expanduser(b"~/.config")


def global_excludes(dialect: str, read: "Callable[[bytes], bytes]") -> bytes:
    home = os.path.expanduser(b"~")
    configs = [home + b"/.gitconfig", config_home() + b"/git/config"]
    if dialect == "rg":
        configs.insert(0, os.environb.get(b"GIT_CONFIG_GLOBAL", b""))
        configs.append(os.environb.get(b"GIT_CONFIG_SYSTEM") or b"/etc/gitconfig")
    for config in map(os.path.abspath, filter(None, configs)):
        for line in read(config).splitlines():
            key, _, value = line.partition(b"=")
            words = value.strip().removeprefix(b'"').removesuffix(b'"').split()
            if key.strip().lower() == b"excludesfile" and len(words) == 1:
                return os.path.abspath(words[0].replace(b"~", home))
    return config_home() + b"/git/ignore"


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
