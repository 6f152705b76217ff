/* A mapping of a file that another program may truncate.
 *
 * Reading a page that is gone raises SIGBUS. While such a mapping exists, a handler then puts zeros in its place,
 * so that the loop in progress runs on and ends. Whoever read the mapping asks afterwards whether it was intact, and
 * if not, throws away what was found. Any other SIGBUS goes to the handler that the process had before. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "system/files.h"

typedef struct {
    uint8_t *start;
    size_t length;
    int descriptor; /* borrowed */
    stamp mapped;
    struct guard *guard;
} guarded_mapping;

/* No two calls of these two may overlap. Mapping fails if the file or the calling thread cannot be guarded.
 * After `end_guard` the mapping must not be read, and is the caller's to unmap. */
bool map_guarded(guarded_mapping *self, int descriptor);
void end_guard(guarded_mapping *self);

/* Whether all that was read so far was the file's text. */
bool is_intact(const guarded_mapping *self);

/* Whether zeros may have been read in place of text. A file that was only appended to has lost none. */
bool has_lost_text(const guarded_mapping *self);
