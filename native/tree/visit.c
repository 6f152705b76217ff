#include "visit.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { USUAL_CHUNK = 640 }; /* bytes: the events of a dozen entries */

job *job_new(const job *parent, const char *path, size_t length, const scope *rules, bool with_ancestors)
{
    size_t depth = parent ? parent->depth + 1 : 0;
    size_t ancestors_size = with_ancestors ? (depth + 1) * sizeof *parent->ancestors : 0;
    job *self = calloc(1, sizeof *self + ancestors_size + length + 2);
    if (!self)
        return NULL;
    *self = (job){.scope = rules, .depth = depth, .path = (char *)self->ancestors + ancestors_size};
    if (parent) {
        memcpy(self->ancestors, parent->ancestors, with_ancestors ? depth * sizeof *parent->ancestors : 0);
        *(char *)mempcpy(self->path, path, length) = '/';
    }
    return self;
}

/* The current path as a C string in `spelled`, with `prefix` in place of its first `strip` bytes. */
const char *spell_path(visitor *self, const char *prefix, size_t prefix_length, size_t strip)
{
    buffer *spelled = &self->spelled;
    spelled->length = 0;
    if (!buffer_reserve(spelled, prefix_length + self->path.length + 1))
        return "";
    buffer_add(spelled, prefix, prefix_length);
    if (strip < self->path.length)
        buffer_add(spelled, self->path.data + strip, self->path.length - strip);
    spelled->data[spelled->length] = 0;
    return (const char *)spelled->data;
}

/* Adds an event about the current path to the output. */
void report(visitor *self, int code, uint32_t detail, const stamp *when)
{
    event_list *output = &self->last->following;
    if (!output->last && !(output->first = output->last = calloc(1, sizeof(chunk)))) {
        self->failed = true;
        return;
    }
    buffer *events = &output->last->events;
    event header = {(uint32_t)self->path.length, code, detail};
    /* Many chunks hold one event. The others would grow in several steps, which was 5% of a walk. */
    if (events->length && events->capacity < USUAL_CHUNK)
        buffer_reserve(events, USUAL_CHUNK);
    buffer_add(events, &header, sizeof header);
    if (when)
        buffer_add(events, when, sizeof *when);
    buffer_add(events, self->path.data, self->path.length);
    self->produced += sizeof header + self->path.length;
    self->failed |= events->failed;
}

static void report_if_asked(visitor *self, int code)
{
    if (self->plan->with_all_events)
        report(self, code, 0, NULL);
}

/* Opens the current directory on first use: a remembered listing often needs no descriptor. */
int directory_descriptor(visitor *self)
{
    if (self->descriptor < 0)
        self->descriptor = open_below(self->plan->root, self->job->path, O_PATH | O_DIRECTORY);
    return self->descriptor;
}

/* Sets the trust key for this directory, and records it as an ancestor. False if the walk must not enter it. */
static bool identify_directory(visitor *self, struct statx *status)
{
    stamp now = stamp_of(status);
    const walk_plan *plan = self->plan;
    if (plan->program && !test_directory(self, status))
        return false;
    if (plan->one_file_system && now.device != plan->root_device) {
        report_if_asked(self, WALK_OTHER_FILE_SYSTEM);
        return false;
    }
    if (now.device != self->device || is_whole_second(&now) != self->whole_second) {
        self->device = now.device;
        self->whole_second = is_whole_second(&now);
        self->device_trust_key = plan->trust_key(plan->callback_data, now.device, self->job->path, self->whole_second);
    }
    self->trust_key = is_encrypted(status) ? 0 : self->device_trust_key;
    if (keeps_ancestors(plan)) {
        self->job->ancestors[self->job->depth].device = now.device;
        self->job->ancestors[self->job->depth].inode = now.inode;
    }
    return true;
}

