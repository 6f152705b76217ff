"""Lays out the real launcher and the package under test as an installer would, without building a wheel."""

import functools
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from extras import lacking

import dejafind

CHECKOUT = Path(__file__).parents[2]
SITE_PACKAGES = f"{sys.platlibdir}/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"


@functools.cache
def _launcher():
    compiler = program("cc")
    with tempfile.TemporaryDirectory() as scratch:
        sources = sorted(CHECKOUT.glob("launcher/*.c"))
        flags = ["-D_GNU_SOURCE", *os.environ.get("LAUNCHER_CFLAGS", "").split()]  # CI adds sanitizers
        has_static_library = b"/" in subprocess.check_output([compiler, "-print-file-name=libc.a"])
        if len(flags) == 1 and platform.machine() == "x86_64" and has_static_library:  # as in meson.build
            flags += ["-DEARLY_ENTRY", "-ffreestanding", "-fno-stack-protector"]
            flags += ["-static", "-Wl,--entry=early_entry"]
        subprocess.run([compiler, *flags, "-o", f"{scratch}/deja", *sources], check=True)
        return Path(scratch, "deja").read_bytes()


def install(prefix, *, head=f"#!{sys.executable}", place=SITE_PACKAGES):
    """Return the path of `deja`. `head` is what the installer makes of the script's first line."""
    files = {
        "deja": _launcher(),
        "dejafind": (CHECKOUT / "launcher/dejafind").read_bytes().replace(b"#!python", head.encode(), 1),
    }
    (prefix / "bin").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (prefix / "bin" / name).write_bytes(content)
        (prefix / "bin" / name).chmod(0o755)
    (prefix / place).mkdir(parents=True, exist_ok=True)
    (prefix / place / "dejafind").symlink_to(Path(dejafind.__file__).parent)
    return prefix / "bin/deja"


def install_shims(prefix):
    """Return a directory of links named rg, fd, fdfind and wc."""
    subprocess.run([install(prefix), "shims", prefix / "shims"], check=True, capture_output=True)
    return prefix / "shims"


def program(name):
    """The path of a program that users run beside deja. Without it the test skips."""
    return shutil.which(name) or lacking(name)
