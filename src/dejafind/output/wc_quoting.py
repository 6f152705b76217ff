"""Quotes a file's name as GNU programs do, so that it can be pasted into a shell."""

import unicodedata

_SPECIAL = set(" !\"$&'()*:;<=>?[\\^`|")
_UNSAFE_IN_DOUBLE_QUOTES = (_SPECIAL - set(" ':")) | set("#~{}")
_ESCAPES = dict(zip(b"\a\b\t\n\v\f\r", "abtnvfr", strict=True))


def quote(name: bytes, *, utf8: bool, always: bool = False) -> bytes:
    """The name, quoted if a shell needs that or `always` is set."""
    encoding = "utf-8" if utf8 else "ascii"
    text = name.decode(encoding, "surrogateescape")
    if all(map(is_printable, text)):
        if not (always or _SPECIAL.intersection(text) or text in ("", "{", "}") or text[0] in "#~"):
            return name
        if "'" in text and not _UNSAFE_IN_DOUBLE_QUOTES.intersection(text[1:] if text[0] in "#~" else text):
            return b'"%s"' % name
    quoted, escaping = "'", False
    for letter in text:
        if letter == "'":
            quoted += "'\\''"
        elif is_printable(letter):
            quoted += "''" * escaping + letter
        else:
            quoted += "'$'" * (not escaping)
            for byte in letter.encode(encoding, "surrogateescape"):
                quoted += "\\" + _ESCAPES.get(byte, f"{byte:03o}")
        escaping = not is_printable(letter)
    return (quoted + "'").encode()


def is_printable(letter: str) -> bool:
    """As iswprint in a UTF-8 locale."""
    return unicodedata.category(letter) not in ("Cc", "Cn", "Cs", "Zl", "Zp")
