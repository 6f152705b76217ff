"""The table of GNU find's options, tests and actions."""

import os
import time

from dejafind import _native
from dejafind.dialects.gnu_find import actions, predicates
from dejafind.dialects.gnu_find.expression import constant
from dejafind.dialects.gnu_find.options import DAY, NO_LIMIT, SECOND
from dejafind.errors import UsageError
from dejafind.flags.table import CACHE_FLAGS, Command, Flag, stores
from dejafind.system.environment import in_time_zone

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dejafind.dialects.gnu_find.command_line import CommandLine
    from dejafind.dialects.gnu_find.expression import Expression

_DEBUG = {
    "exec": "Show each command that is run, and how it ends",
    "opt": "The same as tree",
    "rates": "Accepted, and shows nothing",
    "search": "Show what was reused and what was read, as --explain does",
    "stat": "The same as search",
    "time": "Accepted, and shows nothing",
    "tree": "Show the steps that the expression is compiled to",
    "all": "All of the above",
    "help": "Show this list",
}
_HIGHEST_LEVEL = 65535


def debug_help() -> str:
    """The answer to -D help."""
    return "\n".join(["Valid arguments for -D:", *[f"{name:10} {text}" for name, text in _DEBUG.items()]])


def with_hint(line: "CommandLine", problem: str) -> UsageError:
    """An error that ends by naming --help."""
    return UsageError(f"{problem}\nTry '{line.ctx.shim or 'deja gnu-find'} --help' for more information.")


def _debug(line: "CommandLine", text: str) -> None:
    if not (names := [name for name in text.split(",") if name]):
        raise with_hint(line, "Empty argument to the -D option.")
    for name in names:
        if name not in _DEBUG:
            line.warnings.append((f"Ignoring unrecognised debug flag {line.quote(name)}", False))
    line.debug += tuple(names)
    line.explain |= not {"search", "stat", "all"}.isdisjoint(names)


def _check_level(line: "CommandLine", text: str) -> None:
    if not text:
        raise UsageError("The -O option must be immediately followed by a decimal integer")
    if text[0] not in "0123456789":
        raise UsageError("Please specify a decimal number immediately after -O")
    if text.strip("0123456789") or len(text) > 20:
        raise UsageError(f"Invalid optimisation level {text}")
    if int(text) > _HIGHEST_LEVEL:
        raise UsageError(
            f"Optimisation level {int(text)} is too high.  If you want to find files very quickly, consider "
            "using GNU locate."
        )


def _depth_limit(name: str) -> "Callable[[CommandLine, str], Expression]":
    def read(line: "CommandLine", text: str) -> "Expression":
        if not (text.isascii() and text.isdigit()):
            raise UsageError(
                f"Expected a positive decimal integer argument to {line.flag}, but got {line.quote(text)}"
            )
        if len(digits := text.lstrip("0") or "0") > 10 or int(digits) >= NO_LIMIT:
            raise UsageError(f"{text}: Numerical result out of range")
        setattr(line, name, int(digits))
        return constant(True)

    return read


def _sets(**values: object) -> "Callable[[CommandLine, str], Expression]":
    def read(line: "CommandLine", _: str) -> "Expression":
        line.update(values)
        return constant(True)

    return read


def _depth(line: "CommandLine", _: str) -> "Expression":
    if line.flag == "-d":
        line.advise(
            "the -d option is deprecated; please use -depth instead, because the latter is a POSIX-compliant "
            "feature."
        )
    line.contents_first = line.asks_depth = True
    return constant(True)


def _count_from_midnight(line: "CommandLine", _: str) -> None:
    seconds = line.began // SECOND
    clock = in_time_zone(line.ctx.env, lambda: time.localtime(seconds))
    line.day_end = (seconds - clock.tm_hour * 3600 - clock.tm_min * 60 - clock.tm_sec) * SECOND + DAY


def _regex_type(line: "CommandLine", name: str) -> "Expression":
    from dejafind.match.posix.syntaxes import SYNTAXES

    if name not in SYNTAXES:
        known = ", ".join(map(line.quote, SYNTAXES))
        raise UsageError(f"Unknown regular expression type {line.quote(name)}; valid types are {known}.")
    line.regex_type = name
    return constant(True)


def _primary(
    spellings: str,
    help: str,
    read: "Callable[[CommandLine, str], Expression]",
    value: str = "",  # a word for each argument
    choices: "Sequence[str]" = (),
) -> Flag:
    return Flag(
        spellings,
        help,
        lambda line, text: line.add(read(line, text)),
        value,
        choices,
        rest=value == "COMMAND",
    )


def _operator(spellings: str, help: str) -> Flag:
    return Flag(spellings, help, lambda line, _: line.add(line.flag))


