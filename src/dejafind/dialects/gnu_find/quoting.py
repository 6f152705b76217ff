"""How GNU find shows a name in a message, and on a terminal."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind import _native

_ESCAPES = dict(zip("\a\b\t\n\v\f\r\\", "abtnvfr\\", strict=True))


def _decoded(name: bytes, locale: "_native.Locale") -> tuple[str, bool]:
    is_utf8 = locale.character_set() == "UTF-8"
    return name.decode("utf-8" if is_utf8 else "ascii", "surrogateescape"), is_utf8


def _is_printable(letter: str) -> bool:
    if letter.isascii():
        return letter.isprintable()
    from dejafind.output.wc_quoting import is_printable

    return is_printable(letter)


def quote(name: bytes, locale: "_native.Locale") -> str:
    """The name in the locale's quotation marks, with C's escapes."""
    text, is_utf8 = _decoded(name, locale)
    opening, closing = "‘’" if is_utf8 else "''"

    def shown(letter: str) -> str:
        if letter in _ESCAPES or letter == closing:
            return "\\" + _ESCAPES.get(letter, letter)
        return letter if _is_printable(letter) else "".join([f"\\{byte:03o}" for byte in os.fsencode(letter)])

    return opening + "".join(map(shown, text)) + closing


def for_terminal(name: bytes, locale: "_native.Locale") -> bytes:
    """The name, with a question mark for each character that could act on a terminal."""
    text = _decoded(name, locale)[0]
    if text.isprintable():
        return name
    return "".join([letter if _is_printable(letter) else "?" for letter in text]).encode()
