"""Copies of a tree, and the changes that a working day makes in them."""

import contextlib
import ctypes
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from dejafind.bench.runner import Bench
from dejafind.errors import DejaError

_CLONE_NEWNS = 0x20000
_MS_REC_PRIVATE = 0x4000 | 0x40000
_MNT_DETACH = 2
_OBJECT = b"\x7fELF\x02\x01\x01\0" + bytes(range(256)) * 80


class Copy:
    """A copy of `original` at `root`. Its methods take regular files, by their paths inside the tree."""

    def __init__(self, original: Path, root: Path) -> None:
        self.original = original
        self.root = root
        self._changed: set[str] = set()

    def save(self, name: str, added: bytes) -> None:
        """Add to a file as an editor does: write another, and rename it."""
        path = self.root / name
        with (temporary := path.with_name(f".{os.getpid()}.swp")).open("xb") as file:
            file.write(path.read_bytes() + added)
        temporary.rename(path)
        self._changed.add(name)

    def build(self, names: Sequence[str], objects: int) -> None:
        """Read the files, and write an object file beside each of the first few."""
        for number, name in enumerate(names):
            (self.root / name).read_bytes()
            if number < objects:
                self._replace(f"{name}.o", _OBJECT)

    def check_out(self, names: Sequence[str], added: bytes) -> None:
        """Replace the files as git does. Each gets a line more, and the first gets `added`."""
        for number, name in enumerate(names):
            self._replace(name, (self.root / name).read_bytes() + (b"\n" if number else added))

    def restore(self) -> None:
        """Undo the changes, so that a day is the same whichever days came before it."""
        for name in self._changed:
            (self.root / name).unlink()
            if os.path.lexists(self.original / name):
                shutil.copyfile(self.original / name, self.root / name, follow_symlinks=False)
        self._changed.clear()

    def _replace(self, name: str, text: bytes) -> None:
        (self.root / name).unlink(missing_ok=True)  # so nothing is written through a link
        (self.root / name).write_bytes(text)
        self._changed.add(name)


@contextlib.contextmanager
def two_copies(bench: Bench, tree: Path, *, on_overlay: bool = False) -> Iterator[tuple[Copy, Copy]]:
    """Our copy of the tree and the peer's, in the scratch directory."""
    place = bench.scratch / "copies"
    layer = place / "lower" if on_overlay else place
    if on_overlay:  # first, so that a refusal does not come after minutes
        _libc("unshare", _CLONE_NEWNS)
        _libc("mount", None, b"/", None, ctypes.c_ulong(_MS_REC_PRIVATE), None)
    entries = list(_entries(tree))
    size = sum(entry.stat(follow_symlinks=False).st_size + 4096 for entry in entries)
    bench.need_room(2 * size, 2 * len(entries))
    for side in ("ours", "peer"):
        (layer / side).mkdir(parents=True)
        for number, entry in enumerate(entries):
            if number % 256 == 0:
                bench.progress(f"Copying {tree}", number, len(entries))
            target = layer / side / entry.path[len(str(tree)) :].lstrip("/")
            if entry.is_dir(follow_symlinks=False):
                target.mkdir()
            elif entry.is_symlink() or entry.is_file():
                shutil.copyfile(entry, target, follow_symlinks=False)
    with _overlay(bench, place) if on_overlay else contextlib.nullcontext(place) as top:
        yield Copy(tree, top / "ours"), Copy(tree, top / "peer")


def _entries(directory: Path | str) -> Iterator[os.DirEntry[str]]:
    for entry in list(os.scandir(directory)):
        if not entry.name.startswith("deja-bench-"):  # our own scratch directory may be in there
            yield entry
            if entry.is_dir(follow_symlinks=False):
                yield from _entries(entry.path)


@contextlib.contextmanager
def _overlay(bench: Bench, place: Path) -> Iterator[Path]:
    """Mount `place`/lower as the lower layer, which is where a container's image has its files."""
    for name in ("upper", "work", "merged"):
        (place / name).mkdir()
    with contextlib.chdir(place):  # relative paths need no quoting
        options = b"lowerdir=lower,upperdir=upper,workdir=work"
        _libc("mount", b"overlay", b"merged", b"overlay", ctypes.c_ulong(0), options)
    bench.results.machine["file system"] = f"overlay on {bench.results.machine['file system']}"
    try:
        yield place / "merged"
    finally:
        _libc("umount2", bytes(place / "merged"), _MNT_DETACH)


def _libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        reason = os.strerror(ctypes.get_errno())
        raise DejaError(f"--overlay: {function}: {reason}; it needs root, or to be run under unshare -Ur")
