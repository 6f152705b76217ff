"""Reads a mode, in octal or in the symbols of chmod."""

ALL_BITS = 0o7777

_CLASSES = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": ALL_BITS}
_RIGHTS = {"r": 0o444, "w": 0o222, "x": 0o111, "s": 0o6000, "t": 0o1000, "X": 0}
_SHIFTS = {"u": 6, "g": 3, "o": 0}
_SET_ID = 0o6000


def mode_of(text: str, *, is_directory: bool) -> int:
    """What chmod, without a umask, would make of a file that had no bits set. Raises ValueError."""
    if text[:1].isdigit():
        return _octal(text)
    mode = 0
    for clause in text.split(","):
        changes = clause.lstrip("ugoa")
        affected = _bits(clause[: len(clause) - len(changes)], _CLASSES)
        if not changes.startswith(("+", "-", "=")):
            raise ValueError(text)
        while changes:
            operator, rest = changes[0], changes[1:].lstrip("rwxXstugo01234567")
            rights, changes = changes[1 : len(changes) - len(rest)], rest
            if operator not in "+-=" or (rights[:1].isdigit() and (affected or rest)):
                raise ValueError(text)
            mode = _changed(mode, operator, rights, affected or ALL_BITS, is_directory)
    return mode


def _changed(mode: int, operator: str, rights: str, affected: int, is_directory: bool) -> int:
    if rights[:1].isdigit():
        bits = _octal(rights)
    else:
        bits = (mode >> _SHIFTS[rights] & 7) * 0o111 if rights in _SHIFTS else _bits(rights, _RIGHTS)
        if "X" in rights and (is_directory or mode & 0o111):
            bits |= 0o111
        if is_directory and "s" not in rights:  # a directory keeps these bits unless they are named
            affected &= ~_SET_ID
    bits &= affected
    return mode | bits if operator == "+" else mode & ~bits if operator == "-" else mode & ~affected | bits


def _bits(letters: str, meanings: dict[str, int]) -> int:
    bits = 0
    for letter in letters:
        if letter not in meanings:
            raise ValueError(letters)
        bits |= meanings[letter]
    return bits


def _octal(text: str) -> int:
    if text.strip("01234567") or (mode := int(text, 8)) > ALL_BITS:
        raise ValueError(text)
    return mode
