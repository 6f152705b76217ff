"""The file types of -t and -T."""

from dejafind.errors import UsageError
from dejafind.match.built_in_types import BUILT_IN_TYPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence


class FileTypes:
    """The globs of each type: the built-in ones, as changed by --type-add and --type-clear."""

    def __init__(self) -> None:
        self.globs: dict[str, list[str]] = {}
        for line in BUILT_IN_TYPES.splitlines():
            name, _, globs = line.partition(": ")
            self.globs.setdefault(name, []).extend(globs.split())

    def add(self, definition: str) -> None:
        """Add to a type, given NAME:GLOB, or NAME:include:OTHER,OTHER."""
        name, *rest = definition.split(":")
        if name.isalnum() and name != "all" and len(rest) == 1 and rest[0]:
            globs = rest
        elif name.isalnum() and name != "all" and len(rest) == 2 and rest[0] == "include":
            globs = [glob for other in rest[1].split(",") for glob in self._globs_of(other)]
        else:
            raise UsageError(
                f"invalid type definition {definition!r}: expected NAME:GLOB, such as html:*.html"
            )
        self.globs.setdefault(name, []).extend(globs)

    def clear(self, name: str) -> None:
        """Remove a type, if there is one of that name."""
        self.globs.pop(name, None)

    def choose(self, choices: "Iterable[tuple[str, bool]]") -> "Sequence[tuple[bytes, bool]]":
        """Given types, each selected (True) or rejected, return their globs, each with that same flag."""
        return [
            (glob.encode(errors="surrogateescape"), selects)
            for chosen, selects in choices
            for name in (self.globs if chosen == "all" else [chosen])
            for glob in self._globs_of(name)
        ]

    def _globs_of(self, name: str) -> list[str]:
        if name not in self.globs:
            raise UsageError(f"unrecognized file type: {name}")
        return self.globs[name]
