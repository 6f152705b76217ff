/* Stats entries for the traits that LS_COLORS can colour. */
#include <dirent.h>
#include <pthread.h>
#include <unistd.h>

#include "names.h"
#include "system/files.h"

enum { MOST_THREADS = 16 };

typedef struct {
    int cwd;
    const char *paths;
    uint8_t *classes;
    size_t count;
    unsigned kinds;
    pthread_t thread;
    bool has_thread;
} share;

static uint8_t traits_of(int directory, const char *path, uint8_t kind)
{
    struct statx status;
    if (stat_below(directory, path, AT_NO_AUTOMOUNT, &status))
        return kind == DT_LNK ? LINK_BROKEN : 0;
    unsigned mode = status.stx_mode;
    if (kind == DT_DIR)
        return (mode & S_IWOTH ? DIRECTORY_OTHER_WRITABLE : 0) | (mode & S_ISVTX ? DIRECTORY_STICKY : 0);
    if (kind != DT_REG)
        return 0;
    return (mode & S_ISUID ? FILE_SETUID : 0) | (mode & S_ISGID ? FILE_SETGID : 0) |
           (mode & 0111 ? FILE_EXECUTABLE : 0) | (status.stx_nlink > 1 ? FILE_LINKED : 0);
}

static void *stat_share(void *given)
{
    const share *own = given;
    buffer opened = {0}; /* the path of `directory`, with a final slash */
    int directory = -1;
    const char *path = own->paths, *next;
    for (size_t i = 0; i < own->count; i++, path = next) {
        next = path + strlen(path) + 1;
        if (!(own->kinds >> (own->classes[i] & CLASS_KIND) & 1))
            continue;
        /* Siblings are statted from their directory, which saves a look-up for each component. */
        const char *slash = strrchr(path, '/');
        size_t leading = slash ? (size_t)(slash + 1 - path) : 0;
        bool is_inside = directory >= 0 && leading == opened.length && !memcmp(path, opened.data, leading);
        if (!is_inside && leading && i + 1 < own->count && !strncmp(path, next, leading) &&
            !strchr(next + leading, '/')) {
            if (directory >= 0)
                close(directory);
            opened.length = 0;
            buffer_add(&opened, path, leading);
            buffer_add_byte(&opened, 0);
            opened.length = leading;
            directory = opened.failed ? -1 : open_below(own->cwd, (char *)opened.data, O_PATH | O_DIRECTORY);
            is_inside = directory >= 0;
        }
        own->classes[i] |= traits_of(is_inside ? directory : own->cwd, is_inside ? path + leading : path, own->classes[i]);
    }
    if (directory >= 0)
        close(directory);
    buffer_free(&opened);
    return NULL;
}

void add_traits(int cwd, const char *paths, uint8_t *classes, size_t count, unsigned kinds, size_t threads)
{
    share shares[MOST_THREADS];
    threads = threads < 1 ? 1 : threads > MOST_THREADS ? MOST_THREADS : threads;
    for (size_t i = 0, first = 0; i < threads; i++) {
        size_t end = count * (i + 1) / threads;
        shares[i] = (share){.cwd = cwd, .paths = paths, .classes = classes + first, .count = end - first, .kinds = kinds};
        shares[i].has_thread = i && !pthread_create(&shares[i].thread, NULL, stat_share, &shares[i]);
        for (; first < end; first++)
            paths += strlen(paths) + 1;
    }
    for (share *one = shares; one < shares + threads; one++) {
        if (one->has_thread)
            pthread_join(one->thread, NULL);
        else
            stat_share(one);
    }
}
