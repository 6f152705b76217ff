"""The templates of --format, -x and -X."""

from dejafind import _native
from dejafind._native import STEP_TEXT

_MARKS = {
    b"{}": _native.STEP_PATH,
    b"{/}": _native.STEP_NAME,
    b"{//}": _native.STEP_PARENT,
    b"{.}": _native.STEP_PATH_STEM,
    b"{/.}": _native.STEP_STEM,
}


class PathTemplate:
    """A text in which marks such as {} and {/} stand for parts of a path."""

    def __init__(self, text: bytes, separator: bytes = b"/") -> None:
        self._separator = separator
        self.steps: list[tuple[int, bytes]] = []  # as native/output/names.h describes them
        literal, at = bytearray(), 0
        while at < len(text):
            mark = next((mark for mark in _MARKS if text.startswith(mark, at)), None)
            if mark is None:
                literal.append(text[at])
                at += 2 if text.startswith((b"{{", b"}}"), at) else 1
            elif text.startswith(b"}", at + len(mark)):
                literal += mark
                at += len(mark) + 1
            else:
                self.steps += [(STEP_TEXT, bytes(literal)), (_MARKS[mark], b"")]
                literal.clear()
                at += len(mark)
        self.has_mark = bool(self.steps)
        self.steps.append((STEP_TEXT, bytes(literal)))

    def fill(self, paths: bytes) -> list[bytes]:
        """The text for each of the paths, which end with NUL."""
        kinds, steps = bytes(paths.count(0)), (*self.steps, (STEP_TEXT, b"\0"))
        return _native.format_names(paths, kinds, steps, self._separator).split(b"\0")[:-1]
