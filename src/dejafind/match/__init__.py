"""Regexes, globs and file types. Does no I/O. Start at pattern.py."""

from dejafind.query.record import Record


# Defined here because most modules of the package need it, and a module of its own would slow every search.
class PatternOptions(Record):
    """How patterns are read; the flags are ripgrep's. The values go into stored keys, in this order."""

    syntax: str = "regex"  # or "fixed", or "pcre2"
    case: str = "sensitive"  # or "insensitive", or "smart"
    word: bool = False
    whole: bool = False
    terminator: bytes = b"\n"
    multiline: bool = False
    dotall: bool = False
    crlf: bool = False
    unicode: bool = True
    names: bool = False  # follow fd's rules
    refuse_nul: bool = False  # a literal NUL is an error

    def drops_carriage_return(self) -> bool:
        """Whether a carriage return at the end of a record is left out of the search."""
        return self.crlf and self.terminator == b"\n" and not self.multiline
