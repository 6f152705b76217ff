"""A new user for check-release: not root, with an empty home, and with none of our settings or servers."""

import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
_OUR_VARIABLES = re.compile(r"(XDG_|DEJA_|PYTHON|PIPX_|UV_TOOL_|CCACHE_).*|CI|VIRTUAL_ENV|MANPATH")


class Failure(Exception):
    """A check has not held."""


def expect(actual: object, expected: object, what: str) -> None:
    if actual != expected:
        raise Failure(f"{what}: expected {expected!r}, but got {actual!r}")


def until(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while True:
        is_last_try = time.monotonic() > deadline
        if condition():
            return
        if is_last_try:
            raise Failure(f"waited {seconds} s for {what}")
        time.sleep(0.2)


def hand_over(path: Path) -> None:
    """Make the stranger the owner of a tree."""
    if USER:
        subprocess.run(["chown", "-R", f"{USER.pw_uid}:{USER.pw_gid}", path], check=True)


def has_ended(process: int) -> bool:
    """A server stays a zombie where process 1 reaps none."""
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


class Stranger:
    """Leaving its `with` block ends its servers, and removes its home unless a check has failed."""

    def __init__(self, work: Path, name: str) -> None:
        self.home = work / f"home of {name}"  # with spaces, which the first line of a script cannot hold
        self.venv = self.home / "venv"
        self.tree = self.home / "tree"
        self._servers: set[int] = set()
        shutil.rmtree(self.home, ignore_errors=True)
        self.tree.mkdir(parents=True)
        (self.home / "run").mkdir(0o700)
        hand_over(self.home)
        path = [self.venv / "bin", self.home / ".local/bin", work / "tools/bin", "/usr/bin", "/bin"]
        self._env = {name: value for name, value in os.environ.items() if not _OUR_VARIABLES.fullmatch(name)}
        self._env |= {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, path)),
            "XDG_RUNTIME_DIR": str(self.home / "run"),
            "CCACHE_DIR": str(work / "ccache"),  # meson uses ccache if it is installed
            "PIPX_DEFAULT_BACKEND": "pip",  # or pipx would hand the work to uv
        }

    def __enter__(self) -> "Stranger":
        return self

    def __exit__(self, error: object, *details: object) -> None:
        self.attempt("deja", "watch", "stop")
        for process in self._servers:
            with suppress(OSError):  # its command line tells that the id has not passed to another process
                if bytes(self.home) in Path(f"/proc/{process}/cmdline").read_bytes():
                    os.kill(process, signal.SIGTERM)
        if not error:
            shutil.rmtree(self.home)

    def attempt(
        self, *command: object, cwd: Path | None = None, **env: str
    ) -> subprocess.CompletedProcess[str]:
        words = ["/usr/bin/env", *map(str, command)]
        if USER:
            drop = [
                shutil.which("setpriv"),
                f"--reuid={USER.pw_uid}",
                f"--regid={USER.pw_gid}",
                "--clear-groups",
            ]
            words = drop + words
        return subprocess.run(
            words,
            cwd=cwd or self.tree,
            env=self._env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def run(self, *command: object, cwd: Path | None = None, **env: str) -> subprocess.CompletedProcess[str]:
        """Run a command that must succeed."""
        result = self.attempt(*command, cwd=cwd, **env)
        if result.returncode:
            line = shlex.join(map(str, command))
            raise Failure(
                f"{line} ended with {result.returncode}:\n{(result.stdout + result.stderr)[-4000:]}"
            )
        return result

    def output(self, *command: object, **env: str) -> str:
        """Run a command that must succeed without a warning."""
        result = self.run(*command, **env)
        expect(result.stderr, "", f"the errors of {command}")
        return result.stdout

    def write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        hand_over(self.home / path.relative_to(self.home).parts[0])

    def server(self) -> int | None:
        """The id of the running server."""
        found = re.search(r"process (\d+)", self.attempt("deja", "watch", "status").stdout)
        if found:
            self._servers.add(int(found[1]))
        return found and int(found[1])
