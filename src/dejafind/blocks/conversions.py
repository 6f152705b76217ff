"""The text source for what a file decompresses to (-z), or what a program makes of it (--pre)."""

import io
import os

from dejafind.blocks.archives.formats import FORMATS, OTHER_CONTENTS, format_of
from dejafind.blocks.archives.reader import Reader
from dejafind.blocks.jobs import OpenFile
from dejafind.blocks.urls import is_url
from dejafind.blocks.waiting import InterruptibleReader
from dejafind.errors import DejaError
from dejafind.query.inputs import Batch, Stream, batch_of, was_walked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from dejafind.blocks.jobs import Job, Reading
    from dejafind.blocks.text_sources import TextSource
    from dejafind.context import Context
    from dejafind.query.inputs import Input
    from dejafind.query.reading import ReadSpec

# By suffix, for the formats that archives/ lacks: a command that reads standard input.
_DECOMPRESSORS = {b".lz4": ["lz4", "-d", "-c"], b".br": ["brotli", "-d", "-c"], b".Z": ["gzip", "-d", "-c"]}
SUFFIXES = (*FORMATS, *_DECOMPRESSORS)
_LONGEST_MESSAGE = 2000  # of a failed program's standard error
_LONGEST_NAME = 255


class Conversions:
    """Replaces each file that needs converting by a stream of its text, and has `inner` read them all.

    With a preprocessor those are the files that its globs pick, and otherwise the compressed ones.
    """

    def __init__(self, inner: "TextSource", read: "ReadSpec", ctx: "Context") -> None:
        self._inner = inner
        self._ctx = ctx
        self._program = read.preprocessor
        self._is_picked = (
            _picker(read.preprocessor_globs, ctx.cwd.path()) if self._program else _is_compressed
        )

    def jobs(self, given: "Input", reading: "Reading") -> "Iterator[Job]":
        for part in self._converted(given, reading):
            yield from self._inner.jobs(part, reading)

    def _converted(self, given: "Input", reading: "Reading") -> "Iterator[Input]":
        if isinstance(given, Stream) and is_url(given.name, self._ctx.cwd):
            path = _url_path(given.name)
            yield self._stream(reading, given.name, path, given) if self._is_picked(path) else given
            return
        if not isinstance(given, Batch) or not (self._program or archives_in(given)):
            yield given
            return
        walked, plain = was_walked(given), list[bytes]()
        for path in given.split():
            if self._is_picked(path) and not (walked and reading.leaves_out(path)):
                yield batch_of(plain, walked=walked)
                yield self._stream(reading, path, path, None, walked)
                plain = []
            else:
                plain.append(path)
        yield batch_of(plain, walked=walked)

    def _stream(
        self, reading: "Reading", name: bytes, path: bytes, url: Stream | None, walked: bool = False
    ) -> Stream:
        return Stream(name, lambda: self._open(reading, name, path, url), walked=walked)

    def _open(self, reading: "Reading", name: bytes, path: bytes, url: Stream | None) -> "Any":
        """Open the converted text of the file at `path`, or of `url` if that is given."""
        ctx, program = self._ctx, self._program

        def open_source(buffering: int = -1) -> "Any":
            if url or ctx.cwd.is_file(path):
                return url.open() if url else open(path, "rb", buffering, opener=ctx.cwd.open)
            fifo = _Fifo(path, reading)
            return io.BufferedReader(fifo) if buffering else fifo

        if not program and (format := format_of(path)):
            source = open_source()
            method, magics = OTHER_CONTENTS.get(format, ([], ()))
            if url or not (source.seekable() and os.pread(source.fileno(), 4, 0).startswith(magics)):
                return Reader(os.fsdecode(name), format, source, is_local=not url)
            source.close()
        else:
            method = [program] if program else _DECOMPRESSORS[path[path.rindex(b".") :]]
        if not program and not _is_installed(method[0], ctx):
            return open_source(buffering=0)  # ripgrep too searches the file as it is, and says nothing
        if not url:
            return _ProgramOutput([program, path] if program else method, path, name, ctx, reading)
        import shutil
        import tempfile

        # Copy the URL to a file, since a program may open its argument, seek in it or look at its suffix.
        directory = tempfile.TemporaryDirectory(prefix=b"deja-", dir=_temporary_directory(ctx))
        try:
            copy = os.path.join(directory.name, os.path.basename(path)[-_LONGEST_NAME:] or b"index")
            with open_source() as source, open(copy, "xb") as file:
                shutil.copyfileobj(source, file)
            command: Sequence[str | bytes] = [program, copy] if program else method
            return _ProgramOutput(command, copy, name, ctx, reading, directory.cleanup)
        except BaseException:
            directory.cleanup()
            raise


