class Matcher:
    def __init__(self, source: bytes, terminator: bytes, /) -> None: ...
    def records(self, text: bytes, /) -> list[tuple[int, int]]:
        """The start and end of each record that holds a match."""

    def spans(self, subject: bytes, /) -> list[tuple[int, int]]:
        """The start and end of each match in one record."""

    def group_count(self) -> int: ...
