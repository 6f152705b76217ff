#include "read_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system/files.h"

/* The directory of the last file. Opening its siblings from it saves a look-up for each component. */
typedef struct {
    const char *path;
    size_t length;
    int descriptor;
} directory;

static int open_file(int cwd, directory *last, const char *path, size_t length, const char *next)
{
    const char *slash = memrchr(path, '/', length);
    size_t prefix = slash && slash[1] && length < PATH_MAX ? (size_t)(slash - path) + 1 : 0;
    if (prefix != last->length || memcmp(path, last->path, prefix) != 0) {
        if (last->descriptor >= 0)
            close(last->descriptor);
        *last = (directory){path, 0, -1};
        if (prefix && next && strncmp(path, next, prefix) == 0) {
            char name[PATH_MAX];
            *(char *)mempcpy(name, path, prefix) = 0;
            last->descriptor = openat(cwd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
            last->length = last->descriptor >= 0 ? prefix : 0;
        }
    }
    /* Without O_NONBLOCK, a FIFO would hold this thread until it has a writer. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY, from = last->length ? last->descriptor : cwd;
    int file = openat(from, path + last->length, flags | O_NONBLOCK);
    while (file < 0 && (errno == EWOULDBLOCK || errno == EINTR)) /* wait for the holder of a lease */
        file = openat(from, path + last->length, flags);
    return file;
}

static stamp walked_stamp(const file_block *block)
{
    stamp walked;
    memcpy(&walked, block->stamps + block->count * sizeof walked, sizeof walked);
    return walked;
}

static bool is_left_out(const file_block *block, uint64_t device, uint64_t inode)
{
    return inode == block->left_out_inode && device == block->left_out_device && inode;
}

/* Reads some ranges of a file of this size. False if one cannot be had in full. */
static bool read_ranges(file_block *block, int file, line_ranges ranges, size_t size, part *into)
{
    for (const line_range *range = ranges.first; range < ranges.end; range++) {
        size_t length = range->end - range->start;
        if (pread(file, block->data + into->start + range->start, length, range->start) != (ssize_t)length)
            return false;
    }
    into->length = (int64_t)size;
    return true;
}

/* Reads a file into its part. False if it is too large or not regular, and so must be read in pieces. */
static bool read_file(file_block *block, int file, line_ranges ranges, part *into)
{
    struct stat status;
    if (fstat(file, &status) < 0) {
        into->error = errno;
        return true;
    }
    stamp walked = block->stamps ? walked_stamp(block) : (stamp){0};
    block->stamp_mismatch |= walked.inode && (walked.inode != status.st_ino || walked.device != status.st_dev);
    if (is_left_out(block, status.st_dev, status.st_ino)) {
        into->error = LEFT_OUT;
        return true;
    }
    if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size > block->block_size)
        return false;
    size_t room = block->capacity - (size_t)into->start, length = 0;
    if (ranges.first < ranges.end) {
        stamp now = stamp_of_stat(&status);
        if (memcmp(&now, &walked, sizeof now) || !ranges_fit(ranges, now.size) || now.size > room)
            return false;
        if (block->ranges_suffice)
            return read_ranges(block, file, ranges, now.size, into);
    }
    while (length < room) {
        ssize_t got = pread(file, block->data + into->start + length, room - length, (off_t)length);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0 && (errno == ESPIPE || errno == EAGAIN))
            return false;
        if (got < 0) {
            into->error = errno;
            return true;
        }
        length += (size_t)got;
        /* In /proc and /sys the size says nothing, and only an empty read marks the end. */
        if (got == 0 || (length == (size_t)status.st_size && length < room)) {
            into->length = (int64_t)length;
            return true;
        }
    }
    return false;
}

void read_files(file_block *block, const char *names, size_t most)
{
    directory last = {names, 0, -1};
    block->large = -1;
    while (block->count < most && block->filled < block->block_size) {
        const char *path = names + block->names_used;
        size_t length = strlen(path);
        size_t start = (block->filled + PART_ALIGNMENT - 1) / PART_ALIGNMENT * PART_ALIGNMENT;
        part next = {.start = (int64_t)start, .name = (int64_t)block->names_used};
        line_ranges ranges = take_ranges(&block->planned, block->first_place + block->count);
        int file = -1;
        if (is_ruled_out(ranges)) {
            stamp walked = walked_stamp(block);
            next.error = is_left_out(block, walked.device, walked.inode) ? LEFT_OUT : 0;
        } else if ((file = open_file(block->cwd, &last, path, length, block->count + 1 < most ? path + length + 1 : NULL)) < 0) {
            next.error = errno;
        } else if (read_file(block, file, ranges, &next)) {
            close(file);
        } else {
            block->large = file;
            break;
        }
        block->parts[block->count++] = next;
        block->failures += next.error > 0;
        block->filled = start + (size_t)next.length;
        block->names_used += length + 1;
    }
    if (last.descriptor >= 0)
        close(last.descriptor);
}
