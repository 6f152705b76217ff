"""The escape sequences of --colors and --hyperlink-format."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

RESET = b"\x1b[0m"

_PARTS = ("path", "line", "column", "match", "highlight")
_NAMES = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_STYLE_CODES = {"bold": 1, "italic": 3, "underline": 4, "intense": 0}
_DEFAULTS = (
    ("path", "fg", "magenta"),
    ("line", "fg", "green"),
    ("match", "fg", "red"),
    ("match", "style", "bold"),
)

_LINK_ALIASES = {
    "none": "",
    "default": "file://{host}{path}",
    "file": "file://{host}{path}",
    "kitty": "file://{host}{path}#{line}",
    "grep+": "grep+://{path}:{line}",
    "macvim": "mvim://open?url=file://{path}&line={line}&column={column}",
    "textmate": "txmt://open?url=file://{path}&line={line}&column={column}",
    **{
        name: name + "://file{path}:{line}:{column}"
        for name in ("cursor", "vscode", "vscode-insiders", "vscodium")
    },
}


def color_setting(text: str) -> tuple[str, str, str]:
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
    if color in _NAMES:
        return f"{base + 8};5;{8 + _NAMES.index(color)}" if intense else str(base + _NAMES.index(color))
    try:
        numbers = [int(text, 16 if text.startswith("0x") else 10) for text in color.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, 3) or not all(0 <= number < 256 for number in numbers):
        raise ValueError(f"expected one of the colours {', '.join(_NAMES)}, or 0 to 255, or RED,GREEN,BLUE")
    return ";".join(map(str, [base + 8, 5 if len(numbers) == 1 else 2, *numbers]))


class Colors:
    """What starts each part of the output, and `end`. All are empty without colour."""

    path = line = column = match = highlight = end = b""

    def __init__(self, settings: "Sequence[tuple[str, str, str]] | None") -> None:
        if settings is None:
            return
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
        for part, style in chosen.items():
            codes = [str(code) for name, code in _STYLE_CODES.items() if code and name in style]
            grounds = [(style[name], base) for name, base in (("fg", 30), ("bg", 40)) if name in style]
            codes += [_color_code(color, base, "intense" in style) for color, base in grounds]
            setattr(self, part, RESET + "".join([f"\x1b[{code}m" for code in codes]).encode())
        self.end = RESET
        self.marks_matches = bool(chosen["match"])
        self.highlight = self.highlight if chosen["highlight"] else b""

    marks_matches = False


def link_format(text: str) -> str:
    """Check a --hyperlink-format value, and expand an alias. The result suits str.format."""
    from string import Formatter

    text = _LINK_ALIASES.get(text, text)
    fields = [field for field in Formatter().parse(text) if field[1] is not None]
    names = {name for _, name, _, _ in fields}
    if names - {"path", "line", "column", "host", "wslprefix"} or any(
        spec or how for _, _, spec, how in fields
    ):
        raise ValueError("the variables are {path}, {line}, {column}, {host} and {wslprefix}")
    if text and "path" not in names:
        raise ValueError(f"expected a format with {{path}}, or one of {', '.join(sorted(_LINK_ALIASES))}")
    if "column" in names and "line" not in names:
        raise ValueError("{column} needs {line}")
    scheme, colon, _ = text.partition(":")
    if text and not (colon and scheme and all(c in "+-." or (c.isascii() and c.isalnum()) for c in scheme)):
        raise ValueError("expected it to start with a scheme, such as file:")
    return text


class Links:
    """Wraps text in an OSC 8 hyperlink to a place in a file."""

    def __init__(self, format: str, hostname_program: str) -> None:
        self._format = format
        self._host = _host_name(hostname_program) if "{host}" in format else ""
        distribution = os.environ.get("WSL_DISTRO_NAME")
        self._wsl_prefix = f"wsl$/{distribution}" if distribution else ""
        self._last = b"", ""
        self.name_lines = "{line}" in format

    def around(self, text: bytes, name: bytes, line: int = 1, column: int = 1) -> bytes:
        last = self._last  # one tuple, since threads share it
        if last[0] != name:
            last = self._last = name, _url_path(name)
        if not last[1]:
            return text
        url = self._format.format(
            path=last[1], line=line, column=column, host=self._host, wslprefix=self._wsl_prefix
        )
        return b"\x1b]8;;%b\x1b\\%b\x1b]8;;\x1b\\" % (os.fsencode(url), text)


def _url_path(name: bytes) -> str:
    try:
        path = os.fsdecode(os.path.realpath(name, strict=True))
    except OSError:
        return ""
    return "".join([c if c.isalnum() or c in "/:-._~" or not c.isascii() else f"%{ord(c):02X}" for c in path])


def _host_name(program: str) -> str:
    if program:
        import subprocess

        try:
            told = subprocess.run([program], stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
            if told.strip():
                return os.fsdecode(told.strip())
        except (OSError, subprocess.CalledProcessError):
            pass
    return os.uname().nodename
