"""Turns text in another encoding into UTF-8. Names mean what they do on the web, as in ripgrep."""

import codecs

from dejafind._native import decode_bytes, decode_utf16_lines, find_cut
from dejafind.scan.pair_tables import PAIR_TABLES

# On the web these names mean a superset. Each gets the codec that decodes the most of it alike.
_WIDER = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "iso8859-11": "cp874",
    "tis-620": "cp874",
    "utf-16": "utf-16-le",
    "shift_jis": "cp932",
    "euc_jp": "euc_jis_2004",
    "iso2022_jp": "iso2022_jp_ext",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "big5hkscs",
}
_SHIFTING = ("iso2022", "utf-7", "utf-16", "utf-32", "hz")  # they give ASCII bytes other meanings
_STEP = 1 << 14  # bytes that are passed over together if they are ASCII
_NOT_FOR_FILES = (
    "idna",
    "punycode",
    "undefined",
    "unicode-escape",
    "raw-unicode-escape",
    "utf-32",
    "charmap",
)


def codec_for(label: str) -> str:
    """The Python codec for a WHATWG label or for a name of Python's. ValueError if there is none."""
    import webencodings

    label = label.strip().lower()
    if label.startswith("iso8859") and label[7:].isdigit():
        label = f"iso8859-{label[7:]}"
    try:
        # The web's two encodings that Python has no codec for are left out.
        if (known := webencodings.lookup(label)) and known.name not in ("replacement", "x-user-defined"):
            label = known.codec_info.name
        codec = codecs.lookup(label.removeprefix("x-")).name
        if codec not in _NOT_FOR_FILES:
            b"a".decode(codec, "replace")  # refuses those that do not give text, such as zlib
            return _WIDER.get(codec, codec)
    except (LookupError, ValueError):
        pass
    raise ValueError("unknown encoding")


def _as_control(error: UnicodeError) -> tuple[str, int]:
    """Decodes a gap from 0x80 to 0x9F in a Windows code page as that control character, as the web does."""
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start]
    return chr(byte) if byte < 0xA0 else "\ufffd", error.start + 1


codecs.register_error("dejafind.controls", _as_control)


def _new_decoder(codec: str) -> codecs.IncrementalDecoder:
    errors = "dejafind.controls" if codec.startswith(("cp125", "cp874")) else "replace"
    return codecs.getincrementaldecoder(codec)(errors)


def keeps_ascii(codec: str) -> bool:
    """Whether any text of ASCII bytes decodes as itself."""
    text = bytes(range(128))
    return not codec.startswith(_SHIFTING) and text.decode(codec, "replace") == text.decode()


def code_page_of(codec: str) -> bytes:
    """The table with which the kernels decode, as native/scan/grep.h describes it.

    It is empty unless the codec keeps ASCII and has one byte for each character.
    """
    if not keeps_ascii(codec):
        return b""
    decoder = _new_decoder(codec)
    entries = [decoder.decode(bytes([byte])).encode(errors="replace") for byte in range(256)]
    if not all(0 < len(entry) < 4 for entry in entries):
        return b""
    return b"".join([entry.ljust(3) + bytes([len(entry)]) for entry in entries])


class Decoder:
    """Decodes one file, piece by piece. A line ends after any byte of `cuts`."""

    def __init__(self, codec: str, cuts: bytes) -> None:
        self.codec = codec
        self._decoder = _new_decoder(codec)
        self._keeps_ascii = keeps_ascii(codec)
        self._pairs = PAIR_TABLES.get(codec)
        self._cuts = cuts
        self._unfinished: list[bytes] = []

    def holds_nothing(self) -> bool:
        """Whether all that it was given has come out."""
        return not (any(self._unfinished) or self._decoder.getstate()[0])

    def _decoded(self, raw: bytes, last: bool) -> bytes:
        if self._keeps_ascii and raw.isascii() and not self._decoder.getstate()[0]:
            return raw
        return self._decoder.decode(raw, last).encode(errors="replace")

    def whole_lines(self, raw: bytes | memoryview, last: bool) -> bytes:
        """The lines that `raw` completes."""
        if self._pairs:
            parts = [self._pairs.decode(memoryview(raw), self._decoder)]
        else:
            parts = [self._decoded(bytes(raw[at : at + _STEP]), False) for at in range(0, len(raw), _STEP)]
        text = b"".join(filter(None, [*parts, self._decoded(b"", last)]))
        end = len(text) if last else find_cut(text, self._cuts, 0, len(text), True)
        if not end and not last:
            self._unfinished.append(text)
            return b""
        lines, self._unfinished = b"".join(filter(None, [*self._unfinished, text[:end]])), [text[end:]]
        return lines


def decoded_alone(
    raw: bytes | memoryview, offset: int, codec: str, code_page: bytes, terminator: bytes
) -> "tuple[bytes | memoryview, int, int, int] | None":
    """Decodes those lines of a piece that need no earlier text, if there are any. Any thread may call it.

    Returns their UTF-8, where they start and end in the piece, and how many lines probably end in the piece
    before them. `offset` is that of the piece in its file.
    """
    if codec in ("utf-16-le", "utf-16-be"):  # a piece ends after a byte, which need not end a character
        odd, is_big_endian = offset % 2, codec == "utf-16-be"
        lines, start, end = decode_utf16_lines(memoryview(raw)[odd:], is_big_endian, terminator[0])
        ends_terminator = odd and raw[:1] == (terminator if is_big_endian else b"\0")
        return (lines, odd + start, odd + end, 1 + ends_terminator) if lines else None
    if not keeps_ascii(codec):
        return None
    text = decode_bytes(raw, code_page)
    if text is None and (codec in PAIR_TABLES or codec == "utf-8"):
        decoder = Decoder(codec, terminator + b"\0")
        text = decoder.whole_lines(raw, last=False)
        if not decoder.holds_nothing():
            return None
    return (text, 0, len(raw), 0) if text else None
