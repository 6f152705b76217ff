"""The search for fixed strings on a device.

The device marks where each string starts and where each line ends. For a piece of a large file those marks
are the matching lines. For a block of small files they tell which have anything to show, and the C kernel
goes over those alone to format them.
"""

from typing import Any, cast

from dejafind import _native
from dejafind.blocks.block import PART_WORDS
from dejafind.errors import UsageError
from dejafind.opencl.device import SPAN, Device, np
from dejafind.scan.grep_plan import Plan, SearchOptions

MOST_STRINGS = 64  # each is a pass over the text
_SYNTAX = frozenset("\\.+*?()[]{}^$")
_FOLDED_INTO_ASCII = {b"k": "\u212a".encode(), b"s": "\u017f".encode()}
_STARTS_OF_MARKS = 0xEF  # no byte-order mark starts with less
_TOTAL_SEARCHED = 5  # in `grep_totals` of native/scan/grep.h


def strings_of(options: SearchOptions) -> list[bytes]:
    """What to look for. Raises UsageError, naming the flag, if the device cannot run the search."""
    refused = {
        "--invert-match": options.invert,
        "--multiline": options.multiline,
        "--passthru": options.passthru,
        "--per-file": options.per_file,
    }
    for flag, is_given in refused.items():
        if is_given:
            raise UsageError(f"--device opencl cannot be used with {flag}")
    texts = list(options.patterns)
    if not options.fixed:
        if not _SYNTAX.isdisjoint("".join(texts)):
            raise UsageError(
                "--device opencl searches for fixed strings, not regexes; -F makes a pattern one"
            )
        texts = [branch for text in texts for branch in text.split("|")]
    if "" in texts or len(texts) > MOST_STRINGS:
        raise UsageError(f"--device opencl takes at most {MOST_STRINGS} strings, none of them empty")
    if _may_ignore_case(options) and not "".join(texts).isascii():
        raise UsageError("--device opencl can ignore case only in ASCII strings")
    return [text.encode(errors="surrogateescape") for text in texts]


def _may_ignore_case(options: SearchOptions) -> bool:
    has_capital = any(map(str.isupper, "".join(options.patterns)))
    return options.case == "insensitive" or (options.case == "smart" and not has_capital)


def move_to_device(plan: Plan, strings: list[bytes], device: Device) -> None:
    plan.kernel = cast("_native.Grep", _DeviceKernel(device, plan, strings))


class _DeviceKernel:
    """Stands in for a plan's `kernel`, to which it leaves all but the finding of lines."""

    def __init__(self, device: Device, plan: Plan, strings: list[bytes]) -> None:
        self._device = device
        self._kernel = plan.kernel
        self._terminator = plan.terminator
        self._most_hits = plan.limit + plan.after
        self._caseless = _may_ignore_case(plan.options)
        self._is_exact = not (self._caseless or plan.options.boundary or plan.conditions)
        if self._caseless:
            strings = [string.lower() for string in strings]
            strings += [wide for letter, wide in _FOLDED_INTO_ASCII.items() if letter in b"".join(strings)]
        self._strings = strings

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)

    def select(self, text: Any, more_follows: bool, /) -> tuple[bytes, int]:
        if not len(text):
            return b"", 0
        starts, terminators = self._marks(text, self._strings)
        if not starts.any():
            return b"", int(np.bitwise_count(terminators).sum()) * more_follows
        ends = _positions(terminators) + 1
        edges = np.concatenate([[0], ends, [len(text)]])
        lines = np.unique(np.searchsorted(ends, _positions(starts), side="right"))
        if not self._is_exact:
            lines = self._confirmed(text, edges, lines)
        lines = lines[: self._most_hits]
        hits = np.stack([edges[lines], edges[lines + 1], lines, np.ones_like(lines)], axis=1)
        return hits.astype(np.int64).tobytes(), len(ends) * more_follows

    def search_files(self, data: Any, parts: bytes, names: bytes, on_nul: int, every_file: bool, /) -> Any:
        table = np.frombuffer(parts, np.int64).reshape(-1, PART_WORDS).copy()
        passed_over = 0
        if len(data):
            # Binary and encoded files are the C kernel's to judge. Files start on whole words of marks.
            marks, _ = self._marks(data, [*self._strings, b"\0"])
            marked_before = np.concatenate([[0], np.cumsum(marks != 0)])
            filled = np.flatnonzero(table[:, 1])
            starts, lengths = table[filled, 0], table[filled, 1]
            has_no_match = marked_before[-(-(starts + lengths) // 64)] == marked_before[starts // 64]
            has_no_match &= np.frombuffer(data, np.uint8)[starts] < _STARTS_OF_MARKS
            passed_over = int(lengths[has_no_match].sum())
            table[filled[has_no_match], 1] = 0
        *found, totals = self._kernel.search_files(data, table.tobytes(), names, on_nul, every_file)
        words = np.frombuffer(totals, np.int64).copy()
        words[_TOTAL_SEARCHED] += passed_over
        return *found, words.tobytes()

    def _marks(self, text: Any, strings: list[bytes]) -> Any:
        """Two rows of 64-bit words, with a bit for each byte: where a string starts, and the terminators."""
        table = np.array([number for string in strings for number in (len(string), *string)], np.uint32)
        marks = np.empty((2, 4 * -(-len(text) // 64)), np.uint16)
        numbers = len(text), marks.shape[1], len(strings), self._caseless, self._terminator[0]
        self._device.run("search", -(-len(text) // SPAN), text, table, marks, *numbers)
        marks[:, -(-len(text) // 16) :] = 0  # the kernel did not get this far
        return marks.view(np.uint64)

    def _confirmed(self, text: Any, edges: Any, lines: Any) -> Any:
        """Those of the lines that meet what the device does not test, such as -w."""
        starts, ends = edges[lines], edges[lines + 1]
        joined = b"".join(
            [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        )
        hit_ends = np.frombuffer(self._kernel.select(joined, False)[0], np.int64)[1::4]
        return lines[np.searchsorted(np.cumsum(ends - starts), hit_ends)]


def _positions(words: Any) -> Any:
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little").view(bool))
