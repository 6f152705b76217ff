/* The loop over a listing's entries. Cheap tests come first, and a stat only when a condition needs it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "visit.h"

typedef struct {
    const char *name;
    size_t name_length;
    unsigned kind;
    bool statted, dangling;
    struct statx status;
} entry;

/* Passes on the result of a system call. Most failures only mean that the entry is not selected, as in fd, but
 * a shortage says nothing of the entry, so it is reported. */
static int checked(visitor *self, int result)
{
    int error = errno;
    if (result < 0 && is_shortage(error))
        report(self, error, 0, NULL);
    errno = error;
    return result;
}

static bool open_directory(visitor *self)
{
    return checked(self, directory_descriptor(self)) >= 0;
}

static int stat_child(visitor *self, const char *name, int flags, struct statx *status)
{
    self->statted++;
    return open_directory(self) ? checked(self, stat_below(self->descriptor, name, flags, status)) : -1;
}

static bool have_status(visitor *self, entry *it)
{
    int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | (self->trust_key ? AT_STATX_FORCE_SYNC : 0);
    return it->statted || (it->statted = !stat_child(self, it->name, flags, &it->status));
}

/* Whether the entry, which has been statted, is a directory above itself. That gives an event. */
static bool closes_loop(visitor *self, const entry *it)
{
    stamp target = stamp_of(&it->status);
    for (size_t depth = self->job->depth + 1; it->kind == DT_DIR && depth-- > 0;) {
        if (self->job->ancestors[depth].device == target.device &&
            self->job->ancestors[depth].inode == target.inode) {
            report(self, WALK_LOOP, (uint32_t)depth, NULL);
            return true;
        }
    }
    return false;
}

static int skipped_by(visitor *self, const entry *it);

/* Puts a link's target in its place. False, with an event, if it dangles or leads to an ancestor. */
static bool follow_link(visitor *self, entry *it)
{
    if (stat_child(self, it->name, self->trust_key ? AT_STATX_FORCE_SYNC : 0, &it->status)) {
        int error = errno;
        it->dangling = error == ENOENT && self->plan->lists_dangling;
        if (!it->dangling && !(self->plan->follows_as_fts && skipped_by(self, it)))
            report(self, error, 0, NULL);
        return it->dangling;
    }
    it->statted = true;
    it->kind = IFTODT(it->status.stx_mode);
    return self->plan->follows_as_fts || !closes_loop(self, it);
}

/* The event code of whatever skips the entry, or zero. */
static int skipped_by(visitor *self, const entry *it)
{
    const scope *rules = self->job->scope;
    layer_list layers = {.first = rules->layers, .count = rules->count};
    int answer = ask_layers(&layers, &self->path, it->name_length, it->kind == DT_DIR, &self->spelled);
    if (answer < 0)
        return answer;
    for (size_t i = 0; it->kind == DT_DIR && i < self->plan->ignore_containing_count; i++) {
        struct statx status;
        spell_path(self, "", 0, self->path.length - it->name_length);
        buffer_add_byte(&self->spelled, '/');
        buffer_add(&self->spelled, self->plan->ignore_containing[i], strlen(self->plan->ignore_containing[i]) + 1);
        if (!self->spelled.failed && !stat_child(self, (const char *)self->spelled.data, 0, &status))
            return WALK_VETOED;
    }
    return 0;
}

static bool matches(visitor *self, const entry *it, size_t first_matcher)
{
    const walk_plan *plan = self->plan;
    const char *subject = it->name;
    size_t length = it->name_length;
    if (plan->full_path) {
        subject = spell_path(self, plan->absolute, strlen(plan->absolute), 0);
        length = self->spelled.length;
    }
    for (size_t i = first_matcher; i < plan->matcher_count; i++) {
        span found;
        match_result result = match_record(self->states[i], (const uint8_t *)subject, length, 0, &found);
        if (result == MATCH_GAVE_UP)
            report(self, WALK_GAVE_UP, 0, NULL);
        if (result != MATCH_FOUND)
            return false;
    }
    return true;
}

static bool owner_fits(int sense, long long wanted, long long actual)
{
    return !sense || (wanted == actual) == (sense > 0);
}

static bool is_empty(visitor *self, entry *it)
{
    size_t count;
    if (it->kind == DT_DIR)
        return open_directory(self) &&
               !checked(self, count_entries(self->descriptor, it->name, self->plan->open_flags, &count)) && !count;
    return it->kind == DT_REG && have_status(self, it) && !it->status.stx_size;
}

