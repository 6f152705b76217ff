"""Making trees, and bringing them into the states that the pool must handle."""

import ctypes
import fcntl
import mmap
import os
import struct
import subprocess
import sys
import time
import traceback

import pytest
from extras import lacking

from dejafind.tree import freshness

NOBODY = 65534


def make(root, entries):
    """A name that ends in / is a directory, a value that starts with -> is a link, the rest are files."""
    os.makedirs(root, exist_ok=True)
    for name, content in entries.items():
        path = os.path.join(os.fsencode(root), os.fsencode(name))
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if isinstance(content, str) and content.startswith("->"):
            os.symlink(os.fsencode(content[2:]), path)
        elif not path.endswith(b"/"):
            with open(path, "wb") as file:
                file.write(os.fsencode(content))
    return root


def settle():
    """Wait until everything written so far may be remembered."""
    time.sleep(freshness.SETTLING_NANOSECONDS / 1e9 + 0.015)


def in_child(function):
    """Run a function in a forked child, and fail or skip as it does."""
    sys.stdout.flush()
    with mmap.mmap(-1, 4096) as lacked:  # shared with the child, and needs no descriptor
        if not (child := os.fork()):
            try:
                function()
            except pytest.skip.Exception as skip:
                lacked.write(skip.msg.removeprefix("needs ").encode()[:4000] + b"\n")
                os._exit(77)
            except BaseException:
                os.write(2, traceback.format_exc().encode())
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == 77:
            lacking(lacked.readline().decode(errors="replace").strip())
    assert status == 0, "the child failed: see its stderr"


def with_own_mounts(function):
    """Run a function in a child with a mount namespace of its own, which ends with it."""

    def isolated():
        new_mount_namespace = 0x20000
        if ctypes.CDLL(None).unshare(new_mount_namespace):
            lacking("the right to make a mount namespace")
        mount("--make-rprivate", "/")
        function()

    in_child(isolated)


def mount(*arguments):
    if (result := subprocess.run(["mount", *arguments], capture_output=True, text=True)).returncode:
        lacking(f"a mount that was refused: {result.stderr}")


def mount_coarse_ext4(directory):
    """Its 128-byte inodes have room only for whole seconds."""
    mount_ext4(directory, "-I 128")


def mount_ext4(directory, options):
    image = f"{directory}.img"
    os.makedirs(directory, exist_ok=True)
    made = subprocess.run(
        f"PATH=$PATH:/sbin mkfs.ext4 -q {options} '{image}' 16M", shell=True, capture_output=True
    )
    if made.returncode:
        lacking(f"mkfs.ext4 {options}")
    mount("-o", "loop", image, directory)
    os.rmdir(os.path.join(directory, "lost+found"))


def mount_overlay(directory, *lowers, options=""):
    upper, work = f"{directory}.upper", f"{directory}.work"
    for path in (directory, upper, work):
        os.makedirs(path, exist_ok=True)
    options = f"lowerdir={':'.join(map(str, lowers))},upperdir={upper},workdir={work}{options}"
    mount("-t", "overlay", "-o", options, "overlay", directory)


def drop_root_powers():
    """Keep the user, so that the pool stays its own, but lose the right to read everything."""
    header = (ctypes.c_uint32 * 2)(0x20080522, 0)
    assert ctypes.CDLL(None).capset(header, (ctypes.c_uint32 * 6)()) == 0


def encrypt(directory):
    """Give an empty directory an fscrypt key, and return the function that takes the key away."""
    add_key, remove_key, set_policy = 0xC0506617, 0xC0406618, 0x800C6613
    top, key = os.open(directory.parent, os.O_RDONLY), bytearray(struct.pack("I36xI36x", 2, 64) + b"k" * 64)
    try:
        fcntl.ioctl(top, add_key, key)
    except OSError:
        lacking("a kernel with fscrypt")
    vault = os.open(directory, os.O_RDONLY)
    fcntl.ioctl(vault, set_policy, struct.pack("BBBB4x16s", 2, 1, 4, 0, key[8:24]))
    os.close(vault)

    def lock():
        os.sync()
        fcntl.ioctl(top, remove_key, bytearray(struct.pack("I4x32s24x", 2, key[8:24])))

    return lock
