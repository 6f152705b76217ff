"""The system calls that the C spells out for musl work. `.ci/run` compiles the rest against it."""

import os

from installed import CHECKOUT, program
from programs import run

FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", f"-I{CHECKOUT}/native"]

LIST_HERE = r"""
#include <stdio.h>
#include "system/files.h"

int main(void)
{
    struct statx status;
    buffer entries = {0};
    size_t count;
    int here = open_below(AT_FDCWD, "", O_RDONLY);
    if (read_directory(here, &entries, &count) || stat_below(here, (char *)entries.data + 1, 0, &status))
        return 1;
    stamp it = stamp_of(&status);
    printf("%zu %s %lu %lu %lu %ld %ld", count, entries.data + 1, it.device, it.inode, it.size,
           it.mtime, it.ctime);
}
"""


def test_names_and_stamps_are_read_right(tmp_path):
    (tmp_path / "list.c").write_text(LIST_HERE)
    sources = [tmp_path / "list.c", CHECKOUT / "native/system/files.c"]
    run([program("musl-gcc"), *FLAGS, "-static", "-o", tmp_path / "list", *sources], check=True)
    (here := tmp_path / "here").mkdir()
    (here / "file").write_text("text")
    os.utime(here / "file", ns=(1, 2))
    status = (here / "file").stat()
    expected = f"1 file {status.st_dev} {status.st_ino} 4 2 {status.st_ctime_ns}"
    assert run([tmp_path / "list"], cwd=here).stdout.decode() == expected
