/* Matches a POSIX regex that has back-references, by trying every path through its program. PCRE2 would stop at the
 * first match rather than the longest, and knows no locale. Once a search has taken many steps, it notes the states
 * that it has tried, which makes the time polynomial for as long as the notes fit. */
#pragma once

#include "buffer.h"
#include "nfa.h"

enum { REFERABLE_GROUPS = 9 };

typedef struct {
    nfa program;    /* its repetitions are greedy, and its groups are numbered up to REFERABLE_GROUPS */
    numbers uppers; /* pairs, in order: a code and its upper case. Empty if case matters. */
    int is_utf8;
} backreferences;

/* Each thread needs its own. A zeroed one is ready for use. */
typedef struct {
    buffer stack;
    size_t *slots; /* where each group starts and ends, and then where each loop last came round */
    size_t *tried; /* a hash table of states, in which a new one replaces an old one */
    size_t search; /* counts the searches, so that `tried` need not be cleared */
    size_t referred[REFERABLE_GROUPS], referred_count; /* the groups that back-references name */
} backreference_state;

/* Finds the leftmost longest match that starts at `from` or later; or if `found` is NULL, whether there is any.
 * Gives up when out of memory or cancelled. */
match_result backreferences_search(const backreferences *self, backreference_state *state, const alphabet *letters,
                                   const uint8_t *text, size_t length, size_t from, span *found);

void backreferences_free(backreferences *self);
void backreference_state_free(backreference_state *state);
