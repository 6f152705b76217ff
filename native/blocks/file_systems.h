/* What may be assumed of the regular files of a file system. */
#pragma once

#include <stdint.h>
#include <sys/vfs.h>

typedef enum {
    ELSEWHERE,
    ON_LOCAL_DISK,   /* a read comes short only at the end of the file, or before a sector that fails */
    MAYBE_IN_MEMORY, /* a tmpfs, or an overlay, which may lie on one */
} file_system_kind;

static inline file_system_kind kind_of_file_system(int descriptor)
{
    /* From linux/magic.h, spelled out because musl comes without the kernel's headers. */
    const uint32_t ext4 = 0xEF53, xfs = 0x58465342, btrfs = 0x9123683E, tmpfs = 0x01021994, overlay = 0x794C7630;
    struct statfs status;
    uint32_t type = fstatfs(descriptor, &status) ? 0 : (uint32_t)status.f_type;
    if (type == ext4 || type == xfs || type == btrfs)
        return ON_LOCAL_DISK;
    return type == tmpfs || type == overlay ? MAYBE_IN_MEMORY : ELSEWHERE;
}
