/* Finds all the groups of a known match in one run, by backtracking. No split is tried twice at one position, so
 * the time is bounded as the NFA's is, and the usual match takes a single pass. */
#pragma once

#include "buffer.h"
#include "nfa.h"

/* Each thread needs its own. A zeroed one is ready. */
typedef struct {
    buffer slots;   /* a span for each group */
    buffer tried;   /* a bit for each split at each position */
    buffer choices; /* the stack */
} group_finder;

/* Gives a span for each of the program's groups, which ends at UNSET if the group took no part. Gives NULL if the
 * match is too long for the memory that this may take; the NFA can then find the groups one by one. */
const span *groups_find(group_finder *self, const nfa *program, const alphabet *letters, const uint8_t *text,
                        size_t length, span match);
void group_finder_free(group_finder *self);
