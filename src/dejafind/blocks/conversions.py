"""Searches what a file decompresses to (-z), or what a program makes of it (--pre)."""

import os

from dejafind.blocks.inputs import ExplicitPaths, Stream, was_walked
from dejafind.engine.inputs import is_url
from dejafind.errors import DejaError
from dejafind.query import Batch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import Any

    from dejafind.blocks.inputs import Input

# By suffix: a module of Python's, or a command that reads standard input.
_DECOMPRESSORS: dict[bytes, str | list[str]] = {
    b".gz": "gzip",
    b".tgz": "gzip",
    b".bz2": "bz2",
    b".tbz2": "bz2",
    b".xz": "lzma",
    b".txz": "lzma",
    b".lzma": "lzma",
    b".lz4": ["lz4", "-d", "-c"],
    b".br": ["brotli", "-d", "-c"],
    b".zst": ["zstd", "-q", "-d", "-c"],
    b".zstd": ["zstd", "-q", "-d", "-c"],
    b".Z": ["gzip", "-d", "-c"],
}
_LONGEST_COMPLAINT = 2000
_LONGEST_NAME = 255


def through_filters(inputs: "Iterable[Input]", program: str, globs: "Sequence[bytes]") -> "Iterator[Input]":
    """Replace by streams the files that `globs` pick for `program`, or else the compressed ones."""
    is_picked = _picker(globs) if program else lambda path: path.endswith(tuple(_DECOMPRESSORS))
    for given in inputs:
        if isinstance(given, Stream) and is_url(given.name) and is_picked(_url_path(given.name)):
            yield _filtered(given.name, program, given)
            continue
        if not isinstance(given, Batch) or not (
            program or any(suffix + b"\0" in given.paths for suffix in _DECOMPRESSORS)
        ):
            yield given
            continue
        plain: list[bytes] = []
        for path in given.paths.split(b"\0")[:-1]:
            if not is_picked(path):
                plain.append(path)
                continue
            yield _like(given, plain)
            plain = []
            stream = _filtered(path, program)
            stream.walked = was_walked(given)
            yield stream
        yield _like(given, plain)


def _like(batch: Batch, paths: list[bytes]) -> Batch:
    named = ExplicitPaths(paths)
    return Batch(named.paths, named.count) if was_walked(batch) else named


def _picker(globs: "Sequence[bytes]") -> "Callable[[bytes], bool]":
    """As with -g: the last glob that matches decides, and ! leaves a file out."""
    from dejafind.match.globs import to_regex
    from dejafind.match.pattern import compile_pattern

    rules = []
    for glob in map(os.fsdecode, reversed(globs)):
        body = glob.removeprefix("!")
        pattern = compile_pattern([to_regex(body.removeprefix("/"))], terminator=b"\0", names=True)
        rules.append((pattern.matcher, "/" in body, body == glob))
    otherwise = not any(picks for _, _, picks in rules)
    here = os.path.join(os.getcwdb(), b"")

    def is_picked(path: bytes) -> bool:
        path = path.removeprefix(here).removeprefix(b"./")
        for matcher, is_of_path, picks in rules:
            if matcher.records(path if is_of_path else os.path.basename(path)):
                return picks
        return otherwise

    return is_picked


def _url_path(url: bytes) -> bytes:
    """A URL less its query and fragment, so that it ends in the file's suffix. Only HTTP has those."""
    is_http = url.lower().startswith((b"http://", b"https://"))
    return url.partition(b"#")[0].partition(b"?")[0] if is_http else url


def _filtered(name: bytes, program: str, url: Stream | None = None) -> Stream:
    """The stream that stands for the file `name`, or for `url` if that is given."""
    path = _url_path(name) if url else name

    def open_source() -> "Any":
        return url.open() if url else open(path, "rb")

    def open_filtered() -> "Any":
        method = [program] if program else _DECOMPRESSORS[path[path.rindex(b".") :]]
        if isinstance(method, str):
            from dejafind.blocks.decompression import Decompressed

            return Decompressed(os.fsdecode(name), method, open_source)
        import shutil

        if not program and not shutil.which(method[0]):
            # Without the program ripgrep searches the file as it is, and says nothing.
            return url.open() if url else open(path, "rb", buffering=0)
        if not url:
            return _Output([program, path] if program else method, path, name)
        import tempfile

        # A program may open its argument, seek in its input or look at the suffix, so it gets a real file.
        directory = tempfile.TemporaryDirectory(prefix="deja-")
        try:
            copy = os.path.join(
                os.fsencode(directory.name), os.path.basename(path)[-_LONGEST_NAME:] or b"index"
            )
            with open_source() as source, open(copy, "xb") as file:
                shutil.copyfileobj(source, file)
            return _Output([program, copy] if program else method, copy, name, directory.cleanup)
        except BaseException:
            directory.cleanup()
            raise

    return Stream(name, open_filtered)


class _Output:
    """The output of a command that has a file as its standard input. No shell is involved."""

    def __init__(
        self,
        command: "Sequence[str | bytes]",
        path: bytes,
        name: bytes,
        clean_up: "Callable[[], None]" = lambda: None,
    ) -> None:
        import subprocess
        import tempfile

        self._subject = f"{os.fsdecode(name)}: {os.fsdecode(command[0])}"
        self._clean_up = clean_up
        with open(path, "rb") as file:
            self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
            try:
                self._process = subprocess.Popen(
                    command, bufsize=0, stdin=file, stdout=subprocess.PIPE, stderr=self._complaints
                )
            except OSError as error:
                self._complaints.close()
                raise DejaError(f"{self._subject} could not start: {error.strerror}") from None

    def readinto(self, room: memoryview) -> int:
        assert self._process.stdout
        got = os.readv(self._process.stdout.fileno(), [room])
        if not got and (status := self._process.wait()):
            said = os.pread(self._complaints.fileno(), _LONGEST_COMPLAINT, 0).decode(errors="replace").split()
            raise DejaError(f"{self._subject} ended with status {status}: {' '.join(said) or 'no message'}")
        return got

    def close(self) -> None:
        with self._process, self._complaints:
            self._process.kill()
        self._clean_up()
