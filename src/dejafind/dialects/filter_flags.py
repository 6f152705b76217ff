"""The flags that choose the entries of a tree, for `deja find` and `deja wc -r`."""

import os

from dejafind.errors import UsageError
from dejafind.flags.table import Flag, FlagValues, appends, stores, whole_number
from dejafind.query.specs import TYPE_NAMES, Selection, WalkRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.context import Context
    from dejafind.query.record import Record


class FilterFlags(FlagValues):
    """What the flags of `filter_flags` set."""

    records: "tuple[type[Record], ...]" = (WalkRules, Selection)

    hidden = no_ignore = unrestricted = False
    min_depth = 0
    max_depth: int | None = None
    exact_depth: int | None = None
    sizes: tuple[tuple[int, int], ...] = ()
    newer: str | None = None
    older: str | None = None

    def walk_rules(self) -> WalkRules:
        """Which directories to enter and which ignore files to obey, frozen for a query."""
        from dejafind.dialects.walk_rules import FD_RULES, without_ignore_files

        if self.exact_depth is not None and (self.max_depth is not None or self.min_depth):
            raise UsageError("--exact-depth cannot be used with --min-depth or --max-depth")
        rules = FD_RULES.replace(**self.shared_with(WalkRules)).replace(
            hidden=self.hidden or self.unrestricted,
            max_depth=self.max_depth if self.exact_depth is None else self.exact_depth,
        )
        return without_ignore_files(rules) if self.no_ignore or self.unrestricted else rules

    def selection(self, ctx: "Context") -> Selection:
        """Which entries to give, frozen for a query. Times are those of the caller's zone."""
        return Selection(**self.shared_with(Selection)).replace(
            min_depth=self.exact_depth or self.min_depth,
            changed_after=_moment(self.newer, ctx),
            changed_before=_moment(self.older, ctx),
        )


def _moment(text: str | None, ctx: "Context") -> int | None:
    if text is None:
        return None
    from dejafind.dialects.times import moment

    return moment(text, ctx.env)


def _size(text: str) -> tuple[int, int]:
    """The least and the most bytes that a value of --size allows."""
    number = text[text.startswith(("+", "-")) :].lower()
    unit = number.lstrip("0123456789")
    prefix = unit.removesuffix("b")
    if unit in ("", number) or prefix not in ("", *"kmgt", "ki", "mi", "gi", "ti"):
        raise ValueError("expected a number and a unit, such as +10k or -1Mi")
    power = " kmgt".index(prefix[:1] or " ")
    size: int = whole_number(number.removesuffix(unit)) * (1024 if prefix[1:] else 1000) ** power
    return 0 if text[0] == "-" else size, 1 << 63 if text[0] == "+" else size


def _set_owner(flags: FilterFlags, text: str) -> None:
    import grp
    import pwd

    user, _, group = text.partition(":")
    if ":" in group:
        raise ValueError("expected one colon at most")
    flags.user = _owner_test(user, "user", lambda name: pwd.getpwnam(name).pw_uid)
    flags.group = _owner_test(group, "group", lambda name: grp.getgrnam(name).gr_gid)


def _owner_test(text: str, what: str, look_up: "Callable[[str], int]") -> tuple[int, int]:
    if not text:
        return 0, 0
    name = text.removeprefix("!")
    try:
        return 1 if name == text else -1, whole_number(name) if name.isdigit() else look_up(name)
    except KeyError:
        raise ValueError(f"there is no {what} {name!r}") from None


_OTHER_FILTERS = (
    Flag(
        "-H --hidden",
        "Include hidden files and directories.",
        {"hidden": True},
        undo="--no-hidden",
        undoing={"hidden": False, "unrestricted": False},
    ),
    Flag(
        "-I --no-ignore",
        "Disregard every kind of ignore file.",
        {"no_ignore": True},
        undo="--ignore",
        undoing={"no_ignore": False, "unrestricted": False},
    ),
    Flag("--no-ignore-vcs", "Disregard git's ignore files.", {"git_ignore": False}, undo="--ignore-vcs"),
    Flag(
        "--no-require-git",
        "Obey .gitignore outside a repository too.",
        {"require_git": False},
        undo="--require-git",
    ),
    Flag("--no-ignore-parent", "Disregard ignore files above the searched path.", {"ignore_parent": False}),
    Flag("--no-global-ignore-file", "Disregard ~/.config/fd/ignore.", {"config_ignore_file": b""}),
    Flag("-u --unrestricted", "Search everything. The same as -H -I.", {"unrestricted": True}),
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
    Flag("--one-file-system --mount --xdev", "Do not enter other file systems.", {"one_file_system": True}),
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
    """The flags. `follow` names the one that follows links, since wc has another use for -L."""
    return *_OTHER_FILTERS, Flag(follow, "Follow symbolic links.", {"follow": True}, undo="--no-follow")
