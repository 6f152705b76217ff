#include "writers.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "statx.h"

enum {
    MOST_PROCESSES = 1 << 22, /* the kernel's PID_MAX_LIMIT */
    MOST_LISTINGS = 32,       /* a build that forks without pause must not keep us here */
    EXITING = 0x4,            /* flags in /proc/PID/stat */
    KERNEL_THREAD = 0x200000,
};

typedef struct {
    writers *found;
    int proc, shortage;
    buffer text; /* the file last read, followed by a NUL */
} survey;

/* Notes why a call failed. True unless that is because its process or descriptor has gone. */
static bool was_refused(survey *self)
{
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        self->shortage = errno;
    return errno != ENOENT && errno != ESRCH;
}

static int open_in(survey *self, const char *task, const char *name, int flags)
{
    char path[96];
    snprintf(path, sizeof path, "%s/%s", task, name);
    return openat(self->proc, path, O_RDONLY | O_CLOEXEC | flags);
}

/* Reads TASK/NAME into `text`: all of it, or else what one call gives. False with errno. */
static bool read_text(survey *self, const char *task, const char *name, bool whole)
{
    int descriptor = open_in(self, task, name, 0);
    if (descriptor < 0)
        return false;
    ssize_t count;
    self->text.length = 0;
    do {
        errno = ENOMEM;
        count = buffer_reserve(&self->text, 4097) ? read(descriptor, self->text.data + self->text.length, 4096) : -1;
    } while (count > 0 && (self->text.length += (size_t)count, whole));
    int error = errno;
    close(descriptor);
    errno = error;
    if (count >= 0)
        self->text.data[self->text.length] = 0;
    return count >= 0;
}

static DIR *open_listing(survey *self, const char *task, const char *name)
{
    int descriptor = open_in(self, task, name, O_DIRECTORY);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (descriptor >= 0 && !listing)
        close(descriptor);
    return listing;
}

/* The next name that is a number, or -1. */
static int next_number(DIR *listing)
{
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            return atoi(entry->d_name);
    return -1;
}

/* Whether a descriptor's link may name a regular file. Its type is not asked, since a stat could hang. */
static bool may_be_file(const char *target)
{
    return target[0] == '/' && strcmp(target, "/dev/null") && strcmp(target, "/dev/tty") &&
           strcmp(target, "/dev/ptmx") && strncmp(target, "/dev/pts/", 9);
}

/* False if we may not inspect it. */
static bool add_descriptor(survey *self, const char *task, int directory, int number)
{
    char name[16], target[16] = {0}, about[32], line[128];
    snprintf(name, sizeof name, "%d", number);
    if (readlinkat(directory, name, target, sizeof target - 1) < 0) {
        if (errno != ENAMETOOLONG)
            return !was_refused(self);
    } else if (!may_be_file(target))
        return true;
    snprintf(about, sizeof about, "fdinfo/%d", number);
    if (!read_text(self, task, about, false))
        return !was_refused(self);
    const char *flags = strstr((char *)self->text.data, "\nflags:"), *inode = strstr((char *)self->text.data, "\nino:");
    if (flags && (strtoul(flags + 7, NULL, 8) & 3) == O_RDONLY)
        return true;
    struct statx status;
    if (inode)
        status.stx_ino = strtoull(inode + 5, NULL, 10);
    else if (statx(directory, name, AT_STATX_DONT_SYNC, STATX_INO, &status)) /* before Linux 5.14; asks no server */
        return !was_refused(self);
    int length = snprintf(line, sizeof line, "%llu /proc/%s/fd/%d\n", (unsigned long long)status.stx_ino, task, number);
    buffer_add(&self->found->descriptors, line, (size_t)length);
    return true;
}

/* Linux 6.11's struct procmap_query, spelled out for older headers. It spares formatting the private mappings. */
typedef struct {
    uint64_t size, flags, address, start, end, protection, page_size, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
} mapping_query;
#define QUERY_MAPPING _IOWR('f', 17, mapping_query)
enum { NEXT_SHARED_FILE = 0x08 | 0x10 | 0x20 };

static void add_mapping(survey *self, unsigned long long inode, const char *path, size_t length)
{
    char number[24];
    buffer_add(&self->found->mappings, number, (size_t)snprintf(number, sizeof number, "%llu ", inode));
    buffer_add(&self->found->mappings, path, length);
    buffer_add_byte(&self->found->mappings, 0);
}

/* False if the kernel cannot be asked, or the process has no memory left. */
static bool query_mappings(survey *self, int maps)
{
    char path[PATH_MAX] = {0};
    for (uint64_t from = 0;;) {
        mapping_query query = {.size = sizeof query, .flags = NEXT_SHARED_FILE, .address = from,
                               .name_size = sizeof path, .name = (uintptr_t)path};
        if (syscall(SYS_ioctl, maps, QUERY_MAPPING, &query))
            return errno == ENOENT;
        add_mapping(self, query.inode, path, strlen(path));
        from = query.end;
    }
}

