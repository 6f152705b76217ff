"""A locale's classes of characters and its cases, as the C library has them."""

from dejafind import _native
from dejafind.errors import PatternError
from dejafind.system.environment import character_set, in_locale, locale_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from dejafind.match.sets import Set

# Those whose characters may take several bytes, as the starts of their names.
_MULTIBYTE_SETS = ("EUC", "GB", "BIG5", "SHIFT_JIS", "SJIS", "WINDOWS-31J", "JOHAB", "CP949", "UHC")
_MOST_LOCALES = 16


class Locale:
    """A code is a character under UTF-8, and else a byte. Each table is read when it is first needed."""

    def __init__(self, variables: "Mapping[bytes, bytes]", encoding: str) -> None:
        self._variables = variables
        self.encoding = encoding
        self.is_utf8 = encoding == "UTF-8"
        self._classes: dict[str, Set] = {}
        self._uppers: dict[int, int] | None = None
        self._lowers: dict[int, list[int]] = {}

    def members(self, name: str) -> "Set":
        """The codes in a class such as "alpha"."""
        if name not in self._classes:
            self._classes[name] = tuple(in_locale(self._variables, lambda: _native.class_members(name)))
        return self._classes[name]

    def word(self) -> "Set":
        """The codes that \\w matches."""
        if "_" not in self._classes:
            bounds = {*self.members("alnum")} ^ {ord("_"), ord("_") + 1}
            self._classes["_"] = tuple(sorted(bounds))
        return self._classes["_"]

    def uppers(self) -> dict[int, int]:
        """The upper case of each code that has another, in order."""
        if self._uppers is None:
            pairs = in_locale(self._variables, _native.upper_cases)
            uppers = dict(zip(pairs[::2], pairs[1::2], strict=True))
            lowers: dict[int, list[int]] = {}
            for code, upper in uppers.items():
                lowers.setdefault(upper, []).append(code)
            self._lowers, self._uppers = lowers, uppers
        return self._uppers

    def cases(self, code: int) -> list[int]:
        """The codes with the same upper case, which comes first. So i has three, and U+212A only itself."""
        upper = self.uppers().get(code, code)
        return [upper, *self._lowers.get(upper, ())]

    def decode(self, data: bytes) -> str:
        """Text with one character for each code. Bytes that are not UTF-8 become surrogates."""
        return data.decode("utf-8" if self.is_utf8 else "latin-1", "surrogateescape")

    def encode(self, text: str) -> bytes:
        """The inverse of `decode`."""
        return text.encode("utf-8" if self.is_utf8 else "latin-1", "surrogateescape")


C_LOCALE = Locale({b"LC_ALL": b"C"}, "ANSI_X3.4-1968")
_locales: dict[object, Locale] = {}


def locale_of(env: "Mapping[bytes, bytes]") -> Locale:
    """The locale that an environment names. As for GNU's programs, one that is not installed means C."""
    encoding = character_set(env)
    if encoding in (None, C_LOCALE.encoding):
        return C_LOCALE
    if encoding.startswith(_MULTIBYTE_SETS):
        raise PatternError(f"cannot match characters in {encoding}; use a UTF-8 locale, or C")
    variables = locale_variables(env)
    if len(_locales) >= _MOST_LOCALES:
        _locales.clear()
    return _locales.setdefault(tuple(variables.items()), Locale(variables, encoding))
