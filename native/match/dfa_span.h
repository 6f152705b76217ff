/* Finds where the leftmost match starts and ends. One DFA runs forward to its end, with its threads in order of
 * priority. Unless the match starts at the first position, another runs the reversed program back to its start. */
#pragma once

#include "dfa.h"

/* A zeroed one with `forward.run` and `forward.kind` set is ready. */
typedef struct {
    dfa forward, backward;
    nfa reversed; /* made when first needed; it shares its sets with the program */
    nfa_run reversed_run;

    /* States that led to no match from some position of the subject. Without them, `a.*z|a` would read to the
     * end of the line for each `a`. */
    buffer dead_ends;
    size_t first_checkpoint, resets;
} span_finder;

/* Finds the leftmost match that starts at `from` or later. */
dfa_result span_find(span_finder *self, const uint8_t *text, size_t length, size_t from, span *found);

/* Finds the match that starts at `start`. */
dfa_result span_at(span_finder *self, const uint8_t *text, size_t length, size_t start, span *found);

/* Must be called first, unless the last search had the same subject, and its match ended at or before `from`. */
static inline void span_finder_forget(span_finder *self)
{
    self->dead_ends.length = 0;
}

void span_finder_free(span_finder *self);
