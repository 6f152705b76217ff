"""--hyperlink-format: paths as links that a terminal can open."""

import os

from dejafind._native import LINK_COLUMN, LINK_LINE, LINK_PATH, NO_FIELD
from dejafind.context import Context
from dejafind.output.grep_templates import step

_FIELDS = {"path": LINK_PATH, "line": LINK_LINE, "column": LINK_COLUMN}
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


def parse_link_format(text: str) -> str:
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


class Hyperlinks:
    """What the kernel needs to link to a place in a file."""

    def __init__(self, format: str, hostname_program: str, ctx: Context) -> None:
        """It runs the program, if there is one and the format has {host}."""
        from string import Formatter

        distribution = ctx.variable("WSL_DISTRO_NAME")
        known = {
            "host": _host_name(hostname_program, ctx) if "{host}" in format else "",
            "wslprefix": f"wsl$/{distribution}" if distribution else "",
        }
        fields = [(literal, name or "") for literal, name, _, _ in Formatter().parse(format)]
        self.template = b"".join(
            [
                step(os.fsencode(text + known.get(name, "")), _FIELDS.get(name, NO_FIELD))
                for text, name in fields
            ]
        )
        self.directory = b"" if ctx.cwd.is_deleted() else os.path.join(ctx.cwd.path(), b"")
        self.has_line = any(name == "line" for _, name in fields)


def _host_name(program: str, ctx: Context) -> str:
    if program:
        import subprocess

        try:
            told = subprocess.run(
                [program],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
                cwd=ctx.cwd.for_child(),
                env=ctx.env,
            ).stdout
            if told.strip():
                return os.fsdecode(told.strip())
        except (OSError, subprocess.CalledProcessError):
            pass
    return os.uname().nodename
