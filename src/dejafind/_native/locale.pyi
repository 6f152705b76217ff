def character_set() -> str | None:
    """That of the locale which the process's environment names; None if it is not installed."""

# These two speak of the same locale, or else of C. A code is a character, or a byte if each character is one.
def class_members(name: str, /) -> list[int]:
    """The codes of a class such as "alpha": the start of each range, and the first code past it."""

def upper_cases() -> list[int]:
    """Pairs, in order: a code, and its upper case if that is another."""
