"""Decides which rules are in force in each directory, and which of them outweighs which.

Ignore files are read on every walk and never stored, so an edit to one cannot be missed. The walk asks only
about directories that hold one.
"""

import os
import stat

from dejafind import _native
from dejafind.errors import DejaError, is_shortage
from dejafind.match import ignore
from dejafind.tree import git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias

    from dejafind.match.ignore import Rule
    from dejafind.query import WalkRules

    # See `layer` in native/tree/visit.h.
    Layer: TypeAlias = tuple[_native.Rules, bytes, int, bool, int, bytes]

# What the walk notes of an entry that a layer skips.
BY_GLOB, BY_TYPE, BY_IGNORE_FILE, BY_GIT, HIDDEN = range(-20, -25, -1)

_OWN, _DOT, _GIT, _EXCLUDE = range(4)  # kinds of ignore file, the weightiest first
_IGNORE_FILES = (b".fdignore", b".rgignore", b".ignore", b".gitignore")
_REPOSITORY_MARKS = (b".git", b".jj")


class Scope:
    __slots__ = ("by_kind", "in_repository", "layers")

    def __init__(self, by_kind: "list[tuple[Layer, ...]]", in_repository: bool) -> None:
        self.by_kind = by_kind  # each with the nearest directory first
        self.in_repository = in_repository
        self.layers: tuple[Layer, ...] = ()


class IgnoreInputs:
    """All that the rules of a walk came from, but for the files that flags name."""

    def __init__(self) -> None:
        self.presence: dict[bytes, bool] = {}
        self.texts: dict[bytes, bytes] = {}
        self.changed_meanwhile = False

    def are_unchanged(self, root: int) -> bool:
        return (
            not self.changed_meanwhile
            and all(os.access(path, os.F_OK) == was for path, was in self.presence.items())
            and all(read_regular(root, path, os.O_NOATIME) == text for path, text in self.texts.items())
        )


