#include "path_table.h"

#include "pool/checksum.h"

static uint32_t *slot_for(const path_table *self, const char *path, size_t size)
{
    for (uint64_t at = checksum(path, size);; at++) {
        uint32_t *slot = &self->slots[at & self->mask];
        if (!*slot || !strcmp(self->text + self->starts[*slot - 1], path))
            return slot;
    }
}

bool path_table_init(path_table *self, const char *text, size_t length)
{
    *self = (path_table){.text = text, .mask = 1};
    if (length >= INT32_MAX)
        return false;
    for (size_t at = 0; (at += strlen(text + at) + 1) <= length;)
        self->count++;
    while (self->mask < 2 * self->count)
        self->mask = 2 * self->mask + 1;
    self->starts = calloc((size_t)self->count + 1, sizeof *self->starts);
    self->slots = calloc((size_t)self->mask + 1, sizeof *self->slots);
    if (!self->starts || !self->slots)
        return false;
    for (uint32_t i = 0; i < self->count; i++) {
        const char *path = text + self->starts[i];
        size_t size = strlen(path) + 1;
        self->starts[i + 1] = self->starts[i] + (uint32_t)size;
        *slot_for(self, path, size) = i + 1;
    }
    return true;
}

void path_table_free(path_table *self)
{
    free(self->starts);
    free(self->slots);
}

void path_table_number(const path_table *self, const char *paths, size_t length, buffer *numbers)
{
    for (size_t at = 0, size; (size = strnlen(paths + at, length - at) + 1) <= length - at; at += size) {
        uint32_t number = *slot_for(self, paths + at, size);
        buffer_add(numbers, &(uint32_t){number ? number - 1 : self->count}, sizeof number);
    }
}

void path_table_pick(const path_table *self, const char *numbers, size_t length, buffer *paths)
{
    for (size_t at = 0; at + 4 <= length; at += 4) {
        uint32_t i;
        memcpy(&i, numbers + at, 4);
        if (i < self->count)
            buffer_add(paths, self->text + self->starts[i], self->starts[i + 1] - self->starts[i]);
    }
}
