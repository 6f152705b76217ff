"""The text of --replace, with $1, $name, ${name} and $$ in it."""

from dejafind.scan.grep_plan import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.scan.grep_plan import Span

_NAME_BYTES = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"


class Replacement:
    """The parsed text. As in ripgrep, a group that the pattern lacks stands for nothing."""

    def __init__(self, text: bytes, plan: Plan) -> None:
        self._parts: list[bytes | int] = []  # literal text, or the number of a group
        while True:
            literal, dollar, text = text.partition(b"$")
            self._parts.append(literal)
            if not dollar:
                break
            inner = text.removeprefix(b"{")
            rest = inner.lstrip(_NAME_BYTES)
            name, is_braced = inner[: len(inner) - len(rest)].decode(), inner != text
            if not name or (is_braced and not rest.startswith(b"}")):
                self._parts.append(b"$")
                text = text.removeprefix(b"$")
                continue
            group = int(name[:100]) if name.isdigit() else plan.shown.group_names.get(name)
            if group is not None and group <= plan.groups:
                self._parts.append(group)
            text = rest[is_braced:]

    def expand(self, subject: bytes, span: "Span") -> bytes:
        """The text for one match."""
        return b"".join(
            [
                part if isinstance(part, bytes) else subject[span[2 * part] : span[2 * part + 1]]
                for part in self._parts
            ]
        )

    def apply(self, subject: bytes, spans: "Sequence[Span]") -> "tuple[bytes, list[Span]]":
        """The subject with every match replaced, and where the replacements are in it."""
        result, at = bytearray(), 0
        placed: list[Span] = []
        for span in spans:
            result += subject[at : span[0]]
            start = len(result)
            result += self.expand(subject, span)
            placed.append((start, len(result)))
            at = span[1]
        return bytes(result + subject[at:]), placed
