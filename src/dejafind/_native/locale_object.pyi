from typing import Self, final

@final
class Locale:
    """That which the process's environment names when it is made, or C if that is not installed."""

    def __new__(cls) -> Self: ...
    def character_set(self) -> str: ...
    def decimal_point(self) -> bytes: ...
    def yes_pattern(self) -> bytes:
        """The regex for an answer that means yes."""

    def matches(self, pattern: bytes, text: bytes, caseless: bool, /) -> bool:
        """As -name does."""

    def format_time(self, format: bytes, seconds: int, /) -> bytes | None:
        """As strftime(3), in the process's time zone. None if the year overflows."""
