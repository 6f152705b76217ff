/* statx(2) for every C library. musl has none before 1.2.5, and that one lacks the mount id. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#ifndef __GLIBC__
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These rename the structures and the function, so that they cannot clash with the library's. */
#define statx kernel_statx
#define statx_timestamp kernel_statx_timestamp

struct statx_timestamp {
    int64_t tv_sec;
    uint32_t tv_nsec, reserved;
};

struct statx {
    uint32_t stx_mask, stx_blksize;
    uint64_t stx_attributes;
    uint32_t stx_nlink, stx_uid, stx_gid;
    uint16_t stx_mode, reserved;
    uint64_t stx_ino, stx_size, stx_blocks, stx_attributes_mask;
    struct statx_timestamp stx_atime, stx_btime, stx_ctime, stx_mtime;
    uint32_t stx_rdev_major, stx_rdev_minor, stx_dev_major, stx_dev_minor;
    uint64_t stx_mnt_id, later_fields[13];
};
_Static_assert(sizeof(struct statx) == 256, "the kernel fills 256 bytes");

static inline int statx(int directory, const char *path, int flags, unsigned mask, struct statx *status)
{
    return (int)syscall(SYS_statx, directory, path, flags, mask, status);
}

#ifndef STATX_BASIC_STATS
#define STATX_INO 0x100U
#define STATX_SIZE 0x200U
#define STATX_BASIC_STATS 0x7ffU
#define STATX_BTIME 0x800U
#endif
#ifndef AT_STATX_DONT_SYNC
#define AT_STATX_DONT_SYNC 0x4000
#endif
#ifndef STATX_ATTR_ENCRYPTED
#define STATX_ATTR_ENCRYPTED 0x800
#endif
#endif

#ifndef STATX_MNT_ID
#define STATX_MNT_ID 0x1000U
#endif