_LEADING = (
    Flag("-P", "Never follow links. This is the default.", {"links": "P"}),
    Flag("-H", "Follow only the links that are starting points.", {"links": "H"}),
    Flag("-L", "Follow all links.", {"links": "L"}),
    Flag("-D", "Print diagnostics of these kinds. -D help lists them.", _debug, "KINDS"),
    Flag("-O", "Accepted as -O0 to -O3, and ignored.", _check_level, "LEVEL"),
)
_GLOBAL = (
    _primary("-depth -d", "Visit a directory after what it holds.", _depth),
    _primary("-maxdepth", "Go at most N levels below the starting points.", _depth_limit("max_depth"), "N"),
    _primary(
        "-mindepth", "Pass over what is fewer than N levels below them.", _depth_limit("min_depth"), "N"
    ),
    _primary("-xdev -mount", "Enter no other file system.", _sets(one_file_system=True)),
    Flag(
        "-files0-from",
        "Read the starting points from FILE, each ended by NUL. - is standard input.",
        stores("start_list", os.fsencode),
        "FILE",
    ),
    _primary("-ignore_readdir_race", "Say nothing of a file that vanishes.", _sets(ignores_races=True)),
    _primary("-noignore_readdir_race", "Report it. This is the default.", _sets(ignores_races=False)),
    _primary("-noleaf", "Accepted, and ignored.", _sets()),
)
_POSITIONAL = (
    Flag("-daystart", "Count ages from the end of today, and not from now.", _count_from_midnight),
    _primary("-follow", "Follow all links, as -L does.", _sets(links="L")),
    _primary(
        "-warn", "Warn of doubtful usage. This is the default if the input is a terminal.", _sets(warns=True)
    ),
    _primary("-nowarn", "Do not.", _sets(warns=False)),
)
_OPERATORS = (
    _operator("-not", "The opposite of what follows. It may be written !."),
    _operator("-a -and", "Both sides are true. This is implied between any two."),
    _operator("-o -or", "Either side is true."),
)
_NAMES = (
    _primary("-name", "Its name matches GLOB.", predicates.name, "GLOB"),
    _primary("-iname", "As -name, ignoring case.", predicates.name, "GLOB"),
    _primary(
        "-path -wholename", "Its path matches GLOB, in which * also matches /.", predicates.path, "GLOB"
    ),
    _primary("-ipath -iwholename", "As -path, ignoring case.", predicates.path, "GLOB"),
    _primary("-lname", "It is a link, and what it holds matches GLOB.", predicates.target, "GLOB"),
    _primary("-ilname", "As -lname, ignoring case.", predicates.target, "GLOB"),
)
_PROPERTIES = (
    _primary(
        "-type",
        "It is a file (f), directory (d), link (l), pipe (p), socket (s) or device (b, c). "
        "Join several letters by commas.",
        predicates.kind,
        "LETTERS",
        tuple("fdlpsbc"),
    ),
    _primary(
        "-xtype",
        "As -type, for a link's target; with -L, for the link.",
        predicates.kind,
        "LETTERS",
        tuple("fdlpsbc"),
    ),
    _primary(
        "-size",
        "It takes N units, rounded up. End N with c for bytes, w for pairs of them, b for 512 (the default), "
        "or k, M or G.",
        predicates.size,
        "N",
    ),
    _primary("-empty", "It is an empty file or directory.", predicates.empty),
    _primary(
        "-perm",
        "Its permissions are MODE, in octal or as for chmod. -MODE asks for all of those bits, and "
        "/MODE for any.",
        predicates.permissions,
        "MODE",
    ),
    _primary("-readable", "You may read it.", predicates.access),
    _primary("-writable", "You may write to it.", predicates.access),
    _primary("-executable", "You may run or enter it.", predicates.access),
    _primary("-user", "It belongs to this user, given by name or id.", predicates.owner, "USER"),
    _primary("-group", "It belongs to this group, given by name or id.", predicates.owner, "GROUP"),
    _primary("-uid", "Its user's id is N.", predicates.number(_native.FIELD_USER), "N"),
    _primary("-gid", "Its group's id is N.", predicates.number(_native.FIELD_GROUP), "N"),
    _primary("-nouser", "Its user has no name.", predicates.unowned),
    _primary("-nogroup", "Its group has no name.", predicates.unowned),
    _primary("-links", "It has N hard links.", predicates.number(_native.FIELD_LINKS), "N"),
    _primary("-inum", "Its inode's number is N.", predicates.number(_native.FIELD_INODE), "N"),
    _primary("-samefile", "It has the same inode as FILE.", predicates.same_file, "FILE"),
    _primary("-fstype", "It is on a file system of this type.", predicates.file_system, "NAME"),
    _primary("-context", "Its SELinux context matches GLOB.", predicates.context, "GLOB"),
    _primary("-true", "Always true.", lambda *_: constant(True)),
    _primary("-false", "Always false.", lambda *_: constant(False)),
)
_TIMES = (
    _primary("-mtime", "It was modified N whole days ago.", predicates.age, "N"),
    _primary("-atime", "It was read N whole days ago.", predicates.age, "N"),
    _primary("-ctime", "Its status changed N whole days ago.", predicates.age, "N"),
    _primary("-mmin", "It was modified N minutes ago, rounded up.", predicates.age, "N"),
    _primary("-amin", "It was read N minutes ago, rounded up.", predicates.age, "N"),
    _primary("-cmin", "Its status changed N minutes ago, rounded up.", predicates.age, "N"),
    _primary("-used", "It was read N days after its status changed.", predicates.used, "N"),
    _primary("-newer", "It was modified later than FILE was.", predicates.newer, "FILE"),
    _primary("-anewer", "It was read later than FILE was modified.", predicates.newer, "FILE"),
    _primary("-cnewer", "Its status changed later than FILE was modified.", predicates.newer, "FILE"),
    _primary(
        "-newermm -newerma -newermc -neweram -neweraa -newerac -newercm -newerca -newercc",
        "One of its times is later than one of FILE's. The last two letters say which: a, c or m.",
        predicates.newer,
        "FILE",
    ),
    _primary(
        "-newermt -newerat -newerct",
        "That time of its is later than DATE, such as '2025-01-31 12:00' or '3 days ago'.",
        predicates.newer,
        "DATE",
    ),
)
_ACTIONS = (
    _primary("-print", "Print its path and a newline. This is the default.", actions.print_path),
    _primary("-print0", "Print its path and a NUL.", actions.print_path),
    _primary(
        "-printf",
        "Print FORMAT, with C's escapes and widths. %p is the path, %P that below the starting point %H, "
        "%f the name, %h the directory, %d the depth, %l a link's target, %y the type and %Y its target's. "
        "%s is the size, %b and %k the space used, %S the sparseness, %m and %M the mode, %u %U %g %G the "
        "owners, %i the inode, %n the links, %D the device, %F the file system and %Z the context. %a, %c "
        "and %t are the times, and %A, %C and %T those with a letter of strftime, @ or +. \\c ends the "
        "output.",
        actions.print_format,
        "FORMAT",
    ),
    _primary("-ls", "Print it as ls -dils does.", actions.list_details),
    _primary("-fprint", "As -print, to FILE.", actions.print_path, "FILE"),
    _primary("-fprint0", "As -print0, to FILE.", actions.print_path, "FILE"),
    _primary("-fprintf", "As -printf, to FILE.", actions.print_format, "FILE FORMAT"),
    _primary("-fls", "As -ls, to FILE.", actions.list_details, "FILE"),
    _primary("-prune", "Do not enter it.", actions.prune),
    _primary("-quit", "Stop, after running the commands that wait.", actions.stop),
    _primary("-delete", "Remove it. This implies -depth.", actions.delete),
    _primary(
        "-exec",
        "Run COMMAND with its path in place of {}. Ended by {} + and not by a semicolon, it gets many paths "
        "at once.",
        actions.run_command,
        "COMMAND",
    ),
    _primary("-execdir", "As -exec, in the file's directory.", actions.run_command, "COMMAND"),
    _primary("-ok", "As -exec, asking first.", actions.run_command, "COMMAND"),
    _primary("-okdir", "As -execdir, asking first.", actions.run_command, "COMMAND"),
)


