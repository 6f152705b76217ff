"""The flags that choose the entries of a tree, for `deja find` and `deja wc -r`."""

import os

from dejafind.errors import DejaError, UsageError
from dejafind.flags.table import Flag, appends, sets, stores, switch, whole_number
from dejafind.query import TYPE_NAMES, Selection, WalkRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class FilterFlags(WalkRules, Selection):
    """What the flags that choose entries have said."""

    no_ignore = unrestricted = False
    exact_depth: int | None = None
    newer: str | None = None
    older: str | None = None

    def settle(self) -> None:
        """Work out what depends on several flags, once all are known."""
        self.hidden |= self.unrestricted
        if self.no_ignore or self.unrestricted:
            self.ignore_dot = self.ignore_vcs = False
        if self.exact_depth is not None:
            if self.max_depth is not None or self.min_depth:
                raise UsageError("--exact-depth cannot be used with --min-depth or --max-depth")
            self.min_depth = self.max_depth = self.exact_depth
        if (self.newer, self.older) != (None, None):
            from dejafind.dialects.times import moment

            try:
                self.changed_after = None if self.newer is None else moment(self.newer)
                self.changed_before = None if self.older is None else moment(self.older)
            except ValueError as error:
                raise DejaError(str(error)) from None


def _size(text: str) -> tuple[int, int]:
    number = text[text.startswith(("+", "-")) :].lower()
    unit = number.lstrip("0123456789")
    prefix = unit.removesuffix("b")
    if unit in ("", number) or prefix not in ("", *"kmgt", "ki", "mi", "gi", "ti"):
        raise ValueError("expected a number and a unit, such as +10k or -1Mi")
    power = " kmgt".index(prefix[:1] or " ")
    size: int = whole_number(number.removesuffix(unit)) * (1024 if prefix[1:] else 1000) ** power
    return 0 if text[0] == "-" else size, 1 << 63 if text[0] == "+" else size


def _set_owner(options: FilterFlags, text: str) -> None:
    import grp
    import pwd

    user, _, group = text.partition(":")
    if ":" in group:
        raise ValueError("expected one colon at most")
    options.user = _owner_test(user, "user", lambda name: pwd.getpwnam(name).pw_uid)
    options.group = _owner_test(group, "group", lambda name: grp.getgrnam(name).gr_gid)


def _owner_test(text: str, what: str, look_up: "Callable[[str], int]") -> tuple[int, int]:
    if not text:
        return 0, 0
    name = text.removeprefix("!")
    try:
        return 1 if name == text else -1, whole_number(name) if name.isdigit() else look_up(name)
    except KeyError:
        raise ValueError(f"there is no {what} {name!r}") from None


_OTHER_FILTERS = (
    Flag("-H --hidden", "Include hidden files and directories. Undo with --no-hidden.", sets(hidden=True)),
    Flag("--no-hidden", "", sets(hidden=False, unrestricted=False)),
    Flag("-I --no-ignore", "Disregard every kind of ignore file. Undo with --ignore.", sets(no_ignore=True)),
    Flag("--ignore", "", sets(no_ignore=False, unrestricted=False)),
    *switch("--no-ignore-vcs", "Disregard git's ignore files.", "--ignore-vcs", ignore_vcs=False),
    *switch(
        "--no-require-git", "Obey .gitignore outside a repository too.", "--require-git", require_git=False
    ),
    Flag("--no-ignore-parent", "Disregard ignore files above the searched path.", sets(ignore_parent=False)),
    Flag("--no-global-ignore-file", "Disregard ~/.config/fd/ignore.", sets(ignore_own_global=False)),
    Flag("-u --unrestricted", "Search everything. The same as -H -I.", sets(unrestricted=True)),
    Flag(
        "--ignore-file",
        "Obey another file in the syntax of .gitignore. The tree's own ignore files outweigh it.",
        appends("ignore_files", os.fsencode),
        "FILE",
    ),
    Flag(
        "-E --exclude",
        "Skip what matches a glob. It outweighs every ignore file, and may be repeated.",
        appends("globs", lambda glob: (b"!" + os.fsencode(glob), False)),
        "GLOB",
    ),
    Flag(
        "--ignore-contain",
        "Skip directories that hold an entry of this name.",
        appends("ignore_containing", os.fsencode),
        "NAME",
    ),
    Flag("--one-file-system --mount --xdev", "Do not enter other file systems.", sets(one_file_system=True)),
    Flag("-d --max-depth --maxdepth", "Go at most this deep.", stores("max_depth", whole_number), "DEPTH"),
    Flag(
        "--min-depth --mindepth",
        "Give only entries at least this deep.",
        stores("min_depth", lambda text: whole_number(text) or 1),
        "DEPTH",
    ),
    Flag(
        "--exact-depth", "Give only entries exactly this deep.", stores("exact_depth", whole_number), "DEPTH"
    ),
    Flag(
        "-t --type",
        "Give only this type: f file, d directory, l symlink, x executable, e empty. Also s socket, p pipe, "
        "b block-device and c char-device. Several types add up, but x and e narrow the others.",
        appends("types", lambda name: TYPE_NAMES.get(name, name)),
        "TYPE",
        choices=(*TYPE_NAMES, *"fdlspbcxe"),
    ),
    Flag(
        "-e --extension",
        "Give only names with this extension. May be repeated.",
        appends("extensions"),
        "EXT",
    ),
    Flag(
        "-S --size",
        "Give only files of at least (+10k), at most (-1Mi) or exactly (512b) this size. "
        "The units are b, k, m, g and t, or ki, mi, gi and ti for powers of 1024.",
        appends("sizes", _size),
        "SIZE",
    ),
    Flag(
        "--changed-within --newer --changed-after --change-newer-than",
        "Give only entries modified since then. WHEN is a span (10h, 2weeks), a date with an optional time "
        "(2026-03-01 10:00), or @ and seconds since 1970.",
        stores("newer"),
        "WHEN",
    ),
    Flag(
        "--changed-before --older --change-older-than",
        "Give only entries last modified before then. WHEN is as for --changed-within.",
        stores("older"),
        "WHEN",
    ),
    Flag(
        "-o --owner",
        "Give only entries of this user and group. Either may be left out, or start with ! to exclude it.",
        _set_owner,
        "USER:GROUP",
    ),
)


def filter_flags(follow: str) -> tuple[Flag, ...]:
    """`follow` is the names of the flag that follows links, since wc has another use for -L."""
    return *_OTHER_FILTERS, *switch(follow, "Follow symbolic links.", "--no-follow", follow=True)
