"""What a tree's own ignore files say of each entry. It holds for any root, glob or type of a search."""

import os
from typing import NamedTuple

from dejafind import _native
from dejafind._native import ENTRY_NEEDED, VERDICT_CHILDREN_JUDGED
from dejafind.context import Context
from dejafind.model.files import Files
from dejafind.model.slots import Unanswerable, each, packed
from dejafind.query.inputs import KINDS
from dejafind.query.specs import WalkRules
from dejafind.tree.scopes import REPOSITORY_MARKS, IgnoreFiles, IgnoreInputs, Scope, markers_of


def key_of(rules: WalkRules, base: bytes) -> object:
    """Rules with equal keys share their verdicts."""
    git = rules.git_ignore, rules.git_exclude, rules.require_git
    return base, rules.ignore_names, git, rules.ignore_parent, rules.ignore_caseless


class _Judged(NamedTuple):
    outer: Scope
    markers: bytes  # the slot of each marker in the directory, or 0
    inner: Scope


class _IgnoreFile(NamedTuple):
    directory: int
    read: IgnoreInputs  # its path and text


class Verdicts:
    """The verdicts for all that lies under the directory `base`, a resolved path."""

    def __init__(
        self, table: _native.Table, files: Files, rules: WalkRules, base: bytes, ctx: Context
    ) -> None:
        self._table = table
        self._files = files
        self._rules = rules
        self._markers = markers_of(rules)
        self.base = os.path.join(base, b"")
        self.column = bytearray()  # by slot
        self.version = 0  # goes up when a directory must be judged again for an ignore file's sake
        self.revisions = 0  # goes up when a verdict that was given may have changed
        self._judged: dict[int, _Judged] = {}  # by directory, as are the next two
        self._paths: dict[int, bytes] = {}  # from the base, of those with a marker
        self._faulty: set[int] = set()  # a walk would warn of an ignore file there

        # How changes to the ignore files are noticed: by the table for regular ones, and else by reading.
        self._tracked: dict[int, _IgnoreFile] = {}  # by slot
        self._confirmed: dict[int, int] = {}  # the generation of each that is known to have that text
        self._all_confirmed: tuple[bytes, bytes] | None = None  # their slots and generations, if all are
        self._untracked: dict[int, IgnoreInputs] = {}  # by directory

        self._above, problems = IgnoreInputs(), list[Exception]()
        self._outermost = self._reader(self._above, problems, ctx).outermost()
        if problems:
            raise Unanswerable("an ignore file above the tree has a bad line")

    def _reader(self, inputs: IgnoreInputs, problems: list[Exception], ctx: Context) -> IgnoreFiles:
        rules = self._rules.replace(bad_parent_rule_is_error=False)
        return IgnoreFiles(
            rules, ctx, root=inputs, shown=b"", real=self.base, open_flags=os.O_NOATIME, warn=problems.append
        )

    def is_judged(self, directory: int) -> bool:
        """Whether its children have their verdicts."""
        return directory < len(self.column) and bool(self.column[directory] & VERDICT_CHILDREN_JUDGED)

    def judge(self, base: int, directory: int, parent: int, ctx: Context) -> None:
        """Give verdicts to the children of a listed directory, whose parent has been judged."""
        outer = self._outermost if directory == base else self._judged[parent].inner
        markers = self._table.children(directory, self._markers)
        before = self._judged.get(directory)
        if before and before.outer is outer and before.markers == markers:
            inner = before.inner
        else:
            self._untrack(directory)
            inner = self._enter(base, directory, outer, markers, ctx) if any(markers) else outer
            self._judged[directory] = _Judged(outer, markers, inner)
        is_revised = before is not None and inner is not before.inner
        self.revisions += is_revised
        self._table.judge(base, directory, inner.layers, inner.in_repository, is_revised, self.column)

    def _enter(self, base: int, directory: int, outer: Scope, markers: bytes, ctx: Context) -> Scope:
        path = b"" if directory == base else self._table.spell(packed([directory]), base, b"", b"/")
        inputs, problems = IgnoreInputs(), list[Exception]()
        present = sum([1 << bit for bit, slot in enumerate(each(markers)) if slot])
        inner = self._reader(inputs, problems, ctx).enter(outer, path, present)
        self._paths[directory] = path
        kinds = self._table.column(markers, _native.KIND_COLUMN)
        for name, slot, kind in zip(self._markers, each(markers), kinds, strict=True):
            marker = self.base + path + name
            if name in REPOSITORY_MARKS:
                if kind == KINDS["l"]:  # if it dangles, a walk that starts below it does not count it
                    inputs.presence[marker] = os.access(marker, os.F_OK)
                    problems += [FileNotFoundError()] * (not inputs.presence[marker])
            elif kind == KINDS["f"] and marker in inputs.texts:
                own = IgnoreInputs()
                own.texts[marker] = inputs.texts.pop(marker)
                self._tracked[slot], self._all_confirmed = _IgnoreFile(directory, own), None
                self._table.mark(packed([slot]), ENTRY_NEEDED)
        if inputs.texts or inputs.presence:
            self._untracked[directory] = inputs
        if problems:
            self._faulty.add(directory)
        return inner

    def _untrack(self, directory: int) -> None:
        if self._paths.pop(directory, None) is not None:
            for slot in each(self._judged[directory].markers):
                self._tracked.pop(slot, None)
                self._confirmed.pop(slot, None)
            self._all_confirmed = None
            self._untracked.pop(directory, None)
            self._faulty.discard(directory)

    def note_listing(self, directory: int, has_gone: bool) -> None:
        """The directory has other children now."""
        if directory < len(self.column):
            self.column[directory] &= ~VERDICT_CHILDREN_JUDGED
        if has_gone:
            self._untrack(directory)
            self._judged.pop(directory, None)

    def _note_edit(self, directory: int) -> None:
        self._untrack(directory)
        self._judged[directory] = self._judged[directory]._replace(markers=b"")
        self.note_listing(directory, False)
        self.version += 1

    def _governs(self, directory: int, inside: bytes) -> bool:
        """Whether its ignore files may bear on a search of the directory with this path from the base."""
        return (path := self._paths[directory]).startswith(inside) or inside.startswith(path)

    def is_unchanged_above(self, ctx: Context) -> bool:
        """Whether the ignore files above the base are as they were. If not, these verdicts are void."""
        return self._above.are_unchanged(ctx)

    def check(self, inside: bytes, ctx: Context) -> None:
        """Note each change to an ignore file that bears on a search of the directory `inside`."""
        for directory, inputs in list(self._untracked.items()):
            if self._governs(directory, inside) and not inputs.are_unchanged(ctx):
                self._note_edit(directory)
        if not self._tracked:
            return
        slots, confirmed = self._all_confirmed or (packed(self._tracked), b"")
        self._files.settle(slots)
        doubtful = set(each(self._table.flagged(slots, any=_native.ENTRY_IN_DOUBT)))
        generations = self._table.column(slots, _native.GENERATION_COLUMN)
        if generations == confirmed and not doubtful:
            return
        self._all_confirmed = slots, generations
        for slot, generation in zip(each(slots), each(generations), strict=True):
            file = self._tracked.get(slot)
            if not file or (slot not in doubtful and self._confirmed.get(slot) == generation):
                continue
            if not self._governs(file.directory, inside):
                self._all_confirmed = None
            elif not file.read.are_unchanged(ctx):
                self._note_edit(file.directory)
            elif slot not in doubtful:
                self._confirmed[slot] = generation

    def is_faulty(self, inside: bytes) -> bool:
        """Whether a walk of this directory may have to warn of an ignore file."""
        return any(self._governs(directory, inside) for directory in self._faulty)