def _regex_flags() -> tuple[Flag, ...]:
    from dejafind.match.posix.syntaxes import SYNTAXES

    return (
        _primary("-regex", "The whole of its path matches REGEX.", predicates.regex, "REGEX"),
        _primary("-iregex", "As -regex, ignoring case.", predicates.regex, "REGEX"),
        _primary(
            "-regextype",
            "Read the regexes that follow in this syntax. The default is emacs.",
            _regex_type,
            "SYNTAX",
            tuple(SYNTAXES),
        ),
    )


def _names(*section: Flag) -> frozenset[str]:
    return frozenset([name for flag in section for name in (*flag.names, flag.undo) if name])


LEADING = _names(*_LEADING, *CACHE_FLAGS)  # deja's own may also stand in the expression
GLOBAL, POSITIONAL = _names(*_GLOBAL), _names(*_POSITIONAL) | {"-regextype"}

COMMAND = Command(
    "gnu-find",
    "Find files by an expression, as GNU find does.",
    ["[-H | -L | -P] [PATH...] [EXPRESSION]"],
    {
        "Tests of names": _NAMES,
        "Tests of properties": _PROPERTIES,
        "Tests of times": _TIMES,
        "Actions": _ACTIONS,
        "Operators": _OPERATORS,
        "Options before the paths": _LEADING,
        "Options for the whole expression": _GLOBAL,
        "Options for what follows them": _POSITIONAL,
        "Memory": CACHE_FLAGS,
        "Regexes": _regex_flags,
    },
    description="The expression is applied to each PATH, and to all under it in path order. Nothing is "
    "hidden or ignored. From the tightest to the loosest, the operators are ( ), !, -a, -o and the comma. "
    "In a test, +N means more than N, and -N less.",
    examples=[
        (". -type f -name '*.py'", "List the Python files."),
        (". -name .git -prune -o -size +1M -print", "List the large files outside .git."),
        ("build -name '*.o' -mtime +7 -exec rm {} +", "Remove the old object files."),
    ],
)