/* Finds the scope of a directory from its listing, and then selects among its entries. */
static void use_listing(visitor *self, const listing *names)
{
    const walk_plan *plan = self->plan;
    unsigned markers = 0;
    for (size_t i = 0; i < plan->marker_count; i++)
        markers |= (unsigned)listing_holds(names, plan->markers[i]) << i;
    if (markers)
        self->job->scope = plan->enter(plan->callback_data, self->job->scope, self->job->path, markers);
    if (self->job->scope)
        (plan->program ? evaluate_entries : select_entries)(self, names);
    else
        self->failed = true;
}

static void report_unreadable(visitor *self)
{
    if (self->plan->program)
        leave_directory(self);
    else
        report(self, errno, 0, NULL);
}

/* Uses the remembered listing if it still holds. Gives WALK_REUSED when nothing is left to do, or why to read. */
static int try_remembered(visitor *self, const listing *known)
{
    struct statx status;
    /* With stamps to take, the directory is opened anyway: resolve its path only once. */
    bool opened = self->plan->with_stamps && directory_descriptor(self) >= 0;
    if (stat_below(opened ? self->descriptor : self->plan->root, opened ? "" : self->job->path,
                   AT_STATX_FORCE_SYNC, &status))
        return WALK_READ_CHANGED;
    stamp now = stamp_of(&status);
    if (!identify_directory(self, &status))
        return WALK_REUSED;
    if (!self->trust_key || self->trust_key != known->trust_key || memcmp(&now, &known->stamp, sizeof now))
        return WALK_READ_CHANGED;
    if (!listing_intact(known))
        return WALK_READ_DAMAGED;
    report_if_asked(self, WALK_REUSED);
    use_listing(self, known);
    return WALK_REUSED;
}

/* Reads the directory, and keeps its listing for the pool if the stamp can be trusted. */
static void read_live(visitor *self, int why)
{
    const walk_plan *plan = self->plan;
    if (self->descriptor >= 0)
        close(self->descriptor);
    /* Take the stamp before the names. If the directory changes in between, the next walk then reads it again. */
    struct statx status;
    bool needs_stamp = plan->learns || plan->one_file_system || keeps_ancestors(plan);
    self->descriptor = open_below(plan->root, self->job->path, O_RDONLY | O_DIRECTORY | plan->open_flags);
    if (self->descriptor < 0 || (needs_stamp && stat_below(self->descriptor, "", 0, &status))) {
        report_unreadable(self);
        return;
    }
    stamp now = needs_stamp ? stamp_of(&status) : (stamp){0};
    if (needs_stamp && !identify_directory(self, &status))
        return;
    const char *key = spell_path(self, plan->pooled, strlen(plan->pooled), 0);
    listing *names = plan->program && !self->trust_key ? listing_read_some(self->descriptor, may_be_given, self)
                                                       : listing_read(self->descriptor, key, self->spelled.length);
    if (!names) {
        report_unreadable(self);
        return;
    }
    if (!self->trust_key) {
        why = WALK_READ_UNTRUSTED;
    } else if (now.ctime >= plan->settled) {
        why = WALK_READ_RECENT;
    } else {
        listing_seal(names, now, self->trust_key);
        buffer_add(&self->learned, names, names->length);
        self->produced += names->length;
    }
    report_if_asked(self, why);
    use_listing(self, names);
    free(names);
}

void visit(visitor *self, job *directory)
{
    const walk_plan *plan = self->plan;
    self->job = directory;
    self->found = (job){0};
    self->last = &self->found;
    self->descriptor = -1;
    self->is_tested = self->reaches_action = false;
    self->path.length = 0;
    buffer_add(&self->path, directory->path, strlen(directory->path));

    const char *key = spell_path(self, plan->pooled, strlen(plan->pooled), 0);
    const listing *known = catalog_find(&plan->catalog, key, self->spelled.length);
    int why = known ? try_remembered(self, known) : WALK_READ_NEW;
    if (why != WALK_REUSED && (!plan->program || test_before_opening(self)))
        read_live(self, why);

    if (self->descriptor >= 0)
        close(self->descriptor);
    self->failed |= self->path.failed || self->spelled.failed || self->learned.failed;
}
