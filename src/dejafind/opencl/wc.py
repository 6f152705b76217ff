"""wc's count on a device."""

import sys
from typing import Any

from dejafind import _native
from dejafind._native import COUNT_CONTEXT, PART_LENGTH, PART_START, PART_WORDS
from dejafind.opencl.device import SPAN, OpenClDevice, np
from dejafind.scan import wc


class DeviceCounter:
    """Has the counting functions of `_native`, except that it does not measure widths."""

    def __init__(self, device: OpenClDevice) -> None:
        self._device = device

    def count_parts(self, data: Any, parts: bytes, rules: int, /) -> bytes:
        """A row for each file of a block."""
        table = np.frombuffer(parts, np.int64).reshape(-1, PART_WORDS)
        return bytes(self._rows(data, table[:, PART_START], table[:, PART_LENGTH], rules).tobytes())

    def count_text(self, counts: tuple[int, ...], text: Any, rules: int, /) -> tuple[int, ...]:
        """Add `text` to `counts`, which has the fields of a `_native.TextCounts`."""
        if counts != wc.NOTHING or len(text) < COUNT_CONTEXT:  # only the few bytes that join two pieces
            return _native.count_text(counts, text, rules)
        row = self._rows(text, np.array([0]), np.array([len(text)]), rules)[0]
        column, tail = 0, int.from_bytes(text[-COUNT_CONTEXT:], sys.byteorder)
        return (*row.tolist(), column, tail)

    def _rows(self, data: Any, starts: Any, lengths: Any, rules: int) -> Any:
        rows = np.zeros((len(starts), len(wc.COLUMNS)), np.uint64)
        filled = np.flatnonzero(lengths)
        if len(filled):
            items = -(-lengths[filled] // SPAN)
            firsts = np.cumsum(items) - items
            files = np.stack([starts[filled], lengths[filled], firsts], axis=1).astype(np.uint32)
            counts = np.empty((items.sum(), 3), np.uint32)
            self._device.run("count", len(counts), data, files, counts, len(files), rules)
            rows[filled[:, None], [wc.LINES, wc.WORDS, wc.CHARS]] = np.add.reduceat(counts, firsts)
        rows[:, wc.BYTES] = lengths
        if not rules & wc.COUNT_UTF8:
            rows[:, wc.CHARS] = lengths
        if not rules & wc.COUNT_CHARS:
            rows[:, wc.CHARS] = 0
        if not rules & wc.COUNT_WORDS:
            rows[:, wc.WORDS] = 0
        return rows