def archives_in(batch: Batch) -> bytes:
    """A 1 for each file that -z would unpack; nothing if there is none."""
    if not any(suffix + b"\0" in batch.paths for suffix in SUFFIXES):
        return b""
    return bytes(map(_is_compressed, batch.split()))


def _is_compressed(path: bytes) -> bool:
    return path.endswith(SUFFIXES)


def _picker(globs: "Sequence[bytes]", cwd: bytes) -> "Callable[[bytes], bool]":
    """A test of paths. As with -g, the last glob that matches decides, and ! leaves a file out."""
    from dejafind.match.globs import to_regex
    from dejafind.match.pattern import compile_pattern

    rules = []
    for glob in map(os.fsdecode, reversed(globs)):
        body = glob.removeprefix("!")
        pattern = compile_pattern([to_regex(body.removeprefix("/"))], terminator=b"\0", names=True)
        rules.append((pattern.matcher, "/" in body, body == glob))
    otherwise = not any(picks for _, _, picks in rules)
    here = os.path.join(cwd, b"")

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


def _is_installed(program: str, ctx: "Context") -> bool:
    """Whether the caller's PATH has it. shutil.which would start relative entries from our own directory."""
    search_path = ctx.env.get(b"PATH", os.defpath.encode())
    paths = [
        os.path.join(directory, program.encode()) for directory in search_path.split(b":") if search_path
    ]
    return any(
        ctx.cwd.is_file(path) and os.access(path, os.X_OK, dir_fd=ctx.cwd.descriptor) for path in paths
    )


def _temporary_directory(ctx: "Context") -> bytes:
    """What tempfile.gettempdir would choose in the caller's process."""
    for path in [*map(ctx.env.get, (b"TMPDIR", b"TEMP", b"TMP")), b"/tmp", b"/var/tmp", b"/usr/tmp"]:
        if path and os.access(path + b"/", os.W_OK | os.X_OK, dir_fd=ctx.cwd.descriptor):
            return ctx.cwd.absolute(path)
    return ctx.cwd.path()


class _Fifo(io.RawIOBase):
    """A FIFO or a device, which may keep its reader waiting for ever."""

    def __init__(self, path: bytes, reading: "Reading") -> None:
        self._file = OpenFile(reading.cwd.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
        self._reader = InterruptibleReader(reading, self._file.number)

    def readable(self) -> bool:
        return True

    def readinto(self, room: "Any") -> int:
        return self._reader.read(room)


class _ProgramOutput:
    """The output of a command that has a file as its standard input. No shell is involved."""

    def __init__(
        self,
        command: "Sequence[str | bytes]",
        path: bytes,
        name: bytes,
        ctx: "Context",
        reading: "Reading",
        clean_up: "Callable[[], None]" = lambda: None,
    ) -> None:
        import subprocess
        import tempfile

        self._subject = f"{os.fsdecode(name)}: {os.fsdecode(command[0])}"
        self._clean_up = clean_up
        with open(path, "rb", opener=ctx.cwd.open) as file:
            self._stderr = tempfile.TemporaryFile(dir=_temporary_directory(ctx))  # noqa: SIM115
            try:
                self._process = subprocess.Popen(
                    command,
                    bufsize=0,
                    stdin=file,
                    stdout=subprocess.PIPE,
                    stderr=self._stderr,
                    cwd=ctx.cwd.for_child(),
                    env=ctx.env,
                )
            except OSError as error:
                self._stderr.close()
                raise DejaError(f"{self._subject} could not start: {error.strerror}") from None
        assert self._process.stdout
        self._output = InterruptibleReader(reading, self._process.stdout.fileno())

    def readinto(self, room: memoryview) -> int:
        got = self._output.read(room)
        if not got and (status := self._process.wait()):
            said = os.pread(self._stderr.fileno(), _LONGEST_MESSAGE, 0).decode(errors="replace").split()
            raise DejaError(f"{self._subject} ended with status {status}: {' '.join(said) or 'no message'}")
        return got

    def close(self) -> None:
        with self._process, self._stderr:
            self._process.kill()
        self._clean_up()
