#include "count_rows.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int64_t size_by_stat(int cwd, const char *path)
{
    struct stat status;
    if (fstatat(cwd, path, &status, 0) < 0 || !S_ISREG(status.st_mode)) /* merely opening a FIFO has effects */
        return -1;
    /* Files of /proc and /sys claim a whole number of pages, so check such a size by reading its last byte. */
    bool is_true = status.st_size % getpagesize();
    if (is_true && status.st_mode & S_IRUSR && status.st_uid == geteuid())
        return status.st_size;
    int file = openat(cwd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return -1;
    char probe[2];
    is_true = is_true || pread(file, probe, 2, status.st_size - !!status.st_size) == !!status.st_size;
    close(file);
    return is_true ? status.st_size : -1;
}

void format_rows(buffer *out, const uint8_t *rows, size_t count, const char *names, const char *names_end,
                 unsigned shown, size_t width)
{
    enum { MOST_DIGITS = 20 };
    for (; count--; rows += sizeof(count_row)) {
        size_t name = strnlen(names, names_end - names);
        if (!buffer_reserve(out, ROW_COLUMNS * (width + MOST_DIGITS + 1) + name + 1))
            return;
        uint8_t *at = out->data + out->length;
        for (int column = 0; column < ROW_COLUMNS; column++) {
            if (!(shown >> column & 1))
                continue;
            uint64_t value;
            memcpy(&value, rows + column * sizeof value, sizeof value);
            size_t digits = 1;
            for (uint64_t rest = value; rest >= 10; rest /= 10)
                digits++;
            size_t length = digits > width ? digits : width;
            memset(at, ' ', length + 1);
            for (size_t place = 1; place <= digits; place++, value /= 10)
                at[length - place] = '0' + value % 10;
            at += length + 1;
        }
        at = name ? mempcpy(at, names, name) : at - 1;
        *at++ = '\n';
        out->length = at - out->data;
        names += name + (names + name < names_end);
    }
}