class Scopes:
    """The scopes of one walk. `spelled` is the root as given and `real` as resolved; both end in a slash."""

    def __init__(
        self,
        filters: "WalkRules",
        root: int,
        spelled: bytes,
        real: bytes,
        warn: "Callable[[Exception], None]",
        ignore_inputs: IgnoreInputs | None = None,
        open_flags: int = 0,
    ) -> None:
        self._filters = filters
        self._root = root
        self._spelled = spelled
        self._real = real
        self._warn = warn
        self._consulted = ignore_inputs
        self._open_flags = open_flags
        self._git_global: tuple[Layer, ...] | None = None
        self._kinds: dict[bytes, int] = {}
        if filters.ignore_dot:
            self._kinds = {b".%signore" % filters.dialect.encode(): _OWN, b".ignore": _DOT}
        if filters.ignore_vcs:
            self._kinds[b".gitignore"] = _GIT
        self.markers = (*self._kinds, *(_REPOSITORY_MARKS if filters.ignore_vcs else ()))
        self._bad_line: type[DejaError] = ignore.IgnoreWarning
        self._first, self._last = self._fixed_layers()

    def outermost(self) -> Scope:
        """What the directories above the root put in force."""
        scope = Scope([()] * 4, not self._filters.require_git)
        if self._filters.dialect == "rg":  # above the root, ripgrep takes it for an error
            self._bad_line = DejaError
        end = 1
        while self.markers and end < len(self._real):
            above = self._real[:end]
            names = self.markers if self._filters.ignore_parent else _REPOSITORY_MARKS
            present = [name for name in names if os.access(above + name, os.F_OK)]
            if self._consulted:
                self._consulted.presence.update({above + name: name in present for name in names})
            scope = self._extend(scope, above, present, self._real[end:], 0)
            end = self._real.index(b"/", end) + 1
        self._bad_line = ignore.IgnoreWarning
        return self._finish(scope)

    def enter(self, outer: Scope, path: bytes, markers: int) -> Scope:
        present = [name for bit, name in enumerate(self.markers) if markers >> bit & 1]
        inner = self._extend(outer, path, present, b"", len(path))
        return outer if inner is outer else self._finish(inner)

    def _extend(
        self, outer: Scope, directory: bytes, present: list[bytes], prefix: bytes, strip: int
    ) -> Scope:
        filters = self._filters
        by_kind, in_repository = outer.by_kind.copy(), outer.in_repository
        marks = [name for name in present if name in _REPOSITORY_MARKS]
        if marks and filters.require_git:  # a repository is not ruled by the one around it
            by_kind[_GIT] = by_kind[_EXCLUDE] = ()
            in_repository = True
        files = [(self._kinds[name], directory + name) for name in present if name in self._kinds]
        if b".git" in marks and filters.ignore_exclude and (filters.ignore_parent or not prefix):
            files.append((_EXCLUDE, git.local_excludes(directory, self._read, filters.require_git)))
        for kind, path in files:
            if (kind < _GIT or in_repository) and (rules := self._load(path)):
                note = BY_IGNORE_FILE if kind < _GIT else BY_GIT
                by_kind[kind] = ((_native.Rules(rules), prefix, strip, False, note, b""), *by_kind[kind])
        unchanged = by_kind == outer.by_kind and in_repository == outer.in_repository
        return outer if unchanged else Scope(by_kind, in_repository)

    def _finish(self, scope: Scope) -> Scope:
        git_global: tuple[Layer, ...] = ()
        if scope.in_repository and self._filters.ignore_vcs and self._filters.ignore_global:
            if self._git_global is None:
                path = git.global_excludes(self._filters.dialect, self._read)
                self._git_global = self._from_here(self._load(path), BY_GIT)
            git_global = self._git_global
        own, dot, of_git, excluded = scope.by_kind
        scope.layers = self._first + own + dot + of_git + excluded + git_global + self._last
        return scope

    def _fixed_layers(self) -> "tuple[tuple[Layer, ...], tuple[Layer, ...]]":
        """The layers that outweigh the tree's ignore files, and those that they outweigh."""
        filters = self._filters
        first = self._from_here(_override_rules(filters), BY_GLOB, filters.glob_base)
        last: tuple[Layer, ...] = ()
        for path in reversed(filters.ignore_files):
            last += self._from_here(self._load_named(path), BY_IGNORE_FILE)
        if filters.dialect == "fd" and filters.ignore_dot and filters.ignore_own_global:
            last += self._from_here(self._load(git.config_home() + b"/fd/ignore"), BY_IGNORE_FILE)
        if filters.type_globs:
            # A type rejects before the ignore files speak, but shows a hidden file only if they are silent.
            types = _native.Rules(_type_rules(filters))
            first += ((types, b"", 0, True, BY_TYPE, b""),)
            last += ((types, b"", 0, False, BY_TYPE, b""),)
        if not filters.hidden:
            last += ((_native.Rules((ignore.HIDDEN,)), b"", 0, False, HIDDEN, b""),)
        return first, last

    def _from_here(
        self, rules: "tuple[Rule, ...]", note: int, base: bytes | None = None
    ) -> "tuple[Layer, ...]":
        """A layer for rules that belong to no directory. They see a path as it is spelled, less `base`."""
        if not rules:
            return ()
        prefix = self._spelled.removeprefix(b"./")
        if base is None:
            base = os.getcwdb() if prefix.startswith(b"/") else b""
        base = base.removeprefix(b"./")
        if base in (b"", b"."):
            base = b""
        elif prefix.startswith(base):  # every path has the base, so it is taken off once, here
            prefix, base = prefix[len(base) :].removeprefix(b"/"), b""
        return ((_native.Rules(rules), prefix, 0, False, note, base),)

    def _read(self, path: bytes) -> bytes:
        text = read_regular(self._root, path, self._open_flags)
        if self._consulted and self._consulted.texts.setdefault(path, text) != text:
            self._consulted.changed_meanwhile = True
        return text

    def _load(self, path: bytes) -> "tuple[Rule, ...]":
        text = self._read(path) if path else b""
        return (
            self._compile(text, os.path.join(self._spelled, path), self._filters.ignore_caseless)
            if text
            else ()
        )

    def _load_named(self, path: bytes) -> "tuple[Rule, ...]":
        try:
            with open(path, "rb") as file:
                return self._compile(file.read(), path, caseless=False)
        except OSError as error:
            if is_shortage(error):
                raise
            self._warn(
                ignore.IgnoreWarning(f"{os.fsdecode(path)}: {error.strerror} (os error {error.errno})")
            )
            return ()

    def _compile(self, text: bytes, path: bytes, caseless: bool) -> "tuple[Rule, ...]":
        def complain(problem: str) -> None:
            self._warn(self._bad_line(f"{os.fsdecode(path)}: {problem}"))

        return tuple(ignore.file_rules(text, caseless, complain))


def read_regular(root: int, path: bytes, open_flags: int = 0) -> bytes:
    """A regular file's bytes; none for anything else, since a FIFO in its place must not stall us."""
    try:
        descriptor = _native.open_below(root, path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | open_flags)
        try:
            regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
            return b"".join(iter(lambda: os.read(descriptor, 1 << 16), b"")) if regular else b""
        finally:
            os.close(descriptor)
    except (OSError, ValueError) as error:  # ValueError: a NUL in a path that git's files gave
        if is_shortage(error):
            raise
        return b""


def lies_in_walk(path: bytes) -> bool:
    """Whether a file that was read is an ignore file in a directory that the walk entered."""
    return not path.startswith(b"/") and path.rpartition(b"/")[2] in _IGNORE_FILES


def _override_rules(filters: "WalkRules") -> "tuple[Rule, ...]":
    """-g and -E: the syntax of an ignore file with the sense reversed."""
    rules = [
        (flags ^ ignore.KEEPS, prefix, steps, suffix)
        for glob, caseless in filters.globs
        for flags, prefix, steps, suffix in ignore.line_rules(os.fsdecode(glob), caseless)
    ]
    return _skipping_the_rest(rules)


def _type_rules(filters: "WalkRules") -> "tuple[Rule, ...]":
    rules = []
    for glob, selects in filters.type_globs:
        rules += ignore.glob_rules(os.fsdecode(glob), ignore.FILES_ONLY | ignore.KEEPS * selects, False)
    return _skipping_the_rest(rules)


def _skipping_the_rest(rules: "list[Rule]") -> "tuple[Rule, ...]":
    """Once some files are asked for, those that no rule names are skipped."""
    return (ignore.EVERY_FILE, *rules) if any(rule[0] & ignore.KEEPS for rule in rules) else tuple(rules)
