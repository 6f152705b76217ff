"""The escape sequences of --colors."""

from dejafind.output.grep_spec import GrepColors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_RESET = b"\x1b[0m"

_PARTS = ("path", "line", "column", "match", "highlight")
_NAMES = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_STYLE_CODES = {"bold": 1, "italic": 3, "underline": 4, "intense": 0}
_DEFAULTS = (
    ("path", "fg", "magenta"),
    ("line", "fg", "green"),
    ("match", "fg", "red"),
    ("match", "style", "bold"),
)


def parse_color_setting(text: str) -> tuple[str, str, str]:
    """Check one --colors value, and split it into part, attribute and value."""
    part, attribute, value, *extra = [*text.lower().split(":"), "", ""]
    if part not in _PARTS:
        raise ValueError(f"expected it to start with one of {', '.join(_PARTS)}")
    if len(extra) > 2 or attribute not in ("fg", "bg", "style", "none"):
        raise ValueError("expected PART:fg:COLOR, PART:bg:COLOR, PART:style:STYLE or PART:none")
    if attribute == "style" and value.removeprefix("no") not in _STYLE_CODES:
        raise ValueError(f"expected one of the styles {', '.join(_STYLE_CODES)}, which may start with no")
    if attribute in ("fg", "bg"):
        _color_code(value, 30, False)
    return part, attribute, value


def _color_code(color: str, base: int, intense: bool) -> str:
    """The SGR parameters for a colour. `base` is 30 for the foreground, and 40 for the background."""
    if color in _NAMES:
        return f"{base + 8};5;{8 + _NAMES.index(color)}" if intense else str(base + _NAMES.index(color))
    try:
        numbers = [int(text, 16 if text.startswith("0x") else 10) for text in color.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, 3) or not all(0 <= number < 256 for number in numbers):
        raise ValueError(f"expected one of the colours {', '.join(_NAMES)}, or 0 to 255, or RED,GREEN,BLUE")
    return ";".join(map(str, [base + 8, 5 if len(numbers) == 1 else 2, *numbers]))


def colors_of(settings: "Sequence[tuple[str, str, str]]") -> GrepColors:
    """ripgrep's default colours, changed by each --colors value in turn."""
    chosen: dict[str, dict[str, str]] = {part: {} for part in _PARTS}
    for part, attribute, value in (*_DEFAULTS, *settings):
        if attribute == "none":
            chosen[part].clear()
        elif attribute != "style":
            chosen[part][attribute] = value
        elif value.startswith("no"):
            chosen[part].pop(value[2:], None)
        else:
            chosen[part][value] = value
    starts = {part: _escape_sequence(style) for part, style in chosen.items() if style or part != "highlight"}
    return GrepColors(**starts, end=_RESET, marks_matches=bool(chosen["match"]))


def _escape_sequence(style: dict[str, str]) -> bytes:
    codes = [str(code) for name, code in _STYLE_CODES.items() if code and name in style]
    colors = [(style[name], base) for name, base in (("fg", 30), ("bg", 40)) if name in style]
    codes += [_color_code(color, base, "intense" in style) for color, base in colors]
    return _RESET + "".join([f"\x1b[{code}m" for code in codes]).encode()
