/* The system calls on files and directories. A port to another kernel starts here. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include "buffer.h"
#include "statx.h"

/* While a file keeps its stamp, it is taken to be unchanged. docs/internals/guards.md says when that holds. */
typedef struct {
    uint64_t device, inode, size;
    int64_t mtime, ctime; /* nanoseconds */
} stamp;

/* Stamps move in ticks of this many nanoseconds, to test the guards on kernels with fine clocks. */
extern int64_t stamp_tick;

/* Those that return int give -1 with errno set on failure. A path may be longer than PATH_MAX. */
int open_below(int directory, const char *path, int flags); /* drops O_NOATIME where it is refused */
int stat_below(int directory, const char *path, int flags, struct statx *status); /* "" is `directory` */
stamp stamp_of(const struct statx *status);
stamp stamp_of_stat(const struct stat *status);

/* These take only paths within PATH_MAX. */
int stamp_without_times(const char *path, stamp *found);                       /* does not follow a link */
int birth_time(int directory, const char *path, struct statx_timestamp *born); /* ENOTSUP if none is kept */

/* Whether the ctime has no fraction. Tools that build disk images make such ctimes up, so two images can show one
 * stamp for different contents. */
static inline bool is_whole_second(const stamp *when)
{
    return when->ctime % 1000000000 == 0;
}

/* Whether fscrypt covers it. Adding or removing the key then changes what it shows, and moves no stamp. */
static inline bool is_encrypted(const struct statx *status)
{
    return status->stx_attributes & STATX_ATTR_ENCRYPTED;
}

/* Whether descriptors or memory ran out, as `is_shortage` in errors.py. */
static inline bool is_shortage(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM;
}

/* Appends each entry but . and .. as its d_type, its name and a NUL. */
int read_directory(int descriptor, buffer *entries, size_t *count);
int count_entries(int parent, const char *name, int flags, size_t *count); /* stops early once there is one */

/* Appends the stamp of each NUL-ended path, not following a link; zeros where there is none. */
void stamp_each(int directory, const char *paths, size_t length, buffer *stamps);

/* The statfs type, and a mount id that this boot never reuses, or 0 where the kernel has none. */
int file_system_of(int descriptor, uint32_t *magic, uint64_t *mount);

int sync_file_system(int descriptor);                 /* writes out the file system that holds it */
int memory_file(void);                                /* opens a new file that has no name */
bool read_would_wait(int descriptor, int64_t offset); /* whether that byte must come from a device */
int64_t monotonic_time(void);                         /* in nanoseconds */
