#include "outline.h"

#include <dirent.h>
#include <unistd.h>

/* A pass ends after this much output, or once this many entries have needed a system call. */
enum { PASS_BYTES = 256 << 10, PASS_CALLS = 4096 };

bool outline_build(outline *self, const uint32_t *parents, const uint8_t *kinds, size_t names_length)
{
    outline_entry *entries = self->entries = malloc((self->count + 1) * sizeof *entries);
    if (!entries || !(self->signatures = malloc((self->count + 1) * sizeof *self->signatures)))
        return false;
    uint32_t above = AT_THE_TOP, name = 0, count = (uint32_t)self->count;
    for (uint32_t i = 0; i < count; above = i++) {
        for (; above != AT_THE_TOP && self->slots[above] != parents[i]; above = entries[above].parent)
            entries[above].end = i;
        uint16_t depth = above == AT_THE_TOP ? 1 : entries[above].depth + 1;
        entries[i] = (outline_entry){.name = name, .parent = above, .end = count, .depth = depth, .kind = kinds[i]};
        const char *end = memchr(self->names + name, 0, names_length - name);
        if (!end)
            return errno = EINVAL, false;
        size_t length = (size_t)(end - self->names) - name;
        self->signatures[i] = kinds[i] == DT_UNKNOWN ? UINT64_MAX : text_signature(self->names + name, length);
        name = (uint32_t)(end + 1 - self->names);
    }
    entries[count].name = name;
    return true;
}

typedef struct {
    const outline *tree;
    const outline_pass *pass;
    uint32_t parent;       /* that of the current entry */
    uint32_t spelled;      /* the directory whose path, with a slash, starts `path` */
    size_t spelled_length; /* of that */
    buffer path;
    uint32_t opened; /* the directory that `descriptor` is for, if it is open */
    int descriptor;
    size_t calls;
} cursor;

static void add_directory(cursor *self, uint32_t number)
{
    if (number == AT_THE_TOP)
        return;
    const outline_entry *it = &self->tree->entries[number];
    add_directory(self, it->parent);
    buffer_add(&self->path, self->tree->names + it->name, it[1].name - it->name - 1);
    buffer_add_byte(&self->path, '/');
}

/* The current directory's path, and then a name. */
static const char *spell(cursor *self, const char *name, size_t length)
{
    if (self->spelled != self->parent || !self->spelled_length) {
        self->path.length = 0;
        buffer_add(&self->path, self->pass->shown, strlen(self->pass->shown));
        add_directory(self, self->spelled = self->parent);
        self->spelled_length = self->path.length;
    }
    self->path.length = self->spelled_length;
    buffer_add(&self->path, name, length + 1);
    return self->path.failed ? NULL : (const char *)self->path.data;
}

static const char *path_of(candidate *file, size_t *length)
{
    cursor *self = file->owner;
    const char *path = spell(self, file->name, file->name_length);
    *length = path ? self->path.length - 1 : 0;
    return path ? path : "";
}

static int directory_of(candidate *file)
{
    cursor *self = file->owner;
    self->calls++;
    if (self->descriptor < 0 || self->opened != self->parent) {
        if (self->descriptor >= 0)
            close(self->descriptor);
        const char *path = spell(self, "", 0);
        self->opened = self->parent;
        self->descriptor = path ? open_below(self->pass->root, path + strlen(self->pass->shown), O_PATH | O_DIRECTORY) : -1;
    }
    return self->descriptor;
}

static int compare_slots(const void *one, const void *other)
{
    uint32_t first = *(const uint32_t *)one, second = *(const uint32_t *)other;
    return (first > second) - (first < second);
}

/* The first entry from `at` on that passes a guard, or may be left to the caller. */
static size_t next_candidate(const outline *self, const outline_pass *pass, size_t at)
{
    const program *steps = pass->program;
    if (steps->guard_count == 1 && !pass->left_count) /* the commonest case has a loop of its own */
        for (uint64_t guard = steps->guards[0]; at < self->count && ~self->signatures[at] & guard;)
            at++;
    for (; steps->guard_count && at < self->count; at++) {
        bool passes = pass->left_count && self->entries[at].kind == DT_DIR;
        for (size_t i = 0; i < steps->guard_count; i++)
            passes |= !(~self->signatures[at] & steps->guards[i]);
        if (passes)
            break;
    }
    return at;
}

bool outline_select(const outline *self, outline_pass *pass)
{
    match_state **states = program_states(pass->program);
    cursor place = {.tree = self, .pass = pass, .descriptor = -1};
    struct statx status;
    candidate file = {.path = path_of, .directory = directory_of, .owner = &place, .status = &status};
    size_t at = pass->next;
    while (states && pass->paths.length < PASS_BYTES && place.calls < PASS_CALLS &&
           (at = next_candidate(self, pass, at)) < self->count) {
        const outline_entry *it = &self->entries[at];
        file.name = file.from_directory = self->names + it->name;
        file.name_length = it[1].name - it->name - 1;
        file.kind = it->kind;
        file.has_status = file.is_pruned = false;
        file.known = pass->stamps && it->kind == DT_REG && is_exact(&pass->stamps[at]) ? &pass->stamps[at] : NULL;
        place.parent = it->parent;
        bool is_left = pass->left_count && it->kind == DT_DIR &&
                       bsearch(&self->slots[at], pass->left, pass->left_count, sizeof *pass->left, compare_slots);
        outcome result = is_left                       ? MEETS_ERROR
                         : it->depth < pass->min_depth ? PASSED_OVER
                                                       : program_try(pass->program, states, &file);
        stamp found = {0};
        if (result == REACHES_ACTION && pass->gives_stamps)
            result = candidate_stamp(&file, &found);
        if (result != PASSED_OVER && spell(&place, file.name, file.name_length)) {
            buffer_add(&pass->found_stamps, &found, pass->gives_stamps ? sizeof found : 0);
            buffer_add(&pass->paths, place.path.data, place.path.length);
            buffer_add_byte(&pass->kinds, result == MEETS_ERROR ? it->kind | LEFT_TO_CALLER : it->kind);
        }
        at = result == MEETS_ERROR || file.is_pruned ? it->end : at + 1;
    }
    pass->next = at;
    bool is_good = states && !place.path.failed;
    if (place.descriptor >= 0)
        close(place.descriptor);
    buffer_free(&place.path);
    program_free_states(states);
    return is_good;
}