/* True if the thread has mappings, and the shared ones have all been added. */
static bool add_mappings(survey *self, const char *task)
{
    int maps = open_in(self, task, "maps", 0);
    if (maps < 0)
        return was_refused(self), false;
    bool is_done = query_mappings(self, maps);
    close(maps);
    if (is_done)
        return true;
    if (!read_text(self, task, "maps", true))
        return was_refused(self), false;
    for (char *line = (char *)self->text.data, *end; (end = strchr(line, '\n')); line = end + 1) {
        char sharing;
        unsigned long long inode;
        int path_at;
        *end = 0;
        if (sscanf(line, "%*s %*3c%c %*s %*s %llu %n", &sharing, &inode, &path_at) == 2 && sharing == 's')
            add_mapping(self, inode, line + path_at, (size_t)(end - line - path_at));
    }
    return self->text.length > 0;
}

/* True if all of a thread's descriptors and mappings were seen. A mapping outlives the descriptor that made it, so
 * in this order one of the two is met. An ending thread loses its mappings first, so those vouch for both. */
static bool add_task(survey *self, const char *task)
{
    DIR *listing = open_listing(self, task, "fd");
    if (!listing)
        return was_refused(self), false;
    bool is_open = true;
    for (int number; is_open && (number = next_number(listing)) >= 0;)
        is_open = add_descriptor(self, task, dirfd(listing), number);
    closedir(listing);
    return is_open && add_mappings(self, task);
}

/* A thread's flags. One that has gone counts as exiting. */
static unsigned flags_of(survey *self, const char *task)
{
    if (!read_text(self, task, "stat", false))
        return was_refused(self) ? 0 : EXITING;
    unsigned flags = 0;
    const char *after_name = strrchr((char *)self->text.data, ')');
    if (after_name)
        sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags);
    return flags;
}

/* False if the process is closed to us. */
static bool add_process(survey *self, int process)
{
    char name[16], task[48];
    snprintf(name, sizeof name, "%d", process);
    /* The link to its program is the cheapest sign of whether its main thread has memory, and is open to us. */
    snprintf(task, sizeof task, "%d/exe", process);
    if (readlinkat(self->proc, task, (char[1]){0}, 1) >= 0 || errno == ENAMETOOLONG) {
        if (add_task(self, name))
            return true;
    } else {
        bool has_no_memory = errno == ENOENT;
        struct stat status; /* it has a link from each thread, and the usual two */
        snprintf(task, sizeof task, "%d/task", process);
        if (!fstatat(self->proc, task, &status, 0) && status.st_nlink <= 3)
            return has_no_memory || flags_of(self, name) & (KERNEL_THREAD | EXITING);
        if (!has_no_memory && !(flags_of(self, name) & EXITING))
            return false;
    }
    /* The main thread may have exited before the others, or have just run another program. */
    DIR *threads = open_listing(self, name, "task");
    if (!threads)
        return !was_refused(self);
    bool is_open = true;
    for (int thread; (thread = next_number(threads)) >= 0;) {
        snprintf(task, sizeof task, "%d/task/%d", process, thread);
        if (add_task(self, task))
            break;
        if (!(is_open = flags_of(self, task) & EXITING))
            break;
    }
    closedir(threads);
    return is_open;
}

/* Inspects the processes that `seen` has no bit for. True if there were any. */
static bool add_new_processes(survey *self, DIR *listing, uint8_t *seen)
{
    bool any = false;
    rewinddir(listing);
    for (int process; (process = next_number(listing)) >= 0 && process < MOST_PROCESSES;) {
        if (seen[process / 8] & 1 << process % 8)
            continue;
        seen[process / 8] |= (uint8_t)(1 << process % 8);
        any = true;
        if (!add_process(self, process))
            self->found->is_incomplete = true;
    }
    return any;
}

int find_writers(writers *found)
{
    survey self = {.found = found};
    DIR *listing = opendir("/proc");
    if (!listing) {
        was_refused(&self);
        found->is_incomplete = true;
        return self.shortage;
    }
    self.proc = dirfd(listing);
    uint8_t *seen = calloc(MOST_PROCESSES / 8, 1);
    /* A process may hand its files to a child and end before we reach it, so list them until none is new. */
    int listings = 0;
    while (seen && listings < MOST_LISTINGS && add_new_processes(&self, listing, seen))
        listings++;
    if (!seen)
        self.shortage = ENOMEM;
    else if (listings == MOST_LISTINGS || !(seen[0] & 1 << 1)) /* without process 1, /proc hides other users' */
        found->is_incomplete = true;
    free(seen);
    closedir(listing);
    buffer_free(&self.text);
    return self.shortage;
}
