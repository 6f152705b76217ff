#include "program.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

enum { FAILED = -1 }; /* a test's third result, with the candidate's `error` set */

static int failure(candidate *file)
{
    file->error = errno;
    return FAILED;
}

static bool stat_as(candidate *file, bool follows, struct statx *into)
{
    int directory = file->directory(file);
    if (directory == -1)
        return false;
    if (follows && !stat_below(directory, file->from_directory, AT_NO_AUTOMOUNT, into))
        return true;
    return (!follows || errno == ENOENT || errno == ENOTDIR) &&
           !stat_below(directory, file->from_directory, AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW, into);
}

bool candidate_stat(candidate *self)
{
    if (!self->has_status && (self->has_status = stat_as(self, self->follows, self->status)))
        self->kind = IFTODT(self->status->stx_mode);
    self->error = self->has_status ? 0 : errno;
    return self->has_status;
}

outcome candidate_stamp(candidate *self, stamp *found)
{
    *found = self->known ? *self->known : candidate_stat(self) ? stamp_of(self->status) : (stamp){0};
    return is_exact(found) ? REACHES_ACTION : MEETS_ERROR;
}

static __int128 nanoseconds(struct statx_timestamp time)
{
    return (__int128)time.tv_sec * 1000000000 + time.tv_nsec;
}

static __int128 stamp_field(const stamp *known, unsigned field)
{
    switch (field) {
    case FIELD_DEVICE: return known->device;
    case FIELD_INODE: return known->inode;
    case FIELD_SIZE: return known->size;
    case FIELD_MTIME: return known->mtime;
    default: return known->ctime;
    }
}

static __int128 status_field(const struct statx *status, unsigned field)
{
    switch (field) {
    case FIELD_MTIME: return nanoseconds(status->stx_mtime);
    case FIELD_CTIME: return nanoseconds(status->stx_ctime);
    case FIELD_ATIME: return nanoseconds(status->stx_atime);
    case FIELD_USED: return nanoseconds(status->stx_atime) - nanoseconds(status->stx_ctime);
    case FIELD_LINKS: return status->stx_nlink;
    case FIELD_USER: return status->stx_uid;
    case FIELD_GROUP: return status->stx_gid;
    }
    stamp whole = stamp_of(status);
    return stamp_field(&whole, field);
}

static int is_in_range(const program_step *step, candidate *file)
{
    bool is_known = file->known && step->operand <= FIELD_CTIME;
    if (!is_known && !candidate_stat(file))
        return FAILED;
    __int128 value = is_known ? stamp_field(file->known, step->operand) : status_field(file->status, step->operand);
    return value >= step->low && value <= step->high;
}

static int target_matches(const program_step *step, candidate *file)
{
    char target[PATH_MAX + 1];
    if (!candidate_stat(file))
        return FAILED;
    if (file->kind != DT_LNK)
        return false;
    ssize_t length = readlinkat(file->directory(file), file->from_directory, target, PATH_MAX);
    if (length < 0)
        return failure(file);
    target[length] = 0;
    return wildcard_matches(step->pattern, target, (size_t)length);
}

static int path_matches(const program_step *step, match_state **states, candidate *file)
{
    size_t length;
    span found;
    const char *path = file->path(file, &length);
    if (step->operation == OP_PATH)
        return wildcard_matches(step->pattern, path, length);
    match_result result = match_record(states[step->operand], (const uint8_t *)path, length, 0, &found);
    if (result != MATCH_GAVE_UP)
        return result == MATCH_FOUND;
    file->error = REGEX_GAVE_UP;
    return FAILED;
}

static int has_other_type(const program_step *step, candidate *file)
{
    struct statx other;
    if (!candidate_stat(file))
        return FAILED;
    if (!file->follows && file->kind != DT_LNK)
        return step->operand >> file->kind & 1;
    if (stat_as(file, !file->follows, &other))
        return step->operand >> IFTODT(other.stx_mode) & 1;
    return !file->follows && (errno == ELOOP || errno == ENOENT) ? (int)(step->operand >> DT_LNK & 1) : failure(file);
}

