"""--hyperlink-format: paths as links that a terminal can open."""

import os

from dejafind.context import Context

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
    """Wraps text in an OSC 8 hyperlink to a place in a file. It keeps only plain data, for pickling."""

    def __init__(self, format: str, hostname_program: str, ctx: Context) -> None:
        """It runs the program, if there is one and the format has {host}."""
        self._format = format
        self._host = _host_name(hostname_program, ctx) if "{host}" in format else ""
        distribution = ctx.variable("WSL_DISTRO_NAME")
        self._wsl_prefix = f"wsl$/{distribution}" if distribution else ""
        self._directory = b"" if ctx.cwd.is_deleted() else ctx.cwd.path()
        self._last = b"", ""  # a path and its form in a URL; one tuple, since threads share it
        self.has_line = "{line}" in format

    def around(self, text: bytes, path: bytes, line: int = 1, column: int = 1) -> bytes:
        """The text as a link, or as it is if the path leads to no file."""
        last = self._last
        if last[0] != path:
            last = self._last = path, _url_path(os.path.join(self._directory, path))
        if not last[1]:
            return text
        url = self._format.format(
            path=last[1], line=line, column=column, host=self._host, wslprefix=self._wsl_prefix
        )
        return b"\x1b]8;;%b\x1b\\%b\x1b]8;;\x1b\\" % (os.fsencode(url), text)


def _url_path(name: bytes) -> str:
    if not name.startswith(b"/"):  # the caller's directory has been removed
        return ""
    try:
        path = os.fsdecode(os.path.realpath(name, strict=True))  # noqa: TID251 (it is absolute)
    except OSError:
        return ""
    return "".join([c if c.isalnum() or c in "/:-._~" or not c.isascii() else f"%{ord(c):02X}" for c in path])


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
