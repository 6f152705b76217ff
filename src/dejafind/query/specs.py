"""What all queries are made of, and those that only walk. grep.py and wc.py have the others.

A dialect or a Python function builds a query, once, and nothing below changes it.
"""

from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from dejafind.query.inputs import Operand


class WalkRules(Record):
    """Which parts of a tree a walk enters, and which ignore files it obeys."""

    hidden: bool = False
    follow: bool = False
    one_file_system: bool = False
    max_depth: int | None = None
    max_filesize: int | None = None
    lists_dangling: bool = False  # with `follow`, a dangling link is a result and not an error
    # With `follow`, as GNU grep: any directory may close a loop, and an entry that is skipped gives no error.
    follows_as_fts: bool = False

    ignore_names: tuple[bytes, ...] = ()  # ignore files to look for in each directory, the weightiest first
    git_ignore: bool = True  # .gitignore; without it, none of git's files is read
    git_exclude: bool = True  # .git/info/exclude
    git_global: bool = True  # the file that core.excludesFile names
    git_system_config: bool = False  # also seek that setting in GIT_CONFIG_GLOBAL and the system's config
    require_git: bool = True  # git's files count only inside a repository
    ignore_parent: bool = True  # obey the ignore files above the root
    bad_parent_rule_is_error: bool = False  # a bad line above the root is an error and not a warning
    ignore_caseless: bool = False
    ignore_files: tuple[bytes, ...] = ()  # named by the user; the last has the most weight
    config_ignore_file: bytes = b""  # under the user's config directory; it has the least weight
    ignore_containing: tuple[bytes, ...] = ()  # leave out a directory that holds one of these names

    # As ripgrep's -g, each with whether it ignores case: "!x" excludes, and the last match wins.
    globs: tuple[tuple[bytes, bool], ...] = ()
    glob_base: bytes | None = None  # what globs with a slash start from, if not the current directory
    # Globs of file names, each with whether it selects (-t) or rejects (-T); the last match wins.
    type_globs: tuple[tuple[bytes, bool], ...] = ()
    # As lines of an ignore file in each root, each with whether it ignores case. Nothing undoes a skip.
    excludes: tuple[tuple[bytes, bool], ...] = ()
    # Compiled rules, as in match/ignore.py, of which the last that matches decides. Nothing undoes a skip.
    name_rules: tuple[tuple[int, bytes, bytes, bytes], ...] = ()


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


class Selection(Record):
    """Which of the entries that a walk meets it gives. An entry must pass every test."""

    patterns: tuple[str, ...] = ()  # every one must match
    syntax: str = "regex"  # or "glob" or "fixed"
    case: str = "smart"  # or "sensitive" or "insensitive"
    full_path: bool = False
    extensions: tuple[str, ...] = ()
    types: tuple[str, ...] = ()  # letters from TYPE_NAMES
    min_depth: int = 0
    prune: bool = False
    sizes: tuple[tuple[int, int], ...] = ()  # ranges of bytes, both ends included
    changed_after: int | None = None  # nanoseconds since 1970
    changed_before: int | None = None
    user: tuple[int, int] = (0, 0)  # (1, id) must equal, (-1, id) must differ
    group: tuple[int, int] = (0, 0)


REGULAR_FILES = Selection(types=("f",))


class CacheSettings(Record):
    """What the settings file says."""

    cap: int = 2_000_000_000  # bytes, for all pools together
    never: tuple[bytes, ...] = ()  # resolved paths of which nothing is remembered
    extra_trusted: tuple[str, ...] = ()  # further kinds of file system whose stamps are trusted
    server_memory: int | None = (
        None  # bytes, for all of the server; None leaves it to the size of the machine
    )
    auto_start: bool = True  # searches may start the server and the indexer


def may_start_processes(env: "Mapping[bytes, bytes]", settings: CacheSettings | None = None) -> bool:
    """Whether a search may start the indexer or the server.

    Without `settings` only the caller's environment is asked, which may spare reading them.
    """
    is_off = env.get(b"DEJA_AUTO_INDEX") == b"0" or env.get(b"CI")
    return not is_off and (settings is None or settings.auto_start)


class CacheSpec(Record):
    """Whether and where a search remembers. No choice here changes a result."""

    enabled: bool = True
    directory: bytes | None = None  # of the pools, if not the one that the environment names
    settings: CacheSettings | None = None  # to use in place of the settings file
    starts_indexer: bool = False  # a search that reads a lot may start a process to index the tree
    asks_server: bool = False  # a running server may be asked for the files, in place of a walk


class Query(Record):
    """What all queries have."""

    # Paths, URLs and open inputs. b"" is the current directory, with its paths spelled without "./".
    operands: "tuple[Operand, ...]"
    rules: WalkRules | None = None  # without rules nothing is walked, and a directory is an unreadable file
    cache: CacheSpec = CacheSpec()
    threads: int = 0  # 0 is one for each core


class FindQuery(Query):
    """The entries under some directories."""

    operands: tuple[bytes, ...]
    rules: WalkRules
    where: Selection = Selection()
    # How each path is spelled in a batch, so that plain output needs no further pass.
    terminator: bytes = b"\0"
    mark_directories: bool = False  # with a final slash


class IndexQuery(Query):
    """The files to index: those that grep would read under one directory."""

    operands: tuple[bytes]
    rules: WalkRules
    in_background: bool = False  # the process has a session of its own, so job control cannot stop it
