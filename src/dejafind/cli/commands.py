"""The table of deja's commands, the module that implements each, and the flag that several share."""

from dejafind.dialects.dispatch import SHIMS, dialect_of
from dejafind.errors import UsageError
from dejafind.flags.parser import suggestion
from dejafind.flags.table import Command, FlagValues
from dejafind.query.specs import CacheSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DEJA = Command(
    "",
    "find, grep and wc with a memory.",
    ["COMMAND [ARGUMENT...]"],
    {},
    description="deja keeps what a search learned, checks it against the file system on every run, and "
    "redoes only what has changed. The answer is always the one a search without that memory would give. "
    "For the flags of a command, run: deja help COMMAND",
    examples=[
        ("find -e py test", "List the Python files that have 'test' in their names."),
        ("grep -n TODO src", "Find TODO under src, with line numbers."),
        ("wc -l *.c", "Count lines."),
        ("shims ~/.local/share/dejafind/bin", "Let editors and scripts that call rg or fd use deja."),
    ],
    subcommands=[
        ("find", "Find files by name, as fd does."),
        ("grep", "Search the contents of files, as ripgrep does."),
        ("wc", "Count lines, words and bytes, as GNU wc does."),
        ("gnu-find", "Find files by an expression, as GNU find does."),
        ("gnu-grep", "Search the contents of files, as GNU grep does."),
        ("index", "Index the contents of a tree now."),
        ("cache", "List, verify, prune or clear the pools."),
        ("watch", "Keep a tree watched, so that searches take milliseconds."),
        ("doctor", "Tell what this machine gives dejafind."),
        ("bench", "Measure dejafind beside its peers."),
        ("shims", "Make links named rg, fd, wc, find or grep."),
        ("help", "Describe a command and all its flags."),
    ],
)


class CacheFlags(FlagValues):
    """What CACHE_DIR_FLAG sets."""

    directory: bytes | None = None

    def cache_spec(self) -> CacheSpec:
        """The choice, frozen."""
        return CacheSpec(directory=self.directory)


def command_module(name: str) -> "Any":
    """Import a command's dialect, or else the module of its name in this package. Both have `COMMAND`."""
    names = dict(DEJA.subcommands)
    if name not in names:
        meant = SHIMS[name][0] if name in SHIMS else name
        raise UsageError(f"unknown command {name!r}{suggestion(meant, names)}")
    return dialect_of(name) or __import__(f"dejafind.cli.{name}", fromlist=["run"])


def every_command() -> list[Command]:
    """The table of `deja`, and then those of its commands."""
    return [DEJA, *[command_module(name).COMMAND for name, _ in DEJA.subcommands]]
