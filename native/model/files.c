/* The watches and leases of the table's files. src/dejafind/model/files.py gives the reasoning. */
#include <stdio.h>
#include <unistd.h>

#include "system/inotify.h"
#include "table.h"

#define FOR_A_FILE (IN_MODIFY | IN_ATTRIB | IN_CLOSE | IN_OPEN | IN_MOVE_SELF | IN_DELETE_SELF)
#define TO_READ (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOATIME)
#define WATCHED(self, watch) (((slot *)(self)->watched.data)[watch])

static slot slot_watched_by(const table *self, int watch)
{
    return watch > 0 && (size_t)watch < self->watched.length / sizeof(slot) ? WATCHED(self, watch) : NO_SLOT;
}

static void mark_changed(table *self, slot file)
{
    FLAGS(self, file) = (FLAGS(self, file) & ~(ENTRY_OPENED | ENTRY_PRESUMED)) | ENTRY_CHANGED | ENTRY_STALE;
    self->doubts++;
}

void table_unwatch(table *self, slot file)
{
    int watch = STATE(self, file)->watch;
    if (watch) {
        inotify_rm_watch(self->events, watch); /* fails only if the watch has gone already */
        WATCHED(self, watch) = NO_SLOT;
        STATE(self, file)->watch = 0;
        self->watches--;
    }
    mark_changed(self, file);
}

void table_note_change(table *self, slot file)
{
    if (STATE(self, file)->watch) { /* one without a watch is in doubt already */
        self->changes++;
        table_unwatch(self, file);
    }
}

static void apply_event(table *self, const struct inotify_event *event)
{
    slot file = slot_watched_by(self, event->wd);
    if (event->mask & IN_Q_OVERFLOW) {
        self->overflows++;
        for (file = ROOT_SLOT; file < self->count; file++)
            if (STATE(self, file)->watch)
                mark_changed(self, file);
    } else if (file && event->mask & IN_OPEN) {
        self->opens++, self->doubts++;
        STATE(self, file)->opens++;
        FLAGS(self, file) |= ENTRY_OPENED;
    } else if (file && event->mask & IN_CLOSE_NOWRITE) {
        STATE(self, file)->opens -= STATE(self, file)->opens > 0;
    } else if (file) { /* it may have left the tree, and a file that is being written would bring a flood of events */
        table_note_change(self, file);
    }
}

bool table_drain(table *self)
{
    event_batch batch;
    int left = queued_event_bytes(self->events); /* later events are left, so that this ends */
    for (; left > 0; left -= (int)batch.length) {
        if (!read_events(self->events, (size_t)left, &batch))
            return false;
        for (const struct inotify_event *event; (event = next_event(&batch));)
            apply_event(self, event);
    }
    return left == 0;
}

static bool can_be_watched(const table *self, const struct statx *status)
{
    return S_ISREG(status->stx_mode) && status->stx_nlink == 1 && status->stx_mnt_id == self->mount &&
           !is_encrypted(status);
}

static bool add_watch(table *self, slot file, const char *link)
{
    int watch = inotify_add_watch(self->events, link, FOR_A_FILE);
    if (watch < 0)
        return false;
    slot owner = slot_watched_by(self, watch);
    if (owner)
        return owner == file;
    table_unwatch(self, file);
    while (!self->watched.failed && self->watched.length / sizeof(slot) <= (size_t)watch)
        buffer_add(&self->watched, &(slot){NO_SLOT}, sizeof(slot));
    if (self->watched.failed) {
        inotify_rm_watch(self->events, watch);
        return false;
    }
    WATCHED(self, watch) = file;
    STATE(self, file)->watch = watch;
    self->watches++;
    return true;
}

/* Watches a file and opens it. O_PATH comes first, since opening a FIFO would wake its writer. The path is statted
 * again once the watch is in place, so that a rename or a link in between is not missed. */
