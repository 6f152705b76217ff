#include "paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int open_without_links(int directory, const char *path)
{
    /* These are spelled out because musl comes without the kernel's headers. All machines share the number. */
    enum { OPENAT2 = 437, RESOLVING_NO_LINKS = 4 };
    struct { uint64_t flags, mode, resolve; } how = {O_PATH | O_CLOEXEC, 0, RESOLVING_NO_LINKS};
    return (int)syscall(OPENAT2, directory, path, &how, sizeof how);
}

uint64_t survey_paths(int directory, const char *paths, size_t length, buffer *kinds)
{
    uint64_t total = 0;
    char parent_path[PATH_MAX]; /* that of the last file, which its siblings are statted from */
    size_t parent_length = 0;
    int parent = -1;
    for (size_t at = 0, size; (size = strnlen(paths + at, length - at)) < length - at; at += size + 1) {
        const char *path = paths + at, *slash = size < PATH_MAX ? memrchr(path, '/', size) : NULL;
        size_t prefix = slash ? (size_t)(slash - path) + 1 : 0;
        if (prefix && (prefix != parent_length || memcmp(path, parent_path, prefix) != 0)) {
            if (parent >= 0)
                close(parent);
            *(char *)mempcpy(parent_path, path, parent_length = prefix) = 0;
            parent = open_without_links(directory, parent_path);
        }
        struct stat status;
        const char *name = prefix == size && size ? "." : path + prefix;
        bool is_plain = !prefix || parent >= 0;
        bool is_found = is_plain && !fstatat(prefix ? parent : directory, name, &status, AT_SYMLINK_NOFOLLOW);
        is_plain = is_found ? !S_ISLNK(status.st_mode) : is_plain && errno == ENOENT;
        if (!is_plain)
            is_found = !fstatat(directory, path, &status, 0);
        uint8_t kind = (uint8_t)((is_found ? IFTODT(status.st_mode) : 0) | (is_plain ? 0 : MAYBE_LINKED));
        buffer_add(kinds, &kind, 1);
        total += is_found && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    }
    if (parent >= 0)
        close(parent);
    return total;
}

bool are_missing(const char *paths, size_t length)
{
    for (size_t at = 0; at < length; at += strlen(paths + at) + 1) {
        int file = open_without_links(AT_FDCWD, paths + at);
        if (file >= 0)
            close(file);
        if (file >= 0 || errno != ENOENT)
            return false;
    }
    return true;
}
