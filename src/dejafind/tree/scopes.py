"""Decides which ignore rules are in force in each directory, and which of them outweighs which.

Ignore files are never stored in a pool, so an edit to one cannot be missed. The walk asks only about
directories that hold one.
"""

import os
import stat

from dejafind import _native
from dejafind._native import Layer, Rules
from dejafind.errors import DejaError, is_shortage
from dejafind.match import ignore
from dejafind.system.directory import AT_CWD
from dejafind.tree import git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.context import Context
    from dejafind.match.ignore import Rule
    from dejafind.query.specs import WalkRules

# The event for an entry that a layer skips.
BY_GLOB = _native.WALK_BY_GLOB
BY_TYPE = _native.WALK_BY_TYPE
BY_IGNORE_FILE = _native.WALK_BY_IGNORE_FILE
BY_GIT = _native.WALK_BY_GIT
HIDDEN = _native.WALK_HIDDEN
SKIPPED_BY_RULES = (BY_GIT, BY_IGNORE_FILE, HIDDEN)  # as opposed to the user's own globs and types

# Ignore files are ranked by name, the weightiest first: `WalkRules.ignore_names`, then these two.
_GITIGNORE, _GIT_EXCLUDE = -2, -1
REPOSITORY_MARKS = (b".git", b".jj")


class Scope:
    """The rules in force in a directory. The walk tries `layers` in order."""

    __slots__ = ("by_rank", "in_repository", "layers")

    def __init__(self, by_rank: list[tuple[Layer, ...]], in_repository: bool) -> None:
        self.by_rank = by_rank  # the layers of the tree's ignore files, the nearest directory first
        self.in_repository = in_repository
        self.layers: tuple[Layer, ...] = ()


class IgnoreInputs:
    """All that some ignore rules came from, but for the files that the user named. Paths are absolute."""

    def __init__(self) -> None:
        self.presence: dict[bytes, bool] = {}  # of the names that were looked for above the root
        self.texts: dict[bytes, bytes] = {}
        self.changed_meanwhile = False
        self._missing: tuple[bytes, set[bytes]] | None = None  # packed, and as a set

    def are_unchanged(self, ctx: "Context") -> bool:
        """Whether this caller would find the same by looking again. Nothing may be added after this."""
        if self._missing is None:
            empty = [
                path for known in (self.presence, self.texts) for path, found in known.items() if not found
            ]
            paths = {path for path in empty if b"\0" not in path and _native.are_missing(path + b"\0")}
            self._missing = b"".join([path + b"\0" for path in paths]), paths
        # Most of the files do not exist, and one call tells that of them all.
        passed = self._missing[1] if _native.are_missing(self._missing[0]) else ()
        for path, was_there in self.presence.items():
            if (was_there or path not in passed) and _exists(path, ctx.process) != was_there:
                return False
        for path, text in self.texts.items():
            if (text or path not in passed) and read_regular(AT_CWD, path, os.O_NOATIME, ctx.process) != text:
                return False
        return not self.changed_meanwhile


