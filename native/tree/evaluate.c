/* A visit whose plan has a program, which then selects and prunes in place of the loop in select.c.
 *
 * As in GNU find, a directory is statted before it is tested. So it is tested in its own visit, which takes that
 * status anyway. An entry that meets any error is given as LEFT_TO_CALLER, with nothing under it. */
#include <dirent.h>

#include "visit.h"

static const char *path_of(candidate *file, size_t *length)
{
    visitor *self = file->owner;
    const char *path = spell_path(self, self->plan->shown, strlen(self->plan->shown), 0);
    *length = self->spelled.failed ? 0 : self->spelled.length;
    return path;
}

static int current_directory(candidate *file)
{
    return directory_descriptor(file->owner);
}

static int root_directory(candidate *file)
{
    return ((visitor *)file->owner)->plan->root;
}

static outcome try_at(visitor *self, candidate *file, size_t depth)
{
    return depth < self->plan->min_depth ? PASSED_OVER : program_try(self->plan->program, self->states, file);
}

/* Makes the current path that of the directory being visited, without its slash. */
static void name_directory(visitor *self)
{
    self->path.length = 0;
    buffer_add(&self->path, self->job->path, strlen(self->job->path) + 1);
    if (self->path.failed)
        return;
    self->path.length -= self->job->depth ? 2 : 1;
    self->path.data[self->path.length] = 0;
}

static void report_directory(visitor *self, uint32_t kind)
{
    name_directory(self);
    report(self, WALK_SELECTED, kind, self->plan->with_stamps ? &self->own_stamp : NULL);
}

void leave_directory(visitor *self)
{
    report_directory(self, DT_DIR | LEFT_TO_CALLER);
}

bool test_directory(visitor *self, struct statx *status)
{
    const walk_plan *plan = self->plan;
    const job *it = self->job;
    stamp now = stamp_of(status);
    if (self->is_tested || !it->depth)
        return true;
    self->is_tested = true;
    bool is_loop = false;
    for (size_t depth = 0; depth < it->depth; depth++)
        is_loop |= it->ancestors[depth].device == now.device && it->ancestors[depth].inode == now.inode;

    name_directory(self);
    if (self->path.failed)
        return false;
    const char *path = (const char *)self->path.data, *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    candidate file = {.name = name, .name_length = strlen(name), .from_directory = path, .path = path_of,
                    .directory = root_directory, .owner = self, .kind = DT_DIR, .follows = plan->follow,
                    .has_status = true, .status = status};
    outcome result = is_loop ? MEETS_ERROR : try_at(self, &file, it->depth);
    if (result == REACHES_ACTION && plan->with_stamps)
        result = candidate_stamp(&file, &self->own_stamp);
    self->reaches_action = result == REACHES_ACTION;
    bool stops = (file.is_pruned && !plan->contents_first) || it->depth >= plan->max_depth ||
                 (plan->one_file_system && now.device != plan->root_device);
    if (result == MEETS_ERROR || (stops && self->reaches_action))
        report_directory(self, result == MEETS_ERROR ? DT_DIR | LEFT_TO_CALLER : DT_DIR);
    self->path.length = 0;
    buffer_add(&self->path, it->path, strlen(it->path));
    return result != MEETS_ERROR && !stops;
}

/* Opening a directory can mount a file system there, and so can statting it by a path that ends in a slash. */
bool test_before_opening(visitor *self)
{
    const walk_plan *plan = self->plan;
    struct statx status;
    bool may_stop = plan->program->prunes || plan->one_file_system || self->job->depth >= plan->max_depth;
    if (!may_stop || self->is_tested || !self->job->depth)
        return true;
    name_directory(self);
    if (self->path.failed)
        return false;
    if (!stat_below(plan->root, (const char *)self->path.data, AT_NO_AUTOMOUNT, &status))
        return test_directory(self, &status);
    leave_directory(self);
    return false;
}

static int no_directory(candidate *file)
{
    (void)file;
    errno = EAGAIN;
    return -1;
}

static const char *unlisted_path(candidate *file, size_t *length)
{
    visitor *self = file->owner;
    size_t base = self->path.length;
    buffer_add(&self->path, file->name, file->name_length);
    const char *path = path_of(file, length);
    self->path.length = base;
    return path;
}

bool may_be_given(void *data, const char *name, size_t length, unsigned kind)
{
    visitor *self = data;
    candidate file = {.name = name, .name_length = length, .from_directory = name, .path = unlisted_path,
                      .directory = no_directory, .owner = self, .kind = kind};
    return kind == DT_DIR || kind == DT_UNKNOWN || (kind == DT_LNK && self->plan->follow) ||
           try_at(self, &file, self->job->depth + 1) != PASSED_OVER;
}

static void evaluate_entry(visitor *self, candidate *file)
{
    /* A link that cannot be followed needs a message, unless it only dangles. */
    unsigned listed = file->kind;
    bool is_followed = file->kind == DT_LNK && file->follows;
    bool is_in_doubt = file->kind == DT_UNKNOWN || (is_followed && (!candidate_stat(file) || file->kind == DT_LNK));
    if (file->kind == DT_DIR)
        return descend(self);
    outcome result = is_in_doubt ? MEETS_ERROR : try_at(self, file, self->job->depth + 1);
    stamp found = {0};
    if (result == REACHES_ACTION && self->plan->with_stamps)
        result = candidate_stamp(file, &found);
    self->statted += file->has_status;
    if (result != PASSED_OVER)
        report(self, WALK_SELECTED, result == MEETS_ERROR ? listed | LEFT_TO_CALLER : file->kind,
               self->plan->with_stamps ? &found : NULL);
}

void evaluate_entries(visitor *self, const listing *names)
{
    const walk_plan *plan = self->plan;
    size_t base = strlen(self->job->path);
    if (self->reaches_action && !plan->contents_first)
        report_directory(self, DT_DIR);
    self->path.length = 0;
    buffer_add(&self->path, self->job->path, base);
    struct statx status;
    candidate file = {.path = path_of, .directory = current_directory, .owner = self, .follows = plan->follow,
                    .status = &status};
    for (size_t i = 0; i < names->count && !self->path.failed; i++) {
        file.name = file.from_directory = listing_names(names) + names->starts[i];
        file.name_length = names->starts[i + 1] - names->starts[i] - 1;
        file.kind = listing_kinds(names)[i];
        file.has_status = false;
        self->path.length = base;
        buffer_add(&self->path, file.name, file.name_length);
        evaluate_entry(self, &file);
    }
    if (self->reaches_action && plan->contents_first)
        report_directory(self, DT_DIR);
}
