#include "read_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "file_systems.h"
#include "prefilter.h"
#include "system/files.h"

enum {
    MOST_BLOCKS_EMPTIED = 8, /* in one call, so that other threads get their share of the files */
    FIRST_READ = 64 << 10,   /* is wasted on a file that is read in pieces; no more than grep's WINDOW */
    SECTOR = 512,
    PROBE_CHUNK = 128 << 10, /* stays in the core's cache between the copy and the match */
};

/* The directory of the last file. Opening its siblings from it saves a look-up for each component. */
typedef struct {
    const char *path;
    size_t length;
    int descriptor;
    bool needs_no_stat; /* for the files on its own mount */
} directory;

/* This uses syscall(), since libc's wrapper checks for the cancellation of a thread: 2% of a tree's search.
 * Files are still closed through libc, or ThreadSanitizer takes a reused descriptor for a race. */
static ssize_t read_at(int file, uint8_t *into, size_t size, size_t offset)
{
    return syscall(SYS_pread64, file, into, size, offset);
}

static void enter_directory(const file_block *block, directory *last, const char *path, size_t length, const char *next)
{
    const char *slash = memrchr(path, '/', length);
    size_t prefix = slash && slash[1] && length < PATH_MAX ? (size_t)(slash - path) + 1 : 0;
    if (prefix == last->length && memcmp(path, last->path, prefix) == 0)
        return;
    if (last->descriptor >= 0)
        close(last->descriptor);
    *last = (directory){path, 0, -1, false};
    if (!prefix || !next || strncmp(path, next, prefix) != 0)
        return;
    char name[PATH_MAX];
    *(char *)mempcpy(name, path, prefix) = 0;
    if ((last->descriptor = openat(block->cwd, name, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return;
    last->length = prefix;
    last->needs_no_stat = block->were_regular && !block->stamps && !block->left_out_inode &&
                          kind_of_file_system(last->descriptor) == ON_LOCAL_DISK;
}

/* As openat, but it fails if the path leads to another mount. Spelled out because musl lacks the kernel's headers. */
static int open_on_mount(int from, const char *path, int flags)
{
    enum { OPENAT2 = 437, NO_XDEV = 1 };
    struct { uint64_t flags, mode, resolve; } how = {(uint64_t)flags, 0, NO_XDEV};
    return (int)syscall(OPENAT2, from, path, &how, sizeof how);
}

static int open_file(const file_block *block, directory *last, const char *path, size_t length, const char *next)
{
    enter_directory(block, last, path, length, next);
    /* Without O_NONBLOCK, a FIFO would hold this thread until it has a writer. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY, from = last->length ? last->descriptor : block->cwd;
    int file = last->needs_no_stat ? open_on_mount(from, path + last->length, flags | O_NONBLOCK) : -1;
    if (file >= 0)
        return file;
    last->needs_no_stat = false;
    file = openat(from, path + last->length, flags | O_NONBLOCK);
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

/* Reads the start of a regular file. True if that proves to be all of it, if it is on a local disk: it ends inside a
 * sector. */
static bool read_start(file_block *block, int file, part *into)
{
    size_t wanted = block->block_size < FIRST_READ ? block->block_size : FIRST_READ;
    ssize_t got = read_at(file, block->data + into->start, wanted, 0);
    into->length = got > 0 ? got : 0;
    return (size_t)into->length < wanted && into->length % SECTOR;
}

static size_t probe_chunk(const file_block *block)
{
    return MIN(PROBE_CHUNK, block->block_size / 4);
}

/* Whether a file of this size proves to be no candidate when it is read a chunk at a time, each over the last.
 * `text` holds its first `length` bytes. A line longer than a chunk, an error or a new size leaves it a candidate. */
static bool probe_rules_out(file_block *block, int file, size_t size, uint8_t *text, size_t length)
{
    size_t chunk = probe_chunk(block), offset = 0;
    for (;; length = 0) {
        if (!length) {
            ssize_t got = read_at(file, text, chunk, offset);
            if (got <= 0)
                break;
            length = (size_t)got;
        }
        bool is_last = offset + length == size && length < chunk;
        const uint8_t *last = is_last ? text + length - 1 : memrchr(text, block->terminator, length);
        if (!last || offset + length > size)
            break;
        /* An unfinished line is read again with the next chunk. */
        length = (size_t)(last - text) + 1;
        if (is_candidate_text(block->prefilter, text, length, offset == 0, block->heeds_nuls))
            break;
        offset += length;
        if (offset == size) {
            block->emptied += size;
            return true;
        }
    }
    block->probed_in_vain += offset;
    return false;
}

/* Reads a file into its part, which may hold its start already. False if it is too large or not regular, and so
 * must be read in pieces. */
static bool read_file(file_block *block, int file, line_ranges ranges, part *into)
{
    struct stat status;
    size_t length = (size_t)into->length;
    into->length = 0;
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
    if (S_ISREG(status.st_mode) && status.st_size > FIRST_READ && block->nul_ends_file && ranges.first == ranges.end) {
        if (!length)
            read_start(block, file, into), length = (size_t)into->length;
        bool is_binary = starts_as_binary(block->data + into->start, length);
        into->length = is_binary ? (int64_t)length : 0;
        if (is_binary)
            return true;
    }
    if (!S_ISREG(status.st_mode))
        return false;
    size_t size = (size_t)status.st_size;
    if (block->prefilter && ranges.first == ranges.end && size > 2 * probe_chunk(block) && size <= block->most_probed) {
        if (probe_rules_out(block, file, size, block->data + into->start, length))
            return true;
        length = 0;
    }
    if (size > block->block_size)
        return false;
    size_t room = block->capacity - (size_t)into->start;
    if (ranges.first < ranges.end) {
        stamp now = stamp_of_stat(&status);
        if (memcmp(&now, &walked, sizeof now) || !ranges_fit(ranges, now.size) || now.size > room)
            return false;
        if (block->ranges_suffice)
            return read_ranges(block, file, ranges, now.size, into);
    }
    while (length < room) {
        ssize_t got = read_at(file, block->data + into->start + length, room - length, length);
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
        if (got == 0 || (length == size && length < room)) {
            into->length = (int64_t)length;
            return true;
        }
    }
    return false;
}

void read_files(file_block *block, const char *names, size_t most)
{
    directory last = {names, 0, -1, false};
    block->large = -1;
    while (block->count < most && block->filled < block->block_size &&
           block->emptied < MOST_BLOCKS_EMPTIED * block->block_size) {
        const char *path = names + block->names_used;
        size_t length = strlen(path);
        size_t start = (block->filled + PART_ALIGNMENT - 1) / PART_ALIGNMENT * PART_ALIGNMENT;
        part next = {.start = (int64_t)start, .name = (int64_t)block->names_used};
        line_ranges ranges = take_ranges(&block->planned, block->first_place + block->count);
        int file = -1;
        if (is_ruled_out(ranges)) {
            stamp walked = walked_stamp(block);
            next.error = is_left_out(block, walked.device, walked.inode) ? LEFT_OUT : 0;
        } else if ((file = open_file(block, &last, path, length, block->count + 1 < most ? path + length + 1 : NULL)) < 0) {
            next.error = errno;
        } else if ((last.needs_no_stat && read_start(block, file, &next)) || read_file(block, file, ranges, &next)) {
            close(file);
            if (block->prefilter && ranges.first == ranges.end &&
                !is_candidate_text(block->prefilter, block->data + start, (size_t)next.length, true, block->heeds_nuls)) {
                block->emptied += (size_t)next.length;
                next.length = 0;
            }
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
