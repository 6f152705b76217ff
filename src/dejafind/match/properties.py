"""Unicode properties, as in \\p{Greek}. PCRE2 has the tables: a set is made by matching every character."""

from dejafind import _native
from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.backtracking import UTF
from dejafind.match.remembering import remembered

_CATEGORY_NAMES = """
    l letter, l& lc casedletter, lu uppercaseletter, ll lowercaseletter, lt titlecaseletter,
    lm modifierletter, lo otherletter, m mark combiningmark, mn nonspacingmark, mc spacingmark,
    me enclosingmark, n number, nd decimalnumber digit, nl letternumber, no othernumber, p punctuation punct,
    pc connectorpunctuation, pd dashpunctuation, ps openpunctuation, pe closepunctuation,
    pi initialpunctuation, pf finalpunctuation, po otherpunctuation, s symbol, sm mathsymbol,
    sc currencysymbol, sk modifiersymbol, so othersymbol, z separator, zs spaceseparator, zl lineseparator,
    zp paragraphseparator, c other, cc control cntrl, cf format, cs surrogate, co privateuse, cn unassigned,
    any, ascii, ^cn assigned
"""
_CATEGORIES = {name: names[0] for names in map(str.split, _CATEGORY_NAMES.split(",")) for name in names}
_SCRIPT_KEYS = {"sc": "sc", "script": "sc", "scx": "scx", "scriptextensions": "scx"}
_DENSE = 0x34000  # past this code, long stretches of characters have the same properties


def _every_character() -> bytes:
    """The characters in order, as UTF-8, with each long stretch of the same properties cut to its first."""
    wide = bytearray(4 * _DENSE)
    wide[0::4] = bytes(range(256)) * (_DENSE // 256)
    wide[1::4] = b"".join(bytes([row % 256]) * 256 for row in range(_DENSE // 256))
    wide[2::4] = b"".join(bytes([row // 256]) * 256 for row in range(_DENSE // 256))
    del wide[4 * 0xD800 : 4 * 0xE000]
    planes = range(0x40000, 0x110000, 0x10000)
    firsts = {
        _DENSE,
        0x3FFFE,
        *planes,
        *(plane + 0xFFFE for plane in planes),
        *range(0xE0000, 0xE0201),
        0xE1000,
    }
    return (wide.decode("utf-32-le") + "".join(map(chr, sorted(firsts)))).encode()


_SAMPLE = _every_character()


def _loose(name: str) -> str:
    """The name without case, spaces, _, - or a leading "is": Unicode's loose matching."""
    name = "".join(letter for letter in name.lower() if letter not in " _-")
    return name if name == "isc" else name.removeprefix("is")


def _spellings(query: str) -> list[str]:
    """What PCRE2 might call the property."""
    key, _, value = query.replace(":", "=").rpartition("=")
    key, value = _loose(key), _loose(value)
    if not (value.isascii() and value.isalnum()):
        return []
    if key in ("", "gc", "generalcategory") and value in _CATEGORIES:
        return [_CATEGORIES[value]]
    if key in _SCRIPT_KEYS:
        return [f"{_SCRIPT_KEYS[key]}:{value}"]
    return [] if key else [f"sc:{value}", value]


@remembered
def members_of(query: str) -> sets.Set | None:
    """The characters that have a property; None if there is no such property."""
    try:
        _native.pcre2_version()
    except OSError as error:
        raise PatternError(str(error)) from None
    for spelling in _spellings(query):
        try:
            matcher = _native.Matcher(b"\n", pcre2=(rb"\p{%b}++" % spelling.encode(), UTF, False))
        except ValueError:
            continue
        starts = [_SAMPLE[offset : offset + 4] for span in matcher.spans(_SAMPLE) for offset in span]
        bounds = [ord(start.decode(errors="ignore")[0]) if start else 0x110000 for start in starts]
        return sets.intersection(tuple(bounds), sets.CHARACTERS)
    return None
