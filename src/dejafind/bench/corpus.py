"""The inputs of the benchmarks. Generated ones are seeded, so every machine gets the same."""

import itertools
import os
import random
import string
from collections.abc import Callable, Iterator
from pathlib import Path

from dejafind.bench.runner import Bench, need_room
from dejafind.errors import DejaError, UsageError
from dejafind.output.amounts import amount
from dejafind.system import read_hints

MAX_DEPTH = 20  # 1.7 billion directories
_NAME_LENGTH = 32
_LETTER_OF_BYTE = (string.ascii_lowercase * 10)[:256].encode()


def build_tree(
    root: Path,
    depth: int,
    files: int,
    on_progress: Callable[[str, int, int], None] = lambda text, done, total: None,
) -> tuple[int, int]:
    """Make `depth` levels of three directories each, with `files` empty files in every directory.

    Returns how many directories and files there are, the root included. `bench.progress` suits `on_progress`.
    """
    if not 1 <= depth <= MAX_DEPTH:
        raise UsageError(f"DEPTH must be from 1 to {MAX_DEPTH}")
    if root.exists() and any(root.iterdir()):
        raise UsageError(f"{root}: already exists and is not empty")
    directories = (3**depth - 1) // 2
    existing = next(place for place in (root, *root.absolute().parents) if place.exists())
    need_room(existing, directories * (4096 + 64 * files), directories * (1 + files))
    chance = random.Random(0)

    def name() -> bytes:
        return chance.randbytes(_NAME_LENGTH).translate(_LETTER_OF_BYTE)

    pending = [(os.fsencode(root), 1)]
    for done in range(directories):
        on_progress(f"Making {directories * files:,} files", done, directories)
        path, level = pending.pop()
        os.makedirs(path, exist_ok=True)
        directory = os.open(path, os.O_DIRECTORY)
        try:
            for _ in range(files):
                os.close(os.open(name(), os.O_CREAT | os.O_WRONLY, 0o666, dir_fd=directory))
        finally:
            os.close(directory)
        if level < depth:
            pending += [(path + b"/" + name(), level + 1) for _ in range(3)]
    return directories, directories * files


def source_tree(bench: Bench, size: int | None = None) -> Path:
    """The user's PATH, never to be written in; without one, `synthetic_tree`."""
    if bench.path is None:
        bench.note("Give a PATH to measure real text.")
        return synthetic_tree(bench, size)
    if not bench.path.is_dir():
        raise UsageError(f"{bench.path}: not a directory")
    return bench.path


