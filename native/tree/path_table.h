/* Packed paths, each ending in NUL, numbered from 0 and found by hash. A server patches a kept walk through one. */
#pragma once

#include "buffer.h"

typedef struct {
    const char *text; /* borrowed */
    uint32_t count, mask;
    uint32_t *starts; /* count + 1 of them */
    uint32_t *slots;  /* a hash table of numbers, each plus one */
} path_table;

/* `text[length]` must be NUL. False if the text is too long or memory ran out; free the table even then. */
bool path_table_init(path_table *self, const char *text, size_t length);
void path_table_free(path_table *self);

/* Appends the 32-bit number of each of some packed paths, or the table's count for one that it lacks. */
void path_table_number(const path_table *self, const char *paths, size_t length, buffer *numbers);

/* Appends the paths that have these 32-bit numbers. `length` is in bytes. */
void path_table_pick(const path_table *self, const char *numbers, size_t length, buffer *paths);
