"""The templates of --format, -x and -X."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def _parent(path: bytes) -> bytes:
    parent = os.path.dirname(path)
    while parent.endswith(b"/."):
        parent = os.path.dirname(parent)
    return parent or b"."


def _stem(path: bytes) -> bytes:
    name = os.path.basename(path)
    return name[: name.rfind(b".")] if name.rfind(b".") > 0 else name


def _without_extension(path: bytes) -> bytes:
    joined = os.path.join(_parent(path), _stem(path))
    while joined.startswith(b"./"):
        joined = joined[2:].lstrip(b"/")
    return joined


_MARKS: "dict[bytes, Callable[[bytes], bytes]]" = {
    b"{}": bytes,
    b"{/}": os.path.basename,
    b"{//}": _parent,
    b"{.}": _without_extension,
    b"{/.}": _stem,
}


class PathTemplate:
    """A text in which marks such as {} and {/} stand for parts of a path."""

    def __init__(self, text: bytes, separator: bytes = b"/") -> None:
        self._separator = separator
        self._parts: list[bytes | Callable[[bytes], bytes]] = []
        rest = text
        while rest:
            mark = next((mark for mark in _MARKS if rest.startswith(mark)), None)
            if mark is None:
                self._parts.append(rest[:1])
                rest = rest[2 if rest.startswith((b"{{", b"}}")) else 1 :]
            else:
                escaped = rest.startswith(b"}", len(mark))
                self._parts.append(mark if escaped else _MARKS[mark])
                rest = rest[len(mark) + escaped :]
        self.has_mark = any(map(callable, self._parts))

    def fill(self, path: bytes) -> bytes:
        """The text for one path."""
        return b"".join(
            [self._with_separator(part(path)) if callable(part) else part for part in self._parts]
        )

    def _with_separator(self, path: bytes) -> bytes:
        if self._separator == b"/":
            return path
        parts = path.split(b"/")
        return self._separator.join([parts[0], *(part for part in parts[1:] if part not in (b"", b"."))])
