"""Runs a command under a seccomp filter that refuses one system call."""

import platform
import sys

_REFUSING = """
import ctypes, errno, os, struct, sys
error = getattr(errno, sys.argv.pop(1))
load_number, refuse, allow = (0x20, 0, 0, 0), (6, 0, 0, 0x50000 | error), (6, 0, 0, 0x7FFF0000)
steps = [load_number, (0x15, 0, 1, int(sys.argv[1])), refuse, allow]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code)), word(0), word(0)) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""
# The numbers on x86-64 and on aarch64.
_CALLS = {"socket": (41, 198), "bind": (49, 200), "ioctl": (16, 29), "reboot": (169, 142)}


def refusing(call, error="EPERM"):
    """The words to put before a command. Needs root."""
    return [sys.executable, "-IS", "-c", _REFUSING, error, str(_CALLS[call][platform.machine() == "aarch64"])]