static bool passes_tests(visitor *self, entry *it, const status_tests *wanted)
{
    if (wanted->executable && (!open_directory(self) || checked(self, faccessat(self->descriptor, it->name, X_OK, 0))))
        return false;
    if (wanted->empty && !is_empty(self, it))
        return false;
    if (!wanted->by_size && !wanted->by_time && !wanted->by_user && !wanted->by_group)
        return true;
    /* As in fd, a link to a file has a size too: its own. */
    struct statx target;
    if (wanted->by_size && it->kind != DT_REG &&
        (it->kind != DT_LNK || stat_child(self, it->name, 0, &target) || !S_ISREG(target.stx_mode)))
        return false;
    if (!have_status(self, it))
        return false;
    long long size = (long long)it->status.stx_size, mtime = stamp_of(&it->status).mtime;
    return size >= wanted->min_size && size <= wanted->max_size && mtime > wanted->after &&
           mtime < wanted->before && owner_fits(wanted->by_user, wanted->user, it->status.stx_uid) &&
           owner_fits(wanted->by_group, wanted->group, it->status.stx_gid);
}

/* Queues the current entry as a directory to visit. */
void descend(visitor *self)
{
    job *below = job_new(self->job, (const char *)self->path.data, self->path.length, self->job->scope,
                         keeps_ancestors(self->plan));
    if (!below) {
        self->failed = true;
        return;
    }
    below->previous = self->last;
    self->last = self->last->next = below;
}

/* Reports an entry if it is selected, and queues it if it is to be entered.
 * `matched` counts the matchers known to match; it is SIZE_MAX if one is known not to. */
static void select_entry(visitor *self, entry *it, size_t matched)
{
    const walk_plan *plan = self->plan;
    if (it->kind == DT_LNK && plan->follow && !follow_link(self, it))
        return;
    /* As in fd, a dangling link has no depth and escapes the ignore rules. */
    int skip_event = it->dangling ? 0 : skipped_by(self, it);
    if (skip_event) {
        if (plan->with_all_events)
            report(self, skip_event, it->kind, NULL);
        return;
    }
    if (plan->follow && plan->follows_as_fts && it->kind == DT_DIR && have_status(self, it) && closes_loop(self, it))
        return;
    size_t depth = self->job->depth + 1;
    bool selected = matched != SIZE_MAX && (it->dangling ? 0 : depth) >= plan->min_depth &&
                    plan->kinds >> (it->kind & 15) & 1 && matches(self, it, matched) &&
                    passes_tests(self, it, &plan->tests);
    if (selected) {
        stamp when = plan->with_stamps && have_status(self, it) ? stamp_of(&it->status) : (stamp){0};
        if (!self->trust_key || (it->statted && is_encrypted(&it->status)))
            when.inode = 0; /* so that nothing remembered can be taken for this file */
        report(self, WALK_SELECTED, it->kind, plan->with_stamps ? &when : NULL);
    }
    if (it->kind == DT_DIR && depth < plan->max_depth && !(selected && plan->prune))
        descend(self);
}

/* The first entry from `from` on whose name the first matcher matches: one SIMD pass over all the names.
 * If the matcher gives up, `sure` is false, and the names must be tried one by one. */
static size_t next_hit(visitor *self, const listing *names, size_t from, bool *sure)
{
    span found;
    match_result result = from == names->count ? MATCH_NONE :
        match_record(self->states[0], (const uint8_t *)listing_names(names), names->names_length,
                     names->starts[from], &found);
    *sure = result != MATCH_GAVE_UP;
    if (result != MATCH_FOUND)
        return *sure ? names->count : from;
    while (from < names->count && names->starts[from + 1] <= found.start)
        from++;
    return from;
}

static size_t next_kind(const listing *names, size_t from, uint8_t kind)
{
    const uint8_t *found = memchr(listing_kinds(names) + from, kind, names->count - from);
    return found ? (size_t)(found - listing_kinds(names)) : names->count;
}

void select_entries(visitor *self, const listing *names)
{
    const walk_plan *plan = self->plan;
    size_t base = self->path.length, count = names->count;
    bool matches_in_bulk = plan->matcher_count && !plan->full_path, sure = false;
    size_t hit = matches_in_bulk ? next_hit(self, names, 0, &sure) : 0;
    size_t directory = next_kind(names, 0, DT_DIR), link = plan->follow ? next_kind(names, 0, DT_LNK) : count;
    for (size_t i = 0; i < count; i++) {
        if (hit < i)
            hit = matches_in_bulk && sure ? next_hit(self, names, i, &sure) : i;
        if (directory < i)
            directory = next_kind(names, i, DT_DIR);
        if (link < i)
            link = next_kind(names, i, DT_LNK);
        if (!plan->with_all_events) { /* go to the next entry that can be selected or entered */
            i = hit < directory ? hit : directory;
            i = link < i ? link : i;
            if (i == count)
                break;
        }
        entry it;
        it.name = listing_names(names) + names->starts[i];
        it.name_length = names->starts[i + 1] - names->starts[i] - 1;
        it.kind = listing_kinds(names)[i];
        it.statted = it.dangling = false;
        self->path.length = base;
        buffer_add(&self->path, it.name, it.name_length);
        if (self->path.failed)
            return;
        select_entry(self, &it, i == hit ? sure : SIZE_MAX);
    }
}
