/* Applies ignore rules to the table. A verdict or a decision is stored as one of these, or as an event, negated. */
#include <dirent.h>

#include "table.h"

enum { UNDECIDED, UNRULED, KEPT };

static uint8_t stored_form(int answer)
{
    return answer == NO_RULE ? UNRULED : answer == KEPT_BY_RULE ? KEPT : (uint8_t)-answer;
}

/* Spells an entry after the first `directory_length` bytes of `path`, and asks the layers about it. */
static inline uint8_t ask(const table *self, layer_list layers, slot entry, size_t directory_length, buffer *path,
                          buffer *scratch)
{
    if (!layers.count)
        return UNRULED;
    const table_entry *it = ENTRY(self, entry);
    if (layers.sees_only_names)
        return stored_form(ask_about_name(layers, NAME(self, entry), it->name_length, it->kind == DT_DIR));
    path->length = directory_length;
    buffer_add(path, NAME(self, entry), it->name_length);
    return stored_form(ask_layers(&layers, path, it->name_length, it->kind == DT_DIR, scratch));
}

static bool free_both(buffer *path, buffer *scratch)
{
    bool is_good = !path->failed && !scratch->failed;
    buffer_free(path);
    buffer_free(scratch);
    errno = ENOMEM;
    return is_good;
}

bool table_judge(const table *self, slot base, slot directory, layer_list layers, bool in_repository, bool afresh,
                 uint8_t *verdicts)
{
    buffer path = {0}, scratch = {0};
    add_path(self, base, directory, &path);
    buffer_add(&path, "/", directory != base);
    size_t length = path.length;
    for (slot child = ENTRY(self, directory)->first_child; child; child = ENTRY(self, child)->next_sibling)
        if (afresh || !(verdicts[child] & VERDICT_BITS))
            verdicts[child] = ask(self, layers, child, length, &path, &scratch) | in_repository * VERDICT_IN_REPOSITORY;
    verdicts[directory] |= VERDICT_CHILDREN_JUDGED;
    return free_both(&path, &scratch);
}

static uint8_t decide(const table *self, const selection *pass, slot entry, size_t length, buffer *path,
                      buffer *scratch)
{
    uint8_t decision = ask(self, pass->first, entry, length, path, scratch);
    if (decision == UNRULED)
        decision = pass->verdicts[entry] & VERDICT_BITS;
    if (decision == UNRULED && pass->verdicts[entry] & VERDICT_IN_REPOSITORY)
        decision = ask(self, pass->in_repository, entry, length, path, scratch);
    if (decision == UNRULED)
        decision = ask(self, pass->last, entry, length, path, scratch);
    return decision == UNRULED ? KEPT : decision;
}

/* The first child of a directory, if it is ready to be entered. */
static slot enter(const table *self, selection *pass, slot directory)
{
    if (FLAGS(self, directory) & ENTRY_CHANGED || !(pass->verdicts[directory] & VERDICT_CHILDREN_JUDGED)) {
        buffer_add(&pass->pending, &directory, sizeof directory);
        return NO_SLOT;
    }
    if (FLAGS(self, directory) & ENTRY_REFUSED)
        buffer_add(&pass->refused, &directory, sizeof directory);
    pass->entered++;
    return ENTRY(self, directory)->first_child;
}

bool table_select(const table *self, selection *pass)
{
    buffer path = {0}, scratch = {0};
    size_t length = 0, root_depth = ENTRY(self, pass->root)->depth; /* `length` is of the path of the directory */
    /* Each has room for every slot, so that the loop has no test for that, and no branch on what is kept. */
    if (!buffer_reserve(&pass->kept, self->count * sizeof(slot)) || !buffer_reserve(&pass->reasons, self->count) ||
        !buffer_reserve(&pass->skipped, self->count * sizeof(slot)))
        return errno = ENOMEM, false;
    slot *kept = (slot *)pass->kept.data, *skipped = (slot *)pass->skipped.data;
    size_t kept_count = 0, skipped_count = 0;
    for (slot entry = enter(self, pass, pass->root); entry && !path.failed;) {
        const table_entry *it = ENTRY(self, entry);
        if (pass->decisions[entry] == UNDECIDED)
            pass->decisions[entry] = decide(self, pass, entry, length, &path, &scratch);
        bool is_kept = pass->decisions[entry] == KEPT;
        kept[kept_count] = skipped[skipped_count] = entry;
        pass->reasons.data[skipped_count] = pass->decisions[entry];
        kept_count += is_kept, skipped_count += !is_kept;
        bool descends = it->kind == DT_DIR && is_kept && it->depth - root_depth < pass->max_depth;
        slot child = descends ? enter(self, pass, entry) : NO_SLOT;
        if (child) {
            path.length = length;
            buffer_add(&path, NAME(self, entry), it->name_length);
            buffer_add_byte(&path, '/');
            length = path.length;
            entry = child;
            continue;
        }
        while (!it->next_sibling && it->parent != pass->root) {
            it = ENTRY(self, it->parent);
            length -= it->name_length + 1u;
        }
        entry = it->next_sibling;
    }
    pass->kept.length = kept_count * sizeof(slot);
    pass->skipped.length = (pass->reasons.length = skipped_count) * sizeof(slot);
    return free_both(&path, &scratch);
}
