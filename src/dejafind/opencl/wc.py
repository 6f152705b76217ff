"""wc's count on a device."""

import sys
from typing import Any

from dejafind import _native
from dejafind.blocks.block import PART_WORDS
from dejafind.opencl.device import SPAN, Device, np
from dejafind.scan import wc

_CONTEXT = 8  # as COUNT_CONTEXT in native/scan/count.h


class DeviceCounter:
    """Has the counting functions of `_native`, except that it does not measure widths."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def count_parts(self, data: Any, parts: bytes, rules: int, /) -> bytes:
        table = np.frombuffer(parts, np.int64).reshape(-1, PART_WORDS)
        return bytes(self._rows(data, table[:, 0], table[:, 1], rules).tobytes())

    def count_text(self, counts: tuple[int, ...], text: Any, rules: int, /) -> tuple[int, ...]:
        if counts != wc.NOTHING or len(text) < _CONTEXT:  # a few bytes, to join two pieces
            return _native.count_text(counts, text, rules)
        row = self._rows(text, np.array([0]), np.array([len(text)]), rules)[0]
        return (*row.tolist(), 0, int.from_bytes(text[-_CONTEXT:], sys.byteorder))

    def _rows(self, data: Any, starts: Any, lengths: Any, rules: int) -> Any:
        rows = np.zeros((len(starts), len(wc.COLUMNS)), np.uint64)
        filled = np.flatnonzero(lengths)
        if len(filled):
            items = -(-lengths[filled] // SPAN)
            firsts = np.cumsum(items) - items
            files = np.stack([starts[filled], lengths[filled], firsts], axis=1).astype(np.uint32)
            counts = np.empty((items.sum(), 3), np.uint32)
            self._device.run("count", len(counts), data, files, counts, len(files), rules)
            rows[filled, : wc.BYTES] = np.add.reduceat(counts, firsts)
        rows[:, wc.BYTES] = lengths
        if not rules & wc.COUNT_UTF8:
            rows[:, wc.CHARS] = lengths
        if not rules & wc.COUNT_CHARS:
            rows[:, wc.CHARS] = 0
        if not rules & wc.COUNT_WORDS:
            rows[:, wc.WORDS] = 0
        return rows
