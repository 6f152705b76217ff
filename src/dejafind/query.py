"""What a search asks for, and the batches its stages pass on. Plain data."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


class WalkRules:
    """Which parts of a tree a walk enters. The defaults are those of fd and ripgrep."""

    dialect = "fd"  # or "rg": decides between .fdignore and .rgignore, and how a dangling link is told
    hidden = False
    follow = False
    one_file_system = False
    max_depth: int | None = None
    max_filesize: int | None = None

    ignore_dot = True  # .ignore, and .fdignore or .rgignore
    ignore_vcs = True  # .gitignore
    ignore_exclude = True  # .git/info/exclude
    ignore_global = True  # git's core.excludesFile
    ignore_own_global = True  # fd's ~/.config/fd/ignore
    ignore_parent = True
    ignore_caseless = False
    require_git = True
    ignore_files: "Sequence[bytes]" = ()  # the last has the most weight
    ignore_containing: "Sequence[bytes]" = ()  # leave out a directory that holds one of these names

    # As ripgrep's -g, each with whether it ignores case: "!x" excludes, and the last match wins.
    globs: "Sequence[tuple[bytes, bool]]" = ()
    glob_base: bytes | None = None  # what globs with a slash start from, if not the current directory
    # Globs of file names, each with whether it selects (-t) or rejects (-T); the last match wins.
    type_globs: "Sequence[tuple[bytes, bool]]" = ()


TYPE_NAMES = {
    "file": "f",
    "directory": "d",
    "dir": "d",
    "symlink": "l",
    "socket": "s",
    "pipe": "p",
    "block-device": "b",
    "char-device": "c",
    "executable": "x",
    "empty": "e",
}


class Selection:
    """Which of the entries that a walk meets it gives. The default is all."""

    patterns: "Sequence[str]" = ()  # every one must match
    syntax = "regex"  # or "glob" or "fixed"
    case = "smart"  # or "sensitive" or "insensitive"
    full_path = False
    extensions: "Sequence[str]" = ()
    types: "Sequence[str]" = ()  # letters from TYPE_NAMES
    min_depth = 0
    prune = False
    sizes: "Sequence[tuple[int, int]]" = ()  # ranges of bytes, both ends included
    changed_after: int | None = None  # nanoseconds since 1970
    changed_before: int | None = None
    user = (0, 0)  # (1, id) must equal, (-1, id) must differ
    group = (0, 0)


class CacheOptions:
    """Whether and where a search remembers."""

    use_cache = True
    cache_dir: bytes | None = None
    explain = False
    starts_indexer = False  # only the command line starts processes


STAMP_SIZE = 40

# Whole lines of a file: where they start and end, and how many lines come before them.
LineRange = tuple[int, int, int]


class Batch:
    """A batch of paths in path order."""

    __slots__ = ("count", "excerpts", "kinds", "learn", "paths", "stamps")

    def __init__(self, paths: bytes, count: int, kinds: bytes = b"", stamps: bytes = b"") -> None:
        self.paths = paths  # each ends with NUL, and is spelled as it is to be opened and printed
        self.count = count
        self.kinds = kinds  # from a walk: one d_type byte each
        self.stamps = stamps  # if asked for: (device, inode, size, mtime, ctime), five 64-bit words each
        self.learn: Callable[[bytes], None] | None = None  # takes the outcomes, if the index wants them
        # By path, all that matters of some long files while they keep their stamps. The last is empty.
        self.excerpts: dict[bytes, list[LineRange]] | None = None


# What a scan reports of each file in a batch, one byte each.
UNKNOWN = 0  # not searched to its end: an error, a binary file, an early stop
NO_MATCH = 1  # every byte was searched as it is on disk, and no line matched
MATCHED = 2


def fields_of(options: object, kind: type) -> dict[str, object]:
    """Those that the class declares, of an object that may have more."""
    return {name: getattr(options, name) for name in vars(kind) if not name.startswith("_")}