def synthetic_tree(bench: Bench, size: int | None = None) -> Path:
    """About `size` bytes of C-like files in the scratch directory, 17 kB each on average as in Linux."""
    size = size or (24 << 20 if bench.quick else 400 << 20)
    root = bench.scratch / f"source-{size}"
    if root.exists():
        return root
    bench.need_room(size * 5 // 4, size // 10_000)
    bench.note(f"A tree of {amount(size, 'bytes')} was generated; it holds synthetic C.")
    written = 0
    for number, text in enumerate(synthetic_texts()):
        directory = root / f"part{number // 256:03}" / f"unit{number // 16 % 16:02}"
        if number % 16 == 0:
            bench.progress("Writing a source tree", written, size)
            directory.mkdir(parents=True)
        written += (directory / f"file{number}.{'ch'[number % 3 == 0]}").write_bytes(text)
        if written >= size:
            break
    return root


def joined_file(bench: Bench, size: int, tree: Path | None = None, directory: Path | None = None) -> Path:
    """A file of `size` bytes, flushed to disk, in `directory` or the scratch one.

    It holds the text files of `tree` (which may be one file), or else synthetic ones, end to end, and over
    again if they are too few.
    """
    directory = directory or bench.scratch
    bench.need_room(size, where=directory)
    texts = _texts_under(tree) if tree else itertools.islice(synthetic_texts(), 2000)
    path = directory / f"joined-{size}.txt"
    with path.open("w+b") as file:
        for number, text in enumerate(texts):
            if number % 256 == 0:
                bench.progress("Joining files", file.tell(), size)
            file.write(text[: size - file.tell()])
            if file.tell() == size:
                break
        if not (distinct := file.tell()):
            raise DejaError(f"{tree}: holds no text")
        while (written := file.tell()) < size:
            bench.progress("Joining files", written, size)
            file.flush()
            start = written % distinct
            file.write(os.pread(file.fileno(), min(written - start, size - written, 16 << 20), start))
        file.flush()
        os.fsync(file.fileno())
    return path


def evict(path: Path) -> None:
    """Drop one file from the page cache, which needs no privilege."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        read_hints.advise_file(file.fileno(), "dontneed")


def reload(path: Path) -> None:
    """Evict a file and read it again, since the way it entered the page cache decides its page size."""
    evict(path)
    block = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass


def _texts_under(tree: Path) -> Iterator[bytes]:
    for path in _files_under(tree):
        try:
            with path.open("rb") as file:
                while (text := file.read(1 << 20)) and b"\0" not in text:
                    yield text
        except OSError:
            continue


def _files_under(tree: Path) -> Iterator[Path]:
    if tree.is_file():
        yield tree
    for parent, directories, names in os.walk(tree):
        # Our own scratch directory may be in there.
        directories[:] = sorted(name for name in directories if not name.startswith((".", "deja-bench-")))
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


# Lines that the usual patterns match, each with the share of files that hold it.
_PLANTED = {
    b"\tcase PM_RESUME:\n": 0.001,
    b"\treturn device_pm_resume(dev);\n": 0.005,
    b"\tstate = LINK_RESUME;\n": 0.01,
    b"\tcount = kmem_cache_alloc_bulk(cache, flags, size, objects);\n": 0.001,
    b"\tstruct nvme_ctrl *ctrl = queue->ctrl;\n": 0.001,
    b"\tclwb(address);\n": 0.001,
    b"#define ERR_SYS 0x01\n": 0.001,
    b"\tif (copy_from_user(&request, argument, sizeof(request)))\n": 0.02,
    "/* Copyright © Université Exemple, Пример, 例 */\n".encode(): 0.03,
}
# {} is a word of the whole tree; @ and $ are words of the one file.
_SHAPES = (
    "\t{}_{}({}, @->{});\n",
    "\t{} = @_{}({}, {});\n",
    "\tif ({}->{} & $_{upper})\n",
    "\t\treturn {}_{}({});\n",
    "\tstruct {}_{} *{};\n",
    "static int @_{}(struct {} *{}, int {})\n{{\n",
    "#define $_{upper}_{upper}\t\t0x{number:04x}\n",
    "\t/* {} {} {} {} {} {} */\n",
    "\t\t.{} = {number},\n",
    "}}\n\n",
)


def synthetic_texts() -> Iterator[bytes]:
    """The texts of C-like files, without end."""
    chance = random.Random(0)
    syllables = [first + second for first in "bcdfghklmnprstvwx" for second in "aeiou"] + list("nrstx")

    def word() -> str:
        return "".join(chance.choices(syllables, k=chance.randint(1, 4)))

    words = [word() for _ in range(20_000)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def line() -> bytes:
        upper, *picked = chance.choices(words, cum_weights=zipf, k=7)
        return (
            chance.choice(_SHAPES)
            .format(*picked, upper=upper.upper(), number=chance.getrandbits(14))
            .encode()
        )

    lines = [line() for _ in range(50_000)]
    while True:
        body = chance.choices(lines, k=min(int(chance.lognormvariate(5.6, 1.2)) + 1, 50_000))
        for planted, share in _PLANTED.items():
            if chance.random() < share:
                body.insert(chance.randrange(len(body)), planted)
        own = (word() + word()).encode()
        yield b"".join(body).replace(b"@", own).replace(b"$", own.upper())
