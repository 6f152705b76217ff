/* Finds in /proc the ways in which running processes could write to files without opening them again. */
#pragma once

#include "buffer.h"

typedef struct {
    buffer descriptors; /* a line "INODE LINK" for each that is open for writing, with its link under /proc */
    buffer mappings;    /* "INODE PATH" and a NUL for each shared mapping */
    bool is_incomplete; /* some user process could not be inspected */
} writers;

/* Adds to `found`, which starts zeroed. Gives 0, or the errno with which descriptors or memory ran out. */
int find_writers(writers *found);
