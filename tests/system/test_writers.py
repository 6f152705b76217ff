"""/proc tells which files could be written without another open."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from extras import need_root
from seccomp_filters import refusing

from dejafind.system import writers

# Python's own mmap keeps a descriptor.
PRELUDE = """
import ctypes, mmap, os, sys, threading, time
libc = ctypes.CDLL(None)
def mapped(mode, protection, sharing):
    descriptor = os.open(sys.argv[1], mode)
    libc.mmap(None, ctypes.c_size_t(1), protection, sharing, descriptor, ctypes.c_long(0))
    os.close(descriptor)
def wait():
    print(flush=True)
    os.read(0, 1)
    os._exit(0)
def wait_without_the_main_thread():
    def last():
        while ") Z " not in open("/proc/self/stat").read():
            time.sleep(0.001)
        wait()
    threading.Thread(target=last).start()
    libc.pthread_exit(None)
"""


@contextmanager
def holder(path, code):
    command = [sys.executable, "-IS", "-c", PRELUDE + code, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield


@pytest.mark.parametrize("end", ["wait()", "wait_without_the_main_thread()"])
@pytest.mark.parametrize(
    ("code", "is_open", "is_mapped"),
    [
        ("os.open(sys.argv[1], os.O_RDONLY)", False, False),
        ("os.open(sys.argv[1], os.O_WRONLY)", True, False),
        ("os.open(sys.argv[1], os.O_RDWR)", True, False),
        ("mapped(os.O_RDWR, mmap.PROT_WRITE, mmap.MAP_PRIVATE)", False, False),
        ("mapped(os.O_RDWR, 0, mmap.MAP_SHARED)", False, True),
    ],
)
def test_each_way_to_hold_a_file(tmp_path, code, end, is_open, is_mapped):
    path = tmp_path / "a  file\n"
    path.write_text("text")
    status = os.stat(path)
    with holder(path, f"{code}\n{end}"):
        found = writers.survey()
        opened = writers.open_for_writing({status.st_ino})
    assert (status.st_ino in found.inodes) == (is_open or is_mapped)
    assert (bytes(path)[:-1] + rb"\012" in found.mapped_paths) == is_mapped
    assert ((status.st_dev, status.st_ino) in opened) == is_open


@pytest.mark.parametrize(("user", "is_complete"), [(0, True), (65534, False)])
def test_another_users_process_makes_the_survey_incomplete(user, is_complete):
    need_root()
    code = f"""
import os
from dejafind.system import writers
if not os.fork():
    os.setuid({user})
    print(writers.survey().is_complete)
else:
    os.wait()
"""
    command = ["unshare", "--pid", "--fork", "--mount-proc", sys.executable, "-c", code]
    assert subprocess.check_output(command, text=True) == f"{is_complete}\n"


def test_a_kernel_that_cannot_be_asked_for_mappings(tmp_path):
    """As before Linux 6.11."""
    need_root()
    (path := tmp_path / "a  file").write_text("text")
    code = f"""
from dejafind.system import writers
found = writers.survey()
assert {path.stat().st_ino} in found.inodes and {bytes(path)} in found.mapped_paths
assert {os.stat(sys.executable).st_ino} not in found.inodes
"""
    with holder(path, "mapped(os.O_RDWR, 0, mmap.MAP_SHARED); wait()"):
        subprocess.run([*refusing("ioctl", "ENOTTY"), sys.executable, "-c", code], check=True)