static int watch_and_open(table *self, slot file, const char *path)
{
    int handle = open_below(AT_FDCWD, path, O_PATH | O_NOFOLLOW), descriptor = -1;
    if (handle < 0)
        return -1;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    struct statx held, named;
    if (!stat_below(handle, "", 0, &held) && can_be_watched(self, &held) && add_watch(self, file, link) &&
        !stat_below(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &named) && can_be_watched(self, &named) &&
        named.stx_ino == held.stx_ino) {
        FLAGS(self, file) &= ~(ENTRY_CHANGED | ENTRY_REFUSED);
        FLAGS(self, file) |= self->is_overlay * ENTRY_MAY_BE_MAPPED;
        descriptor = open_below(AT_FDCWD, link, TO_READ);
    }
    close(handle);
    return descriptor;
}

static bool has_no_writer(int descriptor)
{
    return !fcntl(descriptor, F_SETLEASE, F_RDLCK) && !fcntl(descriptor, F_SETLEASE, F_UNLCK);
}

static void read_text(table *self, slot file, int descriptor, text_room *room)
{
    file_state *state = STATE(self, file);
    size_t size = state->stamp.size, head = size < room->binary_within ? size : room->binary_within;
    uint8_t *text = room->arena + room->at;
    if (size > room->end - room->at)
        return;
    bool is_read = pread(descriptor, text, head, 0) == (ssize_t)head &&
                   (head == size || (!memchr(text, 0, head) &&
                                     pread(descriptor, text + head, size - head, (off_t)head) == (ssize_t)(size - head)));
    struct statx status;
    stamp now = is_read && !stat_below(descriptor, "", 0, &status) ? stamp_of(&status) : (stamp){0};
    if (memcmp(&now, &state->stamp, sizeof now)) {
        FLAGS(self, file) |= ENTRY_TEXT_UNFIT;
        return;
    }
    FLAGS(self, file) &= ~(ENTRY_LACKS_TEXT | ENTRY_TEXT_WANTED | ENTRY_TEXT_SETTLED);
    FLAGS(self, file) |= (now.ctime < room->settled) * ENTRY_TEXT_SETTLED;
    state->text = room->at;
    size_t aligned = (size + PART_ALIGNMENT - 1) / PART_ALIGNMENT * PART_ALIGNMENT;
    room->at = aligned < room->end - room->at ? room->at + aligned : room->end;
    self->text_end = room->at > self->text_end ? room->at : self->text_end;
}

static void refuse(table *self, slot file)
{
    table_unwatch(self, file);
    FLAGS(self, file) |= ENTRY_REFUSED;
}

/* Our own opens cannot be told from others', so all are opened, the events are drained, and only then are the leases
 * taken. The last drain catches a writer that closed just before its file's lease. */
bool table_examine(table *self, slot_list files, size_t most_watches, text_room *room)
{
    int descriptors[MOST_EXAMINED];
    buffer path = {0};
    for (size_t i = 0; i < files.count; i++) {
        slot file = files.at[i];
        bool may_watch = (self->watches < most_watches || STATE(self, file)->watch) &&
                         !(FLAGS(self, file) & ENTRY_GONE) && !(FLAGS(self, ENTRY(self, file)->parent) & ENTRY_REFUSED);
        if (!(FLAGS(self, file) & ENTRY_CHANGED))
            descriptors[i] = open_below(AT_FDCWD, absolute_path(self, file, &path), TO_READ | O_NOFOLLOW);
        else
            descriptors[i] = may_watch ? watch_and_open(self, file, absolute_path(self, file, &path)) : -1;
        if (descriptors[i] < 0 || path.failed)
            refuse(self, file);
    }
    buffer_free(&path);
    bool is_drained = table_drain(self);
    for (size_t i = 0; i < files.count; i++) {
        slot file = files.at[i];
        if (descriptors[i] < 0)
            continue;
        if (!(FLAGS(self, file) & ENTRY_CHANGED) && !has_no_writer(descriptors[i]))
            refuse(self, file);
        FLAGS(self, file) &= ~(ENTRY_OPENED | ENTRY_PRESUMED);
        STATE(self, file)->opens = 1;
        if (room && (FLAGS(self, file) & (ENTRY_IN_DOUBT | ENTRY_LACKS_TEXT)) == ENTRY_LACKS_TEXT)
            read_text(self, file, descriptors[i], room);
        close(descriptors[i]);
    }
    return is_drained && table_drain(self);
}
