/* Says whether there is a match, at one table look-up a byte. A state is a set of places in the program; states
 * and their steps are worked out when the text first needs them, and all forgotten when they take too much. */
#pragma once

#include "buffer.h"
#include "nfa.h"

typedef struct {
    walker *paths;
    buffer table;  /* a row for each state: the next state for each class of byte, then where its places are */
    buffer places; /* for each state: how many, the kind of character before it, the places */
    uint32_t *states;       /* a hash table of rows */
    struct wide_step *wide; /* recent steps over characters that are not ASCII */
    size_t row_size, state_count;
    size_t calm; /* bytes since a step last needed attention; during a scan, less the position */
} dfa;

typedef enum { DFA_NONE, DFA_MATCH, DFA_UNSURE, DFA_NO_MEMORY } dfa_result;

/* Runs until the first match ends or the text needs the walker, which is at `where->end`. No match starts
 * before `where->start`. A zeroed dfa with `paths` set is ready. */
dfa_result dfa_scan(dfa *self, const uint8_t *text, size_t length, size_t from, span *where);
void dfa_free(dfa *self);
