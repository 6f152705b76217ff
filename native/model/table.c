/* The names in the table. */
#include "table.h"

#include <dirent.h>

#include "tree/listing.h"

/* NO_SLOT if memory ran out, as it also is for the first entry. */
static slot add_entry(table *self, slot parent, const char *name, size_t length, uint8_t kind)
{
    if (self->names.length > UINT32_MAX - length - 1 || !buffer_reserve(&self->names, length + 1) ||
        !buffer_reserve(&self->entries, sizeof(table_entry)) || !buffer_reserve(&self->states, sizeof(file_state)) ||
        !buffer_reserve(&self->flags, sizeof(uint16_t)))
        return NO_SLOT;
    table_entry entry = {.parent = parent, .name = (uint32_t)self->names.length, .name_length = (uint16_t)length,
                         .depth = parent ? ENTRY(self, parent)->depth + 1 : 0, .kind = kind};
    buffer_add(&self->names, name, length + 1);
    buffer_add(&self->entries, &entry, sizeof entry);
    buffer_add(&self->states, &(file_state){.watch = 0}, sizeof(file_state));
    buffer_add(&self->flags, &(uint16_t){ENTRY_CHANGED | ENTRY_STALE | ENTRY_LACKS_TEXT}, sizeof(uint16_t));
    return (slot)self->count++;
}

bool table_start(table *self)
{
    add_entry(self, NO_SLOT, "", 0, DT_UNKNOWN);
    errno = ENOMEM;
    return add_entry(self, NO_SLOT, "", 0, DT_DIR) == ROOT_SLOT;
}

void table_free(table *self)
{
    buffer *all[] = {&self->entries, &self->states, &self->flags, &self->names, &self->watched};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        buffer_free(all[i]);
}

static void remove_entry(table *self, slot entry, buffer *removed)
{
    table_unwatch(self, entry);
    FLAGS(self, entry) = ENTRY_CHANGED | ENTRY_STALE | ENTRY_LACKS_TEXT | ENTRY_GONE;
    self->gone++;
    if (ENTRY(self, entry)->kind == DT_DIR)
        buffer_add(removed, &entry, sizeof entry);
}

/* Merges two sorted lists. An entry whose name and kind are in both keeps its slot. */
bool table_relist(table *self, slot directory, int descriptor, buffer *removed)
{
    listing *names = descriptor < 0 ? calloc(1, sizeof *names) : listing_read(descriptor, "", 0);
    if (!names)
        return false;
    slot old = ENTRY(self, directory)->first_child, previous = NO_SLOT;
    bool is_whole = true;
    ENTRY(self, directory)->first_child = NO_SLOT;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = listing_names(names) + names->starts[i];
        uint8_t kind = listing_kinds(names)[i];
        slot entry = NO_SLOT;
        for (int order; old && !entry && (order = strcmp(NAME(self, old), name)) <= 0;
             old = ENTRY(self, old)->next_sibling) {
            if (!order && ENTRY(self, old)->kind == kind)
                entry = old;
            else
                remove_entry(self, old, removed);
        }
        entry = entry ? entry : add_entry(self, directory, name, names->starts[i + 1] - names->starts[i] - 1, kind);
        if (!(is_whole = entry))
            break;
        *(previous ? &ENTRY(self, previous)->next_sibling : &ENTRY(self, directory)->first_child) = entry;
        previous = entry;
    }
    for (; old; old = ENTRY(self, old)->next_sibling)
        remove_entry(self, old, removed);
    ENTRY(self, previous)->next_sibling = NO_SLOT;
    free(names);
    errno = ENOMEM;
    return is_whole;
}

slot table_child(const table *self, slot directory, const char *name)
{
    slot child = ENTRY(self, directory)->first_child;
    while (child && strcmp(NAME(self, child), name))
        child = ENTRY(self, child)->next_sibling;
    return child;
}

void add_path(const table *self, slot base, slot entry, buffer *into)
{
    size_t length = 0;
    for (slot above = entry; above != base && above > ROOT_SLOT; above = ENTRY(self, above)->parent)
        length += ENTRY(self, above)->name_length + 1u;
    if (!length || !buffer_reserve(into, length))
        return;
    uint8_t *start = into->data + into->length, *end = start + length;
    for (; end > start; entry = ENTRY(self, entry)->parent) {
        *--end = '/';
        end -= ENTRY(self, entry)->name_length;
        memcpy(end, NAME(self, entry), ENTRY(self, entry)->name_length);
    }
    into->length += length - 1;
}

const char *absolute_path(const table *self, slot entry, buffer *path)
{
    path->length = 0;
    buffer_add(path, self->root, strlen(self->root));
    add_path(self, ROOT_SLOT, entry, path);
    buffer_add_byte(path, 0);
    return path->failed ? "/" : (const char *)path->data;
}

void table_spell(const table *self, slot_list slots, slot base, const char *prefix, char terminator,
                 bool mark_directories, buffer *into)
{
    buffer directory = {0};
    slot parent = NO_SLOT;
    for (const slot *one = slots.at; one < slots.at + slots.count; one++) {
        const table_entry *entry = ENTRY(self, *one);
        if (base && entry->parent != parent) {
            parent = entry->parent;
            directory.length = 0;
            buffer_add(&directory, prefix, strlen(prefix));
            add_path(self, base, parent, &directory);
            buffer_add(&directory, "/", parent != base);
        }
        buffer_add(into, directory.data, directory.length);
        buffer_add(into, NAME(self, *one), entry->name_length);
        if (mark_directories && entry->kind == DT_DIR)
            buffer_add_byte(into, '/');
        buffer_add_byte(into, (uint8_t)terminator);
    }
    into->failed |= directory.failed;
    buffer_free(&directory);
}