static int is_empty(candidate *file)
{
    size_t count;
    if (file->known)
        return !file->known->size;
    if (!candidate_stat(file))
        return FAILED;
    if (file->kind != DT_DIR)
        return file->kind == DT_REG && !file->status->stx_size;
    return count_entries(file->directory(file), file->from_directory, 0, &count) ? failure(file) : !count;
}

static int is_allowed(const program_step *step, candidate *file)
{
    int directory = file->directory(file);
    if (directory == -1 || strnlen(file->from_directory, PATH_MAX) == PATH_MAX) {
        errno = directory == -1 ? errno : ENAMETOOLONG;
        return failure(file);
    }
    return !faccessat(directory, file->from_directory, (int)step->operand, 0);
}

static inline int take(const program_step *step, match_state **states, candidate *file)
{
    /* The commonest two are kept out of the jump table. */
    if (step->operation == OP_NAME)
        return wildcard_matches(step->pattern, file->name, file->name_length);
    if (step->operation == OP_TYPE)
        return file->kind == DT_UNKNOWN && !candidate_stat(file) ? FAILED : (int)(step->operand >> (file->kind & 15) & 1);
    switch (step->operation) {
    case OP_PATH:
    case OP_REGEX: return path_matches(step, states, file);
    case OP_TARGET: return target_matches(step, file);
    case OP_OTHER_TYPE: return has_other_type(step, file);
    case OP_RANGE: return is_in_range(step, file);
    case OP_MODE: return candidate_stat(file) ? (file->status->stx_mode & step->operand) == step->low : FAILED;
    case OP_EMPTY: return is_empty(file);
    case OP_ACCESS: return is_allowed(step, file);
    case OP_PRUNE:
        if (file->kind != DT_DIR && !candidate_stat(file))
            return FAILED;
        file->is_pruned = true;
        return true;
    case OP_ACTION: file->error = 0; return FAILED;
    default: return true;
    }
}

int program_run(const program *self, match_state **states, candidate *file, int at)
{
    for (int result; at != PROGRAM_END && (result = take(&self->steps[at], states, file)) != FAILED;)
        at = self->steps[at].next[result];
    return at;
}

outcome program_try(const program *self, match_state **states, candidate *file)
{
    outcome so_far = PASSED_OVER;
    for (int at = 0; (at = program_run(self, states, file, at)) != PROGRAM_END; at = self->steps[at].next[true]) {
        if (file->error)
            return MEETS_ERROR;
        so_far = REACHES_ACTION;
    }
    return so_far;
}

bool program_prepare(program *self)
{
    /* By step, after one for the end: whether it leads to nothing for a name that passes no guard. */
    bool *is_idle = calloc(self->count + 1, sizeof *is_idle);
    if (!is_idle)
        return false;
    is_idle[PROGRAM_END + 1] = true;
    for (size_t at = self->count; at-- > 0;) {
        const program_step *step = &self->steps[at];
        bool idle_if_false = is_idle[step->next[false] + 1], idle_if_true = is_idle[step->next[true] + 1];
        bool is_free = step->operation == OP_TRUE || step->operation == OP_NAME || step->operation == OP_PATH ||
                       step->operation == OP_TYPE;
        self->prunes |= step->operation == OP_PRUNE;
        is_idle[at + 1] = is_free && idle_if_true && (idle_if_false || step->operation == OP_TRUE);
        if (step->operation == OP_NAME && idle_if_false && !idle_if_true && self->guard_count < MOST_GUARDS) {
            self->guards[self->guard_count++] = wildcard_signature(step->pattern);
            is_idle[at + 1] = true;
        }
    }
    self->guard_count *= is_idle[1];
    free(is_idle);
    return true;
}

match_state **program_states(const program *self)
{
    match_state **states = calloc(self->matcher_count + 1, sizeof *states);
    for (size_t i = 0; states && i < self->matcher_count; i++) {
        if (!(states[i] = match_state_new(self->matchers[i]))) {
            program_free_states(states);
            return NULL;
        }
    }
    return states;
}

void program_free_states(match_state **states)
{
    for (size_t i = 0; states && states[i]; i++)
        match_state_free(states[i]);
    free(states);
}
