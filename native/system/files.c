#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#ifndef RWF_NOWAIT
#define RWF_NOWAIT 8
#endif

int64_t stamp_tick = 1;

/* Closes a descriptor without disturbing errno, and passes `result` on. */
static int close_after(int descriptor, int result)
{
    int error = errno;
    close(descriptor);
    errno = error;
    return result;
}

/* For a path that fits in PATH_MAX. Only a file's owner may use O_NOATIME. */
static int open_short(int directory, const char *path, int flags)
{
    int descriptor = openat(directory, path, flags);
    bool not_the_owner = descriptor < 0 && errno == EPERM && flags & O_NOATIME;
    return not_the_owner ? openat(directory, path, flags & ~O_NOATIME) : descriptor;
}

int open_below(int directory, const char *path, int flags)
{
    const char *cut = strnlen(path, PATH_MAX) == PATH_MAX ? memrchr(path, '/', PATH_MAX - 1) : NULL;
    if (!cut || cut == path)
        return open_short(directory, *path ? path : ".", flags | O_CLOEXEC);
    char head[PATH_MAX];
    *(char *)mempcpy(head, path, (size_t)(cut - path)) = 0;
    int nearer = openat(directory, head, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return nearer < 0 ? -1 : close_after(nearer, open_below(nearer, cut + 1, flags));
}

int stat_below(int directory, const char *path, int flags, struct statx *status)
{
    if (!statx(directory, path, flags | (*path ? 0 : AT_EMPTY_PATH), STATX_BASIC_STATS, status))
        return 0;
    if (errno != ENAMETOOLONG)
        return -1;
    int deep = open_below(directory, path, O_PATH | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
    return deep < 0 ? -1 : close_after(deep, stat_below(deep, "", flags, status));
}

static int64_t nanoseconds(struct statx_timestamp time)
{
    int64_t total;
    if (__builtin_mul_overflow(time.tv_sec, 1000000000, &total) ||
        __builtin_add_overflow(total, time.tv_nsec, &total))
        return time.tv_sec < 0 ? INT64_MIN + 1 : INT64_MAX - 1;
    return stamp_tick > 1 ? total - total % stamp_tick + 1 : total; /* never a whole second */
}

stamp stamp_of(const struct statx *status)
{
    return (stamp){makedev(status->stx_dev_major, status->stx_dev_minor), status->stx_ino, status->stx_size,
                   nanoseconds(status->stx_mtime), nanoseconds(status->stx_ctime)};
}

stamp stamp_of_stat(const struct stat *status)
{
    struct statx_timestamp modified = {.tv_sec = status->st_mtim.tv_sec, .tv_nsec = (uint32_t)status->st_mtim.tv_nsec};
    struct statx_timestamp changed = {.tv_sec = status->st_ctim.tv_sec, .tv_nsec = (uint32_t)status->st_ctim.tv_nsec};
    return (stamp){status->st_dev, status->st_ino, (uint64_t)status->st_size, nanoseconds(modified), nanoseconds(changed)};
}

int birth_time(int directory, const char *path, struct statx_timestamp *born)
{
    struct statx status;
    errno = ENOTSUP;
    if (statx(directory, path, 0, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
        return -1;
    *born = status.stx_btime;
    return 0;
}

int stamp_without_times(const char *path, stamp *found)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_SIZE, &status))
        return -1;
    *found = (stamp){makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino, status.stx_size, 0, 0};
    return 0;
}

static int read_entries(int descriptor, buffer *entries, size_t *count, size_t enough)
{
    _Static_assert(offsetof(struct dirent, d_name) == 19, "struct dirent must be what getdents64 writes");
    _Alignas(struct dirent) char block[32 << 10];
    ssize_t filled = 0;
    bool has_ended = false; /* ext4 marks the last entry with the greatest offset, which spares a call */
    for (*count = 0; *count < enough && !has_ended &&
                     (filled = syscall(SYS_getdents64, descriptor, block, sizeof block)) > 0;) {
        buffer_reserve(entries, (size_t)filled);
        for (ssize_t at = 0; at < filled;) {
            const struct dirent *entry = (const struct dirent *)(block + at);
            const char *name = block + at + offsetof(struct dirent, d_name);
            at += entry->d_reclen;
            has_ended = entry->d_off == INT64_MAX;
            if (name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2])))
                continue;
            uint8_t kind = entry->d_type;
            struct statx status;
            if (kind == DT_UNKNOWN) {
                if (!stat_below(descriptor, name, AT_SYMLINK_NOFOLLOW, &status))
                    kind = IFTODT(status.stx_mode);
                else if (is_shortage(errno))
                    return -1;
            }
            buffer_add_byte(entries, kind);
            buffer_add(entries, name, strlen(name) + 1);
            ++*count;
        }
    }
    if (entries->failed)
        errno = ENOMEM;
    return filled < 0 || entries->failed ? -1 : 0;
}

int read_directory(int descriptor, buffer *entries, size_t *count)
{
    return read_entries(descriptor, entries, count, SIZE_MAX);
}

int count_entries(int parent, const char *name, int flags, size_t *count)
{
    int descriptor = open_below(parent, name, O_RDONLY | O_DIRECTORY | flags);
    if (descriptor < 0)
        return -1;
    buffer entries = {0};
    int result = read_entries(descriptor, &entries, count, 1);
    buffer_free(&entries);
    return close_after(descriptor, result);
}

void stamp_each(int directory, const char *paths, size_t length, buffer *stamps)
{
    for (size_t at = 0, size; (size = strnlen(paths + at, length - at) + 1) <= length - at; at += size) {
        struct statx status;
        bool failed = stat_below(directory, paths + at, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, &status);
        stamp now = failed ? (stamp){0} : stamp_of(&status);
        buffer_add(stamps, &now, sizeof now);
    }
}

int file_system_of(int descriptor, uint32_t *magic, uint64_t *mount)
{
    enum { UNIQUE_MOUNT_ID = 0x4000 }; /* Linux 6.8; older kernels answer with the id that gets reused */
    struct statfs system;
    struct statx status;
    if (fstatfs(descriptor, &system) || statx(descriptor, "", AT_EMPTY_PATH, UNIQUE_MOUNT_ID, &status))
        return -1;
    *magic = (uint32_t)system.f_type;
    *mount = status.stx_mask & UNIQUE_MOUNT_ID ? status.stx_mnt_id : 0;
    return 0;
}

int sync_file_system(int descriptor)
{
    return syncfs(descriptor);
}

int memory_file(void)
{
    return memfd_create("dejafind", MFD_CLOEXEC);
}

bool read_would_wait(int descriptor, int64_t offset)
{
    char byte;
    /* musl has no preadv2 before 1.2.5. The system call takes the offset in two halves. */
    long got = syscall(SYS_preadv2, descriptor, &(struct iovec){&byte, 1}, 1L, (long)offset, (long)(offset >> 32),
                       RWF_NOWAIT);
    return got < 0 && errno == EAGAIN;
}

int64_t monotonic_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
