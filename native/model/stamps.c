/* Stats the table's entries. */
#include <pthread.h>
#include <unistd.h>

#include "table.h"

enum { MOST_THREADS = 16 };

static void restamp(table *self, slot_list slots, buffer *changed)
{
    buffer path = {0};
    slot parent = NO_SLOT;
    int directory = -1;
    for (const slot *one = slots.at; one < slots.at + slots.count; one++) {
        /* Siblings are statted from their directory, which saves a look-up for each component. */
        if (ENTRY(self, *one)->parent != parent) {
            if (directory >= 0)
                close(directory);
            parent = ENTRY(self, *one)->parent;
            bool has_sibling = one + 1 < slots.at + slots.count && ENTRY(self, one[1])->parent == parent;
            directory = has_sibling ? open_below(AT_FDCWD, absolute_path(self, parent, &path), O_PATH | O_DIRECTORY) : -1;
        }
        struct statx status;
        const char *name = directory < 0 ? absolute_path(self, *one, &path) : NAME(self, *one);
        bool is_found = !stat_below(directory, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, &status);
        stamp now = is_found ? stamp_of(&status) : (stamp){0};
        if (is_found && (status.stx_mnt_id != self->mount || is_encrypted(&status)))
            now.inode = 0; /* so that nothing remembered can be taken for this file */

        file_state *state = STATE(self, *one);
        uint16_t *flags = &FLAGS(self, *one);
        if (memcmp(&now, &state->stamp, sizeof now)) {
            state->stamp = now;
            *flags = (*flags & ~ENTRY_TEXT_UNFIT) | ENTRY_LACKS_TEXT;
            buffer_add(changed, one, sizeof *one);
        }
        if (*flags & ENTRY_STALE && !(*flags & ENTRY_TEXT_SETTLED))
            *flags |= ENTRY_LACKS_TEXT;
        if (is_found && (*flags & ENTRY_IN_DOUBT & ~ENTRY_OPENED) == ENTRY_STALE) {
            *flags &= ~ENTRY_STALE;
            state->generation++;
        }
    }
    if (directory >= 0)
        close(directory);
    changed->failed |= path.failed;
    buffer_free(&path);
}

typedef struct {
    table *table;
    slot_list slots;
    buffer changed;
    pthread_t thread;
    bool has_thread;
} share;

static void *restamp_share(void *given)
{
    share *own = given;
    restamp(own->table, own->slots, &own->changed);
    return NULL;
}

void table_restamp(table *self, slot_list slots, size_t threads, buffer *changed)
{
    share shares[MOST_THREADS];
    threads = threads < 1 ? 1 : threads > MOST_THREADS ? MOST_THREADS : threads;
    for (size_t i = 0; i < threads; i++) {
        size_t first = slots.count * i / threads, end = slots.count * (i + 1) / threads;
        shares[i] = (share){.table = self, .slots = {slots.at + first, end - first}};
        shares[i].has_thread = i && !pthread_create(&shares[i].thread, NULL, restamp_share, &shares[i]);
    }
    for (share *one = shares; one < shares + threads; one++) {
        if (one->has_thread)
            pthread_join(one->thread, NULL);
        else
            restamp_share(one);
        buffer_add(changed, one->changed.data, one->changed.length);
        changed->failed |= one->changed.failed;
        buffer_free(&one->changed);
    }
}
