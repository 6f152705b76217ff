"""Regexes, globs and file types. Does no I/O. Start at pattern.py."""


# Defined here because most modules of the package need it, and a module of its own would slow every search.
class PatternOptions:
    """The keywords of compile_pattern, which explains them. Their values, in this order, go into the key."""

    def __init__(
        self,
        *,
        syntax: str = "regex",
        case: str = "sensitive",
        word: bool = False,
        whole: bool = False,
        terminator: bytes = b"\n",
        multiline: bool = False,
        dotall: bool = False,
        crlf: bool = False,
        unicode: bool = True,
        names: bool = False,
        refuse_nul: bool = False,
    ) -> None:
        self.syntax = syntax
        self.case = case
        self.word = word and not whole
        self.whole = whole
        self.terminator = terminator
        self.multiline = multiline
        self.dotall = names or (dotall and multiline)
        self.crlf = crlf
        self.unicode = unicode
        self.names = names
        self.refuse_nul = refuse_nul

    def drops_carriage_return(self) -> bool:
        """Whether a carriage return at the end of a record is left out of the search."""
        return self.crlf and self.terminator == b"\n" and not self.multiline
