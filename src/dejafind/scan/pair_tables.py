"""Decodes the encodings of East Asia without the GIL, to the very text that Python's codecs give.

Most of their characters take one byte or two, so a kernel looks each pair of bytes up in a table. The table
is learned from the codec, a row at a time as the text needs it. Whatever it cannot hold is left to the codec.
"""

import codecs

from dejafind._native import PAIR_ENTRY, PAIR_ROW, PAIR_TAKES, decode_pairs

_ROWS = 128  # one for each first byte beyond ASCII
_WORTH_A_TABLE = 1 << 20  # bytes that the codec decodes in about the time that a table takes to learn
# The codec takes longer steps while the kernel keeps stopping. They are odd, so as not to end in every pair.
_LEAST_STEP, _MOST_STEP = 31, (1 << 14) - 1
_LONG_RUN = 4096  # bytes that make a call of the kernel worth handing over the GIL


class PairTable:
    """The table of one codec, which threads share."""

    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._seen = 0
        # The table and the first bytes that it has learned. A kernel may be reading it, so it is replaced.
        self._learned: tuple[bytes, frozenset[int]] = b"", frozenset()

    def decode(self, raw: memoryview, decoder: codecs.IncrementalDecoder) -> bytes:
        """What the decoder would give for the next bytes, in UTF-8. It is left as it would be."""
        self._seen += len(raw)
        if self._seen < _WORTH_A_TABLE:
            return decoder.decode(bytes(raw)).encode(errors="replace")
        parts, step = [], _LEAST_STEP
        while raw:
            if not decoder.getstate()[0]:
                table, firsts = self._learned
                text, taken = decode_pairs(raw, table or bytes(_ROWS * PAIR_ROW))
                parts.append(text)
                raw = raw[taken:]
                if not raw:
                    break
                if raw[0] not in firsts:
                    self._learn(raw[0])
                    continue
                step = _LEAST_STEP if taken >= _LONG_RUN else min(2 * step + 1, _MOST_STEP)
            parts.append(decoder.decode(bytes(raw[:step])).encode(errors="replace"))
            raw = raw[step:]
        return b"".join(parts)

    def _learn(self, first: int) -> None:
        decoder = codecs.getincrementaldecoder(self._codec)("replace")
        if alone := decoder.decode(bytes([first])):
            row = _entry(alone, 1) * 256
        else:
            row = b"".join([_entry_of_pair(decoder, bytes([first, second])) for second in range(256)])
        (table, firsts), start = self._learned, (first - _ROWS) * PAIR_ROW
        table = table or bytes(_ROWS * PAIR_ROW)
        self._learned = table[:start] + row + table[start + PAIR_ROW :], firsts | {first}


def _entry_of_pair(decoder: codecs.IncrementalDecoder, pair: bytes) -> bytes:
    decoder.reset()
    text = decoder.decode(pair)
    if text.startswith("\ufffd"):  # these codecs refuse one byte, and start again at the next
        return _entry("\ufffd", 1)
    return _entry(text, 2)


def _entry(text: str, taken: int) -> bytes:
    """It is all zeros for the start of a longer sequence, and for text that does not fit."""
    encoded = text.encode()
    if not 0 < len(encoded) < PAIR_ENTRY:
        return bytes(PAIR_ENTRY)
    return encoded.ljust(PAIR_ENTRY - 1) + bytes([len(encoded) + PAIR_TAKES * taken])


PAIR_TABLES = {
    codec: PairTable(codec) for codec in ("cp932", "cp949", "gb18030", "big5hkscs", "euc_jis_2004")
}
