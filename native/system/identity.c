#include "identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Adds a file's text and a NUL. These files give all that fits, so a short read is the last. */
static bool add_text(int directory, const char *name, buffer *into)
{
    char part[4096];
    int file = openat(directory, name, O_RDONLY | O_CLOEXEC);
    ssize_t got = file < 0 ? -1 : (ssize_t)sizeof part;
    while (got == sizeof part && (got = read(file, part, sizeof part)) > 0)
        buffer_add(into, part, (size_t)got);
    int error = errno;
    if (file >= 0)
        close(file);
    buffer_add(into, "", 1);
    errno = into->failed ? ENOMEM : error;
    return got >= 0 && !into->failed;
}

static bool add_fields(int directory, const char *fields, buffer *items)
{
    buffer status = {0};
    bool is_read = add_text(directory, "status", &status);
    for (; is_read && *fields; fields += strlen(fields) + 1) {
        const char *line = strstr((const char *)status.data, fields);
        const char *value = line ? line + strlen(fields) : "";
        buffer_add(items, value, strcspn(value, "\n"));
        buffer_add(items, "", 1);
    }
    buffer_free(&status);
    return is_read;
}

static bool add_links(int directory, const char *links, buffer *items)
{
    for (; *links; links += strlen(links) + 1) {
        struct stat status;
        char text[48];
        if (fstatat(directory, links, &status, 0))
            return false;
        int size = sprintf(text, "%llx %llx", (unsigned long long)status.st_dev, (unsigned long long)status.st_ino);
        buffer_add(items, text, (size_t)size + 1);
    }
    return true;
}

bool read_identity(int process, const char *fields, const char *links, buffer *items)
{
    char path[32];
    sprintf(path, "/proc/%d", process);
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return false;
    bool is_read = add_fields(directory, fields, items) && add_links(directory, links, items);
    if (is_read && !add_text(directory, "attr/current", items)) /* without a security module there is no label */
        is_read = errno != ENOMEM && errno != EMFILE && errno != ENFILE;
    int error = errno;
    close(directory);
    errno = error;
    return is_read;
}