class IgnoreFiles:
    """The scopes that a tree's own ignore files make. `warn` is told of bad lines, on any thread."""

    def __init__(
        self,
        rules: "WalkRules",
        ctx: "Context",
        *,
        root: int | IgnoreInputs,
        shown: bytes,
        real: bytes,
        open_flags: int,
        warn: "Callable[[Exception], None]",
    ) -> None:
        """`shown` and `real` are as in a WalkSpec. `root` is a descriptor of the walk's root.

        A model gives a record in its place. Files are then read by absolute path, and noted there.
        """
        self._open_flags = open_flags
        self._rules = rules
        self._spelled = shown or b"./"
        self._real = os.path.join(real, b"")
        self._root = root
        self._warn = warn
        self._ctx = ctx
        self._ranks = ignore_file_ranks(rules)
        self.markers = markers_of(rules)
        self._bad_line: type[DejaError] = ignore.IgnoreWarning

    def outermost(self) -> Scope:
        """What the directories above the root put in force."""
        rules = self._rules
        scope = Scope([()] * (len(rules.ignore_names) + 2), not rules.require_git)
        if rules.bad_parent_rule_is_error:
            self._bad_line = DejaError
        end = 1
        while self.markers and end < len(self._real):
            above = self._real[:end]
            names = self.markers if rules.ignore_parent else REPOSITORY_MARKS
            present = [name for name in names if _exists(above + name, self._ctx.process)]
            if isinstance(self._root, IgnoreInputs):
                self._root.presence.update({above + name: name in present for name in names})
            scope = self._extend(scope, above, present, self._real[end:], 0)
            end = self._real.index(b"/", end) + 1
        self._bad_line = ignore.IgnoreWarning
        return self._with_layers(scope)

    def enter(self, outer: Scope, path: bytes, markers: int) -> Scope:
        """The scope of a directory. `markers` has a bit for each of `self.markers` that it holds."""
        present = [name for bit, name in enumerate(self.markers) if markers >> bit & 1]
        inner = self._extend(outer, path, present, b"", len(path))
        return outer if inner is outer else self._with_layers(inner)

    def _extend(
        self, outer: Scope, directory: bytes, present: list[bytes], prefix: bytes, strip: int
    ) -> Scope:
        """Add the ignore files of a directory to a scope. `prefix` and `strip` are as for a Layer."""
        rules = self._rules
        by_rank, in_repository = outer.by_rank.copy(), outer.in_repository
        marks = [name for name in present if name in REPOSITORY_MARKS]
        if marks and rules.require_git:  # a repository is not ruled by the one around it
            by_rank[_GITIGNORE] = by_rank[_GIT_EXCLUDE] = ()
            in_repository = True
        files = [(self._ranks[name], directory + name) for name in present if name in self._ranks]
        if b".git" in marks and rules.git_exclude and (rules.ignore_parent or not prefix):
            files.append((_GIT_EXCLUDE, git.local_excludes(directory, self._read, rules.require_git)))
        for rank, path in files:
            of_git = rank in (_GITIGNORE, _GIT_EXCLUDE)
            if (in_repository or not of_git) and (globs := self._load(path)):
                layer = Layer(Rules(globs), BY_GIT if of_git else BY_IGNORE_FILE, prefix=prefix, strip=strip)
                by_rank[rank] = (layer, *by_rank[rank])
        unchanged = by_rank == outer.by_rank and in_repository == outer.in_repository
        return outer if unchanged else Scope(by_rank, in_repository)

    def _with_layers(self, scope: Scope) -> Scope:
        scope.layers = sum(scope.by_rank, ())
        return scope

    def _read(self, path: bytes) -> bytes:
        inputs = self._root
        if not isinstance(inputs, IgnoreInputs):
            return read_regular(inputs, path, self._open_flags, self._ctx.process)
        path = os.path.join(self._real, path)
        text = read_regular(AT_CWD, path, self._open_flags, self._ctx.process)
        inputs.changed_meanwhile |= inputs.texts.setdefault(path, text) != text
        return text

    def _load(self, path: bytes) -> "tuple[Rule, ...]":
        """The rules of an ignore file that need not exist."""
        text = self._read(path) if path else b""
        if not text:
            return ()
        return self._compile(text, os.path.join(self._spelled, path), self._rules.ignore_caseless)

    def _compile(self, text: bytes, path: bytes, caseless: bool) -> "tuple[Rule, ...]":
        def warn(problem: str) -> None:
            self._warn(self._bad_line(f"{os.fsdecode(path)}: {problem}"))

        return tuple(ignore.file_rules(text, caseless, warn))


