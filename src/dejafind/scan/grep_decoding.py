"""Turns text in another encoding into UTF-8. Names mean what they do on the web, as in ripgrep."""

import codecs

from dejafind._native import find_cut

# Labels of the WHATWG Encoding Standard that Python lacks, or takes for something else.
_LABELS = {
    "utf-8": "unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8",
    "utf-16-le": "csunicode iso-10646-ucs-2 ucs-2 unicode unicodefeff",
    "utf-16-be": "unicodefffe",
    "cp874": "dos-874 windows-874",
    "cp932": "x-sjis windows-31j",
    "cp949": "cseuckr csksc56011987 iso-ir-149 ks_c_5601-1989 ksc_5601 windows-949",
    "big5hkscs": "cn-big5 x-x-big5",
    "euc_jis_2004": "cseucpkdfmtjapanese x-euc-jp",
    "gb18030": "csgb2312 gb_2312 gb_2312-80 x-gbk",
    "iso8859-6": "csiso88596e csiso88596i iso-8859-6-e iso-8859-6-i",
    "iso8859-7": "sun_eu_greek",
    "iso8859-8": "csiso88598e csiso88598i iso-8859-8-e iso-8859-8-i logical visual",
    "iso8859-15": "csisolatin9",
    "koi8-r": "koi koi8",
    "koi8-u": "koi8-ru",
    "mac-roman": "csmacintosh mac x-mac-roman",
    "mac-cyrillic": "x-mac-cyrillic x-mac-ukrainian",
}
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
    """The Python codec for a label. ValueError if there is none."""
    label = label.strip().lower()
    for codec, labels in _LABELS.items():
        if label in labels.split():
            return codec
    if label.startswith("iso8859") and label[7:].isdigit():
        label = f"iso8859-{label[7:]}"
    try:
        codec = codecs.lookup(label.removeprefix("x-")).name
        if codec not in _NOT_FOR_FILES:
            b"a".decode(codec, "replace")  # refuses those that do not give text, such as zlib
            return _WIDER.get(codec, codec)
    except (LookupError, ValueError):
        pass
    raise ValueError("unknown encoding")


def _as_control(error: UnicodeError) -> tuple[str, int]:
    """Windows code pages leave gaps from 0x80 to 0x9F, which the web fills with the controls."""
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start]
    return chr(byte) if byte < 0xA0 else "\ufffd", error.start + 1


codecs.register_error("dejafind.controls", _as_control)


class Decoder:
    def __init__(self, codec: str, cuts: bytes) -> None:
        errors = "dejafind.controls" if codec.startswith(("cp125", "cp874")) else "replace"
        self._decoder = codecs.getincrementaldecoder(codec)(errors)
        self._cuts = cuts
        self._unfinished: list[bytes] = []

    def whole_lines(self, raw: bytes | memoryview, last: bool) -> bytes:
        """The lines that `raw` completes."""
        text = self._decoder.decode(bytes(raw), last).encode(errors="replace")
        end = len(text) if last else find_cut(text, self._cuts, 0, len(text), True)
        if not end and not last:
            self._unfinished.append(text)
            return b""
        lines, self._unfinished = b"".join([*self._unfinished, text[:end]]), [text[end:]]
        return lines
