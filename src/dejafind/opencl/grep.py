"""The search for fixed strings on a device.

The device marks where each string starts and where each line ends. For a piece of a large file those marks
are the matching lines. For a block of small files they tell which have anything to show, and the C kernel
goes over those alone to format them.
"""

from typing import Any

from dejafind._native import (
    HIT_END,
    HIT_LINE,
    HIT_LINES,
    HIT_START,
    HIT_WORDS,
    LINE_RANGE_WORDS,
    PART_LENGTH,
    PART_START,
    PART_WORDS,
)
from dejafind.errors import UsageError
from dejafind.opencl.device import SPAN, OpenClDevice, np
from dejafind.query.grep import MatchSpec
from dejafind.scan.grep_plan import Findings, Format, Plan

MOST_STRINGS = 64  # each is a pass over the text
_SYNTAX = frozenset("\\.+*?()[]{}^$")
# The Kelvin sign and the long s match these letters when case is ignored.
_FOLDED_INTO_ASCII = {b"k": "\u212a".encode(), b"s": "\u017f".encode()}
_LOWEST_BYTE_ORDER_MARK_START = 0xEF


def strings_of(spec: MatchSpec) -> list[bytes]:
    """What to look for. Raises UsageError, naming the flag, if the device cannot run the search."""
    refused = {
        "--invert-match": spec.invert,
        "--multiline": spec.multiline,
        "--passthru": spec.passthru,
        "--per-file": spec.per_file,
    }
    for flag, is_given in refused.items():
        if is_given:
            raise UsageError(f"--device opencl cannot be used with {flag}")
    texts = list(spec.patterns)
    if not spec.fixed:
        if not _SYNTAX.isdisjoint("".join(texts)):
            raise UsageError(
                "--device opencl searches for fixed strings, not regexes; -F makes a pattern one"
            )
        texts = [branch for text in texts for branch in text.split("|")]
    if "" in texts or len(texts) > MOST_STRINGS:
        raise UsageError(f"--device opencl takes at most {MOST_STRINGS} strings, none of them empty")
    if _may_ignore_case(spec) and not "".join(texts).isascii():
        raise UsageError("--device opencl can ignore case only in ASCII strings")
    return [text.encode(errors="surrogateescape") for text in texts]


def _may_ignore_case(spec: MatchSpec) -> bool:
    has_capital = any(map(str.isupper, "".join(spec.patterns)))
    return spec.case == "insensitive" or (spec.case == "smart" and not has_capital)


class DeviceGrep:
    """Stands in for a plan's `kernel`, to which it leaves all but the finding of lines."""

    def __init__(self, device: OpenClDevice, plan: Plan) -> None:
        strings = strings_of(plan.spec)
        self._device = device
        self._kernel = plan.kernel
        # A kernel that only counts gives one hit for all the lines.
        self._selector = Plan(plan.spec, Format()).kernel if plan.format.only_counts else plan.kernel
        self._terminator = plan.terminator
        self._is_transcoded = plan.is_transcoded
        self._most_hits = plan.limit + plan.after
        self._caseless = _may_ignore_case(plan.spec)
        self._is_exact = not (self._caseless or plan.spec.boundary or plan.conditions)
        if self._caseless:
            strings = [string.lower() for string in strings]
            strings += [wide for letter, wide in _FOLDED_INTO_ASCII.items() if letter in b"".join(strings)]
        self._strings = strings

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)

    def select(self, text: Any, /) -> tuple[bytes, int]:
        """As `_native.Grep.select`."""
        if not len(text):
            return b"", 0
        starts, terminators = self._marks(text, self._strings)
        if not starts.any():
            return b"", int(np.bitwise_count(terminators).sum())
        ends = _positions(terminators) + 1
        edges = np.concatenate([[0], ends, [len(text)]])
        lines = np.unique(np.searchsorted(ends, _positions(starts), side="right"))
        if not self._is_exact:
            lines = self._confirmed(text, edges, lines)
        lines = lines[: self._most_hits]
        hits = np.empty((len(lines), HIT_WORDS), np.int64)
        hits[:, HIT_START], hits[:, HIT_END] = edges[lines], edges[lines + 1]
        hits[:, HIT_LINE], hits[:, HIT_LINES] = lines, 1
        return hits.tobytes(), len(ends)

    def search_files(
        self,
        data: Any,
        parts: bytes,
        names: bytes,
        on_nul: int,
        first: int,
        sink: Any,
        ranges: bytes,
        place: int,
        /,
    ) -> Any:
        """As `_native.Grep.search_files`, which is given each file without a match as an empty one."""
        if first:  # the device is not asked twice about one block
            return self._kernel.search_files(data, parts, names, on_nul, first, sink, ranges, place)
        table = np.frombuffer(parts, np.int64).reshape(-1, PART_WORDS).copy()
        whole_lengths = table[:, PART_LENGTH].copy()
        if len(data) and not self._is_transcoded:
            # A file with a NUL or a byte-order mark is left to the C kernel, like one with a match. Each file
            # starts at a multiple of 64 bytes, so no word of marks covers two.
            marks, _ = self._marks(data, [*self._strings, b"\0"])
            marked_before = np.concatenate([[0], np.cumsum(marks != 0)])
            filled = np.flatnonzero(table[:, PART_LENGTH])
            starts, lengths = table[filled, PART_START], table[filled, PART_LENGTH]
            has_no_match = marked_before[-(-(starts + lengths) // 64)] == marked_before[starts // 64]
            has_no_match &= np.frombuffer(data, np.uint8)[starts] < _LOWEST_BYTE_ORDER_MARK_START
            planned = np.frombuffer(ranges, np.uint32).reshape(-1, LINE_RANGE_WORDS)
            ruled_out = planned[planned[:, 1] == planned[:, 2], 0]  # the kernel counts the bytes of these
            has_no_match &= ~np.isin(filled + place, ruled_out)
            table[filled[has_no_match], PART_LENGTH] = 0
        found: Any = self._kernel.search_files(data, table.tobytes(), names, on_nul, 0, sink, ranges, place)
        totals = Findings()
        totals.count(found.totals)
        totals.searched += int((whole_lengths - table[:, PART_LENGTH])[: len(found.outcomes)].sum())
        fields = dict(zip(found.__match_args__, found, strict=True)) | {"totals": totals.totals}
        return type(found)(fields.values())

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
        hit_ends, at = [], 0
        while at < len(joined) and (hits := self._selector.select(memoryview(joined)[at:])[0]):
            hit_ends += (at + np.frombuffer(hits, np.int64)[HIT_END::HIT_WORDS]).tolist()
            at = hit_ends[-1] if len(hit_ends) < self._most_hits else len(joined)
        return lines[np.searchsorted(np.cumsum(ends - starts), hit_ends)]


def _positions(words: Any) -> Any:
    """The places of the set bits."""
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little").view(bool))
