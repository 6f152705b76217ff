/* The system calls of a walk. A port to another kernel starts here. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include "buffer.h"
#include "statx.h"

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

/* Tools that build images make such ctimes up, so two images can show one stamp for different contents. */
static inline bool is_whole_second(const stamp *when)
{
    return when->ctime % 1000000000 == 0;
}

/* Adding or removing the key changes what such a file or directory shows, and moves no stamp. */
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

uint64_t effective_capabilities(void);
int64_t monotonic_time(void);
