"""What flows from the walk to the pipeline: batches of paths, and inputs that have no path."""

from dejafind import _native
from dejafind.query.stamps import STAMP_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import Any, Protocol, TypeAlias

    Operand: TypeAlias = "bytes | Descriptor | Stream"  # what a user names: a path, a URL, or an open input
    Input: TypeAlias = "Batch | Descriptor | Stream | Excerpts"  # what the pipeline reads

    class KeptText(Protocol):
        """Finds the text of a batch's files in memory. It is a TextSource for that batch alone."""

        def picked(self, places: bytes) -> "KeptText":
            """The same for the files with these 32-bit numbers."""

        def jobs(self, given: Any, reading: Any) -> Any:
            """As TextSource.jobs, in blocks/text_sources.py."""


# Whole lines of a file: where they start and end, and how many lines come before them.
LineRange = tuple[int, int, int]
# Ranges that are read in turn from one place: its offset in the text, and in an archive its restart point.
Run = tuple[int, bytes, list[LineRange]]

# fd's letters for the types that a directory entry tells, and their d_type.
KINDS = {"p": 1, "c": 2, "d": 4, "b": 6, "f": 8, "l": 10, "s": 12}


class Batch:
    """Paths in path order, packed end to end so that C can loop over them.

    A tree's model gives a whole tree as one batch, and works out its paths, kinds and stamps only when they
    are read. So code that wants few of the files takes a `subset` first. Its stamps may be newer than those
    that `numbered` saw.
    """

    __slots__ = ("count", "kinds", "paths", "stamps", "text")

    def __init__(
        self,
        paths: bytes,
        count: int,
        kinds: bytes = b"",
        stamps: bytes = b"",
        text: "KeptText | None" = None,
    ) -> None:
        self.paths = paths  # each ends with NUL, and is spelled as it is to be opened and printed
        self.count = count
        self.kinds = kinds  # from a walk: one byte of KINDS each
        self.stamps = stamps  # one each, if the walk was asked for them
        self.text = text  # if most of the files need not be opened

    def split(self) -> list[bytes]:
        """The paths, one by one."""
        return self.paths.split(b"\0")[:-1]

    def subset(self, mask: bytes) -> "Batch":
        """The files whose byte in the mask is not zero."""
        places = _native.positions(mask)
        kinds = _native.gather(self.kinds, places, 1) if self.kinds else b""
        stamps = _native.gather(self.stamps, places, STAMP_SIZE) if self.stamps else b""
        text = self.text and self.text.picked(places)
        return Batch(self._pick(mask, places), len(places) // 4, kinds, stamps, text)

    def parts(self, left_out: "Iterable[int]") -> "Iterator[Batch]":
        """The runs of files before, between and after those at some rising places. Any may be empty."""
        start = at = 0
        for end in (*left_out, self.count):
            stop = _native.skip_names(self.paths, at, end - start)
            yield self._part(start, end, self.paths[at:stop])
            start, at = end + 1, self.paths.find(0, stop) + 1

    def runs_of(self, count: int) -> "Iterator[Batch]":
        """Its files, this many at a time."""
        at = 0
        for start in range(0, self.count, count):
            end = min(start + count, self.count)
            stop = _native.skip_names(self.paths, at, end - start)
            yield self._part(start, end, self.paths[at:stop])
            at = stop

    def _part(self, start: int, end: int, paths: bytes) -> "Batch":
        text = self.text and self.text.picked(_native.positions(bytes(start) + b"\1" * (end - start)))
        stamps = self.stamps[start * STAMP_SIZE : end * STAMP_SIZE]
        return Batch(paths, end - start, self.kinds[start:end], stamps, text)

    def _pick(self, mask: bytes, places: bytes) -> bytes:
        return _native.compress(self.paths, mask, 0)

    def numbered(self, look_up: "Callable[[bytes], bytes]") -> bytes:
        """The 32-bit number that `look_up` gives each stamp. A batch that outlives a search caches them."""
        return look_up(self.stamps)


class ExplicitPaths(Batch):
    """Files that the user named, as opposed to those a walk found. They may be FIFOs or devices."""

    __slots__ = ()

    def __init__(self, paths: "Sequence[bytes]") -> None:
        packed = b"\0".join([*paths, b""])
        if packed.count(0) != len(paths):
            raise ValueError("a path cannot hold a NUL byte")
        super().__init__(packed, len(paths))

    def _part(self, start: int, end: int, paths: bytes) -> Batch:
        return ExplicitPaths(paths.split(b"\0")[:-1])


def batch_of(paths: "Sequence[bytes]", *, walked: bool) -> Batch:
    """A batch without kinds or stamps."""
    explicit = ExplicitPaths(paths)
    return Batch(explicit.paths, explicit.count) if walked else explicit


class ReadPlan(Batch):
    """The files of a batch that must be read.

    `ranges` is an array of `line_range` (native/line_ranges.h). A file that has some is plain text, and
    nothing outside them matches, for as long as it keeps its stamp. If its one range is empty, it need not be
    read at all. With `needs_whole_files` the search shows other lines too, so the ranges only spare matching.
    """

    __slots__ = ("needs_whole_files", "ranges")

    def __init__(self, files: Batch, ranges: bytes, *, needs_whole_files: bool = False) -> None:
        Batch.__init__(self, files.paths, files.count, files.kinds, files.stamps, files.text)
        self.ranges = ranges
        self.needs_whole_files = needs_whole_files

    def ranges_of(self, place: int) -> list[LineRange]:
        """The ranges of one file that the search needs; none if it needs all of the file."""
        words = iter(self._words(place, place + 1).tolist())
        own = [(start, end, lines) for _, start, end, lines in zip(words, words, words, words, strict=True)]
        return [] if self.needs_whole_files else own

    def _words(self, start: int, end: int) -> memoryview:
        """The ranges of the files from one place up to another."""
        from _bisect import bisect_left

        words, width = memoryview(self.ranges).cast("I"), _native.LINE_RANGE_WORDS
        return words[width * bisect_left(words[::width], start) : width * bisect_left(words[::width], end)]

    def _part(self, start: int, end: int, paths: bytes) -> Batch:
        words = memoryview(bytearray(self._words(start, end))).cast("I")
        for at in range(0, len(words), _native.LINE_RANGE_WORDS) if start else ():
            words[at] -= start
        files = Batch._part(self, start, end, paths)
        return type(self)(files, words.tobytes(), needs_whole_files=self.needs_whole_files)


class NamedPlan(ReadPlan, ExplicitPaths):
    """The plan for files that the user named."""

    __slots__ = ()


class Descriptor:
    """An open file such as standard input, read from where it stands and left open."""

    def __init__(self, name: bytes, number: int) -> None:
        self.name = name
        self.number = number


class Stream:
    """Anything with `readinto`. `open` is called on any thread when the stream's turn nears.

    An OSError or DejaError from opening or reading becomes the error of the stream's last block.
    """

    def __init__(
        self,
        name: bytes,
        open: "Callable[[], Any]",
        *,
        close: bool = True,
        walked: bool = False,
        is_file: bool = False,
    ) -> None:
        self.name = name
        self.open = open
        self.close = close
        self.walked = walked  # it stands for a file that a walk found
        self.is_file = is_file  # it gives the very bytes of a regular file


class Excerpts:
    """The ranges of a file's text outside which nothing matches, for as long as the file keeps its stamp.

    `format` is that of an archive, or empty. `size` is that of all the text. Without runs it is never opened.
    """

    def __init__(
        self, name: bytes, stamp: bytes, format: str, runs: list[Run], size: int, *, walked: bool
    ) -> None:
        self.name, self.walked, self.is_file = name, walked, not format
        self.stamp, self.format, self.runs, self.size = stamp, format, runs, size

    @property
    def bytes_to_read(self) -> int:
        """The size of the ranges."""
        return sum([end - start for _, _, ranges in self.runs for start, end, _ in ranges])


def was_walked(given: "Input") -> bool:
    """Whether a walk found it, as opposed to the user's naming it."""
    if isinstance(given, Stream | Excerpts):
        return given.walked
    return not isinstance(given, ExplicitPaths | Descriptor)


def is_named_file(given: "Input") -> bool:
    """Whether the user named it by its path, and it is read as it is on disk."""
    return isinstance(given, ExplicitPaths) or (
        isinstance(given, Stream | Excerpts) and given.is_file and not given.walked
    )
