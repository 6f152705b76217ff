"""Running deja and the programs it is held to."""

import functools
import os
import shutil
import subprocess
import sys

from extras import PEER, lacking

DEJA = [sys.executable, "-m", "dejafind"]

# How each peer's --version must start: other releases print and count differently.
_PEER_VERSIONS = {
    "fd": "fd 10.",
    "rg": "ripgrep 15.",
    "wc": "wc (GNU coreutils) 9.11",
    "find": "find (GNU findutils) 4.10",
    "grep": "grep (GNU grep) 3.12",
}


def run(command, *, env=None, **options):
    """Run to the end and capture bytes. `env` adds to the environment."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    return subprocess.run(command, env={**os.environ, **(env or {})}, timeout=120, **options)


def deja(*arguments, **options):
    result = run([*DEJA, *arguments], **options)
    assert b"Traceback" not in (result.stderr or b""), result.stderr.decode(errors="replace")
    return result


@functools.cache
def _find_peer(name):
    path = shutil.which(name)
    version = run([path, "--version"]).stdout.decode() if path else ""
    return path if version.startswith(_PEER_VERSIONS[name]) and "dejafind" not in version else None


def peer(name):
    """The path of the real fd, rg, wc, find or grep. Without it the test skips, except in CI."""
    path = _find_peer(name)
    if path is None:
        lacking(f"{_PEER_VERSIONS[name].rstrip('.')} {PEER}")
    return path