class Scopes(IgnoreFiles):
    """The scopes of one walk: the tree's ignore files, between the layers that belong to no directory."""

    _fixed: tuple[tuple[Layer, ...], tuple[Layer, ...]] | None = None
    _git_global: tuple[Layer, ...] | None = None

    def outermost(self) -> Scope:
        """What the flags and the directories above the root put in force."""
        self._fixed = self._fixed_layers()
        return super().outermost()

    def outer_layers(self) -> tuple[tuple[Layer, ...], tuple[Layer, ...], tuple[Layer, ...]]:
        """Those before the tree's ignore files, those after them in a repository, and the last."""
        first, last = self._fixed_layers()
        return first, self._global_layers(), last

    def _with_layers(self, scope: Scope) -> Scope:
        assert self._fixed
        first, last = self._fixed
        scope.layers = (
            sum(scope.by_rank, first) + (self._global_layers() if scope.in_repository else ()) + last
        )
        return scope

    def _global_layers(self) -> tuple[Layer, ...]:
        rules = self._rules
        if self._git_global is None and rules.git_ignore and rules.git_global:
            path = git.global_excludes(self._read, self._ctx, system_config=rules.git_system_config)
            self._git_global = self._unanchored(self._load(path), BY_GIT)
        return self._git_global or ()

    def _fixed_layers(self) -> tuple[tuple[Layer, ...], tuple[Layer, ...]]:
        """The layers that outweigh the tree's ignore files, and those that they outweigh."""
        rules = self._rules
        first = self._unanchored(_override_rules(rules), BY_GLOB, rules.glob_base)
        if lines := [(os.fsdecode(line), caseless) for line, caseless in rules.excludes]:
            excludes = Rules(tuple([rule for line in lines for rule in ignore.line_rules(*line)]))
            first = (Layer(excludes, BY_GLOB, only_skips=True), *first)
        if rules.name_rules:
            first = (Layer(Rules(rules.name_rules), BY_GLOB, only_skips=True), *first)
        last: tuple[Layer, ...] = ()
        for path in reversed(rules.ignore_files):
            last += self._unanchored(self._load_named(path), BY_IGNORE_FILE)
        if rules.config_ignore_file:
            path = git.config_home(self._ctx) + b"/" + rules.config_ignore_file
            last += self._unanchored(self._load(path), BY_IGNORE_FILE)
        if rules.type_globs:
            # A type rejects a file whatever the ignore files say. It selects a hidden one only if they do
            # not match it.
            types = Rules(_type_rules(rules))
            first += (Layer(types, BY_TYPE, only_skips=True),)
            last += (Layer(types, BY_TYPE),)
        if not rules.hidden:
            last += (Layer(Rules((ignore.HIDDEN,)), HIDDEN),)
        return first, last

    def _unanchored(
        self, globs: "tuple[Rule, ...]", event: int, base: bytes | None = None
    ) -> tuple[Layer, ...]:
        """A layer for rules that belong to no directory. They see a path as it is spelled, less `base`."""
        if not globs:
            return ()
        prefix = self._spelled.removeprefix(b"./")
        if base is None:
            base = self._ctx.cwd.path() if prefix.startswith(b"/") else b""
        base = base.removeprefix(b"./")
        if base in (b"", b"."):
            base = b""
        elif prefix.startswith(base):  # every path has the base, so it is taken off once, here
            prefix, base = prefix[len(base) :].removeprefix(b"/"), b""
        return (Layer(Rules(globs), event, prefix=prefix, base=base),)

    def _load_named(self, path: bytes) -> "tuple[Rule, ...]":
        """The rules of an ignore file that the user named. It may be a pipe."""
        try:
            return self._compile(self._ctx.cwd.read(path), path, caseless=False)
        except OSError as error:
            if is_shortage(error):
                raise
            self._warn(
                ignore.IgnoreWarning(f"{os.fsdecode(path)}: {error.strerror} (os error {error.errno})")
            )
            return ()


def markers_of(rules: "WalkRules") -> tuple[bytes, ...]:
    """The names that make a directory's scope differ from its parent's."""
    return (*ignore_file_ranks(rules), *(REPOSITORY_MARKS if rules.git_ignore else ()))


def ignore_file_ranks(rules: "WalkRules") -> dict[bytes, int]:
    """The names of the ignore files to look for in each directory, each with its rank."""
    ranks = {name: rank for rank, name in enumerate(rules.ignore_names)}
    return ranks | {b".gitignore": _GITIGNORE} if rules.git_ignore else ranks


def _for_caller(root: int, path: bytes, process: int) -> bytes:
    """The path by which to reach what the caller would, since an ignore file may be a link to /dev/fd/8."""
    if not process or _native.meets_no_link(root, path):
        return path
    from dejafind.system.own_paths import as_seen_by

    return as_seen_by(process, root, path)


def _exists(absolute: bytes, process: int) -> bool:
    return os.access(_for_caller(AT_CWD, absolute, process), os.F_OK)


def read_regular(root: int, path: bytes, open_flags: int = 0, process: int = 0) -> bytes:
    """A regular file's bytes; none for anything else, since a FIFO in its place must not stall us.

    `root` is a descriptor of the directory that the path starts from, and `process` is that of the context.
    """
    try:
        path = _for_caller(root, path, process)
        descriptor = _native.open_below(root, path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | open_flags)
        try:
            regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
            return b"".join(iter(lambda: os.read(descriptor, 1 << 16), b"")) if regular else b""
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError, ValueError):  # the last: a NUL in a path from git's files
        return b""
    except OSError as error:
        if is_shortage(error):
            raise
        return b""


def _override_rules(rules: "WalkRules") -> "tuple[Rule, ...]":
    """The rules for `globs`, which have the syntax of an ignore file with the sense reversed."""
    globs = [
        (flags ^ ignore.KEEPS, prefix, steps, suffix)
        for glob, caseless in rules.globs
        for flags, prefix, steps, suffix in ignore.line_rules(os.fsdecode(glob), caseless)
    ]
    return _skipping_the_rest(globs)


def _type_rules(rules: "WalkRules") -> "tuple[Rule, ...]":
    globs = []
    for glob, selects in rules.type_globs:
        globs += ignore.glob_rules(os.fsdecode(glob), ignore.FILES_ONLY | ignore.KEEPS * selects, False)
    return _skipping_the_rest(globs)


def _skipping_the_rest(globs: "list[Rule]") -> "tuple[Rule, ...]":
    """Once some files are asked for, those that no rule names are skipped."""
    return (ignore.EVERY_FILE, *globs) if any(glob[0] & ignore.KEEPS for glob in globs) else tuple(globs)
